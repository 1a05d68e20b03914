"""A copy's features count only once they have been read and found whole."""

import os
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from how2.common.errors import Flag, How2Error
from how2.processing.features.archives import read_matrix
from how2.processing.sources.official.dossier import Dossier, Leads
from how2.workdir.folder import Workdir

_SPEECH_WIDTH, _ACTION_WIDTH = 43, 2048


def follow(leads: Leads, video_id: str, workdir: Workdir) -> tuple[Dossier, Flag | None]:
    """The dossier with its features, and a flag if a copy claims some that it does not hold."""

    def first_whole(key: str, width: int) -> str | None:
        places = leads.addresses.get(key, [])
        return next((place for place in places if _holds(workdir.address(place), key, width)), None)

    claimed = [segment.id for segment in leads.dossier.segments if segment.id in leads.addresses]
    matrices = {key: place for key in claimed if (place := first_whole(key, _SPEECH_WIDTH))}
    actions = next((path for path in leads.action_features if _is_action_array(workdir.address(path))), None)
    cmvn = first_whole(video_id, _SPEECH_WIDTH + 1) if matrices else None
    dossier = replace(leads.dossier, matrices=matrices, cmvn=cmvn, action_features=actions)
    faults = []
    if len(matrices) < len(claimed):
        lacking = len(claimed) - len(matrices)
        faults.append(
            f"The speech features of {lacking} of {len(claimed)} sentences are cut short or damaged."
        )
    if leads.action_features and not actions:
        faults.append(f"{leads.action_features[0]} is no whole array of windows x {_ACTION_WIDTH}.")
    return dossier, Flag("damaged_copy", " ".join(faults)) if faults else None


def _holds(address: str, key: str, width: int) -> bool:
    """Kaldi writes the key just before the matrix, which exposes a table made for another archive."""
    path, _, offset = address.rpartition(":")
    label = f"{key} ".encode()
    try:
        with Path(path).open("rb") as file:
            labelled = os.pread(file.fileno(), len(label), int(offset) - len(label)) == label
        matrix = read_matrix(address) if labelled else None
    except (OSError, OverflowError, How2Error):
        return False
    return matrix is not None and matrix.shape[1] == width and len(matrix) > 0


def _is_action_array(path: str) -> bool:
    try:
        array = np.load(path, mmap_mode="r")
        return array.ndim == 2 and array.shape[1] == _ACTION_WIDTH and len(array) > 0
    except (OSError, ValueError, EOFError, AttributeError):
        return False
