"""Lay a recording's sentences out as MFA's tiers: `words` and `phones`, a pair for each speaker.

A word that is not heard has no times, yet every interval needs some. So it is put in square brackets and gets
a sliver, far shorter than any speech, after the word before it. A third tier, `doubtful`, is there only if
there is something to check.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from how2.processing.text.normalise import normalise
from how2.records import Word, channel_letter
from how2.tools.align.marks import MarkedSentence
from how2.tools.export.items import Interval
from how2.tools.export.textgrid import Tier, without_overlaps

_SLIVER_SECONDS = 0.0001
# MFA's phone for a word that it cannot pronounce.
_NO_PHONES = "spn"


def speaker_tiers(sentences: list[MarkedSentence], duration: float, language: str) -> dict[str, Tier]:
    """Return the tiers by name. With several speakers, those are as in `Ann - words`."""
    by_speaker = defaultdict(list)
    for sentence in sentences:
        by_speaker[speaker_of(sentence) or "unknown"].append(sentence)
    # One name on two channels may talk over itself.
    groups = {
        name if number == 1 else f"{name} {number}": group
        for name, own in by_speaker.items()
        for number, group in enumerate(without_overlaps(own, lambda each: each.span), 1)
    }
    return {
        f"{name} - {kind}" if len(groups) > 1 else kind: tier
        for name, group in groups.items()
        for kind, tier in _tiers(group, duration, language).items()
    }


def speaker_of(sentence: MarkedSentence) -> str | None:
    """Return the name that the text gives to a sentence's speaker, or else the letter of their channel."""
    channel = sentence.alignment.audio_channel if sentence.alignment else None
    return sentence.speaker or (None if channel is None else channel_letter(channel))


def _tiers(sentences: list[MarkedSentence], duration: float, language: str) -> dict[str, Tier]:
    words = [word for sentence in sentences for word in sentence.words]
    tiers: dict[str, Tier] = {"words": [], "phones": []}
    for word, (start, end) in zip(words, _spans(words, duration), strict=True):
        # A sign such as "&" is a word if it is read out.
        label = normalise(word.text, language=language) or word.text
        tiers["words"].append(Interval(start, end, f"[{label}]" if word.start is None else label))
        tiers["phones"] += _phones(word, start, end)
    notes = list(_notes(sentences, tiers["words"], duration))
    return tiers | ({"doubtful": notes} if notes else {})


def _phones(word: Word, start: float, end: float) -> Tier:
    """Return a word's phones such that they fill its interval."""
    labels = [phone.text for phone in word.phones] or [_NO_PHONES]
    edges = [start, *(min(max(phone.start, start), end) for phone in word.phones[1:]), end]
    return list(map(Interval, edges, edges[1:], labels))


def _spans(words: list[Word], duration: float) -> list[tuple[float, float]]:
    """Return the words' times in order. Where there is no pause for a sliver, a neighbour makes room."""
    sliver = min(_SLIVER_SECONDS, duration / (len(words) + 1))
    spans, reached = [], 0.0
    for word in words:
        start = max(word.start or 0.0, reached)
        reached = max(word.end or 0.0, start + sliver)
        spans.append((start, reached))
    limit = duration
    for number, (start, end) in reversed(list(enumerate(spans))):
        end = min(end, limit)
        limit = min(start, end - sliver)
        spans[number] = limit, end
    return spans


def _notes(sentences: list[MarkedSentence], words: Tier, duration: float) -> Iterator[Interval]:
    """Yield each doubtful sentence's note over its words, or if it has no times over the pause after them."""
    intervals, following = iter(words), 0
    for sentence in sentences:
        own = list(islice(intervals, len(sentence.words)))
        following += len(own)
        if own and sentence.note:
            pause_end = words[following].start if following < len(words) else duration
            yield Interval(own[0].start, own[-1].end if sentence.span else pause_end, sentence.note)
