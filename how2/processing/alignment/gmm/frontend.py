"""Compute the mel cepstra that the acoustic model was trained on. Frame t is centred on the t-th 10 ms."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.common.jit import njit
from how2.processing.alignment.gmm.mixtures import TERMS
from how2.records import SAMPLE_RATE

FRAME_RATE = 100
# In samples.
HOP, _WINDOW = 160, 410
_BANDS = 25
_FFT = 512
_BLOCK = 256
_PREEMPHASIS = np.float32(0.97)
# The noise estimate falls at once and rises over seconds.
_FALL, _RISE = 0.5, 0.002
_SMOOTHING = 0.3
_LEAST_GAIN = 0.1
_BANDS_AROUND = 4
# Energies below this are digital silence, which tells nothing of the noise.
_FLOOR = 0.05
# A frame is active if this share of its bands stands out from the noise.
_ACTIVE = 0.1
# The model's own mean took in pauses, so its speech is this much louder than zero.
_SPEECH_LEVEL = 2.0
# The mean is taken over groups of active frames: about 15 seconds of them.
_GROUP = 50
_GROUPS_AROUND = 15
# Low bit rates leave holes in the spectrum. This share of a frame's mean energy fills them.
_FILL = 0.01
_MOST_STRETCH = 2.0


def _mel_filters() -> np.ndarray:
    low, high = 2595 * np.log10(1 + np.array([130, 6800]) / 700)
    step = SAMPLE_RATE / _FFT
    edges = np.round(700 * (10 ** (np.linspace(low, high, _BANDS + 2) / 2595) - 1) / step) * step
    hertz = np.arange(_FFT // 2 + 1) * step
    triangles = [
        np.interp(hertz, corners, [0, 2 / np.ptp(corners), 0]) for corners in sliding_window_view(edges, 3)
    ]
    return np.array(triangles).T


def _liftered_dct() -> np.ndarray:
    terms = np.arange(TERMS)
    basis = np.cos(np.pi * np.outer(np.arange(_BANDS) + 0.5, terms) / _BANDS) * np.sqrt(
        (2 - (terms == 0)) / _BANDS
    )
    return basis * (1 + 11 * np.sin(np.pi * terms / 22))


# Each row twice, for the squares of a bin's real and imaginary parts; scaled to undo the FFT's norm.
_FILTERS = np.repeat(_mel_filters() * _FFT, 2, axis=0).astype(np.float32)
DCT = _liftered_dct().astype(np.float32)
_HAMMING = np.hamming(_WINDOW).astype(np.float32)


def _frame_blocks(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield runs of samples that hold whole frames, cut in the same places however the audio arrives."""
    # One sample more than the window's overhang, for pre-emphasis.
    overhang = (_WINDOW - HOP) // 2
    size = _BLOCK * HOP + 2 * overhang + 1
    pending, held = [np.zeros(overhang + 1, np.int16)], overhang + 1
    for samples in audio:
        pending.append(samples)
        held += len(samples)
        if held >= size:
            rest = np.concatenate(pending)
            while len(rest) >= size:
                yield rest[:size]
                rest = rest[_BLOCK * HOP :]
            pending, held = [rest], len(rest)
    yield np.concatenate([*pending, np.zeros(overhang, np.int16)])


def _mel_energies(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for samples in _frame_blocks(audio):
        frames = np.zeros((max(0, (len(samples) - 1 - _WINDOW) // HOP + 1), _FFT), np.float32)
        _window_frames(samples, _HAMMING, frames)
        # numpy keeps to single precision only if it is given a norm.
        spectrum = np.fft.rfft(frames, norm="ortho").view(np.float32)
        yield np.square(spectrum, out=spectrum) @ _FILTERS


def streams(cepstra: np.ndarray, start: int, end: int, step: int = 1) -> np.ndarray:
    """Return the cepstra of some frames with their deltas and double deltas, as STREAMS x TERMS x frames."""
    around = cepstra[np.arange(start - 3, end + 3).clip(0, len(cepstra) - 1)].T
    slope = around[:, 4:] - around[:, :-4]
    curvature = slope[:, 2:] - slope[:, :-2]
    return np.ascontiguousarray([around[:, 3:-3:step], slope[:, 1:-1:step], curvature[:, ::step]])


def read_cepstra(
    audio: Iterable[np.ndarray], silence: np.ndarray, spread: np.ndarray | None = None
) -> np.ndarray:
    """Return frames x TERMS, with steady noise and the local mean taken out.

    Frames of digital silence, which the model was not trained on, become `silence`. Given the model's
    `spread` of each term, the cepstra are made more robust at some cost in detail: holes in the spectrum are
    filled, and the variance is normalised.
    """
    memory = np.zeros((3, _BANDS + 1))
    blocks, activities = [], []
    for energies in _mel_energies(audio):
        activities.append(np.zeros(len(energies), np.float32))
        _suppress_noise(energies, memory, activities[-1])
        if spread is not None:
            energies += _FILL * energies.mean(axis=1, keepdims=True)
        blocks.append(np.log(energies + _FLOOR) @ DCT)
    cepstra, activity = np.concatenate(blocks), np.concatenate(activities)
    if len(active := np.flatnonzero(activity > _ACTIVE)):
        _subtract_local_mean(cepstra, active)
        if spread is not None:
            ratios = spread / np.maximum([term[active].std() for term in cepstra.T], 1)
            # The first term's variance says more about changes of loudness than about the speech.
            ratios[0] = ratios[1:].mean()
            cepstra *= np.minimum(ratios, _MOST_STRETCH)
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


@njit("(i2[::1], f4[::1], f4[:, ::1])", fastmath=True)
def _window_frames(samples: np.ndarray, window: np.ndarray, frames: np.ndarray) -> None:
    for t in range(len(frames)):
        source, frame = samples[t * HOP :], frames[t]
        for i in range(_WINDOW):
            frame[i] = (np.float32(source[i + 1]) - _PREEMPHASIS * np.float32(source[i])) * window[i]


@njit("(f4[:, ::1], f8[:, ::1], f4[::1])", fastmath=True, error_model="numpy")
def _suppress_noise(energies: np.ndarray, memory: np.ndarray, activity: np.ndarray) -> None:
    """Scale the energies down in place, and add each frame's activity to zeros: -1 for digital silence.

    `memory` starts as 3 x (_BANDS + 1) zeros, and carries over from one call to the next.
    """
    power, noise, summed_gains = memory[0], memory[1], memory[2]
    for t in range(len(energies)):
        frame = energies[t]
        if frame.sum() < _BANDS * _FLOOR:
            activity[t] = -1
            continue
        for band in range(_BANDS):
            energy = frame[band] + _FLOOR
            if power[band] == 0:
                power[band], noise[band] = energy, energy * _LEAST_GAIN
            power[band] += _SMOOTHING * (energy - power[band])
            noise[band] += (_RISE if power[band] > noise[band] else _FALL) * (power[band] - noise[band])
            summed_gains[band + 1] = summed_gains[band] + max(1 - noise[band] / power[band], _LEAST_GAIN)
            activity[t] += (power[band] > 2 * noise[band]) / _BANDS
        for band in range(_BANDS):
            low, high = max(band - _BANDS_AROUND, 0), min(band + _BANDS_AROUND + 1, _BANDS)
            frame[band] *= (summed_gains[high] - summed_gains[low]) / (high - low)
