"""Find topics by Latent Dirichlet Allocation over the text of whole videos."""

import math
import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import digamma
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from how2.common.console import counted, progress
from how2.common.errors import How2Error
from how2.tools.topics.records import Topic
from how2.tools.topics.vocabulary import count_words

PAPER_TOPICS = 22
TOP_WORDS = 12

_EM_ITERATIONS = 15
# The Dirichlet prior on a video's topics (alpha).
_TOPIC_PRIOR = 0.1
# The Dirichlet prior on a topic's words (eta).
_WORD_PRIOR = 0.05
# Sievert and Shirley's relevance: 1 ranks a topic's words by frequency, 0 by lift.
_RELEVANCE = 0.6

Matrix = NDArray[np.float64]


def default_count(videos: int) -> int:
    """Return how many topics to look for in a corpus of this many videos."""
    return min(PAPER_TOPICS, videos, round(2 * math.sqrt(videos)))


def find_topics(texts: Mapping[str, str], language: str = "en", count: int | None = None) -> list[Topic]:
    """Return the topics, largest first. A video is in the topic that most of its words belong to."""
    counts, words = count_words(texts.values(), language)
    with_words = np.flatnonzero(counts.getnnz(axis=1))
    counts, ids = counts[with_words], np.array(list(texts), object)[with_words]
    # A presenter repeats a few words all through a video, which would otherwise make a topic of their own.
    counts.data = 1 + np.log(counts.data)
    most = min(counts.shape)
    if most == 0:
        return []
    if count and count > most:
        raise How2Error(f"This corpus has text for at most {counted(most, 'topic')}. Lower --count.")
    model = _fit(counts, count or min(most, default_count(len(ids))))
    shares = model.transform(counts)
    best = shares.argmax(axis=1)
    topics = [
        Topic(
            list(words[ranked]),
            {ids[row]: round(shares[row, n].item(), 3) for row in np.flatnonzero(best == n)},
        )
        for n, ranked in enumerate(_top_words(model.components_))
    ]
    # Where the text has fewer subjects than were looked for, the spare topics end up with no words.
    used = (topic for topic in topics if topic.words or topic.videos)
    return sorted(used, key=lambda topic: (-len(topic.videos), topic.words))


def _fit(counts: csr_matrix, count: int) -> LatentDirichletAllocation:
    videos = counts.shape[0]
    # With one batch and no decay, each partial_fit is a round of batch EM, whose start we can choose.
    model = LatentDirichletAllocation(
        count,
        doc_topic_prior=_TOPIC_PRIOR,
        topic_word_prior=_WORD_PRIOR,
        learning_decay=0,
        batch_size=videos,
        total_samples=videos,
        random_state=0,
    ).partial_fit(counts[:1])
    model.components_ = start = _WORD_PRIOR + _initial_counts(counts, count)
    model.exp_dirichlet_component_ = np.exp(digamma(start) - digamma(start.sum(axis=1, keepdims=True)))
    for _ in progress(range(_EM_ITERATIONS), label="topics", unit="round"):
        model.partial_fit(counts)
    return model


def _initial_counts(counts: csr_matrix, count: int) -> Matrix:
    """Return (topics, words) counts from NMF. From a random start, LDA mixes up a small corpus."""
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    # A rough guess will do, and an exact fit makes NMF take the root of an error just below zero.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), np.errstate(invalid="ignore"):
        weights = NMF(count, init="nndsvd", random_state=0).fit_transform(weighted) ** 2 + 1e-9
    return (counts.T @ (weights / weights.sum(axis=1, keepdims=True))).T


def _top_words(counts: Matrix) -> list[NDArray[np.intp]]:
    within = np.log(counts / counts.sum(axis=1, keepdims=True))
    overall = np.log(counts.sum(axis=0) / counts.sum())
    ranks = np.argsort(-(within - (1 - _RELEVANCE) * overall), axis=1, kind="stable")[:, :TOP_WORDS]
    return [ranked[row[ranked] > 2 * _WORD_PRIOR] for row, ranked in zip(counts, ranks, strict=True)]
