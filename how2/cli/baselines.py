"""The commands `how2 train`, `how2 decode` and `how2 baselines`."""

import json
import re
from pathlib import Path

import click

from how2.cli.options import workdir_option
from how2.tools.baselines.tasks import TASKS
from how2.workdir.folder import Workdir

_TASK = click.Choice(list(TASKS), case_sensitive=False)
_SEED = click.IntRange(0, 2**32 - 1)


def _checked_device(_context: click.Context, _parameter: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", value.lower()):
        raise click.BadParameter(f"{value} is not auto, cpu, cuda or cuda:N.")
    return value.lower()


task_argument = click.argument("task", type=_TASK)
multimodal_option = click.option("--multimodal", is_flag=True, help="The model that also sees the video.")
seed_option = click.option(
    "--seed", type=_SEED, default=1, show_default=True, help="Each seed is its own run."
)
split_option = click.option(
    "--split", default="test", show_default=True, help="The split to decode and score."
)
config_option = click.option(
    "-c",
    "--config",
    metavar="FILE",
    help="`paper`, `small` or your own file.  [default: as before, else paper]",
)
epochs_option = click.option(
    "--epochs", type=click.IntRange(min=1), help="Stop after this epoch at the latest."
)
force_option = click.option("--force", is_flag=True, help="Discard earlier training and start again.")
train_split_option = click.option(
    "--train-split", metavar="NAME", help="The split to train on.  [default: as before, else train]"
)
machine_text_option = click.option(
    "--machine-text/--no-machine-text",
    default=None,
    help="Also train on the text that --transcribe wrote.  [default: as before, else no]",
)
device_option = click.option(
    "--device", default="auto", show_default=True, callback=_checked_device, help="auto, cpu, cuda or cuda:N."
)


@click.command()
@task_argument
@multimodal_option
@workdir_option
@config_option
@seed_option
@epochs_option
@device_option
@force_option
@train_split_option
@machine_text_option
def train(
    task: str,
    multimodal: bool,
    workdir: Workdir,
    config: str | None,
    seed: int,
    epochs: int | None,
    device: str,
    force: bool,
    train_split: str | None,
    machine_text: bool | None,
) -> None:
    """Train one of the paper's baselines, or go on training it.

    The tasks are speech recognition (asr), machine translation (mt), speech translation (stt) and
    summarisation (sum).
    """
    from how2.tools.baselines.experiments import Options, train_run
    from how2.tools.baselines.runs import Run

    run = Run(workdir, TASKS[task], multimodal, seed)
    train_run(run, Options(config, epochs, device, force, train_split, machine_text))
    click.echo(run.best)


@click.command()
@task_argument
@multimodal_option
@workdir_option
@seed_option
@split_option
@click.option("--beam", type=click.IntRange(1, 100), help="The beam's size.  [default: the config's, 10]")
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), help="Where to write the hypotheses.")
@device_option
def decode(
    task: str,
    multimodal: bool,
    workdir: Workdir,
    seed: int,
    split: str,
    beam: int | None,
    out: Path | None,
    device: str,
) -> None:
    """Decode a split with a trained baseline, and score it."""
    from how2.tools.baselines.experiments import decode_run
    from how2.tools.baselines.runs import Run

    click.echo(decode_run(Run(workdir, TASKS[task], multimodal, seed), split, device, beam, out))


@click.command()
@click.argument("tasks", type=_TASK, nargs=-1)
@workdir_option
@config_option
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True, help="Runs per model.")
@split_option
@epochs_option
@device_option
@force_option
@train_split_option
@machine_text_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def baselines(
    tasks: tuple[str, ...],
    workdir: Workdir,
    config: str | None,
    seeds: int,
    split: str,
    epochs: int | None,
    device: str,
    force: bool,
    train_split: str | None,
    machine_text: bool | None,
    as_json: bool,
) -> None:
    """Train and score every baseline that the corpus allows, beside the paper's results."""
    from dataclasses import asdict

    from how2.tools.baselines.comparison import compare, render
    from how2.tools.baselines.experiments import Options

    chosen = [task for name, task in TASKS.items() if name in tasks or not tasks]
    results = compare(
        workdir, chosen, seeds, split, Options(config, epochs, device, force, train_split, machine_text)
    )
    click.echo(json.dumps([asdict(result) for result in results]) if as_json else render(results, split))
