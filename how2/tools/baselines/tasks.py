"""The four tasks and their hyperparameters. configs/baselines/paper.yaml explains the defaults."""

from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from how2.common.errors import How2Error
from how2.common.settings import (
    Count,
    NotNegative,
    Positive,
    Settings,
    Values,
    checked,
    convert,
    find_config,
    read_yaml,
)

PAPER = "paper"
# A run can go on after a change to these, which make no difference to the epochs behind it.
ADJUSTABLE = ("epochs", "stop_after", "beam", "save_seconds")


@dataclass(frozen=True)
class BaselineTask:
    """One of the paper's tasks, with its metric and what it reads and writes."""

    name: str
    metric: str
    # Table 2: the plain model, then the multimodal one.
    published: tuple[float, float]
    reads_speech: bool = False
    translates: bool = False
    summarises: bool = False

    def title(self, multimodal: bool) -> str:
        """Return the model's name for messages, such as "multimodal asr"."""
        return f"multimodal {self.name}" if multimodal else self.name


TASKS = {
    task.name: task
    for task in (
        BaselineTask("asr", "wer", (19.4, 18.0), reads_speech=True),
        BaselineTask("mt", "bleu", (54.4, 54.4), translates=True),
        BaselineTask("stt", "bleu", (36.0, 37.2), reads_speech=True, translates=True),
        BaselineTask("sum", "rouge-l", (53.9, 54.9), summarises=True),
    )
}


class Hyperparameters(Settings, frozen=True):
    """The hyperparameters of one task."""

    width: Count
    layers: Count
    vocabulary: Count
    dropout: Annotated[float, Meta(ge=0, lt=1)]
    target_language: str
    truncate: Count | None
    skip_over: Count | None
    batch: Count
    learning_rate: Positive
    clip_norm: Positive
    halve_after: Count
    stop_after: Count
    epochs: Count
    loss_is_gain: bool
    freeze: bool
    validation_beam: Count
    beam: Count
    max_output: Count
    save_seconds: NotNegative
    train_split: str = "train"
    machine_text: bool = False

    def trains_on(self, split: str) -> bool:
        """Return whether a split is the one that the model learns from. How2 calls its test split dev5."""
        return split == self.train_split or {split, self.train_split} == {"test", "dev5"}


def read_hparams(name: str, task: BaselineTask) -> Hyperparameters:
    """Return the settings of a bundled config or a user's file, laid over the paper's."""
    return convert(_settings(PAPER, task) | _settings(name, task), Hyperparameters, f"the config {name}")


def _settings(name: str, task: BaselineTask) -> Values:
    path = find_config(name, "baselines")
    common: Values = {}
    sections: dict[str, Any] = {}
    for key, value in read_yaml(path).items():
        section = str(key).strip().lower()
        if section in TASKS and isinstance(value, dict | None):
            sections[section] = checked(value or {}, Hyperparameters, str(path), f"{section}.")
        elif section in TASKS or isinstance(value, dict):
            raise How2Error(
                f"In {path}, `{key}` is not a task's section. The tasks are {', '.join(TASKS)}, "
                "and each takes indented `key: value` settings."
            )
        else:
            common[key] = value
    return checked(common, Hyperparameters, str(path)) | sections.get(task.name, {})
