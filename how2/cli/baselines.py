"""The commands `how2 train`, `how2 decode` and `how2 baselines`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from how2.cli.options import device_option, workdir_option
from how2.tools.baselines.tasks import TASKS
from how2.workdir.folder import Workdir

_TASK = click.Choice(list(TASKS), case_sensitive=False)
_SEED = click.IntRange(0, 2**32 - 1)

_multimodal_option = click.option("--multimodal", is_flag=True, help="The model that also sees the video.")
_seed_option = click.option(
    "--seed", type=_SEED, default=1, show_default=True, help="Each seed is its own run."
)
_split_option = click.option(
    "--split", default="test", show_default=True, help="The split to decode and score."
)


def _training_options(command: Any) -> Any:
    """Add a flag for each field of `TrainOptions`."""
    config = "`paper`, `small` or your own file.  [default: as before, else paper]"
    split = "The split to train on.  [default: as before, else train]"
    machine = "Also train on the text that --transcribe wrote.  [default: as before, else no]"
    for option in (
        click.option("--machine-text/--no-machine-text", default=None, help=machine),
        click.option("--train-split", metavar="NAME", help=split),
        click.option("--force", is_flag=True, help="Discard earlier training and start again."),
        device_option,
        click.option("--epochs", type=click.IntRange(min=1), help="Stop after this epoch at the latest."),
        click.option("-c", "--config", metavar="FILE", help=config),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("task", type=_TASK)
@_multimodal_option
@workdir_option
@_seed_option
@_training_options
def train(task: str, multimodal: bool, workdir: Workdir, seed: int, **options: Any) -> None:
    """Train one of the paper's baselines, or go on training it.

    The tasks are speech recognition (asr), machine translation (mt), speech translation (stt) and
    summarisation (sum).
    """
    from how2.tools.baselines.experiments import TrainOptions, train_run
    from how2.tools.baselines.runs import Run

    run = Run(workdir, TASKS[task], multimodal, seed)
    train_run(run, TrainOptions(**options))
    click.echo(run.best)


@click.command()
@click.argument("task", type=_TASK)
@_multimodal_option
@workdir_option
@_seed_option
@_split_option
@click.option("--beam", type=click.IntRange(1, 100), help="The beam's size.  [default: the config's, 10]")
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), help="Where to write the hypotheses.")
@device_option
def decode(task: str, multimodal: bool, workdir: Workdir, seed: int, **options: Any) -> None:
    """Decode a split with a trained baseline, and score it."""
    from how2.tools.baselines.experiments import decode_run
    from how2.tools.baselines.runs import Run

    click.echo(decode_run(Run(workdir, TASKS[task], multimodal, seed), **options))


@click.command()
@click.argument("tasks", type=_TASK, nargs=-1)
@workdir_option
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True, help="Runs per model.")
@_split_option
@_training_options
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def baselines(
    tasks: tuple[str, ...], workdir: Workdir, seeds: int, split: str, as_json: bool, **options: Any
) -> None:
    """Train and score every baseline that the corpus allows, beside the paper's results."""
    from how2.tools.baselines.comparison import compare, render
    from how2.tools.baselines.experiments import TrainOptions

    chosen = [task for name, task in TASKS.items() if name in tasks or not tasks]
    results = compare(workdir, chosen, seeds, split, TrainOptions(**options))
    click.echo(json.dumps([asdict(result) for result in results]) if as_json else render(results, split))
