"""From a run's examples to its trained model: begin one, adapt the plain one, or take up a checkpoint."""

import torch

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.tools.baselines.batches import Batches, read_visual
from how2.tools.baselines.examples import Example
from how2.tools.baselines.model import Model, load_checkpoint
from how2.tools.baselines.recipe import Recipe
from how2.tools.baselines.runs import Run
from how2.tools.baselines.training import Trainer
from how2.tools.baselines.vocabulary import Vocabulary


def fit(
    run: Run, recipe: Recipe, train: list[Example], validation: list[Example], device: torch.device
) -> None:
    if run.best.exists() and run.metrics.exists() and not run.last.exists():
        say(f"{run.last} is gone, so training cannot go on. Keeping {run.best.name}; `--force` starts again.")
        return
    torch.manual_seed(run.seed)
    state = load_checkpoint(run.last) if run.last.exists() else None
    model = Model.restore(run.task, state) if state else _new_model(run, recipe, train)
    model.recipe = recipe
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    say(f"{parameters / 1e6:.2f}M parameters, on {device}.")

    batches = Batches(run.workdir, train, model)
    skipped = len(train) - len(batches.within(recipe.skip_over))
    unit = "frames" if run.task.listens else "tokens"
    if skipped == len(train):
        raise How2Error(f"Every example is longer than `skip_over`, {recipe.skip_over} {unit}.")
    if skipped:
        say(f"Leaving out {counted(skipped, 'example')} longer than {recipe.skip_over:,} {unit}.")

    trainer = Trainer(run, model, device)
    if state:
        trainer.resume(state)
    best = trainer.fit(batches, Batches(run.workdir, validation, model))
    epochs = len(trainer.history.epochs)
    say(f"Trained. Epoch {best.epoch} of {epochs} is the best: {trainer.metric.label} {best.val_score:.1f}.")


def _new_model(run: Run, recipe: Recipe, train: list[Example]) -> Model:
    task = run.task
    visual = read_visual(run.workdir.resolve(str(train[0].visual))).shape[-1] if run.multimodal else None
    if run.origin and visual:
        return Model.restore(task, load_checkpoint(run.origin.best)).adapted(recipe, visual)

    def learn(texts: list[str | None]) -> Vocabulary:
        return Vocabulary.learn([text for text in texts if text], recipe.vocabulary, task.summarises)

    source = None if task.listens else learn([example.text for example in train])
    return Model(task, recipe, source, learn([example.target for example in train]), visual)
