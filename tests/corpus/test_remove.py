"""`how2 remove` leaves nothing of a video in the work folder, and no run brings it back."""

import gzip
import json
import shutil

import msgspec
import pyarrow.parquet
import pytest

from how2 import Corpus
from how2.common.tables import read_rows, write_table
from how2.tools import removal
from how2.tools.topics.records import Topic, TopicModel
from tests.commands import rows
from tests.corpus.conftest import CORRECTED, POST_EDITED, command
from tests.formats.test_formats import unpack
from tests.runs import run_here, said_here, worked_on
from tests.videos import contents, copy_sample

EGG = "boil-an-egg"
# Words that only this video's subtitles, description, correction and post-edit have.
TRACES = ["yolk", "Yolk", "YOLK", "cozido", f"{EGG}_0"]


def traces(work):
    """The files that hold any of the video's text, or are named after it."""
    found = []
    for path in (path for path in work.rglob("*") if path.is_file()):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if path.suffix == ".parquet":
            data = repr(pyarrow.parquet.read_table(path, columns=["id", "text"]).to_pylist()).encode()
        if EGG in str(path.relative_to(work)) or any(each.encode() in data for each in TRACES):
            found.append(str(path.relative_to(work)))
    return found


def videos(work):
    return sorted({example.video_id for split in Corpus(work).values() for example in split})


@pytest.mark.slow
def test_nothing_is_left_and_all_else_is_made_again(two, work, tmp_path):
    assert "yolk" in CORRECTED and "cozido" in POST_EDITED
    run_here(work, cut={"video": False}, align={"padding": 0.1})
    for name in ("huggingface", "lhotse", "textgrid", "recipe"):
        command("export", name, "-w", work)
    command("export", "webdataset", "-w", work, "--where", "duration < 4.5", "--out", work / "mine" / "short")
    command("export", "nemo", "-w", work, "--out", tmp_path / "shared")
    command("export", "ctm", "-w", work, "--split", "train", "--out", tmp_path / "without")
    command("topics", "-w", work)
    command("report", "-w", work)
    sheet = [(f"t{EGG}", "A yolk.", ""), ("tpaint-a-wall", "A wall.", "=uncollected")]
    write_table(work / "exports/tasks/pt.csv", ("task", "sentence", "translation"), sheet)
    (work / "logs/align").mkdir(parents=True)
    (work / f"logs/align/{EGG}.log").write_text("A traceback.")
    sources, kept = contents(two.root / "a/videos"), contents(work / "clips/paint-a-wall")
    assert len(traces(work)) > 30

    said = command("remove", EGG, "-w", work, "--yes")
    assert all(kind in said.stdout for kind in ("clips", "speech features", "corrections", "held results"))
    assert str(tmp_path / "shared") in said.stderr and "without" not in said.stderr
    assert traces(work) == []
    assert videos(work) == ["paint-a-wall"] and contents(work / "clips/paint-a-wall") == kept
    assert contents(two.root / "a/videos") == sources and "yolk" in (two.root / "right.csv").read_text()
    assert (work / "report/index.html").exists() and (work / "exports/lhotse/cuts_train.jsonl.gz").exists()
    assert "--where duration < 4.5" in (work / "mine/short/README.md").read_text()
    assert read_rows(work / "exports/tasks/pt.csv")[1:] == [["tpaint-a-wall", "A wall.", "'=uncollected"]]
    # The other video's exclusion and post-edit were in the same files.
    assert rows(work, "splits")[0]["excluded"] == ["paint-a-wall_2"]
    assert Corpus(work)["train"][0].translations == {"pt": "Pinte a parede."}
    stale = json.loads(command("status", "-w", work, "--json").stdout)["out_of_date"]
    assert sorted(stale) == [str(tmp_path / "shared"), str(tmp_path / "without")]

    assert worked_on(said_here(work)) == {}
    assert worked_on(said_here(work, forget=("padding",))) == {}
    assert traces(work) == [] and videos(work) == ["paint-a-wall"]
    command("verify", "-w", work)


