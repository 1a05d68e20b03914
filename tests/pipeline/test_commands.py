import json
import subprocess
import sys

import pytest

from how2.common.files import bundled
from how2.pipeline import config
from how2.stages.visual import RESNEXT, VisualSettings
from how2.workdir.folder import Workdir
from tests.commands import how2, reasons, rows
from tests.dataset.kaldi import check_data_folder
from tests.videos import copy_sample, one_stream


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "how2", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and "extract-features" in done.stdout
    assert not imported & {
        "av",
        "numba",
        "numpy",
        "pandas",
        "requests",
        "scipy",
        "sklearn",
        "torch",
        "yt_dlp",
    }


def test_the_stages_settings_load_no_media_model_or_network_library():
    program = "import sys, how2.pipeline.run; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "how2.stages.cut" in loaded and not {"av", "numba", "requests", "torch", "yt_dlp"} & {
        *loaded.split()
    }


@pytest.mark.slow
def test_stage_by_stage_with_status_as_the_guide(tmp_path):
    source, env = (
        copy_sample(tmp_path / "videos", ["boil-an-egg", "paint-a-wall"]),
        {"HOW2_WORKDIR": str(tmp_path / "work")},
    )
    one_stream("paint-a-wall", "video", source / "paint-a-wall.mp4")
    assert "how2 run SOURCE" in how2("status", env=env).stdout
    assert (
        "`how2 fetch` first" in how2("align", env=env, status=1).stderr and not (tmp_path / "work").exists()
    )
    (tmp_path / "plain.yaml").write_text("Visual:\n  Enabled: no\n")
    assert how2("fetch", source, "-c", tmp_path / "plain.yaml", env=env).stdout == ""
    too_early = {"segment": "cut", "align": "assemble", "cut": "extract-features"}
    for stage in ("segment", "align", "cut", "extract-features", "assemble"):
        assert f"Next: how2 {stage} " in how2("status", env=env).stdout
        if stage in too_early:
            assert f"`how2 {stage}` first" in how2(too_early[stage], env=env, status=1).stderr
        how2(stage, env=env)
        assert "nothing to do" in how2(stage, env=env).stderr
    fetch = json.loads(how2("status", "--json", env=env).stdout)["stages"][0]
    assert (fetch["done"], fetch["waiting"], fetch["set_aside"]) == (1, 0, {"no_audio": 1})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("align:\n  min_scor: 0.4", "`align.min_scor` is not a setting. Did you mean `align.min_score`?"),
        ("align:\n  min_score: 40", "align.min_score"),
        ("cut: yes", "cut"),
        ("align: [", "not valid YAML"),
        ("language: xyz", "xyz"),
    ],
)
def test_a_bad_config_is_named_before_any_work_and_is_not_remembered(tmp_path, text, named):
    (tmp_path / "config.yaml").write_text(text)
    assert (
        named
        in how2("run", "--sample", "-c", tmp_path / "config.yaml", "-w", tmp_path / "work", status=1).stderr
    )
    assert not (tmp_path / "work/settings.yaml").exists() and not (tmp_path / "work/manifests").exists()


def test_choices_may_be_in_any_case_and_a_lone_item_needs_no_list(tmp_path):
    text = "Language: PT\nalign: {aligner: CTC, model: My/Model}\n"
    (tmp_path / "config.yaml").write_text(text + "fetch: {subset: 300H, splits: Val, searches: Knots}")
    found = config.build(config.read_config(str(tmp_path / "config.yaml")))
    assert (found.language, found.align.aligner, found.align.model) == ("pt", "ctc", "My/Model")
    assert (found.fetch.subset, found.fetch.splits, found.fetch.searches) == ("300h", ["val"], ["Knots"])


@pytest.mark.parametrize("path", sorted(bundled("configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_configs_are_valid(path):
    assert config.build(config.read_config(path.stem)) != config.build({})


@pytest.mark.slow
def test_wrong_usage_and_missing_sources(tmp_path):
    how2("fetch", "--limit", "many", status=2)
    assert "nothing to fetch" in how2("run", "-w", tmp_path / "work", status=1).stderr
    assert "no-such" in how2("run", tmp_path / "no-such", "-w", tmp_path / "work", status=1).stderr
    assert "holds no video" in how2("run", tmp_path, "-w", tmp_path / "work", status=1).stderr
    assert "--subset" in how2("run", "--sample", "--split", "val", "-w", tmp_path / "work", status=1).stderr


def test_someone_elses_folder_is_not_overwritten(tmp_path):
    (tmp_path / "dataset").mkdir()
    assert "not a how2 work folder" in how2("run", "--sample", "-w", tmp_path, status=1).stderr


@pytest.mark.slow
def test_the_sample_makes_way_for_real_sources(tmp_path):
    how2("fetch", "--sample", "-w", tmp_path / "work")
    how2("fetch", copy_sample(tmp_path / "videos", {"mine": "boil-an-egg"}), "-w", tmp_path / "work")
    assert [video["id"] for video in rows(tmp_path / "work", "videos")] == ["mine"]


@pytest.mark.slow
def test_weights_choose_the_resnext_and_another_model_drops_them(tmp_path):
    work, weights = tmp_path / "work", tmp_path / "weights.pth"
    weights.touch()
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nHello there.\n")
    how2("run", tmp_path / "a.vtt", "--visual-weights", weights, "-w", work)
    assert config.load(Workdir(work)).visual == VisualSettings(model=RESNEXT, weights=str(weights))
    how2("run", "--visual-model", "microsoft/resnet-50", "-w", work)
    assert config.load(Workdir(work)).visual == VisualSettings()


@pytest.mark.slow
def test_six_real_recordings(tmp_path, shared):
    done = how2("run", shared / "data/videos", "-w", tmp_path)
    assert "The dataset is in" in done.stderr and reasons(tmp_path).keys() <= {"sintel", "friday"}
    features = {row["video_id"]: row for row in rows(tmp_path, "features")}
    assert (
        features["keyboard"]["visual"]["model"] == "microsoft/resnet-50" and not features["sintel"]["visual"]
    )
    for folder in (tmp_path / "dataset/data").iterdir():
        check_data_folder(folder)
    how2("verify", "-w", tmp_path)
