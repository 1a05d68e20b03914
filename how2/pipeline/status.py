"""The status of every stage, found without looking at the sources or the output folders."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from how2.common.files import write_bytes
from how2.pipeline.config import named_lists
from how2.records import Video
from how2.runner.corpus import is_up_to_date, read_stamp, stamp_path
from how2.runner.fingerprints import file_status, fingerprint
from how2.runner.plan import Plan, StageStatus, count_videos
from how2.runner.stage import BaseStage, CorpusStage, SourceStage, Stage
from how2.stages import COMMANDS

# A stage's status, and its first waiting video.
_Count = tuple[StageStatus, Video | None]


class _Member(msgspec.Struct):
    split: str | None
    reason: str | None = None


def stage_statuses(stages: Sequence[BaseStage[Any]]) -> list[StageStatus]:
    """Return the status of each stage that has a row in `how2 status`."""
    statuses = []
    for stage, (status, first_waiting) in count_stages(stages):
        # An obstacle can go with no change in the work folder, as when an extra is installed.
        if first_waiting and isinstance(stage, Stage):
            status.obstacle = stage.blocked_reason(first_waiting)
        statuses.append(status)
    return statuses


def next_command(statuses: Iterable[StageStatus]) -> str | None:
    """Return the first command that has work to do, or None."""
    found = next(
        (each for each in statuses if not each.started or (each.waiting and not each.obstacle)), None
    )
    return command_of(found) if found else None


def command_of(status: StageStatus) -> str:
    """Return the command that runs a stage. A user's own stage has none but `run`."""
    return status.command if status.command in COMMANDS else "run"


def count_stages(stages: Sequence[BaseStage[Any]]) -> list[tuple[BaseStage[Any], _Count]]:
    """Count each stage's videos, or take its count from the cache if none of its files has changed.

    A run calls this as it goes, so that `status` is quick in a folder of 80,000 videos.
    """
    context = stages[0].context
    workdir, versions = context.workdir, [stage.version for stage in stages]
    context.refresh()
    keys, shared = {}, [workdir.failures.path, *workdir.state.glob("*.json")]
    shared += [*workdir.translations.glob("*.*"), *map(workdir.resolve, named_lists(context.config))]
    # Every key is taken before anything is read, so that a change meanwhile outdates the cache.
    for stage in stages:
        # A stage reads no later stage's manifest.
        shared.append(stage.manifest.path)
        if (isinstance(stage, Stage) or stage is stages[-1]) and (stage.enabled or not stage.is_optional):
            paths = map(str, [*shared, *_own_files(stage)])
            keys[stage] = fingerprint(versions, context.config, {path: file_status(path) for path in paths})
    return [(stage, _cached_count(stage, key)) for stage, key in keys.items()]


def _own_files(stage: BaseStage[Any]) -> list[Path]:
    if isinstance(stage, CorpusStage):
        return [stamp_path(stage), *map(stage.workdir.resolve, read_stamp(stage).files)]
    return list(stage.workdir.ledgers.glob(f"{stage.name}.*"))


def _cached_count(stage: Any, key: str) -> _Count:
    path, files = stage.workdir.cache / f"{stage.name}.status", stage.context.files
    with suppress(OSError, msgspec.DecodeError):
        saved, inputs, count = msgspec.msgpack.decode(path.read_bytes(), type=tuple[str, list[str], _Count])
        if saved == fingerprint(key, list(map(files.status, inputs))):
            return count
    files.asked.clear()
    count = _count(stage) if isinstance(stage, Stage) else (_count_dataset(stage), None)
    if stage.workdir.state.exists():
        with suppress(OSError):
            saved = fingerprint(key, list(map(files.status, files.asked)))
            write_bytes(path, msgspec.msgpack.encode((saved, files.asked, count)))
    return count


def _count(stage: Stage[Any]) -> _Count:
    workdir = stage.workdir
    ledger = stage.ledger()
    if not isinstance(stage, SourceStage):
        plan = Plan(stage, ledger)
        waiting = plan.outdated | plan.to_judge
        first = next((video for video in plan.videos.values() if video.id in waiting), None)
        return count_videos(stage, ledger, plan.videos.keys(), waiting), first
    if workdir.videos.exists() and not ledger.exists():
        # Another program wrote videos.jsonl.
        return StageStatus(stage.name, stage.command, True, done=len(workdir.videos.blocks())), None
    return count_videos(stage, ledger, set(stage.video_ids()), ledger.lost()), None


def _count_dataset(stage: CorpusStage[Any]) -> StageStatus:
    status = StageStatus(stage.name, stage.command, is_up_to_date(stage))
    if not status.started:
        status.waiting = len(stage.context.videos)
        return status
    for member in stage.manifest.skim(_Member):
        if member.split:
            status.done += 1
        else:
            status.set_aside[str(member.reason)] += 1
    return status
