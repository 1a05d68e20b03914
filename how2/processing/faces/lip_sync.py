"""Correlate the movement of a face's lips with the movement that a sentence's speech predicts.

The mouth's opening is predicted from the sound's energy and from the phones, and its width from the phones
alone. The correlation is found at each offset between sound and picture.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from how2.processing.alignment.phones import from_ipa
from how2.processing.faces.sightings import Sightings
from how2.processing.features.fbank import fbank
from how2.processing.media.wav import Samples
from how2.records import Word

Curve = NDArray[np.float64]

MAX_OFFSET_SECONDS = 0.5
# The sound on either side of a clip counts too, since the lips move most where speech starts and stops.
CONTEXT_SECONDS = 0.3
# The seconds by which the sound may be late, in steps of a filter bank's frame.
OFFSETS = np.linspace(-MAX_OFFSET_SECONDS, MAX_OFFSET_SECONDS, 101)
_HOP_SECONDS = 0.01
# The centre of the filter bank's first window.
_FIRST_FRAME_SECONDS = 0.0125
# The mel bands from 500 to 3,000 Hz, whose energy follows the jaw.
_FORMANT_BANDS = slice(8, 27)
# The dynamic range of that energy, in nats.
_ENERGY_RANGE = 9
# The standard deviation of the Gaussian that smooths the energy, in frames of 10 ms.
_ENERGY_SMOOTHING = 2
# The same for the visemes. Lips move more slowly than phones change.
_PHONE_SMOOTHING = 3
# Each viseme's opening, from 0 to 1, and its width, from rounded at -1 to spread at 1.
_VISEMES = {
    "P B M": (0.0, 0.0),
    "F V": (0.15, 0.2),
    "W UW UH": (0.25, -1.0),
    "OW OY AO": (0.5, -1.0),
    "R ER": (0.3, -0.3),
    "SH ZH CH JH": (0.3, 0.1),
    "S Z": (0.3, 0.5),
    "T D N L TH DH Y K G NG": (0.45, 0.4),
    "IY IH": (0.45, 0.8),
    "EY EH": (0.7, 0.5),
    "AH HH": (0.7, 0.2),
    "AE AY": (1.0, 0.3),
    "AA AW": (1.0, 0.0),
}
_SHAPES = {phone: shape for phones, shape in _VISEMES.items() for phone in phones.split()}
# What the correlations of the opening and of the width count for.
_WEIGHTS = np.array([2.0, 1.0])
# Lips that move less than this, in the mean face's pixels a second, are taken for noise, as in a photograph.
_STILL_LIPS_SPEED = 4.0
# Neighbouring frames are alike, so a second holds only this many independent samples.
_SAMPLES_PER_SECOND = 14


class Correlation(NamedTuple):
    """For each of `OFFSETS`: Pearson's r, and its z-score if the face and the speech were unrelated."""

    r: Curve
    z: Curve


class Articulation:
    """The opening and width of the mouth over time, as a sentence's speech predicts them."""

    def __init__(self, samples: Samples, start: float, words: Sequence[Word]) -> None:
        """Take the 16 kHz samples around a sentence, their start in the video in seconds, and its words."""
        energy = np.logaddexp.reduce(fbank(samples.astype(np.float32))[:, _FORMANT_BANDS], axis=1)
        energy = np.maximum(energy, energy.max(initial=0) - _ENERGY_RANGE).astype(np.float64)
        self._times = start + _FIRST_FRAME_SECONDS + _HOP_SECONDS * np.arange(len(energy))
        self._curves = [_scaled(energy, _ENERGY_SMOOTHING)]
        shapes = np.full((len(energy), 2), np.nan)
        for phone in (phone for word in words for phone in word.phones):
            shapes[slice(*np.searchsorted(self._times, [phone.start, phone.end]))] = _shape(phone.text)
        if (known := ~np.isnan(shapes[:, 0])).any():
            # In a pause, the lips move on towards the next phone.
            filled = (np.interp(self._times, self._times[known], each[known]) for each in shapes.T)
            opening, width = (_scaled(each, _PHONE_SMOOTHING) for each in filled)
            self._curves = [self._curves[0] + opening, width]

    def correlate(self, face: Sightings) -> Correlation:
        """Return how well a face's lips follow the speech. Its frames should reach beyond the clip's."""
        face = face[~np.isnan(face["lips"][:, 0])]
        if not (len(face) and len(self._times)):
            return Correlation(np.zeros_like(OFFSETS), np.zeros_like(OFFSETS))
        # For each offset and frame: when its sound starts and ends, and whether that is within the clip.
        ends = face["time"] + OFFSETS[:, None]
        starts = ends - face["elapsed"]
        heard = (starts >= self._times[0]) & (ends <= self._times[-1])
        opening, contrast, widening = map(_unit, face["lips"].T.astype(np.float64))
        each_r = []
        for curve, seen in zip(self._curves, (opening + contrast, widening), strict=False):
            predicted = np.interp(ends, self._times, curve) - np.interp(starts, self._times, curve)
            # The square root keeps one quick movement from deciding it.
            each_r.append(_cosine(predicted * heard, np.sign(seen) * np.sqrt(np.abs(seen)) * heard))
        speed = np.sqrt(np.mean(np.square(face["lips"][:, 0] / face["elapsed"])))
        weights = _WEIGHTS[: len(each_r)]
        r = np.average(each_r, axis=0, weights=weights) * speed / np.hypot(speed, _STILL_LIPS_SPEED)
        # Fisher's transformation, with the two correlations as independent tests (Stouffer's method).
        samples = np.maximum(_SAMPLES_PER_SECOND * (heard @ face["elapsed"]) - 3, 0)
        gain = weights.sum() / np.linalg.norm(weights)
        return Correlation(r, np.arctanh(r.clip(-0.99, 0.99)) * np.sqrt(samples) * gain)


@cache
def _shape(label: str) -> tuple[float, float]:
    """Return the opening and width for a phone in ARPAbet or IPA, or NaN for a pause."""
    if label.islower() or not label.isascii():
        label = next((phone.arpabet for phone in from_ipa(label)[0] if label != "sil"), "")
    return _SHAPES.get(label.rstrip("012"), (np.nan, np.nan))


def _scaled(curve: Curve, smoothing: float) -> Curve:
    """Return a curve smoothed, and scaled so that its changes from frame to frame have unit length."""
    smooth = gaussian_filter1d(curve, smoothing)
    return smooth / max(float(np.linalg.norm(np.diff(smooth))), 1e-6)


def _unit(vector: Curve) -> Curve:
    return vector / max(float(np.linalg.norm(vector)), 1e-6)


def _cosine(first: Curve, second: Curve) -> Curve:
    """Return the cosine of each pair of rows. Changes have a mean of about zero, so it is Pearson's r."""
    return np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second) + 1e-12)
