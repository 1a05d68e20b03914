"""Tiny corpora that hold every modality, and a config that learns them in seconds."""

import numpy as np
import yaml

from how2.common.files import write_lines
from how2.tools.baselines.experiments import TrainOptions
from how2.tools.baselines.runs import Run
from how2.tools.baselines.tasks import TASKS
from tests.corpora import Line, Talk, build_corpus

VISUAL_WIDTH = 16
TINY = {
    "width": 32,
    "layers": 2,
    "dropout": 0,
    "batch": 8,
    "learning_rate": 0.01,
    "halve_after": 100,
    "stop_after": 100,
    "epochs": 2,
    "validation_beam": 1,
    "max_output": 30,
}
HANDFUL = [
    ("Tie it.", "Dê um nó na corda."),
    ("Pull, now!", "Puxe a corda agora mesmo."),
    ("Stir well.", "Mexa bem o seu molho."),
    ("Breathe.", "Respire bem fundo e devagar."),
]

_SUMMARY_FOLDERS = {"train": "sum_train", "val": "sum_cv", "test": "sum_devtest", "dev5": "sum_devtest"}


def talk(name, english, portuguese, **fields):
    return Talk(name, [Line(english, translations={"pt": portuguese})], summary=portuguese, **fields)


def handful(split="train"):
    return [talk(f"{split}{number}", *texts, split=split) for number, texts in enumerate(HANDFUL)]


def build_lessons(root, talks):
    workdir = build_corpus(root, talks, features=True, width=VISUAL_WIDTH)
    for split in {each.split for each in talks if each.summary}:
        chosen = [each for each in talks if each.split == split and each.summary]
        folder = workdir.dataset / _SUMMARY_FOLDERS[split]
        write_lines(folder / "tran.tok.txt", (f"{each.id} {each.lines[0].text}" for each in chosen))
        write_lines(folder / "desc.tok.txt", (f"{each.id} {each.summary}" for each in chosen))
    return workdir


def show(workdir, video_id, scene):
    """Make a video look like scene 0 or 1, with some noise of its own."""
    visual = workdir.features.first(video_id).visual
    windows = np.load(workdir.resolve(visual.windows))
    windows[:, scene::2] += 3
    np.save(workdir.resolve(visual.windows), windows)
    np.save(workdir.resolve(visual.pooled), windows.mean(0))


def write_config(workdir, **settings):
    path = workdir.root / "tiny.yaml"
    path.write_text(yaml.safe_dump(TINY | settings))
    return path


def tiny(workdir, **settings):
    return TrainOptions(str(write_config(workdir, **settings)), device="cpu")


def run_of(workdir, task, multimodal=False, seed=1):
    return Run(workdir, TASKS[task], multimodal, seed)
