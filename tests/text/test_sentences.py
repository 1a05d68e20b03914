import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.processing.text.cues import Cue
from how2.processing.text.sentences import split_sentences
from tests.text.helpers import cues_of, sentences, timed


def test_sentences_are_numbered_within_their_video():
    found = split_sentences(cues_of("One. [Music]", "Two."), video_id="talk")
    assert [(each.id, each.video_id) for each in found] == [("talk_0", "talk"), ("talk_1", "talk")]


def test_sentences_cross_cues_and_share_out_their_time():
    found = split_sentences([Cue("Take the", 1, 2), Cue("pot.\nDry.", 2, 4), Cue("Done?", 5, 6)])
    assert timed(found) == [("Take the pot.", 1, 3), ("Dry.", 3, 4), ("Done?", 5, 6)]


@pytest.mark.parametrize(
    "text",
    [
        "Ask Dr. Lee or Mrs. Kim. | They know!",
        "Use 2.5 lbs. of flour. | Add 1 tsp. | Salt is next.",
        "Meet John F. Kennedy and J. K. Rowling. | She writes.",
        "Now play a G. | Next take vitamin C. | Oranges have it.",
        "U.S. Army men live in the U.S. | They left at 5 p.m. Monday.",
        "1. Cut it. | 2. Fold it. | I have 5. | You have 6.",
        "No. 5 is best. | No. | It is not.",
        'He said "stop." | "Why?" she asked.',
        "Wait... for it... | Now go to example.com. | It is free.",
        "TAKE THE PAN. | ASK MR. LEE, OK? | GOOD.",
        "take the pan. | heat it.",
        "¿Dónde está? | Aquí.",
        "你好。 | 今天很好。",
    ],
)
def test_punctuation_ends_sentences_and_abbreviations_do_not(text):
    assert sentences(cues_of(text.replace(" | ", " "))) == text.split(" | ")


def test_a_spaced_ellipsis_is_one_mark():
    assert sentences(cues_of("It was . . . small. Yes.")) == ["It was... small.", "Yes."]


@pytest.mark.parametrize(
    ("shown", "spoken"),
    [
        (["JANE DOE: Hi.", "DR. LEE:Hello there, all of you."], ["Hi.", "Hello there, all of you."]),
        (["Thanks. JOHN: You are welcome."], ["Thanks.", "You are welcome."]),
        (["That is all of it. JANE", "DOE: Thank you."], ["That is all of it.", "Thank you."]),
        ([">> ANA: READY? >> YES.", "SPEAKER 2: GO."], ["READY?", "YES.", "GO."]),
        (["Man (off screen): Hey, man.", "First Speaker: Yes."], ["Hey, man.", "Yes."]),
        (["- [Ana] Is it on\n- It is."], ["Is it on", "It is."]),
        (["[Music]", "Stir (laughs) well [clatter].", "(DOOR SLAMS)"], ["Stir well."]),
        (["[soft piano", "music] *sighs* Go."], ["Go."]),
        (["♪ la la ♪", "♪ on and", "on we go ♪", "♪", "Hello."], ["Hello."]),
        (["[Applause]", "♪♪", "..."], []),
    ],
)
def test_labels_notes_and_lyrics_are_not_speech(shown, spoken):
    assert sentences(cues_of(*shown)) == spoken


@pytest.mark.parametrize(
    "text",
    [
        "Step one: Cut it.",
        "Pro Tip: Use a knife.",
        "Flour: Two cups of any flour.",
        "Here is the thing: It works at 3:30.",
        "WHAT YOU NEED: A KNIFE.",
        "Add salt (about a pinch) and *really* stir.",
        "-5 goes into row[0] in C♯.",
    ],
)
def test_speech_that_looks_like_a_label_or_note_stays(text):
    assert sentences(cues_of(text)) == [text]


def test_a_new_voice_starts_a_new_sentence():
    cues = [Cue("and then we", 0, 1, speaker="Ana"), Cue("stop there.", 1, 2, speaker="Bo")]
    assert sentences(cues) == ["and then we", "stop there."]


def test_unpunctuated_text_is_split_at_pauses():
    cues = [Cue("first take", 0, 1), Cue("the pan", 1, 2), Cue("then heat the oil", 3, 5)]
    assert sentences(cues) == ["first take the pan", "then heat the oil"]


def test_unpunctuated_text_without_pauses_is_split_at_cue_ends():
    line = "keep stirring until it thickens nicely"
    found = sentences(cues_of(*[line] * 20))
    assert " ".join(found) == " ".join([line] * 20)
    assert all(text.endswith("nicely") and len(text.split()) <= 25 for text in found)


def test_a_long_punctuated_sentence_stays_whole_unless_limited():
    cues = cues_of("First we rinse the rice,", *["and then we rinse it again,"] * 15, "until it is clean.")
    assert len(sentences(cues)) == 1
    limited = sentences(cues, max_words=15)
    assert all(len(text.split()) <= 15 and text.endswith((",", ".")) for text in limited)
    assert all(each.end - each.start <= 5 for each in split_sentences(cues, max_seconds=5))


def test_a_cue_that_lingers_under_the_next_ends_where_that_starts():
    found = split_sentences([Cue("One moment.", 0, 6), Cue("Now go.", 2, 8)])
    assert timed(found) == [("One moment.", 0, 2), ("Now go.", 2, 8)]


WORDS = st.sampled_from(["the", "pan", "Stir", "well,", "done.", "Why?", "Dr.", "5.", "so...", "I", "G."])


@given(
    st.lists(
        st.tuples(st.lists(WORDS, min_size=1, max_size=12), st.floats(0, 6), st.floats(0, 6)), max_size=12
    ),
    st.none() | st.integers(1, 10),
)
def test_every_word_comes_out_once_in_order_and_within_the_limit(drawn, max_words):
    cues, start = [], 0.0
    for words, gap, length in drawn:
        start += gap
        cues.append(Cue(" ".join(words), start, start + length))
    found = split_sentences(cues, max_words)
    assert " ".join(each.text for each in found) == " ".join(cue.text for cue in cues)
    assert all(0 <= each.start <= each.end for each in found)
    assert max_words is None or all(len(each.text.split()) <= max_words for each in found)
