"""The record of a run's epochs, from which its learning rate and its end follow."""

import msgspec

from how2.tools.baselines.recipe import Recipe


class Epoch(msgspec.Struct):
    """One line of metrics.jsonl. Losses are cross-entropy per token."""

    epoch: int
    learning_rate: float
    train_loss: float
    val_loss: float
    val_score: float
    # Whether it has the best score so far, or an equal one and a lower loss.
    best: bool
    # Epochs without gain, up to this one.
    stalled: int


class History(msgspec.Struct):
    epochs: list[Epoch] = []
    # How far the epoch under way has come.
    steps: int = 0
    loss: float = 0.0
    tokens: int = 0

    @property
    def best(self) -> Epoch:
        return next(epoch for epoch in reversed(self.epochs) if epoch.best)

    def learning_rate(self, recipe: Recipe) -> float:
        halvings = sum(epoch.stalled > 0 and epoch.stalled % recipe.halve_after == 0 for epoch in self.epochs)
        return recipe.learning_rate / 2**halvings

    def finished(self, recipe: Recipe) -> bool:
        return len(self.epochs) >= recipe.epochs or self._stalled() >= recipe.stop_after

    def close_epoch(self, recipe: Recipe, loss: float, score: float, higher_is_better: bool) -> Epoch:
        sign = 1 if higher_is_better else -1
        best = all((sign * score, -loss) > (sign * each.val_score, -each.val_loss) for each in self.epochs)
        gain = best or (recipe.loss_is_gain and all(loss < each.val_loss for each in self.epochs))
        epoch = Epoch(
            epoch=len(self.epochs) + 1,
            learning_rate=self.learning_rate(recipe),
            train_loss=self.loss / self.tokens,
            val_loss=loss,
            val_score=score,
            best=best,
            stalled=0 if gain else self._stalled() + 1,
        )
        self.epochs.append(epoch)
        self.steps, self.loss, self.tokens = 0, 0.0, 0
        return epoch

    def _stalled(self) -> int:
        return self.epochs[-1].stalled if self.epochs else 0
