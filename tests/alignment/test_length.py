"""A long recording, in which every sentence comes back many times."""

import tracemalloc

import numpy as np
import pytest

from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.result import AlignerOptions
from how2.records import Sentence
from tests.alignment.checks import RATE, UNSPOKEN, spans, true_spans


@pytest.mark.slow
def test_three_hours_without_times_are_placed_as_one_minute_is_and_in_little_memory(talk):
    """Half way through come ten minutes of noise, and sentences that nobody says."""
    seconds = len(talk.samples) / RATE
    half = round(1.5 * 3600 / seconds)
    noise = np.random.default_rng(0).normal(0, 300, 60 * RATE).astype(np.int16)
    texts = [*talk.texts * half, *UNSPOKEN[:2], *talk.texts * half]
    aligner, sentences = (
        load_aligner(AlignerOptions()),
        [Sentence(id="", video_id="", text=each) for each in texts],
    )
    tracemalloc.start()
    found = aligner.align(
        [*[talk.samples] * half, *[noise] * 10, *[talk.samples] * half], sentences
    ).sentences
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    each_side = half * len(talk.texts)
    starts = [repeat * seconds + 600 * (repeat >= half) for repeat in range(2 * half)]
    expected = np.vstack([true_spans(talk.rows) + start for start in starts])
    assert abs(spans(found[:each_side] + found[-each_side:]) - expected).max() < 0.12
    assert max(each.score for each in found[each_side:-each_side]) < 0.5
    assert peak < 300e6
