"""The inner loops of `Mixtures`. Call them through `Loops`."""

import numba
import numpy as np

from how2.native.compiling import loop
from how2.processing.alignment.gmm.cepstra import STREAMS, TERMS
from how2.processing.alignment.gmm.lanes import weighted_sum
from how2.processing.alignment.gmm.mixtures import BITS_OF_ONE, BITS_PER_NAT, GAUSSIANS, LANES, LIFT, POWERS

_LOWEST, _HIGHEST = (np.float32(BITS_OF_ONE + nats * BITS_PER_NAT) for nats in (-65, 80))
_NATS_PER_BIT = np.float32(1 / BITS_PER_NAT)
_NATS_OF_ONE = np.float32(BITS_OF_ONE / BITS_PER_NAT + LIFT)
_LEAST_SHARE = 0.01


@loop("fast")
def score(
    features: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    senones: np.ndarray,
    phones: np.ndarray,
    order: np.ndarray,
    scores: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    powers, logs, densities, mixture = scratch
    density_bits, mixture_bits = densities.view(np.int32), mixture.view(np.int32)
    powers[-1] = 1
    for start in range(0, scores.shape[1], LANES):
        frames = min(LANES, scores.shape[1] - start)
        for stream in range(STREAMS):
            for term in range(TERMS):
                for t in range(frames):
                    x = features[stream, term, start + t]
                    powers[term, t], powers[TERMS + term, t] = x * x, x
            phone = -1
            for row in order:
                if phones[row] != phone:
                    phone = phones[row]
                    _densities(powers, terms[phone, stream], logs, density_bits)
                weighted_sum(weights[senones[row], stream], GAUSSIANS, densities, mixture)
                out = scores[row, start:]
                for t in range(frames):
                    out[t] += np.float32(mixture_bits[t]) * _NATS_PER_BIT - _NATS_OF_ONE


@numba.njit(inline="always")
def _densities(powers: np.ndarray, codebook: np.ndarray, logs: np.ndarray, density_bits: np.ndarray) -> None:
    for gaussian in range(GAUSSIANS):
        weighted_sum(codebook[gaussian], POWERS, powers, logs[gaussian])
    for gaussian in range(GAUSSIANS):
        for t in range(LANES):
            density_bits[gaussian, t] = np.int32(min(max(logs[gaussian, t], _LOWEST), _HIGHEST))


@loop("fast")
def share_out(
    powers: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    senones: np.ndarray,
    phones: np.ndarray,
    sums: np.ndarray,
    shares: np.ndarray,
) -> None:
    share_bits = shares.view(np.int32)
    for t in range(len(senones)):
        phone = phones[senones[t]]
        for stream in range(STREAMS):
            x, total = powers[t, stream], np.float32(0)
            for gaussian in range(GAUSSIANS):
                bits = np.float32(0)
                for term in range(POWERS):
                    bits += terms[phone, stream, gaussian, term] * x[term]
                share_bits[gaussian] = np.int32(min(max(bits, _LOWEST), _HIGHEST))
            for gaussian in range(GAUSSIANS):
                shares[gaussian] *= weights[senones[t], stream, gaussian]
                total += shares[gaussian]
            for gaussian in range(GAUSSIANS):
                if shares[gaussian] > _LEAST_SHARE * total:
                    for term in range(POWERS):
                        sums[phone, stream, gaussian, term] += shares[gaussian] / total * x[term]
