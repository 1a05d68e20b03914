"""All that `how2 verify` finds, as data and as text."""

from pathlib import Path

from msgspec import Struct

from how2.common.console import counted, first_few, table
from how2.pipeline.config import open_stages
from how2.pipeline.status import next_command, stage_statuses
from how2.processing.sources.official.release import Size
from how2.runner.plan import has_current_inputs
from how2.stages.assemble import Assemble
from how2.tools.verify.account import take_account
from how2.tools.verify.checksums import MISMATCH, Check, check_files
from how2.tools.verify.expected import read_expected
from how2.tools.verify.integrity import damage
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest

_FAULTS_SHOWN = 20


class Amount(Struct):
    """How much is held of one modality, in the units of the paper's Table 1."""

    videos: int
    sentences: int
    hours: float


class SplitFindings(Struct):
    """One split's size in the paper's Table 1 or in the recipe, and what is held of it."""

    table_1: Size
    held: dict[str, Amount]


class Findings(Struct):
    """The result of `how2 verify`, whose `--json` prints these fields."""

    ok: bool
    damage: list[str]
    # The command that has work waiting.
    next: str | None = None
    # The fields below are for the official How2, which has a `subset`, and for a recipe's corpus.
    subset: str | None = None
    splits: dict[str, SplitFindings] = {}
    checksums: list[Check] = []
    lists: str | None = None
    # The seconds that were added to the times of each trimmed or padded video.
    shifts: dict[str, float] = {}


def examine(workdir: Workdir, lists: Path) -> Findings:
    """Check a work folder. For a rebuilt corpus, also write what is present and missing into `lists`."""
    stages = open_stages(workdir)
    subset = stages[0].context.config.fetch.subset
    findings = Findings(False, damage(stages), subset=subset)
    try:
        findings.next = next_command(stage_statuses(stages))
        if expected := read_expected(workdir, stages[0].context.config):
            account = take_account(workdir, expected, lists)
            findings.lists, findings.shifts = str(lists), account.shifts
            for name, size in expected.sizes.items():
                held = account.held.get(name, {}).items()
                amounts = {
                    key: Amount(each.videos, each.sentences, round(each.seconds / 3600, 3))
                    for key, each in held
                }
                findings.splits[name] = SplitFindings(size, amounts)
            if expected.checksums:
                assembled = all(has_current_inputs(stage) for stage in stages if isinstance(stage, Assemble))
                findings.checksums = list(check_files(workdir, expected, account, assembled))
    except DamagedManifest as error:
        findings.damage = findings.damage or [str(error)]
    findings.ok = not findings.damage and all(check.state != MISMATCH for check in findings.checksums)
    return findings


def as_text(findings: Findings) -> str:
    """Return the findings as `how2 verify` prints them."""
    parts = [_holdings(findings)] if findings.splits else []
    if findings.checksums:
        rows = [(check.file, check.state, check.note) for check in findings.checksums]
        parts.append(
            table([("file", "official SHA-1" if findings.subset else "recipe's SHA-1", ""), *rows], "<<<")
        )
    if shifts := [f"{name} {seconds:+.2f} s" for name, seconds in findings.shifts.items()]:
        parts.append(f"Times were shifted to fit {counted(len(shifts), 'video')}: {first_few(shifts, 10)}")
    if findings.lists:
        parts.append(
            f"What is missing, to send to a colleague: {findings.lists}/missing.csv\n"
            f"The ids that are present, per modality: {findings.lists}/present/"
        )
    if findings.damage:
        more = ["... and more, which --json lists."] * (len(findings.damage) > _FAULTS_SHOWN)
        heading = f"Found {counted(len(findings.damage), 'fault')}:"
        parts.append("\n  ".join([heading, *findings.damage[:_FAULTS_SHOWN], *more]))
    else:
        parts.append("Every file is as how2 wrote it.")
    if findings.next:
        parts.append(f"The corpus is not up to date. Next: how2 {findings.next}")
    return "\n\n".join(parts)


def _holdings(findings: Findings) -> str:
    rows = [("split", "", "videos", "sentences", "hours", "")]
    for name, split in findings.splits.items():
        official = split.table_1
        sentences = f"{official.sentences:,}" if official.sentences else "-"
        note = (
            "" if split.held else "never published" if name == "held" and findings.subset else "not fetched"
        )
        rows.append(
            (
                name,
                "Table 1" if findings.subset else "recipe",
                f"{official.videos:,}",
                sentences,
                f"{official.hours:,.1f}",
                note,
            )
        )
        for modality, held in split.held.items():
            share = (
                held.sentences / official.sentences if official.sentences else held.videos / official.videos
            )
            # Rounded down, so that 100% means all.
            percent = f"{int(share * 1000) / 10:5.1f}%"
            rows.append(
                ("", modality, f"{held.videos:,}", f"{held.sentences:,}", f"{held.hours:,.1f}", percent)
            )
    return table(rows, "<<>>><")
