"""The default aligner on what subtitles are really like."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import how2
from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.result import AlignerOptions
from how2.records import Sentence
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


def cued(talk, offset=0.0, drift=0.0):
    return [(row.text, *((np.array(row.span) - offset) / (1 + drift))) for row in talk.rows]


@pytest.mark.parametrize(("offset", "drift"), [(0, 0), (-6.5, 0), (3, 0.04), (-3600, 0)])
def test_a_cue_offset_and_drift_are_found_and_move_no_word(talk, offset, drift):
    result = how2.align(talk.samples, cued(talk, offset, drift))
    assert spans(result.sentences) == pytest.approx(true_spans(talk.rows), abs=0.1)
    assert result.drift == pytest.approx(drift, abs=0.002)
    middle = (27 - offset) / (1 + drift)
    assert middle * (1 + result.drift) + result.offset == pytest.approx(27, abs=0.05)


@pytest.mark.parametrize("offset", [0, 20])
@pytest.mark.parametrize("saying", [0, 1])
def test_the_cues_tell_a_sentence_from_the_same_words_in_speech_that_has_no_text(talk, offset, saying):
    """The talk says "every morning" twice more after its fifth sentence, and one of the two has a cue."""
    cut_at, words = talk.rows[4].span[1] + 0.3, clip(talk, talk.rows[4].word_span[1], talk.rows[4].span[1])
    extra, length = np.concatenate([silence(0.3), words, silence(0.3)]), len(words) / RATE
    samples = np.concatenate([clip(talk, 0, cut_at), extra, extra, clip(talk, cut_at, 60)])
    start = cut_at + 0.3 + saying * len(extra) / RATE
    cues = cued(talk, offset)[:5] + cued(talk, offset - 2 * len(extra) / RATE)[5:]
    cues.insert(5, ("Every morning.", start - offset, start + length - offset))
    found = spans(how2.align(samples, cues).sentences)
    assert found[5] == pytest.approx([start, start + length], abs=0.1)


@pytest.mark.parametrize("error", [-10, -1, 0.5, 2, 10])
def test_one_mistimed_cue_among_exact_ones_moves_no_word(talk, error):
    cues = cued(talk)
    cues[5] = cued(talk, error)[5]
    result = how2.align(talk.samples, cues)
    assert times(result) == pytest.approx(times(how2.align(talk.samples, cued(talk))), abs=0.05, nan_ok=True)
    assert result.sentences[5].score > 0.5


def test_speech_that_the_text_leaves_out_is_passed_over(talk):
    rows = [talk.rows[2], talk.rows[9]]
    result = how2.align(talk.samples, [row.text for row in rows])
    assert spans(result.sentences) == pytest.approx(true_spans(rows), abs=0.1)


def test_a_long_run_of_unspoken_text_is_passed_over(talk):
    result = how2.align(talk.samples, talk.texts[:3] + UNSPOKEN * 12 + talk.texts[3:])
    kept = [each for each in result.sentences if each.score >= 0.5]
    assert spans(kept) == pytest.approx(true_spans(talk.rows), abs=0.1)


def test_a_preview_of_the_end_does_not_lose_the_beginning(talk):
    preview = np.concatenate([clip(talk, talk.rows[8].span[0], 54), silence(30)])
    result = how2.align(np.concatenate([preview, talk.samples]), talk.texts)
    assert spans(result.sentences) - len(preview) / RATE == pytest.approx(true_spans(talk.rows), abs=0.1)


def test_subtitles_may_outlast_the_media(talk):
    result = how2.align(clip(talk, 0, talk.rows[2].span[1] + 0.2), cued(talk))
    assert [each.score >= 0.5 for each in result.sentences] == [True] * 3 + [False] * 9


@pytest.mark.slow
def test_a_long_silence_in_the_middle_smears_nothing(talk):
    middle = round((talk.rows[5].span[1] + 0.3) * RATE)
    result = how2.align(np.insert(talk.samples, middle, silence(300)), talk.texts)
    expected = true_spans(talk.rows) + np.repeat([0, 300], 6)[:, None]
    assert spans(result.sentences) == pytest.approx(expected, abs=0.1)


@pytest.fixture(scope="module")
def under_music(talk):
    time = np.arange(len(talk.samples)) / RATE
    notes = 220 * 2 ** (np.random.default_rng(0).integers(24, size=(3, 200)) / 12)
    music = np.sin(2 * np.pi * notes[:, (time * 2).astype(int)] * time).sum(axis=0)
    noisy = talk.samples + music * talk.samples.std() / music.std() / 10 ** (10 / 20)
    return how2.align(noisy / 2**15, talk.texts).sentences


def test_words_are_found_under_music(talk, under_music):
    # The next test has the last sentence's end.
    assert np.mean(abs(spans(under_music) - true_spans(talk.rows)).ravel()[:-1]) < 0.06
    assert min(each.score for each in under_music[:-1]) > 0.5


def test_words_after_an_unheard_one_are_found_under_music(talk, under_music):
    # The last sentence is "We named the tool Qx just for fun.", and "Qx" is not said as it is written.
    assert np.mean(abs(spans(under_music) - true_spans(talk.rows))) < 0.06


def test_a_quiet_recording_gives_the_same_times(talk):
    loud, quiet = (times(how2.align(talk.samples // scale, talk.texts)) for scale in (1, 30))
    assert np.nanmean(abs(loud - quiet)) < 0.01


def test_notes_and_labels_get_no_times_and_cost_no_score(talk):
    samples = clip(talk, 0, 5.5)
    marked = how2.align(samples, f"NARRATOR: [engine starts] {talk.texts[0]} (laughs) ♪")
    untimed = [word.text for word in marked.words if word.start is None]
    assert untimed == ["NARRATOR:", "[engine", "starts]", "(laughs)", "♪"]
    assert marked.score == pytest.approx(how2.align(samples, talk.texts[0]).score, abs=0.06)


def test_the_score_falls_as_the_text_strays(talk):
    texts = [
        talk.texts[0],
        "The new bicycle costs $43,000 before tax.",
        "The old bicycle weighs nine tons.",
    ]
    right, partly, wrong = (how2.align(clip(talk, 0, 5.5), text).score for text in texts)
    assert right > 0.9 > partly > wrong


@pytest.mark.slow
def test_a_lexicon_teaches_a_word(talk, tmp_path):
    row, lexicon = talk.rows[-1], tmp_path / "lexicon.txt"
    lexicon.write_text("QX  M AA1 R M AH0 L EY2 D S AE1 N D W IH0 CH\n")
    assert hard_word_span(how2.align(talk.samples, talk.texts).sentences[-1], row) == (None, None)
    taught = how2.align(talk.samples, talk.texts, lexicon=lexicon).sentences[-1]
    assert hard_word_span(taught, row) == pytest.approx(row.word_span, abs=0.1)


def test_clips_are_padded_and_share_a_short_pause(talk):
    sentences = [Sentence(id="", video_id="", text=text) for text in talk.texts[:2]]
    first, second = load_aligner(AlignerOptions(padding=0.4)).align([talk.samples], sentences).sentences
    assert first.start == pytest.approx(first.words[0].start - 0.4, abs=0.002)
    assert (
        first.end
        == second.start
        == pytest.approx((talk.rows[0].span[1] + talk.rows[1].span[0]) / 2, abs=0.05)
    )


@pytest.mark.slow
def test_the_result_is_the_same_however_the_audio_arrives(talk):
    blocks = np.split(talk.samples, np.sort(np.random.default_rng(0).integers(len(talk.samples), size=300)))
    result = load_aligner(AlignerOptions()).align(
        blocks, [Sentence(id="", video_id="", text=text) for text in talk.texts]
    )
    assert result == how2.align(talk.samples, talk.texts)


@pytest.mark.slow
@given(data=st.data(), start=st.floats(0, 50), length=st.floats(0, 20))
def test_any_text_and_cues_give_a_well_formed_result(talk, data, start, length):
    hard = st.text("0123456789$%°/:.,-'()[]&é½xA ", max_size=15)
    text = st.one_of(st.sampled_from(talk.texts + UNSPOKEN), hard, st.text(max_size=10))
    time = st.one_of(st.floats(-5, 30), st.sampled_from([np.nan, 1e9]))
    sentences = data.draw(st.lists(st.one_of(text, st.tuples(text, time, time)), max_size=2 + int(length)))
    samples = clip(talk, start, start + length)
    texts = [each if isinstance(each, str) else each[0] for each in sentences]
    assert_well_formed(how2.align(samples, sentences), texts, len(samples) / RATE)
