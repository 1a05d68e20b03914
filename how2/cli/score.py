"""The command `how2 score`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("metric", type=click.Choice(["wer", "bleu", "rouge-l"], case_sensitive=False))
@click.option("--ref", type=_FILE, required=True, help="The references.")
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
    metric: str, ref: Path, hyp: Path, form: str | None, partial: bool, normalise: bool, as_json: bool
) -> None:
    """Score hypotheses against references, with a confidence interval."""
    from how2.common.console import say
    from how2.processing.text.normalise import normalise as normalised
    from how2.tools.scoring.pairing import read_pairs
    from how2.tools.scoring.scores import score_texts

    pairs = read_pairs(ref, hyp, form, partial)
    say(pairs.note)
    references, hypotheses = pairs.references, pairs.hypotheses
    if normalise:
        references, hypotheses = list(map(normalised, references)), list(map(normalised, hypotheses))
    elif " ".join(references).islower() != " ".join(hypotheses).islower():
        say("Only one file is all in lower case. Case and punctuation count unless you pass `--normalise`.")
    result = score_texts(metric, references, hypotheses, pairs.videos)
    fields = asdict(result)
    details = fields.pop("details")
    click.echo(json.dumps(fields | details) if as_json else result)
