"""Kaldi's pitch tracker and its three features, at Kaldi's default settings and without noise.

From Ghahremani et al. 2014, "A pitch extraction algorithm tuned for automatic speech recognition".
The signal is correlated with itself at 4 kHz, the correlations are interpolated to periods half a percent
apart, and a Viterbi search picks one period per frame. No frame is ever declared unvoiced.
"""

import math

import numpy as np
from numpy.typing import NDArray

from how2.native.loops import Loops
from how2.processing.features.banded import BandedMatrix
from how2.records import SAMPLE_RATE

Floats = NDArray[np.float32]

# In samples at 4 kHz. The lags span 50 to 400 Hz, plus the reach of the interpolation.
WINDOW, SHIFT = 100, 40
FIRST_LAG, LAST_LAG = 8, 82
LAGS = LAST_LAG - FIRST_LAG + 1
# A whole number of vectors.
PADDED_WINDOW = 128

_RATE = 4000
DECIMATION = SAMPLE_RATE // _RATE
_LOWPASS_HZ = 1000
_LOWPASS_REACH = SAMPLE_RATE // (2 * _LOWPASS_HZ)
_INTERPOLATION_ZEROS = 5
_MIN_HZ, _MAX_HZ = 50, 400
_PERIOD_RATIO = 1 + float(np.float32(0.005))
_SOFT_MIN_HZ = 10
_JUMP_PENALTY = 0.1
_BALLAST = 7000
_VARIANCE_TOLERANCE, _MAX_FRAMES_REDONE = 0.01, 500
_NORMALISATION_REACH = 75
_VOICING_SCALE, _PITCH_SCALE, _DELTA_SCALE = 2, 2, 10

_signal_loops, _search_loops = (
    Loops("how2.processing.features.signal_loops"),
    Loops("how2.processing.features.search_loops"),
)


def _windowed_sinc(seconds: NDArray[np.float64], cutoff: float, zeros: int) -> NDArray[np.float64]:
    """A low-pass filter under a Hann window that ends at its `zeros`-th zero."""
    phase = 2 * cutoff * seconds
    window = np.where(np.abs(phase) < zeros, 0.5 + 0.5 * np.cos(np.pi * phase / zeros), 0)
    return 2 * cutoff * np.sinc(phase) * window


def _candidate_periods() -> NDArray[np.float64]:
    """In seconds. Each is rounded to float32 before the next is made from it, as that settles ties."""
    periods = [float(np.float32(1 / _MAX_HZ))]
    while (period := float(np.float32(periods[-1] * _PERIOD_RATIO))) <= 1 / _MIN_HZ:
        periods.append(period)
    return np.array(periods)


_PERIODS = _candidate_periods()
_LAG_SECONDS = np.arange(FIRST_LAG, LAST_LAG + 1) / _RATE
_INTERPOLATION = (
    _windowed_sinc(_PERIODS[:, None] - _LAG_SECONDS, _RATE / 2, _INTERPOLATION_ZEROS) / _RATE
).astype(np.float32)
_INTERPOLATOR = BandedMatrix(_INTERPOLATION.T, group_size=48)
LOWPASS = (
    _windowed_sinc(np.arange(-_LOWPASS_REACH, _LOWPASS_REACH) / SAMPLE_RATE, _LOWPASS_HZ, 1) / SAMPLE_RATE
).astype(np.float32)
# Every multiple of a period correlates as well as the period itself, so long ones are handicapped.
_HANDICAPS = (_SOFT_MIN_HZ * _PERIODS).astype(np.float32)
_JUMP_COSTS = np.arange(1 - len(_PERIODS), len(_PERIODS), dtype=np.float32) ** 2 * np.float32(
    _JUMP_PENALTY * np.log(_PERIOD_RATIO) ** 2
)


