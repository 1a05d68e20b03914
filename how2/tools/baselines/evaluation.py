"""A model's outputs and loss on a split."""

from collections.abc import Iterator

import torch

from how2.common.console import progress
from how2.tools.baselines.batches import Batches
from how2.tools.baselines.model import Model
from how2.tools.baselines.network import Batch
from how2.tools.baselines.search import beam_search


def hypotheses(model: Model, batches: Batches, beam: int, device: torch.device) -> list[str]:
    """In the examples' order. Decoding is in full precision, so that batching does not change it."""
    texts = [""] * len(batches.examples)
    for batch in _each(model, batches, device, "decode"):
        outputs = beam_search(model.network, batch, beam, model.recipe.max_output)
        for position, output in zip(batch.positions, outputs, strict=True):
            texts[position] = model.target.decode(output)
    return texts


@torch.no_grad()
def loss_per_token(model: Model, batches: Batches, device: torch.device) -> float:
    loss = tokens = 0.0
    for batch in _each(model, batches, device, "validate"):
        loss += model.network(batch).item()
        tokens += batch.target.lengths.sum().item()
    return loss / tokens


def _each(model: Model, batches: Batches, device: torch.device, label: str) -> Iterator[Batch]:
    model.network.to(device).eval()
    plan = batches.in_order(model.recipe.batch)
    with progress(batches.load(plan, device), label=label, unit="batch", total=len(plan)) as bar:
        bar.leave = False
        yield from bar
