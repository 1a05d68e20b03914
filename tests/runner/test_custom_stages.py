import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import how2 as api
from tests.commands import how2, reasons, rows
from tests.runs import redone
from tests.videos import NAMES

PAGE = (Path(__file__).parents[2] / "docs/custom-stages.md").read_text("utf-8")


def save_the_page(folder):
    for language, suffix in {"python": "py", "yaml": "yaml"}.items():
        (folder / f"loudness.{suffix}").write_text(re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1])
    return folder / "loudness.yaml"


def own_stage(folder, body):
    (folder / "own.py").write_text(
        f"import how2\nclass Own(how2.CustomStage):\n    def process(self, examples, folder):\n        {body}"
    )
    (folder / "own.yaml").write_text("stages: {own: {class: own.Own}}")
    return folder / "own.yaml"


@pytest.mark.slow
def test_the_docs_stage_runs_resumes_and_is_forgotten(finished, tmp_path):
    assert redone(finished, "-c", save_the_page(tmp_path)) == {"loudness": 5}
    levels = {row["id"]: row for row in rows(finished, "loudness")}
    example = api.Corpus(finished)["train"][0]
    assert list(levels) == [clip["id"] for clip in rows(finished, "clips")]
    assert levels[example.id] == {
        "video_id": example.video_id,
        "id": example.id,
        "dbfs": pytest.approx(20 * np.log10(example.audio().std()), abs=0.1),
        "quiet": False,
    }
    last = json.loads(how2("status", "--json", "-w", finished).stdout)["stages"][-1]
    assert (last["name"], last["done"]) == ("loudness", 5)
    subtitles = finished / "videos/boil-an-egg.en.vtt"
    subtitles.write_text(subtitles.read_text().replace("you peel it.", "you"))
    assert redone(finished)["loudness"] == 1
    (tmp_path / "loudness.py").write_text((tmp_path / "loudness.py").read_text().replace(", 1)", ", 2)"))
    assert redone(finished) == {"loudness": 5}
    assert redone(finished, "--forget", "loudness") == {}
    assert "loudness" not in how2("status", "-w", finished).stdout


@pytest.mark.slow
def test_a_stage_writes_files_and_sets_videos_aside(finished, tmp_path):
    body = f"""if examples[0].video_id == {NAMES[0]!r}: raise how2.Unusable("too_dull", "It is dull.")
        (folder / "count.txt").write_text(str(len(examples)))"""
    assert "too_dull" in how2("run", "-c", own_stage(tmp_path, body), "-w", finished).stderr
    assert reasons(finished) == {NAMES[0]: "too_dull"}
    assert sorted(path.parent.name for path in finished.glob("stages/own/*/count.txt")) == NAMES[1:5]
    assert all(member["split"] for member in rows(finished, "splits"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("loudness: {class: nowhere.Loudness}", "No module named 'nowhere'"),
        ("loudness: {class: os.system}", "not a subclass"),
        ("loudness: {class: loudness.Loudness, settings: {quiet: 1}}", "quiet"),
        ("clips: {class: loudness.Loudness}", "one of how2's own"),
        ("../up: {class: loudness.Loudness}", "stages"),
    ],
)
def test_a_stage_that_cannot_work_is_refused_before_any_runs(fresh, tmp_path, entry, complaint):
    work, command = fresh
    save_the_page(tmp_path).write_text(f"stages:\n  {entry}")
    assert complaint in how2(*command, "-c", tmp_path / "loudness.yaml", status=1).stderr
    assert not (work / "manifests").exists() and not (work / "settings.yaml").exists()


@pytest.mark.slow
def test_reading_a_folder_or_taking_it_as_a_copy_imports_none_of_its_code(finished, tmp_path):
    config = own_stage(finished, "return []")
    with (finished / "own.py").open("a") as module:
        module.write(f"\nopen({str(tmp_path / 'imported')!r}, 'w')")
    how2("run", "-c", config, "-w", finished)
    (tmp_path / "imported").unlink()
    shutil.copy(config, finished / "config.yaml")
    for command in (["status"], ["verify"], ["report"], ["export", "ctm"]):
        how2(*command, "-w", finished)
    how2("run", "--subset", "300h", "--offline", "--from", finished, "-w", tmp_path / "new", status=1)
    assert not (tmp_path / "imported").exists()
