"""A training run's folder, and the record of its settings, examples and epochs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from how2.common.errors import How2Error
from how2.common.files import remove_folder, write_bytes
from how2.tools.baselines.tasks import ADJUSTABLE, BaselineTask, Hyperparameters
from how2.workdir.folder import Workdir

_SETUP = "run.json"


class SetupChanged(How2Error):
    """A run's settings or examples are no longer those that it began with."""


class Setup(msgspec.Struct):
    """The content of run.json. A run resumes only with the setup that it began with."""

    hparams: Hyperparameters = msgspec.field(name="recipe")
    # A digest of the train and validation examples.
    examples: str
    visual_model: str | None
    # A digest of the plain checkpoint that a multimodal model was adapted from.
    origin: str | None = None

    def changes(self, now: "Setup") -> list[str]:
        """Return a phrase for each difference that keeps the run from resuming."""
        before, after = msgspec.structs.asdict(self.hparams), msgspec.structs.asdict(now.hparams)
        changed = (key for key in before if key not in ADJUSTABLE and before[key] != after[key])
        changes = [f"`{key}` was {before[key]} and is now {after[key]}" for key in changed]
        if self.examples != now.examples:
            changes.append("the corpus has changed")
        if self.origin != now.origin:
            changes.append("the plain model that it started from has changed")
        return changes


@dataclass(frozen=True)
class Run:
    """The training of one task's plain or multimodal model with one seed, and the paths of its files."""

    workdir: Workdir
    task: BaselineTask
    multimodal: bool
    seed: int

    def __str__(self) -> str:
        return f"{self.task.title(self.multimodal)}, seed {self.seed}"

    @property
    def folder(self) -> Path:
        name = f"{self.task.name}-multimodal" if self.multimodal else self.task.name
        return self.workdir.root / "baselines" / name / f"seed-{self.seed}"

    @property
    def best(self) -> Path:
        return self.folder / "best.pt"

    @property
    def last(self) -> Path:
        return self.folder / "last.pt"

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics.jsonl"

    @property
    def plain_run(self) -> "Run | None":
        """Return the plain run that this one adapts. The multimodal summariser is trained from scratch."""
        return replace(self, multimodal=False) if self.multimodal and not self.task.summarises else None

    @property
    def command(self) -> str:
        return f"how2 train {self.task.name}{' --multimodal' if self.multimodal else ''} --seed {self.seed}"

    def setup(self) -> Setup | None:
        """Return the setup that the run began with, or None if it has not begun."""
        path = self.folder / _SETUP
        return _read_setup(path) if path.exists() else None

    def remembered_hparams(self) -> Hyperparameters | None:
        """Return this run's hyperparameters, else the plain model's, else those of another seed."""
        folders = self.folder, replace(self, multimodal=False).folder
        paths = [folder / _SETUP for folder in folders]
        paths += [path for folder in folders for path in sorted(folder.parent.glob(f"seed-*/{_SETUP}"))]
        return next((_read_setup(path).hparams for path in paths if path.exists()), None)

    def begin(self, setup: Setup, force: bool) -> None:
        """Record the setup. Earlier training is kept if it had the same one, and never silently lost."""
        if force:
            remove_folder(self.folder)
        earlier = self.setup()
        if earlier and (self.last.exists() or self.best.exists()) and (changes := earlier.changes(setup)):
            raise SetupChanged(
                f"The run in {self.folder} cannot go on: {'; '.join(changes)}. "
                "Pass `--force` to discard it, or move that folder away to keep it."
            )
        write_bytes(self.folder / _SETUP, msgspec.json.format(msgspec.json.encode(setup)) + b"\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run's own lock, so that other tasks and seeds can train side by side."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder.with_name(f".{self.folder.name}.lock")).acquire(blocking=False)
        except Timeout:
            raise How2Error(f"Another how2 command is training {self}.") from None
        with lock:
            yield


def _read_setup(path: Path) -> Setup:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Setup)
    except msgspec.DecodeError as error:
        raise How2Error(f"{path} is damaged ({error}). Delete its folder to train again.") from error


class Epoch(msgspec.Struct):
    """One line of metrics.jsonl. Losses are cross-entropy per token."""

    epoch: int
    learning_rate: float
    train_loss: float
    val_loss: float
    val_score: float
    # Whether it has the best score so far, or an equal one and a lower loss.
    best: bool
    # Epochs without gain, up to this one.
    stalled: int


class History(msgspec.Struct):
    """A run's finished epochs, from which its learning rate and its end follow."""

    epochs: list[Epoch] = []
    # How far the epoch under way has come.
    steps: int = 0
    loss: float = 0.0
    tokens: int = 0

    @property
    def best(self) -> Epoch:
        """Return the epoch with the best validation score."""
        return next(epoch for epoch in reversed(self.epochs) if epoch.best)

    def learning_rate(self, hparams: Hyperparameters) -> float:
        """Return the rate for the next epoch, halved after every `halve_after` epochs without gain."""
        halvings = sum(
            epoch.stalled > 0 and epoch.stalled % hparams.halve_after == 0 for epoch in self.epochs
        )
        return hparams.learning_rate / 2**halvings

    def finished(self, hparams: Hyperparameters) -> bool:
        """Return whether training has reached its last epoch or stopped gaining."""
        return len(self.epochs) >= hparams.epochs or self._stalled() >= hparams.stop_after

    def close_epoch(
        self, hparams: Hyperparameters, loss: float, score: float, higher_is_better: bool
    ) -> Epoch:
        """Record the current epoch with its validation loss and score, and return it."""
        sign = 1 if higher_is_better else -1
        best = all((sign * score, -loss) > (sign * each.val_score, -each.val_loss) for each in self.epochs)
        gain = best or (hparams.loss_is_gain and all(loss < each.val_loss for each in self.epochs))
        epoch = Epoch(
            epoch=len(self.epochs) + 1,
            learning_rate=self.learning_rate(hparams),
            train_loss=self.loss / self.tokens,
            val_loss=loss,
            val_score=score,
            best=best,
            stalled=0 if gain else self._stalled() + 1,
        )
        self.epochs.append(epoch)
        self.steps, self.loss, self.tokens = 0, 0.0, 0
        return epoch

    def _stalled(self) -> int:
        return self.epochs[-1].stalled if self.epochs else 0
