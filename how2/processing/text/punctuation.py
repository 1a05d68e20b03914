"""Whether a mark between two words ends a sentence."""

import re

from how2.processing.text.vocabulary import (
    BEFORE_LOWER_CASE,
    BEFORE_NAMES,
    BEFORE_NUMBERS,
    FUNCTION_WORDS,
    TITLES,
    bare,
)

_OPENERS = "\"'“‘«„([¿¡`*"
_CLOSERS = "\"'”’»)]」』*"
_STOPS = ".?!…。？！؟।"
_INITIALS = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]")


def has_stop(word: str) -> bool:
    return word.rstrip(_CLOSERS).endswith(tuple(_STOPS))


def is_capitalised(word: str) -> bool:
    """Whether a word has a capital that it would not have anywhere, as "I" does."""
    return word.lstrip(_OPENERS)[:1].isupper() and bare(word) != "i"


def ends_sentence(before: str, word: str, following: str, cased: bool) -> bool:
    """`before` is "" at a sentence's start. `cased` says whether capitals mark sentences and names."""
    if not has_stop(word):
        return False
    unquoted = word.rstrip(_CLOSERS)
    first = following.lstrip(_OPENERS)[:1]
    goes_on = cased and first.islower()
    if unquoted.endswith(("..", "…")):
        return cased and is_capitalised(following)
    if unquoted != word or not word.endswith("."):
        return not goes_on

    stem = word[:-1].lstrip(_OPENERS).lower()
    everyday_word_follows = not goes_on and bare(following) in FUNCTION_WORDS
    if stem in TITLES or (stem in BEFORE_NUMBERS and first.isdigit()):
        return False
    if len(stem) == 1 and cased and before.islower() and not _INITIALS.fullmatch(following[:-1]):
        # In lessons a lone letter is far more often a chord, a vitamin or an axis than an initial.
        return not goes_on
    if stem in BEFORE_NAMES or _INITIALS.fullmatch(stem):
        return everyday_word_follows
    if stem in BEFORE_LOWER_CASE:
        return not goes_on and (cased or stem == "in" or (everyday_word_follows and bare(following) != "of"))
    return True
