"""What a stage declares, and what it is given. stages/cut.py is a short example."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from how2.common.errors import How2Error
from how2.common.settings import Settings, Values
from how2.records import Video
from how2.runner.fingerprints import FileHashes
from how2.runner.ledger import Ledger
from how2.workdir.catalog import Catalog
from how2.workdir.columns import Column, with_unique_names
from how2.workdir.folder import Workdir
from how2.workdir.manifest import Manifest

OwnSettings = TypeVar("OwnSettings", bound=Settings)

# In a stage's `inputs`: every field of a manifest's rows counts.
ALL_FIELDS: tuple[str, ...] = ()


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    """The flags that hold for one command only. None of them is remembered."""

    jobs: int = field(default_factory=cores)
    scheduler: str | None = None
    force: bool = False
    retry_failed: bool = False
    renew: bool = False
    resplit: bool = False
    verbose: bool = False
    debug: bool = False
    allow_private_urls: bool = False
    ytdlp_flags: tuple[str, ...] = ()
    # The settings that this command gives, apart from those that the work folder remembers.
    given: Values = field(default_factory=dict)


class EarlierResult(NamedTuple):
    """The rows and files of a result that was made before, and the version of the stage that made them."""

    rows: list[Any]
    folder: Path
    version: int


@dataclass
class Inputs:
    """One video, with its rows of each manifest in a stage's `inputs` and its `other_inputs`, by name."""

    video: Video
    by_name: dict[str, Any]
    # A result of this video that differs from the one to be made in `cheap_inputs` at most.
    earlier: EarlierResult | None = None

    def __getitem__(self, name: str) -> Any:
        return self.by_name[name]

    def earlier_of(self, version: int) -> EarlierResult | None:
        """Return the earlier result if this version of the stage made it."""
        return self.earlier if self.earlier and self.earlier.version == version else None


class Cost(NamedTuple):
    """Roughly what an hour of a video takes in a stage. docs/measurements.md has the figures."""

    core_seconds: float = 0
    megabytes: float = 0


class Context:
    """What the stages of one command share. It stays in the driver, and workers never see it."""

    def __init__(self, workdir: Workdir, config: Any, options: Options) -> None:
        self.workdir = workdir
        self.config = config
        self.options = options
        self.files = FileHashes(workdir)
        # Every stage in order, under the name of the manifest that it writes.
        self.writers: dict[str, BaseStage[Any]] = {}
        # The rows of videos.jsonl as they were last read, and their hash.
        self._last_videos: tuple[list[Video], str | None] = [], None
        self.refresh()

    def refresh(self) -> None:
        """Forget what was read of the manifests and of the input files, because a stage is about to write."""
        self.files.refresh()
        self.refresh_manifests()

    def refresh_manifests(self) -> None:
        """Forget what was read of the manifests."""
        self._videos: list[Video] | None = None
        self._hashes: dict[tuple[str, tuple[str, ...]], dict[str, str]] = {}

    @property
    def videos(self) -> list[Video]:
        """The rows of videos.jsonl."""
        if self._videos is None:
            if (digest := self.workdir.videos.digest()) != self._last_videos[1]:
                self._last_videos = list(self.workdir.videos), digest
            self._videos = self._last_videos[0]
        return self._videos

    def catalog(self) -> Catalog:
        """Return a catalog whose sentences have every stage's columns."""
        declared = [column for stage in self.writers.values() for column in stage.table_columns()]
        return Catalog(self.workdir, with_unique_names(declared))

    def hashes(self, manifest: str, fields: tuple[str, ...] = ALL_FIELDS) -> Mapping[str, str]:
        """Return the hash of these fields of a manifest's rows, for each video that has usable rows."""
        if (manifest, fields) not in self._hashes:
            writer = self.writers[manifest]
            # A stage with thresholds keeps the rows of a video that it sets aside, to show why.
            failures = self.workdir.failures if writer.thresholds else ()
            rejected = {each.video_id for each in failures if each.stage == writer.command and each.set_aside}
            found = writer.manifest.hashes(fields) if writer.enabled else {}
            if rejected:
                found = {video_id: each for video_id, each in found.items() if video_id not in rejected}
            self._hashes[manifest, fields] = found
        return self._hashes[manifest, fields]

    def has_rows(self, manifest: str, video: Video) -> bool:
        """Return whether a video has rows in a manifest, and was not set aside by its stage."""
        return video.id in self.hashes(manifest)

    def was_stopped(self, manifest: str) -> bool:
        """Return whether the stage that writes a manifest stopped before it finished."""
        return (self.workdir.ledgers / f"{self.writers[manifest].name}.journal").exists()

    def require(self, manifest: str) -> None:
        """Refuse to build on a stage that has not run, or that stopped with old and new results mixed."""
        writer = self.writers[manifest]
        if self.was_stopped(manifest):
            command = f"`how2 {writer.command}`"
            raise How2Error(f"{command} was stopped before it finished. Run {command} first.")
        self.workdir.require(writer.manifest, writer.command)


