import json
import re

import pytest
from huggingface_hub import DatasetCard

from how2.pipeline import config
from tests.corpora import build_corpus
from tests.export.exports import FORMATS, change, exported


def card(folder):
    return (folder / "README.md").read_text(encoding="utf-8")


def videos(folder):
    return {row["id"]: row for row in map(json.loads, (folder / "videos.jsonl").read_bytes().splitlines())}


@pytest.mark.parametrize(
    ("format_name", "name", "count"),
    [("lhotse", "cuts", 3), ("huggingface", "sentences", 4), ("webdataset", "samples", 4)],
)
def test_the_cards_example_loads_the_export(workdir, monkeypatch, format_name, name, count):
    folder, made = exported(format_name, workdir), {}
    monkeypatch.chdir(folder)
    exec(re.search(r"```python(.*?)```", card(folder), re.DOTALL)[1], made)
    loaded = made[name].remove_columns("audio") if format_name == "huggingface" else made[name]
    assert sum(1 for _ in loaded) == count


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_export_has_a_card_that_the_hub_can_read(workdir, format_name):
    loaded = DatasetCard.load(exported(format_name, workdir) / "README.md")
    assert loaded.data.language[0] == "en"
    assert "@inproceedings{sanabria2018how2,\n  title = {{How2}: A Large-scale" in loaded.text
    assert "| local files | CC-BY-4.0 | 1 |" in loaded.text
    # Nothing of the official videos has both text and features.
    assert ("CC BY-SA 4.0" in loaded.text) == (format_name != "espnet")


def test_the_statistics_count_what_the_format_holds(workdir):
    whole, spoken = card(exported("huggingface", workdir)), card(exported("nemo", workdir))
    for line in (
        "| | train | val | dev5 |",
        "| Videos | 3 | 1 | 1 |",
        "| Words | 11 | 4 | 2 |",
        "| Sentences | 4 | 1 | 2 |",
        "| … with audio | 3 | 0 | 2 |",
        "| … with text | 4 | 1 | 1 |",
        "| … with a translation into pt | 1 | 0 | 0 |",
        "| … with speech features | 3 | 0 | 2 |",
    ):
        assert line in whole.splitlines()
    assert "| Sentences | 3 | 2 |" in spoken
    assert "speech features" not in spoken.lower()


def test_a_new_corpus_does_not_claim_the_licence_of_how2(tmp_path):
    text = card(exported("ctm", build_corpus(tmp_path, 2)))
    assert "CC BY-SA" not in text
    assert "automatic captions" not in text


def test_automatic_captions_are_declared(workdir):
    change(workdir.videos, "café", automatic_subtitles=True)
    assert "1 of the videos comes from automatic captions" in card(exported("ctm", workdir))


def test_private_folders_and_passwords_stay_out(workdir):
    config.remember(workdir, {"align": {"min_score": 0.7, "lexicon": "/home/private/words.txt"}})
    change(workdir.videos, "café", source="/home/private/café.mp4")
    change(workdir.videos, "knots.v2", source="https://me:private@videos.example/watch?v=a1&token=private")
    folder = exported("huggingface", workdir)
    assert "min_score: 0.7" in card(folder)
    assert "lexicon: words.txt" in card(folder)
    assert "| videos.example | CC-BY-4.0 | 1 |" in card(folder)
    assert videos(folder)["café"]["source"] == "café.mp4"
    assert videos(folder)["knots.v2"]["source"] == "https://videos.example/watch?v=a1"
    assert "private" not in card(folder)


def test_a_licence_stays_text(workdir):
    change(workdir.videos, "café", license="<b>Mine</b> |\n*all*")
    folder = exported("ctm", workdir)
    assert r"| local files | \<b\>Mine\</b\> \| \*all\* | 1 |" in card(folder)
