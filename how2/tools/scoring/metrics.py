"""The three metrics. Each is a function of per-line statistics that add up, so resampling is cheap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein
from sacrebleu.metrics.bleu import BLEU

from how2.common.errors import How2Error

Statistics = NDArray[np.float64]
Details = dict[str, int | str]

ROUGE_BETA = 1.2


@dataclass(frozen=True)
class LineStatistics:
    """A row of statistics per line, and the function from any sum of rows to a score in percent."""

    rows: Statistics
    percent: Callable[[Statistics], float]
    details: Details

    @property
    def score(self) -> float:
        """Return the score of all lines, in percent."""
        return float(self.percent(self.rows.sum(axis=0)))


@dataclass(frozen=True)
class Metric:
    """A metric's name, and the function from references and hypotheses to its statistics."""

    label: str
    statistics: Callable[[Sequence[str], Sequence[str]], LineStatistics]
    higher_is_better: bool = True


def _wer(references: Sequence[str], hypotheses: Sequence[str]) -> LineStatistics:
    rows = np.array(
        [
            (Levenshtein.distance(reference.split(), hypothesis.split()), len(reference.split()))
            for reference, hypothesis in zip(references, hypotheses, strict=True)
        ],
        float,
    )
    errors, words = map(int, rows.sum(axis=0))
    if not words:
        raise How2Error("The references hold no words, so there is no word error rate.")
    return LineStatistics(
        rows, lambda total: 100 * total[0] / max(total[1], 1), {"errors": errors, "words": words}
    )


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
    rows = np.array(
        [
            (_subsequence_f_score(reference.split(), hypothesis.split()), 1)
            for reference, hypothesis in zip(references, hypotheses, strict=True)
        ],
        float,
    )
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
