"""Offer the ways to say Arabic and Hebrew words, whose short vowels are seldom written.

eSpeak leaves those vowels out of every word that it does not know. Here a word is a row of syllables, each a
consonant with any vowel that its spelling allows, and the audio chooses. Lists have the likeliest first.
"""

import re
import unicodedata

_ARABIC_CONSONANTS = {
    "ء": "ʔ", "أ": "ʔ", "إ": "ʔ", "ؤ": "ʔ", "ئ": "ʔ", "ب": "b", "ت": "t", "ث": "θ", "ج": "dʒ", "ح": "ħ",
    "خ": "x", "د": "d", "ذ": "ð", "ر": "r", "ز": "z", "س": "s", "ش": "ʃ", "ص": "sˤ", "ض": "dˤ", "ط": "tˤ",
    "ظ": "ðˤ", "ع": "ʕ", "غ": "ɣ", "ف": "f", "ق": "q", "ك": "k", "ل": "l", "م": "m", "ن": "n", "ه": "h",
    "و": "w", "ي": "j", "پ": "p", "چ": "tʃ", "ڤ": "v", "گ": "ɡ",
}  # fmt: skip
_ARABIC_VARIANTS = str.maketrans({"آ": "ءا", "ٱ": "ا", "ک": "ك", "ی": "ي", "ـ": None, "\u0670": None})
# Fatha, damma, kasra, their nunated forms, and sukun.
_ARABIC_MARKS = dict(
    zip("\u064e\u064f\u0650\u064b\u064c\u064d\u0652", ["a", "u", "i", "an", "un", "in", ""], strict=True)
)
_SHADDA = "\u0651"
_MARK = "[\u064b-\u0652]"
# What may follow a consonant, by the letter after it.
_ARABIC_RHYMES = {
    "": ["a", "", "i", "u"], "ا": ["aː"], "ى": ["aː", "iː"], "وا": ["uː", "aw"],
    "و": ["uː", "aw", "awa", "awi", "uwa"], "ي": ["iː", "aj", "aja", "aji", "ija"],
    "ة": ["a", "at", "ati", "ata", "atu", "atin", "atan", "atun"],
}  # fmt: skip
# The same at a word's end, where a case ending may be said.
_ARABIC_ENDINGS = _ARABIC_RHYMES | {
    "": ["", "a", "i", "u", "in", "un"],
    "ا": ["aː", "an"],
    "ى": ["aː", "iː", "an"],
    "ي": ["iː", "aj", "ija", "iji", "iju"],
}
_ARABIC_SYLLABLE = re.compile(
    rf"([{''.join(_ARABIC_CONSONANTS)}])({_MARK}*)(وا$|[اىة]|[وي](?!{_MARK}*[اىة]|[\u064b-\u0651])|){_MARK}*"
)
# The article, or the alif that only carries a helping vowel, after any particles.
_ARABIC_OPENING = re.compile(
    rf"(?P<particles>(?:[وف]\u064e?)?(?:[بك][\u064e\u0650]?)?(?=ال)|)ا{_MARK}*(?P<article>ل\u0652?(?=..))?"
)
_ARABIC_PARTICLES = {"و": "wa", "ف": "fa", "ب": "bi", "ك": "ka"}
# The article's l is assimilated to these.
_SUN_LETTERS = "تثدذرزسشصضطظلن"

