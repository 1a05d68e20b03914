import pytest

from how2.common.errors import Unusable
from how2.processing.text.language import check_language, foreign_language

ENGLISH = "Today I am going to show you how to boil an egg, so fill a small pot with water. "
PORTUGUESE = "Hoje eu vou mostrar como cozinhar um ovo, então encha uma panela pequena com água. "


def test_subtitles_in_another_language_are_set_aside():
    with pytest.raises(Unusable, match="in 'pt', not in 'en'") as caught:
        check_language(PORTUGUESE * 5, "en")
    assert caught.value.reason == "wrong_language"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ENGLISH, "en"),
        (ENGLISH.upper(), "en"),
        (PORTUGUESE, "pt"),
        (PORTUGUESE * 5 + ENGLISH * 20, "en"),
        ("Olá, tudo bem?", "en"),
        (ENGLISH, "tlh"),
    ],
)
def test_the_right_language_and_any_doubt_pass(text, expected):
    assert foreign_language(text, expected) is None


def test_the_message_names_the_flag_to_give():
    with pytest.raises(Unusable, match="`--language pt`"):
        check_language(PORTUGUESE, "en")


@pytest.mark.parametrize("code", ["pt-BR", "pt_BR", "por"])
def test_any_code_for_the_language_will_do(code):
    assert (foreign_language(PORTUGUESE, code), foreign_language(ENGLISH, code)) == (None, "en")


@pytest.mark.parametrize("code", ["iw", "nb", "cmn", "zh-Hant", "fil"])
def test_old_and_narrow_codes_are_checked_too(code):
    assert foreign_language(ENGLISH, code) == "en"