def test_nothing_goes_without_a_yes_and_an_unknown_name_is_refused(work):
    before = contents(work, skip=())
    assert "Nothing was deleted" in command("remove", EGG, "-w", work, answer="n\n").stderr
    assert "Nothing was deleted" in command("remove", EGG, "-w", work).stderr
    assert "no video ../clips" in command("remove", EGG, "../clips", "-w", work, "-y", status=1).stderr
    assert contents(work, skip=()) == before


def test_it_stays_out_under_another_name_and_comes_back_when_asked(two, work, tmp_path):
    command("remove", two.root / f"a/videos/{EGG}.mp4", "-w", work, "--yes")
    renamed = copy_sample(tmp_path / "more", {"breakfast": EGG})
    run_here(work, fetch={"sources": [str(renamed)]})
    assert videos(work) == ["paint-a-wall"]
    assert "not the id of a removed" in command("remove", "egg", "--undo", "-w", work, status=1).stderr
    command("remove", EGG.upper(), "--undo", "-w", work)
    assert CORRECTED in run_here(work, forget=(str(renamed),))
    assert {example.video_id for example in Corpus(work)["test"]} == {EGG}


def test_a_removal_that_was_stopped_is_finished_by_the_same_command(work, monkeypatch):
    command("export", "srt", "-w", work)
    with monkeypatch.context() as patched:
        patched.setattr(removal.Removal, "_assemble", lambda self: (_ for _ in ()).throw(KeyboardInterrupt))
        command("remove", EGG, "-w", work, "-y", status=130)
    command("remove", EGG, "-w", work, "-y")
    assert traces(work) == [] and videos(work) == ["paint-a-wall"]
    assert (work / "exports/srt/train").is_dir()


def test_an_edited_export_is_named_and_the_last_video_takes_the_dataset_along(work):
    command("export", "textgrid", "-w", work)
    edited = work / "exports/textgrid/train/paint-a-wall.TextGrid"
    edited.write_text("Corrected in Praat.")
    said = command("remove", EGG, "paint-a-wall", "-w", work, "-y").stderr
    assert "paint-a-wall.TextGrid" in said and edited.read_text() == "Corrected in Praat."
    assert traces(work) == [] and not [path for path in work.glob("dataset/**/*") if path.is_file()]


@pytest.mark.slow
def test_the_samples_own_files_go_too(sample_workdir, tmp_path):
    work = shutil.copytree(sample_workdir, tmp_path / "work")
    command("remove", EGG, "-w", work, "-y")
    assert traces(work) == [] and len(videos(work)) == 5


@pytest.mark.slow
def test_a_download_goes_and_is_not_asked_for_again(site, tmp_path):
    work, urls = tmp_path / "work", [site.video(EGG), site.video("wall", "paint-a-wall")]
    site.how2("fetch", *urls, "-w", work)
    assert "downloads" in command("remove", urls[0], "-w", work, "-y").stdout
    asked = len(site.log)
    site.how2("fetch", "-w", work)
    assert [row["id"] for row in rows(work, "videos")] == ["wall"] and len(site.log) == asked
    assert traces(work) == []


@pytest.mark.parametrize("kind", ["rebuilt", "official"])
def test_a_recipes_video_is_accounted_for_as_missing(kind, tmp_path):
    work = unpack("1-c4d3f9b", tmp_path) / kind
    first, *others = (row["id"] for row in rows(work, "videos"))
    command("remove", "-w", work, "-y", "--", first)
    command("verify", "-w", work)
    assert [row["id"] for row in rows(work, "videos")] == others
    assert f'"{first}"' in (work / "account/missing.csv").read_text("utf-8-sig")
    run_here(work)
    assert [row["id"] for row in rows(work, "videos")] == others


