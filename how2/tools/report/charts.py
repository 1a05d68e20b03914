"""The bars of the page's histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_BARS = 20
_SECONDS_PER_BAR = (0.25, 0.5, 1, 2, 5, 10)


@dataclass
class Bar:
    """The kept and the lost sentences in one range."""

    label: str
    kept: int
    lost: int


@dataclass
class Histogram:
    """The bars of one chart, with its axis and its median."""

    bars: list[Bar]
    # Evenly spaced, from the left edge to the right.
    ticks: list[str]
    median: float

    @property
    def tallest(self) -> int:
        """The number of sentences in the tallest bar."""
        return max(bar.kept + bar.lost for bar in self.bars)


def duration_histogram(seconds: Sequence[float]) -> Histogram | None:
    """Return the chart of the sentences' lengths. Its last bar takes any outliers."""
    if not seconds:
        return None
    usual = np.quantile(seconds, 0.98)
    step = next((step for step in _SECONDS_PER_BAR if step * _BARS >= usual), _SECONDS_PER_BAR[-1])
    histogram = _histogram(seconds, [], step, " s")
    if max(seconds) > step * _BARS:
        histogram.bars[-1].label = f"{step * (_BARS - 1):g} s or more"
        histogram.ticks[-1] = f"{step * _BARS:g}+ s"
    return histogram


def score_histogram(kept: Sequence[float], lost: Sequence[float]) -> Histogram | None:
    """Return the chart of the alignment scores, or None if there are none."""
    return _histogram(kept, lost, 1 / _BARS, "") if kept or lost else None


def _histogram(kept: Sequence[float], lost: Sequence[float], step: float, unit: str) -> Histogram:
    def heights(values: Sequence[float]) -> list[int]:
        # Rounded first, since 0.6 / 0.05 is just under 12.
        bars = np.round(np.array(values) / step, 6).astype(int).clip(0, _BARS - 1)
        return np.bincount(bars, minlength=_BARS).tolist()

    labels = [f"{n * step:g} to {(n + 1) * step:g}{unit}" for n in range(_BARS)]
    ticks = [f"{n * step:g}{unit}" for n in range(0, _BARS + 1, _BARS // 4)]
    bars = [Bar(*each) for each in zip(labels, heights(kept), heights(lost), strict=True)]
    return Histogram(bars, ticks, float(np.median([*kept, *lost])))
