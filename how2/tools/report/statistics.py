"""The size of the dataset: the paper's Table 1, word counts, and what each split has."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from msgspec import field

from how2.processing.recognition.machine_text import MACHINE
from how2.processing.text.writing import words_to_count
from how2.records import SPLITS, Tally
from how2.tools.report.charts import Spread
from how2.tools.report.outcomes import WAITING, VideoOutcome
from how2.workdir.catalog import SentenceEntry, VideoEntry
from how2.workdir.columns import Column

_NO_SPLIT = "no split yet"
_MODALITIES: dict[str, Callable[[VideoEntry, SentenceEntry], object]] = {
    "Text": lambda _, entry: entry.sentence.text,
    "Machine text": lambda _, entry: entry.sentence.origin == MACHINE and not entry.sentence.written,
    "Times": lambda _, entry: entry.span,
    "Word times": lambda _, entry: entry.alignment and entry.alignment.words,
    "Audio clip": lambda _, entry: entry.clip,
    "Video clip": lambda _, entry: entry.clip and entry.clip.video,
    "Speech features": lambda _, entry: entry.matrix,
    "Visual features": lambda video, _: video.features.visual,
    "Translation": lambda _, entry: entry.translations,
    "Summary": lambda video, _: video.video.summary,
}


class SplitStatistics(Tally):
    """The size of one split."""

    words: int = 0
    # How many of the sentences have each modality.
    having: Counter[str] = field(default_factory=Counter)
    # By language: how many sentences there are, and how often each word occurs.
    texts: Counter[str] = field(default_factory=Counter)
    vocabulary: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def mean_seconds(self) -> float | None:
        """The mean length of the sentences that have times."""
        return self.seconds / self.having["Times"] if self.having["Times"] else None

    @property
    def mean_words(self) -> float | None:
        """The mean number of words in the sentences that have text."""
        return self.words / self.having["Text"] if self.having["Text"] else None


class Statistics:
    """Adds up the sizes, words and columns of all videos."""

    modalities = tuple(_MODALITIES)

    def __init__(self, language: str, columns: Iterable[Column]) -> None:
        self.total = SplitStatistics()
        self.spreads = {column.name: Spread(column) for column in columns}
        self._language = language
        self._splits: dict[str, SplitStatistics] = defaultdict(SplitStatistics)

    @property
    def splits(self) -> dict[str, SplitStatistics]:
        """Each split's size, in the usual order."""
        order = (*SPLITS, _NO_SPLIT, *self._splits)
        return {name: self._splits[name] for name in order if name in self._splits}

    def add(self, outcome: VideoOutcome) -> None:
        """Count one video."""
        for entry, loss in outcome.sentences:
            for name, spread in self.spreads.items():
                spread.add(entry.columns[name], loss not in (None, WAITING))
        if not (outcome.counted or outcome.split):
            return
        sizes = self.total, self._splits[outcome.split or _NO_SPLIT]
        for entry in outcome.counted:
            having = [name for name, has in _MODALITIES.items() if has(outcome.entry, entry)]
            texts = {self._language: entry.text} | entry.translations
            words = {language: _words(text) for language, text in texts.items() if text}
            for size in sizes:
                size.having.update(having)
                size.words += len(words.get(self._language, ()))
                for language, found in words.items():
                    size.texts[language] += 1
                    size.vocabulary[language].update(found)
        for size in sizes:
            size.add(1, len(outcome.counted), sum(each.duration or 0 for each in outcome.counted))


def _words(text: str) -> list[str]:
    """Return a text's words in lower case, and without the punctuation around them."""
    return list(filter(None, map(_bare, words_to_count(text))))


@lru_cache(maxsize=200_000)
def _bare(written: str) -> str:
    punctuation = "".join(each for each in written if unicodedata.category(each)[0] in "PS")
    return written.strip(punctuation).lower().replace("’", "'")
