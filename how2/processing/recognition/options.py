"""The recogniser's options and their checks. Importing this module loads no numerical library."""

import re
from pathlib import Path

from langcodes import Language, tag_is_valid
from msgspec import Struct

from how2.common.errors import How2Error
from how2.common.neural import check_model_folder

SIZES = ("tiny", "base", "small", "medium", "large-v3", "large-v3-turbo")

_LANGUAGES = """
    af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he hi hr ht hu
    hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl ps pt
    ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo yue zh
"""
# Where Whisper's code is not the standard one.
_WHISPER_CODES = {"nb": "no", "jv": "jw", "fil": "tl"}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class RecogniserOptions(Struct, frozen=True, kw_only=True):
    """These options say which Whisper model to load, and how. docs/transcription.md explains them."""

    # One of SIZES, a name on the model hub, or a folder.
    model: str = "small"
    language: str = "en"
    device: str = "auto"
    # None leaves the number to CTranslate2.
    threads: int | None = None


def check(options: RecogniserOptions) -> None:
    """Raise How2Error for options that no video could be transcribed with, without using the network."""
    whisper_language(options.language)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", options.device):
        raise How2Error(f"The device is auto, cpu, cuda or cuda:N, not {options.device!r}.")
    if options.threads is not None and options.threads < 1:
        raise How2Error(f"The recogniser needs at least one thread, not {options.threads}.")
    if options.model not in SIZES:
        check_model_folder(options.model)
    hub_name(options.model)


def hub_name(model: str) -> str | None:
    """Return the model's name on the model hub, or None if it is a folder."""
    if model in SIZES:
        return f"openai/whisper-{model}"
    if model and Path(model).is_dir():
        return None
    if not _HUB_NAME.fullmatch(model):
        raise How2Error(
            f"`--asr-model` is a size ({', '.join(SIZES)}), a name on the model hub such as "
            f"openai/whisper-base.en, or a folder. {model!r} is none of these."
        )
    return model


def whisper_language(code: str) -> str:
    """Return Whisper's code for a language tag: `pt` for `pt-BR`, `no` for `nb`."""
    language = str(Language.get(code).prefer_macrolanguage().language) if tag_is_valid(code) else ""
    language = _WHISPER_CODES.get(language, language)
    if language not in _LANGUAGES.split():
        raise How2Error(
            f"Whisper does not know the language '{code}', so its videos need subtitles or a transcript."
        )
    return language


def language_tag(code: str) -> str:
    """Return the standard code for one of Whisper's: `jv` for `jw`."""
    return "jv" if code == "jw" else code
