"""Log mel filter banks, equal to `compute-fbank-feats --num-mel-bins=40 --dither=0`."""

import numpy as np
from numpy.typing import NDArray

from how2.native.loops import Loops
from how2.processing.features.banded import BandedMatrix
from how2.records import SAMPLE_RATE

BANDS = 40
FRAME_LENGTH = 400
FRAME_SHIFT = 160
FFT_LENGTH = 512
PREEMPHASIS = 0.97

_LOWEST_HZ = 20
_ENERGY_FLOOR = np.finfo(np.float32).eps
# Small enough for every step's arrays to stay in the processor's cache.
_BLOCK_FRAMES = 128

_loops = Loops("how2.processing.features.signal_loops")


def _mel_weights() -> NDArray[np.float32]:
    """FFT bins x bands: triangles, evenly spaced and half overlapping on the mel scale."""
    low, high = np.log1p(np.array([_LOWEST_HZ, SAMPLE_RATE / 2]) / 700)
    centres, spacing = np.linspace(low, high, BANDS + 2, retstep=True)
    bins = np.log1p(np.fft.rfftfreq(FFT_LENGTH, 1 / SAMPLE_RATE) / 700)
    return np.maximum(1 - np.abs(bins[:, None] - centres[1:-1]) / spacing, 0).astype(np.float32)


# Each bin twice, so that one product adds the squares of its real and imaginary parts as well.
_MEL_FILTERS = BandedMatrix(np.repeat(_mel_weights(), 2, axis=0), group_size=8)
_POVEY_WINDOW = (np.hanning(FRAME_LENGTH) ** 0.85).astype(np.float32)


def count_frames(samples: int) -> int:
    return max(0, (samples - FRAME_LENGTH) // FRAME_SHIFT + 1)


def fbank(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Frames x 40, from 16 kHz samples on the 16-bit scale."""
    energies = np.empty((count_frames(len(samples)), BANDS), np.float32)
    samples = np.ascontiguousarray(samples, np.float32)
    windowed = np.zeros((_BLOCK_FRAMES, FFT_LENGTH), np.float32)
    for first in range(0, len(energies), _BLOCK_FRAMES):
        block, rest = energies[first : first + _BLOCK_FRAMES], samples[first * FRAME_SHIFT :]
        _loops.window_frames(rest, _POVEY_WINDOW, windowed[: len(block)])
        # With the default norm, NumPy would compute in float64.
        parts = np.fft.rfft(windowed[: len(block)], norm="ortho").view(np.float32)
        block[:] = _MEL_FILTERS.apply(np.square(parts, out=parts))
    return np.log(np.maximum(energies * FFT_LENGTH, _ENERGY_FLOOR))
