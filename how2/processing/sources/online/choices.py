"""Choose among the subtitles and formats that a site offers."""

from langcodes import tag_is_valid

from how2.processing.sources.names import is_language, language_of
from how2.processing.sources.online.listing import Info
from how2.processing.text.formats import SUFFIXES
from how2.processing.text.language import base_language

# yt-dlp's `language_preference` for the audio track that a video was uploaded with.
_ORIGINAL_PREFERENCE = 10


def choose_subtitles(info: Info, language: str, automatic: bool) -> Info | None:
    """Return the best track in the language by its creator or, if `automatic`, by speech recognition."""
    tracks = info.get("automatic_captions" if automatic else "subtitles") or {}
    if automatic:
        # Every other key is a machine translation, and so is the plain one if the speech is foreign.
        recognised = [key for key in tracks if key.endswith("-orig")]
        tracks = {key: tracks[key] for key in recognised or [key for key in tracks if "-" not in key]}
    keys = sorted(
        (key for key in tracks if is_language(key, language)), key=lambda key: (key != language, len(key))
    )
    return next(filter(None, (best_file(tracks[key]) for key in keys)), None)


def best_file(offers: list[Info]) -> Info | None:
    """Return the one of a track's files that has the best format, or None if none can be read."""
    from yt_dlp.utils import determine_ext

    named = [offer | {"ext": offer.get("ext") or determine_ext(offer.get("url"), "vtt")} for offer in offers]
    return next((offer for suffix in SUFFIXES for offer in named if f".{offer['ext']}" == suffix), None)


def without_dubs(info: Info) -> Info:
    """Return the video's info without its dubbed tracks, so that no format flag can choose one."""
    formats = info.get("formats") or []
    if not any(map(_is_original, formats)):
        return info
    return info | {
        "formats": [each for each in formats if _is_original(each) or each.get("acodec") == "none"]
    }


def spoken_languages(info: Info) -> list[str]:
    """Return the original audio's language, or else those of all tracks, or [] if one is not stated."""
    sounds = [each for each in info.get("formats") or [] if each.get("acodec") != "none"]
    tags = [each.get("language") or "" for each in list(filter(_is_original, sounds)) or sounds]
    codes = [base_language(tag) if tag_is_valid(tag) else language_of(tag) for tag in tags]
    return [] if {None, "", "und", "mul", "zxx"} & {*codes} else list(dict.fromkeys(map(str, codes)))


def _is_original(format: Info) -> bool:
    return format.get("acodec") != "none" and (format.get("language_preference") or 0) >= _ORIGINAL_PREFERENCE
