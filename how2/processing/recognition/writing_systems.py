"""Put recognised words into the script that a language tag asks for. Whisper mixes a language's scripts."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise

import cyrtranslit
from langcodes import Language
from opencc import OpenCC

from how2.processing.recognition.models import SEVERAL_SCRIPTS
from how2.processing.text.language import base_language

# A word with one of these letters is foreign to Serbian, and keeps its spelling.
_NOT_SERBIAN = set("qwxyQWXY")


def in_script(words: Sequence[str], tag: str) -> list[str]:
    """Return consecutive words in the tag's script, or else in the usual one of its language and region."""
    language = base_language(tag)
    if language not in SEVERAL_SCRIPTS:
        return list(words)
    usual = Language.get(tag).prefer_macrolanguage().maximize()
    if language == "sr" and usual.script == "Latn":
        return [cyrtranslit.to_latin(word, "sr") for word in words]
    if language == "sr":
        return [word if _NOT_SERBIAN & set(word) else cyrtranslit.to_cyrillic(word, "sr") for word in words]
    # A character's traditional form depends on its neighbours, so the words are converted as one text.
    text = _chinese_converter(usual.script, usual.territory)("".join(words))
    return [text[first:end] for first, end in pairwise([0, *accumulate(map(len, words[:-1])), None])]


@cache
def _chinese_converter(script: str, territory: str) -> Callable[[str], str]:
    """Return a conversion that changes characters, and never the choice of words."""
    return OpenCC("t2s" if script != "Hant" else "s2hk" if territory in ("HK", "MO") else "s2tw").convert
