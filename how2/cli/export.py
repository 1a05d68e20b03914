"""The command `how2 export`."""

from contextlib import nullcontext
from pathlib import Path

import click

from how2.cli.options import workdir_option
from how2.tools.export import FORMATS
from how2.workdir.folder import Workdir


@click.command()
@click.argument("format_name", metavar="FORMAT", type=click.Choice(FORMATS, case_sensitive=False))
@workdir_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder, or that of an earlier export. [default: WORKDIR/exports/FORMAT]",
)
@click.option("--own-text", is_flag=True, help="Put corrections, post-edits and machine text into a recipe.")
@click.option(
    "--to", metavar="CODE", help="The translation for ESPnet, or none.  [default: pt, or the only one]"
)
def export(format_name: str, workdir: Workdir, out: Path | None, own_text: bool, to: str | None) -> None:
    """Write the assembled corpus for another toolkit, with a dataset card.

    The folder's path is printed. FORMAT is one of:

    \b
      lhotse       recordings, supervisions and cuts
      huggingface  Parquet with audio, video and features inside
      webdataset   tar shards with audio, video and features inside
      nemo         speech manifests
      textgrid     a Praat TextGrid per video
      ctm          a line per word, with its times
      vtt, srt     subtitles per video and language, timed by the aligner
      espnet       what ESPnet's How2 recipes read
      recipe       times and checksums, from which others rebuild the corpus
    """
    from how2.tools.export.exporter import export_corpus
    from how2.tools.export.format import Request

    for flag, value, owner in (("--own-text", own_text, "recipe"), ("--to", to, "espnet")):
        if value and format_name != owner:
            raise click.UsageError(f"{flag} is only for `how2 export {owner}`.")
    workdir.require(workdir.members, "assemble")
    out = (out or workdir.root / "exports" / format_name).expanduser().resolve()
    # An export to another place leaves the work folder alone, so that it may be read-only.
    with workdir.locked() if out.is_relative_to(workdir.root) else nullcontext():
        export_corpus(format_name, Request(workdir, out, own_text, to))
    click.echo(out)
