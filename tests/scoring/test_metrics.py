import jiwer
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from how2.common.errors import How2Error
from how2.tools.scoring.scores import score_texts

words = st.sampled_from(["a", "the", "green", "Green", "bunker,", "não", "it's", "."])
line_pairs = st.lists(
    st.tuples(st.lists(words, min_size=1).map(" ".join), st.lists(words).map(" ".join)),
    min_size=1,
    max_size=6,
)


@given(line_pairs)
def test_wer_is_jiwers(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    assert score_texts("wer", references, hypotheses).score == pytest.approx(
        100 * jiwer.wer(references, hypotheses)
    )


@pytest.mark.slow
@given(line_pairs)
def test_bleu_is_sacrebleus(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    bleu = sacrebleu.BLEU()
    result = score_texts("bleu", references, hypotheses)
    assert result.score == pytest.approx(bleu.corpus_score(hypotheses, [references]).score)
    assert result.details["signature"] == str(bleu.get_signature())


def test_rouge_l_leans_to_recall_and_averages_over_lines():
    # Precision 1 and recall 1/2 give 2.44 * 0.5 / (0.5 + 1.44), and the empty hypothesis gives 0.
    assert score_texts("rouge-l", ["a b c d", "e"], ["a d", ""]).score == pytest.approx(62.887 / 2, abs=1e-3)


def test_words_against_an_empty_reference_are_insertions():
    assert score_texts("wer", ["a b", ""], ["a b", "c"]).score == 50
    with pytest.raises(How2Error, match="no words"):
        score_texts("wer", [""], ["c"])


def test_the_interval_matches_the_binomial_one():
    result = score_texts("wer", ["a"] * 400, ["a", "b"] * 200)
    assert result.interval == pytest.approx((50 - 4.9, 50 + 4.9), abs=0.6)
    assert result == score_texts("wer", ["a"] * 400, ["a", "b"] * 200)


def test_errors_that_cluster_by_video_widen_the_interval():
    videos = [str(line % 20) for line in range(400)]
    result = score_texts("wer", ["a"] * 400, ["a", "b"] * 200, videos)
    assert result.resampled == "videos"
    assert result.interval == pytest.approx((50 - 21.9, 50 + 21.9), abs=4)


def test_one_line_has_no_interval():
    assert score_texts("wer", ["a b"], ["a c"]).interval is None
