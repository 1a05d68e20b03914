"""Score frames against senones (tied HMM states).

Each phone has one codebook of Gaussians per feature stream, and its senones are mixtures of those.
"""

import numpy as np

from how2.common.jit import njit

# The streams are the cepstra, their deltas and their double deltas.
STREAMS = 3
# Cepstral coefficients in each stream.
NUM_CEPS = 13
# Gaussians in each codebook.
GAUSSIANS = 32
# The length of a frame's sufficient statistics, [x², x, 1].
_STATISTICS = 2 * NUM_CEPS + 1
# Read as an integer, a float32 is this linear function of its logarithm, to within 0.03 nats. That makes
# exp and log a cast each.
_BITS_PER_NAT = 2**23 / np.log(2)
_BITS_OF_ONE = 127 * 2**23
# Densities are raised by this many nats and then clipped, so that mixtures stay clear of denormals.
_LOG_OFFSET = 100.0
_MIN_BITS, _MAX_BITS = (np.float32(_BITS_OF_ONE + nats * _BITS_PER_NAT) for nats in (-65, 80))
_NATS_PER_BIT = np.float32(1 / _BITS_PER_NAT)
_NATS_OF_ONE = np.float32(_BITS_OF_ONE / _BITS_PER_NAT + _LOG_OFFSET)
# A frame adds nothing to the statistics of a Gaussian with a lower posterior.
_MIN_POSTERIOR = 0.01
# Frames that are scored at once, so that their densities stay in the L1 cache.
_BATCH = 160
_CACHE_LINE_BYTES = 64


class Mixtures:
    """The Gaussian mixtures of all senones.

    Means and variances are phone x stream x Gaussian x coefficient, and weights senone x stream x Gaussian.
    `phones` gives each senone's phone. Features are stream x coefficient x frames.
    """

    def __init__(
        self, means: np.ndarray, variances: np.ndarray, weights: np.ndarray, phones: np.ndarray
    ) -> None:
        self.means, self.variances, self.weights, self.phones = means, variances, weights, phones
        exponents = np.log(2 * np.pi * variances) + means**2 / variances
        constant = _LOG_OFFSET - 0.5 * exponents.sum(axis=-1, keepdims=True)
        # [x², x, 1] times these is the log density, as the bits of the density itself.
        self._terms = np.concatenate([-0.5 / variances, means / variances, constant], axis=-1)
        self._terms *= np.float32(_BITS_PER_NAT)
        self._terms[..., -1] += _BITS_OF_ONE

    def mean_cepstrum(self, senone: int) -> np.ndarray:
        """Return the mean cepstrum of a senone."""
        weights = self.weights[senone, 0]
        return weights @ self.means[self.phones[senone], 0] / weights.sum()

    def score(self, features: np.ndarray, senones: np.ndarray) -> np.ndarray:
        """Return the log-likelihoods in nats, as senones x frames."""
        phones = self.phones[senones]
        scores = np.zeros((len(senones), features.shape[-1]), np.float32)
        order = np.argsort(phones, kind="stable")
        scratch = _aligned_rows(NUM_CEPS), _aligned_rows(GAUSSIANS)
        _score(features, self._terms, self.weights, senones, phones, order, scores, *scratch)
        return scores

    def statistics(self, features: np.ndarray, senones: np.ndarray) -> np.ndarray:
        """Return each Gaussian's posterior-weighted sums of [x², x, 1], given each frame's senone or -1."""
        features, senones = features[..., senones >= 0], senones[senones >= 0]
        powers = np.concatenate([features**2, features, np.ones_like(features[:, :1])], axis=1)
        sums = np.zeros_like(self._terms)
        terms = self._terms.swapaxes(2, 3).copy()
        _accumulate(powers.transpose(2, 0, 1).copy(), terms, self.weights, senones, self.phones, sums)
        return sums


