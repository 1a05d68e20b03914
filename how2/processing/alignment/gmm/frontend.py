"""Compute the MFCCs that the acoustic model was trained on, with noise suppression and sliding CMN.

Frame t is centred on the t-th 10 ms.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.common.jit import njit
from how2.processing.alignment.gmm.mixtures import NUM_CEPS
from how2.records import SAMPLE_RATE

FRAME_RATE = 100
# The frame shift and the frame length, in samples.
HOP = 160
_WINDOW = 410
_BANDS = 25
_FFT = 512
_BATCH_FRAMES = 256
_PREEMPHASIS = np.float32(0.97)
# The share of the way to a band's power that its noise estimate goes in a frame.
_NOISE_FALL_RATE = 0.5
_NOISE_RISE_RATE = 0.002
# The same for the smoothed power that it follows.
_POWER_SMOOTHING_RATE = 0.3
# The floor on the gain of spectral subtraction.
_MIN_GAIN = 0.1
# A band's gain is averaged with those of this many bands on either side.
_GAIN_SMOOTHING_BANDS = 4
# Mel energies below this are digital silence, which tells nothing of the noise.
_ENERGY_FLOOR = 0.05
# The mean C0 of speech in the model's training data, whose CMN took in the pauses too.
_SPEECH_C0 = 2.0
# The mean is updated once for this many frames of speech,
_CMN_GROUP_FRAMES = 50
# over this many such groups on either side: 4 seconds in all, so that it follows a change of speaker.
_CMN_CONTEXT_GROUPS = 4
# Low bit rates leave holes in the spectrum. This share of a frame's mean energy fills them.
_SPECTRAL_FLOOR_SHARE = 0.01


def mel_filters(warp: float = 1.0) -> np.ndarray:
    """Return FFT bins x bands. `warp` scales the frequencies, as a shorter or longer vocal tract does."""
    low, high = 2595 * np.log10(1 + np.array([130, 6800]) / 700)
    step = SAMPLE_RATE / _FFT
    edges = np.round(700 * (10 ** (np.linspace(low, high, _BANDS + 2) / 2595) - 1) / step) * step
    hertz = np.arange(_FFT // 2 + 1) * step * warp
    triangles = [
        np.interp(hertz, corners, [0, 2 / np.ptp(corners), 0]) for corners in sliding_window_view(edges, 3)
    ]
    # The factor undoes the FFT's norm.
    return (np.array(triangles).T * _FFT).astype(np.float32)


def _liftered_dct() -> np.ndarray:
    orders = np.arange(NUM_CEPS)
    scales = np.sqrt((2 - (orders == 0)) / _BANDS)
    basis = np.cos(np.pi * np.outer(np.arange(_BANDS) + 0.5, orders) / _BANDS) * scales
    return basis * (1 + 11 * np.sin(np.pi * orders / 22))


# Each row twice, for the squares of a bin's real and imaginary parts.
_FILTERS = np.repeat(mel_filters(), 2, axis=0)
DCT = _liftered_dct().astype(np.float32)
# The C0 of a frame that is still digital silence.
_SILENT_C0 = np.log(2 * _ENERGY_FLOOR) * DCT[:, 0].sum()
_HAMMING = np.hamming(_WINDOW).astype(np.float32)


def _frame_blocks(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield runs of samples that hold whole frames, cut in the same places however the audio arrives."""
    # One sample more than the window's overhang, for pre-emphasis.
    overhang = (_WINDOW - HOP) // 2
    size = _BATCH_FRAMES * HOP + 2 * overhang + 1
    pending, held = [np.zeros(overhang + 1, np.int16)], overhang + 1
    for samples in audio:
        pending.append(samples)
        held += len(samples)
        if held >= size:
            rest = np.concatenate(pending)
            while len(rest) >= size:
                yield rest[:size]
                rest = rest[_BATCH_FRAMES * HOP :]
            pending, held = [rest], len(rest)
    yield np.concatenate([*pending, np.zeros(overhang, np.int16)])


