"""No change of a setting or a file deletes a result, and a run that fails leaves the last dataset."""

import json
import random
import re
import shutil
from pathlib import Path

import kaldiio
import pytest

from how2 import Corpus, How2Error
from how2.pipeline import config
from how2.workdir.folder import Workdir
from tests.commands import how2, kill_when, rows
from tests.runs import redone, run_here, said_here, worked_on
from tests.settings import OTHER_VALUES, TESTED_ELSEWHERE, all_settings, change_and_undo
from tests.videos import NAMES, contents, copy_sample, vtt, write_times


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A corpus of one video, with every kind of result."""
    work = tmp_path_factory.mktemp("built")
    run_here(work, fetch={"sources": [str(copy_sample(work / "videos", NAMES[:1]))]})
    return work


@pytest.fixture
def work(built, tmp_path):
    work = shutil.copytree(built, tmp_path / "work")
    run_here(work)
    return work


def everything(work):
    return contents(work), write_times(work / "clips"), write_times(work / "features")


def test_every_setting_is_turned_on_and_off_by_some_test():
    assert [
        name for name in all_settings() if not (name in OTHER_VALUES or TESTED_ELSEWHERE.fullmatch(name))
    ] == []


@pytest.mark.slow
def test_undoing_any_setting_computes_nothing(work):
    before = everything(work)
    for name in OTHER_VALUES:
        change_and_undo(work, name)
    assert everything(work)[1:] == before[1:]
    how2("verify", "-w", work)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--language", "pt-BR", "--no-video"], "was set aside"),
        (["--min-score", 1], "No sentence would be left"),
        (["--keep", "duration > 100", "--compress"], "No sentence would be left"),
        (["--visual-model", "resnext101-kinetics"], "needs its authors' weights"),
    ],
)
def test_a_run_that_fails_leaves_the_dataset_its_files_and_the_settings(work, flags, complaint):
    before = everything(work)
    assert complaint in how2("run", *flags, "-w", work, status=1).stderr
    assert everything(work) == before
    assert all(
        Path(line.split(maxsplit=1)[1]).exists()
        for line in (work / "dataset/data/train/visual.scp").read_text().splitlines()
    )
    assert len(dict(kaldiio.load_scp(str(work / "dataset/data/train/feats.scp")))) == len(
        Corpus(work)["train"]
    )
    assert "Nothing to do" in said_here(work)


@pytest.mark.slow
def test_what_a_failed_run_made_is_used_by_the_next(work):
    with pytest.raises(How2Error):
        said_here(work, cut={"crf": 40}, assemble={"keep": "duration > 100"})
    assert worked_on(said_here(work, cut={"crf": 40})) == {}


@pytest.mark.slow
def test_emptied_subtitles_cost_nothing(work):
    subtitles, before = work / f"videos/{NAMES[0]}.en.vtt", everything(work)
    text = subtitles.read_bytes()
    subtitles.write_bytes(b"")
    with pytest.raises(How2Error):
        said_here(work)
    (work / "videos/other.vtt").write_text(vtt("Tie the knot."))
    assert run_here(work) == ["Tie the knot."]
    subtitles.write_bytes(text)
    (work / "videos/other.vtt").unlink()
    assert worked_on(said_here(work)) == {}
    assert before[0].items() <= contents(work).items() and everything(work)[1] == before[1]


@pytest.mark.slow
def test_status_shows_what_is_held_and_clean_lists_it_by_kind(work):
    sizes = {
        kind: sum(path.stat().st_size for path in (work / folder).rglob("*.*"))
        for kind, folder in {"clips": "clips", "visual features": "features/visual"}.items()
    }
    assert "Held" in said_here(work, cut={"video": False}, visual={"enabled": False})
    held = json.loads(how2("status", "--json", "-w", work).stdout)["held_bytes"]
    assert held == pytest.approx(sizes, rel=0.01) and not list(work.glob("dataset/data/*/visual.scp"))
    listing = how2("clean", "--yes", "-w", work).stdout
    assert re.findall(r"^(\w[\w ]*?) +[\d.]+ MB", listing, re.MULTILINE) == list(sizes)
    assert [path.name for path in work.rglob("*") if path.suffix in (".mp4", ".npy")] == [f"{NAMES[0]}.mp4"]
    how2("verify", "-w", work)
    assert worked_on(said_here(work, forget=("video", "no-visual"))) == {"cut": 1, "visual": 1}


@pytest.mark.slow
def test_kills_while_results_change_places_lose_none(finished, undisturbed):
    how2("run", "--no-video", "--compress", "-w", finished)
    moments = random.Random(3)
    for flags in [["--video", "--no-compress"], ["--no-video", "--compress"]] * 3:
        journals = lambda: any(finished.glob("state/*.journal"))  # noqa: E731
        kill_when(journals, "run", *flags, "-w", finished, after=moments.uniform(0, 0.02))
    for flags in [["--no-video", "--compress"], ["--video", "--no-compress"]]:
        assert redone(finished, *flags) == {}
        how2("verify", "-w", finished)
    skip = ("state", "settings.yaml")
    assert contents(finished, skip) == contents(undisturbed, skip)


def test_assemble_keeps_a_users_files_and_deletes_only_its_own(tmp_path):
    work = tmp_path / "work"
    for name in "abcde":
        (tmp_path / f"{name}.vtt").write_text(vtt(f"Tie knot {name} in rope {name} with {name}."))
    run_here(work, fetch={"sources": [str(tmp_path / "a.vtt")]})
    own = {"notes.txt": "Mine.", "data/train/split2/1/utt2dur": "a_0 3", "data/val/text": "Mine too."}
    for name, text in own.items():
        (work / "dataset" / name).parent.mkdir(parents=True, exist_ok=True)
        (work / "dataset" / name).write_text(text)
    run_here(work, fetch={"sources": [str(tmp_path / f"{name}.vtt") for name in "bcde"]})
    assert (work / "dataset/data/test/text").exists()
    run_here(work, assemble={"proportions": {"train": 1}})
    own["data/val/text.yours"] = own.pop("data/val/text")
    assert {name: (work / "dataset" / name).read_text() for name in own} == own
    assert not (work / "dataset/data/test").exists() and not (work / "dataset/data/val/text").exists()


def test_splits_come_back_with_their_proportions(tmp_path):
    def add(names):
        for name in names:
            (tmp_path / f"videos/{name}.vtt").write_text(vtt(f"Tie knot {name} in rope {name} with {name}."))
        run_here(tmp_path / "work", fetch={"sources": [str(tmp_path / "videos")]})
        return rows(tmp_path / "work", "splits")

    (tmp_path / "videos").mkdir()
    add("abcde")
    before = add("fghijklmnopqrst")
    run_here(tmp_path / "work", assemble={"proportions": {"train": 1, "test": 1}})
    run_here(tmp_path / "work", forget=("proportions",))
    assert rows(tmp_path / "work", "splits") == before


@pytest.mark.parametrize(
    "name", ["max-duration", "--max-duration", "align.max_duration", "Max_Duration", "align"]
)
def test_a_setting_goes_back_to_its_default_by_any_of_its_names(tmp_path, name):
    (tmp_path / "settings.yaml").write_text("align: {max_duration: 3}\ncut: {crf: 30}")
    assert config.Arguments(forget=(name,)).combine(Workdir(tmp_path))[0] == {"cut": {"crf": 30}}


def test_every_setting_can_be_forgotten_and_nothing_else(tmp_path):
    for name in all_settings():
        assert config.Arguments(forget=(name,)).combine(Workdir(tmp_path))[0] == {}
    for name in ("max-durtion", "max_height", "cut.crf.more"):
        with pytest.raises(How2Error, match="nothing to forget"):
            config.Arguments(forget=(name,)).combine(Workdir(tmp_path))


def test_an_id_in_a_strangers_manifest_cannot_name_a_folder_outside(tmp_path):
    work = tmp_path / "work"
    (work / "manifests").mkdir(parents=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/talk.vtt").write_text(vtt("Tie the knot."))
    row = {"id": "../../../mine", "subtitles": str(tmp_path / "mine/talk.vtt")}
    (work / "manifests/videos.jsonl").write_text(json.dumps(row) + "\n")
    with pytest.raises(How2Error, match="not a plain file name"):
        run_here(work)
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["talk.vtt"]


@pytest.fixture
def text_only(tmp_path):
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/a.vtt").write_text(
        vtt("Now pick up the rope, and put that rope down, and then go home.")
    )
    run_here(tmp_path / "work", fetch={"sources": [str(tmp_path / "videos")]})
    return tmp_path / "work"


def test_a_result_whose_files_were_deleted_claims_no_others(text_only):
    shutil.rmtree(text_only / "features/text")
    for words in (8, 5, 10, 4):
        said_here(text_only, segment={"max_words": words})
    for words in (8, 5, 10):
        assert worked_on(said_here(text_only, segment={"max_words": words})) == {}
    assert worked_on(said_here(text_only, forget=("max-words",))) == {"text": 1}


def test_a_source_that_a_failed_run_forgot_is_remembered(text_only, tmp_path):
    (tmp_path / "b.vtt").write_text(vtt("Boil the egg."))
    before = run_here(text_only, fetch={"sources": [str(tmp_path / "b.vtt")]})
    with pytest.raises(How2Error):
        said_here(text_only, forget=(str(tmp_path / "b.vtt"),), assemble={"keep": "score > 2"})
    assert run_here(text_only) == before


def test_subtitles_that_are_renamed_to_a_transcript_are_read_again(text_only, tmp_path):
    (tmp_path / "videos/a.vtt").rename(tmp_path / "videos/a.srt")
    (tmp_path / "videos/a.srt").write_text("1\n00:00:00,000 --> 00:00:03,000\nTie the knot.\n")
    said_here(text_only)
    (tmp_path / "videos/a.srt").rename(tmp_path / "videos/a.txt")
    (text_only / "manifests/videos.jsonl").write_text(
        (text_only / "manifests/videos.jsonl").read_text().replace("a.srt", "a.txt")
    )
    assert "1 video done" in how2("segment", "-w", text_only).stderr
    assert rows(text_only, "sentences")[0]["origin"] == "transcript"


@pytest.mark.slow
def test_clean_spares_the_files_that_an_outdated_dataset_names(work):
    assert "out of date" in how2("extract-features", "--no-visual", "-w", work).stderr
    assert "out of date" in how2("clean", "--yes", "-w", work, status=1).stderr
    assert list(work.glob("features/visual/*/pooled.npy"))
    said_here(work)
    how2("clean", "--yes", "-w", work)
    assert not list(work.glob("features/visual/*"))


@pytest.mark.slow
def test_a_models_folder_may_move(work, tmp_path):
    from transformers import ResNetConfig, ResNetModel

    ResNetModel(ResNetConfig(depths=[1], hidden_sizes=[8], embedding_size=8)).save_pretrained(tmp_path / "a")
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 32}}
    (tmp_path / "a/preprocessor_config.json").write_text(json.dumps(processor))
    said_here(work, visual={"model": str(tmp_path / "a")})
    assert worked_on(said_here(work, visual={"model": str((tmp_path / "a").rename(tmp_path / "b"))})) == {}
    assert Corpus(work)["train"][0].sentence_vector().shape == (8,)
