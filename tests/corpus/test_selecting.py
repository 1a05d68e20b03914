"""`stats`, `export --where` and `Split.where` choose sentences alike, and change nothing."""

import json
import tarfile

import numpy as np
import pyarrow.parquet
import pytest

from how2 import Corpus, How2Error
from how2.processing.media.wav import write_wav
from how2.workdir.catalog import Catalog
from tests.commands import rows
from tests.corpora import Line, Talk, build_corpus
from tests.corpus.conftest import command
from tests.export.exports import FORMATS, change, export
from tests.runs import run_here
from tests.videos import contents

# Each word lasts 0.3 s.
TALKS = [
    Talk(
        "knots",
        [
            Line("Tie the knot.", 0.6, translations={"pt": "Dê o nó."}, fields={"speaker": "Ann"}),
            Line("Mumble.", 0.1),
            Line("Marked bad.", excluded=True),
            Line("Pull the rope, then THE knot!", 0.8, fields={"speaker": "Speaker 1"}),
        ],
    ),
    Talk("beans", [Line("Grind beans.", 1.0, fields={"speaker": "ann"})]),
    Talk("tea", [Line("Boil the water.", 0.9, fields={"speaker": "Speaker 1"})], split="dev5"),
    Talk("unused", ["In no split."], left_out="duplicate"),
]


@pytest.fixture
def workdir(tmp_path):
    return build_corpus(tmp_path / "work", TALKS, features=True, width=8)


def stats(work, *arguments):
    return json.loads(command("stats", "-w", work, "--json", *arguments).stdout)


def parquet(folder):
    return pyarrow.concat_tables(map(pyarrow.parquet.read_table, sorted(folder.glob("data/*.parquet"))))


def test_stats_counts_the_dataset(workdir):
    found = stats(workdir.root)
    assert found["splits"]["train"] == {
        "videos": 2,
        "sentences": 3,
        "hours": pytest.approx(3.3 / 3600),
        "speakers": 2,
        "words": 11,
        "vocabulary": 8,
        "languages": {"en": 3, "pt": 1},
    }
    assert list(found["splits"]) == ["train", "dev5"] and found["total"] == found["dataset"]
    assert (found["total"]["speakers"], found["total"]["vocabulary"]) == (3, 10)
    assert found["columns"]["score"]["quantiles"] == pytest.approx(
        {"min": 0.6, "5%": 0.63, "median": 0.85, "95%": 0.985, "max": 1.0}
    )
    assert found["columns"]["origin"]["most_common"] == {"subtitles": 4}
    assert found["columns"]["confidence"]["sentences"] == 0


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("duration < 1 and score > 0.7", ["beans_0", "tea_0"]),
        ("'knot' in text", ["knots_0", "knots_3"]),
        ("True", ["beans_0", "knots_0", "knots_3", "tea_0"]),
    ],
)
def test_one_condition_means_the_same_everywhere(workdir, tmp_path, where, ids):
    before = contents(workdir.root)
    chosen = [split.where(where) for split in Corpus(workdir.root).values()]
    assert sorted(each.id for split in chosen for each in split) == ids
    assert sorted(name for split in chosen for name in split.table()["id"]) == ids
    assert stats(workdir.root, "--where", where)["total"]["sentences"] == len(ids)
    assert f"would keep {len(ids)} of 4" in command("stats", "-w", workdir.root, "--where", where).stdout
    export("huggingface", workdir, "--where", where, "--out", tmp_path / "out")
    assert sorted(parquet(tmp_path / "out")["id"].to_pylist()) == ids
    assert f"--where {where}\n" in (tmp_path / "out/README.md").read_text("utf-8")
    assert contents(workdir.root) == before


def test_a_narrowed_split_is_a_split(workdir):
    short = Corpus(workdir.root)["train"].where("duration < 1")
    assert short[-1].id == short["knots_0"].id == "knots_0" and len(short.where("score > 0.9")) == 1
    with pytest.raises(How2Error, match="no column `length`"):
        short.where("length < 1")


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_holds_only_the_chosen_split_and_sentences(workdir, tmp_path, format_name):
    export(format_name, workdir, "--split", "TRAIN", "--where", "score < 0.7", "--out", tmp_path / "out")
    assert [json.loads(line)["id"] for line in (tmp_path / "out/videos.jsonl").open()] == ["knots"]
    assert "| Sentences | 1 |\n" in (tmp_path / "out/README.md").read_text("utf-8")


def test_columns_leave_out_all_else(workdir, tmp_path):
    export("huggingface", workdir, "--columns", "audio, text", "--split", "test", "--out", tmp_path / "a")
    assert parquet(tmp_path / "a").column_names == ["id", "text", "audio"]
    assert parquet(tmp_path / "a")["text"].to_pylist() == ["Boil the water."]
    export("webdataset", workdir, "--columns", "text_pt,score,sentence_vector", "--out", tmp_path / "b")
    with tarfile.open(tmp_path / "b/train-00000.tar") as shard:
        assert {name.split(".", 1)[1] for name in shard.getnames()} == {"json", "sentence_vector.npy"}
        assert json.load(shard.extractfile("knots_0.json")) == {
            "id": "knots_0",
            "score": 0.6,
            "text_pt": "Dê o nó.",
        }
    export("nemo", workdir, "--columns", "score", "--out", tmp_path / "c")
    row = json.loads((tmp_path / "c/dev5_manifest.json").read_text())
    assert set(row) == {"audio_filepath", "id", "text", "score", "duration", "lang"}