def test_a_moved_export_keeps_its_options_and_an_edited_card_stays(work):
    command("export", "srt", "-w", work)
    command("export", "nemo", "-w", work, "--where", "duration < 4", "--columns", "score")
    command("report", "-w", work, "--out", work / "old/pages/look.html")
    shutil.rmtree(work / "state/exports")
    moved = (work / "exports/nemo").rename(work / "old/short")
    before = (moved / "train_manifest.json").read_text()
    (moved / "README.md").write_text("My own card.")
    # A kill leaves these.
    shutil.copytree(work / "exports/srt", work / "exports/vtt/.how2-export.partial")
    shutil.copy(work / "manifests/sentences.jsonl", work / "manifests/.clips.jsonl.partial")
    assert "README.md" in command("remove", EGG, "-w", work, "-y").stderr
    assert (moved / "train_manifest.json").read_text() == before and (work / "old/pages/look.html").exists()
    assert (moved / "README.md").read_text() == "My own card." and traces(work) == []


def test_strange_names_and_namesakes_in_an_archive(tmp_path):
    names = {"-x": EGG, "a b": "tune-a-guitar", "talk": "paint-a-wall", "talk.v2": "grow-tomatoes"}
    videos = copy_sample(tmp_path / "videos", names)
    for path in videos.glob("*.mp4"):
        path.unlink()
    run_here(own := tmp_path / "own", fetch={"sources": [str(videos)]})
    command("export", "recipe", "-w", own, "--out", tmp_path / "recipe")
    archive = shutil.make_archive(str(tmp_path / "copy"), "tar", videos)
    run_here(work := tmp_path / "work", fetch={"recipe": str(tmp_path / "recipe"), "copies": [archive]})
    talk = next(row["id"] for row in rows(work, "videos") if row["subtitles"].endswith("/talk.en.vtt"))
    command("remove", "-w", work, "-y", "--", "-x", "a b", talk)
    left = {path.name for path in work.glob("copies/*/[!.]*")}
    assert {name for name in left if name.endswith(".vtt")} == {"talk.v2.en.vtt"}
    assert left >= {path.name for path in videos.glob("talk.v2.*")} and traces(work) == []
    run_here(work)
    assert [row["id"] for row in rows(work, "videos")] == ["talk.v2"]


def test_its_subtitles_do_not_come_back_once_its_media_is_deleted(tmp_path):
    sources = copy_sample(tmp_path / "videos", [EGG, "paint-a-wall"])
    command("fetch", sources, "-w", work := tmp_path / "work")
    for _ in range(2):
        command("remove", sources / f"{EGG}.mp4", "-w", work, "-y")
    (sources / f"{EGG}.mp4").unlink()
    command("fetch", "-w", work)
    assert [row["id"] for row in rows(work, "videos")] == ["paint-a-wall"]


def test_a_topic_loses_the_words_that_only_the_video_had(work):
    topic = Topic(["yolk", "wall"], {EGG: 1, "paint-a-wall": 1})
    (work / "state/topics.json").write_bytes(msgspec.json.encode(TopicModel("", None, [topic])))
    write_table(work / "topics/names.csv", ("topic", "name", "words"), [("1", "Home", "yolk wall")])
    command("remove", EGG, "-w", work, "-y")
    assert traces(work) == [] and read_rows(work / "topics/names.csv")[1] == ["1", "Home", "wall"]


def test_a_folder_of_the_last_release_keeps_nothing_of_it(tmp_path):
    work = unpack("1-c4d3f9b", tmp_path) / "own"
    text = next(row["text"] for row in rows(work, "sentences") if row["video_id"] == "egg").encode()
    command("remove", "egg", "-w", work, "-y")
    # The user's own files are in `videos` and at the top.
    ours = [path for path in work.glob("*/**/*") if path.is_file() and path.parent.name != "videos"]
    assert not [path for path in ours if text in path.read_bytes() or "egg" in path.relative_to(work).parts]
    assert "egg" not in videos(work) and videos(work)