def _aligned_rows(count: int) -> np.ndarray:
    """Return room for rows of _BATCH frames. A load that straddles two cache lines would be slower."""
    space = np.zeros(count * _BATCH + _CACHE_LINE_BYTES // 4, np.float32)
    skip = -space.ctypes.data % _CACHE_LINE_BYTES // 4
    return space[skip : skip + count * _BATCH]


@njit("(f4,)")
def _exp(bits: np.float32) -> np.float32:
    return np.int32(min(max(bits, _MIN_BITS), _MAX_BITS)).view(np.float32)


@njit(
    "(f4[:, :, ::1], f4[:, :, :, ::1], f4[:, :, ::1], i8[::1], i8[::1], i8[::1],"
    " f4[:, ::1], f4[::1], f4[::1])",
    fastmath=True,
)
def _score(
    features: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    senones: np.ndarray,
    phones: np.ndarray,
    order: np.ndarray,
    scores: np.ndarray,
    inputs: np.ndarray,
    densities: np.ndarray,
) -> None:
    """Add each stream's log-likelihoods to `scores`. `order` brings each phone's senones together.

    The scratch arrays are flat and the sums of fixed length, so that the loops over frames are vectorised.
    """
    for start in range(0, scores.shape[1], _BATCH):
        frames = min(_BATCH, scores.shape[1] - start)
        for stream in range(STREAMS):
            for term in range(NUM_CEPS):
                x = features[stream, term, start:]
                for t in range(frames):
                    inputs[term * _BATCH + t] = x[t]
            phone = -1
            for row in order:
                if phones[row] != phone:
                    phone = phones[row]
                    own = terms[phone, stream]
                    # Two Gaussians at a time, by Horner's rule, need the fewest loads.
                    for gaussian in range(0, GAUSSIANS, 2):
                        for t in range(frames):
                            even, odd = own[gaussian, 2 * NUM_CEPS], own[gaussian + 1, 2 * NUM_CEPS]
                            for k in range(NUM_CEPS):
                                y = inputs[k * _BATCH + t]
                                even += (own[gaussian, k] * y + own[gaussian, NUM_CEPS + k]) * y
                                odd += (own[gaussian + 1, k] * y + own[gaussian + 1, NUM_CEPS + k]) * y
                            densities[gaussian * _BATCH + t] = _exp(even)
                            densities[(gaussian + 1) * _BATCH + t] = _exp(odd)
                senone, out = senones[row], scores[row, start:]
                for t in range(frames):
                    mixture = np.float32(0)
                    for gaussian in range(GAUSSIANS):
                        mixture += weights[senone, stream, gaussian] * densities[gaussian * _BATCH + t]
                    out[t] += np.float32(np.float32(mixture).view(np.int32)) * _NATS_PER_BIT - _NATS_OF_ONE


@njit("(f4[:, :, ::1], f4[:, :, :, ::1], f4[:, :, ::1], i8[::1], i8[::1], f4[:, :, :, ::1])", fastmath=True)
def _accumulate(
    powers: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    senones: np.ndarray,
    phones: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each frame's powers to `sums`. Here `terms` has the Gaussians last, which vectorises their loop."""
    posteriors = np.empty(GAUSSIANS, np.float32)
    for t in range(len(senones)):
        phone = phones[senones[t]]
        for stream in range(STREAMS):
            x, total = powers[t, stream], np.float32(0)
            for gaussian in range(GAUSSIANS):
                bits = np.float32(0)
                for term in range(_STATISTICS):
                    bits += terms[phone, stream, term, gaussian] * x[term]
                posteriors[gaussian] = _exp(bits)
            for gaussian in range(GAUSSIANS):
                posteriors[gaussian] *= weights[senones[t], stream, gaussian]
                total += posteriors[gaussian]
            for gaussian in range(GAUSSIANS):
                if posteriors[gaussian] > _MIN_POSTERIOR * total:
                    for term in range(_STATISTICS):
                        sums[phone, stream, gaussian, term] += posteriors[gaussian] / total * x[term]
