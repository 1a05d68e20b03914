"""What a command says when a stage, or the whole run, is over."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from how2.common.console import counted, disk_size, first_few, listed
from how2.common.reasons import describe
from how2.pipeline.status import stage_statuses
from how2.records import Failure
from how2.runner.held import Held
from how2.runner.plan import StageStatus
from how2.runner.runner import Runner
from how2.runner.stage import BaseStage, Stage

_EXAMPLES_PER_REASON = 3


@dataclass
class HeldKind:
    """The held results of one kind: the videos that they were made from, and their bytes."""

    videos: set[str] = field(default_factory=set)
    size: int = 0


def of_stage(runner: Runner, status: StageStatus) -> str:
    """Return what a stage has just done, and which videos it has set aside or flagged."""
    changes, failures = +runner.changes, list(runner.ledger.failures())
    done = [f"{counted(changes[what], 'video')} {what}" for what in sorted(changes)]
    if not changes and not runner.blocked:
        state = f"{counted(status.done, 'video')} up to date"
        done.append(f"nothing to do; {state if status.done or failures else runner.stage.nothing_to_do}")
    lines = [f"{status.name}: {', '.join(done)}."] if done else []
    for why, number in Counter(runner.blocked.values()).items():
        lines.append(f"{status.name}: {counted(number, 'video')} left waiting. {why}")
    return "\n".join(lines + [f"  {line}" for line in _by_reason(failures, in_detail=bool(changes))])


def of_run(stages: Sequence[BaseStage[Any]], idle: bool) -> str:
    """Return the last words of `how2 run`: the dataset's size, and all that was left out of it."""
    workdir = stages[0].workdir
    if idle:
        lines = [f"Nothing to do: {workdir.root} is up to date."]
    else:
        notes = [line for stage in stages[:-1] for line in stage.summary()]
        notes += [line[0].upper() + line[1:] for line in _by_reason(workdir.failures, in_detail=False)]
        where = f"Every reason in full is in {workdir.failures.path.parent}, and in `how2 report`."
        lines = [*stages[-1].summary(), *notes, *([where] if notes else [])]
    return "\n".join(
        ["", *lines, *filter(None, [of_older(stage_statuses(stages)), of_held(held_kinds(stages))])]
    )


def of_older(statuses: Iterable[StageStatus]) -> str:
    """Return what to say of the results that another version made, if there are any."""
    if not (older := {each.name: each.older for each in statuses if each.older}):
        return ""
    return (
        f"Videos with results of an older version of how2: {listed(older)}. `how2 run --renew` makes those "
        "again and keeps people's work. So does any run that would put new results beside them."
    )


def of_renewal(older: Mapping[str, int]) -> str:
    """Return what to say before a run renews results, given each stage's number of older ones."""
    return (
        f"Videos with results of an older version of how2: {listed(+Counter(older))}. So as not to mix "
        "versions, each stage that makes a new result will renew its older ones. People's work is kept."
    )


def held_kinds(stages: Sequence[BaseStage[Any]]) -> dict[str, HeldKind]:
    """Return the held results by their kind."""
    kinds: dict[str, HeldKind] = defaultdict(HeldKind)
    for stage in (each for each in stages if isinstance(each, Stage)):
        for video_id, size in Held(stage).sizes().items():
            kinds[stage.results].videos.add(video_id)
            kinds[stage.results].size += size
    return kinds


def of_held(kinds: Mapping[str, HeldKind]) -> str:
    """Return what to say of the held results, if there are any."""
    if not kinds:
        return ""
    videos = sorted({video for each in kinds.values() for video in each.videos})
    size, shown = (
        disk_size(sum(each.size for each in kinds.values())),
        first_few(videos, _EXAMPLES_PER_REASON),
    )
    return (
        f"Held, and no longer in use: {size} of {', '.join(kinds)}, from {counted(len(videos), 'video')} "
        f"({shown}). It is used again if its files and settings come back, and `how2 clean` deletes it."
    )


def _by_reason(failures: Iterable[Failure], in_detail: bool) -> list[str]:
    """Return lines that give, for each reason, its count, some of its videos and its remedy."""
    groups: dict[tuple[bool, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[not failure.set_aside, failure.reason].append(failure)
    lines = []
    for (flagged, reason), group in sorted(groups.items()):
        group.sort(key=lambda failure: failure.video_id)
        heading = f"{'flagged' if flagged else 'set aside'}, {reason}: {counted(len(group), 'video')}"
        if in_detail:
            lines += [
                heading,
                *(f"  {failure.video_id}: {failure.detail}" for failure in group[:_EXAMPLES_PER_REASON]),
            ]
        else:
            lines.append(f"{heading} ({first_few([each.video_id for each in group], _EXAMPLES_PER_REASON)})")
        if remedy := describe(reason).remedy:
            lines.append(f"  {remedy}")
    return lines
