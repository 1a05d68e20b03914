"""A face's place in the picture, as a similarity transform from the mean face.

A point is a complex number, x + iy. The mean face is that of Auto-AVSR and AV-HuBERT, in its own pixels, with
the origin at the centre of the mouth.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Points = NDArray[np.complex128]

# The centres of the eyes and the corners of the mouth, each pair from the picture's left.
MEAN_FACE = np.array([-27.1 - 63.9j, 27.1 - 63.9j, -22.5 - 0.7j, 22.5 - 0.7j])
_MAX_SUPERSAMPLING = 4


def to_grey(rgb: NDArray[np.uint8]) -> Grey:
    """Return the luma of a picture, (height, width, 3)."""
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)


class Window(NamedTuple):
    """A rectangle of the mean face: its top left corner, its size in pixels, and a pixel's side."""

    corner: complex
    width: int
    height: int
    step: float = 1.0


class Pose(NamedTuple):
    """The transform `scale * point + centre`. The angle of `scale` is the head's roll."""

    scale: complex
    centre: complex

    @classmethod
    def fit(cls, points: Points, targets: Points) -> "Pose":
        """Return the transform that takes the points nearest to their targets, by least squares."""
        spread = points - points.mean()
        scale = np.vdot(spread, targets) / np.vdot(spread, spread)
        return cls(complex(scale), complex(targets.mean() - scale * points.mean()))

    @classmethod
    def of_landmarks(cls, landmarks: Points) -> "Pose":
        """Return the pose of a face whose `MEAN_FACE` points are here, centred on the mouth."""
        scale = cls.fit(MEAN_FACE, landmarks).scale
        return cls(scale, complex(np.mean(landmarks[2:] - scale * MEAN_FACE[2:])))

    def after(self, first: "Pose") -> "Pose":
        """Return the transform that applies `first` and then this one."""
        return Pose(self.scale * first.scale, self.scale * first.centre + self.centre)

    def towards(self, target: "Pose", share: float) -> "Pose":
        """Return the pose that lies this share of the way to another."""
        return Pose(*(own + share * (other - own) for own, other in zip(self, target, strict=True)))

    def shows_mouth(self, picture: Grey) -> bool:
        """Return whether both corners of the mouth are inside a picture."""
        return bool((self.clearance(MEAN_FACE[2:], picture) > 0).all())

    def clearance(self, points: Points, picture: Grey) -> NDArray[np.float64]:
        """Return how far inside a picture some points of the mean face are, in the mean face's pixels."""
        at, (height, width) = self.scale * points + self.centre, picture.shape
        return np.min([at.real, at.imag, width - at.real, height - at.imag], axis=0) / abs(self.scale)

    def crop(self, picture: Grey, window: Window) -> Grey:
        """Return a window of the upright face, (height, width). What is outside the picture is black."""
        # A large face is sampled finely and then averaged, or its crop would alias and flicker.
        factor = min(math.ceil(abs(self.scale) * window.step), _MAX_SUPERSAMPLING)
        step = window.step / factor
        scale, origin = self.after(Pose(step, window.corner + step * (0.5 + 0.5j)))
        matrix = np.array([[scale.real, -scale.imag, origin.real], [scale.imag, scale.real, origin.imag]])
        size = window.width * factor, window.height * factor
        fine = cv2.warpAffine(picture, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return np.asarray(cv2.resize(fine, (window.width, window.height), interpolation=cv2.INTER_AREA))
