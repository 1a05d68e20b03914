"""How2's English. The release has none: it gives each sentence's place in its video's subtitles."""

import hashlib
import re
from pathlib import Path

from how2.common.errors import How2Error, Unusable
from how2.common.files import decode_text
from how2.processing.text.subtitles import read_subtitles

_CUE = re.compile(r"^[^\n]*-->[^\n]*((?:\n(?![^\n]*-->)[^\n]+)*)", re.MULTILINE)
_TAG = re.compile(r"<[^>\n]*>")
_SENTENCE_END = re.compile(r"""[.?!]["'”’)\]]*$""")


def transcript(vtt: str) -> str:
    """Return the one string that the offsets index. Every quirk here is the release's."""
    cues = (_TAG.sub("", lines[1:]).replace("\n ", " ").replace("\n", " ") for lines in _CUE.findall(vtt))
    return " ".join(cues).replace("  ", " ")


def cut_subtitles(
    path: Path, ids: list[str], offsets: dict[str, tuple[int, int]], sha1: str | None
) -> tuple[dict[str, str], bool]:
    """Return each sentence's text by its id, and whether the subtitle file has the official `sha1`."""
    # For its limits and its diagnoses alone: the offsets need the raw text.
    read_subtitles(path)
    data = path.read_bytes()
    try:
        text = transcript(decode_text(data, path.name))
    except How2Error as error:
        raise Unusable("unreadable_subtitles", str(error)) from error
    parts = {name: _parts(name) for name in ids}
    if not all(part in offsets for each in parts.values() for part in each):
        raise Unusable(
            "no_offsets", "The release's offsets are needed to cut the subtitles, and are not at hand."
        )
    original = hashlib.sha1(data).hexdigest() == sha1
    spans = {name: [offsets[part] for part in each] for name, each in parts.items()}
    if not original and not all(_is_whole_sentence(text, *span) for each in spans.values() for span in each):
        detail = (
            f"{path.name} has changed since 2018, and the official offsets no longer cut it into sentences."
        )
        raise Unusable("subtitles_changed", detail)
    sentences = {name: " ".join(text[start:end] for start, end in each) for name, each in spans.items()}
    return sentences, original


def _parts(sentence_id: str) -> list[str]:
    """Return the ids that an id joins: `abcdefghijk_3_4` is sentences 3 and 4."""
    return [f"{sentence_id[:11]}_{number}" for number in sentence_id[12:].split("_")]


def _is_whole_sentence(text: str, start: int, end: int) -> bool:
    piece = text[start:end]
    if end > len(text) or text[max(start - 1, 0) : start].strip() or text[end : end + 1].strip():
        return False
    # The last sentence of a video need not end with a mark.
    ended = _SENTENCE_END.search(piece) or not text[end:].strip()
    return bool(ended) and piece != "" and piece == (piece.strip() if start else piece.rstrip())
