"""Detect faces and their landmarks with YuNet (Wu et al. 2023), which OpenCV runs."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from how2.common.errors import How2Error
from how2.processing.faces.poses import Pose

# A larger picture is scaled down to this many pixels, at which YuNet finds faces from about 15 pixels wide.
_MAX_PIXELS = 640 * 360
_MIN_CONFIDENCE = 0.7
# YuNet's landmarks are the eyes, the tip of the nose and the corners of the mouth. The nose swings too far.
_EYES_AND_MOUTH = [0, 1, 3, 4]


class Detection(NamedTuple):
    """A face's pose, and its box as x, y, width and height in the picture's pixels."""

    pose: Pose
    box: NDArray[np.float64]


class FaceDetector:
    """YuNet, on one thread."""

    def __init__(self, model: Path) -> None:
        cv2.setNumThreads(1)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        try:
            # On Windows, OpenCV cannot open a path with letters outside the code page.
            weights, no_config = np.fromfile(model, np.uint8), np.empty(0, np.uint8)
            self._network = cv2.FaceDetectorYN.create("onnx", weights, no_config, (64, 64), _MIN_CONFIDENCE)
            self(np.zeros((64, 64, 3), np.uint8))
        except cv2.error as error:
            raise How2Error(
                f"{model} is no face model that how2 can use. It must be YuNet of 2023 or later, as ONNX."
            ) from error

    def __call__(self, rgb: NDArray[np.uint8]) -> list[Detection]:
        """Return the faces in a picture, (height, width, 3)."""
        height, width, _ = rgb.shape
        shrink = max(math.sqrt(width * height / _MAX_PIXELS), 1)
        size = math.ceil(width / shrink), math.ceil(height / shrink)
        small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        self._network.setInputSize(size)
        rows = self._network.detect(cv2.cvtColor(small, cv2.COLOR_RGB2BGR))[1]
        if rows is None:
            return []
        pairs = rows[:, :14].reshape(-1, 7, 2) * np.divide((width, height), size)
        return [
            Detection(Pose.of_landmarks(each[2:][_EYES_AND_MOUTH] @ [1, 1j]), each[:2].ravel())
            for each in pairs
        ]
