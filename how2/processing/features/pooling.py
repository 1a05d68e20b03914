"""What a video's windows and cuts say about each of its sentences. Times are in seconds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]

# A clip starts and ends on the nearest frame, so it does not show a cut that is this close to its edge.
_CUT_MARGIN_SECONDS = 0.02


def windows_in(times: NDArray[np.floating], span: Span) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
    """Return the numbers of the windows that a span touches, and the weight of each: its seconds in the span.

    `times` is (windows, 2). A span that touches none, as in a video's dropped tail, takes the nearest.
    """
    # Negative where they are apart, by the length of the gap.
    overlap = np.minimum(times[:, 1], span[1]) - np.maximum(times[:, 0], span[0])
    if len(touching := np.flatnonzero(overlap > 0)):
        return touching, overlap[touching]
    return overlap.argmax(keepdims=True), np.ones(1)


def pool_spans(
    vectors: NDArray[np.floating], times: NDArray[np.floating], spans: Sequence[Span]
) -> NDArray[np.float32]:
    """Return (spans, dimensions): the weighted mean of each span's `vectors`, (windows, dimensions)."""
    pooled = np.empty((len(spans), vectors.shape[1]), np.float32)
    for row, span in enumerate(spans):
        numbers, weights = windows_in(times, span)
        pooled[row] = np.average(vectors[numbers], axis=0, weights=weights)
    return pooled


def count_cuts(cuts: NDArray[np.floating], span: Span) -> int:
    """Return how many of the cuts lie inside a span."""
    return int(np.sum((cuts > span[0] + _CUT_MARGIN_SECONDS) & (cuts < span[1] - _CUT_MARGIN_SECONDS)))


def cosine(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """Return the cosine similarity of two vectors, to four decimals."""
    return round(float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1)), 4)