def squared_spectra(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield blocks of frames, each with the squares of every FFT bin's real and imaginary parts."""
    for samples in _frame_blocks(audio):
        frames = np.zeros((max(0, (len(samples) - 1 - _WINDOW) // HOP + 1), _FFT), np.float32)
        _window_frames(samples, _HAMMING, frames)
        # numpy keeps to single precision only if it is given a norm.
        spectrum = np.fft.rfft(frames, norm="ortho").view(np.float32)
        yield np.square(spectrum, out=spectrum)


def streams(cepstra: np.ndarray, start: int, end: int, step: int = 1) -> np.ndarray:
    """Return some frames' cepstra, deltas and double deltas, as STREAMS x NUM_CEPS x frames."""
    around = cepstra[np.arange(start - 3, end + 3).clip(0, len(cepstra) - 1)].T
    slope = around[:, 4:] - around[:, :-4]
    curvature = slope[:, 2:] - slope[:, :-2]
    return np.ascontiguousarray([around[:, 3:-3:step], slope[:, 1:-1:step], curvature[:, ::step]])


def read_cepstra(audio: Iterable[np.ndarray], floored: bool = False) -> np.ndarray:
    """Return MFCCs as frames x NUM_CEPS, after spectral subtraction.

    A `floored` spectrum is more robust, at some cost in detail.
    """
    return to_cepstra((block @ _FILTERS for block in squared_spectra(audio)), floored)


def to_cepstra(mel_energies: Iterable[np.ndarray], floored: bool = False) -> np.ndarray:
    """Return the MFCCs of consecutive blocks of frames x bands, whose noise is subtracted in place."""
    memory, blocks = np.zeros((3, _BANDS + 1)), []
    for energies in mel_energies:
        _suppress_noise(energies, memory)
        if floored:
            energies += _SPECTRAL_FLOOR_SHARE * energies.mean(axis=1, keepdims=True)
        blocks.append(np.log(energies + _ENERGY_FLOOR) @ DCT)
    return np.concatenate(blocks)


def normalise(cepstra: np.ndarray, is_speech: np.ndarray, silence: np.ndarray) -> np.ndarray:
    """Subtract the sliding mean of the speech frames in place (CMN), which ignores the sound around them.

    Frames of digital silence, which the model was not trained on, become `silence`. Returns which those are.
    """
    is_silent = cepstra[:, 0] < _SILENT_C0
    if len(speech := np.flatnonzero(is_speech)):
        _sliding_cmn(cepstra, speech)
    cepstra[:, 0] += _SPEECH_C0
    cepstra[is_silent] = silence
    return is_silent


def _sliding_cmn(cepstra: np.ndarray, speech: np.ndarray) -> None:
    firsts = np.arange(0, len(speech), _CMN_GROUP_FRAMES)
    counts = np.append(firsts, len(speech))
    low, high = (
        (np.arange(len(firsts)) + side * _CMN_CONTEXT_GROUPS).clip(0, len(firsts)) for side in (-1, 1)
    )
    for coefficient in range(NUM_CEPS):
        sums = np.append(0, np.add.reduceat(cepstra[speech, coefficient], firsts).cumsum(dtype=np.float64))
        means = (sums[high] - sums[low]) / (counts[high] - counts[low])
        cepstra[:, coefficient] -= np.interp(np.arange(len(cepstra)), speech[firsts], means)


@njit("(i2[::1], f4[::1], f4[:, ::1])", fastmath=True)
def _window_frames(samples: np.ndarray, window: np.ndarray, frames: np.ndarray) -> None:
    for t in range(len(frames)):
        source, frame = samples[t * HOP :], frames[t]
        for i in range(_WINDOW):
            frame[i] = (np.float32(source[i + 1]) - _PREEMPHASIS * np.float32(source[i])) * window[i]


@njit("(f4[:, ::1], f8[:, ::1])", fastmath=True, error_model="numpy")
def _suppress_noise(energies: np.ndarray, memory: np.ndarray) -> None:
    """Subtract the noise from the energies in place.

    `memory` starts as 3 x (_BANDS + 1) zeros, and carries over from one call to the next.
    """
    power, noise, summed_gains = memory[0], memory[1], memory[2]
    for t in range(len(energies)):
        frame = energies[t]
        if frame.sum() < _BANDS * _ENERGY_FLOOR:
            continue
        for band in range(_BANDS):
            energy = frame[band] + _ENERGY_FLOOR
            if power[band] == 0:
                power[band], noise[band] = energy, energy * _MIN_GAIN
            power[band] += _POWER_SMOOTHING_RATE * (energy - power[band])
            rate = _NOISE_RISE_RATE if power[band] > noise[band] else _NOISE_FALL_RATE
            noise[band] += rate * (power[band] - noise[band])
            summed_gains[band + 1] = summed_gains[band] + max(1 - noise[band] / power[band], _MIN_GAIN)
        for band in range(_BANDS):
            low, high = max(band - _GAIN_SMOOTHING_BANDS, 0), min(band + _GAIN_SMOOTHING_BANDS + 1, _BANDS)
            frame[band] *= (summed_gains[high] - summed_gains[low]) / (high - low)
