import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.processing.text.subtitles import parse_subtitles
from tests.text.writers import srt

YOUTUBE = """WEBVTT

00:00:00.000 --> 00:00:01.990 align:start position:0%
{blank}
up<00:00:00.500><c> and</c><00:00:01.000><c> down</c>

00:00:01.990 --> 00:00:02.000 align:start position:0%
up and down
{blank}

00:00:02.000 --> 00:00:03.990 align:start position:0%
up and down
up<00:00:02.500><c> and</c><00:00:03.000><c> down</c>

00:00:03.990 --> 00:00:04.000 align:start position:0%
up and down
{blank}

00:00:04.000 --> 00:00:05.000 align:start position:0%
up and down
good
"""


def said(screens):
    cues = [(text, 200 * number, 200 * number + 200) for number, text in enumerate(screens)]
    return [cue.text for cue in parse_subtitles(srt(cues)).cues]


@pytest.mark.parametrize("blank", [" ", ""])
def test_youtubes_rolling_captions_say_each_line_as_often_as_it_was_spoken(blank):
    subtitles = parse_subtitles(YOUTUBE.format(blank=blank))
    assert subtitles.automatic
    assert [cue[:2] for cue in subtitles.cues] == [("up and down", 0), ("up and down", 2), ("good", 4)]


@given(st.integers(2, 4), st.integers(4, 12))
def test_roll_up_captions_of_any_height_are_collapsed(height, count):
    lines = [f"line number {number}" for number in range(count)]
    assert said("\n".join(lines[max(0, last - height) : last]) for last in range(1, count + 1)) == lines


def test_captions_that_grow_word_by_word_are_collapsed():
    assert said(["Fold", "Fold the", "Fold the paper", "Fold the paper twice."]) == [
        "Fold",
        "the",
        "paper",
        "twice.",
    ]


@pytest.mark.parametrize(
    "screens",
    [
        ["Breathe in.", "Breathe in.", "Breathe in.", "Good."],
        ["And kick.", "And kick. And turn.", "Now rest.", "Well done."],
        ["Step left,\nstep right.", "step right.", "Stop."],
    ],
)
def test_real_repetitions_stay(screens):
    assert said(screens) == screens
