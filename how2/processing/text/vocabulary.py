"""Each language's word lists show where a sentence may end, and tell speech from labels."""

from functools import cache
from typing import NamedTuple

from how2.processing.text.language import base_language


def word_set(text: str) -> frozenset[str]:
    """Return the set of the words in a string."""
    return frozenset(text.split())


class Vocabulary(NamedTuple):
    """These are one language's word lists, in lower case. A list that nobody has compiled is empty."""

    language: str
    function_words: frozenset[str]
    pronouns: frozenset[str] = frozenset()
    conjunctions: frozenset[str] = frozenset()
    # A phrase seldom ends with one of these.
    non_final: frozenset[str] = frozenset()
    # These are as written, less their final full stop. English has finer rules, in punctuation.py.
    abbreviations: frozenset[str] = frozenset()


_PRONOUNS = word_set("i you we he she it they this that these those there here let what who")
_CONJUNCTIONS = word_set("and but so or because if when while which then now although unless until where")
_NON_FINAL = word_set("a an the my your our his their its of to for with from at by into as than very is are")
_OTHERS = word_set("in on how why no not yes do just all okay ok well")
_ENGLISH = Vocabulary(
    "en", _PRONOUNS | _CONJUNCTIONS | _NON_FINAL | _OTHERS, _PRONOUNS, _CONJUNCTIONS, _NON_FINAL
)


@cache
def vocabulary_of(code: str) -> Vocabulary:
    """Return a language's word lists. Except for English, they are Stopwords ISO's and Moses's."""
    language = base_language(code)
    if language == "en":
        return _ENGLISH
    # These are slow to load, and English needs neither.
    from sacremoses import NonbreakingPrefixes
    from stopwordsiso import stopwords

    moses = NonbreakingPrefixes()
    prefixes = moses.words(language) if language in moses.available_langs else []
    # Moses marks those that are abbreviations only before a number, and lists German ordinals too.
    abbreviations = frozenset(each for each in prefixes if "#" not in each and not each.isdigit())
    return Vocabulary(language, frozenset(stopwords(language)), abbreviations=abbreviations)


def bare(word: str) -> str:
    """Return a word as these lists spell it: `"It's` is `it`."""
    return word.lower().strip("\"'“”‘’„«»¿¡([.,;:?! ").replace("’", "'").partition("'")[0]
