"""Find where a recipe's sentences lie in another copy of their video, and which of them it has whole.

A recipe's energy envelopes decide that. For one that has none, audio_matching/copies.py aligns its text.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from how2.processing.media.audio import stream_audio
from how2.processing.sources.rebuilding.envelopes import Envelope, best_shift, measure_levels
from how2.processing.sources.rebuilding.format import RecipeVideo
from how2.records import Alignment

# A smaller shift, in seconds, is an error of measurement.
MIN_SHIFT = 0.008
# The seconds of its padding that a clip may lose to a trim.
_MAX_TRIM = 0.05

# By sentence id: whether it is found where the shift puts it, and whether nothing shows it to be altered.
_Verdicts = dict[str, tuple[bool, bool]]


class Timeline(NamedTuple):
    """The seconds to add to a recipe's times, and the ids of the sentences that the copy lacks there."""

    shift: float
    absent: list[str]


# Fits a copy, given with its sound track and its seconds, to the rows of a recipe that has no envelopes.
FitByText = Callable[[Path, int | None, float, Sequence[Alignment]], Timeline | None]


def fit_by_envelopes(media: Path, track: int | None, duration: float, video: RecipeVideo) -> Timeline | None:
    """Return how a copy of `duration` seconds fits the recipe's envelopes, or None if it is another video."""
    channels: dict[int | None, dict[str, Envelope]] = defaultdict(dict)
    for each in video.sentences:
        if each.envelope and each.times:
            channels[each.audio_channel][video.id_of(each)] = Envelope(each.envelope, each.times[0])
    levels = {each: measure_levels(stream_audio(media, True, track, channel=each)) for each in channels}
    fullest = max(channels, key=lambda each: len(channels[each]))
    shift_ms = best_shift(list(channels[fullest].values()), levels[fullest])
    verdicts = {
        name: envelope.compare(levels[channel], shift_ms)
        for channel, envelopes in channels.items()
        for name, envelope in envelopes.items()
    }
    shift = shift_ms / 1000 if abs(shift_ms / 1000) >= MIN_SHIFT else 0.0
    return timeline_of(video.spans(), verdicts, shift, duration)


def timeline_of(
    spans: dict[str, tuple[float, float]], verdicts: _Verdicts, shift: float, duration: float
) -> Timeline | None:
    """Return the timeline if half of the sentences inside the copy are in place, and any is whole."""
    inside = {
        name
        for name, (start, end) in spans.items()
        if start + shift >= -_MAX_TRIM and end + shift <= duration + _MAX_TRIM
    }
    in_place = sum(is_in_place for is_in_place, _ in verdicts.values())
    if not in_place or 2 * in_place < len(inside & verdicts.keys()):
        return None
    altered = {name for name, (_, is_whole) in verdicts.items() if not is_whole}
    absent = (spans.keys() - inside) | altered
    # A sentence that cannot be checked stands only if the nearest that can, on either side, are whole.
    for names in (spans, reversed(spans)):
        follows_altered = False
        for name in names:
            if name in verdicts:
                follows_altered = name in altered and name in inside
            elif follows_altered:
                absent.add(name)
    return Timeline(shift, [name for name in spans if name in absent]) if spans.keys() - absent else None
