"""Tell the end of a sentence from an abbreviation, by each language's rules."""

import regex

from how2.processing.text.vocabulary import Vocabulary, bare, word_set
from how2.processing.text.writing import OWN_STOPS, SURE_STOPS, WIDE_CLOSERS

_OPENERS = "\"'“‘«»„([¿¡`*"
# German closes with the quotes that open elsewhere, and French puts a space before its own.
_CLOSERS = f"\"'”’»“‘«›‹)]{WIDE_CLOSERS}* "
_STOPS = f".?!…．‼⁇⁈⁉{SURE_STOPS}"
# A Hangul syllable is a word, not an initial.
_INITIALS = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}|[^\P{L}\p{Hangul}]")
_ENGLISH_INITIALS = regex.compile(r"(?:\p{L}\.)*\p{L}")

# These English abbreviations introduce what follows, and so never end a sentence.
_TITLES = word_set("mr mrs ms messrs prof capt sgt lt col gov sen rev mt vs e.g i.e cf approx sra dra")
# These end a sentence only before a function word: "St. Patrick", "Main St. It is".
_BEFORE_NAMES = word_set("dr st jr sr ft ave blvd rd inc ltd co corp dept ph.d")
# These end a sentence if any capital follows.
_UNITS = word_set("etc oz lb lbs tsp tbsp tbs qt pt gal min mins sec hr hrs yd cm mm kg ml mph in sq")
_BEFORE_NUMBERS = word_set("no nos fig vol pp ch jan feb mar apr aug sep sept oct nov dec")

_MAX_ABBREVIATION_CHARS = 5
_FOREIGN_TITLES = word_set("Dr Dra Prof Mr Mrs Mme Mlle Sr Sra Srta Hr Fr M St")
_FOREIGN_BEFORE_NUMBERS = word_set("no nr núm art abs abb kap fig pp ca vol tel")
# These languages write "3rd" as "3.".
_DOTTED_ORDINALS = word_set("bs cs da de et eu fi fo hr hu is lb lv nn no pl sk sl sr tr")
_GERMAN_DETERMINER = regex.compile(
    r"am|im|vom|zum|zur|beim|ins|d(?:er|ie|as|e[mns])|(?:[msd]?ein|ihr|unser|jed|dies)e[mnrs]?|[msd]?ein"
)
_GERMAN_NOUNS = word_set("tag jahr jahre mal mann teil zeit morgen weg ende beispiel")

# Thai has no full stop, but a polite particle before a space closes a sentence.
_THAI_END = regex.compile(r"(?:ครับ|ค่ะ|คะ)\.?$|[^.]{6}\.$")
_THAI_WITH_DOT = regex.compile(r"\p{Thai}\.$")


