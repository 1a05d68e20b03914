"""The command `how2 score`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from how2.cli.options import workdir_option
from how2.workdir.folder import Workdir

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("metric", type=click.Choice(["wer", "bleu", "rouge-l"], case_sensitive=False))
@click.option("--ref", type=_FILE, help="The references.")
@click.option("--split", metavar="NAME", help="Take the references from this split of the corpus instead.")
@workdir_option
@click.option("--to", "language", metavar="CODE", help="With --split, for BLEU: the translation's language.")
@click.option("--hyp", type=_FILE, required=True, help="The hypotheses.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["plain", "id", "sclite"], case_sensitive=False),
    help="Both files' form: `words`, `id words` or `words (id)`.  [default: found for each file]",
)
@click.option("--partial", is_flag=True, help="Score only the ids that are in both files.")
@click.option(
    "--normalise", is_flag=True, help="Lower-case and drop punctuation, as the paper's WER and BLEU do."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def score(
    metric: str,
    ref: Path | None,
    split: str | None,
    workdir: Workdir,
    language: str | None,
    hyp: Path,
    form: str | None,
    partial: bool,
    normalise: bool,
    as_json: bool,
) -> None:
    """Score hypotheses against a file of references or a corpus's split, with a confidence interval."""
    from how2.common.console import say
    from how2.processing.text.language import foreign_language
    from how2.processing.text.normalise import normalise as normalised
    from how2.tools.scoring.pairing import pair_with_split, read_pairs
    from how2.tools.scoring.references import split_references
    from how2.tools.scoring.scores import score_texts

    if language and not (split and metric == "bleu"):
        raise click.UsageError("--to is for `how2 score bleu --split NAME`.")
    if ref and not split:
        pairs = read_pairs(ref, hyp, form, partial)
    elif split and not ref:
        held = split_references(workdir, split, metric, language)
        pairs, language = pair_with_split(held, hyp, form, partial), held.language
        if held.published:
            say("The references are the How2 release's, so the hypotheses are normalised as they are.")
            normalise = True
    else:
        raise click.UsageError("Name the references with either --ref FILE or --split NAME.")
    say(pairs.note)
    references, hypotheses = pairs.references, pairs.hypotheses
    if normalise:
        # A file does not say its language, which decides the lower case of `I`.
        language = language or foreign_language(" ".join(references), "en") or "en"
        references = [normalised(text, language=language) for text in references]
        hypotheses = [normalised(text, language=language) for text in hypotheses]
    elif " ".join(references).islower() != " ".join(hypotheses).islower():
        say("Only one file is all in lower case. Case and punctuation count unless you pass `--normalise`.")
    result = score_texts(metric, references, hypotheses, pairs.videos)
    fields = asdict(result)
    details = fields.pop("details")
    click.echo(json.dumps(fields | details) if as_json else result)
