"""The speech and text encoders, and the visual shift of their inputs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from how2.tools.baselines.vocabulary import PAD

SPEECH_FEATURES = 43
# The authors scale the visual vector down before it meets the small values of an embedding.
_TEXT_VISUAL_SCALE = 0.1


class Padded(NamedTuple):
    """Sequences of several lengths, batch first."""

    values: Tensor
    lengths: Tensor

    @property
    def mask(self) -> Tensor:
        """Return a (batch, time) mask that is true where there is a value."""
        return torch.arange(self.values.size(1), device=self.lengths.device) < self.lengths[:, None]

    def to(self, device: torch.device) -> "Padded":
        """Return the sequences on a device."""
        return Padded(self.values.to(device), self.lengths.to(device))


class Bidirectional(nn.Module):
    """A recurrent layer in both directions, which never reads padding before a value.

    Packed sequences would do the same, but have no fused kernel on a CPU.
    """

    def __init__(self, kind: type[nn.LSTM] | type[nn.GRU], inputs: int, width: int) -> None:
        super().__init__()
        self.forwards = kind(inputs, width, batch_first=True)
        self.backwards = kind(inputs, width, batch_first=True)

    def forward(self, values: Tensor, lengths: Tensor) -> Tensor:
        batch, time = (torch.arange(size, device=values.device) for size in values.shape[:2])
        # Each sequence reversed within its own length. Doing so twice restores it.
        mirror = batch[:, None], (lengths[:, None] - 1 - time) % values.size(1)
        return torch.cat([self.forwards(values)[0], self.backwards(values[mirror])[0][mirror]], dim=-1)


class VisualShift(nn.Linear):
    """Visual adaptive training: one linear map of the video's vector, added to every input."""

    def __init__(self, visual: int, inputs: int, bias: bool, scale: float = 1.0) -> None:
        super().__init__(visual, inputs, bias)
        self.scale = scale

    def reset_parameters(self) -> None:
        # From zero, the adapted model starts out exactly as good as the plain one.
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, vector: Tensor) -> Tensor:
        return super().forward(vector * self.scale)


class SpeechEncoder(nn.Module):
    """A pyramid of BiLSTMs, each with a tanh projection. The middle two read every second input."""

    def __init__(self, width: int, layers: int, dropout: float, visual: int | None) -> None:
        super().__init__()
        self.width = width
        self.shift = VisualShift(visual, SPEECH_FEATURES, bias=True) if visual else None
        sizes = [SPEECH_FEATURES] + [width] * (layers - 1)
        self.recurrences = nn.ModuleList(Bidirectional(nn.LSTM, size, width) for size in sizes)
        self.projections = nn.ModuleList(nn.Linear(2 * width, width) for _ in sizes)
        self.halving = {(layers - 1) // 2, (layers + 1) // 2}
        self.dropout = nn.Dropout(dropout)

    def forward(self, source: Padded, visual: Padded | None) -> Padded:
        values, lengths = source
        if self.shift and visual:
            values = values + self.shift(visual.values)
        for layer, (recurrence, projection) in enumerate(
            zip(self.recurrences, self.projections, strict=True)
        ):
            if layer in self.halving:
                values, lengths = values[:, ::2], (lengths + 1) // 2
            values = torch.tanh(projection(recurrence(values, lengths)))
        return Padded(self.dropout(values), lengths)


class TextEncoder(nn.Module):
    """A stack of BiGRUs over token embeddings."""

    def __init__(self, vocabulary: int, width: int, layers: int, dropout: float, visual: int | None) -> None:
        super().__init__()
        self.width = 2 * width
        self.shift = VisualShift(visual, width, bias=False, scale=_TEXT_VISUAL_SCALE) if visual else None
        self.embedding = nn.Embedding(vocabulary, width, PAD)
        sizes = [width] + [2 * width] * (layers - 1)
        self.recurrences = nn.ModuleList(Bidirectional(nn.GRU, size, width) for size in sizes)
        self.dropout = nn.Dropout(dropout)

    def forward(self, source: Padded, visual: Padded | None) -> Padded:
        values = self.embedding(source.values)
        if self.shift and visual:
            values = values + self.shift(visual.values)
        values = self.dropout(values)
        for recurrence in self.recurrences:
            values = recurrence(values, source.lengths)
        return Padded(self.dropout(values), source.lengths)
