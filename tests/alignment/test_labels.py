"""A kept label says what its clip says, whatever else the subtitles hold."""

import shutil

import numpy as np
import pytest
from scipy.signal import resample_poly

import how2
from how2.pipeline.config import read_config
from how2.processing.alignment.result import ScoredWord
from how2.processing.alignment.scoring import build_result
from how2.processing.alignment.tokens import split_words, splitter
from how2.processing.media.audio import read_audio
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.records import Sentence
from tests.alignment.checks import RATE, UNSPOKEN, clip, silence, times
from tests.commands import how2 as command
from tests.commands import reasons, rows
from tests.runs import run_here

TRUCK, FLOUR, OVEN = range(3)


def stamp(seconds):
    return f"00:{seconds:06.3f}"


@pytest.fixture
def subtitled(talk, tmp_path):
    """Return a function that writes the talk with some of its cues reworded, and returns its settings."""

    def write(changes):
        folder = tmp_path / "videos"
        folder.mkdir(exist_ok=True)
        shutil.copy(talk.media, folder / "talk.opus")
        cues = (
            f"{stamp(row.span[0])} --> {stamp(row.span[1])}\n{changes.get(number, row.text)}\n\n"
            for number, row in enumerate(talk.rows[:11])
        )
        (folder / "talk.vtt").write_text("WEBVTT\n\n" + "".join(cues), "utf-8")
        return {"sources": [str(folder)]}

    return write


def test_an_unheard_run_at_an_edge_leaves_the_label_everywhere(talk, subtitled, tmp_path):
    written = {
        TRUCK: "upbeat guitar playing The new truck costs $43,000 before taxes.",
        OVEN: "Preheat the oven to 350°F before you begin, captions by Jane Miller.",
    }
    work = tmp_path / "work"
    labels = run_here(work, fetch=subtitled(written))
    assert labels[:3] == [*talk.texts[:2], "Preheat the oven to 350°F before you begin,"]
    truck, flour, oven = rows(work, "alignments")[:3]
    assert (truck["written"], flour["written"], oven["written"]) == (written[TRUCK], None, written[OVEN])
    assert (truck["unheard"], flour["unheard"]) == (["upbeat", "guitar", "playing"], [])
    assert [word["text"] for word in oven["words"]] == labels[OVEN].split()
    made = [*(work / "dataset").rglob("text*"), *(work / "features/text").rglob("*.txt")]
    assert len(made) == 4 and not any("miller" in path.read_text("utf-8").lower() for path in made)


def test_the_sound_tells_a_spoken_word_from_a_speakers_name(talk, subtitled, tmp_path):
    changes = {
        FLOUR: "Slowly: Stir in 1 1/2 cups of flour.",
        4: "Margaret: The class begins at 7:45 every morning.",
    }
    work = tmp_path / "work"
    run_here(work, fetch=subtitled(changes))
    assert rows(work, "sentences")[FLOUR]["speaker"] == "Slowly"
    examples = how2.Corpus(work)["train"][:5]
    assert [each.text for each in examples] == [talk.texts[0], changes[FLOUR], *talk.texts[2:5]]
    assert [each.speaker for each in examples] == [None, None, None, None, "Margaret"]
    named = rows(work, "alignments")[4]
    assert (named["written"], named["unheard"], named["words"][0]["text"]) == (None, [], "The")

    run_here(work, fetch=subtitled(changes | {FLOUR: "Barbara: Stir in 1 1/2 cups of flour."}))
    example = how2.Corpus(work)["train"][FLOUR]
    assert (example.speaker, example.text) == ("Barbara", "Stir in 1 1/2 cups of flour.")


def test_each_filter_gives_its_reason_and_realigns_nothing(subtitled, tmp_path, monkeypatch, capfd):
    changes = {
        TRUCK: "The new truck costs before taxes.",
        FLOUR: "Slowly stir in [ __ ] 1 1/2 cups of flour.",
        OVEN: "Preheat the enormous oven to 350°F before you begin.",
    }
    work = tmp_path / "work"
    run_here(work, fetch=subtitled(changes), align={"min_score": 0.05, "keep_incomplete": True})
    assert all(row["keep"] for row in rows(work, "alignments"))
    assert rows(work, "alignments")[TRUCK]["untranscribed"] == pytest.approx(2, abs=0.5)
    monkeypatch.setattr("how2.stages.align.label_sentences", None)
    limits = {
        "max_unheard": 0,
        "max_untranscribed": 1,
        "keep_incomplete": False,
        "min_duration": 3.1,
        "max_duration": 6,
    }
    run_here(work, align=limits)
    assert [row["reason"] for row in rows(work, "alignments")[:8]] == [
        *("untranscribed_speech", "incomplete", "unheard_words", None, None),
        *("clip_too_short", None, "clip_too_long"),
    ]
    with pytest.raises(how2.How2Error, match="No sentence would be left"):
        run_here(work, align={"min_duration": 5.9})
    assert "set aside, filtered_out: 1 video" in capfd.readouterr().err
    # A run that fails leaves the folder as it was.
    assert reasons(work) == {} and len(how2.Corpus(work)["train"]) > 0


