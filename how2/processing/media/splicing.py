"""Choose which of a clip's frames are copied from an H.264 source, and which are encoded.

A clip can take the source's own GOPs from its first IDR frame on. Only its edges are encoded: the frames
before that IDR frame, and the last few, if they are B-frames that refer to a frame after the clip's end.

The edges are encoded at a constant quantiser (QP), which needs no look-ahead and so takes half the time of
x264's CRF mode. A trial encode in both modes finds the QP that gives the CRF's quality.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from how2.processing.media.mp4 import AUDIO_BIT_RATE, X264_KEYINT
from how2.processing.media.packets import CodedFrame, PacketIndex, Span

# Splicing adds IDR frames and keeps the source's bit rate. A video's clips may grow by this factor in all.
_MAX_SIZE_RATIO = 1.4
# At equal quality, a constant QP takes this many times the bytes of a CRF.
_QP_TO_CRF_SIZE_RATIO = 1.15
# The QP of equal quality is usually this much above the CRF, so the trial starts there.
_TRIAL_QP_ABOVE_CRF = 2
# Raising the QP by this much halves the bytes.
_QP_STEPS_PER_HALVING = 7
# The chosen QP is extrapolated from the trial's by at most this many steps.
_MAX_QP_STEPS_FROM_TRIAL = 3
_MAX_QP = 51
# Copying fewer frames saves less time than another encoder takes to start.
_MIN_COPIED_FRAMES = 12
# The length of one trial encode.
_TRIAL_FRAMES = 20
# A video gets one trial encode for this many frames of clips.
_CLIP_FRAMES_PER_TRIAL = 1000
_MAX_TRIALS = 8


class Splice(NamedTuple):
    """A clip's packets to copy, in decoding order, and any spans to encode before and after."""

    head: Span | None
    copied: range
    tail: Span | None


def plan_splices(
    index: PacketIndex,
    idr: Sequence[int],
    spans: Mapping[str, Span],
    crf: int,
    encode: Callable[[list[Span], int | None], Iterable[Sequence[CodedFrame]]],
) -> tuple[dict[str, Splice], int | None]:
    """Return by clip name the splices that copy the most frames for the bytes allowed, and the edges' QP.

    The QP is None if no splice is worth it. `encode` runs x264 on spans, at a QP or else at the `crf`.
    """
    starts = np.array(idr, int)
    splices = {name: splice for name, span in spans.items() if (splice := _splice(index, starts, span))}
    if not splices:
        return {}, None
    frames = sum(len(index.frames_of(span)[0]) for span in spans.values())
    trials = _trials(index, list(splices.values()), min(frames // _CLIP_FRAMES_PER_TRIAL + 1, _MAX_TRIALS))
    trial_qp = min(crf + _TRIAL_QP_ABOVE_CRF, _MAX_QP)
    at_crf, at_qp = (_SizeEstimator(index, trials, encode(trials, each)) for each in (None, trial_qp))
    crf_bytes, qp_bytes = at_crf.of(*spans.values()), at_qp.of(*spans.values())
    steps = round(_QP_STEPS_PER_HALVING * np.log2(qp_bytes / crf_bytes / _QP_TO_CRF_SIZE_RATIO))
    steps = np.clip(steps, -_MAX_QP_STEPS_FROM_TRIAL, _MAX_QP_STEPS_FROM_TRIAL)
    qp = int(np.clip(trial_qp + steps, 1, _MAX_QP))
    scale = 2 ** ((trial_qp - qp) / _QP_STEPS_PER_HALVING)
    added_bytes = {
        name: scale * (at_qp.of(head, tail) - at_qp.of(spans[name]))
        + index.sizes[copied.start : copied.stop].sum()
        for name, (head, copied, tail) in splices.items()
    }
    audio_bytes = sum(end - start for start, end in spans.values()) * AUDIO_BIT_RATE / 8
    budget = _MAX_SIZE_RATIO * (crf_bytes + audio_bytes) - scale * qp_bytes - audio_bytes
    best = sorted(splices, key=lambda name: added_bytes[name] / len(splices[name].copied))
    totals = np.cumsum([added_bytes[name] for name in best])
    chosen = best[: np.flatnonzero(totals <= budget).max(initial=-1) + 1]
    return {name: splices[name] for name in chosen}, qp if chosen else None


def _splice(index: PacketIndex, idr: np.ndarray, span: Span) -> Splice | None:
    """Return the splice that copies the most of a clip's frames, or None if too few can be copied."""
    frames, (start, end) = index.frames_of(span)
    # All that is decoded before an IDR frame is also shown before it, so it has one number in both orders.
    within = idr[slice(*np.searchsorted(idr, [frames.start, frames.stop]))]
    # A first frame that is held, or cut short, has another time than the source gives it.
    starts = within[(within > frames.start) | (index.edges[within] == start)]
    # Adjacent IDR frames must differ in idr_pic_id. So none of x264's may touch one of the source's.
    starts = starts[(starts - frames.start) % X264_KEYINT != 1]
    if not len(starts):
        return None
    first = int(starts[0])
    # Copying can stop wherever the frames shown so far are the frames decoded so far.
    shown = index.order[first : frames.stop]
    lasts = first + np.flatnonzero(np.maximum.accumulate(shown) == np.arange(first, frames.stop))
    lasts = lasts[(lasts == frames.stop - 1) | ~np.isin(lasts, within)]
    if shown.min() < first or lasts.max(initial=0) - first < _MIN_COPIED_FRAMES:
        return None
    stop = int(lasts[-1]) + 1
    head = (span[0], float(index.edges[first])) if first > frames.start else None
    return Splice(head, range(first, stop), (float(index.edges[stop]), end) if stop < frames.stop else None)


def _trials(index: PacketIndex, splices: Sequence[Splice], count: int) -> list[Span]:
    """Return short spans, spread over the video, that start at IDR frames, where decoding is cheap."""
    runs = sorted({(each.copied.start, each.copied[:_TRIAL_FRAMES].stop) for each in splices})
    chosen = dict.fromkeys(runs[(2 * number + 1) * len(runs) // (2 * count)] for number in range(count))
    return [(float(index.edges[first]), float(index.edges[stop])) for first, stop in chosen]


class _SizeEstimator:
    """Estimates x264's bytes for a span by scaling the source's, for key frames and for others apart."""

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
        """Return the estimated bytes of spans that are each encoded on their own."""
        return float(self._ratios @ self._in_source(filter(None, spans)))

    def _in_source(self, spans: Iterable[Span]) -> np.ndarray:
        """Return the bytes of the key frames that the spans start from, and those of their other frames."""
        total = np.zeros(2)
        for frames, _ in map(self._index.frames_of, spans):
            total += self._last_key[frames.start], self._others[frames.stop] - self._others[frames.start + 1]
        return total
