"""Taking steady noise and the microphone out of the cepstra, in a way that padding cannot disturb."""

from collections.abc import Iterable

import numpy as np

from how2.native.loops import Loops
from how2.processing.alignment.gmm.cepstra import BANDS, DCT, TERMS, mel_energies

# Energies below this are digital silence, which tells nothing of the noise.
FLOOR = 0.05
# A frame is active if this share of its bands stands out from the noise.
_ACTIVE = 0.1
# The model's own mean took in pauses, so its speech is this much louder than zero.
_SPEECH_LEVEL = 2.0
# The mean is taken over groups of active frames: about 15 seconds of them.
_GROUP = 50
_GROUPS_AROUND = 15

_loops = Loops("how2.processing.alignment.gmm.signal_loops")


def read_cepstra(audio: Iterable[np.ndarray], silence: np.ndarray) -> np.ndarray:
    """Frames x TERMS. Frames of digital silence, which the model never heard, become `silence`."""
    memory = np.zeros((3, BANDS + 1))
    blocks, activities = [], []
    for energies in mel_energies(audio):
        activities.append(np.zeros(len(energies), np.float32))
        _loops.suppress_noise(energies, memory, activities[-1])
        blocks.append(np.log(energies + FLOOR) @ DCT)
    cepstra, activity = np.concatenate(blocks), np.concatenate(activities)
    if len(active := np.flatnonzero(activity > _ACTIVE)):
        _subtract_local_mean(cepstra, active)
    cepstra[:, 0] += _SPEECH_LEVEL
    cepstra[activity < 0] = silence
    return cepstra


def _subtract_local_mean(cepstra: np.ndarray, active: np.ndarray) -> None:
    firsts = np.arange(0, len(active), _GROUP)
    counts = np.append(firsts, len(active))
    low, high = ((np.arange(len(firsts)) + side * _GROUPS_AROUND).clip(0, len(firsts)) for side in (-1, 1))
    for term in range(TERMS):
        sums = np.append(0, np.add.reduceat(cepstra[active, term], firsts).cumsum(dtype=np.float64))
        means = (sums[high] - sums[low]) / (counts[high] - counts[low])
        cepstra[:, term] -= np.interp(np.arange(len(cepstra)), active[firsts], means)
