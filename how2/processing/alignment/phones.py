"""Define the phones, English and foreign, and read them from ARPAbet and from IPA."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal

from msgspec.structs import replace

from how2.records import Word

# The acoustic model's own phones, in its order.
PHONES = [
    "+NSN+", "+SPN+", "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER",
    "EY", "F", "G", "HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY",
    "P", "R", "S", "SH", "SIL", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH",
]  # fmt: skip
SPEECH_PHONES = [name for name in PHONES if name.isalpha() and name != "SIL"]

# Sounds that English lacks, each with the English phone that stands in for it in the GMM. The phone network
# has its outputs in this order.
FOREIGN_PHONES = {
    "a": "AA", "e": "EY", "o": "OW", "y": "UW", "ø": "UH", "ɨ": "IH", "ɯ": "UH", "ɐ": "AH", "ã": "AA",
    "ẽ": "EH", "ĩ": "IY", "õ": "OW", "ũ": "UW", "p": "P", "t": "T", "k": "K", "q": "K", "ʈ": "T", "ɖ": "D",
    "c": "CH", "ɟ": "JH", "ʔ": "T", "β": "V", "ʋ": "V", "ɣ": "G", "x": "HH", "ç": "SH", "ɕ": "SH",
    "ʑ": "ZH", "ʂ": "SH", "ʐ": "ZH", "ɬ": "SH", "ħ": "HH", "ʕ": "AA", "r": "R", "ɾ": "D", "ʁ": "HH",
    "ɲ": "N", "ɳ": "N", "ʎ": "Y", "l": "L",
}  # fmt: skip

_IDS = {name: index for index, name in enumerate([*PHONES, *FOREIGN_PHONES])}
SILENCE = _IDS["SIL"]
# For each phone's number, that of the English phone which it is or which stands in for it.
NEAREST_ENGLISH = [_IDS[name] for name in [*PHONES, *FOREIGN_PHONES.values()]]

# The IPA spellings of each phone or pair of phones, besides a foreign phone's own name.
_SPELLINGS = {
    "AA": "ɑ ɒ", "AE": "æ", "AH": "ə ʌ ɘ", "AO": "ɔ", "EH": "ɛ ε", "ER": "ɚ ɝ ɜː", "IH": "ɪ ᵻ", "IY": "i",
    "UH": "ʊ ɵ", "UW": "u ʉ", "AW": "aʊ ɑʊ au ɑu", "AY": "aɪ ɑɪ ai", "EY": "eɪ ei", "OW": "oʊ əʊ ou",
    "OY": "ɔɪ ɔø ɔʏ ɔy", "B": "b ɓ ʙ", "CH": "tʃ ʧ", "D": "d ɗ", "DH": "ð", "F": "f ɸ", "G": "ɡ g ɢ ɠ",
    "HH": "h ɦ", "JH": "dʒ ʤ", "K": "kʰ ǀ ǁ ǂ ǃ", "L": "ɫ ɭ", "M": "m ɱ", "N": "n", "NG": "ŋ ɴ",
    "P": "pʰ ʘ", "R": "ɹ ɻ", "S": "s", "SH": "ʃ ɧ", "T": "tʰ", "TH": "θ", "V": "v", "W": "w ʍ ɥ",
    "Y": "j ʝ", "Z": "z", "ZH": "ʒ ɮ", "t S": "ts ʦ", "T S": "tsʰ", "D Z": "dz ʣ",
    "AH N": "n̩", "AH M": "m̩", "AH L": "l̩", "a": "ɶ ä",
    "y": "ʏ", "ø": "œ ɞ", "ɯ": "ɤ", "ɐ": "ɜ", "ã": "ɑ̃ ɐ̃ ʌ̃ ə̃", "ẽ": "ɛ̃ æ̃ œ̃", "ĩ": "ɪ̃",
    "õ": "ɔ̃ ɒ̃", "ũ": "ʊ̃", "c": "tɕ ʈʂ tʂ ʨ", "ɟ": "dʑ ɖʐ dʐ ʥ ʄ", "x": "χ", "ɣ": "ɰ", "ɾ": "ɽ ɺ",
    "ʁ": "ʀ", "ʎ": "ʟ",
}  # fmt: skip
_FROM_IPA = {
    unicodedata.normalize("NFD", symbol): names
    for names, symbols in [*zip(FOREIGN_PHONES, FOREIGN_PHONES, strict=True), *_SPELLINGS.items()]
    for symbol in symbols.split()
}
# A sound with its diacritics, or else any one character.
_SYMBOL = re.compile(
    rf"({'|'.join(sorted(_FROM_IPA, key=len, reverse=True))})([\u0303\u0306\u031d-\u033cʰʱʲʷˠˤʼːˑ]*)|(\S)"
)
# Unicode's categories of letters, without the modifier letters such as ʲ and ː.
_LETTERS = ("Ll", "Lu", "Lo")
_STRESS_MARKS = {"ˈ": "1", "ˌ": "2"}

# CMUdict's phones in IPA. No two are alike, so labels can be turned from either alphabet into the other.
_ENGLISH_CONSONANTS = {
    "B": "b", "CH": "tʃ", "D": "d", "DH": "ð", "F": "f", "G": "ɡ", "HH": "h", "JH": "dʒ", "K": "k", "L": "l",
    "M": "m", "N": "n", "NG": "ŋ", "P": "p", "R": "ɹ", "S": "s", "SH": "ʃ", "T": "t", "TH": "θ", "V": "v",
    "W": "w", "Y": "j", "Z": "z", "ZH": "ʒ",
}  # fmt: skip
_ENGLISH_VOWELS = {
    "AA": "ɑ", "AE": "æ", "AH": "ʌ", "AO": "ɔ", "AW": "aʊ", "AY": "aɪ", "EH": "ɛ", "ER": "ɝ", "EY": "eɪ",
    "IH": "ɪ", "IY": "i", "OW": "oʊ", "OY": "ɔɪ", "UH": "ʊ", "UW": "u",
}  # fmt: skip
_ARPABET_TO_IPA = (
    _ENGLISH_CONSONANTS
    | {
        name + stress: mark + ipa
        for name, ipa in _ENGLISH_VOWELS.items()
        for mark, stress in {"": "0", **_STRESS_MARKS}.items()
    }
    | {"AH0": "ə", "ER0": "ɚ"}
)
_IPA_TO_ARPABET = {ipa: name for name, ipa in _ARPABET_TO_IPA.items()}
PhoneSet = Literal["arpabet", "ipa"]
# The numbers of the phones that are vowels, or that an English vowel stands in for.
VOWELS = frozenset(
    phone for phone, nearest in enumerate(NEAREST_ENGLISH) if PHONES[nearest] in _ENGLISH_VOWELS
)


class LabelledPhone(int):
    """A phone's number, with what users are told about it. To the search it is only the number."""

    # The sound as its language has it. It is empty for the second half of a sound that takes two HMMs.
    ipa: str
    # For a vowel, CMUdict's 0, 1 or 2 if its stress is known.
    stress: str

    @property
    def arpabet(self) -> str:
        """The nearest of CMUdict's phones, with its stress."""
        return PHONES[NEAREST_ENGLISH[self]] + self.stress


