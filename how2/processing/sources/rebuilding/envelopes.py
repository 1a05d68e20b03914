"""Energy envelopes, by which a recipe recognises each sentence's sound without holding it.

An envelope is the level in two frequency bands, 50 times a second. Lossy codecs, resampling and a change of
volume preserve it. Other speech, music, silence and a cut do not.
"""

from collections.abc import Iterable
from string import ascii_letters, digits

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import butter, correlate, sosfilt

from how2.processing.media.wav import Samples
from how2.records import SAMPLE_RATE

# Levels in dB, as time steps x bands.
Levels = NDArray[np.float32]

# Recipes store envelopes, so the next five constants are part of their format.
# The bands in Hz, which both lie within that of a telephone.
_BANDS = ((300, 1000), (1000, 3400))
# The length of a frame.
_FRAME_MS = 40
# The step from one stored frame to the next.
_HOP_MS = 20
# Each level is one of these characters. The first is the envelope's peak.
_ALPHABET = np.frombuffer((digits + ascii_letters).encode(), np.uint8)
# Each further character is so many dB lower.
_STEP_DB = 1.0

# Levels further below a sentence's peak are raised to this floor, since codecs change quiet sound freely.
_RANGE_DB = 30.0
# A frame differs if its level in either band is further than this from the recipe's.
_MAX_DIFFERENCE_DB = 6.0
# A faint word lies under that floor. So a frame within this many dB of the peak differs too,
_FAINT_RANGE_DB = 40.0
# if the copy's is this much quieter, which no codec makes it.
_MAX_FAINT_LOSS_DB = 20.0
# The number of consecutive frames in which differences are counted.
_WINDOW_FRAMES = 10
# A sentence is altered if more frames than this differ in any window.
_MAX_DIFFERING_FRAMES = 2
# A sentence is still in place if at most this share of its frames differ.
_MAX_DIFFERING_SHARE = 0.5
# Speech is muted where it stays so far below its peak, which the pauses within words do not.
_DROPOUT_DB = 60.0
# How long it has to stay there.
_DROPOUT_MS = 100

_SAMPLES_PER_MS = SAMPLE_RATE // 1000


def measure_levels(audio: Iterable[Samples]) -> Levels:
    """Return the levels of a frame centred on each millisecond of 16 kHz audio."""
    filters = [butter(4, band, "bandpass", fs=SAMPLE_RATE, output="sos") for band in _BANDS]
    states = np.zeros((len(filters), len(filters[0]), 2))
    powers, rest = [], np.zeros((len(filters), 0))
    for block in audio:
        bands = np.empty((len(filters), len(block)))
        for band, sections in enumerate(filters):
            # The offset keeps the filter's state from decaying into denormal numbers, which are slow.
            bands[band], states[band] = sosfilt(sections, block + 1e-3, zi=states[band])
        squares = np.hstack([rest, bands**2])
        whole, rest = np.hsplit(squares, [squares.shape[1] // _SAMPLES_PER_MS * _SAMPLES_PER_MS])
        powers.append(whole.reshape(len(filters), -1, _SAMPLES_PER_MS).mean(axis=2, dtype=np.float32).T)
    power = uniform_filter1d(np.vstack(powers), _FRAME_MS, axis=0, mode="constant")
    return 10 * np.log10(np.maximum(power, 1e-2))


def encode_envelope(levels: Levels, start: float, end: float) -> str:
    """Return the envelope of the frames that lie wholly between two times, as a recipe spells it."""
    own = levels[_first_frame(start) : round(end * 1000) - _FRAME_MS // 2 : _HOP_MS]
    steps = np.rint((own.max(initial=-np.inf) - own) / _STEP_DB).astype(int)
    return _ALPHABET.take(steps, mode="clip").tobytes().decode()


class Envelope:
    """One sentence's envelope in a recipe, to be compared with a copy's levels."""

    def __init__(self, spelling: str, start: float) -> None:
        """The sentence begins at `start` seconds on the recipe's clock."""
        steps = (np.frombuffer(spelling.encode(), np.uint8)[:, None] == _ALPHABET).argmax(axis=1)
        levels = -_STEP_DB * steps.reshape(-1, len(_BANDS))
        self.levels, self._louder_band = np.maximum(levels, -_RANGE_DB), levels.max(axis=1)
        # The centre of each frame, in milliseconds.
        self.times = _first_frame(start) + _HOP_MS * np.arange(len(self.levels))

    def differences(self, copy: Levels, shift_ms: int) -> NDArray[np.float64]:
        """Return each frame's greatest difference in dB from a copy that is `shift_ms` later, at any gain."""
        found = copy.take(self.times + shift_ms, axis=0, mode="clip")
        is_loud = self.levels >= np.quantile(self.levels, 0.75)
        found = found - np.median((found - self.levels)[is_loud])
        loss = self._louder_band - found.max(axis=1)
        is_muted = (self._louder_band > -_FAINT_RANGE_DB) & (loss > _MAX_FAINT_LOSS_DB)
        return np.where(is_muted, loss, np.abs(np.maximum(found, -_RANGE_DB) - self.levels).max(axis=1))

    def compare(self, copy: Levels, shift_ms: int) -> tuple[bool, bool]:
        """Return whether a copy has most of the sentence at this shift, and whether it has all of it."""
        differs = self.differences(copy, shift_ms) > _MAX_DIFFERENCE_DB
        worst = np.convolve(differs, np.ones(_WINDOW_FRAMES, int)).max()
        return bool(differs.mean() <= _MAX_DIFFERING_SHARE), bool(worst <= _MAX_DIFFERING_FRAMES)


def best_shift(envelopes: list[Envelope], copy: Levels) -> int:
    """Return the milliseconds by which a copy is later than the envelopes, by cross-correlation."""
    template = np.zeros((max(each.times[-1] for each in envelopes) // _HOP_MS + 2, len(_BANDS)))
    for each in envelopes:
        template[np.rint(each.times / _HOP_MS).astype(int)] = each.levels - each.levels.mean(axis=0)
    coarse = np.maximum(copy[::_HOP_MS], np.quantile(copy[::_HOP_MS], 0.99) - _RANGE_DB)
    coarse -= coarse.mean(axis=0)
    scores = sum(correlate(found, own, method="fft") for found, own in zip(coarse.T, template.T, strict=True))
    near = (int(np.argmax(scores)) - len(template) + 1) * _HOP_MS

    def distance(shift_ms: int) -> float:
        # Capped, so that an altered stretch does not pull the shift.
        return sum(
            np.minimum(each.differences(copy, shift_ms), _MAX_DIFFERENCE_DB).sum() for each in envelopes
        )

    return min(range(near - _HOP_MS, near + _HOP_MS + 1), key=distance)


def has_dropout(levels: Levels, spans: list[tuple[float, float]]) -> bool:
    """Return whether the sound is muted anywhere within these spans of speech, given in seconds."""
    parts = [levels[max(round(start * 1000), 0) : max(round(end * 1000), 0)] for start, end in spans]
    speech = np.vstack([levels[:0], *parts]).max(axis=1)
    return len(speech) > 0 and speech.max() - maximum_filter1d(speech, _DROPOUT_MS).min() > _DROPOUT_DB


def _first_frame(start: float) -> int:
    """Return the centre in milliseconds of the first frame of a sentence that begins at `start` seconds."""
    return round(start * 1000) + _FRAME_MS // 2
