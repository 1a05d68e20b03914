"""Train every baseline that a corpus allows, over several seeds, and compare it with the paper's Table 2."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev

from how2.common.console import table
from how2.common.errors import How2Error
from how2.tools.baselines.examples import MissingData, select
from how2.tools.baselines.experiments import TrainOptions, choose_hparams, decode_run, train_run
from how2.tools.baselines.runs import Run
from how2.tools.baselines.tasks import TASKS, BaselineTask
from how2.tools.scoring.scores import METRICS
from how2.workdir.folder import Workdir


@dataclass
class BaselineResult:
    """One baseline's scores, in percent, beside the paper's."""

    task: str
    multimodal: bool
    metric: str
    published: float
    # One score per seed, and their mean.
    scores: list[float] = field(default_factory=list)
    mean: float | None = None
    examples: int = 0
    train_split: str = "train"
    machine_text: bool = False
    # What the corpus would need for this baseline.
    lacking: str | None = None

    @property
    def title(self) -> str:
        return TASKS[self.task].title(self.multimodal)


def compare(
    workdir: Workdir, tasks: Sequence[BaselineTask], seeds: int, split: str, options: TrainOptions
) -> list[BaselineResult]:
    """Train and score each task's plain and multimodal model, with the seeds 1 to `seeds`."""
    firsts = [Run(workdir, task, multimodal, 1) for task in tasks for multimodal in (False, True)]
    results = [_check_corpus(run, seeds, split, options) for run in firsts]
    if all(result.lacking for result in results):
        reasons = "".join(f"\n  {each.title}: no {each.lacking}" for each in results if not each.multimodal)
        raise How2Error(
            f"This corpus allows no baseline to be trained and then scored on {split}.{reasons}\n"
            "See also `--train-split`, `--split` and `--machine-text`."
        )
    for result in (result for result in results if not result.lacking):
        for seed in range(1, seeds + 1):
            run = Run(workdir, TASKS[result.task], result.multimodal, seed)
            train_run(run, options)
            result.scores.append(decode_run(run, split, options.device).score)
        result.mean = fmean(result.scores)
    return results


def render(results: Sequence[BaselineResult], split: str) -> str:
    """Return the results as a text table."""
    rows: list[Sequence[object]] = [("Model", "Metric", "Paper", "Mean", "SD", "Examples", "Seeds")]
    for result in results:
        cells = ["-", "-", "-", f"no {result.lacking}"]
        if result.scores:
            deviation = f"{stdev(result.scores):.1f}" if len(result.scores) > 1 else "-"
            seeds = " ".join(f"{score:.1f}" for score in result.scores)
            cells = [f"{result.mean:.1f}", deviation, f"{result.examples:,}", seeds]
        rows.append([result.title, METRICS[result.metric].label, result.published, *cells])
    note = f"Paper: Table 2, on all of How2's test set. The rest: this corpus's {split} split."
    for result in results:
        if result.scores and (result.train_split != "train" or result.machine_text):
            allowed = ", with machine text allowed" if result.machine_text else ""
            note += f"\n{result.title}: trained on the {result.train_split} split{allowed}."
    return f"{table(rows, '<<>>>><')}\n\n{note}"


def _check_corpus(run: Run, seeds: int, split: str, options: TrainOptions) -> BaselineResult:
    """Return a result without scores, which says whether the corpus allows the baseline."""
    result = BaselineResult(
        run.task.name, run.multimodal, run.task.metric, run.task.published[run.multimodal]
    )
    hparams, *others = {choose_hparams(replace(run, seed=seed), options) for seed in range(1, seeds + 1)}
    if others:
        raise How2Error(
            f"The seeds of {result.title} have different settings, so their mean would mislead. "
            "Name one config for all with `-c`."
        )
    if hparams.train_split != "train" and hparams.trains_on(split):
        raise How2Error(
            f"{result.title} would be trained and scored on {split}. Name another with `--split`."
        )
    result.train_split, result.machine_text = hparams.train_split, hparams.machine_text
    try:
        visual_model = select(run, hparams, hparams.train_split, training=True).visual_model
        result.examples = len(select(run, hparams, split, visual_model).examples)
    except MissingData as missing:
        result.lacking = missing.what
    return result
