"""Putting people's corrections into a video's sentences."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from how2.common.errors import Flag
from how2.processing.decisions.quotes import VideoText
from how2.processing.decisions.store import Decision
from how2.records import Sentence


def correct(sentences: Sequence[Sentence], decisions: Sequence[Decision]) -> Iterator[Sentence | Flag]:
    """Yield the sentences with their right texts, and a flag for the corrections that fit none of them."""
    text = VideoText(sentences)
    quotes = [each.quote or text.quote(each.entry.id, each.entry.quoted) for each in decisions]
    pairs = list(zip(quotes, decisions, strict=True))
    texts, lost = text.corrected([(quote, str(each.entry.correction)) for quote, each in pairs if quote])
    for sentence, right in zip(sentences, texts, strict=True):
        if right.split() == (sentence.text or "").split():
            yield sentence
        elif right:
            yield replace(sentence, text=right, written=sentence.text)
    if unused := [each.entry.id for quote, each in pairs if quote is None or quote in lost]:
        detail = f"No sentence fits the correction of {', '.join(unused)}."
        yield Flag("correction_not_found", f"{detail} The id is unknown, or the text has changed since.")
