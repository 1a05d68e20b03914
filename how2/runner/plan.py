"""The one rule for what is up to date, and the one count of a stage's videos.

A result is up to date if it was made from inputs with today's fingerprint, and its outputs are still as they
were written. A ledger records both per video, and a stamp records both for a stage that takes all at once.
"""

from collections import Counter
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from how2.common.files import write_bytes
from how2.records import Video
from how2.runner.fingerprints import content_hash, file_status, fingerprint
from how2.runner.ledger import Ledger
from how2.runner.stage import CorpusStage, Stage


@dataclass
class StageStatus:
    """How many of a stage's videos are done, waiting and set aside. `status --json` prints these fields."""

    name: str
    command: str
    started: bool
    done: int = 0
    waiting: int = 0
    # Videos by reason. The flagged ones are among those that are done.
    set_aside: dict[str, int] = field(default_factory=Counter)
    flagged: dict[str, int] = field(default_factory=Counter)
    # Of those set aside or flagged: how many the next run tries again.
    retryable: int = 0
    # Why the waiting videos cannot be done.
    obstacle: str | None = None


class Plan:
    """Which of a stage's videos are up to date. `damaged` names those whose files have changed."""

    def __init__(self, stage: Stage[Any], ledger: Ledger, damaged: Set[str] = frozenset()) -> None:
        self._stage, self._ledger = stage, ledger
        self.threshold = fingerprint(stage.threshold)
        # The videos that the stage applies to, in order, and the fingerprints of their inputs.
        self.videos: dict[str, Video] = {}
        self.fingerprints: dict[str, str] = {}
        # Those that need `process`, and those that need only `apply_threshold`.
        self.outdated: set[str] = set()
        self.to_threshold: set[str] = set()
        settings, damaged = fingerprint(stage.version, stage.settings_used()), ledger.lost() | damaged
        for video in stage.videos():
            if (inputs := stage.depends_on(video)) is None:
                continue
            self.videos[video.id] = video
            current = self.fingerprints[video.id] = fingerprint(settings, inputs)
            entry = ledger.entries.get(video.id)
            if entry is None or entry.fingerprint != current or video.id in damaged:
                self.outdated.add(video.id)
            elif entry.threshold != self.threshold and entry.rows:
                self.to_threshold.add(video.id)
        stage.context.files.save()


def count_videos(stage: Stage[Any], ledger: Ledger, videos: Set[str], waiting: Set[str]) -> StageStatus:
    """Return the status of a stage that applies to `videos`, of which the `waiting` ones need work."""
    started = ledger.is_committed() or (not videos and stage.workdir.videos.exists())
    status = StageStatus(stage.name, stage.command, started)
    for video_id in videos:
        entry = ledger.entries.get(video_id)
        if entry is None or video_id in waiting:
            status.waiting += 1
            continue
        failure = entry.failure
        status.done += not (failure and failure.set_aside)
        if failure:
            (status.set_aside if failure.set_aside else status.flagged)[failure.reason] += 1
            status.retryable += failure.retryable
    return status


class Stamp(msgspec.Struct):
    """What a `CorpusStage`'s result was made from, and the size and content hash of each of its files."""

    fingerprint: str = ""
    # Kaldi adds files of its own to a data folder, and they do not count.
    files: dict[str, tuple[int, str]] = {}


def read_stamp(stage: CorpusStage[Any]) -> Stamp:
    """Return a stage's stamp, or an empty one if it is missing or damaged."""
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(stamp_path(stage).read_bytes(), type=Stamp)
    return Stamp()


def write_stamp(stage: CorpusStage[Any], made_from: str) -> None:
    """Record a stage's outputs, and the fingerprint of the inputs that they were made from."""
    files = {
        stage.workdir.relative(each): (each.stat().st_size, content_hash(each)) for each in stage.outputs()
    }
    write_bytes(stamp_path(stage), msgspec.json.encode(Stamp(made_from, files)))


def stamp_path(stage: CorpusStage[Any]) -> Path:
    """Return the file that holds a stage's stamp."""
    return stage.workdir.state / f"{stage.output_folder or stage.name}.stamp"


def changed_outputs(stage: CorpusStage[Any], read_all: bool = False) -> list[str]:
    """Return the outputs that are missing or changed. Those older than the stamp are read with `read_all`."""
    stamped = file_status(str(stamp_path(stage))) or (0, 0)

    def is_intact(path: Path, size: int, content: str) -> bool:
        found = file_status(str(path))
        if not found or found[0] != size:
            return False
        return (found[1] < stamped[1] and not read_all) or content_hash(path) == content

    files = read_stamp(stage).files
    return [name for name, made in files.items() if not is_intact(stage.workdir.resolve(name), *made)]


def has_current_inputs(stage: CorpusStage[Any]) -> bool:
    """Return whether a stage's outputs were made from its inputs as they are now."""
    return read_stamp(stage).fingerprint == fingerprint(*stage.depends_on())


def is_up_to_date(stage: CorpusStage[Any]) -> bool:
    """Return whether a stage has nothing to do."""
    return has_current_inputs(stage) and not changed_outputs(stage)
