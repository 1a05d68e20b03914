"""What a stage declares, and what it is given."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from how2.common.errors import Unusable
from how2.config import Config
from how2.records import Video
from how2.runner.digests import FileDigests
from how2.workdir.folder import Workdir
from how2.workdir.manifest import Manifest

Task = TypeVar("Task")
# A video's rows, and what is wrong with the video if it goes on in spite of that.
Output = tuple[Sequence[Any], Unusable | None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    """What holds for one command only. None of it changes a result, and none is remembered."""

    jobs: int = field(default_factory=cores)
    scheduler: str | None = None
    force: bool = False
    retry_failed: bool = False
    ytdlp_flags: tuple[str, ...] = ()
    # Playlists and searches that were asked for again, and so are listed again.
    named: tuple[str, ...] = ()


class Context:
    def __init__(self, workdir: Workdir, config: Config, options: Options) -> None:
        self.workdir = workdir
        self.config = config
        self.options = options

    @cached_property
    def files(self) -> FileDigests:
        return FileDigests(self.workdir)

    @cached_property
    def videos(self) -> list[Video]:
        """Read once for all the stages after `fetch`."""
        return list(self.workdir.videos)

    @cached_property
    def durations(self) -> dict[str, float]:
        return {video.id: video.duration or 0 for video in self.videos}

    def aligned(self) -> dict[str, str]:
        """For each video that `align` has not set aside, a digest of its sentences' times and verdicts."""
        failures = self.workdir.failures
        rejected = {each.video_id for each in failures if each.stage == "align" and each.set_aside}
        blocks = self.workdir.alignments.blocks()
        return {video_id: block.essence for video_id, block in blocks.items() if video_id not in rejected}

    def model(self, name: str) -> Any:
        """A model folder is known by its files, and a model on the hub by its name."""
        if not Path(name).is_absolute():
            return name
        return [self.files(str(path)) for path in sorted(Path(name).glob("[!.]*")) if path.is_file()]


class Stage(ABC, Generic[Task]):
    """`work` runs in a worker process; all else runs in the driver."""

    name: ClassVar[str]
    command: ClassVar[str]
    # Raise it when the same input and settings come to give a different result.
    version: ClassVar[int] = 1
    # The folder that holds a subfolder of files per video, if the stage writes files.
    files: ClassVar[str | None] = None
    # What to say when the stage applies to no video.
    nothing_to_do: str = "there is no video"

    def __init__(self, context: Context) -> None:
        self.context = context
        self.workdir = context.workdir
        self.config = context.config

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker needs the settings, not what the driver has read.
        return _revive, (type(self), self.workdir, self.config, self.context.options)

    @property
    @abstractmethod
    def manifest(self) -> Manifest[Any]: ...

    @abstractmethod
    def inputs(self) -> Iterator[tuple[str, Any]]:
        """Each video that the stage applies to, in order, with all that its result depends on."""

    @abstractmethod
    def task(self, video_id: str) -> Task:
        """What `work` needs to know of a video."""

    @abstractmethod
    def work(self, task: Task, folder: Path, threads: int) -> Output:
        """Write the video's files into the empty `folder` and return its rows, or raise Unusable."""

    def check_settings(self) -> None:
        """Refuse settings that cannot work. `run` asks every stage before it starts the first."""

    def prepare(self) -> None:
        """Refuse to run if an earlier stage's results are missing."""

    def settings(self) -> Any:
        """The settings that every video's result depends on."""
        return None

    def device(self) -> str | None:
        """Where its neural network runs, if it has one. Such a worker can use several cores."""
        return None

    def obstacle(self, video_id: str) -> str | None:
        """Why the video has to wait through no fault of its own."""
        return None

    def intact(self, video_id: str) -> bool:
        """Whether files outside the video's folder are as `work` left them."""
        return True

    def verdict_settings(self) -> Any:
        """Settings that only `judge` reads. When they change, `work` is not redone."""
        return None

    def judge(self, output: Output) -> Output:
        return output

    def in_turn(self, video_ids: list[str]) -> list[str]:
        """The longest first, so that the workers finish together."""
        return sorted(video_ids, key=self.context.durations.__getitem__, reverse=True)

    def time_limit(self, video_id: str) -> float | None:
        return self.config.timeout or 600 + 30 * self.context.durations[video_id]

    def video(self, video_id: str) -> Video:
        return self.workdir.videos.of(video_id)[0]

    def folder(self, video_id: str) -> Path:
        return self.workdir.resolve(self.path(video_id, ""))

    def path(self, video_id: str, name: str) -> str:
        """How a manifest names the file that `work` wrote as `name`."""
        return f"{self.files}/{video_id}/{name}"


def _revive(kind: type[Stage[Any]], workdir: Workdir, config: Config, options: Options) -> Stage[Any]:
    return kind(Context(workdir, config, options))
