"""This module chooses which of a clip's frames are copied from an H.264 source, and which are encoded.

A clip can take the source's own frames from its first IDR frame on. Only the frames before that are encoded,
and the last few, which the source predicts from a frame after the clip's end.

They are encoded at a constant quantiser, which needs no look-ahead and so takes half the time of x264's usual
rate control. A trial of both finds the quantiser that gives the same quality.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from how2.processing.media.mp4 import AUDIO_BIT_RATE
from how2.processing.media.packets import CodedFrame, PacketIndex, Span

# Kinds of H.264 NAL unit.
_IDR, _SPS, _PPS, _DELIMITER = 5, 7, 8, 9
_START_CODE = b"\0\0\1"
# Splicing adds key frames and keeps the source's bit rate. A video's clips may grow by this factor in all.
_MAX_GROWTH = 1.4
# A constant quantiser matches a CRF's quality with this many times the bytes, as a rule this far above it.
_CONSTANT_GROWTH, _ABOVE_CRF = 1.15, 2
# So many steps of the quantiser halve the bytes. The trial is trusted for this many.
_STEPS_PER_HALVING, _MOST_STEPS = 7, 3
# Copying fewer frames saves less time than another encoder takes to start.
_LEAST_COPIED = 12
# x264's bit rate is tried on runs of this many frames: one run for so many frames of clips, up to a limit.
_TRIAL_FRAMES, _FRAMES_PER_TRIAL, _MOST_TRIALS = 20, 1000, 8


class Splice(NamedTuple):
    """These are a clip's packets to copy, in decoding order, and any spans to encode before and after."""

    head: Span | None
    copied: range
    tail: Span | None


class Splicing(NamedTuple):
    """These are a video's splices by their clips' names, and the quantiser for all that is encoded."""

    splices: dict[str, Splice]
    quantiser: int


def idr_frames(frames: Iterable[CodedFrame]) -> list[int]:
    """Return the numbers of the frames, in Annex B form, at which copying may start.

    There are none if the parameter sets change, as they do with the picture's size.
    """
    numbers, parameter_sets = [], set()
    for number, frame in enumerate(frames):
        if frame.is_key:
            units = _units(frame.data)
            parameter_sets |= {unit for unit in units if _kind(unit) == _SPS}
            if {_IDR, _SPS, _PPS} <= set(map(_kind, units)):
                numbers.append(number)
    return numbers if len(parameter_sets) == 1 else []


def plan_splices(
    index: PacketIndex,
    idr: Sequence[int],
    spans: Mapping[str, Span],
    crf: int,
    encode: Callable[[list[Span], int | None], Iterable[Sequence[CodedFrame]]],
) -> Splicing | None:
    """Return the splices that save the most frames for the bytes allowed, or None if none is worth it.

    `encode` runs x264 on spans, at a quantiser or else at the `crf`.
    """
    starts = np.array(idr, int)
    splices = {name: splice for name, span in spans.items() if (splice := _splice(index, starts, span))}
    if not splices:
        return None
    count = sum(len(index.frames_of(span)[0]) for span in spans.values()) // _FRAMES_PER_TRIAL + 1
    trials, tried = (
        _trials(index, list(splices.values()), min(count, _MOST_TRIALS)),
        min(crf + _ABOVE_CRF, 51),
    )
    usual, constant = (_Sizes(index, trials, encode(trials, each)) for each in (None, tried))
    growth = constant.of(*spans.values()) / usual.of(*spans.values())
    steps = np.clip(round(_STEPS_PER_HALVING * np.log2(growth / _CONSTANT_GROWTH)), -_MOST_STEPS, _MOST_STEPS)
    quantiser = int(np.clip(tried + steps, 1, 51))
    scale = 2 ** ((tried - quantiser) / _STEPS_PER_HALVING)
    added = {
        name: scale * (constant.of(head, tail) - constant.of(spans[name]))
        + index.sizes[copied.start : copied.stop].sum()
        for name, (head, copied, tail) in splices.items()
    }
    sound = sum(end - start for start, end in spans.values()) * AUDIO_BIT_RATE / 8
    room = _MAX_GROWTH * (usual.of(*spans.values()) + sound) - scale * constant.of(*spans.values()) - sound
    best = sorted(splices, key=lambda name: added[name] / len(splices[name].copied))
    totals = np.cumsum([added[name] for name in best])
    chosen = best[: np.flatnonzero(totals <= room).max(initial=-1) + 1]
    return Splicing({name: splices[name] for name in chosen}, quantiser) if chosen else None


