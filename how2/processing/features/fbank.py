"""Log mel filter banks, equal to `compute-fbank-feats --num-mel-bins=40 --dither=0`."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from how2.common.jit import njit
from how2.records import SAMPLE_RATE

Floats = NDArray[np.float32]

BANDS = 40

# 25 ms, in samples.
_FRAME_LENGTH = 400
# 10 ms, in samples.
_FRAME_SHIFT = 160
_FFT_LENGTH = 512
_PREEMPHASIS = np.float32(0.97)
_POVEY_WINDOW = (np.hanning(_FRAME_LENGTH) ** 0.85).astype(np.float32)
_LOWEST_HZ = 20
_ENERGY_FLOOR = np.finfo(np.float32).eps
# A block is small enough for every step's arrays to stay in the processor's cache.
_BLOCK_FRAMES = 128


class BandedMatrix:
    """A matrix of filters, (inputs, filters), each of which is zero but for a short stretch of inputs."""

    def __init__(self, weights: Floats, group_size: int) -> None:
        self._filters = weights.shape[1]
        self._groups = []
        for first in range(0, self._filters, group_size):
            columns = slice(first, first + group_size)
            touched = np.flatnonzero(weights[:, columns].any(axis=1))
            rows = slice(touched[0], touched[-1] + 1)
            self._groups.append((rows, columns, weights[rows, columns].copy()))

    def apply(self, frames: Floats) -> Floats:
        """Return `frames @ weights`, skipping the inputs that a group of filters does not touch."""
        result = np.empty((len(frames), self._filters), np.float32)
        for rows, columns, weights in self._groups:
            np.matmul(frames[:, rows], weights, out=result[:, columns])
        return result


@cache
def _mel_filters(bands: int) -> BandedMatrix:
    """Return triangular filters, (FFT bins, bands), evenly spaced and half overlapping on the mel scale."""
    low, high = np.log1p(np.array([_LOWEST_HZ, SAMPLE_RATE / 2]) / 700)
    centres, spacing = np.linspace(low, high, bands + 2, retstep=True)
    bins = np.log1p(np.fft.rfftfreq(_FFT_LENGTH, 1 / SAMPLE_RATE) / 700)
    weights = np.maximum(1 - np.abs(bins[:, None] - centres[1:-1]) / spacing, 0).astype(np.float32)
    # Each bin comes twice, so that one product also adds the squares of its real and imaginary parts.
    return BandedMatrix(np.repeat(weights, 2, axis=0), group_size=8)


def fbank(samples: Floats, bands: int = BANDS) -> Floats:
    """Return the log mel energies, (frames, bands), of 16 kHz samples on the 16-bit scale."""
    frames = max(0, (len(samples) - _FRAME_LENGTH) // _FRAME_SHIFT + 1)
    energies = np.empty((frames, bands), np.float32)
    windowed = np.zeros((_BLOCK_FRAMES, _FFT_LENGTH), np.float32)
    for first in range(0, frames, _BLOCK_FRAMES):
        block = energies[first : first + _BLOCK_FRAMES]
        _window_frames(samples[first * _FRAME_SHIFT :], windowed[: len(block)])
        # With the default norm, NumPy would compute in float64.
        parts = np.fft.rfft(windowed[: len(block)], norm="ortho").view(np.float32)
        block[:] = _mel_filters(bands).apply(np.square(parts, out=parts))
    return np.log(np.maximum(energies * _FFT_LENGTH, _ENERGY_FLOOR))


@njit("(float32[::1], float32[:, ::1])", fastmath={"reassoc", "contract"})
def _window_frames(samples: Floats, windowed: Floats) -> None:
    """Fill each row of `windowed` with one frame, less its mean, pre-emphasised and windowed."""
    for frame in range(len(windowed)):
        source, target = samples[frame * _FRAME_SHIFT :], windowed[frame]
        total = np.float32(0)
        for i in range(_FRAME_LENGTH):
            total += source[i]
        mean = total / np.float32(_FRAME_LENGTH)
        # The window's first value is zero.
        for i in range(1, _FRAME_LENGTH):
            sample, previous = source[i] - mean, source[i - 1] - mean
            target[i] = (sample - _PREEMPHASIS * previous) * _POVEY_WINDOW[i]
