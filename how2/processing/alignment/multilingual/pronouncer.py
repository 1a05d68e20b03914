"""Give the pronunciations of any language's written words: from the user's lexicon, or else from eSpeak."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, pairwise
from pathlib import Path, PurePath

import regex
from anyascii import anyascii
from num2words import num2words

from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.lexicon import Lattice, Reading, likeliest_words, lookup_key, read_lexicon
from how2.processing.alignment.multilingual import espeak
from how2.processing.alignment.multilingual.languages import choose_voices
from how2.processing.alignment.multilingual.readings import japanese_words, thai_ipa, thai_words
from how2.processing.alignment.phones import NEAREST_ENGLISH, PHONES, Pronunciation, from_ipa, phone_ids
from how2.processing.alignment.tokens import Token, splitter, with_neighbours
from how2.processing.text.language import base_language

_LONGEST_WORD = 100
_LONGEST_FUNCTION_WORD = 5
_MOST_PHONES_PER_LETTER = 5
# Shorter words are in the English dictionary by chance.
_SHORTEST_LOANWORD = 4
# These scripts leave most short vowels out, and so does eSpeak for the words that it does not know.
_ABJAD = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_VOWELS = {index for index, nearest in enumerate(NEAREST_ENGLISH) if PHONES[nearest][0] in "AEIOU"}
_SCHWA = phone_ids("AH")
# In Hebrew, the letters for v and j also stand for vowels.
_VOWEL_LETTERS = dict(zip(phone_ids("V Y"), phone_ids("o IY"), strict=True))
_HAN = regex.compile(r"\p{Han}")
# What is read out: runs of another script, and runs of Latin letters, digits and the symbols among them.
_RUN = regex.compile(
    r"(?P<other>[\p{L}--\p{Latin}][[\p{L}\p{M}\u200c\u200d']--\p{Latin}]*)"
    r"|[\p{Latin}\p{N}\p{Sc}%&+=@°#/×÷][\p{Latin}\p{M}\p{N}\p{Sc}%&+=@°#/×÷.,:'·-]*",
    regex.V1,
)
# Where eSpeak's notation strays from IPA: the voices concerned, what it writes, and what that means.
_NOTATION = [
    (".*", r"\([a-z-]+\)", ""),
    # Tone 3 comes out as a vowel.
    (".*", r"(?<=[^_ ˈˌ])ɜ", ""),
    (".*", r"(?<=[ptks.ɕ])h", "ʰ"),
    (".*", r"ts\.", "tʂ"),
    (".*", r"s\.", "ʂ"),
    (".*", r"i[.̪]", "ɨ"),
    (".*", "nɡ", "ŋ"),
    ("de|da|sv|nb|is|cy", "([ptk])(?![sʃfʰ])", r"\1ʰ"),
    ("de", "[rɾ]", "ʁ"),
    ("sv", "sx", "ɧ"),
    ("pt-BR", "y", "ɪ"),
    ("pt-BR", "æ", "ɐ"),
    ("pt.*", "[rɹ]", "ɾ"),
    ("pt.*", "eɪ_ŋ(?=_)", "ẽ_ŋ"),
    ("pt.*", "ŋ(?=_[tdsz])", "n"),
    ("ru.*", "y", "ɨ"),
    ("ru.*", "ɭʲ", "l"),
    ("vi.*", "y", "ɯ"),
]


class EspeakPronouncer:
    """Gives the pronunciations of one language's written words.

    With `loanwords`, numbers and the words of the English dictionary may also be said as in English.
    """

    def __init__(self, language: str, lexicon: Path | None = None, loanwords: bool = True) -> None:
        self._voices, self._language = choose_voices(language), base_language(language)
        self._own = read_lexicon(lexicon) if lexicon else {}
        self._english = Pronouncer() if loanwords else None
        self._say = lru_cache(50_000)(self._spoken_words)
        self.split = {"ja": japanese_words, "th": thai_words}.get(self._language, splitter(language))

    def lattices(self, tokens: Sequence[Token]) -> list[Lattice]:
        """Return the ways to say each token: none if it cannot be read out."""
        texts = [token.reading or token.text for token in tokens]
        by_voice = [
            [list(self._readings(voice, *words)) for words in with_neighbours(texts)]
            for voice in self._voices
        ]
        return [
            self._lattice(token.text, [*chain(*readings)])
            for token, *readings in zip(tokens, *by_voice, strict=True)
        ]

    def _lattice(self, written: str, readings: list[tuple[Pronunciation, ...]]) -> Lattice:
        key = lookup_key(written)
        if own := self._own.get(key):
            return (((tuple(own),),),)
        if self._english and (
            any(map(str.isdigit, key)) or (len(key) >= _SHORTEST_LOANWORD and key in self._english)
        ):
            english = self._english.lattice(written)
            readings.append(tuple(likeliest_words(english)) if english else ())
        slot: list[Reading] = [tuple((word,) for word in each) for each in dict.fromkeys(readings) if each]
        return (tuple(slot),) if slot else ()

    def _readings(
        self, voice: str, text: str, before: str, after: str
    ) -> Iterator[tuple[Pronunciation, ...]]:
        """Yield a word's readings as rows of spoken words, the likeliest first."""
        if len(text) > _LONGEST_WORD or not (alone := self._say(voice, text)):
            return
        if len(alone) == 1:
            yield from ((phones,) for phones in self._in_context(voice, text, before, after))
            if _ABJAD.search(text):
                yield from ((phones,) for phones in _with_vowels(alone[0], self._language == "he"))
        yield alone
        # Quick speech drops the neutral vowel, as in French.
        yield tuple(tuple(phone for phone in word if phone not in _SCHWA) or word for word in alone)
        if number := re.fullmatch(r"\W*(\d{1,15})(\W*)", text):
            yield from (self._say(voice, each) for each in self._number_forms(*number.groups()))

    def _in_context(self, voice: str, text: str, before: str, after: str) -> Iterator[Pronunciation]:
        """Yield a short word as it is said beside its neighbours: with a liaison, weakened, or in a compound.

        eSpeak may fuse a pair of words, so the word is what is left when its neighbour's phones are cut off.
        """
        if self._language == "th" or len(before + after) > _LONGEST_WORD:
            return
        joint = "" if _HAN.search(text) or self._language == "ja" else " "
        if text[-1].isalpha() and after[:1].isalpha() and (len(text) <= _LONGEST_FUNCTION_WORD or not joint):
            both, other = self._phones(voice, text + joint + after), self._phones(voice, after)
            if other and len(both) > len(other) and both[-len(other) :] == other:
                yield both[: -len(other)]
        if not joint and before[-1:].isalpha():
            both, other = self._phones(voice, before + text), self._phones(voice, before)
            if other and len(both) > len(other) and both[: len(other)] == other:
                yield both[len(other) :]

    def _number_forms(self, digits: str, punctuation: str) -> Iterator[str]:
        """Yield a number's other forms: digit by digit, as a year, and as an ordinal before a stop."""
        yield " ".join(digits)
        for kind, applies in {"year": len(digits) == 4, "ordinal": punctuation == "."}.items():
            # num2words lacks many languages, and some kinds in others.
            with suppress(Exception):
                if applies:
                    yield num2words(int(digits), lang=self._language, to=kind)

    def _phones(self, voice: str, text: str) -> Pronunciation:
        return sum(self._say(voice, text), ())

    def _spoken_words(self, voice: str, text: str) -> tuple[Pronunciation, ...]:
        """Return the phones of each spoken word, or nothing if any part of the text cannot be read."""
        if self._language == "th":
            thai, others = from_ipa(thai_ipa(text))[0], re.sub(r"[\d\u0e00-\u0e7f]", " ", text)
            return tuple(filter(None, [thai, *_espeak_words("gmw/en-US", others)]))
        return _espeak_words(voice, text)


