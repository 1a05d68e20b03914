"""The commands that look at a work folder: `status`, `verify`, `report` and `clean`."""

import json
import os
import shlex
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import mkdtemp

import click
import msgspec

from how2.cli.options import expect_many_records, workdir_option
from how2.common.console import counted, disk_size, listed, say, table
from how2.common.reasons import describe
from how2.workdir.folder import Workdir

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@workdir_option
@_json_option
def status(workdir: Workdir, as_json: bool) -> None:
    """Show what each stage has done, and what to type next."""
    from how2.pipeline.config import open_stages
    from how2.pipeline.status import command_of, next_command, stage_statuses
    from how2.pipeline.summary import of_held
    from how2.runner.held import held_videos

    expect_many_records()
    stages = open_stages(workdir)
    statuses, held = stage_statuses(stages), held_videos(stages)
    command = next_command(statuses) or next((command_of(each) for each in statuses if each.retryable), None)
    is_new = not (workdir.settings.exists() or workdir.videos.exists())
    line = f"how2 {'run SOURCE' if is_new else command or 'report'} -w {shlex.quote(str(workdir.root))}"
    if as_json:
        found = {"stages": [vars(each) for each in statuses], "held": list(held), "next": line}
        click.echo(json.dumps(found, indent=2))
        return
    rows = [("stage", "done", "waiting", "set aside", "")]
    for each in statuses:
        flagged = f"flagged: {listed(each.flagged)}" if each.flagged else ""
        reasons = "; ".join(filter(None, [listed(each.set_aside), flagged]))
        name = each.name if each.name == each.command else f"{each.command}: {each.name}"
        rows.append(
            (name, f"{each.done:,}", f"{each.waiting:,}", f"{sum(each.set_aside.values()):,}", reasons)
        )
    met = {reason: describe(reason) for each in statuses for reason in (*each.set_aside, *each.flagged)}
    notes = [f"{reason}: {each.explanation}. {each.remedy}".rstrip() for reason, each in met.items()]
    notes += [f"{each.name}: {each.obstacle}" for each in statuses if each.obstacle]
    notes += [of_held(held)] if held else []
    click.echo("\n".join([table(rows, "<>>><"), "", *notes, f"Next: {line}"]))


@click.command()
@workdir_option
@_json_option
def verify(workdir: Workdir, as_json: bool) -> None:
    """Check every file, and account for what is held of How2 or of a recipe's corpus.

    The exit status is 1 if a file is damaged, or fails an official checksum that it should pass.
    """
    from how2.tools.verify.findings import as_text, examine

    workdir.require(workdir.videos, "fetch")
    writable = os.access(workdir.root, os.W_OK)
    # Files that a running stage is replacing would pass for damaged.
    with workdir.locked() if writable else nullcontext():
        findings = examine(workdir, (workdir.root if writable else Path(mkdtemp())) / "account")
    click.echo(msgspec.json.format(msgspec.json.encode(findings)) if as_json else as_text(findings))
    click.get_current_context().exit(0 if findings.ok else 1)


@click.command()
@workdir_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A folder for index.html, or the page's own name. [default: WORKDIR/report]",
)
def report(workdir: Workdir, out: Path | None) -> None:
    """Write a page on which to see, hear and check the corpus.

    It opens from disk, with no server or network. Its path is printed.
    """
    from how2.tools.report.build import write_report

    # The report also shows why every download failed.
    if not workdir.failures.blocks():
        workdir.require(workdir.videos, "fetch")
    out = (out or workdir.root / "report").expanduser().resolve()
    page = out if out.suffix.lower() in (".html", ".htm") else out / "index.html"
    with workdir.locked() if page.is_relative_to(workdir.root) else nullcontext():
        write_report(workdir, page)
    click.echo(page)


@click.command()
@workdir_option
@click.option("-y", "--yes", is_flag=True, help="Delete without asking.")
def clean(workdir: Workdir, yes: bool) -> None:
    """Delete what was made from videos that have gone, after saying what and how much.

    Downloads, exclusions, corrections and post-edits are never deleted.
    """
    from how2.pipeline.config import open_stages
    from how2.runner.held import delete_held, held_videos

    workdir.require(workdir.videos, "fetch")
    with workdir.locked():
        stages = open_stages(workdir)
        if not (held := held_videos(stages)):
            say("Nothing to delete: no video was missing at the last run.")
            return
        click.echo(
            table([("video", "files"), *((name, disk_size(size)) for name, size in held.items())], "<>")
        )
        what = f"the clips, features and alignments of {counted(len(held), 'video')}"
        click.echo(f"In all: {what}, {disk_size(sum(held.values()))}.")
        with suppress(click.Abort):
            if yes or click.confirm("Delete them?", err=True):
                delete_held(stages)
                say("Deleted.")
                return
        say("\nNothing was deleted. `how2 clean --yes` does not ask.")