def test_labels_known_to_be_wrong_are_not_kept_and_changed_ones_are_counted(subtitled, tmp_path, capfd):
    changes = {
        TRUCK: "The new truck costs before taxes.",
        FLOUR: "Slowly stir in [ __ ] 1 1/2 cups of flour.",
        OVEN: "Preheat the oven to 350°F before you begin, captions by Jane Miller.",
    }
    run_here(tmp_path / "work", fetch=subtitled(changes))
    found = [row["reason"] for row in rows(tmp_path / "work", "alignments")]
    assert found == ["low_score", "incomplete", *[None] * 9]
    assert "Labels that differ from your text, which `written` holds: 1 sentence." in capfd.readouterr().err


def test_a_word_that_the_text_leaves_out_costs_no_sentence(talk):
    [found] = how2.align(clip(talk, 0, 5.5), "The new costs $43,000 before taxes.").sentences
    assert found.score > 0.5 and found.untranscribed > 0.15


@pytest.mark.parametrize(
    ("number", "text"),
    [
        # Quick phrases, which take no longer than a filler may.
        (2, "Preheat 350°F before you begin."),
        (6, "Now connect the HDMI screen."),
        # The first word fits, badly, on the far side of the phrase.
        (0, "The $43,000 before taxes."),
        (5, "She place last year."),
        (8, "Chop into small pieces."),
        # The search moves the words beside the phrase, or draws them out, and leaves too small a gap.
        (2, "Preheat the oven you begin."),
        (2, "Preheat the oven to begin."),
        (9, "My teacher was city."),
    ],
)
def test_a_label_that_lacks_a_phrase_is_not_kept(talk, number, text):
    start, end = talk.rows[number].span
    [found] = how2.align(clip(talk, start - 0.3, end + 0.3), text).sentences
    assert found.start is not None and found.score < 0.5


def test_a_word_that_is_said_twice_costs_no_sentence(talk):
    start, end = talk.rows[4].span
    said = clip(talk, start - 0.3, end + 0.3)
    word = how2.align(said, talk.texts[4]).words[1]
    first, last = round(word.start * RATE), round(word.end * RATE)
    [found] = how2.align(np.concatenate([said[:last], silence(0.1), said[first:]]), talk.texts[4]).sentences
    assert found.score > 0.5 and found.untranscribed > 0.3


def test_right_cues_do_not_carry_a_short_one_that_fits_badly():
    texts = ["seven letters " * 10, "is that right", "seven letters " * 10]
    sentences = [Sentence(id="", video_id="", text=text) for text in texts]
    written, tokens = split_words(sentences, splitter("en"), True)
    timed = {
        token: ScoredWord(place, place + 1, -1 if token.sentence == 1 else 4)
        for place, token in enumerate(tokens)
    }
    result = build_result(sentences, written, timed, len(tokens), 0)
    assert [each.score >= 0.5 for each in result.sentences] == [True, False, True]


def test_a_click_between_two_words_is_no_untranscribed_speech(talk):
    cut_at, click = talk.rows[0].word_span[0], clip(talk, talk.rows[1].word_span[0], 9)[:800]
    pieces = [clip(talk, 0, cut_at), silence(0.3), click, silence(0.3), clip(talk, cut_at, 5.5)]
    assert how2.align(np.concatenate(pieces), talk.texts[0]).sentences[0].untranscribed == 0


@pytest.mark.parametrize(
    "text",
    [
        "The new truck costs $43,000 before Xochiquetzal.",
        "The new truck costs $43,000 without wheels.",
        "The new truck costs $43,000 with a full tank of gasoline.",
        "Zgorzelec wszystko truck costs $43,000 before taxes.",
        "The new truck, y no sabemos cuánto cuesta ahora en la ciudad.",
    ],
)
def test_words_with_speech_in_their_place_never_leave_a_kept_label(talk, text):
    [found] = how2.align(clip(talk, 0, 5.5), text).sentences
    assert found.words[found.label] == found.words
    assert found.score < 0.5 or (found.start, found.end) == pytest.approx(talk.rows[0].span, abs=0.2)