class BaseStage(ABC, Generic[OwnSettings]):
    """What both kinds of stage declare. runner/plan.py makes the fingerprints from these names."""

    # Its section in the config, and its row in `how2 status`.
    name: str
    # Raise it when the same inputs and settings come to give a different result, or a default changes.
    version: ClassVar[int] = 1
    # Each of its own settings counts, unless one of the next two names it.
    settings_type: ClassVar[type[Settings]] = Settings
    # The settings that only `judge` reads. When they change, `process` is not run again.
    thresholds: ClassVar[tuple[str, ...]] = ()
    # Whether a video's problems come from `judge`. If not, those from `process` outlast a new threshold.
    judges_videos: ClassVar[bool] = True
    # The settings that change no result, or that count through `other_inputs`.
    ignored_settings: ClassVar[tuple[str, ...]] = ("enabled", "device")
    # The settings of other sections that count, such as "language".
    shared_settings: ClassVar[tuple[str, ...]] = ()
    # Each manifest that it reads, with the fields that count. Of a video's files, the content counts.
    inputs: ClassVar[dict[str, tuple[str, ...]]] = {}
    # The manifests that must be finished first. By default, a video needs rows in each.
    needs: ClassVar[tuple[str, ...]] = ()
    # Whether it needs them only if it is turned on and some video has media.
    needs_media: ClassVar[bool] = False
    # The manifest that it writes, the folder for any files, and what messages call its results.
    writes: str
    output_folder: str | None = None
    results: str
    # What it adds to the table of sentences.
    columns: Sequence[Column] = ()
    # Whether it is off unless asked for, and has no row in `how2 status` then.
    is_optional: ClassVar[bool] = False

    def __init__(self, context: Context, command: str, settings: OwnSettings) -> None:
        self.context = context
        self.command = command
        self.settings = settings
        self.workdir = context.workdir
        # A stage may drop a region that makes no difference to it. The fingerprint then has none either.
        self.language: str = context.config.language
        self.options = context.options
        # A stage that is turned off applies to no video.
        self.enabled: bool = getattr(settings, "enabled", True)

    @classmethod
    def own_names(cls) -> set[str]:
        """Return the names of its files in the work folder, which no other stage can have."""
        return {cls.name, getattr(cls, "writes", cls.name)}

    @property
    def manifest(self) -> Manifest[Any]:
        """The manifest that the stage writes."""
        return self.workdir.manifest(self.writes)

    @property
    def is_unused(self) -> bool:
        """Whether it is optional, turned off, and has never run in this work folder."""
        return self.is_optional and not self.enabled and not self.manifest.exists()

    def table_columns(self) -> Sequence[Column]:
        """Return its `columns`, each with the place where its values are."""
        return self.columns if self.enabled else ()

    def check(self) -> None:
        """Refuse settings that cannot work. `how2 run` checks every stage before it starts the first."""

    def prepare(self) -> None:
        """Get ready to run, or refuse because an earlier stage has not finished."""
        if self.needs_media and not (self.enabled and any(video.media for video in self.context.videos)):
            return
        for manifest in self.needs or ["videos"]:
            self.context.require(manifest)

    def summary(self) -> Iterable[str]:
        """Return the stage's lines for the end of a run."""
        return ()


