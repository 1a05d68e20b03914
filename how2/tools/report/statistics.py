"""The size of the dataset: the paper's Table 1, word counts, and what each split has."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from how2.processing.recognition.machine_text import MACHINE
from how2.records import SPLITS, Tally
from how2.tools.report.outcomes import WAITING, VideoOutcome, aligned_seconds
from how2.workdir.catalog import SentenceEntry, VideoEntry

_NO_SPLIT = "no split yet"
_MODALITIES: dict[str, Callable[[VideoEntry, SentenceEntry], object]] = {
    "Text": lambda _, entry: entry.sentence.text,
    "Machine text": lambda _, entry: entry.sentence.origin == MACHINE,
    "Times": lambda _, entry: entry.span,
    "Word times": lambda _, entry: entry.alignment and entry.alignment.words,
    "Audio clip": lambda _, entry: entry.clip,
    "Video clip": lambda _, entry: entry.clip and entry.clip.video,
    "Speech features": lambda _, entry: entry.matrix,
    "Visual features": lambda video, _: video.features.visual,
    "Translation": lambda _, entry: entry.translations,
    "Summary": lambda video, _: video.video.summary,
}


class SplitSize(Tally):
    """The size of one split."""

    words: int = 0
    # How many of the sentences have each modality.
    having: Counter[str] = msgspec.field(default_factory=Counter)

    @property
    def mean_seconds(self) -> float | None:
        """The mean length of the sentences that have times."""
        return self.seconds / self.having["Times"] if self.having["Times"] else None

    @property
    def mean_words(self) -> float | None:
        """The mean number of words in the sentences that have text."""
        return self.words / self.having["Text"] if self.having["Text"] else None


@dataclass
class Words:
    """How often each word of one language occurs."""

    sentences: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, words: list[str]) -> None:
        """Count one sentence's words."""
        self.sentences += 1
        self.counts.update(words)


class Statistics:
    """Adds up the sizes, words and scores of all videos."""

    modalities = tuple(_MODALITIES)

    def __init__(self, language: str) -> None:
        self.total = SplitSize()
        # By language, in all splits and in train.
        self.words: dict[str, Words] = defaultdict(Words)
        self.train_words: dict[str, Words] = defaultdict(Words)
        self.durations: list[float] = []
        self.kept_scores: list[float] = []
        self.lost_scores: list[float] = []
        self._language = language
        self._splits: dict[str, SplitSize] = defaultdict(SplitSize)

    @property
    def splits(self) -> dict[str, SplitSize]:
        """Each split's size, in the usual order."""
        return {
            name: self._splits[name] for name in (*SPLITS, _NO_SPLIT, *self._splits) if name in self._splits
        }

    def add(self, outcome: VideoOutcome) -> None:
        """Count one video."""
        for sentence in outcome.sentences:
            alignment = sentence.entry.alignment
            if alignment and alignment.score is not None:
                scores = self.kept_scores if sentence.loss in (None, WAITING) else self.lost_scores
                scores.append(alignment.score)
        kept, split = outcome.counted, outcome.split or _NO_SPLIT
        if not (kept or outcome.split):
            return
        durations = [aligned_seconds(entry) for entry in kept if entry.span]
        self.durations += durations
        words = sum(self._count_words(entry, split) for entry in kept)
        having = Counter(
            name for entry in kept for name, has in _MODALITIES.items() if has(outcome.entry, entry)
        )
        for size in (self.total, self._splits[split]):
            size.add(1, len(kept), sum(durations))
            size.words += words
            size.having += having

    def _count_words(self, entry: SentenceEntry, split: str) -> int:
        """Count the words of every language, and return how many the sentence itself has."""
        texts = {self._language: entry.text} | entry.translations
        words = {language: split_words(text) for language, text in texts.items() if text}
        for language, found in words.items():
            self.words[language].add(found)
            if split == "train":
                self.train_words[language].add(found)
        return len(words.get(self._language, ()))


def split_words(text: str) -> list[str]:
    """Return what stands between spaces, in lower case and without the punctuation around it."""
    return list(filter(None, map(_bare, text.split())))


@lru_cache(maxsize=200_000)
def _bare(written: str) -> str:
    punctuation = "".join(each for each in written if unicodedata.category(each)[0] in "PS")
    return written.strip(punctuation).lower().replace("’", "'")