Pronunciation = tuple[LabelledPhone, ...]


@cache
def labelled(number: int, stress: str = "", ipa: str | None = None) -> LabelledPhone:
    """Return the phone of a number. By default its IPA is the usual one for that phone."""
    phone = LabelledPhone(number)
    phone.stress = stress if number in VOWELS else ""
    name = list(_IDS)[number]
    usual = _ARPABET_TO_IPA.get(name + phone.stress) or _ENGLISH_VOWELS.get(name, name)
    phone.ipa = usual.lstrip("ˈˌ") if ipa is None else ipa
    return phone


def phone_ids(phones: str) -> Pronunciation:
    """Return the phones whose names, with or without stress, are written with spaces between them."""
    return tuple(map(_named, phones.split()))


@cache
def _named(label: str) -> LabelledPhone:
    name = label.rstrip("012")
    return labelled(_IDS[name], label[len(name) :])


@lru_cache(50_000)
def from_ipa(ipa: str) -> tuple[Pronunciation, str]:
    """Return the phones of an IPA transcription, and any letters in it that are not IPA.

    Length and the finer diacritics stay in the labels but choose no other HMM. A doubled sound is one phone.
    """
    phones: list[LabelledPhone] = []
    unknown, unstressed = "", "0" if _STRESS_MARKS.keys() & ipa else ""
    stress = unstressed
    for sound, marks, other in _SYMBOL.findall(
        re.sub("[\u035c\u0361]", "", unicodedata.normalize("NFD", ipa))
    ):
        if other:
            stress = _STRESS_MARKS.get(other, stress)
            unknown += other * (unicodedata.category(other) in _LETTERS)
            continue
        label = unicodedata.normalize("NFC", sound + marks)
        for name in _FROM_IPA[sound].split():
            phone = labelled(_IDS[name], stress, label)
            if phones[-1:] == [phone]:
                phone = _doubled(phones.pop(), phone)
            phones.append(phone)
            label, stress = "", unstressed if phone in VOWELS else stress
    return tuple(phones), unknown


def _doubled(first: LabelledPhone, second: LabelledPhone) -> LabelledPhone:
    """Return the one phone that stands for two with the same HMM: `t t` gives `tː`, and `t ts` gives `ts`."""
    ipa = first.ipa.rstrip("ː") + "ː" if first.ipa == second.ipa else max(first.ipa, second.ipa, key=len)
    return labelled(int(first), first.stress, ipa if first.ipa else "")


def in_phone_set(words: Iterable[Word], phone_set: PhoneSet) -> list[Word]:
    """Return English words with their phones in ARPAbet or in IPA, whichever they are in now."""
    labels = _IPA_TO_ARPABET if phone_set == "arpabet" else _ARPABET_TO_IPA
    return [
        replace(word, packed_phones=" ".join(labels.get(part, part) for part in word.packed_phones.split()))
        for word in words
    ]
