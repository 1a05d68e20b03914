"""The one encoder-decoder that all eight baselines are forms of, and its checkpoints."""

import pickle
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import torch
from torch import Tensor, nn

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.tools.baselines.layers import ConditionalGru, Memory, Padded, SpeechEncoder, TextEncoder
from how2.tools.baselines.tasks import BaselineTask, Hyperparameters
from how2.tools.baselines.tokenizer import START, Tokenizer


class PaddedBatch(NamedTuple):
    """The padded inputs and targets of several examples."""

    # The examples' positions in their split.
    positions: list[int]
    source: Padded
    target: Padded
    # Its shape is (batch, windows, dimensions). A video's pooled vector is a single window.
    visual: Padded | None

    def to(self, device: torch.device) -> "PaddedBatch":
        """Return the batch on a device."""
        visual = self.visual.to(device) if self.visual else None
        return PaddedBatch(self.positions, self.source.to(device), self.target.to(device), visual)


class EncoderDecoder(nn.Module):
    """A speech or text encoder and an attentional decoder, either of which may also see the video."""

    def __init__(
        self,
        task: BaselineTask,
        hparams: Hyperparameters,
        source: Tokenizer | None,
        target: Tokenizer,
        visual: int | None,
    ) -> None:
        """`source` is None for speech. `visual` is a visual vector's width, or None for a plain model."""
        super().__init__()
        self.task, self.hparams, self.source, self.target, self.visual = task, hparams, source, target, visual
        video_widths = [visual] if visual and task.summarises else []
        self.attends_to_video = bool(video_widths)
        sizes = hparams.width, hparams.layers, hparams.dropout, None if video_widths else visual
        self.encoder = TextEncoder(len(source), *sizes) if source else SpeechEncoder(*sizes)
        contexts = [self.encoder.width, *video_widths]
        self.decoder = ConditionalGru(len(target), hparams.width, contexts, hparams.dropout)
        for name, parameter in self.named_parameters():
            if parameter.dim() > 1 and not name.startswith("encoder.shift"):
                nn.init.kaiming_normal_(parameter)

    def start(self, batch: PaddedBatch) -> tuple[Tensor, list[Memory]]:
        """Encode a batch, and return the decoder's first state and the memories that it attends to."""
        encoded = [self.encoder(batch.source, batch.visual)]
        if self.attends_to_video:
            encoded.append(batch.visual)
        return self.decoder.start(encoded)

    def forward(self, batch: PaddedBatch) -> Tensor:
        """Return the cross-entropy of the targets, summed over their tokens."""
        state, memories = self.start(batch)
        target = batch.target
        previous = nn.functional.pad(target.values[:, :-1], (1, 0), value=START)
        states = []
        for embedded in self.decoder.embedding(previous).unbind(1):
            state = self.decoder.step(embedded[:, None], state, memories)
            states.append(state)
        logits = self.decoder.logits(torch.cat(states, dim=1)[target.mask])
        return nn.functional.cross_entropy(logits.float(), target.values[target.mask], reduction="sum")

    def checkpoint(self) -> dict[str, Any]:
        """Return the model as tensors and plain values."""
        return {
            "recipe": msgspec.to_builtins(self.hparams),
            "source": self.source.model if self.source else None,
            "target": self.target.model,
            "visual": self.visual,
            "weights": self.state_dict(),
        }

    @classmethod
    def restore(
        cls, task: BaselineTask, hparams: Hyperparameters, state: dict[str, Any], visual: int | None = None
    ) -> Self:
        """Return a checkpoint's model. With `visual`, a plain one gains a shift, which starts at zero."""
        source = Tokenizer(state["source"]) if state["source"] else None
        model = cls(task, hparams, source, Tokenizer(state["target"]), visual or state["visual"])
        model.load_state_dict(state["weights"], strict=not visual)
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
