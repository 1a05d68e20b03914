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
    assert normalise(text, language="en") == expected


@given(st.text("aBé1 .,'’$%-…\"\n"))
def test_normalising_twice_changes_nothing(text):
    assert normalise(normalise(text, language="en"), language="en") == normalise(text, language="en")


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
    assert word_tokens(text, language="en") == expected.split()


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("zh", "他说：“你好，世界！”用Python（3.5）,打20%的折。", "他说你好世界用python 3.5 打20%的折"),
        ("ja", "「コーヒー」を、どうぞ…。", "コーヒーをどうぞ"),
        ("th", "สวัสดีค่ะ “ไข่เจียว”", "สวัสดีค่ะ ไข่เจียว"),
        ("tr", "İSTANBUL'DA IŞIK", "istanbul'da ışık"),
        ("en", "IT IS", "it is"),
        ("he", "\u202bשלום\u200f, עו\u200fלם!\u202c", "שלום עולם"),
        ("fa", "می\u200cروم،بله؟", "می\u200cروم بله"),
        ("hy", "Ինչպե՞ս եք։", "ինչպես եք"),
        ("am", "ሰላም፡ነው።", "ሰላም ነው"),
        ("el", "ΠΩΣ ΕΙΣΑΙ;", "πως εισαι"),
    ],
)
def test_other_scripts_lose_their_own_punctuation(language, text, expected):
    assert normalise(text, language=language) == expected


def test_word_tokens_agree_with_normalised_text_in_turkish():
    text = "Işık İstanbul"
    assert (
        word_tokens(text, language="tr-TR") == normalise(text, language="tr").split() == ["ışık", "istanbul"]
    )
