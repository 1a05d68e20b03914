"""Measure the bandwidth, treble, clipping and loudness of mono samples from -1 to 1, at any sample rate."""

import math

import numpy as np
import pyloudnorm
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

Floats = NDArray[np.float32]

_BIN_HZ = 50
# The spectrogram is smoothed over this many frames and bins.
_SMOOTHING = (3, 5)
# Below 100 Hz lies rumble.
_LOWEST_BIN = 2
# A frequency is in the band if its mean power is this near the strongest one's, as for Hi-Fi TTS.
_BAND_RANGE_DB = 50
# Further down than this, it must also exceed the clip's noise floor, so that faint hiss does not count.
_FAINT_BELOW_DB = 35
_ABOVE_FLOOR_DB = 6
# A frequency's noise floor is this quantile of its power over time.
_FLOOR_QUANTILE = 0.1
# A resampler lets a little through above its cutoff, so the band ends this far below the passband's level.
_EDGE_DB = 10
# That level is the median from this share of the band upwards.
_PASSBAND_FROM = 0.6
# A gentle low-pass at a telephone's 3.4 kHz leaves the band wide, but takes some 14 dB off above this.
_TREBLE_FROM_HZ = 6_000
# What a sound without any treble is given, so that the column has no infinity.
_LOWEST_TREBLE_DB = -100

# How far clipped samples may lie from their level, as a share of it. Lossy coding spreads them.
_PLATEAU_SPREADS = np.array([[0.01], [0.03], [0.07], [0.12]])
# The levels that are tried, as shares of the peak, which lossy coding can double.
_PLATEAU_LEVELS = np.linspace(0.4, 1, 61)
# A plateau has this many times the samples of the range below it.
_PLATEAU_RATIO = 1.1
# It exceeds that by this many standard deviations of a Poisson count.
_PLATEAU_DEVIATIONS = 4

_GATING_BLOCK_SECONDS = 0.4
# EBU R 128's limit.
_MAX_TRUE_PEAK_DB = -1
# BS.1770 oversamples by this factor to find a peak between two samples.
_OVERSAMPLING = 4


def bandwidth(samples: Floats, rate: int) -> float | None:
    """Return the highest frequency that the sound really holds, in Hz, or None for silence."""
    size = rate // _BIN_HZ
    if len(samples) < size or not np.ptp(samples):
        return None
    frames = np.lib.stride_tricks.sliding_window_view(samples - samples.mean(), size)[:: size // 2]
    spectra = fft.rfft(frames * signal.get_window("blackmanharris", size).astype(np.float32))
    power = ndimage.uniform_filter(np.abs(spectra) ** 2, _SMOOTHING)
    mean, floor = power.mean(axis=0), np.quantile(power, _FLOOR_QUANTILE, axis=0)
    strongest = mean[_LOWEST_BIN:].max()
    is_loud = mean >= strongest / _power_ratio(_FAINT_BELOW_DB)
    is_speech = (mean > strongest / _power_ratio(_BAND_RANGE_DB)) & (
        mean > floor * _power_ratio(_ABOVE_FLOOR_DB)
    )
    band = mean[: np.flatnonzero(is_loud | is_speech)[-1] + 1]
    passband = np.median(band[int(len(band) * _PASSBAND_FROM) :])
    return float(round(np.flatnonzero(band >= passband / _power_ratio(_EDGE_DB))[-1] * rate / size))


def treble(samples: Floats, rate: int) -> float | None:
    """Return the share of the sound's power that lies above 6 kHz, in dB, or None for silence."""
    size = rate // _BIN_HZ
    if len(samples) < size or not np.ptp(samples):
        return None
    hertz, power = signal.welch(samples, rate, "blackmanharris", size)
    share = power[hertz >= _TREBLE_FROM_HZ].sum() / max(power[_LOWEST_BIN:].sum(), np.finfo(np.float32).tiny)
    return 10 * math.log10(max(share, _power_ratio(_LOWEST_TREBLE_DB)))


def clipping(samples: Floats) -> float:
    """Return the share of samples that were clipped, even if the level was lowered or a codec used since.

    The histogram of speech falls steadily towards its peak. Clipping piles samples up at one level, and
    leaves few above it. Each polarity has its own level.
    """
    clipped = 0
    for side in (np.sort(samples[samples > 0]), np.sort(-samples[samples < 0])):
        if len(side):
            edges = [side[-1] * _PLATEAU_LEVELS * (1 + steps * _PLATEAU_SPREADS) for steps in (-3, -1, 1)]
            below, plateau, above = np.diff(np.searchsorted(side, edges), axis=0, append=len(side))
            stands_out = plateau > _PLATEAU_RATIO * below + _PLATEAU_DEVIATIONS * np.sqrt(plateau)
            clipped += np.where(stands_out & (above < plateau / 2), plateau - below, 0).max()
    return float(clipped / max(len(samples), 1))


def loudness(samples: Floats, rate: int) -> float | None:
    """Return the integrated loudness of ITU-R BS.1770 in LUFS, or None for silence."""
    # A clip that is shorter than one gating block is repeated.
    filled = np.resize(samples, max(len(samples), math.ceil(_GATING_BLOCK_SECONDS * rate) + 1))
    # The other filters of pyloudnorm are a few hundredths of a decibel off the standard's.
    found = pyloudnorm.Meter(rate, filter_class="DeMan").integrated_loudness(filled.astype(np.float64))
    return float(found) if math.isfinite(found) else None


def gain_to_reach(target: float, samples: Floats, rate: int) -> tuple[float, float]:
    """Return the gain in dB that gives a loudness in LUFS, and the largest that does not risk clipping."""
    if (found := loudness(samples, rate)) is None:
        return 0, 0
    true_peak = max(np.abs(samples).max(), np.abs(signal.resample_poly(samples, _OVERSAMPLING, 1)).max())
    return target - found, _MAX_TRUE_PEAK_DB - 20 * math.log10(true_peak)


def _power_ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)
