"""Give the pronunciations of any language's written words: from the user's lexicon, or else from eSpeak."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, pairwise
from pathlib import Path

from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.lexicon import Lattice, Reading, likeliest_words, read_lexicon
from how2.processing.alignment.multilingual import abjads, espeak
from how2.processing.alignment.multilingual.ipa import HAN, espeak_words
from how2.processing.alignment.multilingual.numerals import Numerals, Spoken
from how2.processing.alignment.multilingual.readings import japanese_words, maltese_ipa, thai_ipa, thai_words
from how2.processing.alignment.phones import VOWELS, Pronunciation, from_ipa, phone_ids
from how2.processing.alignment.tokens import Token, splitter, with_neighbours
from how2.processing.text.language import base_language
from how2.records import bare_word

# The phones of each of a row of spoken words.
_Words = tuple[Pronunciation, ...]

_MAX_WORD_CHARACTERS = 100
# A word up to this long is also pronounced together with the next, for liaison and weak forms.
_MAX_FUNCTION_WORD_LETTERS = 5
# Shorter words are in the English dictionary by chance.
_MIN_LOANWORD_LETTERS = 4
_SCHWA = phone_ids("AH0")
# eSpeak guesses the short vowels that these languages leave unwritten, and misses some.
_GUESSED_VOWELS = ("ar", "fa", "he", "sd", "ur")
# Persian links a noun to what describes it by a vowel that is not written, the ezafe.
_EZAFE = phone_ids("Y e")


class EspeakPronouncer:
    """Gives the pronunciations of one language's written words.

    With `loanwords`, numbers and the words of the English dictionary may also be said as in English.
    """

    def __init__(self, language: str, lexicon: Path | None = None, loanwords: bool = True) -> None:
        self._voices = espeak.choose_voices(language)
        # zh-HK is Chinese by its code, but its numbers are Cantonese.
        language = "yue" if self._voices == espeak.choose_voices("yue") else language
        self._language, self._numerals = base_language(language), Numerals(language)
        self._own = read_lexicon(lexicon) if lexicon else {}
        self._english = Pronouncer() if loanwords else None
        self._say = lru_cache(50_000)(self._spoken_words)
        self.split = {"ja": japanese_words, "th": thai_words}.get(self._language, splitter(language))

    def lattices(self, tokens: Sequence[Token]) -> list[Lattice]:
        """Return the ways to say each token: none if it cannot be read out."""
        texts = [(token.reading or token.text)[: _MAX_WORD_CHARACTERS + 1] for token in tokens]
        sentences = groupby(zip(tokens, texts, strict=True), lambda each: each[0].sentence)
        spoken = chain(*(self._numerals.spoken_forms([text for _, text in own]) for _, own in sentences))
        words = list(zip(tokens, spoken, with_neighbours(texts), strict=True))
        by_voice = [[self._slots(voice, *word) for word in words] for voice in self._voices]
        return [_merged(accents) for accents in zip(*by_voice, strict=True)]

    def _slots(
        self, voice: str, token: Token, spoken: Spoken, texts: tuple[str, str, str]
    ) -> list[list[Reading]]:
        """Return a token's readings in one accent, given its text and those before and after."""
        bare, text = bare_word(token.text), texts[0]
        if own := self._own.get(bare):
            return [[Reading.of(bare, [own])]]
        if len(text) > _MAX_WORD_CHARACTERS:
            return []
        if spoken.slots == [[text]] and (syllables := abjads.syllables(bare, self._language)):
            return [
                [Reading.of("" if place else bare, [[from_ipa(form)[0]]] if form else []) for form in forms]
                for place, forms in enumerate(syllables)
            ]
        slots = [
            [reading for form in forms for reading in self._readings(voice, form, bare, texts)]
            for forms in spoken.slots
        ]
        if spoken.share[1] > 1:
            slots[0] = [_share(reading, *spoken.share) for reading in slots[0]]
        return slots

    def _readings(self, voice: str, form: str, bare: str, texts: tuple[str, str, str]) -> Iterator[Reading]:
        """Yield the readings of one spoken form of a word, the likeliest first."""
        if not form:
            yield Reading.of("", [])
            return
        is_written, has_digits = form == texts[0], any(map(str.isdigit, form))
        text = bare if is_written else bare_word(form)
        spelled = self._numerals.spell(text).lower() if has_digits else text
        for words in self._variants(voice, *(texts if is_written else (form, "", ""))):
            yield Reading.of(spelled, zip(words))
        is_loanword = has_digits or (len(text) >= _MIN_LOANWORD_LETTERS and text in (self._english or ()))
        may_be_english = is_loanword if is_written else form.isdigit()
        if self._english and may_be_english and (english := self._english.lattice(form)):
            said = " ".join(filter(None, (slot[0].text for slot in english)))
            yield Reading.of(said or text, zip(likeliest_words(english)))

    def _variants(self, voice: str, text: str, before: str, after: str) -> Iterator[_Words]:
        """Yield the ways to pronounce a text as rows of spoken words, the likeliest first."""
        if not (alone := self._say(voice, text)):
            return
        if len(alone) == 1:
            yield from zip(self._in_context(voice, text, before, after))
        yield alone
        # Quick speech drops the schwa, as in French.
        yield tuple(tuple(phone for phone in word if phone not in _SCHWA) or word for word in alone)
        if len(alone) == 1 and self._language in _GUESSED_VOWELS:
            yield from zip(_with_schwas(alone[0]))
        if self._language == "fa" and after:
            yield (*alone[:-1], alone[-1] + (_EZAFE if alone[-1][-1] in VOWELS else _EZAFE[1:]))

    def _in_context(self, voice: str, text: str, before: str, after: str) -> Iterator[Pronunciation]:
        """Yield a short word as it is said beside its neighbours: with a liaison, weakened, or in a compound.

        eSpeak may fuse a pair of words, so the word is what is left when its neighbour's phones are cut off.
        """
        if self._language == "th" or len(before + after) > _MAX_WORD_CHARACTERS:
            return
        joint = "" if HAN.search(text) or self._language == "ja" else " "
        is_short = len(text) <= _MAX_FUNCTION_WORD_LETTERS
        if text[-1].isalpha() and after[:1].isalpha() and (is_short or not joint):
            both, other = self._phones(voice, text + joint + after), self._phones(voice, after)
            if other and len(both) > len(other) and both[-len(other) :] == other:
                yield both[: -len(other)]
        if not joint and before[-1:].isalpha():
            both, other = self._phones(voice, before + text), self._phones(voice, before)
            if other and len(both) > len(other) and both[: len(other)] == other:
                yield both[len(other) :]

    def _phones(self, voice: str, text: str) -> Pronunciation:
        return sum(self._say(voice, text), ())

    def _spoken_words(self, voice: str, text: str) -> _Words:
        """Return the phones of each spoken word, or nothing if any part of the text cannot be read."""
        match self._language:
            case "th":
                thai, others = thai_ipa(self._numerals.spell(text)), re.sub(r"[\d\u0e00-\u0e7f]", " ", text)
                return tuple(filter(None, [from_ipa(thai)[0], *espeak_words("gmw/en-US", others)]))
            case "mt" if words := maltese_ipa(self._numerals.spell(text)).split():
                return tuple(filter(None, (from_ipa(word)[0] for word in words)))
            case "ja" if HAN.search(text):
                text = "".join(word.reading or text[word.start : word.end] for word in japanese_words(text))
        return espeak_words(voice, text)


