"""Where each stage stands, found without touching the sources or the outputs."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from how2.pipeline.snapshots import basis_of, snapshot
from how2.pipeline.steps import STAGES
from how2.processing.dataset.stamp import read_stamp
from how2.processing.sources.register import read_register, register_path
from how2.runner.ledger import Ledger
from how2.runner.plan import make_plan
from how2.runner.stage import Context, Stage
from how2.stages.assemble import is_assembled
from how2.stages.fetch import Fetch
from how2.workdir.folder import Workdir


class _Place(Struct):
    split: str | None
    reason: str | None = None


@dataclass
class Standing:
    name: str
    command: str
    started: bool
    done: int = 0
    waiting: int = 0
    set_aside: dict[str, int] = field(default_factory=Counter)
    # Of the videos that are done.
    flagged: dict[str, int] = field(default_factory=Counter)
    # Of those set aside or flagged: how many the next run tries again.
    retryable: int = 0
    # Why the waiting videos cannot be done.
    obstacle: str | None = None


class _Count(Struct):
    standing: Standing
    first_waiting: str | None = None


def survey(context: Context) -> list[Standing]:
    counts = count(context)
    for stage, each in zip(STAGES, counts, strict=False):
        # An obstacle can go with no change in the work folder, as when an extra is installed.
        if each.first_waiting:
            each.standing.obstacle = stage(context).obstacle(each.first_waiting)
    return [each.standing for each in counts]


def count(context: Context) -> list[_Count]:
    """A run calls it as it goes, so that `status` finds all but the running stage's count ready."""
    workdir, plans = context.workdir, []
    # A stage reads no later stage's manifest.
    manifests = [workdir.failures.path]
    for stage in (kind(context) for kind in STAGES):
        manifests.append(stage.manifest.path)
        books = [*manifests, *workdir.state.glob(f"{stage.name}.*"), register_path(workdir)]
        plans.append((stage.name, basis_of(context, books), partial(_of_stage, stage)))
    books = [*manifests, *_assembly_books(workdir)]
    plans.append(("assemble", basis_of(context, books), partial(_of_assemble, context)))
    # Every basis is taken before anything is read, so that a change meanwhile outdates the snapshots.
    return [snapshot(context, name, basis, _Count, work_out) for name, basis, work_out in plans]


def next_command(standings: list[Standing]) -> str | None:
    return next(
        (each.command for each in standings if not each.started or (each.waiting and not each.obstacle)), None
    )


def _of_stage(stage: Stage[Any]) -> _Count:
    workdir = stage.workdir
    ledger = Ledger(workdir, stage.name, stage.manifest)
    if isinstance(stage, Fetch):
        if not ledger.exists() and workdir.videos.exists():
            return _Count(Standing(stage.name, stage.command, True, done=len(workdir.videos.blocks())))
        videos, stale = read_register(workdir).wanted, ledger.lost()
    else:
        plan = make_plan(stage, ledger, running=False)
        videos, stale = list(plan.fingerprints), {*plan.to_work, *plan.to_judge}
    standing = Standing(
        stage.name, stage.command, ledger.is_settled() or (not videos and workdir.videos.exists())
    )
    first_waiting = None
    for video_id in videos:
        entry = ledger.entries.get(video_id)
        if entry is None or video_id in stale:
            standing.waiting += 1
            first_waiting = first_waiting or video_id
            continue
        failure = entry.failure
        standing.done += not (failure and failure.set_aside)
        if failure:
            (standing.set_aside if failure.set_aside else standing.flagged)[failure.reason] += 1
            standing.retryable += failure.retryable
    return _Count(standing, first_waiting)


def _of_assemble(context: Context) -> _Count:
    standing = Standing("assemble", "assemble", is_assembled(context))
    if not standing.started:
        standing.waiting = len(context.videos)
        return _Count(standing)
    for place in context.workdir.members.skim(_Place):
        if place.split:
            standing.done += 1
        else:
            standing.set_aside[str(place.reason)] += 1
    return _Count(standing)


def _assembly_books(workdir: Workdir) -> list[Path]:
    written = map(workdir.resolve, read_stamp(workdir).files)
    return [
        workdir.features.path,
        *workdir.translations.glob("*.*"),
        *workdir.state.glob("dataset.*"),
        *written,
    ]
