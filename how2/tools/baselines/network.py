"""The one encoder-decoder that all eight baselines are forms of."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from how2.tools.baselines.decoder import Decoder, Memory
from how2.tools.baselines.encoders import Padded, SpeechEncoder, TextEncoder
from how2.tools.baselines.recipe import Recipe
from how2.tools.baselines.tasks import Task
from how2.tools.baselines.vocabulary import START


class Batch(NamedTuple):
    """The padded inputs and targets of several examples."""

    # The examples' positions in their split.
    positions: list[int]
    source: Padded
    target: Padded
    # Its shape is (batch, windows, dimensions). A video's pooled vector is a single window.
    visual: Padded | None

    def to(self, device: torch.device) -> "Batch":
        """Return the batch on a device."""
        visual = self.visual.to(device) if self.visual else None
        return Batch(self.positions, self.source.to(device), self.target.to(device), visual)


class Network(nn.Module):
    """A speech or text encoder and an attentional decoder, either of which may also see the video."""

    def __init__(self, task: Task, recipe: Recipe, sources: int, targets: int, visual: int | None) -> None:
        """`sources` and `targets` are the vocabularies' sizes, and `visual` the width of a visual vector."""
        super().__init__()
        video_widths = [visual] if visual and task.summarises else []
        self.attends_to_video = bool(video_widths)
        sizes = recipe.width, recipe.layers, recipe.dropout, None if video_widths else visual
        self.encoder = SpeechEncoder(*sizes) if task.reads_speech else TextEncoder(sources, *sizes)
        self.decoder = Decoder(targets, recipe.width, [self.encoder.width, *video_widths], recipe.dropout)
        for name, parameter in self.named_parameters():
            if parameter.dim() > 1 and not name.startswith("encoder.shift"):
                nn.init.kaiming_normal_(parameter)

    def start(self, batch: Batch) -> tuple[Tensor, list[Memory]]:
        """Encode a batch, and return the decoder's first state and the memories that it attends to."""
        encoded = [self.encoder(batch.source, batch.visual)]
        if self.attends_to_video:
            encoded.append(batch.visual)
        return self.decoder.start(encoded)

    def forward(self, batch: Batch) -> Tensor:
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
