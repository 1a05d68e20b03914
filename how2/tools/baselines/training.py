"""Train a model. All randomness follows from the seed, epoch and step, so a resumed run is exact."""

import math
import time
from typing import Any

import msgspec
import numpy as np
import torch

from how2.common.console import counted, progress, say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.tools.baselines.batches import Batches, read_visual
from how2.tools.baselines.examples import Example
from how2.tools.baselines.model import Model, load_checkpoint, save_checkpoint
from how2.tools.baselines.network import Batch
from how2.tools.baselines.recipe import Recipe
from how2.tools.baselines.runs import Epoch, History, Run
from how2.tools.baselines.search import hypotheses, loss_per_token
from how2.tools.baselines.vocabulary import Vocabulary
from how2.tools.scoring.metrics import METRICS
from how2.workdir.manifest import encode


def fit(
    run: Run, recipe: Recipe, train: list[Example], validation: list[Example], device: torch.device
) -> None:
    """Train a run's model, starting from its last checkpoint, from the plain model or from scratch."""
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
    unit = "frames" if run.task.reads_speech else "tokens"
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
    if run.plain_run and visual:
        return Model.restore(task, load_checkpoint(run.plain_run.best)).adapted(recipe, visual)

    def learn(texts: list[str | None]) -> Vocabulary:
        return Vocabulary.learn([text for text in texts if text], recipe.vocabulary, task.summarises)

    source = None if task.reads_speech else learn([example.text for example in train])
    return Model(task, recipe, source, learn([example.target for example in train]), visual)


class Trainer:
    """The training loop of one run, with its optimiser, validation and checkpoints."""

    def __init__(self, run: Run, model: Model, device: torch.device) -> None:
        self.run, self.model, self.recipe, self.device = run, model, model.recipe, device
        self.metric = METRICS[run.task.metric]
        self.network = model.network.to(device)
        if self.recipe.freeze and self.network.encoder.shift:
            self.network.requires_grad_(False)
            self.network.encoder.shift.requires_grad_(True)
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.recipe.learning_rate)
        # cuDNN's recurrent layers run in float16 under autocast, whose small gradients need scaling.
        self.scaler = torch.GradScaler(device.type, enabled=device.type == "cuda")
        self.history = History()
        self._saved = time.monotonic()

    def resume(self, state: dict[str, Any]) -> None:
        """Restore the optimiser and the history from a checkpoint."""
        self.optimiser.load_state_dict(state["optimiser"])
        # A run that began on a CPU has no scale yet.
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.history = msgspec.convert(state["history"], History)
        self._log()
        if not self.history.finished(self.recipe):
            say(f"Going on from epoch {len(self.history.epochs) + 1}, step {self.history.steps + 1}.")

    def fit(self, train: Batches, validation: Batches) -> Epoch:
        """Train until the recipe says to stop, and return the best epoch."""
        while not self.history.finished(self.recipe):
            self._train_epoch(train)
            epoch = self._validate(validation)
            # In this order, a kill between the two only repeats work.
            if epoch.best:
                save_checkpoint(self.run.best, self.model.state())
            self._save()
            say(
                f"Epoch {epoch.epoch}: loss {epoch.train_loss:.3f}, validation loss {epoch.val_loss:.3f}, "
                f"{self.metric.label} {epoch.val_score:.1f}{' (best)' if epoch.best else ''}"
            )
        return self.history.best

    def _train_epoch(self, train: Batches) -> None:
        history, number = self.history, len(self.history.epochs) + 1
        generator = np.random.default_rng([self.run.seed, number])
        plan = train.shuffled(self.recipe.batch, self.recipe.skip_over, generator)
        seeds = generator.integers(2**62, size=len(plan))
        for group in self.optimiser.param_groups:
            group["lr"] = history.learning_rate(self.recipe)
        self.network.train()
        remaining = plan[history.steps :]
        batches = train.load(remaining, self.device)
        with progress(batches, label=f"epoch {number}", unit="batch", total=len(remaining)) as bar:
            bar.leave = False
            for batch in bar:
                torch.manual_seed(seeds[history.steps])
                self._step(batch)
                bar.set_postfix(loss=f"{history.loss / history.tokens:.3f}", refresh=False)
                if time.monotonic() - self._saved >= self.recipe.save_seconds:
                    self._save()

    def _step(self, batch: Batch) -> None:
        with torch.autocast(self.device.type, torch.float16, enabled=self.scaler.is_enabled()):
            loss = self.network(batch)
        total, tokens = loss.item(), int(batch.target.lengths.sum())
        if not math.isfinite(total):
            raise How2Error("The loss is no longer a number. Lower `learning_rate` and pass `--force`.")
        self.optimiser.zero_grad()
        self.scaler.scale(loss / tokens).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.clip_norm)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.history.steps += 1
        self.history.loss += total
        self.history.tokens += tokens

    def _validate(self, validation: Batches) -> Epoch:
        loss = loss_per_token(self.model, validation, self.device)
        outputs = hypotheses(self.model, validation, self.recipe.validation_beam, self.device)
        score = self.metric.statistics(
            [example.target or "" for example in validation.examples], outputs
        ).score
        return self.history.close_epoch(self.recipe, loss, score, self.metric.higher_is_better)

    def _save(self) -> None:
        state = {
            "optimiser": self.optimiser.state_dict(),
            "scaler": self.scaler.state_dict(),
            "history": msgspec.to_builtins(self.history),
        }
        save_checkpoint(self.run.last, self.model.state() | state)
        self._log()
        self._saved = time.monotonic()

    def _log(self) -> None:
        write_bytes(self.run.metrics, encode(self.history.epochs))