_HEBREW_CONSONANTS = {
    "א": [""], "ב": ["v", "b"], "ג": ["ɡ"], "ד": ["d"], "ה": ["h", ""], "ו": ["v"], "ז": ["z"], "ח": ["χ"],
    "ט": ["t"], "י": ["j"], "כ": ["χ", "k"], "ך": ["χ"], "ל": ["l"], "מ": ["m"], "ם": ["m"], "נ": ["n"],
    "ן": ["n"], "ס": ["s"], "ע": [""], "פ": ["f", "p"], "ף": ["f"], "צ": ["ts"], "ץ": ["ts"], "ק": ["k"],
    "ר": ["ʁ"], "ש": ["ʃ", "s"], "ת": ["t"], "ג'": ["dʒ"], "ז'": ["ʒ"], "צ'": ["tʃ"], "ץ'": ["tʃ"],
    "וו": ["v"], "יי": ["j"],
}  # fmt: skip
_HEBREW_RHYMES = {
    "": ["a", "e", "", "i", "o"],
    "ו": ["o", "u", "av", "va", "ve"],
    "י": ["i", "e", "ej", "aj", "aji", "aja"],
    "ה": ["a", "e", "o"],
}
_HEBREW_ENDINGS = _HEBREW_RHYMES | {"": ["", "a"]}
_HEBREW_SYLLABLE = re.compile(
    rf"({'|'.join(sorted(_HEBREW_CONSONANTS, key=len, reverse=True))})(ה$|ו(?!ו)|י(?![יו]|ה$)|)"
)


def syllables(word: str, language: str) -> list[list[str]]:
    """Return the IPA of the ways to say each syllable, or nothing for any other language or kind of word."""
    word = unicodedata.normalize("NFKC", word)
    found = _arabic(word) if language == "ar" else _hebrew(word) if language == "he" else []
    # A syllable that may be silent joins the next, since the search would lose the phones' context across it.
    joined: list[list[str]] = []
    for forms in found:
        before = joined.pop() if joined and "" in joined[-1] else [""]
        joined.append(list(dict.fromkeys(first + second for first in before for second in forms)))
    return joined


def _arabic(word: str) -> list[list[str]]:
    word = word.translate(_ARABIC_VARIANTS)
    found: list[list[str]] = []
    if opening := _ARABIC_OPENING.match(word):
        word = word[opening.end() :]
        particles = "".join(_ARABIC_PARTICLES.get(letter, "") for letter in opening["particles"])
        # After another word, the helping vowel is dropped.
        vowels = (
            [particles] if particles else ["a", "", "ʔa", "i"] if opening["article"] else ["i", "", "ʔi", "a"]
        )
        lams = [""] if not opening["article"] else ["", "l"] if word[0] in _SUN_LETTERS else ["l"]
        found.append([vowel + lam for lam in lams for vowel in vowels])
    if _ARABIC_SYLLABLE.sub("", word):
        return []
    for syllable in _ARABIC_SYLLABLE.finditer(word):
        letter, marks, following = syllable.groups()
        is_last = syllable.end() == len(word)
        rhymes = (_ARABIC_ENDINGS if is_last else _ARABIC_RHYMES)[following]
        if not following and (written := [_ARABIC_MARKS[mark] for mark in marks if mark != _SHADDA]):
            rhymes = written + [""] * is_last
        elif not following and letter == "إ":
            rhymes = ["i"]
        elif not found and not is_last:
            # No word begins with two consonants.
            rhymes = list(filter(None, rhymes))
        found.append([_ARABIC_CONSONANTS[letter] + "ː" * (_SHADDA in marks) + rhyme for rhyme in rhymes])
    return found


def _hebrew(word: str) -> list[list[str]]:
    # Points are dropped: they are rare, and today's speech no longer makes many of their distinctions.
    word = re.sub("[\u0591-\u05c7]", "", word).replace("׳", "'")
    word = re.sub("[\"״-]|(?<![גזצץ])'", "", word)
    if _HEBREW_SYLLABLE.sub("", word):
        return []
    found: list[list[str]] = []
    for syllable in _HEBREW_SYLLABLE.finditer(word):
        letter, following = syllable.groups()
        onsets = _HEBREW_CONSONANTS[letter]
        rhymes = (_HEBREW_ENDINGS if syllable.end() == len(word) else _HEBREW_RHYMES)[following]
        # At a word's start, b, k and p are stops.
        onsets = onsets[::-1] if not found and letter in "בכפ" else onsets
        found.append([onset + rhyme for onset in onsets for rhyme in rhymes])
    return found if any(map(any, found)) else []
