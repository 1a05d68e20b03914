"""Track faces from frame to frame, and measure how their lips move.

The detector runs on a few frames a second. In between, Lucas-Kanade optical flow on the eyes and the nose
carries each face along, which is cheaper and far steadier than landmarks. A track ends at a shot cut, or when
its face leaves the picture. Nothing links it to the next, so no face is identified.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

import cv2
import numpy as np
from numpy.typing import NDArray

from how2.processing.faces.detector import Detection
from how2.processing.faces.poses import Grey, Points, Pose, Window, to_grey
from how2.processing.faces.sightings import SIGHTING, Sightings

Detector = Callable[[NDArray[np.uint8]], list[Detection]]

_SECONDS_BETWEEN_DETECTIONS = 0.3
# A track ends once the detector has missed its face for this long.
_MAX_UNDETECTED_SECONDS = 0.7
# Frames that lie further apart than this are of different stretches of the video.
_MAX_GAP_SECONDS = 0.3
# Only this many faces are tracked, the largest first, so that a crowd costs little.
_MAX_FACES = 6
# The least scale of a face, at which the mouth is 9 pixels wide.
_MIN_SCALE = 0.2
# The time constant with which a pose follows the detector. Auto-AVSR smooths its landmarks over as long.
_SMOOTHING_SECONDS = 0.48
# A face whose crop correlates less than this with the last one was cut away from, or covered.
_MIN_LIKENESS = 0.8
# The detector runs at once if the picture changes by this many grey levels on average, as at a shot cut.
_NEW_SHOT_ABOVE = 20

# The crop in which motion is measured, from the brows to the chin, and the points that carry the face along.
_FACE = Window(-54 - 93j, 72, 96, 1.5)
_UPPER_FACE = np.array([complex(x, y) for x in (-30, -10, 10, 30) for y in (-72, -56, -36)])
# The side of each point's optical flow window, in that crop's pixels.
_FLOW_WINDOW = 15
# So many of the points must be inside the picture.
_MIN_POINTS = 4
# The rows of that crop below the eyes, and the rows and columns of each part within those.
_LOWER_FACE = np.s_[38:]
_UPPER_LIP, _LOWER_LIP = np.s_[12:22, 26:46], np.s_[26:44, 26:46]
_LEFT_CORNER, _RIGHT_CORNER = np.s_[16:32, 12:26], np.s_[16:32, 46:60]
_MOUTH = np.s_[16:38, 24:48]


class _FaceTrack:
    """One face, for as long as it is followed."""

    def __init__(self, number: int, detection: Detection, time: float) -> None:
        self.number, self.pose = number, detection.pose
        self._lips = np.full(3, np.nan)
        self.correct(detection, time)

    def correct(self, detection: Detection, time: float) -> None:
        """Take a detection as the pose to glide to."""
        self._target, self._detected = detection.pose, time
        self._box = detection.box - _as_shift(detection.pose.centre)

    def follow(self, before: Grey, picture: Grey, time: float, elapsed: float) -> bool:
        """Move on to the next picture, and return whether the face is still in it."""
        # The picture's edge stands still, and would hold back a point whose window it crosses.
        points = _UPPER_FACE[self.pose.clearance(_UPPER_FACE, picture) > _FLOW_WINDOW * _FACE.step / 2]
        if len(points) < _MIN_POINTS:
            return False
        face = self.pose.crop(before, _FACE)
        motion = _head_motion(face, self.pose.crop(picture, _FACE), points)
        pose, self._target = self.pose.after(motion), self._target.after(motion)
        if abs(pose.scale) < _MIN_SCALE or not pose.shows_mouth(picture):
            return False
        steadied = pose.crop(picture, _FACE)
        self._lips = _lip_motion(face[_LOWER_FACE], steadied[_LOWER_FACE])
        self.pose = pose.towards(self._target, elapsed / _SMOOTHING_SECONDS)
        # OpenCV takes a blank crop for a perfect match.
        likeness = cv2.matchTemplate(face, steadied, cv2.TM_CCOEFF_NORMED).item() if np.ptp(steadied) else 0
        return likeness > _MIN_LIKENESS and time - self._detected < _MAX_UNDETECTED_SECONDS

    def matches(self, detection: Detection) -> bool:
        """Return whether a detection is of this face: their mouths are within half a face's width."""
        return bool(abs(detection.pose.centre - self.pose.centre) < self._box[2] / 2)

    def sighting(self, time: float, elapsed: float, picture: Grey) -> tuple[object, ...]:
        """Return its row of `Sightings`."""
        box, size = self._box + _as_shift(self.pose.centre), picture.shape[::-1]
        return self.number, time, elapsed, size, box, *self.pose, self._lips


