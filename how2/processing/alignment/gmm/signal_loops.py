"""Loops over samples and over their energies. Call them through `Loops`."""

import numpy as np

from how2.native.compiling import loop
from how2.processing.alignment.gmm.cepstra import BANDS, HOP, WINDOW
from how2.processing.alignment.gmm.normalise import FLOOR

_PREEMPHASIS = np.float32(0.97)
# The noise estimate falls at once and rises over seconds.
_FALL, _RISE = 0.5, 0.002
_SMOOTHING = 0.3
_LEAST_GAIN = 0.1
_BANDS_AROUND = 4


@loop("fast")
def window_frames(samples: np.ndarray, window: np.ndarray, frames: np.ndarray) -> None:
    for t in range(len(frames)):
        source, frame = samples[t * HOP :], frames[t]
        for i in range(WINDOW):
            frame[i] = (np.float32(source[i + 1]) - _PREEMPHASIS * np.float32(source[i])) * window[i]


@loop("fast")
def suppress_noise(energies: np.ndarray, memory: np.ndarray, activity: np.ndarray) -> None:
    """Works in place, and adds each frame's activity to zeros: -1 for digital silence.

    `memory` starts as 3 x (BANDS + 1) zeros, and carries over from one call to the next.
    """
    power, noise, summed_gains = memory[0], memory[1], memory[2]
    for t in range(len(energies)):
        frame = energies[t]
        if frame.sum() < BANDS * FLOOR:
            activity[t] = -1
            continue
        for band in range(BANDS):
            energy = frame[band] + FLOOR
            if power[band] == 0:
                power[band], noise[band] = energy, energy * _LEAST_GAIN
            power[band] += _SMOOTHING * (energy - power[band])
            noise[band] += (_RISE if power[band] > noise[band] else _FALL) * (power[band] - noise[band])
            summed_gains[band + 1] = summed_gains[band] + max(1 - noise[band] / power[band], _LEAST_GAIN)
            activity[t] += (power[band] > 2 * noise[band]) / BANDS
        for band in range(BANDS):
            low, high = max(band - _BANDS_AROUND, 0), min(band + _BANDS_AROUND + 1, BANDS)
            frame[band] *= (summed_gains[high] - summed_gains[low]) / (high - low)
