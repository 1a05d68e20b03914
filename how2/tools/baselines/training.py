"""Train a model. All randomness follows from the seed, epoch and step, so a resumed run is exact."""

import math
import time

import msgspec
import numpy as np
import torch

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.tools.baselines.batches import Batches, read_visual
from how2.tools.baselines.examples import TaskExample
from how2.tools.baselines.model import EncoderDecoder, PaddedBatch, load_checkpoint, save_checkpoint
from how2.tools.baselines.runs import Epoch, History, Run
from how2.tools.baselines.search import hypotheses
from how2.tools.baselines.tasks import Hyperparameters
from how2.tools.baselines.tokenizer import Tokenizer
from how2.tools.scoring.scores import METRICS
from how2.workdir.manifest import encode


class Trainer:
    """The training loop of one run, with its optimiser, validation and checkpoints."""

    def __init__(
        self, run: Run, hparams: Hyperparameters, train: list[TaskExample], device: torch.device
    ) -> None:
        """Start from the run's last checkpoint, from the plain model or from scratch."""
        self.run, self.hparams, self.device = run, hparams, device
        self.metric = METRICS[run.task.metric]
        torch.manual_seed(run.seed)
        state = load_checkpoint(run.last) if run.last.exists() else None
        model = EncoderDecoder.restore(run.task, hparams, state) if state else _new_model(run, hparams, train)
        self.model = model.to(device)
        say(f"{sum(each.numel() for each in model.parameters()) / 1e6:.2f}M parameters, on {device}.")
        self.train = _train_batches(run, train, model)
        if self.hparams.freeze and self.model.encoder.shift:
            self.model.requires_grad_(False)
            self.model.encoder.shift.requires_grad_(True)
        self.optimiser = torch.optim.Adam(self.model.parameters(), self.hparams.learning_rate)
        # cuDNN's recurrent layers run in float16 under autocast, whose small gradients need scaling.
        self.scaler = torch.GradScaler(device.type, enabled=device.type == "cuda")
        self.history = msgspec.convert(state["history"], History) if state else History()
        self._saved = time.monotonic()
        if state:
            self.optimiser.load_state_dict(state["optimiser"])
            # A run that began on a CPU has no scale yet.
            if state["scaler"]:
                self.scaler.load_state_dict(state["scaler"])
            write_bytes(run.metrics, encode(self.history.epochs))
            if not self.history.finished(hparams):
                say(f"Going on from epoch {len(self.history.epochs) + 1}, step {self.history.steps + 1}.")

    def fit(self, validation: list[TaskExample]) -> None:
        """Train until the last epoch or early stopping."""
        batches, label = Batches(self.run.workdir, validation, self.model), self.metric.label
        while not self.history.finished(self.hparams):
            self._train_epoch()
            epoch = self._validate(batches)
            # In this order, a kill between the two only repeats work.
            if epoch.best:
                save_checkpoint(self.run.best, self.model.checkpoint())
            self._save()
            say(
                f"Epoch {epoch.epoch}: loss {epoch.train_loss:.3f}, validation loss {epoch.val_loss:.3f}, "
                f"{label} {epoch.val_score:.1f}{' (best)' if epoch.best else ''}"
            )
        best, epochs = self.history.best, len(self.history.epochs)
        say(f"Trained. Epoch {best.epoch} of {epochs} is the best: {label} {best.val_score:.1f}.")

    def _train_epoch(self) -> None:
        history, number = self.history, len(self.history.epochs) + 1
        generator = np.random.default_rng([self.run.seed, number])
        plan = self.train.shuffled(self.hparams.batch, self.hparams.skip_over, generator)
        seeds = generator.integers(2**62, size=len(plan))
        for group in self.optimiser.param_groups:
            group["lr"] = history.learning_rate(self.hparams)
        self.model.train()
        with self.train.load(plan[history.steps :], self.device, f"epoch {number}") as bar:
            for batch in bar:
                torch.manual_seed(seeds[history.steps])
                self._step(batch)
                bar.set_postfix(loss=f"{history.loss / history.tokens:.3f}", refresh=False)
                if time.monotonic() - self._saved >= self.hparams.save_seconds:
                    self._save()

    def _step(self, batch: PaddedBatch) -> None:
        with torch.autocast(self.device.type, torch.float16, enabled=self.scaler.is_enabled()):
            loss = self.model(batch)
        total, tokens = loss.item(), int(batch.target.lengths.sum())
        if not math.isfinite(total):
            raise How2Error("The loss is no longer a number. Lower `learning_rate` and pass `--force`.")
        self.optimiser.zero_grad()
        self.scaler.scale(loss / tokens).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.hparams.clip_norm)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.history.steps += 1
        self.history.loss += total
        self.history.tokens += tokens

    @torch.no_grad()
    def _validate(self, validation: Batches) -> Epoch:
        self.model.eval()
        loss = tokens = 0.0
        for batch in validation.load(validation.in_order(self.hparams.batch), self.device, "validate"):
            loss += self.model(batch).item()
            tokens += batch.target.lengths.sum().item()
        outputs = hypotheses(self.model, validation, self.hparams.validation_beam, self.device)
        score = self.metric.statistics([each.target or "" for each in validation.examples], outputs).score
        return self.history.close_epoch(self.hparams, loss / tokens, score, self.metric.higher_is_better)

    def _save(self) -> None:
        state = {
            "optimiser": self.optimiser.state_dict(),
            "scaler": self.scaler.state_dict(),
            "history": msgspec.to_builtins(self.history),
        }
        save_checkpoint(self.run.last, self.model.checkpoint() | state)
        write_bytes(self.run.metrics, encode(self.history.epochs))
        self._saved = time.monotonic()


def _new_model(run: Run, hparams: Hyperparameters, train: list[TaskExample]) -> EncoderDecoder:
    task = run.task
    visual = read_visual(run.workdir.resolve(str(train[0].visual))).shape[-1] if run.multimodal else None
    if run.plain_run:
        return EncoderDecoder.restore(task, hparams, load_checkpoint(run.plain_run.best), visual)

    def learn(texts: list[str | None]) -> Tokenizer:
        return Tokenizer.learn([text for text in texts if text], hparams.vocabulary, task.summarises)

    source = None if task.reads_speech else learn([example.text for example in train])
    return EncoderDecoder(task, hparams, source, learn([example.target for example in train]), visual)


def _train_batches(run: Run, train: list[TaskExample], model: EncoderDecoder) -> Batches:
    batches, limit = Batches(run.workdir, train, model), model.hparams.skip_over
    skipped = len(train) - len(batches.within(limit))
    unit = "frames" if run.task.reads_speech else "tokens"
    if skipped == len(train):
        raise How2Error(f"Every example is longer than `skip_over`, {limit} {unit}.")
    if skipped:
        say(f"Leaving out {counted(skipped, 'example')} longer than {limit:,} {unit}.")
    return batches
