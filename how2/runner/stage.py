"""What a stage declares, and what it is given. stages/cut.py is a short example."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from msgspec import Struct

from how2.common.errors import How2Error
from how2.common.settings import Settings
from how2.records import Alignment, Clip, Sentence, Video
from how2.runner.fingerprints import FileHashes
from how2.workdir.folder import Workdir
from how2.workdir.manifest import Block, Manifest

OwnSettings = TypeVar("OwnSettings", bound=Settings)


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
    resplit: bool = False
    verbose: bool = False
    debug: bool = False
    ytdlp_flags: tuple[str, ...] = ()
    # The playlists and searches that this command names, which are therefore listed again.
    named: tuple[str, ...] = ()
    # The sections of the config in which this command gives a setting.
    changed: tuple[str, ...] = ()


class Rows(Struct):
    """One video, with its rows in the manifests that a stage `reads`."""

    video: Video
    sentences: list[Sentence] = []
    alignments: list[Alignment] = []
    clips: list[Clip] = []


class Cost(NamedTuple):
    """Roughly what an hour of a video takes in a stage. docs/large-runs.md has the measurements."""

    core_seconds: float = 0
    megabytes: float = 0


class Context:
    """What the stages of one command share. It stays in the driver, and workers never see it."""

    def __init__(self, workdir: Workdir, config: Any, options: Options) -> None:
        self.workdir = workdir
        self.config = config
        self.options = options
        self.files = FileHashes(workdir)
        # For each manifest, the stage that writes it.
        self.writers: dict[str, BaseStage[Any]] = {}
        # The videos whose results nobody wants back: the sample's, once real sources have taken its place.
        self.discarded: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Forget what was read, because a stage is about to write."""
        self.files.refresh()
        self._videos: list[Video] | None = None
        self._blocks: dict[str, dict[str, Block]] = {}
        self._present: set[str] | None = None

    @property
    def videos(self) -> list[Video]:
        """The rows of videos.jsonl."""
        if self._videos is None:
            self._videos = list(self.workdir.videos)
        return self._videos

    def block(self, manifest: str, video: Video) -> Block | None:
        """Return the hashes of a video's rows in a manifest, or None if it has none or was set aside."""
        if manifest not in self._blocks:
            # `align` keeps the rows of a video that it sets aside, to show why.
            command = self.writers[manifest].command
            failures = self.workdir.failures if manifest == "alignments" else ()
            rejected = {each.video_id for each in failures if each.stage == command and each.set_aside}
            blocks = self.workdir.manifest(manifest).blocks()
            self._blocks[manifest] = {key: block for key, block in blocks.items() if key not in rejected}
        return self._blocks[manifest].get(video.id)

    def sound(self, video: Video) -> Any:
        """Return what identifies a video's sound: its media's hash, and any track that was chosen in it."""
        media = self.files(video.media)
        return media if video.audio_track is None else (media, video.audio_track)

    def missing_file(self, video: Video) -> str | None:
        """Return the path of the video's media or subtitles if that file has gone since `fetch`."""
        return next(
            (path for path in (video.media, video.subtitles) if path and not self.files.status(path)), None
        )

    def is_away(self, video_id: str) -> bool:
        """Return whether a video that a stage no longer applies to may come back as it was.

        It may if it or one of its files has gone, or it met a passing fault. It will not if it was edited.
        """
        if self._present is None:
            faults = {
                each.video_id
                for each in self.workdir.failures
                if each.set_aside and (each.retryable or each.reason == "no_subtitles")
            }
            whole = (video for video in self.videos if video.media and not self.missing_file(video))
            self._present = {video.id for video in whole} - faults
        return video_id not in self._present and video_id not in self.discarded

    def require(self, manifest: str) -> None:
        """Refuse to build on a stage that has not run, or that stopped with old and new results mixed."""
        writer = self.writers[manifest]
        if (self.workdir.state / f"{writer.name}.journal").exists():
            command = f"`how2 {writer.command}`"
            raise How2Error(f"{command} was stopped before it finished. Run {command} first.")
        self.workdir.require(writer.manifest, writer.command)


