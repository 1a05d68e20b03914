"""Pool a video's visual vectors over each of its sentences."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def pool_spans(
    vectors: NDArray[np.floating], times: NDArray[np.floating], spans: Sequence[tuple[float, float]]
) -> NDArray[np.float32]:
    """Return (spans, dimensions): the mean of the windows in each span, weighted by their time in it.

    `vectors` is (windows, dimensions) and `times` is (windows, 2), in seconds like the spans. A span that no
    window touches, such as one in the dropped tail of a video, takes the nearest window.
    """
    pooled = np.empty((len(spans), vectors.shape[1]), np.float32)
    for row, (start, end) in enumerate(spans):
        # Negative where they are apart, by the length of the gap.
        overlap = np.minimum(times[:, 1], end) - np.maximum(times[:, 0], start)
        touching = np.flatnonzero(overlap > 0)
        if len(touching):
            pooled[row] = np.average(vectors[touching], axis=0, weights=overlap[touching])
        else:
            pooled[row] = vectors[overlap.argmax()]
    return pooled