class Stage(BaseStage[OwnSettings]):
    """A function of one video, with its settings. Only `process` has to be written.

    `process` and `judge` run in a worker process, where there is no `context`.
    """

    # What to say when the stage applies to no video.
    nothing_to_do = "there is no video"
    # The inputs that the costly part of `process` does not read. It takes that part from `Inputs.earlier`.
    cheap_inputs: ClassVar[tuple[str, ...]] = ()
    # Where its neural network runs, if it has one.
    device: str | None = None
    # The cores that `process` may use, which is one unless the stage has a `device`.
    threads = 1
    # The memory that one worker needs, if that may allow fewer workers than there are cores.
    worker_megabytes = 0
    # The videos that `prepare` has found to need work, whatever their fingerprints.
    damaged: Set[str] = frozenset()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("settings", "workdir", "language", "options", "device")
        }

    @abstractmethod
    def process(self, inputs: Inputs, folder: Path) -> Iterable[Any]:
        """Write one video's files into the empty `folder`, and yield its rows.

        Raise `Unusable` to set the video aside. Yield a `Flag` to report a problem and go on.
        """

    def ledger(self) -> Ledger:
        """Read the stage's ledger and journal as they are now."""
        return Ledger(self.workdir, self.name, self.manifest)

    def applies(self, video: Video) -> bool:
        """Return whether the stage has anything to make of a video."""
        return all(self.context.has_rows(manifest, video) for manifest in self.needs)

    def other_inputs(self, video: Video) -> dict[str, Any]:
        """Return, by name, what a video's result depends on that is neither a setting nor in a manifest."""
        return {}

    def judge(self, inputs: Inputs, rows: Sequence[Any]) -> Iterable[Any]:
        """Yield the rows from `process` with their verdicts. Yield `Unusable` to set the video aside."""
        return rows

    def cost(self, video: Video) -> Cost:
        """Return what an hour of this video will take, even before the earlier stages have run."""
        return Cost()

    def blocked_reason(self, video: Video) -> str | None:
        """Return why a video has to wait through no fault of its own, or None."""
        return None

    def path(self, video_id: str, name: str = "") -> str:
        """Return the manifest's path for the file that `process` wrote as `name`, or for its folder."""
        # The id may come from a stranger's manifest, and this folder gets replaced.
        if video_id in ("", ".", "..") or "/" in video_id or "\\" in video_id:
            raise How2Error(f"{video_id!r} cannot be a video's id, because it is not a plain file name.")
        return f"{self.output_folder}/{video_id}/{name}"


class SourceStage(Stage[OwnSettings]):
    """The first stage, which finds the videos for itself."""

    @abstractmethod
    def video_ids(self) -> Sequence[str]:
        """Return the videos that `prepare` last found, in the order of the manifest."""

    @abstractmethod
    def time_limit(self, video: Video) -> float | None:
        """Return the seconds that `process` may take for a video, whose length is not known yet."""


class CorpusStage(BaseStage[OwnSettings]):
    """A stage that needs all the videos at once. It runs in the driver, and is redone as a whole."""

    @classmethod
    def own_names(cls) -> set[str]:
        """Return the name of its manifest, as it has no ledger."""
        return {cls.writes}

    @abstractmethod
    def run(self, folder: Path) -> Iterable[Any]:
        """Write any files into the empty `folder`, and return the manifest's rows."""

    def other_inputs(self) -> dict[str, Any]:
        """Return, by name, what the result depends on that is neither a setting nor in `inputs`."""
        return {}
