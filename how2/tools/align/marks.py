"""Gather every word of a recording's transcript, timed or not, and say what is doubtful."""

from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from how2.common.errors import Unusable
from how2.processing.alignment.tokens import splitter
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.text.formats import PLAIN_SUFFIXES, TRANSCRIPT_SUFFIXES
from how2.processing.text.normalise import normalise
from how2.processing.text.subtitles import read_limited, read_subtitles
from how2.processing.text.transcripts import read_cues
from how2.records import Alignment, Word
from how2.workdir.catalog import SentenceEntry


@dataclass
class MarkedSentence:
    """A sentence with all its words, including those that its label lacks."""

    text: str
    words: list[Word]
    # Why the aligner did not keep it, or why its recording was set aside.
    reason: str | None
    speaker: str | None = None
    alignment: Alignment | None = None
    is_machine_text: bool = False
    # The words in or before it that were not taken for speech, as those of a title or of "[laughs]".
    left_out: list[str] = field(default_factory=list)

    @property
    def span(self) -> tuple[float, float] | None:
        """From the start of its first timed word to the end of its last, in seconds."""
        times = [time for word in self.words for time in (word.start, word.end) if time is not None]
        return (times[0], times[-1]) if times else None

    @property
    def unheard(self) -> list[str]:
        """Its words that have no times."""
        return [word.text for word in self.words if word.start is None]

    @property
    def status(self) -> str:
        """`ok`, or the reason for which it is doubtful."""
        if self.reason or self.unheard:
            return self.reason or "unheard_words"
        return "machine_text" if self.is_machine_text else "ok"

    @property
    def note(self) -> str:
        """What someone who checks it in Praat should know, which is empty if all is well."""
        unheard = self.span and self.unheard and f"unheard: {' '.join(self.unheard)}"
        left_out = self.left_out and f"left out: {' '.join(self.left_out)}"
        origin = self.is_machine_text and "machine text"
        return "; ".join(str(each) for each in (self.reason, origin, unheard, left_out) if each)


def marked_sentences(
    entries: list[SentenceEntry], transcript: Path | None, failure: str | None, language: str
) -> list[MarkedSentence]:
    """Return a recording's sentences in order. `failure` is the reason for which a stage set it aside."""
    text = _text_of(transcript, language) if transcript else ""
    if not entries:
        words = _untimed(text, language)
        return [MarkedSentence(" ".join(text.split()), words, failure)] if words else []
    sentences = [_marked(entry, failure, language) for entry in entries]
    # Compared as it was written, a sentence that the user has corrected shows no words left out.
    texts = [entry.sentence.written or entry.sentence.text or "" for entry in entries]
    used = [_tokens(each, language) for each in texts]
    ends, tokens = list(accumulate(map(len, used))), [token for each in used for token in each]
    names = set(_tokens(" ".join({entry.sentence.speaker or "" for entry in entries}), language))
    written = _tokens(text, language)
    changes = [each for each in Levenshtein.opcodes(written, tokens) if each.tag != "equal"]
    # A word that a hyphen broke at the end of a line has been joined.
    joined = " ".join(token for each in changes for token in tokens[each.dest_start : each.dest_end])
    for change in (each for each in changes if each.tag == "delete"):
        sentence = sentences[min(bisect_right(ends, change.dest_start), len(sentences) - 1)]
        lost = written[change.src_start : change.src_end]
        sentence.left_out += [token for token in lost if token not in names and token not in joined]
    return sentences


def _marked(entry: SentenceEntry, failure: str | None, language: str) -> MarkedSentence:
    text, row = entry.sentence.text or "", entry.alignment
    words = _untimed(text, language)
    if row and row.text and row.words:
        # A label lacks any unheard run at its edges, and begins with its speaker's name if that is spoken.
        text = text if row.text in text else f"{entry.sentence.speaker}: {text}"
        before, _, after = text.partition(row.text)
        own = [word for word in row.words if word.start is not None or _untimed(word.text, language)]
        words = [*_untimed(before, language), *own, *_untimed(after, language)]
    reason = row.reason if row else failure
    return MarkedSentence(text, words, reason, entry.speaker, row, entry.origin == MACHINE)


def _untimed(text: str, language: str) -> list[Word]:
    words = (text[start:end] for start, end, _ in splitter(language)(text))
    return [Word(word, None, None) for word in words if normalise(word, language=language)]


def _tokens(text: str, language: str) -> list[str]:
    return [word.text for word in _untimed(normalise(text, language=language), language)]


def _text_of(path: Path, language: str) -> str:
    """Return all that a transcript says, without its times and markup, or nothing if it cannot be read."""
    with suppress(Unusable):
        if path.suffix.lower() not in TRANSCRIPT_SUFFIXES:
            return "\n".join(cue.text for cue in read_subtitles(path, language).cues)
        transcript = read_cues(path, language)
        # The cues of a plain text already lack its title and headings.
        if path.suffix.lower() in PLAIN_SUFFIXES and not transcript.is_timed:
            return read_limited(path, language)
        return "\n".join(cue.text for cue in transcript.cues)
    return ""
