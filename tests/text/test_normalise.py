import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.processing.text.normalise import normalise, word_tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It’s a “warm-up”, OK?", "it's a warm-up ok"),
        ("Add 1/2 cup ($3.50), or 20%.", "add 1/2 cup $3.50 or 20%"),
        ("Wait...go - now…", "wait go now"),
        ("¿Esta\u0301 BEM?", "está bem"),
        ("पानी।", "पानी"),
        ("?! --", ""),
    ],
)
def test_case_and_outer_punctuation_go(text, expected):
    assert normalise(text) == expected


@given(st.text("aBé1 .,'’$%-…\"\n"))
def test_normalising_twice_changes_nothing(text):
    assert normalise(normalise(text)) == normalise(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't stop. We’re gonna win!", "do n't stop . we 're gon na win !"),
        (
            "Mr. Lee's 1,000 warm-ups cost $2.50, at 3:30.",
            "mr. lee 's 1,000 warm-ups cost $ 2.50 , at 3:30 .",
        ),
        ("I cannot (yet)...", "i can not ( yet ) ..."),
    ],
)
def test_word_tokens_follow_the_penn_treebank(text, expected):
    assert word_tokens(text) == expected.split()