def track_pitch(samples: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Per frame, the normalised correlation at the chosen period and the pitch in Hz.

    Takes at least 25 ms of 16 kHz samples. Equal to `compute-kaldi-pitch-feats`.
    """
    signal = _downsample(samples)
    plain, ballasted = _correlate(signal)
    path = best_path(_INTERPOLATOR.apply(ballasted), _HANDICAPS, _JUMP_COSTS)
    correlation = np.einsum("ij,ij->i", plain, _INTERPOLATION[path])
    return correlation, 1 / _PERIODS[path]


def _downsample(samples: Floats) -> Floats:
    margin = np.zeros(_LOWPASS_REACH, np.float32)
    padded = np.concatenate([margin, samples, margin], dtype=np.float32)
    signal = np.empty(math.ceil(len(samples) / DECIMATION), np.float32)
    _signal_loops.downsample(padded, signal)
    return signal


def _correlate(signal: Floats) -> tuple[Floats, Floats]:
    """Frames x lags, twice. Ballast shrinks quiet frames' values, so that the path coasts through them."""
    frames, reach = (len(signal) - WINDOW) // SHIFT + 1, PADDED_WINDOW + LAST_LAG
    plain, ballasted = np.empty((2, frames, LAGS), np.float32)
    padded = np.concatenate([signal, np.zeros(reach, np.float32)])
    scratch = (*np.zeros((2, reach), np.float32), np.zeros(reach, np.float64))
    _signal_loops.correlate(padded, _ballasts(signal, frames), plain, ballasted, scratch)
    return plain, ballasted


def best_path(scores: Floats, handicaps: Floats, jump_costs: Floats) -> NDArray[np.intp]:
    """One of 64 or more states per frame. `jump_costs[states - 1 + d]` is for a move by d.

    `scores` is overwritten.
    """
    frames, states = scores.shape
    path, scratch = np.empty(frames, np.intp), np.zeros(states, np.float32)
    _search_loops.best_path(scores, handicaps, jump_costs, path, scratch)
    return path


def _ballasts(signal: Floats, frames: int) -> Floats:
    """Kaldi works as audio arrives, so all but its last frames miss the last samples' energy.

    The difference is tiny, but it settles near ties. Where it is large, Kaldi goes over a short clip again.
    """
    whole = signal.astype(np.float64)
    early = whole[: -_LOWPASS_REACH // DECIMATION]
    early_variance, variance = (part @ part / len(part) - part.mean() ** 2 for part in (early, whole))
    variances = np.full(frames, variance)
    close = abs(variance - early_variance) <= _VARIANCE_TOLERANCE * (variance + early_variance)
    if close or frames >= _MAX_FRAMES_REDONE:
        variances[: max(0, (len(early) - WINDOW - LAST_LAG) // SHIFT + 1)] = early_variance
    return (_BALLAST * (WINDOW * variances) ** 2).astype(np.float32)


def pitch_features(correlation: Floats, hertz: NDArray[np.float64]) -> Floats:
    """Frames x 3: voicing, mean-normalised log pitch and its delta, as from `process-kaldi-pitch-feats`."""
    clipped = np.clip(correlation.astype(np.float64), -1, 1)
    voicing = (1.0001 - clipped) ** 0.15 - 1
    log_pitch = np.log(hertz)
    weights = _voicing_probability(np.abs(clipped))
    local_mean = _moving_sum(weights * log_pitch) / _moving_sum(weights)
    delta = np.correlate(np.pad(log_pitch, 2, mode="edge"), np.arange(-2, 3) / 10)
    columns = [_VOICING_SCALE * voicing, _PITCH_SCALE * (log_pitch - local_mean), _DELTA_SCALE * delta]
    return np.stack(columns, axis=1, dtype=np.float32)


def _voicing_probability(strength: NDArray[np.float64]) -> NDArray[np.float64]:
    """The paper's curve, fitted to the log odds that a frame is voiced."""
    log_odds = (
        -5.2
        + 5.4 * np.exp(7.5 * (strength - 1))
        + 4.8 * strength
        - 2 * np.exp(-10 * strength)
        + 4.2 * np.exp(20 * (strength - 1))
    )
    return 1 / (1 + np.exp(-log_odds))


def _moving_sum(values: NDArray[np.float64]) -> NDArray[np.float64]:
    reach = _NORMALISATION_REACH
    return np.convolve(values, np.ones(2 * reach + 1))[reach:-reach]
