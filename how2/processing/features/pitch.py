"""Kaldi's pitch tracker and its three features, at Kaldi's default settings and without noise.

From Ghahremani et al. 2014, "A pitch extraction algorithm tuned for automatic speech recognition".
The signal is correlated with itself at 4 kHz, the correlations are interpolated to periods half a percent
apart, and a Viterbi search picks one period per frame. No frame is ever declared unvoiced.
"""

import numpy as np
from numpy.typing import NDArray

from how2.common.jit import njit
from how2.processing.features.fbank import BandedMatrix, Floats

_INPUT_RATE = 16_000
_RATE = 4000
_DECIMATION = _INPUT_RATE // _RATE
# 25 ms and 10 ms, in samples at 4 kHz.
_WINDOW, _SHIFT = 100, 40
# The lags, in samples, span 50 to 400 Hz plus the reach of the interpolation.
_FIRST_LAG, _LAST_LAG = 8, 82
_LAGS = _LAST_LAG - _FIRST_LAG + 1
# The window is padded with zeros to fill a whole number of SIMD registers.
_PADDED_WINDOW = 128
_LOWPASS_HZ = 1000
_LOWPASS_REACH = _INPUT_RATE // (2 * _LOWPASS_HZ)
_INTERPOLATION_ZEROS = 5
_MIN_HZ, _MAX_HZ = 50, 400
_PERIOD_RATIO = 1 + float(np.float32(0.005))
_SOFT_MIN_HZ = 10
_PENALTY_FACTOR = 0.1
_BALLAST = 7000
# Kaldi recomputes the ballast if its estimate of the signal's variance changes by more than this share.
_VARIANCE_TOLERANCE = 0.01
# Kaldi's `--recompute-frame`: a longer signal is not recomputed.
_MAX_FRAMES_REDONE = 500
# Log pitch is mean-normalised over this many frames on either side.
_NORMALISATION_REACH = 75
_VOICING_SCALE, _PITCH_SCALE, _DELTA_SCALE = 2, 2, 10
_TINY = np.finfo(np.float32).tiny
# The Viterbi search updates a block of states from a group of their predecessors at a time.
_BLOCK_STATES, _GROUP_STATES = 64, 16


def _windowed_sinc(seconds: NDArray[np.float64], cutoff: float, zeros: int) -> NDArray[np.float64]:
    """Return a low-pass filter of `cutoff` Hz, under a Hann window that ends at its `zeros`-th zero."""
    phase = 2 * cutoff * seconds
    window = np.where(np.abs(phase) < zeros, 0.5 + 0.5 * np.cos(np.pi * phase / zeros), 0)
    return 2 * cutoff * np.sinc(phase) * window


def _candidate_periods() -> NDArray[np.float64]:
    """Return the candidate periods in seconds, rounded to float32 at each step as in Kaldi."""
    periods = [float(np.float32(1 / _MAX_HZ))]
    while (period := float(np.float32(periods[-1] * _PERIOD_RATIO))) <= 1 / _MIN_HZ:
        periods.append(period)
    return np.array(periods)


_PERIODS = _candidate_periods()
_LAG_SECONDS = np.arange(_FIRST_LAG, _LAST_LAG + 1) / _RATE
_INTERPOLATION = (
    _windowed_sinc(_PERIODS[:, None] - _LAG_SECONDS, _RATE / 2, _INTERPOLATION_ZEROS) / _RATE
).astype(np.float32)
_INTERPOLATOR = BandedMatrix(_INTERPOLATION.T, group_size=48)
_LOWPASS = (
    _windowed_sinc(np.arange(-_LOWPASS_REACH, _LOWPASS_REACH) / _INPUT_RATE, _LOWPASS_HZ, 1) / _INPUT_RATE
).astype(np.float32)
# Every multiple of a period correlates as well as the period itself, so long ones are penalised.
_PERIOD_PENALTIES = (_SOFT_MIN_HZ * _PERIODS).astype(np.float32)
_TRANSITION_COSTS = np.arange(1 - len(_PERIODS), len(_PERIODS), dtype=np.float32) ** 2 * np.float32(
    _PENALTY_FACTOR * np.log(_PERIOD_RATIO) ** 2
)


