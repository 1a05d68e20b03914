import math
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from how2.common.errors import Unusable
from how2.processing.text.cues import Cue
from how2.processing.text.normalise import normalise, word_tokens
from how2.processing.text.sentences import MAX_SECONDS, MAX_WORDS, split_sentences
from how2.processing.text.transcripts import read_transcript
from tests.text.helpers import cues_of, sentences, timed

NEVER = 10 * 3600 - 1


@pytest.mark.parametrize("line", ["and keep on stirring", "And then, we stir,", "继续搅拌，不要停"])
@pytest.mark.parametrize("in_one_cue", [False, True])
def test_text_with_no_sentence_end_is_cut_within_the_bounds(line, in_one_cue):
    lines = [*[line] * 300, "done."]
    found = split_sentences([Cue(" ".join(lines), 0, 600)] if in_one_cue else cues_of(*lines), 10**6, 10**6)
    assert "".join(each.text for each in found).replace(" ", "") == "".join(lines).replace(" ", "")
    assert max(len(each.text.split()) for each in found) <= MAX_WORDS
    assert max(each.end - each.start for each in found) <= MAX_SECONDS


def test_a_slow_sentence_is_cut_at_the_bound_in_seconds():
    found = split_sentences(cues_of("Breathe in,", *["and out,"] * 20, "and rest.", seconds=10))
    assert len(found) == 3
    assert max(each.end - each.start for each in found) <= MAX_SECONDS


def test_a_giant_word_is_cut_and_nothing_is_lost():
    found = split_sentences([Cue("ab" * 10_000, 0, 3 * 3600)])
    assert "".join(each.text for each in found) == "ab" * 10_000
    assert max(len(each.text) for each in found) <= 1000
    assert max(each.end - each.start for each in found) <= MAX_SECONDS


def test_a_cue_that_outlasts_the_media_ends_with_it():
    cues = [Cue("Take the pan.", 1, 3), Cue("Heat it well.", 9, 12)]
    assert timed(split_sentences(cues, duration=10)) == [("Take the pan.", 1, 3), ("Heat it well.", 9, 10)]
    assert split_sentences([Cue("Thanks for watching.", 9, NEVER)], duration=10)[0].end == 10


def test_cues_that_start_after_the_media_keep_their_times_for_the_aligner_to_shift():
    assert timed(split_sentences([Cue("Take it.", 3601, 3603)], duration=10)) == [("Take it.", 3601, 3603)]


@pytest.mark.parametrize("speakers", [(None, None), ("Ana", "Bo")])
def test_a_cue_that_never_ends_is_timed_by_its_length(speakers):
    cues = [
        Cue("Take it. Heat it.", 0, NEVER, speaker=speakers[0]),
        Cue("Stir.", 60, 61, speaker=speakers[1]),
    ]
    assert timed(split_sentences(cues)) == [("Take it.", 0, 0.7), ("Heat it.", 0.7, 1.4), ("Stir.", 60, 61)]
    assert sentences([Cue("thanks for watching", 5, NEVER)]) == ["thanks for watching"]


SPLINTERS = st.sampled_from(
    [
        *" \n.,:;?!-—()[]<>*♪#$'\"«»。「」：।\xad\u200f\u0301\0\x01\x02\x1e",
        *[
            "\n\n",
            ". . .",
            "$.00",
            ">>",
            "[ __ ]",
            "(laughs)",
            "ANA: ",
            "- ",
            "-\n",
            "0:03",
            "[1:00:03]",
            "1 2 ",
        ],
        *["the", "Dr.", "I", "3.", "好", "ค่ะ", "שלום", "İ", "DOOR SLAMS", "Subtitles by ", "# ", "www.a.org"],
    ]
)
ODD_TEXT = st.lists(SPLINTERS | st.text(max_size=2), max_size=20).map("".join)
LANGUAGES = st.sampled_from(["en", "en", "de", "fr", "zh", "th", "hy", "tr", "xx"])


@given(st.lists(ODD_TEXT, max_size=4), LANGUAGES, st.none() | st.floats(0, 9))
@example(["$.00"], "en", None)
def test_odd_cues_give_sound_sentences(texts, language, duration):
    for each in split_sentences(cues_of(*texts), language=language, duration=duration):
        assert each.text == " ".join(each.text.split())
        assert not set(each.text) & set("\0\x01\x02")
        assert 0 <= each.start <= each.end < math.inf
        assert normalise(each.text, language=language) == normalise(each.text, language=language).strip()
        assert all(word_tokens(each.text, language=language))


@given(ODD_TEXT, LANGUAGES)
def test_an_odd_transcript_gives_sound_sentences_or_a_reason(tmp_path_factory, text, language):
    path = tmp_path_factory.getbasetemp() / "odd.txt"
    path.write_text(text, encoding="utf-8")
    with suppress(Unusable):
        for each in read_transcript(path, language=language):
            assert any(map(str.isalnum, each.text))
            assert each.start is each.end is None or 0 <= each.start <= each.end
