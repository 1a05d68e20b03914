"""What is known of a face in one frame, and where a sentence's track of its speaker is stored."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Mouths are given at the frame rate and the size that Auto-AVSR and AV-HuBERT read.
MOUTH_RATE, MOUTH_SIDE = 25, 96
FACES = "faces"
# The `track` of a row in which the speaker is not seen.
UNSEEN = -1

SIGHTING = np.dtype(
    [
        ("track", np.int32),
        # When the frame appears, and the seconds since the last one that was looked at.
        ("time", np.float64),
        ("elapsed", np.float32),
        # In the source's pixels as shown: the picture's width and height, the face's box, and its `Pose`.
        ("picture", np.int32, 2),
        ("box", np.float32, 4),
        ("scale", np.complex64),
        ("centre", np.complex64),
        # The changes since that frame in the mouth's opening, contrast and width. NaN at a track's start.
        ("lips", np.float32, 3),
    ]
)
Sightings = NDArray[np.void]


def track_name(sentence_id: str, span: tuple[float, float]) -> str:
    """Return the name of a sentence's file. It holds the span, so that new times never get an old track."""
    return f"{sentence_id.rpartition('_')[2]}_{span[0]:.3f}_{span[1]:.3f}.npy"


def read_track(root: Path, video_id: str, sentence_id: str, span: tuple[float, float]) -> Sightings | None:
    """Return the speaker's face in each of a sentence's frames at 25 a second, or None if it has no track."""
    try:
        return np.load(root / "stages" / FACES / video_id / track_name(sentence_id, span))
    except (FileNotFoundError, ValueError, EOFError):
        return None
