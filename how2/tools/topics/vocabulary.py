"""Count the words that can tell topics apart."""

from collections.abc import Collection, Iterable

import numpy as np
import regex
import stopwordsiso
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from Stemmer import Stemmer

from how2.processing.text.language import base_language
from how2.processing.text.normalise import lower_case

MAX_WORDS = 20_000
# Words are filtered by document frequency only in a corpus of this many videos.
_MIN_VIDEOS_TO_FILTER = 20

_WORD = regex.compile(r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*")

# What presenters say whatever the subject. scikit-learn's list was made for written English.
_SPOKEN = """
    able actually ahead alright bad basically behalf best better big bit called came certain come comes coming
    course day definitely did different does doing easy end exactly example fact far fine getting gets gives
    goes going gonna good got gotta great guys hello help hey important just kind kinda kinds know left let
    like little long look looking looks lot make makes making maybe mean means need needs new nice obviously
    okay particular people place pretty probably putting ready real really right said say simple sort start
    started starting stuff sure takes taking talk talking tell thank thanks thing things think time times
    today try trying type types use used using usually video wanna want wants way ways welcome went work
    working works yeah yes
"""
_ENGLISH_STOP_WORDS = ENGLISH_STOP_WORDS | frozenset(_SPOKEN.split())


def count_words(texts: Iterable[str], language: str) -> tuple[csr_matrix, NDArray[np.str_]]:
    """Return (texts, words) counts and the words, less those of one text alone or of most texts."""
    language = base_language(language)
    # The English list of stopwordsiso is for web search, and has words such as "computer" and "ring".
    stop_words = _ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language)
    vectorizer = CountVectorizer(analyzer=lambda text: _content_words(text, stop_words), dtype=np.float64)
    try:
        counts = vectorizer.fit_transform(lower_case(text, language) for text in texts)
    except ValueError:
        return csr_matrix((0, 0)), np.array([], str)
    counts, words = _merge_forms(counts, vectorizer.get_feature_names_out(), language)
    frequency, total = counts.getnnz(axis=0), counts.shape[0]
    useful = np.arange(len(frequency))
    if total >= _MIN_VIDEOS_TO_FILTER:
        # Without a list of stop words, only their document frequency gives them away.
        useful = np.flatnonzero((frequency >= 2) & (frequency <= total * (0.6 if stop_words else 0.3)))
    useful = np.sort(useful[np.argsort(-frequency[useful], kind="stable")[:MAX_WORDS]])
    return counts[:, useful], words[useful]


def _content_words(text: str, stop_words: Collection[str]) -> list[str]:
    # Of "chef's" and "l'oignon", the longest part is the word.
    parts = (max(word.split("'"), key=len) for word in _WORD.findall(text) if not word.endswith("n't"))
    return [word for word in parts if len(word) > 2 and word not in stop_words]


def _merge_forms(
    counts: csr_matrix, words: NDArray[np.str_], language: str
) -> tuple[csr_matrix, NDArray[np.str_]]:
    """Count the forms of a word as its most frequent one, in the languages that Snowball can stem."""
    try:
        stems = np.array(Stemmer(language).stemWords(words), object)
    except KeyError:
        return counts, words
    by_frequency = np.argsort(-np.asarray(counts.sum(axis=0)).ravel(), kind="stable")
    _, firsts, groups = np.unique(stems[by_frequency], return_index=True, return_inverse=True)
    merging = csr_matrix((np.ones(len(words)), (by_frequency, groups)))
    return counts @ merging, words[by_frequency[firsts]]
