"""How2's speech features: 40 log mel filter banks and 3 pitch features every 10 ms."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from how2.common.errors import How2Error
from how2.processing.features.fbank import BANDS, fbank
from how2.processing.features.pitch import pitch_features, track_pitch
from how2.records import SAMPLE_RATE

WIDTH = BANDS + 3
_FULL_SCALE = 32768
# Lossy decoders overshoot 1 a little. Far beyond that, the floats are on another scale.
_MAX_FLOAT_PEAK = 8
_SAMPLE_RATES = range(1_000, 768_001)


def fbank_pitch(samples: ArrayLike, sample_rate: int = SAMPLE_RATE) -> NDArray[np.float32]:
    """Return How2's speech features for one sentence, as a float32 array of shape (frames, 43).

    `samples` is one channel of audio, as int16 or as floats in -1..1. Audio at another `sample_rate`
    is resampled to 16 kHz first.

    Frames are 25 ms long and 10 ms apart, so audio under 25 ms has none. Columns 0 to 39 are Kaldi's log
    mel filter banks; 40 to 42 are its voicing feature, mean-normalised log pitch and delta log pitch.
    Mean and variance are not normalised.

    Raises `How2Error` for several channels, another type or scale of samples, or NaN.
    """
    signal = _resample(_on_16_bit_scale(_one_channel(np.asarray(samples))), sample_rate)
    bands = fbank(signal)
    if not len(bands):
        return np.empty((0, WIDTH), np.float32)
    # Pitch can run one frame longer.
    return np.hstack([bands, pitch_features(*track_pitch(signal))[: len(bands)]])


def _one_channel(samples: NDArray[np.generic]) -> NDArray[np.generic]:
    # Audio libraries give mono as n, n x 1 or 1 x n.
    if samples.ndim == 1 or (samples.ndim == 2 and 1 in samples.shape):
        return samples.reshape(-1)
    raise How2Error(f"Speech features need one channel of samples, not an array of shape {samples.shape}.")


def _on_16_bit_scale(samples: NDArray[np.generic]) -> NDArray[np.float32]:
    if samples.dtype.type == np.int16:
        return samples.astype(np.float32)
    if samples.dtype.kind != "f":
        raise How2Error(f"Samples must be int16, or floats in -1..1, not {samples.dtype}.")
    signal = samples.astype(np.float32)
    peak = np.abs(signal).max(initial=0)
    if not np.isfinite(peak):
        raise How2Error("The samples hold NaN or infinity.")
    if peak > _MAX_FLOAT_PEAK:
        raise How2Error(
            f"Float samples must lie in -1..1, but these reach {peak:g}. "
            f"If they are on the 16-bit scale, divide them by {_FULL_SCALE}."
        )
    return signal * np.float32(_FULL_SCALE)


def _resample(signal: NDArray[np.float32], sample_rate: int) -> NDArray[np.float32]:
    if sample_rate == SAMPLE_RATE:
        return signal
    if sample_rate not in _SAMPLE_RATES:
        raise How2Error(
            f"The sample rate must be a whole number of Hz from {_SAMPLE_RATES[0]:,} to "
            f"{_SAMPLE_RATES[-1]:,}, not {sample_rate!r}."
        )
    from scipy.signal import resample_poly  # It is slow to import, and clips are at 16 kHz already.

    return resample_poly(signal, SAMPLE_RATE, int(sample_rate)).astype(np.float32)
