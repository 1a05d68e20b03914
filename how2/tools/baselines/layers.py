"""The speech and text encoders, the visual shift of their inputs, and the attentional GRU decoder.

Decoder states are (batch, hypotheses, width), so a beam's hypotheses share one copy of their source.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from how2.tools.baselines.tokenizer import PAD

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
        for layer, recurrence in enumerate(self.recurrences):
            if layer in self.halving:
                values, lengths = values[:, ::2], (lengths + 1) // 2
            values = torch.tanh(self.projections[layer](recurrence(values, lengths)))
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


class Memory(NamedTuple):
    """One modality's encoded sequence, ready to be attended to."""

    values: Tensor
    keys: Tensor
    mask: Tensor

    def rows(self, rows: Tensor) -> "Memory":
        """Return the memory of the selected sequences of the batch."""
        return Memory(*(part[rows] for part in self))


class Attention(nn.Module):
    """Feed-forward attention over one sequence."""

    def __init__(self, context: int, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(context, width, bias=False)
        self.query = nn.Linear(width, width, bias=False)
        self.energy = nn.Linear(width, 1, bias=False)
        self.output = nn.Linear(context, width, bias=False)

    def precompute(self, encoded: Padded) -> Memory:
        """Return the keys and values of an encoded sequence, which every decoding step reuses."""
        # The output map is linear, so it can be applied once, before the weighting, in place of at each step.
        return Memory(self.output(encoded.values), self.key(encoded.values), encoded.mask)

    def forward(self, state: Tensor, memory: Memory) -> Tensor:
        energies = self.energy(torch.tanh(memory.keys[:, None] + self.query(state)[:, :, None])).squeeze(-1)
        return energies.masked_fill(~memory.mask[:, None], -torch.inf).softmax(-1) @ memory.values


class ModalityAttention(nn.Module):
    """The upper level of hierarchical attention, which weighs the modalities' context vectors."""

    def __init__(self, modalities: int, width: int) -> None:
        super().__init__()
        self.keys = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(modalities))
        self.outputs = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(modalities))
        self.query = nn.Linear(width, width, bias=False)
        self.energy = nn.Linear(width, 1, bias=False)

    def forward(self, state: Tensor, contexts: Sequence[Tensor]) -> Tensor:
        keys, outputs = (
            torch.stack([layer(context) for layer, context in zip(layers, contexts, strict=True)])
            for layers in (self.keys, self.outputs)
        )
        return (self.energy(torch.tanh(keys + self.query(state))).softmax(0) * outputs).sum(0)


class ConditionalGru(nn.Module):
    """A GRU cell, attention, and a second GRU cell whose state feeds back to the first."""

    def __init__(self, vocabulary: int, width: int, contexts: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width, PAD)
        self.initial = nn.Linear(contexts[0], width)
        self.first = nn.GRUCell(width, width)
        self.attentions = nn.ModuleList(Attention(context, width) for context in contexts)
        self.fusion = ModalityAttention(len(contexts), width) if len(contexts) > 1 else None
        self.second = nn.GRUCell(width, width)
        self.bottleneck = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.output_bias = nn.Parameter(torch.zeros(vocabulary))

    def start(self, encoded: Sequence[Padded]) -> tuple[Tensor, list[Memory]]:
        """Return the first state, made from the mean of the first sequence, and each sequence's memory."""
        source = encoded[0]
        mean = (source.values.float() * source.mask[..., None]).sum(1) / source.lengths[:, None]
        pairs = zip(self.attentions, encoded, strict=True)
        memories = [cast(Attention, attention).precompute(sequence) for attention, sequence in pairs]
        return torch.tanh(self.initial(mean))[:, None], memories

    def step(self, embedded: Tensor, state: Tensor, memories: Sequence[Memory]) -> Tensor:
        """Return the state after one more embedded token."""
        state = _advance(self.first, embedded, state)
        contexts = [attend(state, memory) for attend, memory in zip(self.attentions, memories, strict=True)]
        return _advance(self.second, self.fusion(state, contexts) if self.fusion else contexts[0], state)

    def logits(self, state: Tensor) -> Tensor:
        """Return the next token's scores, (..., vocabulary), from an output layer tied to the embeddings."""
        hidden = self.dropout(torch.tanh(self.bottleneck(state)))
        return nn.functional.linear(hidden, self.embedding.weight, self.output_bias)


def _advance(cell: nn.GRUCell, inputs: Tensor, state: Tensor) -> Tensor:
    return cell(inputs.flatten(0, 1), state.flatten(0, 1)).view_as(state)