class Punctuation:
    """This applies a language's rules to one text. `cased` says that the text uses capitals normally."""

    def __init__(self, vocabulary: Vocabulary, cased: bool) -> None:
        self.vocabulary = vocabulary
        self.cased = cased
        self._language = vocabulary.language
        self._stops = tuple(_STOPS + OWN_STOPS.get(self._language, ""))
        self._abbreviations = {each if cased else each.lower() for each in vocabulary.abbreviations}

    def has_stop(self, word: str) -> bool:
        """Return whether a word ends in a full stop, a question mark or the like."""
        return word.rstrip(_CLOSERS).endswith(self._stops)

    def is_capitalised(self, word: str) -> bool:
        """Return whether a word has a capital that it would not have in the middle of a sentence."""
        if not self.cased or not word.lstrip(_OPENERS)[:1].isupper():
            return False
        if self._language == "de":
            # Every German noun has a capital.
            return self.is_function_word(word)
        return self._language != "en" or bare(word) != "i"

    def is_function_word(self, word: str) -> bool:
        """Return whether a word is an article, a pronoun, a conjunction or the like."""
        # The German stop words include a few nouns.
        return bare(word) in self.vocabulary.function_words and bare(word) not in _GERMAN_NOUNS

    def ends_sentence(self, before: str, word: str, following: str) -> bool:
        """Return whether a sentence ends after `word`. `before` is "" if the word is a sentence's first."""
        if not self.has_stop(word):
            return False
        unquoted = word.rstrip(_CLOSERS)
        if unquoted.endswith(("..", "…")):
            return self.is_capitalised(following)
        if unquoted != word or not word.endswith("."):
            return not self._is_lower_case(following)
        stem = word[:-1].lstrip(_OPENERS)
        if self._language == "en":
            return self._ends_english(before, stem.lower(), following)
        return self._ends_other(before, stem, following)

    def ends_unspaced_sentence(self, phrase: str, following: str, spaced: bool) -> bool:
        """Return whether a sentence ends after a phrase in a script without spaces between words.

        `spaced` says that a space or the end of a cue follows the phrase.
        """
        if self._language == "th" and spaced and _THAI_END.search(phrase):
            return True
        unquoted = phrase.rstrip(_CLOSERS)
        # In Japanese, these particles tie a quotation to the verb that reports it.
        is_reported = unquoted != phrase and following.startswith(("と", "っ"))
        is_abbreviation = _THAI_WITH_DOT.search(phrase)
        return self.has_stop(phrase) and not (
            is_reported or is_abbreviation or unquoted.endswith(("..", "…"))
        )

    def _is_lower_case(self, word: str) -> bool:
        return self.cased and word.lstrip(_OPENERS)[:1].islower()

    def _ends_english(self, before: str, stem: str, following: str) -> bool:
        goes_on = self._is_lower_case(following)
        function_word_follows = not goes_on and self.is_function_word(following)
        if stem in _TITLES or (stem in _BEFORE_NUMBERS and following.lstrip(_OPENERS)[:1].isdigit()):
            return False
        initial_follows = _ENGLISH_INITIALS.fullmatch(following[:-1])
        if len(stem) == 1 and self.cased and before.islower() and not initial_follows:
            # In lessons a lone letter is far more often a chord, a vitamin or an axis than an initial.
            return not goes_on
        if stem in _BEFORE_NAMES or _ENGLISH_INITIALS.fullmatch(stem):
            return function_word_follows
        if stem in _UNITS:
            opens_sentence = self.cased or stem == "in" or (function_word_follows and bare(following) != "of")
            return not goes_on and opens_sentence
        return True

    def _ends_other(self, before: str, stem: str, following: str) -> bool:
        if (stem if self.cased else stem.title()) in _FOREIGN_TITLES:
            return False
        # No list has every abbreviation, so a short word before one in lower case is taken for one.
        if self._is_lower_case(following) and len(stem) <= _MAX_ABBREVIATION_CHARS:
            return False
        if following[:1].isdigit() and stem.lower() in _FOREIGN_BEFORE_NUMBERS:
            return False
        is_ordinal = self._language in _DOTTED_ORDINALS and stem.isdigit() and len(stem) <= 3
        if is_ordinal and self._language == "de" and _GERMAN_DETERMINER.fullmatch(before.lower()):
            return False
        # The lists have "EE.UU", which is also written with a space.
        spellings = [stem, f"{stem}.{following.rstrip('.,')}"]
        if not before and len(stem) > 2:
            # The capital may be only the sentence's.
            spellings.append(stem.lower())
        is_listed = any((each if self.cased else each.lower()) in self._abbreviations for each in spellings)
        # A lone lower-case letter may be a whole word, as the Portuguese "é" is.
        is_initial = _INITIALS.fullmatch(stem) and not (len(stem) == 1 and stem.islower())
        if is_ordinal or is_listed or is_initial:
            # A lone letter with a dot goes on with the abbreviation, as in "z. B.".
            is_word = len(following) != 2 or not following.endswith(".")
            return is_word and self.is_capitalised(following) and self.is_function_word(following)
        return True
