"""The command `how2 export`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from how2.cli.options import workdir_option
from how2.tools.export import FORMATS
from how2.workdir.folder import Workdir


def _names(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Return the names in a flag that may be repeated, or hold several."""
    return [name for value in values for name in value.replace(",", " ").split()]


@click.command()
@click.argument("format_name", metavar="FORMAT", type=click.Choice(FORMATS, case_sensitive=False))
@workdir_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder, or that of an earlier export. [default: WORKDIR/exports/FORMAT]",
)
@click.option("--where", metavar="EXPR", help='Only the sentences that pass, as in "duration < 6".')
@click.option("--split", "splits", multiple=True, callback=_names, metavar="S", help="Only these splits.")
@click.option(
    "--columns", multiple=True, callback=_names, metavar="A,B", help="Only these, such as audio,text."
)
@click.option("--own-text", is_flag=True, help="Put corrections, post-edits and machine text into a recipe.")
@click.option(
    "--to", metavar="CODE", help="The translation for ESPnet, or none.  [default: pt, or the only one]"
)
@click.option(
    "--embeddings", is_flag=True, help="With rttm, add the voices' embeddings, which identify people."
)
@click.option(
    "--loudness",
    type=click.FloatRange(-50, -5),
    metavar="LUFS",
    help="Scale each clip of ljspeech or libritts to this, such as -23.",
)
@click.option(
    "--spm-model",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="For avsr: Auto-AVSR's unigram5000.model.  [default: one trained on the corpus]",
)
def export(format_name: str, workdir: Workdir, out: Path | None, **options: Any) -> None:
    """Write the assembled corpus for another toolkit, with a dataset card.

    The folder's path is printed. FORMAT is one of:

    \b
      lhotse       recordings, supervisions and cuts
      huggingface  Parquet with audio, video and features inside
      webdataset   tar shards with audio, video and features inside
      nemo         speech manifests
      textgrid     a Praat TextGrid per video
      ctm          a line per word, with its times
      rttm         a line per speaker turn
      vtt, srt     subtitles per video and language, timed by the aligner
      espnet       what ESPnet's How2 recipe reads
      ljspeech     one voice's clips and texts, for speech synthesis
      libritts     the same for many voices
      avsr         mouths, sound and labels, as Auto-AVSR reads them
      recipe       times and checksums, from which others rebuild the corpus
    """
    from how2.tools.export.exporter import export_corpus
    from how2.tools.export.format import ExportRequest

    owners = {"own_text": "recipe", "to": "espnet", "embeddings": "rttm", "spm_model": "avsr"}
    for name, owner in owners.items():
        if options[name] and format_name != owner:
            raise click.UsageError(f"--{name.replace('_', '-')} is only for `how2 export {owner}`.")
    if options["loudness"] and format_name not in ("ljspeech", "libritts"):
        raise click.UsageError("--loudness is only for `how2 export ljspeech` and `libritts`.")
    workdir.require(workdir.members, "assemble")
    out = (out or workdir.root / "exports" / format_name).expanduser().resolve()
    # An export to another place does not lock the work folder, which may be read-only.
    with workdir.locked() if out.is_relative_to(workdir.root) else nullcontext():
        export_corpus(format_name, ExportRequest(workdir, out, **options))
    click.echo(out)
