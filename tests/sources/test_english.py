import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.processing.sources.official.english import transcript
from how2.processing.sources.official.reading import to_video
from how2.processing.sources.rebuilding.texts import Texts
from how2.processing.sources.recipe import KaldiSegment
from tests.videos import vtt

ID = "abc_efghi_1"
ORIGINAL = vtt("Take an egg. Boil", "it well. Skip this.", "Peel it! Then eat")


def rebuilt(tmp_path, subtitles, copied=None):
    offsets = {f"{ID}_{n}": span for n, span in enumerate([(0, 12), (13, 26), (27, 37), (38, 46), (47, 55)])}
    segments = [KaldiSegment(f"{ID}_{n}", "1.0", "2") for n in ("0_1", "3", "4")]
    path = tmp_path / f"{ID}.en.vtt"
    path.write_text(subtitles)
    video = to_video(ID, "val", segments, offsets, {}, hashlib.sha1(ORIGINAL.encode()).hexdigest())
    texts = Texts(video, "en", copied or {})
    texts.read(path, path.name)
    entry = texts.entry()
    reason = next((flag.reason for flag in entry.text_flags()), None)
    return [row.text for row in entry.sentences], {row.origin for row in entry.sentences}, reason


def test_the_transcript_has_the_releases_quirks():
    cues = "one\n two\nthree ", "<i>four</i> &amp; 1 < 2", "five   six"
    assert (
        transcript(vtt(*cues).replace("WEBVTT", "WEBVTT\nKind: captions"))
        == "one two three four &amp; 1 < 2 five  six"
    )


@given(
    st.lists(st.lists(st.lists(st.text("ab.", min_size=1), min_size=1, max_size=3), min_size=1, max_size=2))
)
def test_the_transcript_does_not_depend_on_where_cues_and_lines_break(cues):
    laid_out = vtt(*("\n".join(map(" ".join, cue)) for cue in cues))
    assert transcript(laid_out) == " ".join(word for cue in cues for line in cue for word in line)


def test_original_subtitles_give_joined_sentences_and_skip_left_out_ones(tmp_path):
    assert rebuilt(tmp_path, ORIGINAL) == (
        ["Take an egg. Boil it well.", "Peel it!", "Then eat"],
        {"subtitles"},
        None,
    )


def test_retimed_subtitles_are_used_and_marked(tmp_path):
    texts, origins, flag = rebuilt(tmp_path, ORIGINAL.replace(".000", ".250").replace("\n", "\r\n"))
    assert (texts[1:], origins, flag) == (["Peel it!", "Then eat"], {"changed subtitles"}, None)


@pytest.mark.parametrize(
    "edit", [("an egg", "one egg"), ("this.", "it."), ("Then eat", "Then eat it"), (" eat", "")]
)
def test_an_edit_that_shifts_the_offsets_is_never_sliced(tmp_path, edit):
    assert rebuilt(tmp_path, ORIGINAL.replace(*edit)) == ([None] * 3, {None}, "subtitles_changed")


def test_a_copy_outranks_changed_subtitles_but_not_original_ones(tmp_path):
    copy = {f"{ID}_3": ("Peel it?", "copy")}
    assert rebuilt(tmp_path, ORIGINAL, copy)[0][1] == "Peel it!"
    assert rebuilt(tmp_path, ORIGINAL + "\n", copy)[0][1] == "Peel it?"
