import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import how2 as api
from how2.workdir.folder import FORMAT
from tests.commands import how2, reasons, rows
from tests.corpus.conftest import command as how2_here
from tests.runs import redone, worked_on
from tests.videos import NAMES, contents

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
    last = json.loads(how2("status", "--json", "-w", finished).stdout)["stages"][-2]
    assert (last["name"], last["done"]) == ("loudness", 5)
    subtitles = finished / "videos/boil-an-egg.en.vtt"
    subtitles.write_text(subtitles.read_text().replace("you peel it.", "you"))
    assert redone(finished)["loudness"] == 1
    (tmp_path / "loudness.py").write_text((tmp_path / "loudness.py").read_text().replace(", 1)", ", 2)"))
    assert redone(finished) == {"loudness": 5}
    assert redone(finished, "--forget", "loudness") == {}
    assert "loudness" not in how2("status", "-w", finished).stdout
    assert "dbfs" not in api.Corpus(finished)["train"][0].columns
    assert redone(finished, "-c", tmp_path / "loudness.yaml") == {}


@pytest.mark.slow
def test_the_docs_go_on_to_filter_and_export_by_its_columns(sample_workdir, tmp_path):
    work = shutil.copytree(sample_workdir, tmp_path / "how2-work", ignore=shutil.ignore_patterns("exports"))
    save_the_page(tmp_path)
    commands = re.search("```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
    said = [how2(*shlex.split(line)[1:], cwd=tmp_path).stderr for line in commands]
    levels = {row["id"]: row["dbfs"] for row in rows(work, "loudness")}
    loud = {name: level for name, level in levels.items() if level > -19}
    lines = [
        line for path in work.glob("exports/nemo/*_manifest.json") for line in path.read_text().splitlines()
    ]
    assert {row["id"]: row["dbfs"] for row in map(json.loads, lines)} == loud
    assert 0 < len(loud) < len(levels) and worked_on(said[1]) == {}
    assert api.Corpus(work)["train"].table().quiet.dtype == bool
    assert "dbfs, quiet" in how2("run", "--keep", "dbsf > 0", "-w", work, status=1).stderr


@pytest.mark.slow
def test_fields_that_are_not_declared_are_columns_from_the_first_run(finished, tmp_path):
    row = '{"id": each.id, "n": len(each.words), "score": "mine", "more": {"a": 1}, "box": [1, 2.5]}'
    config = own_stage(tmp_path, f"return [{row} for each in examples] + [{{'total': 1}}]")
    assert "n, own_score" in how2("run", "-c", config, "--keep", "m > 9", "-w", finished, status=1).stderr
    assert redone(finished, "-c", config, "--keep", "n > 9") == {}
    examples = list(api.Corpus(finished)["train"])
    assert min(each.columns["n"] for each in examples) > 9 and "total" not in examples[0].columns
    wanted = {"score": examples[0].score, "own_score": "mine", "more": '{"a": 1}', "box": [1, 2.5]}
    assert wanted.items() <= examples[0].columns.items()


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


@pytest.mark.slow
@pytest.mark.parametrize("how", ["copied", "another user"])
def test_a_run_imports_only_the_code_that_this_user_has_named(finished, tmp_path, how):
    config = own_stage(finished, 'return [{"id": each.id, "n": len(each.words)} for each in examples]')
    with (finished / "own.py").open("a") as module:
        module.write(f"\nopen({str(tmp_path / 'imported')!r}, 'w')")
    how2("run", "-c", config, "--keep", "n > 5", "-w", finished)
    (tmp_path / "imported").unlink()
    work = shutil.copytree(finished, tmp_path / "copy") if how == "copied" else finished
    env = {} if how == "copied" else {"XDG_STATE_HOME": str(tmp_path / "state")}
    how2("run", "-w", work, env=env)
    before = contents(work / "dataset")
    # Without the stage's values, the condition would drop every sentence of the changed video.
    subtitles = work / "videos/boil-an-egg.en.vtt"
    subtitles.write_text(subtitles.read_text().replace("you peel it.", "you"))
    said = how2("run", "-w", work, env=env, status=1).stderr
    assert "own.Own, which you have not named" in said and "--keep needs the columns of own" in said
    assert not (tmp_path / "imported").exists() and contents(work / "dataset") == before
    assert worked_on(how2("run", "-c", config, "-w", work, env=env).stderr) == {"own": 1}


def test_a_colleagues_cluster_section_submits_nothing(fresh, tmp_path):
    work, command = fresh
    (tmp_path / "sbatch").write_text(f"#!/bin/sh\ntouch {tmp_path}/submitted\n")
    (tmp_path / "sbatch").chmod(0o755)
    (work / "how2.json").write_text(f'{{"format": {FORMAT}}}')
    (work / "settings.yaml").write_text("cluster: {kind: slurm, options: {cores: 1, memory: 1GB}}")
    said = how2("fetch", command[1], "-w", work, env={"PATH": str(tmp_path)}, status=1).stderr
    assert "--forget cluster" in said and not (tmp_path / "submitted").exists()
    how2("fetch", command[1], "--forget", "cluster", "-w", work)


@pytest.mark.slow
def test_a_stages_results_stay_in_use_when_the_whole_project_moves(finished, tmp_path):
    how2("run", "-c", save_the_page(finished), "-w", finished)
    moved = finished.rename(tmp_path / "moved")
    assert redone(moved) == {} and api.Corpus(moved)["train"][0].columns["dbfs"] < 0
    assert redone(moved, "-c", moved / "loudness.yaml") == {}


@pytest.mark.parametrize("name", ["quality", "diarization", "speakers", "removed"])
def test_a_stage_keeps_a_name_that_a_newer_measure_has(finished, tmp_path, name):
    config = own_stage(tmp_path, "return [{'id': each.id, 'n': 7} for each in examples]")
    config.write_text(f"stages: {{{name}: {{class: own.Own}}}}")
    how2_here("run", "--debug", "-c", config, "-w", finished)
    assert api.Corpus(finished)["train"][0].columns["n"] == rows(finished, name)[0]["n"] == 7
    if name == "quality":
        assert "--forget quality" in how2_here("run", "--quality", "-w", finished, status=1).stderr
        how2_here("run", "--debug", "--forget", "quality", "--quality", "-w", finished)
        assert {"n", "dnsmos"} & api.Corpus(finished)["train"][0].columns.keys() == {"dnsmos"}
