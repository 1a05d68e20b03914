"""Adapt the Gaussians to a recording's bandwidth, speaker and noise.

The methods are maximum likelihood linear regression (MLLR), maximum a posteriori (MAP) adaptation of the
means, and noise compensation by a vector Taylor series (VTS).
"""

import numpy as np

from how2.processing.alignment.gmm import first_pass
from how2.processing.alignment.gmm.frontend import DCT
from how2.processing.alignment.gmm.mixtures import GAUSSIANS, NUM_CEPS, STREAMS, Mixtures
from how2.processing.alignment.gmm.model import NOISE, STATES

# The unadapted model is a prior with the weight of this many frames.
_MLLR_PRIOR_FRAMES = 100.0
_PHONE_MAP_PRIOR_FRAMES = 20.0
_GAUSSIAN_MAP_PRIOR_FRAMES = 10.0
# Steps whose features are in memory at once.
_BATCH_STEPS = 6000
# The noise model is a GMM of the frames that have no senone.
_MAX_NOISE_GAUSSIANS = 8
_MIN_FRAMES_PER_NOISE_GAUSSIAN = 25
# Its variances are inflated by this factor, or it would take the faint ends of words.
_NOISE_GMM_VARIANCE_SCALE = 3.0
# This share of the model's mean variance is added to them as a floor.
_NOISE_GMM_VARIANCE_FLOOR = 0.1
# Takes cepstra back to a smooth log mel spectrum.
_INVERSE_DCT = np.linalg.pinv(DCT)
# Bands x (NUM_CEPS * NUM_CEPS): each mel band's part of the Jacobian of noisy cepstra by clean ones.
_JACOBIAN_BY_BAND = np.einsum("ib,bj->bij", _INVERSE_DCT, DCT).reshape(len(DCT), -1)
# MLLR has absorbed the passage's mean noise, so VTS lowers the noise's log mel energies by this much.
_VTS_NOISE_DISCOUNT = 1.0
_VTS_NOISE_VARIANCE_SCALE = 1.5
# VTS leaves a variance at least this share of its old value.
_VTS_VARIANCE_FLOOR = 0.3
# The mel bands below 4 kHz.
_TELEPHONE_BANDS = 20
# The share of a variance that stays as it is when the other bands are taken out.
_KEPT_VARIANCE_SHARE = 0.3
# Speech is narrowband if its log mel energies drop by this much, about 28 dB, from 1-3 kHz to above 5 kHz.
_NARROWBAND_DROP = 6.5
_MIDDLE_BANDS, _TOP_BANDS = slice(8, 18), slice(22, None)
# That is measured on at most this many frames.
_BANDWIDTH_SAMPLE_FRAMES = 5000


