"""How2's English. The release has none: it gives each sentence's place in its video's subtitles."""

import re
from collections.abc import Mapping
from pathlib import Path

from how2.common.errors import Unusable
from how2.processing.sources.official.release import sha1
from how2.processing.sources.rebuilding.format import RecipeVideo
from how2.processing.sources.rebuilding.offsets import RecipeText
from how2.processing.text.subtitles import read_limited, read_subtitles

_CUE = re.compile(r"^[^\n]*-->[^\n]*((?:\n(?![^\n]*-->)[^\n]+)*)", re.MULTILINE)
_TAG = re.compile(r"<[^>\n]*>")
_SENTENCE_END = re.compile(r"""[.?!]["'”’)\]]*$""")


def transcript(vtt: str) -> str:
    """Return the one string that the offsets index. Every quirk here is the release's."""
    cues = (_TAG.sub("", lines[1:]).replace("\n ", " ").replace("\n", " ") for lines in _CUE.findall(vtt))
    return " ".join(cues).replace("  ", " ")


def locate_english(sentence_id: str, offsets: Mapping[str, tuple[int, int]]) -> RecipeText | None:
    """Return a sentence's place in the transcript, if known. `abcdefghijk_3_4` joins sentences 3 and 4."""
    names = [f"{sentence_id[:11]}_{number}" for number in sentence_id[12:].split("_")]
    if not all(name in offsets for name in names):
        return None
    parts = [part for name in names for part in (" ", offsets[name])][1:]
    length = sum(1 if isinstance(part, str) else part[1] - part[0] for part in parts)
    return RecipeText(tuple(parts), max(length, 1), "")


def checked_transcript(path: Path, video: RecipeVideo) -> tuple[str, bool]:
    """Return a subtitle file's transcript, and whether the file has the official SHA-1.

    Raises `Unusable` unless the video's offsets can be trusted to cut it.
    """
    # For its limits and its diagnoses alone: the offsets need the raw text.
    read_subtitles(path)
    text = transcript(read_limited(path, "en"))
    places = [each.text for each in video.sentences if each.text]
    if len(places) < len(video.sentences):
        detail = "The release's offsets are needed to cut the subtitles, and are not at hand."
        raise Unusable("no_offsets", detail)
    is_original = sha1(path) == (video.subtitles and video.subtitles.sha1)
    spans = (part for place in places for part in place.parts if isinstance(part, tuple))
    if not is_original and not all(_is_whole_sentence(text, *span) for span in spans):
        detail = "has changed since 2018, and the official offsets no longer cut it into sentences."
        raise Unusable("subtitles_changed", f"{path.name} {detail}")
    return text, is_original


def _is_whole_sentence(text: str, start: int, end: int) -> bool:
    piece = text[start:end]
    if end > len(text) or text[max(start - 1, 0) : start].strip() or text[end : end + 1].strip():
        return False
    # The last sentence of a video need not end with a mark.
    ended = _SENTENCE_END.search(piece) or not text[end:].strip()
    return bool(ended) and piece != "" and piece == (piece.strip() if start else piece.rstrip())
