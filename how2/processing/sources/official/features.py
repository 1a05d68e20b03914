"""Check the speech and action features in copies of How2, which are then used where they lie."""

from pathlib import Path

import numpy as np

from how2.common.errors import Flag, How2Error
from how2.processing.features.archives import read_matrix
from how2.processing.sources.recipe import RecipeEntry
from how2.processing.sources.videos import Holdings
from how2.workdir.folder import Workdir

# 40 filter banks and 3 pitch features.
_SPEECH_WIDTH = 43
_ACTION_WIDTH = 2048


def import_features(entry: RecipeEntry, holdings: Holdings, video_id: str, workdir: Workdir) -> list[Flag]:
    """Name in the entry the features that can be read whole, and return a flag if others cannot."""

    def first_whole(key: str, width: int) -> str | None:
        places = holdings.addresses.get(key, [])
        return next((place for place in places if _holds(workdir.address(place), key, width)), None)

    claimed = [segment.id for segment in entry.segments if segment.id in holdings.addresses]
    entry.matrices = {key: place for key in claimed if (place := first_whole(key, _SPEECH_WIDTH))}
    entry.cmvn = first_whole(video_id, _SPEECH_WIDTH + 1) if entry.matrices else None
    arrays = (path for path in holdings.action_features if _is_action_array(workdir.address(path)))
    entry.action_features = next(arrays, None)
    faults = []
    if lost := len(claimed) - len(entry.matrices):
        faults.append(f"The speech features of {lost} of {len(claimed)} sentences are cut short or damaged.")
    if holdings.action_features and not entry.action_features:
        faults.append(f"{holdings.action_features[0]} is no whole array of windows x {_ACTION_WIDTH}.")
    return [Flag("damaged_copy", " ".join(faults))] if faults else []


def _holds(address: str, key: str, width: int) -> bool:
    """Return whether a matrix of this width lies at a Kaldi address, with its key written before it."""
    path, _, offset = address.rpartition(":")
    label = f"{key} ".encode()
    try:
        with Path(path).open("rb") as file:
            file.seek(int(offset) - len(label))
            labelled = file.read(len(label)) == label
        matrix = read_matrix(address) if labelled else None
    except (OSError, OverflowError, ValueError, How2Error):
        return False
    return matrix is not None and matrix.shape[1] == width and len(matrix) > 0


def _is_action_array(path: str) -> bool:
    try:
        array = np.load(path, mmap_mode="r")
        return array.ndim == 2 and array.shape[1] == _ACTION_WIDTH and len(array) > 0
    except (OSError, ValueError, EOFError, AttributeError):
        return False