def joined(
    head: Sequence[CodedFrame], copied: Sequence[CodedFrame], tail: Sequence[CodedFrame]
) -> list[CodedFrame]:
    """Return a clip's frames, with both parameter sets in the first. The MP4's header is made from that."""
    first, *others = [*head, *copied, *tail]
    openings = [part[0] for part in (head or tail, copied) if part]
    parameter_sets = [unit for each in openings for unit in _units(each.data) if _kind(unit) in (_SPS, _PPS)]
    rest = [unit for unit in _units(first.data) if _kind(unit) not in (_SPS, _PPS, _DELIMITER)]
    units = [*sorted(dict.fromkeys(parameter_sets), key=_kind), *rest]
    return [first._replace(data=b"".join(b"\0" + _START_CODE + unit for unit in units)), *others]


def _units(data: bytes) -> list[bytes]:
    return list(filter(None, (unit.rstrip(b"\0") for unit in data.split(_START_CODE))))


def _kind(unit: bytes) -> int:
    return unit[0] & 31


def _splice(index: PacketIndex, idr: np.ndarray, span: Span) -> Splice | None:
    frames, (start, end) = index.frames_of(span)
    # All that is decoded before an IDR frame is also shown before it, so it has one number in both orders.
    within = idr[slice(*np.searchsorted(idr, [frames.start, frames.stop]))]
    # A first frame that is held, or cut short, has another time than the source gives it.
    first = next((int(each) for each in within if each > frames.start or index.edges[each] == start), None)
    if first is None:
        return None
    # Copying can stop wherever the frames shown so far are the frames decoded so far.
    shown = index.order[first : frames.stop]
    whole = np.flatnonzero(np.maximum.accumulate(shown) == np.arange(first, frames.stop))
    if shown.min() < first or whole.max(initial=0) < _LEAST_COPIED:
        return None
    stop = first + int(whole[-1]) + 1
    head = (span[0], float(index.edges[first])) if first > frames.start else None
    return Splice(head, range(first, stop), (float(index.edges[stop]), end) if stop < frames.stop else None)


def _trials(index: PacketIndex, splices: Sequence[Splice], count: int) -> list[Span]:
    """Return short spans that are spread over the video and start at key frames, which is cheap to decode."""
    runs = sorted({(each.copied.start, each.copied[:_TRIAL_FRAMES].stop) for each in splices})
    chosen = dict.fromkeys(runs[(2 * number + 1) * len(runs) // (2 * count)] for number in range(count))
    return [(float(index.edges[first]), float(index.edges[stop])) for first, stop in chosen]


class _Sizes:
    """This estimates the bytes that x264 needs for a span from those that the source needs."""

    def __init__(
        self, index: PacketIndex, trials: Sequence[Span], encoded: Iterable[Sequence[CodedFrame]]
    ) -> None:
        sizes, is_key = index.sizes[index.order], index.is_key[index.order]
        self._index = index
        self._last_key = sizes[np.maximum.accumulate(np.where(is_key, np.arange(len(sizes)), 0))]
        self._others = np.append(0, np.where(is_key, 0, sizes).cumsum())
        made = [(len(first.data), sum(len(each.data) for each in others)) for first, *others in encoded]
        self._ratios = np.sum(made, axis=0) / self._in_source(trials).clip(1)

    def of(self, *spans: Span | None) -> float:
        """Return the estimate for spans that are each encoded on their own."""
        return float(self._ratios @ self._in_source(filter(None, spans)))

    def _in_source(self, spans: Iterable[Span]) -> np.ndarray:
        """Return the bytes of the key frames that the spans start from, and those of their other frames."""
        total = np.zeros(2)
        for frames, _ in map(self._index.frames_of, spans):
            total += self._last_key[frames.start], self._others[frames.stop] - self._others[frames.start + 1]
        return total
