import gzip
import re
import subprocess
import sys
from pathlib import Path

import lhotse
import numpy as np
import pyarrow.parquet
import pytest
from praatio.textgrid import openTextgrid

from how2.api import Corpus
from how2.pipeline import config
from how2.tools.report.pieces import Pieces
from how2.workdir.folder import Workdir
from tests.commands import how2, rows
from tests.corpora import Line, Talk, build_corpus
from tests.export.exports import FORMATS, change, export, exported, files
from tests.videos import copy_sample


@pytest.mark.parametrize("format_name", FORMATS)
def test_the_folder_is_printed_and_a_second_export_is_the_same(workdir, format_name):
    folder = workdir.root / "exports" / format_name
    assert export(format_name, workdir).stdout == f"{folder}\n"
    first = files(folder)
    assert files(exported(format_name, workdir)) == first


@pytest.mark.slow
def test_exporting_needs_neither_torch_nor_the_targets_library(workdir):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "lhotse", "datasets", "webdataset", "praatio"]))
from how2.cli import main
for name in {FORMATS}:
    main(["export", name, "-w", sys.argv[1]], standalone_mode=False)
"""
    subprocess.run([sys.executable, "-c", script, workdir.root], check=True)
    assert {path.name for path in (workdir.root / "exports").iterdir()} == set(FORMATS)


@pytest.mark.parametrize(
    ("format_name", "lack"),
    [("lhotse", "audio"), ("nemo", "audio"), ("textgrid", "times"), ("ctm", "word times")],
)
def test_a_corpus_that_the_format_cannot_hold_is_refused(tmp_path, format_name, lack):
    workdir = build_corpus(tmp_path, [Talk("notes", ["Only text."], media=False)])
    assert f"needs {lack}, which no sentence" in export(format_name, workdir, status=1).stderr
    assert not (tmp_path / "exports").exists()


@pytest.mark.parametrize(
    ("format_name", "total", "counts"),
    [
        ("huggingface", 7, ["5 with audio and 2 without", "6 with text and 1 without"]),
        ("webdataset", 7, ["5 with audio and 2 without", "6 with text and 1 without"]),
        ("lhotse", 5, ["4 with text and 1 without"]),
        ("nemo", 5, ["4 with text and 1 without"]),
        ("ctm", 4, []),
    ],
)
def test_the_count_tells_what_the_sentences_lack(workdir, format_name, total, counts):
    said = export(format_name, workdir).stderr
    assert f"Exported {total} sentences" in said
    assert re.findall(r"Of these, (.*)\.", said) == counts


def test_the_card_counts_hours_of_audio_apart(tmp_path):
    lines = ["One two three four five six."] * 4
    videos = [Talk(name, lines, official=True, media=name == "heard") for name in ("heard", "lost")]
    card = (exported("huggingface", build_corpus(tmp_path, videos, clips=True)) / "README.md").read_text()
    assert "| Hours | 0.004 |\n| Hours of audio | 0.002 |" in card


@pytest.mark.parametrize("format_name", ["huggingface", "webdataset", "nemo", "lhotse", "espnet"])
def test_normalised_text_follows_the_language(tmp_path, format_name):
    workdir = build_corpus(tmp_path, [Talk("ders", ["Işık İzmir'de."])], features=True, width=4)
    config.remember(workdir, {"language": "tr"})
    readers = {
        ".gz": lambda path: gzip.decompress(path.read_bytes()),
        ".parquet": lambda path: str(pyarrow.parquet.read_table(path).to_pylist()).encode(),
    }
    paths = [path for path in exported(format_name, workdir).rglob("*") if path.is_file()]
    assert any("ışık izmir'de".encode() in readers.get(path.suffix, Path.read_bytes)(path) for path in paths)


def test_nothing_that_how2_wrote_into_a_source_is_read_back(tmp_path):
    source, work = copy_sample(tmp_path / "videos", ["boil-an-egg"]), tmp_path / "work"
    other = build_corpus(
        source / "other", [Talk("heard", [Line("By Whisper.", fields={"origin": "machine"})])]
    )
    export("vtt", other, "--out", source / "out")
    pieces = Pieces(source / "report" / "index-data")
    assert pieces.write_sound(source / "boil-an-egg.mp4", None) and list(source.glob("out/train/*.vtt"))
    assert pieces.link(source / "boil-an-egg.mp4").is_symlink()
    how2("fetch", source, "-j", 1, "-w", work)
    assert [video["id"] for video in rows(work, "videos")] == ["boil-an-egg"] and not rows(work, "failures")
    assert "is an export of how2" in how2("fetch", source / "out", "-w", work, status=1).stderr


def test_the_missing_stage_is_named(tmp_path):
    assert "Run `how2 fetch` first" in export("ctm", Workdir(tmp_path / "none"), status=1).stderr
    assert not (tmp_path / "none").exists()
    workdir = build_corpus(tmp_path / "work", 1, assembled=False)
    assert "Run `how2 assemble` first" in export("ctm", workdir, status=1).stderr


def test_an_empty_dataset_is_refused(tmp_path):
    workdir = build_corpus(tmp_path, [Talk("mumbled", [Line("Mumble.", score=0.1)])])
    assert "no sentences to export" in export("huggingface", workdir, status=1).stderr


def test_a_dataset_that_is_out_of_date_is_refused(workdir):
    change(workdir.sentences, "café_0", text="Other words.")
    assert "café has changed since the dataset was assembled" in export("nemo", workdir, status=1).stderr


def test_a_failed_export_leaves_the_last_one_whole(workdir):
    folder = exported("nemo", workdir)
    before = files(folder)
    clip = workdir.resolve(workdir.clips.first("official").audio)
    clip.write_bytes(b"")
    assert f"{clip} is not a WAV file" in export("nemo", workdir, status=1).stderr
    clip.unlink()
    assert f"{clip} is missing" in export("nemo", workdir, status=1).stderr
    assert files(folder) == before


def test_out_leaves_a_users_folder_or_file_alone(workdir, tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    (mine / "README.md").write_text("Mine.")
    assert "did not export" in export("ctm", workdir, "--out", mine, status=1).stderr
    assert "is a file" in export("ctm", workdir, "--out", mine / "README.md", status=1).stderr
    assert "did not export" in export("ctm", workdir, "--out", workdir.root, status=1).stderr
    assert files(mine) == {"README.md": b"Mine."}


def test_a_later_export_removes_only_its_own_stale_files(workdir, tmp_path):
    out = tmp_path / "clone"
    (out / ".git").mkdir(parents=True)
    (out / ".git" / "HEAD").write_text("main")
    export("textgrid", workdir, "--out", out)
    (out / "val" / "notes.txt").write_text("Mine.")
    for video in ("lost", "official"):
        change(workdir.members, video, key="video_id", split="test")
    export("textgrid", workdir, "--out", out)
    assert {name for name in files(out) if not name.startswith("train")} == {
        *(".git/HEAD", "val/notes.txt", "test/lost.TextGrid", "test/official.TextGrid"),
        *("README.md", "videos.jsonl", ".how2-export.json"),
    }
    assert not (out / "dev5").exists()


@pytest.mark.parametrize("name", ["train/café.TextGrid", "train/lost.TextGrid"])
def test_a_file_that_the_user_corrected_or_added_is_never_replaced(workdir, name):
    folder = exported("textgrid", workdir)
    (folder / name).write_text("Corrected by ear.")
    before = files(folder)
    change(workdir.members, "lost", key="video_id", split="train")
    assert f"{folder / name} was changed or added" in export("textgrid", workdir, status=1).stderr
    assert files(folder) == before


def test_one_format_does_not_replace_another(workdir):
    folder = exported("ctm", workdir)
    assert "holds a ctm export" in export("nemo", workdir, "--out", folder, status=1).stderr


@pytest.mark.parametrize("damage", [b'{"format": "ct', b'{"format": "\xff"}'])
def test_a_damaged_list_of_files_is_named(workdir, damage):
    (marker := exported("ctm", workdir) / ".how2-export.json").write_bytes(damage)
    assert f"{marker} is damaged" in export("ctm", workdir, status=1).stderr


def test_what_a_killed_export_left_is_cleared(workdir, tmp_path):
    (tmp_path / "out" / ".how2-export.partial").mkdir(parents=True)
    (tmp_path / "out" / ".how2-export.partial" / "train_manifest.json").write_text("half a line")
    export("nemo", workdir, "--out", tmp_path / "out")
    assert files(tmp_path / "out") == files(exported("nemo", workdir))


@pytest.mark.slow
def test_the_bundled_sample_goes_from_videos_to_lhotse_and_praat(sample_workdir, tmp_path):
    for format_name in ("lhotse", "textgrid"):
        how2("export", format_name, "-w", sample_workdir, "--out", tmp_path / format_name)
    cuts = lhotse.load_manifest(tmp_path / "lhotse" / "cuts_train.jsonl.gz")
    lhotse.validate(cuts, read_data=True)
    train = Corpus(sample_workdir)["train"]
    assert list(cuts.ids) == [example.id for example in train]
    for example in train:
        np.testing.assert_array_equal(cuts[example.id].load_audio()[0], example.audio())
        grid = openTextgrid(tmp_path / "textgrid" / "train" / f"{example.video_id}.TextGrid", False)
        words = grid.getTier("words").crop(example.start, example.end, "strict", False)
        found = [(word.start, word.end, word.text) for word in example.words if word.start is not None]
        assert [tuple(entry) for entry in words.entries] == found != []
