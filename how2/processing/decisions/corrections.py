"""Putting people's corrections into a video's sentences, and saying what the aligner made of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from how2.common.console import counted, first_few
from how2.common.errors import Flag
from how2.processing.decisions.quotes import Quote, VideoText
from how2.processing.decisions.store import Decisions
from how2.records import Sentence
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir

_MAX_REJECTED_SHOWN = 10


@dataclass
class Correction:
    """A sentence's right text. Its fields go into the fingerprint of `segment`."""

    list_id: str
    sentence_id: str
    right: str
    seen: str | None
    occurrence: tuple[int, int] | None

    def __post_init__(self) -> None:
        # It is not a field, and `list_id` stands for it: a list that came before the sentences is tied only
        # after `segment` has run, which must not make `segment` run again.
        self.quote: Quote | None = None


def corrections_of(decisions: Decisions, video_id: str) -> list[Correction]:
    """Return a video's corrections, the latest last."""
    found = []
    for each in decisions.of(video_id):
        row = each.entry
        found.append(Correction(each.list_id, row.id, str(row.correction), row.quoted, row.occurrence))
        found[-1].quote = each.quote
    return found


def correct(
    sentences: Sequence[Sentence], corrections: Sequence[Correction]
) -> tuple[list[Sentence], list[Flag]]:
    """Return the sentences with their right texts, and a flag for the corrections that fit none of them."""
    text = VideoText(sentences)
    pairs = [
        (each.quote or text.quote(each.sentence_id, each.seen, each.occurrence), each) for each in corrections
    ]
    texts, lost = text.corrected([(quote, each.right) for quote, each in pairs if quote])
    corrected, flags, not_found = [], [], {None, *lost}
    for sentence, right in zip(sentences, texts, strict=True):
        if right.split() == (sentence.text or "").split():
            corrected.append(sentence)
        elif right:
            # What a recogniser thought of the text, and what the subtitles hid in it, no longer count.
            corrected.append(
                replace(sentence, text=right, written=sentence.text, confidence=None, incomplete=False)
            )
    if unused := [each.sentence_id for quote, each in pairs if quote in not_found]:
        detail = f"No sentence fits the correction of {', '.join(unused)}."
        flags.append(
            Flag("correction_not_found", f"{detail} The id is unknown, or the text has changed since.")
        )
    return corrected, flags


def rejected_after_correction(workdir: Workdir) -> str:
    """Return a message on the corrected sentences and their neighbours that the aligner rejects, or ""."""
    catalog, own, neighbours = Catalog(workdir), [], []
    for video_id in Decisions(workdir, "corrections").videos:
        entries = catalog[video_id].sentences if video_id in workdir.videos.blocks() else []
        for number, entry in enumerate(entries):
            if entry.alignment and not entry.kept:
                name = f"{entry.sentence.id} ({entry.alignment.reason})"
                if entry.sentence.written:
                    own.append(name)
                elif any(each.sentence.written for each in entries[max(number - 1, 0) : number + 2]):
                    neighbours.append(name)
    lines = [
        f"{heading}: {counted(len(names), 'sentence')}: {first_few(names, _MAX_REJECTED_SHOWN)}."
        for heading, names in (("Corrected, and rejected", own), ("Rejected beside a correction", neighbours))
        if names
    ]
    return "\n".join(
        [*lines, "  Check that each correction says what is spoken, and no more."] if lines else []
    )
