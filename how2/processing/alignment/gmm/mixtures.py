"""Scoring frames against senones.

Each phone has one codebook of Gaussians per feature stream, and its senones are mixtures of those.
"""

import numpy as np

from how2.native.loops import Loops
from how2.processing.alignment.gmm.cepstra import TERMS

GAUSSIANS = 32
# Frames that are scored at once: four registers with AVX-512, eight with AVX2 and sixteen with NEON.
LANES = 64
# [x², x, 1]
POWERS = 2 * TERMS + 1
# Read as an integer, a float32 is this linear function of its logarithm, to within 0.03 nats. That makes
# exp and log a cast each.
BITS_PER_NAT = 2**23 / np.log(2)
BITS_OF_ONE = 127 * 2**23
# Densities are raised by this many nats and then clipped, so that mixtures stay clear of denormals.
LIFT = 100.0
_CACHE_LINE = 64

_loops = Loops("how2.processing.alignment.gmm.mixture_loops")


class Mixtures:
    """Means and variances are phone x stream x Gaussian x term; weights are senone x stream x Gaussian."""

    def __init__(
        self, means: np.ndarray, variances: np.ndarray, weights: np.ndarray, phones: np.ndarray
    ) -> None:
        self.means, self.variances, self.weights, self.phones = means, variances, weights, phones
        constant = LIFT - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(
            axis=-1, keepdims=True
        )
        # [x², x, 1] times these is the log density, as the bits of the density itself.
        self._terms = np.concatenate([-0.5 / variances, means / variances, constant], axis=-1)
        self._terms *= np.float32(BITS_PER_NAT)
        self._terms[..., -1] += BITS_OF_ONE

    def centre(self, senone: int) -> np.ndarray:
        """The mean cepstrum of a senone."""
        weights = self.weights[senone, 0]
        return weights @ self.means[self.phones[senone], 0] / weights.sum()

    def score(self, features: np.ndarray, senones: np.ndarray) -> np.ndarray:
        """Log likelihoods, senones x frames."""
        phones = self.phones[senones]
        scores = np.zeros((len(senones), features.shape[-1]), np.float32)
        order = np.argsort(phones, kind="stable")
        scratch = *map(_aligned_rows, (POWERS, GAUSSIANS, GAUSSIANS)), _aligned_rows(1)[0]
        _loops.score(features, self._terms, self.weights, senones, phones, order, scores, scratch)
        return scores

    def moments(self, features: np.ndarray, senones: np.ndarray) -> np.ndarray:
        """Each Gaussian's sums of [x², x, 1] over its share of frames whose senones are known."""
        powers = np.concatenate([features**2, features, np.ones_like(features[:, :1])], axis=1)
        sums = np.zeros_like(self._terms)
        by_frame, shares = powers.transpose(2, 0, 1).copy(), np.empty(GAUSSIANS, np.float32)
        _loops.share_out(by_frame, self._terms, self.weights, senones, self.phones, sums, shares)
        return sums


def _aligned_rows(count: int) -> np.ndarray:
    """Zeros, count x LANES. A load that straddles two cache lines would take twice as long."""
    space = np.zeros(count * LANES + _CACHE_LINE // 4, np.float32)
    skip = -space.ctypes.data % _CACHE_LINE // 4
    return space[skip : skip + count * LANES].reshape(count, LANES)
