"""Turn examples into padded batches of similar lengths, reading features only when their batch is due."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

from how2.common.console import progress
from how2.common.errors import How2Error
from how2.processing.features.archives import apply_cmvn, read_matrix
from how2.tools.baselines.examples import TaskExample
from how2.tools.baselines.layers import SPEECH_FEATURES, Padded
from how2.tools.baselines.model import EncoderDecoder, PaddedBatch
from how2.workdir.folder import Workdir

# Lengths are jittered by this share before bucketing, so that each epoch mixes its batches anew.
_JITTER = 0.1
_MAX_LOADER_WORKERS = 4


class Batches(Dataset[PaddedBatch]):
    """A dataset of examples that is indexed by a list of positions and returns one padded batch."""

    def __init__(self, workdir: Workdir, examples: Sequence[TaskExample], model: EncoderDecoder) -> None:
        self.examples = examples
        self._root = workdir.root
        self._source, self._target, self._visual = model.source, model.target, model.visual
        self._hparams = model.hparams
        # A description can run to pages, and each of its words keeps a step's attention in memory.
        self._target_limit = model.hparams.max_output if model.task.summarises else None
        self.lengths = np.array([self._length(example) for example in examples])

    def __getitem__(self, positions: list[int]) -> PaddedBatch:
        chosen = [self.examples[position] for position in positions]
        targets = (self._target.encode(each.target or "", self._target_limit) for each in chosen)
        source, target = padded(map(self._read_source, chosen)), padded(map(torch.tensor, targets))
        visual = padded(map(self._read_visual, chosen)) if self._visual else None
        return PaddedBatch(positions, source, target, visual)

    def within(self, limit: int | None) -> NDArray[np.intp]:
        """Return the positions of the examples that have at most `limit` frames or tokens."""
        return np.flatnonzero(self.lengths <= (limit or np.inf))

    def in_order(self, size: int) -> list[list[int]]:
        """Return the positions in batches of `size`, longest examples first."""
        return _chunks(np.argsort(-self.lengths, kind="stable"), size)

    def shuffled(self, size: int, limit: int | None, generator: np.random.Generator) -> list[list[int]]:
        """Return the positions within `limit` in batches of similar lengths, in random order."""
        positions = self.within(limit)
        jittered = self.lengths[positions] * generator.uniform(1 - _JITTER, 1 + _JITTER, len(positions))
        batches = _chunks(positions[np.argsort(jittered)], size)
        return [batches[number] for number in generator.permutation(len(batches))]

    def load(self, plan: list[list[int]], device: torch.device, label: str) -> Any:
        """Return a progress bar over the planned batches on a device. Only a GPU gets loader processes."""
        workers = min(_MAX_LOADER_WORKERS, torch.get_num_threads()) if device.type == "cuda" else 0
        loader = DataLoader(self, batch_size=None, sampler=plan, num_workers=workers)
        batches = (batch.to(device) for batch in loader)
        return progress(batches, label=label, unit="batch", total=len(plan), leave=False)

    def _length(self, example: TaskExample) -> int:
        if self._source:
            return len(self._source.encode(example.text or "", self._hparams.truncate)) - 1
        return example.frames or len(self._read_source(example))

    def _read_source(self, example: TaskExample) -> Tensor:
        if self._source:
            return torch.tensor(self._source.encode(example.text or "", self._hparams.truncate))
        matrix = read_matrix(str(self._root / str(example.matrix)))
        if not len(matrix):
            return torch.zeros(1, SPEECH_FEATURES)
        statistics = read_matrix(str(self._root / str(example.cmvn)))
        return _checked(apply_cmvn(matrix, statistics), SPEECH_FEATURES, f"speech features of {example.id}")

    def _read_visual(self, example: TaskExample) -> Tensor:
        vectors = read_visual(self._root / str(example.visual))
        return _checked(vectors, self._visual, f"visual features of {example.video_id}")


def read_visual(path: Path) -> NDArray[np.floating]:
    """Return visual features as (windows, dimensions). A pooled vector is a single window."""
    try:
        return np.atleast_2d(np.load(path))
    except (FileNotFoundError, ValueError, EOFError) as error:
        raise How2Error(f"{path} is missing or damaged. Run `how2 run` to make it again.") from error


def _checked(matrix: NDArray[np.floating], width: int | None, name: str) -> Tensor:
    if matrix.shape[1:] != (width,) or not len(matrix):
        raise How2Error(f"The {name} have the shape {matrix.shape}, and the model reads rows of {width}.")
    if not np.isfinite(matrix).all():
        raise How2Error(f"The {name} hold NaN or infinity. Leave it out with `how2 assemble --exclude`.")
    return torch.tensor(matrix, dtype=torch.float32)


def padded(sequences: Iterable[Tensor]) -> Padded:
    """Return the sequences padded with zeros to one length, batch first."""
    tensors = list(sequences)
    return Padded(pad_sequence(tensors, batch_first=True), torch.tensor(list(map(len, tensors))))


def _chunks(positions: NDArray[np.intp], size: int) -> list[list[int]]:
    return [positions[first : first + size].tolist() for first in range(0, len(positions), size)]
