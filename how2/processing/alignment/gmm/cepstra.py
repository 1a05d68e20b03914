"""The features that the acoustic model was trained on. Frame t is centred on the t-th 10 ms of audio."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.native.loops import Loops
from how2.records import SAMPLE_RATE

FRAME_RATE = 100
HOP = SAMPLE_RATE // FRAME_RATE
BANDS = 25
TERMS = 13
STREAMS = 3
WINDOW = 410
_FFT = 512
_BLOCK = 256

_loops = Loops("how2.processing.alignment.gmm.signal_loops")


def _mel_filters() -> np.ndarray:
    low, high = 2595 * np.log10(1 + np.array([130, 6800]) / 700)
    step = SAMPLE_RATE / _FFT
    edges = np.round(700 * (10 ** (np.linspace(low, high, BANDS + 2) / 2595) - 1) / step) * step
    hertz = np.arange(_FFT // 2 + 1) * step
    triangles = [
        np.interp(hertz, corners, [0, 2 / np.ptp(corners), 0]) for corners in sliding_window_view(edges, 3)
    ]
    return np.array(triangles).T


def _liftered_dct() -> np.ndarray:
    terms = np.arange(TERMS)
    basis = np.cos(np.pi * np.outer(np.arange(BANDS) + 0.5, terms) / BANDS) * np.sqrt(
        (2 - (terms == 0)) / BANDS
    )
    return basis * (1 + 11 * np.sin(np.pi * terms / 22))


# Each row twice, for the squares of a bin's real and imaginary parts; scaled to undo the FFT's norm.
_FILTERS = np.repeat(_mel_filters() * _FFT, 2, axis=0).astype(np.float32)
DCT = _liftered_dct().astype(np.float32)
_HAMMING = np.hamming(WINDOW).astype(np.float32)


def _frame_blocks(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Runs of samples that each hold whole frames, cut in the same places however the audio arrives."""
    # One sample more than the window's overhang, for pre-emphasis.
    overhang = (WINDOW - HOP) // 2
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


def _windowed(samples: np.ndarray) -> np.ndarray:
    frames = np.zeros((max(0, (len(samples) - 1 - WINDOW) // HOP + 1), _FFT), np.float32)
    _loops.window_frames(samples, _HAMMING, frames)
    return frames


def mel_energies(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for samples in _frame_blocks(audio):
        # numpy keeps to single precision only if it is given a norm.
        spectrum = np.fft.rfft(_windowed(samples), norm="ortho").view(np.float32)
        yield np.square(spectrum, out=spectrum) @ _FILTERS


def streams(cepstra: np.ndarray, start: int, end: int, step: int = 1) -> np.ndarray:
    """STREAMS x TERMS x frames: the cepstra of some frames, their slope and their curvature."""
    around = cepstra[np.arange(start - 3, end + 3).clip(0, len(cepstra) - 1)].T
    slope = around[:, 4:] - around[:, :-4]
    curvature = slope[:, 2:] - slope[:, :-2]
    return np.ascontiguousarray([around[:, 3:-3:step], slope[:, 1:-1:step], curvature[:, ::step]])
