"""One model's folder, and the record of what it was trained on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from how2.common.errors import How2Error
from how2.common.files import remove_folder, write_bytes
from how2.tools.baselines.recipe import ADJUSTABLE, Recipe
from how2.tools.baselines.tasks import Task
from how2.workdir.folder import Workdir

_SETUP = "run.json"


class Outdated(How2Error):
    """A run's settings or examples are no longer those that it began with."""


class Setup(msgspec.Struct):
    """run.json. A run goes on only with the setup that it began with."""

    recipe: Recipe
    # A digest of the train and validation examples.
    examples: str
    visual_model: str | None
    # A digest of the plain checkpoint that a multimodal model was adapted from.
    origin: str | None = None

    def changes(self, now: "Setup") -> list[str]:
        before, after = msgspec.structs.asdict(self.recipe), msgspec.structs.asdict(now.recipe)
        changed = (key for key in before if key not in ADJUSTABLE and before[key] != after[key])
        changes = [f"`{key}` was {before[key]} and is now {after[key]}" for key in changed]
        if self.examples != now.examples:
            changes.append("the corpus has changed")
        if self.origin != now.origin:
            changes.append("the plain model that it started from has changed")
        return changes


@dataclass(frozen=True)
class Run:
    workdir: Workdir
    task: Task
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
    def origin(self) -> "Run | None":
        """The plain run that this one adapts. The multimodal summariser is trained from scratch."""
        return replace(self, multimodal=False) if self.multimodal and not self.task.summarises else None

    @property
    def command(self) -> str:
        return f"how2 train {self.task.name}{' --multimodal' if self.multimodal else ''} --seed {self.seed}"

    def setup(self) -> Setup | None:
        path = self.folder / _SETUP
        return _read_setup(path) if path.exists() else None

    def remembered_recipe(self) -> Recipe | None:
        """This run's recipe, else that of its plain twin, else that of another seed of either."""
        folders = self.folder, replace(self, multimodal=False).folder
        paths = [folder / _SETUP for folder in folders]
        paths += [path for folder in folders for path in sorted(folder.parent.glob(f"seed-*/{_SETUP}"))]
        return next((_read_setup(path).recipe for path in paths if path.exists()), None)

    def begin(self, setup: Setup, afresh: bool) -> None:
        """Record the setup. Earlier training is kept if it had the same one, and never silently lost."""
        if afresh:
            remove_folder(self.folder)
        earlier = self.setup()
        if earlier and (self.last.exists() or self.best.exists()) and (changes := earlier.changes(setup)):
            raise Outdated(
                f"The run in {self.folder} cannot go on: {'; '.join(changes)}. "
                "Pass `--force` to discard it, or move that folder away to keep it."
            )
        write_bytes(self.folder / _SETUP, msgspec.json.format(msgspec.json.encode(setup)) + b"\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Each run has its own lock, so that several tasks and seeds can train side by side."""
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