class BaseStage(ABC, Generic[OwnSettings]):
    """What both kinds of stage declare."""

    # Its section in the config, and its row in `how2 status`.
    name: str
    settings_type: ClassVar[type[Settings]] = Settings
    # The manifests that it works from, besides videos.jsonl, and the one that it writes.
    reads: ClassVar[tuple[str, ...]] = ()
    writes: str
    # The folder for its files, if it writes any.
    output_folder: str | None = None
    # Raise it when the same inputs and settings come to give a different result.
    version: ClassVar[int] = 1

    def __init__(self, context: Context, command: str, settings: OwnSettings) -> None:
        self.context = context
        self.command = command
        self.settings = settings
        self.workdir = context.workdir
        self.language: str = context.config.language
        self.options = context.options

    @property
    def manifest(self) -> Manifest[Any]:
        """The manifest that the stage writes."""
        return self.workdir.manifest(self.writes)

    def check(self) -> None:
        """Refuse settings that cannot work. `how2 run` checks every stage before it starts the first."""

    def read_lists(self) -> None:
        """Tie the ids in people's lists to their sentences. Every command does so before any can change."""

    def prepare(self) -> None:
        """Get ready to run, or refuse because an earlier stage has not finished."""
        for manifest in self.reads or ["videos"]:
            self.context.require(manifest)


class Stage(BaseStage[OwnSettings]):
    """A function of one video, with its settings. Only `process` has to be written.

    `process` and `apply_threshold` run in a worker process, where there is no `context`.
    """

    # What to say when the stage applies to no video.
    nothing_to_do = "there is no video"
    # The cores that `process` may use, which is one unless the stage has a `device`.
    threads = 1
    # The videos that `prepare` has found to need work, whatever their fingerprints.
    damaged: Set[str] = frozenset()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("settings", "workdir", "language", "options")}

    @abstractmethod
    def process(self, rows: Any, folder: Path) -> Iterable[Any]:
        """Write one video's files into the empty `folder`, and yield its rows, given its `Rows`.

        Raise `Unusable` to set the video aside. Yield a `Flag` to report a problem and go on.
        """

    def depends_on(self, video: Video) -> Any:
        """Return all that one video's result depends on, or None if the stage does not apply to it."""
        blocks = [self.context.block(manifest, video) for manifest in self.reads]
        return [block.digest for block in blocks if block] if all(blocks) else None

    def settings_used(self) -> Any:
        """Return the settings that every video's result depends on."""
        return self.settings

    @property
    def device(self) -> str | None:
        """Where the stage's neural network runs, if it has one."""
        return None

    @property
    def threshold(self) -> Any:
        """The settings that only `apply_threshold` reads. When they change, `process` is not run again."""
        return None

    def cost(self, video: Video) -> Cost:
        """Return what an hour of this video will take, even before the earlier stages have run."""
        return Cost()

    def blocked_reason(self, video: Video) -> str | None:
        """Return why a video has to wait through no fault of its own, or None."""
        return None

    def apply_threshold(self, video: Video, rows: Sequence[Any]) -> Iterable[Any]:
        """Yield the rows from `process` with their verdicts. Yield `Unusable` to set the video aside."""
        return rows

    # Only a stage that does not work from videos.jsonl, as `fetch`, replaces the next four.

    def videos(self) -> Sequence[Video]:
        """Return the videos that the stage may apply to, in the order of its manifest."""
        return self.context.videos

    def load(self, video: Video) -> Any:
        """Return what `process` is given for a video."""
        return Rows(video, **{name: self.workdir.manifest(name).of(video.id) for name in self.reads})

    def time_limit(self, video: Video) -> float | None:
        """Return the seconds that `process` may take for a video."""
        return self.context.config.timeout or 600 + 30 * (video.duration or 0)

    def is_away(self, video_id: str) -> bool:
        """Return whether to hold the result of a video that the stage no longer applies to."""
        return self.context.is_away(video_id)

    def path(self, video_id: str, name: str = "") -> str:
        """Return the manifest's path for the file that `process` wrote as `name`, or for its folder."""
        return f"{self.output_folder}/{video_id}/{name}"


class CorpusStage(BaseStage[OwnSettings]):
    """A stage that needs all the videos at once. It runs in the driver, and is redone as a whole."""

    @abstractmethod
    def depends_on(self) -> tuple[Any, ...]:
        """Return all that the result depends on, settings included."""

    @abstractmethod
    def run(self) -> None:
        """Write the outputs, each all at once."""

    @abstractmethod
    def outputs(self) -> list[Path]:
        """Return the files that `run` has written."""
