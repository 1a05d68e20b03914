"""Score phones with a small multilingual network, which scripts/fit_phone_network.py fits on Common Voice.

It is a time-delay neural network (TDNN) on cepstra, with an output every 20 ms for each state of each phone,
English or foreign. It is never adapted to a recording, so it cannot come to confirm a wrong text.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.gmm.frontend import FRAME_RATE
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.phones import SILENCE

WEIGHTS = Path(__file__).with_name("network.npz")
FRAMES_PER_STEP = FRAME_RATE // STEP_RATE
# The one output for all that is not speech: pauses, noise and music.
NO_SPEECH = SILENCE * STATES
# A step's input is these frames, counted from its first.
INPUT_FRAMES = np.arange(-2, 4)
# Each residual layer joins a step with those this far before and after it.
DILATIONS = (1, 2, 3, 1)

# The input's cepstral mean is taken over this many frames on either side,
_CMN_FRAMES = 200
# and a frame's weight in it is e times as great for this much more C0, about 7 dB. So pauses count little.
_CMN_C0_PER_LOG_WEIGHT = 8.0
# Quieter frames, from about 50 dB below that mean, are all alike.
_MIN_C0 = -60.0
# Roughly the standard deviation of a cepstral coefficient.
_CEPSTRAL_STD = 15.0
# Steps that are computed at once, so that the layers stay in the CPU's cache.
_BATCH_STEPS = 500


def network_inputs(cepstra: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return some rising frames of the cepstra after the network's own cepstral mean normalisation."""
    start = max(frames[0] - _CMN_FRAMES, 0)
    around, frames = cepstra[start : frames[-1] + _CMN_FRAMES], frames - start
    weights = np.exp(around[:, :1] / _CMN_C0_PER_LOG_WEIGHT, dtype=np.float64)
    sums = np.pad(np.hstack([weights, weights * around]), ((1, 0), (0, 0))).cumsum(axis=0)
    sums = sums[(frames + _CMN_FRAMES).clip(0, len(around))] - sums[(frames - _CMN_FRAMES).clip(0)]
    inputs = around[frames] - (sums[:, 1:] / sums[:, :1]).astype(np.float32)
    inputs[:, 0] = np.maximum(inputs[:, 0], _MIN_C0)
    return inputs / _CEPSTRAL_STD


class PhoneScores:
    """The network's scores for one recording. Only its narrow last layer is kept, to save memory."""

    def __init__(self, weights: Mapping[str, np.ndarray], cepstra: np.ndarray) -> None:
        """Run the network on cepstra that have not been normalised."""
        self._weights, self.steps = weights, len(cepstra) // FRAMES_PER_STEP
        self._bottleneck = np.empty((self.steps, len(weights["output"])), np.float16)
        # For each step: the log of the outputs' mean likelihood, and the probability of speech.
        self._log_means, self.speech = np.empty((2, self.steps), np.float32)
        for start in range(0, self.steps, _BATCH_STEPS):
            own = slice(start, min(start + _BATCH_STEPS, self.steps))
            self._bottleneck[own] = hidden = self._encode(cepstra, own.start, own.stop)
            likelihoods = np.exp(hidden @ weights["output"] + weights["output_bias"])
            means = likelihoods @ weights["priors"]
            self._log_means[own] = np.log(means)
            self.speech[own] = 1 - likelihoods[:, NO_SPEECH] * weights["priors"][NO_SPEECH] / means
        self.is_speech = self.speech > 0.5

    def llrs(self, start: int, end: int) -> np.ndarray:
        """Return steps x outputs: each state's log-likelihood ratio against any sound, in nats.

        A phone's states are the columns from STATES times its number on.
        """
        logits = self._bottleneck[start:end].astype(np.float32) @ self._weights["output"]
        logits += self._weights["output_bias"]
        return np.subtract(logits, self._log_means[start:end, None], out=logits)

    def _encode(self, cepstra: np.ndarray, start: int, end: int) -> np.ndarray:
        weights, margin = self._weights, sum(DILATIONS)
        frames = np.arange(start - margin, end + margin)[:, None] * FRAMES_PER_STEP + INPUT_FRAMES
        inputs = network_inputs(
            cepstra, np.arange(frames[0, 0], frames[-1, -1] + 1).clip(0, len(cepstra) - 1)
        )
        stacked = inputs[frames - frames[0, 0]].reshape(len(frames), -1)
        hidden = np.maximum(stacked @ weights["input"] + weights["input_bias"], 0)
        for gap, (before, now, after), bias in zip(
            DILATIONS, weights["layers"], weights["layer_biases"], strict=True
        ):
            change = hidden[: -2 * gap] @ before
            change += hidden[gap:-gap] @ now
            change += hidden[2 * gap :] @ after
            change += bias
            hidden = np.add(np.maximum(change, 0, out=change), hidden[gap:-gap], out=change)
        return hidden @ weights["bottleneck"]


def load_weights(path: Path = WEIGHTS) -> dict[str, np.ndarray]:
    """Return the network's weights, which are stored in half precision."""
    with np.load(path) as file:
        return {name: each.astype(np.float32) for name, each in file.items()}
