import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from how2.common.errors import How2Error
from how2.tools.baselines.examples import MissingData, select
from how2.tools.baselines.tasks import TASKS, read_hparams
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode
from tests.baselines.lessons import build_lessons, handful, run_of, talk
from tests.corpora import Line, Talk


def selected(workdir, task, multimodal=False, split="train", machine_text=False, **options):
    hparams = replace(read_hparams("paper", TASKS[task]), machine_text=machine_text)
    return select(run_of(workdir, task, multimodal), hparams, split, **options)


@pytest.mark.parametrize(
    ("video", "task", "multimodal", "lack"),
    [
        (talk("a", "Hi.", "Oi.", media=False), "asr", False, "speech features"),
        (talk("a", "Hi.", "Oi.", media=False), "stt", True, "speech features"),
        (talk("a", "Hi.", "Oi.", picture=False), "mt", True, "visual features"),
        (talk("a", "Hi.", "Oi.", picture=False), "sum", True, "visual features"),
        (talk("a", None, "Oi.", official=True), "asr", False, "transcripts"),
        (Talk("a", ["Hi."]), "mt", False, "translations into pt"),
        (Talk("a", ["Hi."]), "sum", False, "summaries"),
        (talk("a", "Hi.", "Oi.", split="val"), "mt", False, "train split"),
    ],
)
def test_what_a_corpus_lacks_is_named(tmp_path, video, task, multimodal, lack):
    with pytest.raises(MissingData, match=f"has no {lack}"):
        selected(build_lessons(tmp_path, [video]), task, multimodal)


@pytest.mark.parametrize("task", ["asr", "sum"])
def test_an_empty_folder_is_refused(tmp_path, task):
    with pytest.raises(How2Error, match="how2 assemble"):
        selected(Workdir(tmp_path), task)


@pytest.mark.slow
def test_a_refusal_imports_no_torch_and_writes_no_run(tmp_path):
    build_lessons(tmp_path, [Talk("a", ["Hi."])])
    command = [sys.executable, "-X", "importtime", "-m", "how2", "train", "stt", "-w", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "no translations into pt" in result.stderr
    assert " torch" not in result.stderr
    assert not (tmp_path / "baselines").exists()


def test_a_partial_corpus_gives_what_it_has(tmp_path):
    partial = [
        Talk("a", ["Hi."]),
        talk("b", "Hi.", "Oi.", picture=False),
        talk("c", None, "Oi.", official=True),
    ]
    workdir = build_lessons(tmp_path, handful() + partial)
    assert selected(workdir, "asr").description == "6 of 7 sentences (1 without transcripts)"
    selection = selected(workdir, "stt", multimodal=True)
    assert (
        selection.description
        == "5 of 7 sentences (1 without translations into pt, 1 without visual features)"
    )
    assert [example.video_id for example in selection.examples] == [
        "c",
        "train0",
        "train1",
        "train2",
        "train3",
    ]


def test_visual_features_of_two_networks_are_not_mixed(lessons):
    features = list(lessons.features)
    for each in features:
        if each.video_id == "train0" or each.video_id.startswith("test"):
            each.visual.model = "another"
    lessons.features.write([encode(features)])
    assert (
        selected(lessons, "mt", True).description
        == "3 of 4 sentences (1 with visual features not from noise)"
    )
    with pytest.raises(MissingData, match="test has features from another"):
        selected(lessons, "mt", True, "test", visual_model="noise")


@pytest.mark.parametrize("task", ["mt", "sum"])
def test_the_official_test_split_is_dev5(tmp_path, task):
    assert len(selected(build_lessons(tmp_path, handful("dev5")), task, split="test").examples) == 4


def test_machine_text_is_used_only_when_asked_for_and_is_never_a_reference(tmp_path):
    heard = Line("Heard it.", translations={"pt": "Ouvi."}, fields={"origin": "machine"})
    machine = [Talk(name, [heard], split, summary="Oi.") for name, split in [("a", "train"), ("b", "test")]]
    workdir = build_lessons(tmp_path, handful() + machine)

    for task in ("asr", "mt", "sum"):
        assert selected(workdir, task, training=True).description.endswith("(1 with only machine text)")
        asked = selected(workdir, task, training=True, machine_text=True)
        assert len(asked.examples) == 5 and asked.description.endswith("1 of them with machine text")
    assert len(selected(workdir, "stt", training=True).examples) == 5
    assert selected(workdir, "mt", split="test", machine_text=True).examples[0].target == "Ouvi."
    with pytest.raises(MissingData, match="never a reference"):
        selected(workdir, "asr", split="test", machine_text=True)
    with pytest.raises(MissingData, match="--machine-text"):
        selected(workdir, "asr", split="test", training=True)


def test_dev5_without_english_is_scored_on_the_public_references(shared, tmp_path):
    lines = [Line("High.", fields={"origin": "machine"}), Line(None), Line(None)]
    workdir = build_lessons(tmp_path, [Talk("-fZc293MpJk", lines, "dev5", official=True)])
    shutil.copytree(shared / "data/how2-release/eval", tmp_path / "release/eval")

    selection = selected(workdir, "asr", split="test")

    assert [(each.id[-1], each.target[:11]) for each in selection.examples] == [
        ("0", "hi"),
        ("2", "the aileron"),
    ]


def test_summaries_need_no_sentences(lessons):
    for manifest in (lessons.sentences, lessons.members):
        manifest.path.unlink()
    example = selected(lessons, "sum", multimodal=True).examples[0]
    assert (example.text, example.visual) == ("Tie it.", "features/train0/windows.npy")
