import json
import re

import pytest

from how2.common.errors import Unusable
from how2.processing.text.language import foreign_language
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import parse_subtitles, read_subtitles
from scripts import measure_boundaries


@pytest.fixture
def val(shared):
    return measure_boundaries.read_videos(shared / "data/how2-copy/data/val/text.id.en")


def test_boundaries_agree_with_how2s_authors(val):
    *_, f1 = measure_boundaries.measure(val, measure_boundaries.segment)
    assert f1 >= 0.99


def test_the_measure_counts_missed_and_spurious_boundaries():
    found = ["Hi.", "Take", "it. Go."]
    assert measure_boundaries.measure([["ANA: Hi.", "Take it.", "Go."]], lambda _: found) == (0.5, 0.5, 0.5)


def test_no_real_video_is_mistaken_for_another_language(shared, val):
    portuguese = measure_boundaries.read_videos(shared / "data/how2-copy/data/val/text.id.pt")
    assert {foreign_language(" ".join(video), "en") for video in val} == {None}
    assert {foreign_language(" ".join(video), "pt") for video in portuguese} == {None}
    assert all(foreign_language(" ".join(video), "en") for video in portuguese)


@pytest.mark.parametrize("name", ["entities", "tags", "text", "timestamps"])
def test_webvtt_conformance_cases_give_the_standards_text(shared, name):
    for case in json.loads((shared / f"data/subtitles/webvtt-conformance/{name}.json").read_bytes()):
        expected = "".join(re.findall(r'^\| +"(.*?)"$', case["expectedTree"], re.MULTILINE | re.DOTALL))
        try:
            [(text, *_)] = parse_subtitles(f"WEBVTT\n\n00:00.000 --> 00:01.000\n{case['text']}").cues
        except Unusable:
            text = ""
        assert text == expected.strip(), case


@pytest.mark.parametrize(
    "name", ["subtitles/automatic/rolling", "subtitles/automatic/old-style", "videos/manifesto"]
)
def test_automatic_captions_give_exactly_the_newly_shown_words(shared, name):
    path = shared / f"data/{name}.en.vtt"
    # YouTube puts each new line last in a cue that lasts, and flashes it again for 10 ms.
    cues = re.findall(r"(\S+) --> (\S+).*\n.*\n(.*)", path.read_text(encoding="utf-8"))
    lasting = [line for start, end, line in cues if (float(end[-6:]) - float(start[-6:])) % 60 > 0.02]
    expected = re.sub(r"<.*?>|\[.*?\]", "", " ".join(lasting)).split()
    subtitles = read_subtitles(path)
    assert subtitles.automatic
    assert " ".join(each.text for each in split_sentences(subtitles.cues)).split() == expected


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("videos/caption-demo.en.vtt", "NOW I AM OFF SCREEN."),
        ("videos/friday.vtt", "Tell me, is the lord of the universe in?"),
        ("videos/sintel.vtt", "What brings you to the land of the gatekeepers?"),
        ("videos/easy-checks.en.vtt", "Web accessibility: essential for some, useful for all."),
        ("subtitles/creator/crashcourse.en.vtt", "And so in that sense, progress had been... minimal."),
        ("subtitles/creator/do_no_harm.vtt", "So, Jutta, the floor is yours."),
        ("subtitles/other-formats/creator.en.json3", "And prior to that they existed in assembler."),
        ("subtitles/other-formats/testsubtitles_ar.ttml", "وتُدوِّنوا بعقولكم ما ترون."),
    ],
)
def test_creators_subtitles(shared, name, sentence):
    subtitles = read_subtitles(shared / "data" / name)
    assert not subtitles.automatic
    assert sentence in [each.text for each in split_sentences(subtitles.cues)]
