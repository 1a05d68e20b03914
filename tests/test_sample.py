from pathlib import Path

import how2
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles

SAMPLE = Path(how2.__file__).parent / "sample"


def test_the_sample_is_small_and_complete():
    assert sum(path.stat().st_size for path in SAMPLE.iterdir()) < 2_000_000
    stems = [path.stem for path in SAMPLE.glob("*.mp4")]
    assert len(stems) == 6
    expected = {stem + ending for stem in stems for ending in (".mp4", ".en.vtt", ".description")}
    assert {path.name for path in SAMPLE.iterdir()} == expected


def test_its_subtitles_give_back_the_script():
    assert [
        each.text for each in split_sentences(read_subtitles(SAMPLE / "fix-a-flat-tire.en.vtt").cues)
    ] == [
        "A flat tire is easy to fix.",
        "First, take the wheel off the bicycle and pull out the tube.",
        "Pump in a little air and listen for the hole.",
        "Press a patch over the hole and hold it for 30 seconds.",
        "Put the tube back, pump up the tire, and you're ready to ride.",
    ]
