"""The conditional GRU decoder and its attention.

States have the shape (batch, hypotheses, width), so a beam's hypotheses share one copy of their source.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from how2.tools.baselines.encoders import Padded
from how2.tools.baselines.vocabulary import PAD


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


class Decoder(nn.Module):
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
