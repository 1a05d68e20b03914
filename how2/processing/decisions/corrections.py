"""Putting people's corrections into a video's sentences."""

from collections.abc import Sequence

from msgspec.structs import replace

from how2.common.errors import Flag
from how2.processing.decisions.quotes import VideoText
from how2.processing.decisions.store import Decision
from how2.records import Sentence


def correct(
    sentences: Sequence[Sentence], decisions: Sequence[Decision]
) -> tuple[list[Sentence], list[Flag]]:
    """Return the sentences with their right texts, and a flag for the corrections that fit none of them."""
    text = VideoText(sentences)
    quotes = [each.quote or text.quote(each.entry.id, each.entry.quoted) for each in decisions]
    pairs = list(zip(quotes, decisions, strict=True))
    texts, lost = text.corrected([(quote, str(each.entry.correction)) for quote, each in pairs if quote])
    corrected, flags = [], []
    for sentence, right in zip(sentences, texts, strict=True):
        if right.split() == (sentence.text or "").split():
            corrected.append(sentence)
        elif right:
            # What a recogniser thought of the text, and what the subtitles hid in it, no longer count.
            corrected.append(
                replace(sentence, text=right, written=sentence.text, confidence=None, incomplete=False)
            )
    if unused := [each.entry.id for quote, each in pairs if quote is None or quote in lost]:
        detail = f"No sentence fits the correction of {', '.join(unused)}."
        flags.append(
            Flag("correction_not_found", f"{detail} The id is unknown, or the text has changed since.")
        )
    return corrected, flags
