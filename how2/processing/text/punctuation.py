"""These rules tell the end of a sentence from an abbreviation."""

import re

from how2.processing.text.vocabulary import FUNCTION_WORDS, bare, word_set

_OPENERS = "\"'“‘«„([¿¡`*"
_CLOSERS = "\"'”’»)]」』*"
_STOPS = ".?!…。？！؟।"
_INITIALS = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]")

# Abbreviations that introduce what follows, and so never end a sentence.
_TITLES = word_set("mr mrs ms messrs prof capt sgt lt col gov sen rev mt vs e.g i.e cf approx sra dra")
# Abbreviations that end a sentence only before a function word: "St. Patrick", "Main St. It is".
_BEFORE_NAMES = word_set("dr st jr sr ft ave blvd rd inc ltd co corp dept ph.d")
# Abbreviations that end a sentence if any capital follows.
_UNITS = word_set("etc oz lb lbs tsp tbsp tbs qt pt gal min mins sec hr hrs yd cm mm kg ml mph in sq")
_BEFORE_NUMBERS = word_set("no nos fig vol pp ch jan feb mar apr aug sep sept oct nov dec")


def has_stop(word: str) -> bool:
    """Return whether a word ends in a full stop, a question mark or the like."""
    return word.rstrip(_CLOSERS).endswith(tuple(_STOPS))


def is_capitalised(word: str) -> bool:
    """Return whether a word starts with a capital. "I" does not count, since it always has one."""
    return word.lstrip(_OPENERS)[:1].isupper() and bare(word) != "i"


def ends_sentence(before: str, word: str, following: str, cased: bool) -> bool:
    """Return whether a sentence ends after `word`. `cased` says that the text uses capitals normally."""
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
    function_word_follows = not goes_on and bare(following) in FUNCTION_WORDS
    if stem in _TITLES or (stem in _BEFORE_NUMBERS and first.isdigit()):
        return False
    if len(stem) == 1 and cased and before.islower() and not _INITIALS.fullmatch(following[:-1]):
        # In lessons a lone letter is far more often a chord, a vitamin or an axis than an initial.
        return not goes_on
    if stem in _BEFORE_NAMES or _INITIALS.fullmatch(stem):
        return function_word_follows
    if stem in _UNITS:
        return not goes_on and (cased or stem == "in" or (function_word_follows and bare(following) != "of"))
    return True
