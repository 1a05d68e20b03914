"""Compute WER, BLEU or ROUGE-L with a bootstrap confidence interval.

Each is a function of per-line statistics that add up, so resampling is cheap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein
from sacrebleu.metrics.bleu import BLEU

from how2.common.console import counted
from how2.common.errors import How2Error

Statistics = NDArray[np.float64]
Details = dict[str, int | str]

ROUGE_BETA = 1.2
RESAMPLES = 1_000
# With this many videos, the bootstrap resamples whole videos in place of lines.
MIN_VIDEOS = 10


class LineStatistics(NamedTuple):
    """A row of statistics per line, and the function from any sum of rows to a score in percent."""

    rows: Statistics
    percent: Callable[[Statistics], float]
    details: Details

    @property
    def score(self) -> float:
        """Return the score of all lines, in percent."""
        return float(self.percent(self.rows.sum(axis=0)))


class Metric(NamedTuple):
    """A metric's name, and the function from references and hypotheses to its statistics."""

    label: str
    statistics: Callable[[Sequence[str], Sequence[str]], LineStatistics]
    higher_is_better: bool = True


def _wer(references: Sequence[str], hypotheses: Sequence[str]) -> LineStatistics:
    pairs = zip(map(str.split, references), map(str.split, hypotheses), strict=True)
    rows = np.array([(Levenshtein.distance(said, found), len(said)) for said, found in pairs], float)
    errors, words = map(int, rows.sum(axis=0))
    if not words:
        raise How2Error("The references hold no words, so there is no word error rate.")
    details: Details = {"errors": errors, "words": words}
    return LineStatistics(rows, lambda total: 100 * total[0] / max(total[1], 1), details)


def _bleu(references: Sequence[str], hypotheses: Sequence[str]) -> LineStatistics:
    bleu = BLEU()
    pairs = zip(references, hypotheses, strict=True)
    lines = (bleu.corpus_score([hypothesis], [[reference]]) for reference, hypothesis in pairs)
    rows = np.array([(line.sys_len, line.ref_len, *line.counts, *line.totals) for line in lines], float)

    def percent(total: Statistics) -> float:
        length, reference_length, *ngrams = map(int, total)
        matched, found = ngrams[: bleu.max_ngram_order], ngrams[bleu.max_ngram_order :]
        return BLEU.compute_bleu(matched, found, length, reference_length, bleu.smooth_method).score

    return LineStatistics(rows, percent, {"signature": str(bleu.get_signature())})


def _rouge_l(references: Sequence[str], hypotheses: Sequence[str]) -> LineStatistics:
    pairs = zip(map(str.split, references), map(str.split, hypotheses), strict=True)
    rows = np.array([(_subsequence_f_score(*pair), 1) for pair in pairs], float)
    return LineStatistics(rows, lambda total: 100 * total[0] / total[1], {})


def _subsequence_f_score(reference: list[str], hypothesis: list[str]) -> float:
    common = LCSseq.similarity(reference, hypothesis)
    if not common:
        return 0.0
    precision, recall = common / len(hypothesis), common / len(reference)
    return (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision)


METRICS = {
    "wer": Metric("WER", _wer, higher_is_better=False),
    "bleu": Metric("BLEU", _bleu),
    "rouge-l": Metric("ROUGE-L", _rouge_l),
}


@dataclass(frozen=True)
class Score:
    """A corpus-level score, in percent."""

    metric: str
    score: float
    # The 95% interval, or None for a single line.
    interval: tuple[float, float] | None
    # What was resampled for the interval: "videos" or "lines".
    resampled: str
    lines: int
    details: Details

    def __str__(self) -> str:
        notes = [counted(self.lines, "line")]
        if self.interval:
            notes.insert(0, f"95% interval {self.interval[0]:.1f} to {self.interval[1]:.1f}")
        notes += [f"{name} {value}" for name, value in self.details.items()]
        return f"{METRICS[self.metric].label} {self.score:.1f} ({'; '.join(notes)})"


def score_texts(
    metric: str, references: Sequence[str], hypotheses: Sequence[str], videos: Sequence[str] | None = None
) -> Score:
    """Score parallel lines. Errors cluster by speaker and topic, so name each line's video if it is known."""
    statistics = METRICS[metric].statistics(references, hypotheses)
    units, resampled = statistics.rows, "lines"
    if videos is not None and len(set(videos)) >= MIN_VIDEOS:
        names, numbers = np.unique(videos, return_inverse=True)
        units, resampled = np.zeros((len(names), units.shape[1])), "videos"
        np.add.at(units, numbers, statistics.rows)
    interval = _interval(statistics, units)
    return Score(metric, statistics.score, interval, resampled, len(references), statistics.details)


def _interval(statistics: LineStatistics, units: Statistics) -> tuple[float, float] | None:
    count = len(units)
    if count < 2:
        return None
    generator = np.random.default_rng(0)
    draws = (np.bincount(generator.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    low, high = np.percentile([statistics.percent(times @ units) for times in draws], [2.5, 97.5])
    return float(low), float(high)
