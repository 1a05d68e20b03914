"""A long recording, in which every sentence comes back many times."""

import tracemalloc

import numpy as np
import pytest

from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.result import AlignerOptions
from how2.records import Sentence
from tests.alignment.checks import RATE, spans, true_spans


def test_a_long_recording_keeps_its_place_in_little_memory(talk):
    aligner, peaks = load_aligner(AlignerOptions()), {}
    for repeats in (1, 3, 15):
        tracemalloc.start()
        result = aligner.align(
            [talk.samples] * repeats,
            [Sentence(id="", video_id="", text=text) for text in talk.texts * repeats],
        )
        peaks[repeats] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    seconds = len(talk.samples) / RATE
    expected = np.vstack([true_spans(talk.rows) + repeat * seconds for repeat in range(15)])
    assert spans(result.sentences) == pytest.approx(expected, abs=0.12)
    growth_in_three_hours = (peaks[15] - peaks[3]) / (12 * seconds) * 3 * 3600
    assert growth_in_three_hours < 400e6
