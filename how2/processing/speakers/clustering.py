"""Average-linkage clustering of speaker embeddings, a batch at a time, in memory linear in their number.

Cosines are calibrated, so that one threshold serves segments, videos and speakers alike. The cosine of two
embeddings of one voice falls as their speech gets shorter, so each is scaled up by what its length makes it
lose (Spearman's correction for attenuation). Within a recording, a voice's similarity to itself is then near
1. A telephone band makes a voice less like itself in full band and more like others on the telephone, and
that is offset too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Labels = NDArray[np.intp]

# The similarity from which two voices are one: across videos, and within one, where there are fewer people
# to mistake for each other. docs/measurements.md says how they were chosen.
THRESHOLD = 0.7
WITHIN_VIDEO_THRESHOLD = 0.65
UNLABELLED = -1

# The seconds of speech at which half of an embedding's variance is noise.
_HALF_RELIABLE_SECONDS = 1.3
# The factor on a similarity for each side that is narrowband, and what is taken off it if both are.
_NARROWBAND_GAIN = 1.25
_NARROWBAND_PAIR_OFFSET = 0.5
# Shorter speech is too noisy to shape a cluster. It joins the nearest, at this share of the threshold.
_MIN_RELIABLE_SECONDS = 1.0
_SHORT_THRESHOLD_SHARE = 0.5
# The vectors that are clustered at once, and the clusters that they are compared with at once.
_BATCH = 1024
_CLUSTERS_PER_BLOCK = 4096


class Embeddings(NamedTuple):
    """Speaker embeddings as n x width, each with its seconds of speech and its share of narrowband speech."""

    values: Floats
    seconds: Floats
    narrowband: Floats

    def means(self, labels: Labels) -> "Embeddings":
        """Return each cluster's mean embedding. Unlabelled embeddings are left out."""
        values, seconds = pooled(np.column_stack([self.values, self.narrowband]), self.seconds, labels)
        return Embeddings(values[:, :-1], seconds, values[:, -1])

    def calibrated(self) -> Floats:
        """Return the vectors that `similarities` compares, as n x (width + 1)."""
        lengths = np.maximum(np.linalg.norm(self.values, axis=1), np.finfo(np.float32).eps)
        scales = np.sqrt(1 + _HALF_RELIABLE_SECONDS / self.seconds) * _NARROWBAND_GAIN**self.narrowband
        return np.column_stack([self.values * (scales / lengths)[:, np.newaxis], self.narrowband])


def similarities(first: Floats, second: Floats) -> Floats:
    """Return the similarity of each calibrated vector, or mean of such, in `first` to each in `second`."""
    return np.column_stack([first[:, :-1], -_NARROWBAND_PAIR_OFFSET * first[:, -1]]) @ second.T


def pooled(vectors: Floats, weights: Floats, labels: Labels) -> tuple[Floats, Floats]:
    """Return each cluster's weighted mean vector and its total weight. Unlabelled vectors are left out."""
    from scipy.sparse import csr_array

    members = np.flatnonzero(labels != UNLABELLED)
    shape = labels.max(initial=UNLABELLED) + 1, len(labels)
    matrix = csr_array((weights[members], (labels[members], members)), shape)
    totals = matrix.sum(axis=1)
    return matrix @ vectors / totals[:, np.newaxis], totals


def nearest(vectors: Floats, means: Floats) -> tuple[Labels, Floats]:
    """Return for each vector the most similar of the `means`, and that similarity."""
    best, scores = np.full(len(vectors), UNLABELLED), np.full(len(vectors), -np.inf, np.float32)
    for first in range(0, len(means), _CLUSTERS_PER_BLOCK):
        block = similarities(vectors, means[first : first + _CLUSTERS_PER_BLOCK])
        found = block.argmax(axis=1)
        found_scores = block[np.arange(len(vectors)), found]
        best = np.where(found_scores > scores, first + found, best)
        scores = np.maximum(scores, found_scores)
    return best, scores


def cluster(
    vectors: Floats,
    seconds: Floats,
    threshold: float,
    given: Labels | None = None,
    short_seconds: float = _MIN_RELIABLE_SECONDS,
) -> Labels:
    """Return a cluster number for each of the calibrated vectors.

    The `given` clusters, numbered from 0, keep their members and are never joined to one another. Vectors
    with less speech than `short_seconds` come last, and join a cluster more readily.
    """
    labels = np.full(len(vectors), UNLABELLED) if given is None else given.copy()
    known = labels.max(initial=UNLABELLED) + 1
    waiting = np.flatnonzero(labels == UNLABELLED)
    waiting = waiting[np.argsort(-seconds[waiting], kind="stable")]
    reliable, short = np.split(waiting, [np.count_nonzero(seconds[waiting] >= short_seconds)])
    # An hour of one recording says little more about a voice than a minute, and must not outweigh the others.
    weights = seconds / (seconds + _HALF_RELIABLE_SECONDS)
    _extend(labels, reliable, vectors, weights, threshold, threshold)
    if len(reliable) > _BATCH:
        # A voice may have begun a cluster in each of two batches.
        means, totals = pooled(vectors, weights, labels)
        joined = np.where(np.arange(len(means)) < known, np.arange(len(means)), UNLABELLED)
        _extend(
            joined, known + np.argsort(-totals[known:], kind="stable"), means, totals, threshold, threshold
        )
        labels = np.where(labels == UNLABELLED, UNLABELLED, joined[labels])
    _extend(labels, short, vectors, weights, threshold, threshold * _SHORT_THRESHOLD_SHARE)
    return labels


def _extend(
    labels: Labels, waiting: Labels, vectors: Floats, weights: Floats, threshold: float, to_join: float
) -> None:
    """Label the `waiting` vectors. Each batch is clustered, and its clusters join earlier ones or are new."""
    means, totals = pooled(vectors, weights, labels)
    count = len(means)
    means, totals = np.pad(means, ((0, len(waiting)), (0, 0))), np.pad(totals, (0, len(waiting)))
    for first in range(0, len(waiting), _BATCH):
        batch = waiting[first : first + _BATCH]
        local = _average_linkage(vectors[batch], threshold)
        local_means, local_totals = pooled(vectors[batch], weights[batch], local)
        targets, scores = nearest(local_means, means[:count])
        new = np.flatnonzero(scores < to_join)
        targets[new] = count + np.arange(len(new))
        count += len(new)
        for target, mean, total in zip(targets, local_means, local_totals, strict=True):
            totals[target] += total
            means[target] += (mean - means[target]) * total / totals[target]
        labels[batch] = targets[local]


def _average_linkage(vectors: Floats, threshold: float) -> Labels:
    """Return cluster numbers, joining clusters while their pairs' mean similarity reaches the threshold."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(vectors) == 1:
        return np.zeros(1, np.intp)
    pairs = squareform(similarities(vectors, vectors), checks=False)
    top = pairs.max()
    return fcluster(linkage(top - pairs, "average"), top - threshold, "distance") - 1
