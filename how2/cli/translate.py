"""The command `how2 translate`, with its steps `draft`, `tasks` and `collect`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from how2.cli.options import device_option, workdir_option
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
@device_option
def draft(
    workdir: Workdir, language: str | None, model: str | None, file: Path | None, force: bool, device: str
) -> None:
    """Make machine translations for workers to edit."""
    from how2.tools.translation.drafts import draft_from_file, draft_with_model

    if model and file:
        raise click.UsageError("Give --model or --from, not both.")
    with _opened(workdir, language) as store:
        if not store.backlog.clips:
            _say_finished(store)
        elif file:
            draft_from_file(store, file)
        else:
            draft_with_model(store, model, device, force)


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
    from how2.tools.translation.tasks import write_tasks

    with _opened(workdir, language) as store:
        if not store.backlog.clips:
            _say_finished(store)
            return
        path = out or workdir.root / "exports" / "tasks" / f"{store.language}.csv"
        write_tasks(store, path, limit, clip_url)
    click.echo(path)


@translate.command()
@click.argument("files", metavar="FILE...", type=_FILE, nargs=-1, required=True)
@workdir_option
@_language_option
def collect(files: tuple[Path, ...], workdir: Workdir, language: str | None) -> None:
    """Check the returned CSV files and keep the good work."""
    from how2.tools.translation.collecting import collect_files

    with _opened(workdir, language) as store:
        for line in collect_files(store, files):
            click.echo(line)
        waiting = len(store.backlog.clips)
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
