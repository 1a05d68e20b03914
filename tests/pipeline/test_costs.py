"""What a run says of its cost, and the settings that lower it."""

import re
import shutil

import numpy as np
import pytest

import how2
from how2.pipeline import config
from how2.pipeline.estimate import announce
from how2.records import Video
from how2.runner.stage import Options, Stage
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode
from tests.commands import rows
from tests.media.films import Viewing
from tests.runs import run_here
from tests.videos import copy_sample

NO_VISUAL = {"enabled": False}


@pytest.fixture
def fetch(tmp_path):
    return {"sources": [str(copy_sample(tmp_path / "videos", ["boil-an-egg"]))]}


def test_a_run_says_its_cost_once_and_counts_hours(fetch, tmp_path, capsys):
    work = tmp_path / "work"
    run_here(work, fetch=fetch, visual=NO_VISUAL)
    said = capsys.readouterr().err
    [(minutes, megabytes)] = re.findall(r"To do: ([\d.]+) min in 1 video\. Expect .* and ([\d.]+) MB", said)
    made = sum(path.stat().st_size for path in work.rglob("*") if path.parts[-3] in ("clips", "speech")) / 1e6
    assert float(minutes) == round(rows(work, "videos")[0]["duration"] / 60, 1)
    assert float(megabytes) == pytest.approx(made, rel=0.3) and re.search(r"cut: 100%.* 0\.01/0\.01 h", said)
    run_here(work)
    assert "To do" not in capsys.readouterr().err


def test_the_estimate_counts_each_optional_stage_only_when_it_is_on(tmp_path, capsys):
    workdir = Workdir(tmp_path)
    workdir.videos.write([encode([Video(id="talk", media="talk.mp4", duration=360_000, has_picture=True)])])

    def hours(*names):
        settings = config.build({name: {"enabled": True} for name in names} | {"check_disk": False})
        stages = config.open_stages(workdir, settings, Options(jobs=1))
        announce([each for each in stages[1:] if isinstance(each, Stage)], {"talk"})
        return float(re.findall(r"Expect roughly ([\d.]+) h", capsys.readouterr().err)[0])

    by_default = hours()
    for name in ("transcribe", "diarize", "quality", "crosstalk", "faces"):
        assert hours(name) > by_default, name


def test_a_disk_that_is_clearly_too_small_stops_the_run_before_the_work(fetch, tmp_path, monkeypatch):
    work, usage = tmp_path / "work", shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=400_000))
    with pytest.raises(how2.How2Error, match=r"too small.*--no-video"):
        run_here(work, fetch=fetch, visual=NO_VISUAL)
    assert not (work / "manifests/sentences.jsonl").exists()
    assert run_here(work, check_disk=False)


def test_frames_need_no_clips_and_copied_clips_give_their_lead_in(fetch, tmp_path):
    work = tmp_path / "work"
    run_here(work, fetch=fetch, visual=NO_VISUAL, cut={"video": False})
    example = how2.Corpus(work)["train"][1]
    frames, video = example.frames(), rows(work, "videos")[0]
    assert frames.shape[1:] == (video["height"], video["width"], 3) and frames.dtype == np.uint8
    assert example.frames(fps=2, size=(24, 32)).shape == (round(2 * (example.end - example.start)), 24, 32, 3)
    assert example.frames(size=18).shape[:2] == (len(frames), 18)
    for bad in ({"fps": 0}, {"size": 0}, {"size": (1, 2, 3)}, {"size": "small"}):
        with pytest.raises(how2.How2Error, match=r"per second|size"):
            example.frames(**bad)

    run_here(work, cut={"video": True})
    encoded = rows(work, "clips")[1]
    assert (len(Viewing(work / encoded["video"]).times), encoded["lead_in"]) == (len(frames), 0)
    run_here(work, cut={"clips": "copy"})
    copied = rows(work, "clips")[1]
    assert copied["lead_in_frames"] == round(copied["lead_in"] * video["frame_rate"]) > 0

    (tmp_path / "videos/boil-an-egg.mp4").unlink()
    with pytest.raises(how2.How2Error, match="is gone"):
        example.frames()
