"""The columns that stages declare, in every export that has fields and in the card."""

import json

import lhotse
import pyarrow.parquet
import pytest

from how2.workdir.folder import Workdir
from tests.commands import how2
from tests.export.exports import export
from tests.export.test_shards import samples
from tests.videos import copy_sample

STAGE = """
import how2

class Own(how2.CustomStage):
    columns = [how2.Column("letters", int, "a | b", "The *text's* length.")]

    def __init__(self, token):
        pass

    def process(self, examples, folder):
        for each in examples[1:]:
            yield {"id": each.id, "letters": len(each.text), "asks": "?" in each.text}
            yield {"id": each.id, "box": [1, 2.5], "lang": 7}
"""
KEEP = "duration > 2 and text != '*'"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    root = tmp_path_factory.mktemp("measured")
    (root / "own.py").write_text(STAGE)
    (root / "own.yaml").write_text("stages: {own: {class: own.Own, settings: {token: sesame}}}")
    flags = "--no-video", "--no-visual", "-j", 1, "-c", root / "own.yaml", "--keep", KEEP
    videos = copy_sample(root / "videos", ["boil-an-egg"])
    how2("run", videos, *flags, "-w", root / "work", env={"XDG_STATE_HOME": str(root / "state")})
    return Workdir(root / "work")


def lhotse_rows(folder):
    found = lhotse.load_manifest(folder / "supervisions_train.jsonl.gz")
    return [each.to_dict() | each.custom for each in found]


READERS = {
    "huggingface": lambda folder: pyarrow.parquet.read_table(folder / "data").to_pylist(),
    "webdataset": lambda folder: [sample["json"] for sample in samples(folder).values()],
    "nemo": lambda folder: list(map(json.loads, (folder / "train_manifest.json").read_bytes().splitlines())),
    "lhotse": lhotse_rows,
}


@pytest.mark.slow
@pytest.mark.parametrize("format_name", READERS)
def test_a_users_columns_reach_the_export_and_its_card(measured, tmp_path, format_name):
    export(format_name, measured, "--out", tmp_path)
    unmeasured, *others = READERS[format_name](tmp_path)
    assert others and unmeasured.get("letters") is None
    for row in others:
        assert (row["letters"], row["asks"]) == (len(row["text"]), "?" in row["text"])
        assert (row["box"], row["own_lang"], row["unheard"]) == ([1, 2.5], 7, 0) and row["duration"] > 2
    card = (tmp_path / "README.md").read_text("utf-8")
    assert r"| `letters` | int | a \| b | The \*text's\* length. |" in card
    assert "| `duration` | float | s | The clip's length. |" in card
    assert f"pass this condition:\n\n    {KEEP}\n" in card and "sesame" not in card


@pytest.mark.slow
def test_a_format_without_fields_states_the_condition_but_lists_no_columns(measured, tmp_path):
    export("ctm", measured, "--out", tmp_path)
    card = (tmp_path / "README.md").read_text("utf-8")
    assert "pass this condition" in card and "## Columns" not in card
