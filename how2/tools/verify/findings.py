"""All that `how2 verify` finds, as data and as text."""

from pathlib import Path

from msgspec import Struct

from how2.common.console import counted, first_few, table
from how2.pipeline.config import open_stages
from how2.pipeline.status import next_command, stage_statuses
from how2.pipeline.summary import of_older
from how2.processing.sources.official.release import Size
from how2.runner.corpus import has_current_inputs
from how2.stages.assemble import Assemble
from how2.tools.verify.account import Account
from how2.tools.verify.checksums import MISMATCH, Check, check_files
from how2.tools.verify.integrity import damage
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest

_FAULTS_SHOWN = 20


class HeldAmount(Struct):
    """How much is held of one modality, in the units of the paper's Table 1."""

    videos: int
    sentences: int
    hours: float
    # Of what the whole corpus has of this modality. None if that is nothing.
    share: float | None


class SplitFindings(Struct):
    """One split's size in the paper's Table 1 or in the recipe, and what is held of it."""

    table_1: Size
    held: dict[str, HeldAmount]


class Findings(Struct):
    """The result of `how2 verify`, whose `--json` prints these fields."""

    ok: bool
    damage: list[str]
    # The command that has work waiting.
    next: str | None = None
    # Which results an older version of how2 made, and how to renew them.
    older: str = ""
    # The fields below are for the official How2, which has a `subset`, and for a recipe's corpus.
    subset: str | None = None
    splits: dict[str, SplitFindings] = {}
    checksums: list[Check] = []
    lists: str | None = None
    # The seconds that were added to the times of each trimmed or padded video.
    shifts: dict[str, float] = {}
    # By video, the sentences that have no clip because its copy lacks them wholly or in part.
    absent: dict[str, list[str]] = {}


def examine(workdir: Workdir, lists: Path) -> Findings:
    """Check a work folder. For a rebuilt corpus, also write what is present and missing into `lists`."""
    stages = open_stages(workdir)
    settings = stages[0].context.config
    findings = Findings(False, damage(stages), subset=settings.fetch.subset)
    try:
        statuses = stage_statuses(stages)
        findings.next, findings.older = next_command(statuses), of_older(statuses)
        if settings.fetch.recipe and statuses[0].older:
            findings.older += " Until then, a copy that is not the recipe's own file may hold other sound."
        if settings.fetch.rebuilds:
            account = Account(workdir, settings)
            account.take(lists)
            findings.lists, findings.absent = str(lists), account.absent
            findings.shifts = {video.id: video.time_shift for video in workdir.videos if video.time_shift}
            findings.splits = {split: _of_split(account, split) for split in account.sizes}
            if account.checksums:
                assembled = all(has_current_inputs(stage) for stage in stages if isinstance(stage, Assemble))
                findings.checksums = list(check_files(workdir, account, assembled))
    except DamagedManifest as error:
        findings.damage = findings.damage or [str(error)]
    findings.ok = not findings.damage and all(check.state != MISMATCH for check in findings.checksums)
    return findings


def _of_split(account: Account, split: str) -> SplitFindings:
    """Return what is held of a split, as shares of its sentences, or of its videos if those are unknown."""
    size, amounts = account.sizes[split], {}
    for modality, held in account.held.get(split, {}).items():
        whole = account.expected(split, modality)
        share = held.videos / size.videos if whole is None else held.sentences / whole if whole else None
        amounts[modality] = HeldAmount(held.videos, held.sentences, round(held.seconds / 3600, 3), share)
    return SplitFindings(size, amounts)


def as_text(findings: Findings) -> str:
    """Return the findings as `how2 verify` prints them."""
    parts = [_holdings(findings)] if findings.splits else []
    if rows := [(check.file, check.state, check.note) for check in findings.checksums]:
        heading = "official SHA-1" if findings.subset else "recipe's SHA-1"
        parts.append(table([("file", heading, ""), *rows], "<<<"))
    if shifts := [f"{name} {seconds:+.2f} s" for name, seconds in findings.shifts.items()]:
        parts.append(f"Times were shifted to fit {counted(len(shifts), 'video')}: {first_few(shifts, 10)}")
    if absent := [name for names in findings.absent.values() for name in names]:
        what = f"{counted(len(absent), 'sentence')} that the copies have cut, muted or replaced"
        parts.append(f"No clip for {what}: {first_few(absent, 10)}")
    if findings.lists:
        parts.append(
            f"What is missing, to send to a colleague: {findings.lists}/missing.csv\n"
            f"The ids that are present, per modality: {findings.lists}/present/"
        )
    if findings.damage:
        more = ["... and more, which --json lists."] * (len(findings.damage) > _FAULTS_SHOWN)
        heading = f"Found {counted(len(findings.damage), 'fault')}:"
        parts.append("\n  ".join([heading, *findings.damage[:_FAULTS_SHOWN], *more]))
    elif findings.ok:
        parts.append("Every file is as how2 wrote it.")
    else:
        parts.append("The corpus fails a checksum that it should pass.")
    if findings.older:
        parts.append(findings.older)
    if findings.next:
        parts.append(f"The corpus is not up to date. Next: how2 {findings.next}")
    return "\n\n".join(parts)


def _holdings(findings: Findings) -> str:
    def figures(amount: Size | HeldAmount) -> tuple[str, str, str]:
        sentences = "-" if amount.sentences is None else f"{amount.sentences:,}"
        return f"{amount.videos:,}", sentences, f"{amount.hours:,.1f}"

    rows = [("split", "", "videos", "sentences", "hours", "")]
    for name, split in findings.splits.items():
        lack = "never published" if name == "held" and findings.subset else "not fetched"
        source = "Table 1" if findings.subset else "recipe"
        rows.append((name, source, *figures(split.table_1), "" if split.held else lack))
        for modality, held in split.held.items():
            # Rounded down, so that 100% means all.
            percent = "" if held.share is None else f"{int(held.share * 1000) / 10:5.1f}%"
            rows.append(("", modality, *figures(held), percent))
    return table(rows, "<<>>><")