def _espeak_words(voice: str, text: str) -> tuple[Pronunciation, ...]:
    plain = unicodedata.normalize("NFKC", text).replace("’", "'").replace("⁄", "/")
    plain = re.sub(r"\d", lambda digit: str(int(digit[0])), plain)
    runs = [
        _readable_form(voice, run[0]) if run["other"] else run[0].rstrip(",:·-")
        for run in _RUN.finditer(plain)
    ]
    if not all(runs):
        return ()
    words = _to_ipa(espeak.phonemize(" ".join(runs), voice), voice).split()
    return tuple(filter(None, (from_ipa(word)[0] for word in words)))


@lru_cache(50_000)
def _readable_form(voice: str, word: str) -> str:
    """Return a word as it is, without its marks, or in Latin letters: the first that eSpeak can read.

    For a character that it cannot read, eSpeak says a name such as "Chinese letter", often in English.
    """
    for form in (word, regex.sub(r"\p{M}", "", word)):
        ipa = espeak.phonemize(form, voice)
        if "(en)" not in ipa and len(from_ipa(ipa)[0]) <= _MOST_PHONES_PER_LETTER * len(form):
            return form
    # A Han character's Latin form is its Mandarin reading, which is nonsense in any other language.
    return "" if _HAN.search(word) else regex.sub("[^a-z]", "", anyascii(word).lower())


def _to_ipa(phonemes: str, voice: str) -> str:
    for pattern, ipa in _notation(voice):
        phonemes = pattern.sub(ipa, phonemes)
    return phonemes


@cache
def _notation(voice: str) -> list[tuple[re.Pattern[str], str]]:
    name = PurePath(voice).name
    return [(re.compile(pattern), ipa) for voices, pattern, ipa in _NOTATION if re.fullmatch(voices, name)]


def _with_vowels(phones: Pronunciation, hebrew: bool) -> Iterator[Pronunciation]:
    """Yield a word with a neutral vowel in every other gap between consonants, and then in all of them."""
    if hebrew:
        inner = zip(phones, phones[1:], (*phones[2:], None), strict=False)
        phones = phones[:1] + tuple(
            phone if _VOWELS & {before, after} else _VOWEL_LETTERS.get(phone, phone)
            for before, phone, after in inner
        )
    gaps = [index for index, pair in enumerate(pairwise(phones)) if not _VOWELS & set(pair)]
    for chosen in (gaps[::2], gaps[1::2], gaps):
        yield sum(((phone, *_SCHWA * (index in chosen)) for index, phone in enumerate(phones)), ())
