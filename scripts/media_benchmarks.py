"""This module builds a corpus of a given length and times programs, for benchmarks on Linux and macOS."""

import argparse
import math
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from how2.common.files import bundled
from how2.workdir.folder import Workdir

Command = Sequence[str | Path]

# Idle threads of a numerical library would count as CPU time, on either side.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True, order=True)
class Timing:
    """Both times are in seconds."""

    cpu: float
    wall: float

    def __str__(self) -> str:
        return f"{self.cpu:7.2f} s CPU {self.wall:7.2f} s wall"


def argument_parser(description: str | None, minutes: float) -> argparse.ArgumentParser:
    """Return a parser of the arguments that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "videos",
        nargs="?",
        type=Path,
        default=bundled("sample"),
        help="a folder of videos with their subtitles (default: the bundled sample)",
    )
    parser.add_argument("--minutes", type=float, default=minutes, help="repeat them up to this much in clips")
    return parser


def require(parser: argparse.ArgumentParser, program: str) -> None:
    """Exit with a usage error unless the program is on PATH."""
    if not shutil.which(program):
        parser.error(f"{program} is not on PATH.")


def timed(commands: Iterable[Command], folder: Path | None = None, **variables: str) -> Timing:
    """Run the commands in turn and return their time, with that of the processes that they start."""
    environment = os.environ | _ONE_THREAD | variables
    cpu, wall = _children_cpu(), time.perf_counter()
    for command in commands:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Timing(_children_cpu() - cpu, time.perf_counter() - wall)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def how2(workdir: Workdir, *arguments: str | Path) -> Command:
    """Return the command line that runs how2 on this work folder."""
    return [sys.executable, "-m", "how2", *arguments, "-w", workdir.root]


def repeated(videos: Path, minutes: float, folder: Path) -> tuple[Workdir, float]:
    """Return a fetched work folder of at least that many minutes, and its hours."""
    workdir, sources = Workdir(folder / "work"), folder / "videos"
    sources.mkdir(parents=True)

    def add(copies: range) -> float:
        for copy in copies:
            for path in videos.iterdir():
                (sources / f"{copy:03}-{path.name}").symlink_to(path.resolve())
        timed([how2(workdir, "fetch", sources)])
        return sum(video.duration or 0 for video in workdir.videos) / 3600

    return workdir, add(range(1, math.ceil(minutes / 60 / add(range(1)))))


def cut_corpus(videos: Path, minutes: float, folder: Path) -> Workdir:
    """Return a work folder with at least `minutes` of audio clips, from enough copies of `videos`."""
    workdir, sources = Workdir(folder / "work"), folder / "videos"
    sources.mkdir(parents=True)
    stages = [["fetch", str(sources)], ["segment"], ["align"], ["cut", "--no-video"]]

    def add(copies: range) -> None:
        for copy in copies:
            for path in videos.iterdir():
                (sources / f"{copy:03}-{path.name}").symlink_to(path.resolve())
        timed(how2(workdir, *stage) for stage in stages)

    add(range(1))
    add(range(1, math.ceil(60 * minutes / clip_seconds(workdir))))
    return workdir


def clip_seconds(workdir: Workdir) -> float:
    """Return the total length of the clips."""
    return sum(clip.end - clip.start for clip in workdir.clips)


def megabytes(paths: Iterable[Path]) -> float:
    """Return the total size of the files."""
    return sum(path.stat().st_size for path in paths) / 1e6