def track_pitch(samples: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Return each frame's normalised cross-correlation (NCCF) at the chosen period, and its pitch in Hz.

    `samples` is at least 25 ms of 16 kHz audio. The result equals that of `compute-kaldi-pitch-feats`.
    """
    margin = np.zeros(_LOWPASS_REACH, np.float32)
    signal = np.empty(-(-len(samples) // _DECIMATION), np.float32)
    _downsample(np.concatenate([margin, samples, margin]), signal)

    frames = (len(signal) - _WINDOW) // _SHIFT + 1
    plain, ballasted = np.empty((2, frames, _LAGS), np.float32)
    padded = np.concatenate([signal, np.zeros(_PADDED_WINDOW + _LAST_LAG, np.float32)])
    _nccf(padded, _ballasts(signal, frames), plain, ballasted)

    path = viterbi(_INTERPOLATOR.apply(ballasted), _PERIOD_PENALTIES, _TRANSITION_COSTS)
    return np.einsum("ij,ij->i", plain, _INTERPOLATION[path]), 1 / _PERIODS[path]


@njit("(float32[::1], float32[::1])", fastmath={"contract"})
def _downsample(samples: Floats, signal: Floats) -> None:
    """Fill `signal` with every fourth value of the low-passed samples."""
    for i in range(len(signal)):
        total = np.float32(0)
        for tap in range(2 * _LOWPASS_REACH):
            # A signed index is tested for counting from the end, which stops vectorisation.
            total += _LOWPASS[tap] * samples[np.uint64(_DECIMATION * i + tap)]
        signal[i] = total


@njit(
    "(float32[::1], float32[::1], float32[:, ::1], float32[:, ::1])",
    fastmath={"reassoc", "contract"},
    error_model="numpy",
)
def _nccf(signal: Floats, ballasts: Floats, plain: Floats, ballasted: Floats) -> None:
    """Fill `plain` and `ballasted`, both (frames, lags), with the NCCF without and with the ballast term.

    Ballast shrinks the values of quiet frames, so that the path coasts through them.
    """
    reach = _PADDED_WINDOW + _LAST_LAG
    centred, window, energy_before = np.zeros(reach, np.float32), np.zeros(reach, np.float32), np.zeros(reach)
    for frame in range(len(plain)):
        source, without_ballast, with_ballast = signal[frame * _SHIFT :], plain[frame], ballasted[frame]
        total = 0.0
        for i in range(_WINDOW):
            total += source[i]
        mean = np.float32(total / _WINDOW)
        for i in range(reach):
            centred[i] = source[i] - mean
        for i in range(_WINDOW):
            window[i] = centred[i]
        total = 0.0
        for i in range(_WINDOW + _LAST_LAG + 1):
            energy_before[i] = total
            total += centred[i] * centred[i]
        for column in range(_LAGS):
            product = np.float32(0)
            for i in range(_PADDED_WINDOW):
                product += window[i] * centred[_FIRST_LAG + column + i]
            without_ballast[column] = product
        energy, ballast = energy_before[_WINDOW], ballasts[frame]
        for column in range(_LAGS):
            lag, product = _FIRST_LAG + column, without_ballast[column]
            energies = np.float32(energy * (energy_before[lag + _WINDOW] - energy_before[lag])) + _TINY
            without_ballast[column] = product / np.sqrt(energies)
            with_ballast[column] = product / np.sqrt(energies + ballast)


@njit("(float32[::1], float32[::1], intp, intp)")
def _best_predecessor(costs: Floats, transitions: Floats, state: int, lowest: int) -> int:
    """Return the first state, from `lowest` up, from which `state` is cheapest to reach."""
    sources, moves = costs[lowest:], transitions[len(costs) - 1 - state + lowest :]
    best = 2**63 - 1
    for i in range(len(sources)):
        # The bits of positive floats sort as the floats do, so one minimum finds the cost and its index.
        best = min(best, int(np.float32(sources[i] + moves[i]).view(np.int32)) << 32 | i)
    return lowest + (best & 0xFFFFFFFF)


@njit("(float32[:, ::1], float32[::1], float32[::1])", fastmath={"nnan", "nsz"})
def viterbi(scores: Floats, penalties: Floats, transitions: Floats) -> NDArray[np.intp]:
    """Return the cheapest path, one state per frame, through `scores` of shape (frames, 64 or more states).

    A state costs `1 - score + penalty * score`, and a move by d states costs `transitions[states - 1 + d]`.
    That cost is convex, so the best predecessors of a block of states lie between those of its two ends.
    In silence many paths all but tie, so costs are added in float32 and in Kaldi's order. They overwrite
    `scores`.
    """
    frames, states = scores.shape
    forward = np.zeros(states, np.float32)
    for frame in range(frames):
        costs = scores[frame]
        for state in range(states):
            score = costs[state]
            costs[state] = forward[state] + (np.float32(1) - score + penalties[state] * score)
        least = costs[0]
        for state in range(states):
            least = min(least, costs[state])
        for state in range(states):
            costs[state] -= least
            forward[state] = np.inf
        lowest = 0
        for block in range(0, states, _BLOCK_STATES):
            # The last block is moved back to fit.
            first = min(block, states - _BLOCK_STATES)
            highest = _best_predecessor(costs, transitions, first + _BLOCK_STATES - 1, lowest)
            for group in range(lowest, highest + 1, _GROUP_STATES):
                start = min(group, states - _GROUP_STATES)
                for state in range(first, first + _BLOCK_STATES):
                    # Fixed lengths and unsigned indices let the compiler vectorise this loop.
                    best, move = forward[np.uint64(state)], states - 1 + state - start
                    for i in range(_GROUP_STATES):
                        best = min(best, costs[np.uint64(start + i)] + transitions[np.uint64(move - i)])
                    forward[np.uint64(state)] = best
            lowest = highest
    path = np.empty(frames, np.intp)
    state = int(scores[-1].argmin())
    for frame in range(frames - 1, -1, -1):
        state = path[frame] = _best_predecessor(scores[frame], transitions, state, 0)
    return path


def _ballasts(signal: Floats, frames: int) -> Floats:
    """Return each frame's ballast term, which grows with the variance of the whole signal.

    Kaldi works as audio arrives, so all but its last frames miss the last samples' energy. The difference
    is tiny, but it decides near ties. Where it is large, Kaldi goes over a short clip again.
    """
    whole = signal.astype(np.float64)
    early = whole[: -_LOWPASS_REACH // _DECIMATION]
    early_variance, variance = (part @ part / len(part) - part.mean() ** 2 for part in (early, whole))
    variances = np.full(frames, variance)
    close = abs(variance - early_variance) <= _VARIANCE_TOLERANCE * (variance + early_variance)
    if close or frames >= _MAX_FRAMES_REDONE:
        variances[: max(0, (len(early) - _WINDOW - _LAST_LAG) // _SHIFT + 1)] = early_variance
    return (_BALLAST * (_WINDOW * variances) ** 2).astype(np.float32)


def pitch_features(correlation: Floats, hertz: NDArray[np.float64]) -> Floats:
    """Return voicing, normalised log pitch and its delta, (frames, 3), like `process-kaldi-pitch-feats`."""
    clipped = np.clip(correlation.astype(np.float64), -1, 1)
    voicing = (1.0001 - clipped) ** 0.15 - 1
    log_pitch = np.log(hertz)
    weights = _voicing_probability(np.abs(clipped))
    local_mean = _moving_sum(weights * log_pitch) / _moving_sum(weights)
    delta = np.correlate(np.pad(log_pitch, 2, mode="edge"), np.arange(-2, 3) / 10)
    columns = [_VOICING_SCALE * voicing, _PITCH_SCALE * (log_pitch - local_mean), _DELTA_SCALE * delta]
    return np.stack(columns, axis=1, dtype=np.float32)


def _voicing_probability(strength: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the probability that a frame is voiced, by the paper's curve over the absolute NCCF."""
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
