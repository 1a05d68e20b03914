"""What users of other aligners run into, put to both of ours."""

from functools import partial

import numpy as np
import pytest

import how2
from how2.common.errors import Unusable
from tests.alignment.checks import (
    RATE,
    UNSPOKEN,
    assert_well_formed,
    clip,
    hard_word_span,
    silence,
    spans,
    times,
    true_spans,
)

TOLERANCE = {"gmm": 0.1, "ctc": 0.35}


@pytest.fixture(scope="module", params=list(TOLERANCE))
def aligner(request):
    return request.param


@pytest.fixture(scope="module")
def align(aligner):
    return partial(how2.align, aligner=aligner)


@pytest.fixture(scope="module")
def whole(align, talk):
    return align(talk.samples, talk.texts)


@pytest.fixture(scope="module")
def opening(talk):
    """The first two sentences."""
    return clip(talk, 0, talk.rows[1].span[1] + 0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "written",
    ["$43,000", "1 1/2", "350°F", "EM3985771", "7:45", "21st", "HDMI",
     "www.example.com/bread", "jalapeño", "Zorblatsky", "2.5cm"],
)  # fmt: skip
def test_a_word_that_is_not_said_as_it_is_written_is_timed(whole, talk, aligner, written):
    index = [row.word for row in talk.rows].index(written)
    sentence, row = whole.sentences[index], talk.rows[index]
    assert hard_word_span(sentence, row) == pytest.approx(row.word_span, abs=TOLERANCE[aligner])
    assert sentence.score > 0.5


def test_sentences_lie_where_they_are_spoken(whole, talk, aligner):
    assert spans(whole.sentences) == pytest.approx(true_spans(talk.rows), abs=TOLERANCE[aligner])
    assert_well_formed(whole, talk.texts, len(talk.samples) / RATE)


@pytest.mark.slow
def test_a_typo_and_a_missing_first_word_cost_nothing_else(align, talk, opening, aligner):
    result = align(opening, ["new trukc costs $43,000 before taxes.", "stir in 1 1/2 cpus of flour."])
    for sentence, row in zip(result.sentences, talk.rows, strict=False):
        assert hard_word_span(sentence, row) == pytest.approx(row.word_span, abs=TOLERANCE[aligner])
        assert sentence.score > 0.5
    # "Slowly" is not drawn into "stir".
    assert result.sentences[1].words[0].start > talk.rows[1].span[0] + 0.3


@pytest.mark.slow
def test_a_sentence_that_nobody_says_is_rejected_and_moves_nothing(align, talk, opening, aligner):
    first, unspoken, second = align(opening, [talk.texts[0], UNSPOKEN[0], talk.texts[1]]).sentences
    assert (unspoken.reason, unspoken.score) == ("not_found", 0)
    assert spans([first, second]) == pytest.approx(true_spans(talk.rows[:2]), abs=TOLERANCE[aligner])


@pytest.mark.slow
@pytest.mark.parametrize(
    "texts", [UNSPOKEN, ["O caminhão novo custa muito dinheiro.", "Misture a farinha devagar."]]
)
def test_unrelated_or_foreign_text_scores_low(align, opening, texts):
    assert max(each.score for each in align(opening, texts).sentences) < 0.3


def test_more_text_than_the_audio_can_hold_is_set_aside(align, talk):
    with pytest.raises(Unusable, match=r"16000 words cannot be spoken in 2\.0 s") as refusal:
        align(clip(talk, 0, 2), UNSPOKEN[:1] * 2000)
    assert refusal.value.reason == "too_much_text"


@pytest.mark.slow
def test_padding_leaves_word_times_unchanged(align, talk, opening):
    padded = align(np.concatenate([silence(15.007), opening, silence(5)]), talk.texts[:2])
    assert times(padded) - 15.007 == pytest.approx(times(align(opening, talk.texts[:2])), abs=0.0011)


@pytest.mark.slow
def test_words_at_the_very_edges_stay_inside_the_media(align, talk):
    start, end = talk.rows[0].span
    samples = clip(talk, start + 0.013, end - 0.037)
    result = align(samples, talk.texts[:1])
    assert not np.isnan(times(result)).any()
    assert_well_formed(result, talk.texts[:1], len(samples) / RATE)


@pytest.mark.parametrize("seconds", [0, 0.001, 0.03, 0.11, 2])
def test_silence_holds_no_words(align, seconds):
    result = align(silence(seconds), ["Hello there.", "", "[Music] ♪"])
    assert result.sentences[0].score < 0.3
    assert [each.reason for each in result.sentences[1:]] == ["no_words", "no_words"]
    assert (result.offset, result.drift) == (None, None)
