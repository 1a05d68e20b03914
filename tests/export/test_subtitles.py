import re
from itertools import pairwise

import pysubs2
import pytest

from how2 import Corpus
from how2.processing.text.subtitles import read_subtitles
from tests.corpora import Line, Talk, build_corpus
from tests.export.exports import exported

LONG = (
    "When the water has come to the boil, lower the egg into it with a spoon, and leave it there for seven "
    "minutes if you like the yolk soft, or for ten if you like it hard."
)
JAPANESE = (
    "お湯が沸いたら、スプーンで卵を入れて、半熟が好きなら七分、固ゆでが好きなら十分そのままにしておきます。"
)
MARKUP = "Type <b> & --> done."


@pytest.fixture
def workdir(tmp_path):
    lines = [Line(LONG, translations={"ja": JAPANESE}, fields={"speaker": "Ann <3"}), "Yes.", MARKUP]
    guessed = Talk("guess", [Line("Perhaps so.", fields={"origin": "machine"})])
    return build_corpus(tmp_path, [Talk("egg", lines), guessed])


@pytest.mark.parametrize("suffix", ["vtt", "srt"])
def test_cues_are_readable_and_hold_all_the_text(workdir, suffix):
    folder = exported(suffix, workdir) / "train"
    names = [f"{name}.{suffix}" for name in ("egg.en", "egg.ja", "guess.machine.en")]
    assert sorted(path.name for path in folder.iterdir()) == names
    english, japanese = (read_subtitles(folder / name).cues for name in names[:2])
    assert (
        " ".join(cue.text for cue in english).replace("\u2060", "").split() == f"{LONG} Yes. {MARKUP}".split()
    )
    assert "".join(cue.text for cue in japanese).replace("\n", "") == JAPANESE
    for cues, widest in ((english, 42), (japanese, 21)):
        assert all(len(cue.text.split("\n")) <= 2 and cue.end - cue.start <= 7 for cue in cues)
        assert max(len(line) for cue in cues for line in cue.text.split("\n")) <= widest
        assert all(first.end <= second.start for first, second in pairwise(cues))
    assert english[0].text.endswith(",") and len(pysubs2.load(folder / names[0])) == len(english)


def test_webvtt_has_the_speaker_and_the_aligners_word_times(workdir):
    text = (exported("vtt", workdir) / "train/egg.en.vtt").read_text()
    words = {word.text: word.start for word in Corpus(workdir.root)["train"][0].words}
    stamped = {word: float(time) for time, word in re.findall(r"<00:00:([\d.]+)>([^\s<]+)", text)}
    assert "<v Ann &lt;3>When <" in text
    assert [stamped[word] for word in ("water", "yolk")] == pytest.approx([words["water"], words["yolk"]])
