"""The spread of each column over the kept and the lost sentences, as the bars of a chart."""

import math
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from how2.workdir.columns import Column

_BARS = 20
# The share of a column's values that may lie beyond each end of its histogram.
_OUTLIER_SHARE = 0.02
_MAX_CATEGORIES_SHOWN = 6
# A column of ids or of sentences has as many values as rows, so only this many are counted.
_MAX_CATEGORIES_COUNTED = 10_000


@dataclass
class Bar:
    """The kept and the lost sentences in one range, or with one value."""

    label: str
    kept: int
    lost: int

    @property
    def total(self) -> int:
        """The number of its sentences, kept or lost."""
        return self.kept + self.lost


@dataclass
class Histogram:
    """The bars of a numeric column, from `low` to `high`. The outer bars take any outliers."""

    bars: list[Bar]
    low: float
    high: float
    # Evenly spaced, from the left edge to the right.
    ticks: list[str]


class Spread:
    """Collects one column's values."""

    def __init__(self, column: Column) -> None:
        self.column = column
        # How many sentences have a value.
        self.count = 0
        # Each pair is for the kept sentences, and then for the lost.
        self._numbers = array("d"), array("d")
        self._categories: tuple[Counter[str], Counter[str]] = Counter(), Counter()

    def add(self, value: Any, is_lost: bool) -> None:
        """Count one sentence's value."""
        if value is None:
            return
        self.count += 1
        if self.column.type in (int, float):
            self._numbers[is_lost].append(value)
            return
        counts, label = self._categories[is_lost], str(value)
        if label in counts or len(counts) < _MAX_CATEGORIES_COUNTED:
            counts[label] += 1

    def median(self) -> float:
        """Return the median of the kept sentences' numbers, or of the others' if none is kept."""
        return float(np.median(self._numbers[0] or self._numbers[1]))

    def histogram(self) -> Histogram | None:
        """Return the histogram of a numeric column that has values, and else None."""
        return histogram(*self._numbers, whole=self.column.type is int) if any(self._numbers) else None

    def commonest(self) -> list[Bar]:
        """Return the bars of any other column's commonest values, or none if most values occur once."""
        kept, lost = self._categories
        counts = kept + lost
        if len(counts) > _MAX_CATEGORIES_SHOWN and 2 * len(counts) > counts.total():
            return []
        return [
            Bar(label, kept[label], lost[label]) for label, _ in counts.most_common(_MAX_CATEGORIES_SHOWN)
        ]


def histogram(kept: Sequence[float], lost: Sequence[float], whole: bool = False) -> Histogram:
    """Return bars of a round width that start at 0, or lower if the numbers do. They may be `whole`."""
    values = np.concatenate([kept, lost])
    first, last = np.quantile(values, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest").tolist()
    if first == last == 0:
        # In a column such as `clipping`, the few values that are not 0 are all that there is to see.
        first, last = float(values.min()), float(values.max()) or 1
    first = min(first, 0)
    # Below zero, one bar may be lost to rounding the left edge down.
    bars_needed = _BARS - 1 if whole or first else _BARS
    step = _round_up(last / bars_needed - first / bars_needed, whole)
    low = math.floor(first / step) * step
    edges = [low + n * step for n in range(_BARS + 1)]

    def heights(numbers: Sequence[float]) -> list[int]:
        # Rounded first, since 0.6 / 0.05 is just under 12.
        bars = np.round((np.asarray(numbers) - low) / step, 6).clip(0, _BARS - 1).astype(int)
        return np.bincount(bars, minlength=_BARS).tolist()

    labels = [f"{edge:g}" if whole and step == 1 else f"{edge:g} to {edge + step:g}" for edge in edges[:-1]]
    ticks = [f"{edge:g}" for edge in edges[:: _BARS // 4]]
    if values.min() < low:
        labels[0] = f"under {edges[1]:g}"
    if values.max() > edges[-1] or (whole and values.max() == edges[-1]):
        labels[-1], ticks[-1] = f"{edges[-2]:g} or more", f"{edges[-1]:g}+"
    bars = [Bar(*each) for each in zip(labels, heights(kept), heights(lost), strict=True)]
    return Histogram(bars, low, edges[-1], ticks)


def _round_up(width: float, whole: bool) -> float:
    """Return the least of 1, 2, 2.5 or 5 times a power of ten that is at least `width`."""
    if width <= (1 if whole else 0):
        return 1
    power = 10.0 ** math.floor(math.log10(width))
    return next(n * power for n in (1, 2, 5 if whole else 2.5, 5, 10) if n * power >= width)
