"""Make each sentence's label say what is heard: no unheard run at its edge, and a name if that is spoken."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from how2.processing.alignment.aligners import WordAligner
from how2.processing.alignment.result import AlignedSentence
from how2.records import Alignment, Sentence


def label_sentences(
    load_aligner: Callable[[], WordAligner], audio: Iterable[np.ndarray], sentences: Sequence[Sentence]
) -> list[Alignment]:
    """Return a row for each sentence, not yet judged. One with fixed times keeps its times and its text."""
    rows = {sentence.id: _unaligned(sentence) for sentence in sentences}
    if not (spoken := [sentence for sentence in sentences if sentence.text]):
        return list(rows.values())
    offered = _with_doubtful_names(spoken)
    aligned, spoken_names = load_aligner().align(audio, offered), set()
    for sentence, given, result in zip(spoken, offered, aligned.sentences, strict=True):
        row = rows[sentence.id]
        if given is not sentence and not _drop_unheard_name(result, f"{sentence.speaker}:"):
            spoken_names.add(sentence.speaker)
            row.text = given.text
        row.words, row.score, row.reason = result.words, result.score, result.reason
        row.unheard, row.untranscribed = result.unheard, result.untranscribed
        row.longest_pause, row.name_is_spoken = result.longest_pause, sentence.speaker in spoken_names
        row.video_score, row.cue_offset, row.cue_drift = aligned.score, aligned.offset, aligned.drift
        if not sentence.fixed_times:
            row.start, row.end, row.words = result.start, result.end, result.words[result.label]
            row.text = _heard_text(str(row.text), result)
            row.written = None if row.text == sentence.text else sentence.text
    return list(rows.values())


def _unaligned(given: Sentence) -> Alignment:
    row = Alignment(
        id=given.id, video_id=given.video_id, text=given.text, start=None, end=None, score=None, keep=True
    )
    return replace(row, start=given.start, end=given.end, fixed_times=True) if given.fixed_times else row


def _with_doubtful_names(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return the sentences with the name put back before any speaker's only turn, as in `Flour: Two cups`."""
    turns = [next(turn) for _, turn in groupby(sentences, lambda sentence: sentence.speaker)]
    counts = Counter(first.speaker for first in turns)
    labelled = (first for first in turns if first.speaker and not first.speaker_origin)
    doubtful = {first.id for first in labelled if counts[first.speaker] == 1}
    return [
        replace(each, text=f"{each.speaker}: {each.text}")
        if each.id in doubtful and not each.fixed_times
        else each
        for each in sentences
    ]


def _drop_unheard_name(result: AlignedSentence, name: str) -> bool:
    """Take the words of the name in front out of the result if none is heard, and return whether so."""
    letters, count = len("".join(name.split())), 0
    while letters > 0:
        letters, count = letters - len(result.words[count].text), count + 1
    named = result.words[:count]
    if any(word.start is not None for word in named):
        return False
    for word in named:
        if result.unheard[:1] == [word.text]:
            result.unheard = result.unheard[1:]
    result.words, result.heard_from = result.words[count:], max(result.heard_from - count, 0)
    result.heard_to = result.heard_to and result.heard_to - count
    return True


def _heard_text(text: str, result: AlignedSentence) -> str:
    """Return the text from the first word of the result's label to the last, with its own spacing."""
    starts, end = [], 0
    for word in result.words[: result.heard_to]:
        starts.append(text.index(word.text, end))
        end = starts[-1] + len(word.text)
    return text[starts[result.heard_from] if result.heard_from else 0 : end if result.heard_to else None]
