"""how2 report"""

from contextlib import nullcontext
from pathlib import Path

import click

from how2.cli.options import workdir_option
from how2.workdir.folder import Workdir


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

    # A run in which every download failed has a story to tell too.
    if not workdir.failures.blocks():
        workdir.require(workdir.videos, "fetch")
    out = (out or workdir.root / "report").expanduser().resolve()
    page = out if out.suffix.lower() in (".html", ".htm") else out / "index.html"
    with workdir.locked() if page.is_relative_to(workdir.root) else nullcontext():
        write_report(workdir, page)
    click.echo(page)
