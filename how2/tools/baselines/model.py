"""Save and restore a trained model."""

import pickle
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import torch

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.tools.baselines.network import Network
from how2.tools.baselines.recipe import Recipe
from how2.tools.baselines.tasks import Task
from how2.tools.baselines.vocabulary import Vocabulary


@dataclass
class Model:
    """A network with its vocabularies and recipe, which is all that decoding needs."""

    task: Task
    recipe: Recipe
    # None for speech.
    source: Vocabulary | None
    target: Vocabulary
    # The width of a visual vector, or None for a plain model.
    visual: int | None
    network: Network = field(init=False)

    def __post_init__(self) -> None:
        sources = len(self.source) if self.source else 0
        self.network = Network(self.task, self.recipe, sources, len(self.target), self.visual)

    def state(self) -> dict[str, Any]:
        """Return the model as the tensors and plain values of a checkpoint."""
        return {
            "recipe": msgspec.to_builtins(self.recipe),
            "source": self.source.model if self.source else None,
            "target": self.target.model,
            "visual": self.visual,
            "weights": self.network.state_dict(),
        }

    @classmethod
    def restore(cls, task: Task, state: dict[str, Any]) -> "Model":
        """Return the model that a checkpoint holds."""
        source = Vocabulary(state["source"]) if state["source"] else None
        recipe = msgspec.convert(state["recipe"], Recipe)
        model = cls(task, recipe, source, Vocabulary(state["target"]), state["visual"])
        model.network.load_state_dict(state["weights"])
        return model

    def adapted(self, recipe: Recipe, visual: int) -> "Model":
        """Return a copy of this model with a visual shift added, which starts at zero."""
        model = Model(self.task, recipe, self.source, self.target, visual)
        model.network.load_state_dict(model.network.state_dict() | self.network.state_dict())
        return model


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """Write a checkpoint atomically."""
    # Writing to a file itself, torch would turn a full disk into an error of its own.
    buffer = BytesIO()
    torch.save(state, buffer)
    write_bytes(path, buffer.getvalue())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Return a checkpoint's content on the CPU, without running any code in it."""
    data = path.read_bytes()
    try:
        return torch.load(BytesIO(data), map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, ValueError, LookupError, pickle.UnpicklingError) as error:
        raise How2Error(f"{path} is damaged. Train again with `--force`.") from error
