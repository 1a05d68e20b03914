"""The commands that look at a work folder: `status`, `stats`, `verify`, `report` and `clean`."""

import json
import os
import shlex
from contextlib import nullcontext
from pathlib import Path
from tempfile import mkdtemp

import click
import msgspec

from how2.cli.options import confirm_deletion, expect_many_records, workdir_option, yes_option
from how2.common.console import disk_size, first_few, listed, say, table
from how2.common.errors import How2Error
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
    from how2.pipeline.summary import held_kinds, of_held, of_older
    from how2.tools.export_log import outdated_exports

    expect_many_records()
    stages = open_stages(workdir)
    statuses, held = stage_statuses(stages), held_kinds(stages)
    command = next_command(statuses) or next((command_of(each) for each in statuses if each.retryable), None)
    outdated = {str(workdir.resolve(each.path)): each.format for each in outdated_exports(workdir)}
    is_new = not (workdir.settings.exists() or workdir.videos.exists())
    line = f"how2 {'run SOURCE' if is_new else command or 'report'} -w {shlex.quote(str(workdir.root))}"
    if as_json:
        found = {
            "stages": [vars(each) for each in statuses],
            "held": sorted({video for each in held.values() for video in each.videos}),
            "held_bytes": {kind: each.size for kind, each in held.items()},
            "out_of_date": list(outdated),
            "next": line,
        }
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
    notes += filter(None, [of_older(statuses), of_held(held)])
    notes += [f"Out of date: {path} ({kind}). Write it again." for path, kind in outdated.items()]
    click.echo("\n".join([table(rows, "<>>><"), "", *notes, f"Next: {line}"]))


@click.command()
@workdir_option
@click.option("--where", metavar="EXPR", help='Show what a condition such as "duration < 6" would keep.')
@_json_option
def stats(workdir: Workdir, where: str | None, as_json: bool) -> None:
    """Show the size of each split, the spread of each column, and what takes the disk."""
    from how2.tools.stats import as_text, measure

    expect_many_records()
    workdir.require(workdir.members, "assemble")
    found = measure(workdir, where)
    click.echo(msgspec.json.format(msgspec.json.encode(found)) if as_json else as_text(found))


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
@yes_option
def clean(workdir: Workdir, yes: bool) -> None:
    """Delete the results that are no longer in use, after listing them by kind.

    Downloads, exclusions, corrections and post-edits are never deleted.
    """
    from how2.pipeline.config import open_stages
    from how2.pipeline.status import stage_statuses
    from how2.pipeline.summary import held_kinds
    from how2.runner.held import Held
    from how2.runner.stage import Stage

    workdir.require(workdir.videos, "fetch")
    with workdir.locked():
        stages = open_stages(workdir)
        if not (held := held_kinds(stages)):
            say("Nothing to delete: every result is in use.")
            return
        stores = [Held(stage) for stage in stages if isinstance(stage, Stage)]
        is_behind = workdir.has_dataset() and not stage_statuses(stages)[-1].started
        if is_behind and any(store.in_place(video) for store in stores for video in store.videos):
            raise How2Error("The dataset is out of date, and may name held files. Run `how2 run` first.")
        rows = [
            (kind, disk_size(each.size), f"{len(each.videos):,}", first_few(sorted(each.videos), 5))
            for kind, each in held.items()
        ]
        click.echo(table([("held", "size", "videos", ""), *rows], "<>><"))
        click.echo(f"In all: {disk_size(sum(each.size for each in held.values()))}.")
        if yes or confirm_deletion("clean"):
            for store in stores:
                store.delete()
            say("Deleted. Exports and the report stay as they are: `how2 remove` takes a video out of those.")
