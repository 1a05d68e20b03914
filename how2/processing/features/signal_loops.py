"""Loops over samples. Call them through `Loops`."""

import numpy as np

from how2.native.compiling import loop
from how2.processing.features.fbank import FRAME_LENGTH, FRAME_SHIFT, PREEMPHASIS
from how2.processing.features.pitch import (
    DECIMATION,
    FIRST_LAG,
    LAGS,
    LAST_LAG,
    LOWPASS,
    PADDED_WINDOW,
    SHIFT,
    WINDOW,
)

_TAPS = len(LOWPASS)
_TINY = np.finfo(np.float32).tiny
# As a power it becomes one instruction, where `sqrt` would call the C library.
_ROOT = np.float32(0.5)


@loop("reassoc", "contract")
def window_frames(samples: np.ndarray, window: np.ndarray, windowed: np.ndarray) -> None:
    """Each frame less its mean, pre-emphasised and windowed. The window's first value is zero."""
    for frame in range(len(windowed)):
        source, target = samples[frame * FRAME_SHIFT :], windowed[frame]
        total = np.float32(0)
        for i in range(FRAME_LENGTH):
            total += source[i]
        mean = total / np.float32(FRAME_LENGTH)
        for i in range(1, FRAME_LENGTH):
            sample, previous = source[i] - mean, source[i - 1] - mean
            target[i] = (sample - np.float32(PREEMPHASIS) * previous) * window[i]


@loop("contract")
def downsample(samples: np.ndarray, signal: np.ndarray) -> None:
    for i in range(len(signal)):
        total = np.float32(0)
        for tap in range(_TAPS):
            # A signed index is tested for counting from the end, which stops vectorisation.
            total += LOWPASS[tap] * samples[np.uint64(DECIMATION * i + tap)]
        signal[i] = total


@loop("reassoc", "contract")
def correlate(
    signal: np.ndarray,
    ballasts: np.ndarray,
    plain: np.ndarray,
    ballasted: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Per frame and lag, the window's normalised correlation with its lagged self, without and with ballast.

    The `scratch` arrays hold PADDED_WINDOW + LAST_LAG zeros each.
    """
    centred, window, energy_before = scratch
    for frame in range(len(plain)):
        source, without_ballast, with_ballast = signal[frame * SHIFT :], plain[frame], ballasted[frame]
        total = 0.0
        for i in range(WINDOW):
            total += source[i]
        mean = np.float32(total / WINDOW)
        for i in range(PADDED_WINDOW + LAST_LAG):
            centred[i] = source[i] - mean
        for i in range(WINDOW):
            window[i] = centred[i]
        total = 0.0
        for i in range(WINDOW + LAST_LAG + 1):
            energy_before[i] = total
            total += centred[i] * centred[i]
        for column in range(LAGS):
            product = np.float32(0)
            for i in range(PADDED_WINDOW):
                product += window[i] * centred[FIRST_LAG + column + i]
            without_ballast[column] = product
        energy, ballast = energy_before[WINDOW], ballasts[frame]
        for column in range(LAGS):
            lag, product = FIRST_LAG + column, without_ballast[column]
            energies = np.float32(energy * (energy_before[lag + WINDOW] - energy_before[lag])) + _TINY
            without_ballast[column] = product / energies**_ROOT
            with_ballast[column] = product / (energies + ballast) ** _ROOT
