"""A model's sizes and training settings. configs/baselines/paper.yaml holds and explains the defaults."""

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
from how2.tools.baselines.tasks import TASKS, Task

PAPER = "paper"
# A run can go on after a change to these, which make no difference to the epochs behind it.
ADJUSTABLE = ("epochs", "stop_after", "beam", "save_seconds")


class Recipe(Settings, frozen=True):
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
    # These have defaults because the run.json of earlier versions lacks them.
    train_split: str = "train"
    machine_text: bool = False

    def trains_on(self, split: str) -> bool:
        """Return whether a split is the one that the model learns from. How2 calls its test split dev5."""
        return split == self.train_split or {split, self.train_split} == {"test", "dev5"}


def read_recipe(name: str, task: Task) -> Recipe:
    """Return the settings of a bundled config or a user's file, laid over the paper's."""
    return convert(_settings(PAPER, task) | _settings(name, task), Recipe, f"the config {name}")


def _settings(name: str, task: Task) -> Values:
    path = find_config(name, "baselines")
    common: Values = {}
    sections: dict[str, Any] = {}
    for key, value in read_yaml(path).items():
        section = str(key).strip().lower()
        if section in TASKS and isinstance(value, dict | None):
            sections[section] = checked(value or {}, Recipe, str(path), f"{section}.")
        elif section in TASKS or isinstance(value, dict):
            raise How2Error(
                f"In {path}, `{key}` is not a task's section. The tasks are {', '.join(TASKS)}, "
                "and each takes indented `key: value` settings."
            )
        else:
            common[key] = value
    return checked(common, Recipe, str(path)) | sections.get(task.name, {})
