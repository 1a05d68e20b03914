"""Find which face speaks each sentence of a video, if any does, and by how much the sound is out of step.

A face's evidence is a Bayes factor: the likelihood ratio of its lip sync, averaged over a prior on the
offset. That prior favours no offset, and the offsets of the video's other sentences.
"""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp, softmax

from how2.processing.faces.lip_sync import MAX_OFFSET_SECONDS, OFFSETS, Articulation, Correlation, Curve
from how2.processing.faces.sightings import MOUTH_RATE, SIGHTING, UNSEEN, Sightings
from how2.processing.faces.tracking import Detector, track_faces
from how2.processing.media.frames import stream_frames
from how2.processing.media.packets import Span

# A face speaks if its Bayes factor is above this.
_MIN_BAYES_FACTOR = 10.0
# It is visible if it is seen for this share of the sentence.
_MIN_VISIBLE_SHARE = 0.5
# A third of the prior is on sound that is in step, to within this standard deviation in seconds.
_IN_STEP_SECONDS = 0.04
# The standard deviation of the offsets that one video's sentences show, in steps of `OFFSETS`.
_OFFSET_SPREAD = 2
# The mouth is moved in time if the probability that it is within a frame of the sound is less than this.
_SHIFT_BELOW = 0.05
# A face that is in fewer of a sentence's frames tells nothing.
_MIN_TRACK_FRAMES = 5
# Frames that follow each other more quickly are passed over, so that 60 a second cost what 30 do.
_MIN_FRAME_SECONDS = 0.028

_PRIOR = (softmax(-0.5 * (OFFSETS / _IN_STEP_SECONDS) ** 2) + 2 / len(OFFSETS)) / 3


class Speaking(NamedTuple):
    """The face that follows a sentence best."""

    # Its correlation with the speech, and the seconds by which the sound is late.
    lip_sync: float
    offset: float
    # The posterior over `OFFSETS`, or zeros if the face does not speak.
    posterior: Curve
    # The face in each of the sentence's frames at 25 a second, in step with the sound.
    track: Sightings

    @property
    def visible_share(self) -> float:
        """The share of the sentence in which the face is seen to speak."""
        return float(np.mean(self.track["track"] != UNSEEN)) if self.posterior.any() else 0.0

    @property
    def is_visible(self) -> bool:
        """Whether the face is seen to speak for most of the sentence."""
        return self.visible_share >= _MIN_VISIBLE_SHARE

    @property
    def box(self) -> list[int]:
        """The face's median x, y, width and height in its longest track, within the picture."""
        seen = self.track[self.track["track"] != UNSEEN]
        longest = seen[seen["track"] == np.bincount(seen["track"]).argmax()]
        corner, size = np.median(longest["box"], axis=0).reshape(2, 2)
        first, last = np.rint([corner, corner + size]).clip(0, longest["picture"][0]).astype(int)
        return [*first.tolist(), *(last - first).tolist()]


class _Candidate(NamedTuple):
    """A face, and for each offset the logarithm of its prior times its likelihood ratio."""

    face: Sightings
    correlation: Correlation
    log_joint: Curve


class OffsetPrior:
    """The offsets that a video's sentences show."""

    def __init__(self) -> None:
        self._counts = np.zeros_like(OFFSETS)

    def add(self, speaking: Speaking | None) -> None:
        """Count a sentence's offset."""
        if speaking:
            self._counts += speaking.posterior

    def without(self, speaking: Speaking | None) -> Curve:
        """Return the prior for one of the sentences that were counted, from all the others."""
        others = np.maximum(self._counts - (speaking.posterior if speaking else 0), 0)
        shown = gaussian_filter1d(others, _OFFSET_SPREAD) / (others.sum() + 1)
        # They never hold more than half of it, as an edited video's offset may change.
        return shown / 2 + _PRIOR * (1 - shown.sum() / 2)


def faces_around(media: Path, spans: Sequence[Span], detect: Detector) -> Iterator[Sightings]:
    """Yield the faces in and just beside each span, in one pass over the video. The starts must rise."""
    padded = [(start - MAX_OFFSET_SECONDS, end + MAX_OFFSET_SECONDS) for start, end in spans]
    held: deque[tuple[float, Sightings]] = deque()
    with closing(_pictures(media, padded)) as pictures:
        tracked = track_faces(pictures, detect)
        for start, end in padded:
            while (not held or held[-1][0] < end) and (frame := next(tracked, None)):
                held.append(frame)
            while held and held[0][0] < start:
                held.popleft()
            yield np.concatenate([np.empty(0, SIGHTING), *(faces for time, faces in held if time <= end)])


def find_speaker(
    faces: Sightings, speech: Articulation, span: Span, prior: Curve = _PRIOR
) -> Speaking | None:
    """Return the face that follows a sentence best, or None if no face is seen for long enough.

    A shot cut parts a speaker's track. So the best track is joined by each other one that is seen at another
    time, and that has at least half of its correlation at the same offset.
    """

    def scored(face: Sightings) -> _Candidate:
        correlation = speech.correlate(face)
        return _Candidate(face, correlation, np.log(prior) + np.maximum(correlation.z, 0) ** 2 / 2)

    during = faces["track"][(span[0] <= faces["time"]) & (faces["time"] <= span[1])]
    numbers, counts = np.unique(during, return_counts=True)
    tracks = [scored(faces[faces["track"] == number]) for number in numbers[counts >= _MIN_TRACK_FRAMES]]
    tracks.sort(key=lambda each: -logsumexp(each.log_joint))
    if not tracks:
        return None
    best = tracks[0]
    for other in tracks[1:]:
        peak = best.log_joint.argmax()
        is_in_sync = other.correlation.r[peak] > max(best.correlation.r[peak] / 2, 0)
        if is_in_sync and not np.isin(other.face["time"], best.face["time"]).any():
            best = scored(np.sort(np.concatenate([best.face, other.face]), order="time"))
    face, correlation, log_joint = best
    posterior, peak = softmax(log_joint), log_joint.argmax()
    offset = round(float(OFFSETS[peak]), 2)
    is_out_of_step = posterior[np.abs(OFFSETS) < 1.1 / MOUTH_RATE].sum() < _SHIFT_BELOW
    track = _resampled(face, span, offset if is_out_of_step else 0)
    speaks = logsumexp(log_joint) > np.log(_MIN_BAYES_FACTOR)
    return Speaking(float(correlation.r[peak]), offset, posterior * speaks, track)


def _resampled(face: Sightings, span: Span, offset: float) -> Sightings:
    """Return a face's nearest sighting for each frame of a span at 25 a second, if the sound is this late."""
    start, end = span
    times = start - offset + np.arange(max(round((end - start) * MOUTH_RATE), 1)) / MOUTH_RATE
    track = face[np.searchsorted((face["time"][1:] + face["time"][:-1]) / 2, times)]
    track["track"][np.abs(track["time"] - times) > np.median(face["elapsed"])] = UNSEEN
    return track


def _pictures(media: Path, spans: Sequence[Span]) -> Generator[tuple[float, NDArray[np.uint8]], None, None]:
    """Yield the time and the upright RGB picture of the frames that appear during the spans."""
    waiting, last = deque(spans), -np.inf
    with closing(stream_frames(media, spans)) as frames:
        for frame in frames:
            while waiting and waiting[0][1] < frame.time:
                waiting.popleft()
            if not waiting:
                return
            if frame.time >= max(waiting[0][0], last + _MIN_FRAME_SECONDS):
                last = frame.time
                yield frame.time, frame.rgb()
