"""Get the phones of a text from eSpeak NG, and mend what it misreads or writes in a notation of its own."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import PurePath

import regex
from anyascii import anyascii

from how2.processing.alignment.multilingual import espeak
from how2.processing.alignment.phones import Pronunciation, from_ipa

HAN = regex.compile(r"\p{Han}")
# With more phones, eSpeak has said the names of the characters and not the word.
_MAX_PHONES_PER_LETTER = 5
# What is read out: runs of another script, and runs of Latin letters, digits and the symbols among them.
_RUN = regex.compile(
    r"(?P<other>[\p{L}--\p{Latin}][[\p{L}\p{M}\u200c\u200d']--\p{Latin}]*)"
    r"|[\p{Latin}\p{N}\p{Sc}%&+=@°#/×÷][\p{Latin}\p{M}\p{N}\p{Sc}%&+=@°#/×÷.,:'·-]*",
    regex.V1,
)
# Where a keyboard lacks a Cyrillic letter, as for Chuvash or Ukrainian, people type its Latin twin.
_LATIN_TWINS = "aăäceĕëiïjoöpxyÿçæ"
_TO_CYRILLIC = str.maketrans(_LATIN_TWINS, "аӑӓсеӗёіїјоӧрхуӳҫӕ")
_CYRILLIC_WORD = regex.compile(rf"\b(?=\w*\p{{Cyrillic}})[\p{{Cyrillic}}{_LATIN_TWINS}]+\b", regex.I)
_VOWEL = "[aeiouyɑɐɛəɜɪɔøœʊʏ]"

# Each rule has the voices that it concerns, a pattern, and what to put in its place.
# Letters that eSpeak would misread or read out by name, and those that sound the same.
_SPELLING = [
    ("as", "র|[ডঢ]়", "ৰ"),
    ("as", "য়|(?<=্)য", "ই"),
    ("as", "য", "জ"),
    ("as", "ক্ষ", "খ"),
    ("fr.*", "tième", "thième"),
    ("fa|ur", "ك", "ک"),
    ("fa|ur", "[يى]", "ی"),
]
# What eSpeak writes, and the IPA of what is said.
_NOTATION = [
    # Tone 3 comes out as a vowel.
    ("cmn|yue|hak|vi.*", r"(?<=[^_ ˈˌ])ɜ", ""),
    ("cmn|hak", r"(?<=[ptks.ɕ])h", "ʰ"),
    (".*", r"ts\.", "tʂ"),
    (".*", r"s\.", "ʂ"),
    (".*", r"r\.", "ɽ"),
    (".*", r"i[.̪]", "ɨ"),
    (".*", r"(?<=\w)\.(?=ː)", ""),
    (".*", "nɡ", "ŋ"),
    ("de|da|sv|nb|is|cy", "([ptk])(?![sʃfʰ])", r"\1ʰ"),
    ("as", "tʃʰ?", "s"),
    ("as", "dʒ|ɟʰ?", "z"),
    ("as", "χ(?=_[ktpʈmn])", "s"),
    ("as", "ʃ|χ", "x"),
    ("as", "ʈ", "t"),
    ("as", "ɖ", "d"),
    ("as", "ɾ", "ɹ"),
    ("as", "w_[ˈˌ]?[aɔ]_(?=[ˈˌ]?[aɔ])", "w_"),
    ("cmn", "ər", "ɚ"),
    ("de", "ɜ", "ɐ"),
    ("de", "ɑ", "a"),
    ("de", f"[rɾ](?!_+[ˈˌ]?{_VOWEL})", "ɐ"),
    ("de", "[rɾ]", "ʁ"),
    ("et", "ɵ", "ɤ"),
    ("et", "ʎ", "lʲ"),
    ("et", "ɲ", "nʲ"),
    ("et", "b", "p"),
    ("et", "d", "t"),
    ("et", "ɡ", "k"),
    ("ga", "A", "a"),
    ("ja", "o̞_[ˈˌ]?ɯᵝ", "o̞ː"),
    ("ja", "ɽ", "ɾ"),
    ("or", "l̩", "ɭ"),
    ("sv", "sx", "ɧ"),
    ("pt-BR", "y", "ɪ"),
    ("pt-BR", "æ", "ɐ"),
    ("pt.*", "[rɹ]", "ɾ"),
    ("pt.*", "eɪ_ŋ(?=_)", "ẽ_ŋ"),
    ("pt.*", "ŋ(?=_[tdsz])", "n"),
    ("ru.*", "y", "ɨ"),
    ("ru.*", "ɭʲ", "lʲ"),
    ("ru.*", "ɭ", "ɫ"),
    ("vi.*", "y", "ɯ"),
    ("vi.*", "t(?![̪ʃ])", "tʰ"),
    ("vi.*", "tʃ", "tɕ"),
    # Cantonese comes out in Jyutping.
    ("yue", "([ptk])(?=_+(w_)?[ˈˌ]?[aeiouy])", r"\1ʰ"),
    ("yue", "b", "p"),
    ("yue", "d", "t"),
    ("yue", "ɡ", "k"),
    ("yue", "z", "ts"),
    ("yue", "c", "tsʰ"),
    ("yue", "(?<!a)a(?!a)", "ɐ"),
    ("yue", "aa", "a"),
    ("yue", "oe", "œ"),
    ("yue", "eoi", "ɵy"),
    ("yue", "eo", "ɵ"),
    ("yue", "yu", "y"),
    ("yue", "e(?!i)", "ɛ"),
    ("yue", "o(?!u)", "ɔ"),
    ("yue", r"i(?=\d?_?[ŋk])", "ɪ"),
    ("yue", r"u(?=\d?_?[ŋk])", "ʊ"),
]
# A stretch that eSpeak reads in another language, between that language's flag and the voice's own.
_SWITCH = re.compile(r"\([a-z-]+\)(.*?)(?:\([a-z-]+\)|$)")
# It takes the pinyin `xiong` for English.
_XIONG = re.compile(r"\(en\)_k_ʃ_ə_ŋ_\S+?\(cmn\)")


def espeak_words(voice: str, text: str) -> tuple[Pronunciation, ...]:
    """Return the phones of each spoken word, or nothing if any part of the text cannot be read."""
    plain = unicodedata.normalize("NFKC", text).replace("’", "'").replace("⁄", "/")
    plain = re.sub(r"\d", lambda digit: str(int(digit[0])), re.sub(r"\.{2,}", " ", plain))
    plain = _CYRILLIC_WORD.sub(lambda word: word[0].lower().translate(_TO_CYRILLIC), plain)
    for pattern, letters in _rules(voice)[0]:
        plain = pattern.sub(letters, plain)
    runs = [
        _readable_form(voice, run[0]) if run["other"] else run[0].rstrip(",:·-")
        for run in _RUN.finditer(plain)
    ]
    if not all(runs):
        return ()
    return tuple(filter(None, (from_ipa(word)[0] for word in _ipa(voice, " ".join(runs))[0].split())))


def _ipa(voice: str, text: str) -> tuple[str, bool]:
    """Return the IPA of a text, and whether eSpeak has read some of it as English."""
    phonemes = _XIONG.sub("ɕ_j_o_ŋ", espeak.phonemize(text, voice))
    # Every other stretch is in the voice's own language, and only those follow its notation.
    stretches = _SWITCH.split(phonemes)
    for pattern, ipa in _rules(voice)[1]:
        stretches[::2] = [pattern.sub(ipa, stretch) for stretch in stretches[::2]]
    return "".join(stretches), "(en)" in phonemes


@lru_cache(50_000)
def _readable_form(voice: str, word: str) -> str:
    """Return a word as it is, without its marks, or in Latin letters: the first that eSpeak can read.

    For a character that it cannot read, eSpeak says a name such as "Chinese letter", often in English.
    """
    for form in (word, regex.sub(r"[\p{M}\p{Lm}]", "", word)):
        ipa, in_english = _ipa(voice, form)
        if not in_english and len(from_ipa(ipa)[0]) <= _MAX_PHONES_PER_LETTER * len(form):
            return form
    # A Han character's Latin form is its Mandarin reading, which is nonsense in any other language.
    return "" if HAN.search(word) else regex.sub("[^a-z]", "", anyascii(word).lower())


@cache
def _rules(voice: str) -> list[list[tuple[re.Pattern[str], str]]]:
    """Return a voice's rules of spelling, and those of notation."""
    name = PurePath(voice).name
    return [
        [(re.compile(pattern), new) for voices, pattern, new in table if re.fullmatch(voices, name)]
        for table in (_SPELLING, _NOTATION)
    ]
