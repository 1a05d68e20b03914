"""What a command says when a stage, or the whole run, is over."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from how2.common.console import counted, duration, table
from how2.pipeline.standing import next_command, survey
from how2.records import OFFICIAL_SPLITS, SPLITS, Failure, Member
from how2.runner.runner import Tally
from how2.runner.stage import Context, Stage
from how2.workdir.folder import Workdir

_EXAMPLES_PER_REASON = 3
_SPLIT_ORDER = list(dict.fromkeys([*OFFICIAL_SPLITS, *SPLITS]))


class _Verdict(Struct):
    keep: bool
    reason: str | None = None


def of_stage(stage: Stage[Any], tally: Tally) -> str:
    name = stage.name
    counts = {"done": tally.tried - tally.failed, "judged anew": tally.judged, "removed": tally.removed}
    done = [f"{counted(number, 'video')} {what}" for what, number in counts.items() if number]
    if tally.failed:
        done.append(f"{counted(tally.failed, 'video')} failed")
    if tally.idle and not tally.obstacles:
        state = f"{counted(tally.usable, 'video')} up to date"
        done.append(f"nothing to do; {state if tally.usable or tally.failures else stage.nothing_to_do}")
    lines = [f"{name}: {', '.join(done)}."] if done else []
    lines += [
        f"{name}: {counted(number, 'video')} left waiting. {why}" for why, number in tally.obstacles.items()
    ]
    return "\n".join(lines + _by_reason(tally.failures, examples=not tally.idle))


def of_dataset(workdir: Workdir) -> str:
    splits: dict[str, Counter[str]] = defaultdict(Counter)
    left_out: Counter[str | None] = Counter()
    for member in workdir.members:
        if member.split:
            splits[member.split].update(_size(member))
        else:
            left_out[member.reason] += 1
    rows = [
        (name, f"{size['videos']:,}", f"{size['sentences']:,}", duration(size["milliseconds"] / 1000))
        for name in _SPLIT_ORDER
        if (size := splits.get(name))
    ]
    lines = [table([("split", "videos", "sentences", "speech"), *rows], "<>>>")] if rows else []
    if left_out:
        lines.append(f"Left out of the dataset: {counted(left_out.total(), 'video')} ({listed(left_out)}).")
    return "\n".join(lines + ([f"The dataset is in {workdir.dataset}."] if rows else []))


def reminder(context: Context) -> str:
    command = next_command(survey(context))
    return (
        f"\nEarlier stages are not up to date, and it lacks their results. Next: how2 {command}"
        if command
        else ""
    )


def closing(workdir: Workdir, idle: bool) -> str:
    if idle:
        return f"\nNothing to do: {workdir.root} is up to date."
    lines = ["", of_dataset(workdir)]
    rejected = Counter(row.reason for row in workdir.alignments.skim(_Verdict) if not row.keep)
    if rejected:
        lines.append(
            f"Rejected by the aligner: {counted(rejected.total(), 'sentence')} ({listed(rejected)})."
        )
    failures = list(workdir.failures)
    lines += [line[2].upper() + line[3:] for line in _by_reason(failures, examples=False)]
    if failures or rejected:
        lines.append(f"Every reason in full is in {workdir.failures.path.parent}, and in `how2 report`.")
    return "\n".join(lines)


def listed(reasons: Mapping[Any, int]) -> str:
    return ", ".join(f"{reason} {number:,}" for reason, number in Counter(reasons).most_common())


def _size(member: Member) -> dict[str, int]:
    return {"videos": 1, "sentences": len(member.sentences), "milliseconds": round(member.seconds * 1000)}


def _by_reason(failures: Iterable[Failure], examples: bool) -> list[str]:
    groups: dict[tuple[bool, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[not failure.set_aside, failure.reason].append(failure)
    lines = []
    for (flagged, reason), group in sorted(groups.items()):
        shown = sorted(group, key=lambda failure: failure.video_id)[:_EXAMPLES_PER_REASON]
        heading = f"  {'flagged' if flagged else 'set aside'}, {reason}: {counted(len(group), 'video')}"
        if examples:
            lines += [heading, *(f"    {failure.video_id}: {failure.detail}" for failure in shown)]
        else:
            more = ", ..." if len(group) > len(shown) else ""
            lines.append(f"{heading} ({', '.join(failure.video_id for failure in shown)}{more})")
    return lines
