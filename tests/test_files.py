import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.common.errors import How2Error
from how2.common.files import decode_text

WORDS = ["a_1", "-_x", "id", "café", "não", "naïve", "it’s", "€5", "über", "É"]


@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_file_of_a_few_words_reads_as_it_was_typed(words, encoding, newline):
    line = " ".join(words)
    assert decode_text(f"{line}{newline}".encode(encoding), "list.txt") == f"{line}\n"


def test_an_accent_far_into_a_file_counts():
    text = "plain\n" * 100_000 + "café au lait\n"
    assert decode_text(text.encode("cp1252"), "list.txt") == text


@pytest.mark.parametrize(
    "data", [bytes(range(256)), b"\x1b[31mclip_1\x1b[0m\n", "cut short".encode("utf-16")[:-1]]
)
def test_other_bytes_are_refused_by_name(data):
    with pytest.raises(How2Error, match=r"list\.txt is not text"):
        decode_text(data, "list.txt")
