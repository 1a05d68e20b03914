"""The layouts of LJSpeech and LibriTTS, as Lhotse's recipes for those corpora read them."""

import csv

import numpy as np
import pytest
import soundfile
from lhotse.recipes import prepare_ljspeech

from how2.processing.quality.waveform import loudness
from how2.records import Word, bare_word
from how2.tools.export.synthesis import spoken_text
from how2.workdir.manifest import encode
from tests.corpora import Line, Talk, build_corpus
from tests.export.exports import export, exported

AWKWARD = 'Type "a | b"\tthen\u2028stop.'
UNCLOSED = '"Never closed.'


@pytest.fixture
def workdir(tmp_path):
    sam, ann = {"speaker": "Sam_Lee"}, {"speaker": "Ann | B"}
    talks = [
        Talk("knots.v2", [Line("Add 3.", fields=sam), Line(AWKWARD, fields=ann), Line(UNCLOSED, fields=sam)]),
        Talk("a|b", [Line("Pull tight!", fields=sam)]),
        Talk("café", ["Grind the beans."], split="val"),
        Talk("official", [Line(None), "Found again."], split="dev5", official=True),
    ]
    workdir = build_corpus(tmp_path / "work", talks, clips=True)
    alignments = list(workdir.alignments)
    add, three = next(row.words for row in alignments if row.id == "knots.v2_0")
    add.pronounce("add", [("AE1", 0), ("D", 0.2)])
    three.pronounce("three", [("TH", 0), ("R", 0.1), ("IY1", 0.15)])
    workdir.alignments.write([encode(alignments)])
    return workdir


def test_lhotse_reads_ljspeech(workdir):
    said = export("ljspeech", workdir).stderr
    folder = workdir.root / "exports/ljspeech"
    found = prepare_ljspeech(folder)["supervisions"]
    assert {each.id: (each.text, each.normalized_text) for each in found} == {
        "a%7Cb_0": ("Pull tight!",) * 2,
        "knots.v2_0": ("Add 3.", "Add three."),
        "knots.v2_1": ('Type "a b" then stop.',) * 2,
        "knots.v2_2": ("“Never closed.",) * 2,
        "café_0": ("Grind the beans.",) * 2,
        "official_1": ("Found again.",) * 2,
    }
    with (folder / "metadata_train.csv").open(encoding="utf-8") as file:
        assert [len(row) for row in csv.reader(file, delimiter="|")] == [3] * 4
    assert (folder / "wavs/café_0.wav").read_bytes() == workdir.resolve("clips/café/café_0.wav").read_bytes()
    assert (folder / "phones.tsv").read_text() == (
        "knots.v2_0\tsil AE1 D sil TH R IY1\t0.050 0.200 0.050 0.050 0.100 0.050 0.100\n"
    )
    assert "one speaker, and this export 2" in said and "No phones are known for 5 sentences" in said


def test_lhotse_reads_libritts_as_the_card_says(workdir, monkeypatch):
    folder = exported("libritts", workdir)
    monkeypatch.chdir(folder)
    names = {}
    exec((folder / "README.md").read_text("utf-8").split("```python")[1].split("```")[0], names)
    parts = {name: part["supervisions"] for name, part in names["parts"].items()}
    sizes = {name: len(part) for name, part in parts.items()}
    assert sizes == {"train-clean-100": 4, "dev-clean": 1, "test-clean": 1}
    with (folder / "sentences.tsv").open(encoding="utf-8") as file:
        ids = {row["utterance"]: row["id"] for row in csv.DictReader(file, delimiter="\t")}
    train = {ids[each.id]: each for each in parts["train-clean-100"]}
    assert (train["knots.v2_0"].orig_text, train["knots.v2_0"].text) == ("Add 3.", "Add three.")
    assert train["knots.v2_1"].text == 'Type "a | b" then stop.'
    assert train["knots.v2_0"].speaker == train["a|b_0"].speaker != train["knots.v2_1"].speaker
    # torchaudio reads every part of an id as a number, and a text file beside each clip.
    for path in folder.rglob("*.wav"):
        speaker, chapter, _, _ = map(int, path.stem.split("_"))
        assert path.parts[-3:-1] == (str(speaker), str(chapter))
        assert path.with_suffix(".normalized.txt").exists() and path.with_suffix(".original.txt").exists()
    [phones] = folder.rglob("*.phones.tsv")
    assert phones.read_text().startswith(f"{train['knots.v2_0'].id}\tsil AE1 D")


def test_a_speaker_keeps_its_number_in_any_selection(workdir, tmp_path):
    export("libritts", workdir, "--split", "val", "--out", tmp_path / "val")
    [alone] = (tmp_path / "val").rglob("*.wav")
    assert (exported("libritts", workdir) / alone.relative_to(tmp_path / "val")).exists()


@pytest.mark.parametrize("format_name", ["ljspeech", "libritts"])
def test_loudness_is_evened_out_but_never_by_clipping(workdir, format_name):
    def clips():
        return map(soundfile.read, (workdir.root / "exports" / format_name).rglob("*.wav"))

    assert "stayed below" not in export(format_name, workdir, "--loudness", "-27").stderr
    assert [loudness(*each) for each in clips()] == pytest.approx([-27] * 6, abs=0.05)
    assert "stayed below -5 LUFS" in export(format_name, workdir, "--loudness", "-5").stderr
    assert max(np.abs(samples).max() for samples, _ in clips()) == pytest.approx(10 ** (-1 / 20), abs=0.03)
    assert "only for" in export("nemo", workdir, "--loudness", "-23", status=2).stderr


@pytest.mark.parametrize(
    ("text", "said", "spoken"),
    [
        ("Dr. Lee paid $5.", {"Dr.": "doctor", "$5.": "five dollars"}, "Doctor Lee paid five dollars."),
        ('Say "42", twice', {'"42",': "forty two"}, 'Say "forty two", twice'),
        ("A well-known 3rd (or 4th) try", {"well-known": "well known", "3rd": "third", "4th)": "fourth"},
         "A well-known third (or fourth) try"),
        ("Am 3. Mai", {"3.": "dritten"}, "Am dritten Mai"),
    ],
)  # fmt: skip
def test_the_spoken_text_keeps_capitals_and_punctuation(text, said, spoken):
    words = [Word(each, 0, 1) for each in text.split()]
    for word in words:
        word.pronounce(said.get(word.text, bare_word(word.text)), [("AH0", 0)])
    assert spoken_text(text, words) == spoken