def test_machine_text_keeps_its_mark_whatever_the_columns(workdir, tmp_path):
    change(workdir.sentences, "tea_0", origin="machine")
    export("huggingface", workdir, "--columns", "text", "--out", tmp_path / "out")
    assert parquet(tmp_path / "out").column_names == ["id", "text", "origin"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nemo", "--where", "score > 1"], "No sentence passes"),
        (["nemo", "--where", "scor > 1"], "no column `scor`"),
        (["nemo", "--where", ""], "Cannot use the condition"),
        (["nemo", "--split", "val"], "This corpus has: train, dev5"),
        (["nemo", "--columns", "video"], "no column `video`"),
        (["webdataset", "--columns", "text_de"], "text_pt, origin_pt"),
        (["ctm", "--columns", "text"], "fixed fields"),
    ],
)
def test_a_bad_selection_is_refused(workdir, arguments, message):
    assert message in export(arguments[0], workdir, *arguments[1:], status=1).stderr
    assert not (workdir.root / "exports").exists()


def test_only_changed_videos_are_read_again_and_a_damaged_cache_is_replaced(workdir, monkeypatch):
    read, join = [], Catalog.__getitem__
    monkeypatch.setattr(Catalog, "__getitem__", lambda self, name: read.append(name) or join(self, name))
    stats(workdir.root)
    change(workdir.alignments, "tea_0", score=0.55)
    assert stats(workdir.root)["columns"]["score"]["quantiles"]["min"] == 0.55
    assert sorted(read) == ["beans", "knots", "tea", "tea", "unused"]
    cache = workdir.cache / "sentences.arrow"
    cache.write_bytes(cache.read_bytes()[:-300])
    assert stats(workdir.root)["total"]["sentences"] == 4


def test_stats_shows_the_disk_and_what_clean_frees(work):
    def size(folder):
        return sum(path.stat().st_size for path in (work / folder).rglob("*") if path.is_file())

    clips = size("clips")
    assert stats(work)["disk"]["clips"] == clips and "clips" not in stats(work)["held"]
    run_here(work, align={"padding": 0.2})
    found = stats(work)
    assert found["disk"]["clips"] == size("clips") > clips and found["disk"]["dataset"] == size("dataset")
    assert clips < found["held"]["clips"] < 1.01 * clips
    assert np.isclose(found["total"]["hours"] * 3600, sum(row["seconds"] for row in rows(work, "splits")))


def test_status_says_when_an_export_or_the_report_is_out_of_date(work, tmp_path):
    def outdated():
        return sorted(json.loads(command("status", "-w", work, "--json").stdout)["out_of_date"])

    made = [
        command(*each, "-w", work).stdout.strip()
        for each in (["report"], ["export", "ctm", "--out", tmp_path / "x"])
    ]
    assert outdated() == []
    run_here(work, assemble={"keep": "duration < 4"})
    assert outdated() == sorted(made) and f"Out of date: {made[0]}" in command("status", "-w", work).stdout
    run_here(work, forget=("keep",))
    assert outdated() == []


def test_a_move_outdates_the_exports_that_hold_absolute_paths(work, tmp_path):
    def outdated(folder):
        return json.loads(command("status", "-w", folder, "--json").stdout)["out_of_date"]

    for name in ("ctm", "lhotse", "nemo"):
        command("export", name, "-w", work)
    assert outdated(work) == []
    moved = work.rename(tmp_path / "moved")
    assert outdated(moved) == [str(moved / "exports/lhotse"), str(moved / "exports/nemo")]
    command("export", "nemo", "-w", moved)
    assert outdated(moved) == [str(moved / "exports/lhotse")]


def test_files_that_change_under_the_same_rows_outdate_exports_and_the_table(work):
    def outdated():
        return json.loads(command("status", "-w", work, "--json").stdout)["out_of_date"]

    command("export", "ctm", "-w", work)
    moved, before = (work / "exports/ctm").rename(work / "exports/words"), stats(work)["disk"]["clips"]
    command("export", "ctm", "-w", work)
    assert outdated() == []
    run_here(work, cut={"sample_rate": 8_000})
    assert (
        stats(work)["disk"]["clips"] == sum(each.stat().st_size for each in work.glob("clips/*/*")) != before
    )
    assert outdated() == [str(work / "exports/ctm"), str(moved)]


def test_stats_says_when_the_dataset_is_behind(work):
    assert "out of date" not in command("stats", "-w", work).stderr
    command("segment", "-w", work, "--max-words", "8")
    assert "out of date" in command("stats", "-w", work).stderr


def test_a_tables_numbered_speaker_is_one_person_in_all_videos(workdir):
    for name in ("knots_3", "tea_0"):
        change(workdir.sentences, name, speaker="1", speaker_origin="table")
    assert stats(workdir.root)["total"]["speakers"] == 2


def test_the_card_says_which_clips_were_upsampled(workdir):
    assert "Upsampled" not in export("nemo", workdir).stderr
    write_wav(workdir.resolve(workdir.videos.first("tea").media), np.zeros(8_000, np.int16), 8_000)
    assert "--sample-rate source" in export("nemo", workdir).stderr
    assert (
        "from 8,000 Hz, which adds nothing: 1 clip." in (workdir.root / "exports/nemo/README.md").read_text()
    )


def test_a_recipe_of_a_selection_rebuilds_and_verifies(two, tmp_path):
    where = "duration < 4"
    command("export", "recipe", "-w", two.first, "--own-text", "--where", where, "--out", tmp_path / "recipe")
    sources = {"recipe": str(tmp_path / "recipe"), "copies": [str(two.root / "a/videos")], "offline": True}
    texts = run_here(tmp_path / "work", fetch=sources, visual={"enabled": False})
    assert texts == [each.text for split in Corpus(two.first).values() for each in split.where(where)]
    found = json.loads(command("verify", "-w", tmp_path / "work", "--json").stdout)
    assert {check["state"] for check in found["checksums"]} == {"match"}
