"""Finding re-uploads: videos whose text is nearly the same, in time linear in their number."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Signature = NDArray[np.uint32]

# The share of three-word runs that two texts have in common. Changing one word in ten leaves 0.57.
_SIMILAR = 0.45
# MinHash. Two texts at a similarity of 0.5 meet in some band 99.6% of the time.
_BANDS, _ROWS = 42, 3
# Stock phrases put thousands of videos into one bucket, and comparing them all would take quadratic time.
_COMPARED_PER_BUCKET = 8
_MULTIPLIERS = (
    np.random.RandomState(2018).randint(0, 2**63, (_BANDS * _ROWS, 1), np.uint64) * np.uint64(2) + 1
)


def signature(words: Sequence[str]) -> Signature:
    hashes = np.array([crc32(word.encode()) for word in (*words, "", "")], np.uint64)
    runs = (hashes[:-2] * _MULTIPLIERS[0] + hashes[1:-1]) * _MULTIPLIERS[1] + hashes[2:]
    return ((runs * _MULTIPLIERS).min(axis=1) >> np.uint64(32)).astype(np.uint32)


def groups(signatures: Mapping[str, Signature]) -> list[list[str]]:
    """Every video, in a group with all that it resembles, directly or through others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not signatures:
        return []
    table = np.stack(list(signatures.values()))
    first, second = np.concatenate([_similar_pairs(table, band) for band in range(_BANDS)], axis=1)
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(table), len(table)))
    members = defaultdict(list)
    for video_id, label in zip(signatures, connected_components(graph, directed=False)[1], strict=True):
        members[label].append(video_id)
    return list(members.values())


def _similar_pairs(table: NDArray[np.uint32], band: int) -> NDArray[np.intp]:
    keys = table[:, band * _ROWS : (band + 1) * _ROWS].astype(np.uint64) @ _MULTIPLIERS[:_ROWS, 0]
    # Within a bucket, ordering by another hash brings the most alike together.
    order = np.lexsort((table[:, band * _ROWS - 1], keys))
    pairs = np.concatenate(
        [[order[:-gap], order[gap:]] for gap in range(1, _COMPARED_PER_BUCKET + 1)], axis=1
    )
    pairs = pairs[:, keys[pairs[0]] == keys[pairs[1]]]
    return pairs[:, (table[pairs[0]] == table[pairs[1]]).mean(axis=1) >= _SIMILAR]