def track_faces(
    pictures: Iterable[tuple[float, NDArray[np.uint8]]], detect: Detector
) -> Iterator[tuple[float, Sightings]]:
    """Yield the time of each RGB picture, and the faces in it."""
    tracks: list[_FaceTrack] = []
    before: Grey = np.empty((0, 0), np.uint8)
    numbers, last_time, last_detection = count(), -np.inf, -np.inf
    for time, rgb in pictures:
        grey, elapsed = to_grey(rgb), time - last_time
        continues = elapsed < _MAX_GAP_SECONDS and grey.shape == before.shape
        followed = [each for each in tracks if continues and each.follow(before, grey, time, elapsed)]
        has_changed = not continues or len(followed) < len(tracks) or _is_new_shot(before, grey)
        if has_changed or time - last_detection >= _SECONDS_BETWEEN_DETECTIONS:
            last_detection = time
            for detection in sorted(detect(rgb), key=lambda each: -abs(each.pose.scale)):
                is_usable = abs(detection.pose.scale) >= _MIN_SCALE and detection.pose.shows_mouth(grey)
                if near := [each for each in followed if each.matches(detection)]:
                    near[0].correct(detection, time)
                elif is_usable and len(followed) < _MAX_FACES:
                    followed.append(_FaceTrack(next(numbers), detection, time))
        tracks, before, last_time = followed, grey, time
        yield time, np.array([each.sighting(time, elapsed, grey) for each in tracks], SIGHTING)


def _is_new_shot(before: Grey, after: Grey) -> bool:
    return bool(np.abs(before[::16, ::16].astype(int) - after[::16, ::16]).mean() > _NEW_SHOT_ABOVE)


def _head_motion(before: Grey, after: Grey, points: Points) -> Pose:
    """Return how points of the upper face move between two crops, in the mean face's pixels."""
    pixels = ((points - _FACE.corner) / _FACE.step).astype(np.complex64).view(np.float32).reshape(-1, 2)
    window = _FLOW_WINDOW, _FLOW_WINDOW
    moved, _, _ = cv2.calcOpticalFlowPyrLK(before, after, pixels, pixels.copy(), winSize=window)
    flow = (moved - pixels) @ np.array([1, 1j]) * _FACE.step
    # A blink, a hand or a lost point must not move the face, so the quarter that agrees least is left out.
    disagreement = np.abs(flow - complex(np.median(flow.real), np.median(flow.imag)))
    kept = disagreement <= np.quantile(disagreement, 0.75)
    return Pose.fit(points[kept], (points + flow)[kept])


def _lip_motion(before: Grey, after: Grey) -> NDArray[np.float64]:
    """Return the changes in the mouth's opening, contrast and width between two crops of the lower face.

    The first and last are in the mean face's pixels, by Farnebäck's flow. Contrast, the standard deviation
    of the grey levels, rises as teeth and shadow appear, which flow does not see.
    """
    flow = np.zeros((*before.shape, 2), np.float32)
    cv2.calcOpticalFlowFarneback(before, after, flow, 0.5, 1, 7, 3, poly_n=5, poly_sigma=1.1, flags=0)
    across, down = np.moveaxis(flow, 2, 0) * _FACE.step
    opening = down[_LOWER_LIP].mean() - down[_UPPER_LIP].mean()
    widening = across[_RIGHT_CORNER].mean() - across[_LEFT_CORNER].mean()
    return np.array([opening, after[_MOUTH].std() - before[_MOUTH].std(), widening])


def _as_shift(point: complex) -> NDArray[np.float64]:
    return np.array([point.real, point.imag, 0, 0])
