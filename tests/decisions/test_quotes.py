import pytest

from how2.processing.decisions.quotes import Quote, VideoText
from how2.records import Sentence

TALK = (
    "Take a rope. | Okay. | Make a small loop, and hold it. | Okay. | Pull the end through the loop. | Done."
)


def video(text, spans=(), duration=None):
    rows = [Sentence(id=str(n), video_id="", text=each.strip()) for n, each in enumerate(text.split("|"))]
    return VideoText(rows, spans, duration)


@pytest.mark.parametrize(
    ("number", "old", "new", "found"),
    [
        (2, "Take", "Hello there. | Take", [3]),
        (3, "Take", "Okay. | Take", [4]),
        (1, "Take", "Okay. | Take", [2]),
        (2, "loop, and", "loop, | and", [2, 3]),
        (2, "it. | Okay", "it, okay", [2]),
        (2, "small loop", "SMALL hoop", [2]),
        (2, "Make a small loop, and hold it. |", "", []),
        (1, "rope. | Okay. |", "rope. |", []),
        (3, "it. | Okay. |", "it. |", []),
        (4, "Pull the end through the loop.", "Something else entirely is said.", []),
    ],
)
def test_a_quote_follows_its_words(number, old, new, found):
    assert video(TALK.replace(old, new)).find(video(TALK).quote(str(number))) == list(map(str, found))


def test_a_sentence_that_is_moved_is_found_and_a_similar_one_is_not():
    quote = video("Add one egg now. | Add two eggs now. | Stir.").quote("0")
    assert video("Add two eggs now. | Stir. | Add one egg now.").find(quote) == ["2"]
    assert video("Add two eggs now. | Stir.").find(quote) == []


def test_aligned_times_tell_repeats_apart_and_find_rewritten_speech():
    quote = video("Yes. | Yes. | Yes.", [(0, 1), (2, 3), (4, 5)], 9).quote("1")
    assert video("Yes. | Yes.", [(2, 3), (4, 5)], 9).find(quote) == ["0"]
    assert video("Yes. | Guess. | Yes.", [(0, 1), (2, 3), (4, 5)], 9).find(quote) == ["1"]
    assert video("No. | Never.", [(0, 1), (2, 3)], 7).find(quote) == []


def test_the_text_that_was_seen_counts_for_more_than_the_id():
    now = video(f"Hello. | {TALK}")
    assert now.find(now.quote("2", seen="Make a small loop, and hold it.")) == ["3"]
    assert now.find(now.quote("2", seen="Never said.")) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", ["Make a big loop, and then hold it."]),
        ("loop, and", "loop, | and", ["Make a big loop,", "and then hold it."]),
        ("it. | Okay", "it. Okay", ["Make a big loop, and then hold it. Okay."]),
    ],
)
def test_a_correction_follows_a_new_split(old, new, expected):
    quote = video(TALK).quote("2")
    corrections = [(quote, "An earlier try."), (quote, "Make a big loop, and then hold it.")]
    texts, lost = video(TALK.replace(old, new)).corrected(corrections)
    assert texts[1 : 2 + len(expected)] == ["Okay.", *expected] and not lost


def test_a_correction_of_text_that_has_changed_is_not_applied():
    correction = video(TALK).quote("0"), "Take a cord."
    assert video("Take a string. | Okay.").corrected([correction]) == (
        ["Take a string.", "Okay."],
        [correction[0]],
    )
    assert video("Take a cord. | Okay.").corrected([correction]) == (["Take a cord.", "Okay."], [])


def test_a_script_without_spaces():
    quote = video("今天做饭。|先洗米。|然后加水。").quote("1")
    assert video("你好。|今天做饭。|先洗米。|然后加水。").find(quote) == ["2"]


def test_repeats_with_the_same_context_and_no_times_are_told_apart_by_their_order():
    before, after = (video(" | ".join([*first, TALK, TALK, TALK])) for first in ([], ["Hello there."]))
    assert [after.find(before.quote(str(n))) for n in range(18)] == [[str(n + 1)] for n in range(18)]


def cued(*lines):
    """Each line is a start in seconds and a text."""
    return VideoText([Sentence(id=str(t), video_id="", text=text, start=t, end=t + 1) for t, text in lines])


@pytest.mark.parametrize("gone", range(12))
def test_a_quote_never_moves_to_a_repeat_when_a_line_is_deleted(gone):
    lines = list(
        enumerate(["Take a long rope in your hand.", "Hello?", "Hello?", "Pull the end through it."] * 3)
    )
    before, after = cued(*lines), cued(*lines[:gone], *lines[gone + 1 :])
    for number, _ in lines:
        assert after.find(before.quote(str(number))) == ([] if number == gone else [str(number)])


def test_a_quote_that_has_only_its_aligned_time_finds_the_nearest_repeat():
    lessons = cued(*enumerate(["Take a long rope in your hand.", "Hello?", "Pull the end through it."] * 3))
    quote = lessons.quote("4")
    assert lessons.find(Quote(quote.text, quote.before, quote.after, False, (4.3, 4.9), 9)) == ["4"]


def test_a_long_text_gives_through_its_index_what_a_plain_search_gives(monkeypatch):
    text = f"{TALK} | Again: | {TALK} | Loop, loop, loop, loop, loop."
    plain = [video(text).quote(str(number)) for number in range(14)]
    found = [video(f"Hello. | {text}").find(quote) for quote in plain]
    monkeypatch.setattr("how2.processing.decisions.quotes._INDEX_ABOVE_LETTERS", 0)
    assert [video(text).quote(str(number)) for number in range(14)] == plain
    assert [video(f"Hello. | {text}").find(quote) for quote in plain] == found and all(found)
