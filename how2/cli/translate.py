"""The command `how2 translate`, with its steps `draft`, `tasks` and `collect`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from how2.cli.options import workdir_option
from how2.common.console import counted, say
from how2.workdir.folder import Workdir

if TYPE_CHECKING:
    from how2.tools.translation.store import Store

_FILE = click.Path(path_type=Path, dir_okay=False)

_language_option = click.option(
    "--to", "language", metavar="CODE", help="The target language.  [default: the one in use, at first pt]"
)


@click.group()
def translate() -> None:
    """Translate the corpus by post-editing: draft, then tasks, then collect."""


@translate.command()
@workdir_option
@_language_option
@click.option(
    "--model", metavar="NAME", help="A hub model or a folder.  [default: OPUS-MT, English to Portuguese]"
)
@click.option("--from", "file", type=_FILE, help="Take the drafts from a file instead of a model.")
@click.option("--force", is_flag=True, help="Have the model replace earlier drafts.")
@click.option(
    "--device", default="auto", show_default=True, metavar="NAME", help="auto, cpu, cuda or cuda:N."
)
def draft(
    workdir: Workdir, language: str | None, model: str | None, file: Path | None, force: bool, device: str
) -> None:
    """Make machine translations for workers to edit."""
    from how2.tools.translation.drafts import draft_from_file, draft_with_model
    from how2.tools.translation.store import read_backlog

    if model and file:
        raise click.UsageError("Give --model or --from, not both.")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise click.UsageError("--device is auto, cpu, cuda or cuda:N.")
    with _opened(workdir, language) as store:
        backlog = read_backlog(store)
        if not backlog.clips:
            _say_finished(store)
            return
        if file:
            made = draft_from_file(store, backlog, file)
        else:
            made = draft_with_model(store, backlog, model, device, force)
    if made:
        say(f"Drafted {counted(made, 'sentence')} in '{store.language}'. Next: `how2 translate tasks`.")


@translate.command()
@workdir_option
@_language_option
@click.option("--out", type=_FILE, help="The CSV to write.  [default: WORKDIR/exports/tasks/CODE.csv]")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N waiting sentences.")
@click.option(
    "--clip-url", metavar="URL", help="Where you serve clips/, so that clips are written as URL/clips/..."
)
def tasks(
    workdir: Workdir, language: str | None, out: Path | None, limit: int | None, clip_url: str | None
) -> None:
    """Write the sentences that wait as a CSV for a crowd platform."""
    from how2.tools.translation.store import read_backlog
    from how2.tools.translation.tasks import write_tasks

    with _opened(workdir, language) as store:
        backlog = read_backlog(store)
        if not backlog.clips:
            _say_finished(store)
            return
        path = out or workdir.root / "exports" / "tasks" / f"{store.language}.csv"
        batch = write_tasks(store, backlog, path, limit, clip_url)
    if batch.without_draft:
        say(f"Left out {counted(batch.without_draft, 'sentence')} without a draft.")
    if batch.without_clip:
        say(f"No clip for {counted(batch.without_clip, 'task')}: no media, or `how2 cut` has not run.")
    planted = sum(task.planted is not None for task in batch.tasks)
    say(
        f"Wrote {counted(len(batch.tasks), 'task')}, {planted:,} with a planted word. Have the columns "
        "`translation` and `worker` filled in, then run `how2 translate collect FILE`."
    )
    click.echo(path)


@translate.command()
@click.argument("files", metavar="FILE...", type=_FILE, nargs=-1, required=True)
@workdir_option
@_language_option
def collect(files: tuple[Path, ...], workdir: Workdir, language: str | None) -> None:
    """Check the returned CSV files and keep the good work."""
    from how2.tools.translation.collecting import collect_files
    from how2.tools.translation.store import read_backlog

    with _opened(workdir, language) as store:
        result = collect_files(store, files)
        waiting = len(read_backlog(store).clips)
    for name, worker in result.banned.items():
        click.echo(f"Banned {name}, who left {worker.failed[0].planted!r} in task {worker.failed[0].id}.")
    for verdict, count in sorted(result.verdicts.items()):
        click.echo(f"{counted(count, 'answer')} {verdict}.")
    if result.withdrawn:
        click.echo(
            f"{counted(result.withdrawn, 'earlier answer')} withdrawn: the worker is banned or rejected."
        )
    if not result.verdicts:
        say("Nothing new: these answers were collected before.")
    if waiting:
        say(f"{counted(waiting, 'sentence')} to go: `how2 translate tasks` lists them.")
    say("`how2 assemble` puts the accepted text into the dataset, and `how2 run` into the features.")


@contextmanager
def _opened(workdir: Workdir, language: str | None) -> Iterator["Store"]:
    from how2.processing.translation.review import mend_translations
    from how2.tools.translation.store import Store

    workdir.require(workdir.sentences, "segment")
    with workdir.locked():
        mend_translations(workdir)
        yield Store(workdir, language)


def _say_finished(store: "Store") -> None:
    say(f"Nothing to do: every sentence has a '{store.language}' translation by a person.")
