"""How2's English. The release has none: it gives each sentence's place in its video's subtitles."""

import hashlib
import re
from pathlib import Path

from how2.common.errors import Flag, How2Error, Unusable
from how2.common.files import decode_text
from how2.processing.sources.official.dossier import Dossier
from how2.records import Sentence

COPY, SUBTITLES, CHANGED_SUBTITLES, COPY_2000H = "copy", "subtitles", "changed subtitles", "2000h copy"

_CUE = re.compile(r"^[^\n]*-->[^\n]*((?:\n(?![^\n]*-->)[^\n]+)*)", re.MULTILINE)
_TAG = re.compile(r"<[^>\n]*>")
_SENTENCE_END = re.compile(r"""[.?!]["'”’)\]]*$""")


def transcript(vtt: str) -> str:
    """The one string that the offsets index. Every quirk here is the release's."""
    cues = (_TAG.sub("", lines[1:]).replace("\n ", " ").replace("\n", " ") for lines in _CUE.findall(vtt))
    return " ".join(cues).replace("  ", " ")


def official_sentences(
    video_id: str, dossier: Dossier, subtitles: Path | None
) -> tuple[list[Sentence], Flag | None]:
    """Every official sentence, with the best English there is for it, and a flag if any has none."""
    sources = {SUBTITLES: {}, COPY: dossier.english, CHANGED_SUBTITLES: {}, COPY_2000H: dossier.english_2000h}
    reason, cause = "no_text", "No copy has the text, and there are no subtitles."
    if subtitles:
        try:
            origin, sources[origin] = _sliced(dossier, subtitles)
        except Unusable as error:
            reason, cause = error.reason, error.detail
    rows = []
    for segment in dossier.segments:
        found = next((origin for origin, texts in sources.items() if segment.id in texts), None)
        portuguese = dossier.portuguese.get(segment.id)
        row = Sentence(
            id=segment.id,
            video_id=video_id,
            text=sources[found][segment.id] if found else None,
            start=segment.span[0],
            end=segment.span[1],
            official=True,
            origin=found,
            translations={"pt": portuguese} if portuguese else {},
        )
        rows.append(row)
    lost = sum(row.text is None for row in rows)
    return rows, Flag(
        reason, f"{lost} of {len(rows)} sentences lack their English. {cause}"
    ) if lost else None


def _sliced(dossier: Dossier, path: Path) -> tuple[str, dict[str, str]]:
    from how2.processing.text.subtitles import read_subtitles

    # For its limits and its diagnoses alone: the offsets need the raw text.
    read_subtitles(path)
    data = path.read_bytes()
    try:
        text = transcript(decode_text(data, path.name))
    except How2Error as error:
        raise Unusable("unreadable_subtitles", str(error)) from error
    parts = {segment.id: _parts(segment.id) for segment in dossier.segments}
    if not all(part in dossier.offsets for each in parts.values() for part in each):
        raise Unusable(
            "no_offsets", "The release's offsets are needed to cut the subtitles, and are not at hand."
        )
    original = hashlib.sha1(data).hexdigest() == dossier.subtitles_sha1
    spans = {name: [dossier.offsets[part] for part in each] for name, each in parts.items()}
    if not original and not all(_is_whole_sentence(text, *span) for each in spans.values() for span in each):
        detail = (
            f"{path.name} has changed since 2018, and the official offsets no longer cut it into sentences."
        )
        raise Unusable("subtitles_changed", detail)
    sentences = {name: " ".join(text[start:end] for start, end in each) for name, each in spans.items()}
    return SUBTITLES if original else CHANGED_SUBTITLES, sentences


def _parts(sentence_id: str) -> list[str]:
    """`abcdefghijk_3_4` is sentences 3 and 4."""
    return [f"{sentence_id[:11]}_{number}" for number in sentence_id[12:].split("_")]


def _is_whole_sentence(text: str, start: int, end: int) -> bool:
    piece = text[start:end]
    if end > len(text) or text[max(start - 1, 0) : start].strip() or text[end : end + 1].strip():
        return False
    # The last sentence of a video need not end with a mark.
    ended = _SENTENCE_END.search(piece) or not text[end:].strip()
    return bool(ended) and piece != "" and piece == (piece.strip() if start else piece.rstrip())
