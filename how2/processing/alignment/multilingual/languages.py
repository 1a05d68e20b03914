"""Choose the eSpeak voices that read a language, or refuse the language."""

import re
from importlib.util import find_spec

from how2.common.errors import How2Error
from how2.processing.alignment.multilingual import espeak
from how2.processing.text.language import base_language

# Without a region, words are offered in the accents of both sides of the Atlantic.
_ACCENTS = {"es": ["es-419", "es"], "pt": ["pt-br", "pt"]}
# eSpeak lists these, but has no dictionary for them, or drops or misreads much of their script.
_UNREADABLE = {"fo", "kaa", "xex", "my", "shn"}
# eSpeak reads neither kanji nor Thai. These extras of how2 do, with these modules.
_EXTRAS = {"ja": ("japanese", "sudachipy", "sudachidict_small"), "th": ("thai", "pythainlp", "onnxruntime")}


def choose_voices(code: str) -> list[str]:
    """Return the voices for a language code such as pt, pt-BR, por or cmn, the likeliest accent first."""
    language, known = base_language(code), espeak.voices()
    if language not in known or language in _UNREADABLE:
        raise How2Error(
            f"The gmm aligner cannot read the language '{code}'. docs/languages.md lists those that it can. "
            "For another, use `--aligner ctc` with a `--model` for that language."
        )
    extra, *modules = _EXTRAS.get(language, [""])
    if not all(map(find_spec, modules)):
        raise How2Error(
            f"The '{extra}' extra is needed to read {extra.title()}: "
            f"run `pip install '.[{extra}]'` in the how2 checkout."
        )
    subtags = [language, *re.split("[-_]", code.lower())[1:]]
    for count in range(len(subtags), 1, -1):
        if voice := known.get("-".join(subtags[:count])):
            return [voice]
    return [known[accent] for accent in _ACCENTS.get(language, [language])]
