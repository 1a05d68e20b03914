"""The models learn, and the multimodal ones learn from the picture."""

import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from how2.tools.baselines.experiments import decode_run, train_run
from how2.tools.baselines.tasks import TASKS
from how2.workdir.manifest import encode
from tests.baselines.lessons import build_lessons, handful, run_of, show, talk, tiny

pytestmark = pytest.mark.usefixtures("torch")


def right_and_all(run, split):
    decode_run(run, split, "cpu")
    found, wanted = ((run.folder / f"{split}.{end}").read_text().splitlines() for end in ("hyp", "ref"))
    return sum(ours == theirs for ours, theirs in zip(found, wanted, strict=True)), len(wanted)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_both_models_overfit_a_handful(tmp_path, task):
    workdir = build_lessons(tmp_path, handful())
    for multimodal in (False, True):
        run = run_of(workdir, task, multimodal)
        train_run(run, tiny(workdir, epochs=50))
        assert right_and_all(run, "train") == (4, 4)


def build_greens(root, task):
    """Every video has the same sound and source text. Only its picture tells which output is right."""
    talks, scenes = [], {}
    for split, count in (("train", 8), ("val", 4), ("test", 6)):
        for number in range(count):
            scene = scenes[f"{split}{number}"] = number % 2
            english = ["the green", "the greene"][scene] if task == "asr" else "the green"
            # With under four words, even a perfect output has a BLEU of zero.
            portuguese = ["chegue perto do green", "chegue perto do verde"][scene]
            talks.append(talk(f"{split}{number}", english, portuguese, split=split))
    workdir = build_lessons(root, talks)
    features = list(workdir.features)
    sound = features[0].speech
    for each in features:
        matrices = dict.fromkeys(each.speech.matrices, *sound.matrices.values())
        each.speech = msgspec.structs.replace(each.speech, matrices=matrices, cmvn=sound.cmvn)
    workdir.features.write([encode(features)])
    for video_id, scene in scenes.items():
        show(workdir, video_id, scene)
    return workdir


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_only_the_picture_tells_green_from_verde(tmp_path, task):
    workdir = build_greens(tmp_path, task)
    plain, multimodal = run_of(workdir, task), run_of(workdir, task, multimodal=True)
    for run in (plain, multimodal):
        train_run(run, tiny(workdir, epochs=60))
    assert right_and_all(plain, "test") == (3, 6)
    assert right_and_all(multimodal, "test") == (6, 6)


@pytest.mark.slow
def test_translating_real_text_beats_copying_it(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    script = Path(__file__).parents[2] / "scripts/benchmark_mt.py"
    command = [sys.executable, script, shared / "data/how2-copy/data/val", tmp_path, "--epochs", "5"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    copying, trained = map(float, re.findall(r"BLEU ([\d.]+)", output))
    assert trained > 2 * copying > 0