def adapt(mixtures: Mixtures, features: np.ndarray, senones: np.ndarray) -> Mixtures:
    """Return the mixtures after MLLR on frames with known senones. Those marked -1 train the noise model."""
    means, variances = _mllr(mixtures, mixtures.statistics(features, senones))
    background = features[..., senones < 0]
    weights = mixtures.weights.copy()
    if clusters := min(_MAX_NOISE_GAUSSIANS, background.shape[-1] // _MIN_FRAMES_PER_NOISE_GAUSSIAN):
        states = slice(NOISE * STATES, (NOISE + 1) * STATES)
        weights[states] = 0
        for stream, frames in enumerate(background):
            own = NOISE, stream, slice(clusters)
            means[own], variance, weights[states, stream, :clusters] = _k_means(frames.T, clusters)
            floor = _NOISE_GMM_VARIANCE_FLOOR * variances[:, stream].mean(axis=(0, 1))
            variances[own] = _NOISE_GMM_VARIANCE_SCALE * variance + floor
    return Mixtures(means, variances, weights, mixtures.phones)


def adapt_to_recording(mixtures: Mixtures, cepstra: np.ndarray, senones: np.ndarray) -> Mixtures:
    """Return the mixtures after MLLR and MAP on a whole recording, given a senone or -1 for each step."""
    statistics = np.zeros((*mixtures.means.shape[:-1], 2 * NUM_CEPS + 1), np.float32)
    for start in range(0, len(senones), _BATCH_STEPS):
        block = senones[start : start + _BATCH_STEPS]
        statistics += mixtures.statistics(first_pass.features(cepstra, start, start + len(block)), block)
    means, _ = _mllr(mixtures, statistics)
    sums, counts = statistics[..., NUM_CEPS:-1], statistics[..., -1:]
    # MAP shifts each phone's codebook as a whole, and then each mean.
    errors = (sums - counts * means).sum(axis=2, keepdims=True)
    means += errors / (counts.sum(axis=2, keepdims=True) + _PHONE_MAP_PRIOR_FRAMES)
    means += (sums - counts * means) / (counts + _GAUSSIAN_MAP_PRIOR_FRAMES)
    return Mixtures(means, mixtures.variances, mixtures.weights, mixtures.phones)


def is_narrowband(cepstra: np.ndarray, is_speech: np.ndarray) -> bool:
    """Return whether the speech lacks all above 4 kHz, as by telephone. The cepstra are from before CMN."""
    frames = np.flatnonzero(is_speech)
    spectrum = cepstra[frames[:: len(frames) // _BANDWIDTH_SAMPLE_FRAMES + 1]] @ _INVERSE_DCT
    drops = spectrum[:, _MIDDLE_BANDS].mean(axis=1) - spectrum[:, _TOP_BANDS].mean(axis=1)
    return bool(len(drops) and drops.mean() > _NARROWBAND_DROP)


def narrowband(mixtures: Mixtures) -> Mixtures:
    """Return the mixtures for speech whose upper mel bands hold only what leaks from the band below them."""
    bands = np.eye(len(DCT), dtype=np.float32)
    bands[_TELEPHONE_BANDS:] = 0
    bands[_TELEPHONE_BANDS - 1, _TELEPHONE_BANDS:] = 0.5 ** np.arange(1, len(DCT) - _TELEPHONE_BANDS + 1)
    projection = _INVERSE_DCT @ bands @ DCT
    variances = mixtures.variances @ projection**2
    variances += _KEPT_VARIANCE_SHARE * (mixtures.variances - variances)
    return Mixtures(mixtures.means @ projection, variances, mixtures.weights, mixtures.phones)


def add_noise(mixtures: Mixtures, noise: np.ndarray) -> Mixtures:
    """Return the mixtures compensated by VTS for the noise in features of streams x NUM_CEPS x frames."""
    level = np.median(noise[0].T @ _INVERSE_DCT, axis=0) - np.float32(_VTS_NOISE_DISCOUNT)
    speech = mixtures.means[:, 0] @ _INVERSE_DCT
    mixed = np.logaddexp(speech, level)
    # The Jacobians of the noisy cepstra by the speech. Those by the noise are the identity less these.
    jacobians = (np.exp(speech - mixed) @ _JACOBIAN_BY_BAND).reshape(-1, GAUSSIANS, NUM_CEPS, NUM_CEPS)
    rest = np.eye(NUM_CEPS, dtype=np.float32) - jacobians
    # With streams as rows, one product for each Gaussian serves all three.
    means, variances = (each.swapaxes(1, 2) for each in (mixtures.means, mixtures.variances))
    variance = _VTS_NOISE_VARIANCE_SCALE * (noise.var(axis=2) + 1)
    means = (means @ jacobians).swapaxes(1, 2).copy()
    variances = (variances @ jacobians**2 + variance @ rest**2).swapaxes(1, 2).copy()
    means[:, 0] = mixed @ DCT
    variances = np.maximum(variances, _VTS_VARIANCE_FLOOR * mixtures.variances)
    means[NOISE], variances[NOISE] = mixtures.means[NOISE], mixtures.variances[NOISE]
    return Mixtures(means, variances, mixtures.weights, mixtures.phones)


def _mllr(mixtures: Mixtures, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means after MLLR, and the variances scaled by one factor for each coefficient."""
    means, variances = mixtures.means.copy(), mixtures.variances.copy()
    for stream in range(STREAMS):
        mean, variance = (each[:, stream].reshape(-1, NUM_CEPS) for each in (means, variances))
        own = statistics[:, stream].reshape(len(mean), -1)
        squares, sums, counts = np.split(own, [NUM_CEPS, 2 * NUM_CEPS], axis=1)
        prior = _MLLR_PRIOR_FRAMES / len(mean)
        inputs = np.vstack([mean.T.copy(), np.ones(len(mean), np.float32)])
        weighted = ((counts + prior) / variance).T.copy()[:, None] * inputs
        # One product for all coefficients is twice as fast as one for each.
        normal = (weighted.reshape(-1, len(mean)) @ inputs.T).reshape(NUM_CEPS, len(inputs), -1)
        targets = inputs @ ((sums + prior * mean) / variance)
        moved = (np.linalg.solve(normal, targets.T[..., None])[..., 0] @ inputs).T
        scatter = ((squares - 2 * moved * sums + counts * moved**2) / variance).sum(axis=0)
        means[:, stream] = moved.reshape(-1, GAUSSIANS, NUM_CEPS)
        # Only the square root: the frames were chosen for their likelihood, so their variance is too low.
        variances[:, stream] *= np.sqrt((scatter + _MLLR_PRIOR_FRAMES) / (counts.sum() + _MLLR_PRIOR_FRAMES))
    return means, variances


def _k_means(frames: np.ndarray, clusters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return means, variances and weights, by k-means started from evenly spaced quantiles of C0."""
    by_loudness = np.argsort(frames[:, 0], kind="stable")
    means = frames[by_loudness[(2 * np.arange(clusters) + 1) * len(frames) // (2 * clusters)]]
    for _ in range(4):
        nearest = ((means**2).sum(axis=1) - 2 * frames @ means.T).argmin(axis=1)
        members = (nearest == np.arange(clusters)[:, None]).astype(np.float32)
        sizes = np.maximum(members.sum(axis=1, keepdims=True), 1)
        means = members @ frames / sizes
    return means, np.maximum(members @ frames**2 / sizes - means**2, 0), sizes[:, 0] / len(frames)