def test_a_last_word_that_is_said_in_an_unknown_way_stays_with_its_speech(talk):
    [found] = how2.align(clip(talk, 0, 5.5), "The new truck costs $43,000 before Qqqq.").sentences
    assert found.score > 0.5 and found.words[found.label] == found.words
    assert found.end == pytest.approx(talk.rows[0].span[1], abs=0.2)


@pytest.mark.parametrize("seconds", [0.6, 1.2])
def test_overlapping_turns_are_kept_whole_or_rejected(talk, seconds):
    mixed, end = np.zeros(20 * RATE), 0.5 + seconds
    for row in talk.rows[:4]:
        turn, start = clip(talk, *row.span), round((end - seconds) * RATE)
        mixed[start : start + len(turn)] += turn / 2**16
        end = (start + len(turn)) / RATE
    found = how2.align(mixed, talk.texts[:4]).sentences
    assert all(each.words[each.label] == each.words for each in found if each.score >= 0.5)
    assert sum(each.start is not None for each in found) == 4


def test_the_longest_pause_is_measured(talk):
    cut_at = talk.rows[0].word_span[0]
    samples = np.concatenate([clip(talk, 0, cut_at), silence(1.5), clip(talk, cut_at, 9)])
    paused, fluent = how2.align(samples, talk.texts[:2]).sentences
    assert paused.longest_pause == pytest.approx(1.5, abs=0.2) and fluent.longest_pause < 0.3


@pytest.mark.slow
def test_the_strict_config_keeps_only_verbatim_sentences(talk, subtitled, tmp_path):
    assert read_config("strict")["align"]["max_unheard"] == 0
    [source] = subtitled({TRUCK: "The new truck costs before taxes."})["sources"]
    command("run", "-c", "strict", source, "-w", tmp_path / "work")
    kept = [example.text for example in how2.Corpus(tmp_path / "work")["train"]]
    assert len(kept) >= 8 and set(kept) <= set(talk.texts[1:])


def test_one_short_match_amid_another_videos_text_is_not_trusted(talk):
    result = how2.align(talk.samples, [*UNSPOKEN[:2], "Every morning.", *UNSPOKEN[3:], UNSPOKEN[0]])
    assert max(each.score for each in result.sentences) < 0.5


def test_an_excerpt_keeps_its_one_sentence(talk):
    result = how2.align(clip(talk, 24, 27.5), talk.texts)
    assert [number for number, each in enumerate(result.sentences) if each.score >= 0.5] == [5]


@pytest.mark.parametrize(("scale", "removed", "drift"), [(1, 0, 0), (24 / 25, 0, 1 / 24), (1, 6, None)])
def test_cues_for_another_cut_have_no_drift(talk, scale, removed, drift):
    cues = [(row.text, *(scale * time + removed * (time > 24) for time in row.span)) for row in talk.rows]
    result = how2.align(talk.samples, cues)
    assert result.drift == pytest.approx(drift, abs=0.003)
    assert (result.offset is None) == (drift is None)


def test_a_telephone_band_moves_the_words_little(talk):
    samples, texts = clip(talk, 0, 31.4), talk.texts[:7]
    narrow = how2.align(resample_poly(samples / 2**15, 1, 2), texts, RATE // 2)
    assert np.median(abs(times(narrow) - times(how2.align(samples, texts)))) < 0.01
    assert min(each.score for each in narrow.sentences) > 0.5


def test_lines_under_a_film_score_are_kept_where_they_are_spoken(shared):
    media = shared / "data/videos/sintel.mp3"
    cues = read_subtitles(next(media.parent.glob("sintel*.vtt"))).cues
    lines = [(each.text, each.start, each.end) for each in split_sentences(cues)]
    result = how2.align(read_audio(media), lines)
    assert [each.score > 0.5 for each in result.sentences] == [True] * 4
    assert result.sentences[3].start == pytest.approx(lines[3][1], abs=0.3)


def test_a_telephone_conversation_keeps_every_word(shared):
    media = shared / "data/conversation/phone-call.wav"
    turns = [line.split(maxsplit=5)[3:] for line in media.with_suffix(".stm").read_text("utf-8").splitlines()]
    cues = [(text, float(start), float(end)) for start, end, text in turns]
    result = how2.align(read_audio(media), cues)
    assert min(each.score for each in result.sentences) > 0.5
    assert [word.text for word in result.words if word.start is None] == []
    assert [each.start for each in result.sentences] == pytest.approx([cue[1] for cue in cues], abs=0.35)
