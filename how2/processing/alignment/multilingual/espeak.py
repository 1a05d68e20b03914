"""Call eSpeak NG, from the espeakng-loader wheel, for the voices that read a language and for phonemes."""

import atexit
import ctypes
import re
import shutil
import tempfile
import threading
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

import espeakng_loader

from how2.common.errors import How2Error
from how2.processing.text.language import base_language

# Without a region, words are offered in the accents of both sides of the Atlantic.
_ACCENTS = {"es": ["es-419", "es"], "pt": ["pt-br", "pt"]}
# Chinese with these regions means Cantonese, as in Common Voice.
_CANTONESE_REGIONS = {"hk", "mo"}
# eSpeak lists these, but has no dictionary for them, or drops or misreads much of their script.
_UNREADABLE = {"fo", "kaa", "xex", "my", "shn"}
# eSpeak reads neither kanji nor Thai. These extras of how2 do, with these modules.
_EXTRAS = {"ja": ("japanese", "sudachipy", "sudachidict_small"), "th": ("thai", "pythainlp", "onnxruntime")}
# From eSpeak's speak_lib.h.
_AUDIO_OUTPUT_SYNCHRONOUS = 2
_INITIALIZE_DONT_EXIT = 0x8000
_UTF8 = 1
_IPA_WITH_UNDERSCORES = 0x02 | ord("_") << 8
# eSpeak cuts the path of its data short at 160 bytes, and opens files by a narrow name on Windows.
_MAX_PATH_BYTES = 150

# eSpeak has one current voice and one output buffer for the whole process.
_lock = threading.Lock()
_current_voice = ""


class _Voice(ctypes.Structure):
    """The leading fields of espeak_VOICE."""

    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p))


def choose_voices(code: str) -> list[str]:
    """Return the voices for a language code such as pt, pt-BR, por or cmn, the likeliest accent first."""
    language, known = base_language(code), voices()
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
    if language == "zh" and _CANTONESE_REGIONS & {*subtags} and not code.lower().startswith("cmn"):
        return [known["yue"]]
    for count in range(len(subtags), 1, -1):
        if voice := known.get("-".join(subtags[:count])):
            return [voice]
    return [known[accent] for accent in _ACCENTS.get(language, [language])]


@cache
def voices() -> dict[str, str]:
    """Return the best voice for each of eSpeak's language codes, which are in lower case."""
    offers = []
    with _lock:
        for voice in takewhile(bool, _library().espeak_ListVoices(None)):
            # Each language is a byte of priority, the lowest best, and then a string. A zero ends the list.
            address = voice.contents.languages
            while priority := ctypes.string_at(address, 1)[0]:
                code = ctypes.string_at(address + 1)
                offers.append((priority, voice.contents.identifier.decode(), code.decode().lower()))
                address += len(code) + 2
    return {code: voice for _, voice, code in sorted(offers, reverse=True)}


def phonemize(text: str, voice: str) -> str:
    """Return eSpeak's IPA, with `_` between phonemes and markers such as `(en)` at changes of language.

    A change of voice takes milliseconds, so keep the calls for one voice together.
    """
    global _current_voice
    with _lock:
        if voice != _current_voice:
            if _library().espeak_SetVoiceByName(voice.encode()):
                raise How2Error(f"eSpeak NG cannot load its voice {voice}. Reinstall espeakng-loader.")
            _current_voice = voice
        phonemes = _read_clauses(text)
        # eSpeak keeps a character that it has looked ahead at, such as the last of `..`, for the next text.
        _read_clauses(" ")
    return phonemes


def _read_clauses(text: str) -> str:
    buffer = ctypes.create_string_buffer(text.encode(errors="ignore"))
    position, clauses = ctypes.c_void_p(ctypes.addressof(buffer)), []
    while position.value:
        clause = _library().espeak_TextToPhonemes(ctypes.byref(position), _UTF8, _IPA_WITH_UNDERSCORES)
        clauses.append((clause or b"").decode(errors="ignore"))
    return " ".join(clauses)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    data = _short_path(Path(espeakng_loader.get_data_path()))
    if library.espeak_Initialize(_AUDIO_OUTPUT_SYNCHRONOUS, 0, bytes(data), _INITIALIZE_DONT_EXIT) <= 0:
        raise How2Error(f"eSpeak NG cannot read its data in {data}. Reinstall espeakng-loader.")
    return library


def _short_path(data: Path) -> Path:
    """Return a path to the data that eSpeak can open: if need be, that of a temporary link or copy."""
    if len(bytes(data)) <= _MAX_PATH_BYTES and str(data).isascii():
        return data
    short = Path(tempfile.mkdtemp(), data.name)
    atexit.register(shutil.rmtree, short.parent, ignore_errors=True)
    try:
        short.symlink_to(data, target_is_directory=True)
    except OSError:  # Windows lets few users make links.
        shutil.copytree(data, short)
    return short
