"""Phones and spoken forms in TextGrids, CTM, Lhotse and the shards."""

import datasets
import lhotse
import msgspec
import pytest
import webdataset
from praatio.textgrid import openTextgrid

from how2.records import Word
from tests.export.exports import change, export, exported

IN_CLIP = [
    {
        "text": "3",
        "start": 0.05,
        "end": 0.3,
        "spoken": "three",
        "phones": [
            {"text": "TH", "start": 0.05, "end": 0.14},
            {"text": "R", "start": 0.14, "end": 0.185},
            {"text": "IY1", "start": 0.185, "end": 0.3},
        ],
    },
    {"text": "big", "start": None, "end": None, "spoken": None, "phones": []},
    {
        "text": "Os.",
        "start": 0.65,
        "end": 0.9,
        "spoken": "os",
        "phones": [{"text": "OW1", "start": 0.65, "end": 0.9}],
    },
]


@pytest.fixture
def with_phones(workdir):
    """One sentence has phones, as in a corpus that an older version began."""
    words = [
        Word("3", 0.55, 0.8, "three", "TH 90 R 135 IY1"),
        Word("big", None, None),
        Word("Os.", 1.15, 1.4, packed_phones="OW1"),
    ]
    change(workdir.alignments, "café_0", words=words)
    return workdir


def first_sample(folder):
    samples = webdataset.WebDataset([str(folder / "train-00000.tar")], shardshuffle=False)
    return msgspec.json.decode(next(iter(samples))["json"])


def test_ctm_has_a_file_of_phones_only_if_there_are_any(with_phones):
    assert (exported("ctm", with_phones) / "train.phones.ctm").read_text("utf-8").splitlines() == [
        "café 1 0.550 0.090 TH",
        "café 1 0.640 0.045 R",
        "café 1 0.685 0.115 IY1",
        "café 1 1.150 0.250 OW1",
    ]
    change(with_phones.alignments, "café_0", words=[Word("3", 0.55, 0.8)])
    assert not list(exported("ctm", with_phones).glob("*.phones.ctm"))


def test_a_textgrid_has_the_phones_and_its_card_counts_them(with_phones):
    folder = exported("textgrid", with_phones)
    grid = openTextgrid(folder / "train/café.TextGrid", includeEmptyIntervals=False)
    assert [each.label for each in grid.getTier("phones")] == ["TH", "R", "IY1", "OW1"]
    assert "with phone times | 1 |" in (folder / "README.md").read_text("utf-8")


def test_lhotse_cuts_a_sentence_into_its_phones(with_phones):
    cuts = lhotse.load_manifest(exported("lhotse", with_phones) / "cuts_train.jsonl.gz")
    phones = [(cut.supervisions[0].text, cut.start) for cut in cuts["café_0"].trim_to_alignments("phone")]
    assert phones[1:3] == [("R", pytest.approx(0.64)), ("IY1", pytest.approx(0.685))]
    assert [each.symbol for each in cuts["café_0"].supervisions[0].alignment["spoken"]] == ["three", "os"]
    assert list(cuts["knots.v2_0"].supervisions[0].alignment) == ["word"]


def test_shards_hold_phones_in_seconds_of_the_clip(with_phones):
    folder = exported("huggingface", with_phones)
    assert datasets.load_dataset(str(folder), split="train").select_columns("words")[0]["words"] == IN_CLIP
    assert "with phone times | 1 |" in (folder / "README.md").read_text("utf-8")
    assert first_sample(exported("webdataset", with_phones))["words"] == IN_CLIP


@pytest.mark.parametrize(("column", "fields"), [("words", 3), ("phones", 5)])
def test_phones_are_selected_by_their_own_name(with_phones, tmp_path, column, fields):
    export("webdataset", with_phones, "--columns", column, "--out", tmp_path / "out")
    assert len(first_sample(tmp_path / "out")["words"][0]) == fields
