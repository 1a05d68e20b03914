"""What a command says when a stage, or the whole run, is over."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, field

from how2.common.console import counted, disk_size, duration, first_few, listed, table
from how2.common.reasons import describe
from how2.processing.translation.tracks import ALL
from how2.records import SPLITS, Failure, Tally
from how2.runner.plan import StageStatus
from how2.runner.runner import Runner
from how2.workdir.folder import Workdir

_EXAMPLES_PER_REASON = 3


class _Verdict(Struct):
    keep: bool
    reason: str | None = None


class _Translated(Struct):
    translations: dict[str, str] = field(default_factory=dict)


def of_stage(runner: Runner, status: StageStatus) -> str:
    """Return what a stage has just done, and which videos it has set aside or flagged."""
    changes, failures = +runner.changes, list(runner.ledger.failures())
    done = [f"{counted(changes[what], 'video')} {what}" for what in sorted(changes)]
    if not changes and not runner.blocked:
        state = f"{counted(status.done, 'video')} up to date"
        done.append(f"nothing to do; {state if status.done or failures else runner.stage.nothing_to_do}")
    lines = [f"{status.name}: {', '.join(done)}."] if done else []
    lines += [
        f"{status.name}: {counted(n, 'video')} left waiting. {why}" for why, n in runner.blocked.items()
    ]
    return "\n".join(lines + [f"  {line}" for line in _by_reason(failures, in_detail=bool(changes))])


def of_dataset(workdir: Workdir) -> str:
    """Return a table of the splits' sizes, and the count of the videos that were left out."""
    sizes: dict[str, Tally] = defaultdict(Tally)
    without_sound = 0.0
    left_out: Counter[str | None] = Counter()
    with_clips = workdir.clips.blocks()
    for member in workdir.members:
        if not member.split:
            left_out[member.reason] += 1
        elif member.video_id in with_clips:
            sizes[member.split].add(1, len(member.sentences), member.seconds)
        else:
            sizes[member.split].add(1, len(member.sentences))
            without_sound += member.seconds
    rows = [
        (name, f"{size.videos:,}", f"{size.sentences:,}", duration(size.seconds) if size.seconds else "none")
        for name in SPLITS
        if (size := sizes.get(name))
    ]
    lines = [table([("split", "videos", "sentences", "speech"), *rows], "<>>>")] if rows else []
    if without_sound:
        lines.append(f"Sentences that span {duration(without_sound)} have times, but no sound.")
    if left_out:
        lines.append(f"Left out of the dataset: {counted(left_out.total(), 'video')} ({listed(left_out)}).")
    return "\n".join(lines + ([f"The dataset is in {workdir.dataset}."] if rows else []))


def of_run(workdir: Workdir, idle: bool) -> str:
    """Return the last words of `how2 run`: the dataset's size, and all that was left out of it."""
    if idle:
        return f"\nNothing to do: {workdir.root} is up to date."
    lines = ["", of_dataset(workdir)]
    if rejected := Counter(row.reason for row in workdir.alignments.skim(_Verdict) if not row.keep):
        lines.append(
            f"Rejected by the aligner: {counted(rejected.total(), 'sentence')} ({listed(rejected)})."
        )
    failures = list(workdir.failures)
    lines += [line[0].upper() + line[1:] for line in _by_reason(failures, in_detail=False)]
    if failures or rejected:
        lines.append(f"Every reason in full is in {workdir.failures.path.parent}, and in `how2 report`.")
    return "\n".join(lines)


def of_translations(workdir: Workdir, wanted: Sequence[str]) -> str:
    """Return how many sentences got a translation from subtitles, in each language that was asked for."""
    counts = Counter(dict.fromkeys((code for code in wanted if code != ALL), 0))
    counts.update(code for row in workdir.sentences.skim(_Translated) for code in row.translations)
    return f"Sentences with a translation from subtitles: {listed(counts) or 'none'}."


def of_held(sizes: Mapping[str, int]) -> str:
    """Return what to say of the videos whose results are held, given the bytes of each one's files."""
    if not sizes:
        return ""
    shown = first_few(list(sizes), _EXAMPLES_PER_REASON)
    videos, size = counted(len(sizes), "video"), disk_size(sum(sizes.values()))
    return (
        f"Held, and left out of the dataset: {size} made from {videos} ({shown}) whose files are missing. "
        "Bring them back and run again, or delete it with `how2 clean`."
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
