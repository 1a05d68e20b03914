"""Define the phones, English and foreign, and read them from ARPAbet and from IPA."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby

Pronunciation = tuple[int, ...]

# The acoustic model's own phones, in its order.
PHONES = [
    "+NSN+", "+SPN+", "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER",
    "EY", "F", "G", "HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY",
    "P", "R", "S", "SH", "SIL", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH",
]  # fmt: skip
SPEECH_PHONES = [name for name in PHONES if name.isalpha() and name != "SIL"]

# Sounds that English lacks. Each one's model starts as a copy of the first English phone's, moved to midway
# between all that are named.
FOREIGN_PHONES = {
    "a": "AA AE AH", "e": "EY IH", "o": "OW", "y": "UW IH", "ø": "UH AH", "ɨ": "IH", "ɯ": "UH", "ɐ": "AH",
    "ã": "AA AO", "ẽ": "EH AH", "ĩ": "IY", "õ": "OW", "ũ": "UW",
    "p": "P B", "t": "T D", "k": "K G", "q": "K G", "ʈ": "T D", "ɖ": "D", "c": "CH JH", "ɟ": "JH", "ʔ": "T",
    "β": "V W", "ʋ": "V W", "ɣ": "G W", "x": "HH", "ç": "SH", "ɕ": "SH", "ʑ": "ZH", "ʂ": "SH", "ʐ": "ZH",
    "ɬ": "SH", "ħ": "HH", "ʕ": "AA", "r": "R D", "ɾ": "D AH", "ʁ": "HH", "ɲ": "N Y", "ɳ": "N", "ʎ": "Y L",
    "l": "L UW",
}  # fmt: skip

_IDS = {name: index for index, name in enumerate([*PHONES, *FOREIGN_PHONES])}
SILENCE = _IDS["SIL"]
# For each phone's number, those of the English phones which it is or starts from, and the first of them.
ENGLISH_NEIGHBOURS = [[_IDS[name] for name in names.split()] for names in [*PHONES, *FOREIGN_PHONES.values()]]
NEAREST_ENGLISH = [neighbours[0] for neighbours in ENGLISH_NEIGHBOURS]

# The IPA spellings of each phone or pair of phones, besides a foreign phone's own name.
_SPELLINGS = {
    "AA": "ɑ ɒ", "AE": "æ", "AH": "ə ʌ ɘ", "AO": "ɔ", "EH": "ɛ ε", "ER": "ɚ ɝ ɜː", "IH": "ɪ ᵻ", "IY": "i",
    "UH": "ʊ ɵ", "UW": "u ʉ", "AW": "aʊ ɑʊ au ɑu", "AY": "aɪ ɑɪ ai", "EY": "eɪ ei", "OW": "oʊ əʊ ou",
    "OY": "ɔɪ ɔø ɔʏ ɔy", "B": "b ɓ ʙ", "CH": "tʃ ʧ", "D": "d ɗ", "DH": "ð", "F": "f ɸ", "G": "ɡ g ɢ ɠ",
    "HH": "h ɦ", "JH": "dʒ ʤ", "K": "kʰ ǀ ǁ ǂ ǃ", "L": "ɫ ɭ", "M": "m ɱ", "N": "n", "NG": "ŋ ɴ",
    "P": "pʰ ʘ", "R": "ɹ ɻ", "S": "s", "SH": "ʃ ɧ", "T": "tʰ", "TH": "θ", "V": "v", "W": "w ʍ ɥ",
    "Y": "j ʝ", "Z": "z", "ZH": "ʒ ɮ", "t S": "ʦ", "D Z": "ʣ", "AH N": "n̩", "AH M": "m̩", "AH L": "l̩",
    "a": "ɶ", "y": "ʏ", "ø": "œ ɞ", "ɯ": "ɤ", "ɐ": "ɜ", "ã": "ɑ̃ ɐ̃ ʌ̃ ə̃", "ẽ": "ɛ̃ æ̃ œ̃", "ĩ": "ɪ̃",
    "õ": "ɔ̃ ɒ̃", "ũ": "ʊ̃", "c": "tɕ ʈʂ tʂ ʨ", "ɟ": "dʑ ɖʐ dʐ ʥ ʄ", "x": "χ", "ɣ": "ɰ", "ɾ": "ɽ ɺ",
    "ʁ": "ʀ", "ʎ": "ʟ",
}  # fmt: skip
_FROM_IPA = {
    unicodedata.normalize("NFD", symbol): names
    for names, symbols in [*zip(FOREIGN_PHONES, FOREIGN_PHONES, strict=True), *_SPELLINGS.items()]
    for symbol in symbols.split()
}
_SYMBOL = re.compile("|".join([*sorted(_FROM_IPA, key=len, reverse=True), r"\S"]))
# Unicode's categories of letters, without the modifier letters such as ʲ and ː.
_LETTERS = ("Ll", "Lu", "Lo")


def phone_ids(phones: str) -> Pronunciation:
    """Return the numbers of phones whose names are written with spaces between them."""
    return tuple(_IDS[name] for name in phones.split())


@lru_cache(50_000)
def from_ipa(ipa: str) -> tuple[Pronunciation, str]:
    """Return the phones of an IPA transcription, and any letters in it that are not IPA.

    Stress, tone, length and the finer diacritics are ignored, and a doubled sound is one phone.
    """
    symbols = _SYMBOL.findall(re.sub("[\u035c\u0361]", "", unicodedata.normalize("NFD", ipa)))
    phones = phone_ids(" ".join(_FROM_IPA.get(symbol, "") for symbol in symbols))
    unknown = [each for each in symbols if each not in _FROM_IPA and unicodedata.category(each) in _LETTERS]
    return tuple(phone for phone, _ in groupby(phones)), "".join(unknown)
