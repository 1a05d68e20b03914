"""Compute a score with its bootstrap confidence interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from how2.common.console import counted
from how2.tools.scoring.metrics import METRICS, Details, LineStatistics, Statistics

RESAMPLES = 1_000
# Fewer videos than this say too little about how videos differ.
MIN_VIDEOS = 10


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
        units, resampled = _sum_by(statistics.rows, videos), "videos"
    return Score(
        metric, statistics.score, _interval(statistics, units), resampled, len(references), statistics.details
    )


def _sum_by(rows: Statistics, groups: Sequence[str]) -> Statistics:
    names, numbers = np.unique(groups, return_inverse=True)
    sums = np.zeros((len(names), rows.shape[1]))
    np.add.at(sums, numbers, rows)
    return sums


def _interval(statistics: LineStatistics, units: Statistics) -> tuple[float, float] | None:
    count = len(units)
    if count < 2:
        return None
    generator = np.random.default_rng(0)
    draws = (np.bincount(generator.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    low, high = np.percentile([statistics.percent(times @ units) for times in draws], [2.5, 97.5])
    return float(low), float(high)
