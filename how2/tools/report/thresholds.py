"""The values by which a sentence was kept or set aside, each with the threshold that the settings give it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from how2.stages.align import AlignSettings
from how2.tools.report.outcomes import FAILS_KEEP, Loss
from how2.workdir.catalog import SentenceEntry

# By the aligner's reason: the columns that it judges, each with the setting that holds its threshold.
_SETTINGS = {
    "low_score": {"score": "min_score"},
    "doubtful_text": {"score": "min_machine_score", "confidence": "min_confidence"},
    "unheard_words": {"unheard": "max_unheard"},
    "untranscribed_speech": {"untranscribed": "max_untranscribed"},
    "long_pause": {"longest_pause": "max_pause"},
    "clip_too_short": {"duration": "min_duration"},
    "clip_too_long": {"duration": "max_duration"},
}


class Judgement(NamedTuple):
    """A column by which a sentence was judged, and its threshold if it has one."""

    column: str
    threshold: float | None
    # How far the value lies on the wrong side of the threshold, from 0 if it passes to 1.
    shortfall: float = 0


class Thresholds:
    """Compares sentences with the settings of `align`, and with the condition of `--keep`."""

    def __init__(self, settings: AlignSettings, condition: str, columns: Iterable[str]) -> None:
        self._settings = settings
        words = set(re.findall(r"\w+", condition))
        self._in_condition = [name for name in columns if name in words]

    def by_column(self) -> dict[str, float]:
        """Return the first threshold that is set for each column, which its histogram marks."""
        named = [pair for columns in _SETTINGS.values() for pair in columns.items()]
        values = ((column, getattr(self._settings, name)) for column, name in reversed(named))
        return {column: value for column, value in values if value is not None}

    def judge(self, entry: SentenceEntry, loss: Loss | None) -> list[Judgement]:
        """Return the sentence's scores, and the columns behind its `loss`."""
        named = _SETTINGS["low_score" if entry.sentence.confidence is None else "doubtful_text"]
        if entry.alignment and entry.alignment.reason:
            named = named | _SETTINGS.get(entry.alignment.reason, {})
        judged = {
            column: self._compare(entry, column, setting)
            for column, setting in named.items()
            if entry.columns[column] is not None
        }
        if loss == FAILS_KEEP:
            judged |= {column: Judgement(column, None) for column in self._in_condition}
        return list(judged.values())

    def _compare(self, entry: SentenceEntry, column: str, setting: str) -> Judgement:
        value, threshold = entry.columns[column], getattr(self._settings, setting)
        if threshold is None or entry.sentence.fixed_times:
            return Judgement(column, None)
        low, high = (value, threshold) if setting.startswith("min_") else (threshold, value)
        return Judgement(column, threshold, 1 - low / high if high > max(low, 0) else 0)
