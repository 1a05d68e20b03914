import pytest

from how2.common.errors import How2Error
from how2.tools.scoring.pairing import read_pairs


@pytest.fixture
def pair(tmp_path):
    def read(reference, hypothesis, encoding="utf-8", **options):
        paths = tmp_path / "ref", tmp_path / "hyp"
        for path, text in zip(paths, (reference, hypothesis), strict=True):
            path.write_bytes(text.encode(encoding))
        pairs = read_pairs(*paths, **options)
        return list(zip(pairs.references, pairs.hypotheses, strict=True))

    return read


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("tie it\npull\n", "try it\n\n"),
        ("tie it\r\npull\r\n\r\n\r\n", "try it\n\n"),
        ("tie it\npull", "try it\n\n\n\n"),
        ("v_0 tie it\nv_1 pull\n", "v_1\nv_0 try it\n"),
        ("v_0\ttie it\n\nv_1\tpull\n", "  v_1 \nv_0   try it  \n"),
        ("tie it (v_0)\npull (v_1)\n", "(v_1)\ntry it (v_0)\n"),
        ("tie it(v_0)\npull(v_1)\n", "(v_1)\ntry it(v_0)\n"),
        ("v(1)_0 tie it\nv(1)_1 pull\n", "(v(1)_1)\ntry it (v(1)_0)\n"),
        ("-a-b_0 tie it\n-a-b_1 pull\n", " (_a_b-_a_b_1)\ntry it (_a_b-_a_b_0)\n"),
        ("tie it (_a_b-_a_b_0)\npull (_a_b-_a_b_1)\n", "-a-b_1\n-a-b_0 try it\n"),
        ("knots tie it\nropes pull\n", "(ropes)\ntry it (knots)\n"),
        ("AbcdefGhijk tie it\nBbcdefGhijk pull\n", "BbcdefGhijk\nAbcdefGhijk try it\n"),
        ("a-b_0 tie it\na_b_0 pull\n", "a_b_0\na-b_0 try it\n"),
        ("v_0 tie it\nv_1 pull\n", "try it\n\n"),
    ],
)
def test_every_form_gives_the_same_pairs(pair, reference, hypothesis):
    assert pair(reference, hypothesis) == [("tie it", "try it"), ("pull", "")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(pair, encoding):
    text = "não é a posição correta"
    assert pair(f"v_0 {text}\r\n", f"{text} (v_0)\r\n", encoding) == [(text, text)]


def test_accents_match_however_they_are_composed(pair):
    assert pair("na\u0303o\n", "não\n") == [("não", "não")]


@pytest.mark.parametrize(
    "text",
    [
        "the cat\na dog\n",
        "3 eggs\nthe pan\nhot oil\n",
        "hi (laughs)\nho (laughs)\n",
        "one\u2028line\n",
        "2 eggs\n",
    ],
)
def test_plain_text_keeps_all_its_words(pair, text):
    assert [reference for reference, _ in pair(text, text)] == text[:-1].split("\n")


def test_a_note_in_brackets_is_no_id(pair):
    assert pair("v_0 hi (laughs)\n", "v_0 hi\n") == [("hi (laughs)", "hi")]


def test_many_lines_that_never_repeat_a_first_word_have_ids(pair):
    lines = [f"{first}{second} some words\n" for first in "abcdefgh" for second in "abcdefgh"]
    assert set(pair("".join(lines), "".join(reversed(lines)))) == {("some words", "some words")}


def test_ids_that_read_like_words_are_asked_about(pair):
    files = "knots tie it\nropes pull\n", "ropes pool\nknots try it\n"
    with pytest.raises(How2Error, match="--format id"):
        pair(*files)
    assert pair(*files, form="id") == [("tie it", "try it"), ("pull", "pool")]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "message"),
    [
        ("v_0 a\nv_1 b\n", "v_0 a\nv_7 b\n", r"lacks 1 id \(v_1\) and has 1 extra id \(v_7\)"),
        ("".join(f"v_{n} a\n" for n in range(13)), "v_0 a\n", "v_10 and 2 more"),
        ("a\nb\nc\n", "a\n", "ref, lines 2 to 3 have no partner"),
        ("a\nb\n", "a\n\nb\n", "hyp, line 3 has no partner. Blank lines count"),
        ("v_0 a\nv_1 b\n", "v_0 a\nv_0 b\n", "Line 2 of .*hyp repeats the id v_0"),
        ("a (v_0)\nb (v_1)\nc\n", "a (v_0)\n", "Line 3 of .*ref does not end in"),
        ("a\n", "", "hyp is empty"),
        ("\n\n", "a\n", "only blank lines"),
    ],
)
def test_a_mismatch_is_named(pair, reference, hypothesis, message):
    with pytest.raises(How2Error, match=message):
        pair(reference, hypothesis)


def test_partial_scores_the_shared_ids(pair):
    assert pair("v_0 a\nv_1 b\n", "v_1 c\nv_2 d\n", partial=True) == [("b", "c")]
    with pytest.raises(How2Error, match="lacks 1 id"):
        pair("v_0 a\n", "v_1 a\n", partial=True)
    with pytest.raises(How2Error, match="needs ids"):
        pair("a\n", "a\n", partial=True)
