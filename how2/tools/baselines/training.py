"""The training loop. All its randomness follows from the seed, epoch and step, so a resumed run is exact."""

import math
import time
from typing import Any

import msgspec
import numpy as np
import torch

from how2.common.console import progress, say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.tools.baselines.batches import Batches
from how2.tools.baselines.evaluation import hypotheses, loss_per_token
from how2.tools.baselines.history import Epoch, History
from how2.tools.baselines.model import Model, save_checkpoint
from how2.tools.baselines.network import Batch
from how2.tools.baselines.runs import Run
from how2.tools.scoring.metrics import METRICS
from how2.workdir.manifest import encode


class Trainer:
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
        score = self.metric.tally([example.target or "" for example in validation.examples], outputs).score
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
