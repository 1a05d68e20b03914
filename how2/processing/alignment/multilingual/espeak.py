"""Call eSpeak NG, from the espeakng-loader wheel, for its list of voices and for phonemes."""

import atexit
import ctypes
import shutil
import tempfile
import threading
from functools import cache
from itertools import takewhile
from pathlib import Path

import espeakng_loader

from how2.common.errors import How2Error

# From eSpeak's speak_lib.h.
_NO_AUDIO_DEVICE, _DONT_EXIT, _UTF8 = 2, 0x8000, 1
_IPA_WITH_UNDERSCORES = 0x02 | ord("_") << 8
# eSpeak cuts the path of its data short at 160 bytes, and opens files by a narrow name on Windows.
_LONGEST_PATH = 150

# eSpeak has one current voice and one output buffer for the whole process.
_lock = threading.Lock()
_current_voice = ""


class _Voice(ctypes.Structure):
    """The leading fields of espeak_VOICE."""

    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p))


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
    buffer = ctypes.create_string_buffer(text.encode(errors="ignore"))
    position, clauses = ctypes.c_void_p(ctypes.addressof(buffer)), []
    with _lock:
        library = _library()
        if voice != _current_voice:
            if library.espeak_SetVoiceByName(voice.encode()):
                raise How2Error(f"eSpeak NG cannot load its voice {voice}. Reinstall espeakng-loader.")
            _current_voice = voice
        while position.value:
            clause = library.espeak_TextToPhonemes(ctypes.byref(position), _UTF8, _IPA_WITH_UNDERSCORES)
            clauses.append((clause or b"").decode(errors="ignore"))
    return " ".join(clauses)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    data = _short_path(Path(espeakng_loader.get_data_path()))
    if library.espeak_Initialize(_NO_AUDIO_DEVICE, 0, bytes(data), _DONT_EXIT) <= 0:
        raise How2Error(f"eSpeak NG cannot read its data in {data}. Reinstall espeakng-loader.")
    return library


def _short_path(data: Path) -> Path:
    """Return a path to the data that eSpeak can open: if need be, that of a temporary link or copy."""
    if len(bytes(data)) <= _LONGEST_PATH and str(data).isascii():
        return data
    short = Path(tempfile.mkdtemp(), data.name)
    atexit.register(shutil.rmtree, short.parent, ignore_errors=True)
    try:
        short.symlink_to(data, target_is_directory=True)
    except OSError:  # Windows lets few users make links.
        shutil.copytree(data, short)
    return short