def _merged(accents: Sequence[list[list[Reading]]]) -> Lattice:
    """Return the lattice that offers each accent's readings, without the slots in which nothing is said."""
    slots = (tuple(dict.fromkeys(chain(*slot))) for slot in zip(*accents, strict=True))
    return tuple(filter(any, slots))


def _share(reading: Reading, place: int, count: int) -> Reading:
    """Return a written word's part of a reading that `count` share. All but the first get one word."""
    if not reading:
        return reading
    words, texts = [word[0] for word in reading], reading.text.split()
    if len(words) < count:
        phones = sum(words, ())
        cuts = [len(phones) * part // count for part in range(count + 1)]
        words = [phones[start:end] or phones[-1:] for start, end in pairwise(cuts)]
    texts += [""] * (count - len(texts))
    own = slice(1 - count) if place == 0 else slice(place - count, place - count + 1 or None)
    return Reading.of(" ".join(texts[own]), zip(words[own]))


def _with_schwas(phones: Pronunciation) -> Iterator[Pronunciation]:
    """Yield a word with a schwa in every other gap between consonants, and then in all of them."""
    gaps = [index for index, pair in enumerate(pairwise(phones)) if VOWELS.isdisjoint(pair)]
    for chosen in (gaps[::2], gaps[1::2], gaps):
        yield sum(((phone, *_SCHWA * (index in chosen)) for index, phone in enumerate(phones)), ())
