"""Adapt the model to a recording's language, and to a passage's voice, room and background."""

from collections.abc import Sequence

import numpy as np

from how2.processing.alignment.anchors import Anchor
from how2.processing.alignment.gmm import first_pass
from how2.processing.alignment.gmm.frontend import DCT
from how2.processing.alignment.gmm.mixtures import GAUSSIANS, STREAMS, TERMS, Mixtures
from how2.processing.alignment.gmm.model import NOISE, STATES, AcousticModel
from how2.processing.alignment.lexicon import Lattice, likeliest_words
from how2.processing.alignment.phones import PHONES

# The unchanged model counts for this many frames: as a whole, for one phone and for one Gaussian.
_PRIOR_FRAMES = 100.0
_PHONE_PRIOR_FRAMES, _GAUSSIAN_PRIOR_FRAMES = 20.0, 10.0
# Anchors and the model improve each other in turns, until this share of the words is anchored and fewer than
# this many in a row are not. The background would otherwise learn the voice of a whole sentence.
_MOST_ROUNDS, _ENOUGH_ANCHORS, _LONGEST_GAP = 3, 0.8, 8
# Steps whose features are held at once.
_BLOCK = 6000
_CLUSTERS = 8
_FRAMES_PER_CLUSTER = 25
# The background is made vaguer than was measured, or it would take the faint ends of words.
_BLUR = 3.0
_LEAST_SPREAD = 0.1
# Takes cepstra back to a smooth log mel spectrum.
_INVERSE_DCT = np.linalg.pinv(DCT)
# How each cepstral term acts on each other through one mel band.
_SLOPES_BY_BAND = np.einsum("ib,bj->bij", _INVERSE_DCT, DCT).reshape(len(DCT), -1)
# In nats. The model has already learnt the passage's mean noise, so only this much less is added to it.
_NOISE_LEARNT = 1.0
_NOISE_SPREAD = 1.5
_LEAST_VARIANCE_KEPT = 0.3


def adapt(mixtures: Mixtures, features: np.ndarray, senones: np.ndarray) -> Mixtures:
    """Return the mixtures adapted to frames with known senones. Frames marked -1 become the noise model."""
    means, variances = _transform(mixtures, _moments(mixtures, features, senones))
    background = features[..., senones < 0]
    weights = mixtures.weights.copy()
    if clusters := min(_CLUSTERS, background.shape[-1] // _FRAMES_PER_CLUSTER):
        states = slice(NOISE * STATES, (NOISE + 1) * STATES)
        weights[states] = 0
        for stream, frames in enumerate(background):
            own = NOISE, stream, slice(clusters)
            means[own], spread, weights[states, stream, :clusters] = _cluster(frames.T, clusters)
            variances[own] = _BLUR * spread + _LEAST_SPREAD * variances[:, stream].mean(axis=(0, 1))
    return Mixtures(means, variances, weights, mixtures.phones)


def adapt_to_language(
    english: AcousticModel, cepstra: np.ndarray, lattices: Sequence[Lattice]
) -> tuple[AcousticModel, list[Anchor]]:
    """Return a model of the words' phones, estimated from this recording alone, and its anchors."""
    used = {phone for lattice in lattices for word in likeliest_words(lattice) for phone in word}
    model = english.with_phones(sorted(phone for phone in used if phone >= len(PHONES)))
    prior, steps = model.mixtures, len(cepstra) // first_pass.STEP
    anchors: list[Anchor] = []
    for _ in range(_MOST_ROUNDS):
        anchors = first_pass.more_anchors(model, cepstra, lattices, anchors)
        if not anchors:
            break
        model.mixtures = adapt_to_recording(prior, cepstra, first_pass.senones(anchors, steps))
        gaps = np.diff([-1, *(anchor.token for anchor in anchors), len(lattices)])
        if len(anchors) >= _ENOUGH_ANCHORS * len(lattices) and gaps.max() <= _LONGEST_GAP:
            break
    return model, anchors


def adapt_to_recording(mixtures: Mixtures, cepstra: np.ndarray, senones: np.ndarray) -> Mixtures:
    """Return the mixtures with each phone moved to how it sounds here, given a senone or -1 for each step."""
    moments = sum(
        _moments(mixtures, first_pass.features(cepstra, start, start + len(block)), block)
        for start in range(0, len(senones), _BLOCK)
        for block in [senones[start : start + _BLOCK]]
    )
    return _move_phones(mixtures, np.asarray(moments))


def add_noise(mixtures: Mixtures, noise: np.ndarray) -> Mixtures:
    """Return the mixtures as they sound under the noise in some frames, by a vector Taylor series."""
    level = np.median(noise[0].T @ _INVERSE_DCT, axis=0) - np.float32(_NOISE_LEARNT)
    speech = mixtures.means[:, 0] @ _INVERSE_DCT
    mixed = np.logaddexp(speech, level)
    # How each term of the mixture moves with each term of the speech. The noise accounts for the rest.
    slopes = (np.exp(speech - mixed) @ _SLOPES_BY_BAND).reshape(-1, GAUSSIANS, TERMS, TERMS)
    rest = np.eye(TERMS, dtype=np.float32) - slopes
    # With streams as rows, one product for each Gaussian serves all three.
    means, variances = (each.swapaxes(1, 2) for each in (mixtures.means, mixtures.variances))
    spread = _NOISE_SPREAD * (noise.var(axis=2) + 1)
    means = (means @ slopes).swapaxes(1, 2).copy()
    variances = (variances @ slopes**2 + spread @ rest**2).swapaxes(1, 2).copy()
    means[:, 0] = mixed @ DCT
    variances = np.maximum(variances, _LEAST_VARIANCE_KEPT * mixtures.variances)
    means[NOISE], variances[NOISE] = mixtures.means[NOISE], mixtures.variances[NOISE]
    return Mixtures(means, variances, mixtures.weights, mixtures.phones)


def _moments(mixtures: Mixtures, features: np.ndarray, senones: np.ndarray) -> np.ndarray:
    return mixtures.moments(features[..., senones >= 0], senones[senones >= 0])


def _move_phones(mixtures: Mixtures, moments: np.ndarray) -> Mixtures:
    """Return the mixtures with each phone moved towards its own frames.

    After MLLR, a phone's Gaussians are shifted together, and then each by itself (MAP adaptation).
    """
    means, _ = _transform(mixtures, moments)
    sums, counts = moments[..., TERMS:-1], moments[..., -1:]
    errors = (sums - counts * means).sum(axis=2, keepdims=True)
    means += errors / (counts.sum(axis=2, keepdims=True) + _PHONE_PRIOR_FRAMES)
    means += (sums - counts * means) / (counts + _GAUSSIAN_PRIOR_FRAMES)
    return Mixtures(means, mixtures.variances, mixtures.weights, mixtures.phones)


def _transform(mixtures: Mixtures, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means after MLLR, and the variances scaled by one factor for each term."""
    means, variances = mixtures.means.copy(), mixtures.variances.copy()
    for stream in range(STREAMS):
        mean, variance = (each[:, stream].reshape(-1, TERMS) for each in (means, variances))
        squares, sums, counts = np.split(
            moments[:, stream].reshape(len(mean), -1), [TERMS, 2 * TERMS], axis=1
        )
        prior = _PRIOR_FRAMES / len(mean)
        inputs = np.vstack([mean.T, np.ones(len(mean), np.float32)])
        normal = (((counts + prior) / variance).T.copy()[:, None] * inputs) @ inputs.T
        targets = inputs @ ((sums + prior * mean) / variance)
        moved = (np.linalg.solve(normal, targets.T[..., None])[..., 0] @ inputs).T
        scatter = ((squares - 2 * moved * sums + counts * moved**2) / variance).sum(axis=0)
        means[:, stream] = moved.reshape(-1, GAUSSIANS, TERMS)
        # Half of the step: the frames were chosen to fit, so the whole would be too sure.
        variances[:, stream] *= np.sqrt((scatter + _PRIOR_FRAMES) / (counts.sum() + _PRIOR_FRAMES))
    return means, variances


def _cluster(frames: np.ndarray, clusters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return means, variances and weights, by k-means started from frames of every loudness."""
    by_loudness = np.argsort(frames[:, 0], kind="stable")
    means = frames[by_loudness[(2 * np.arange(clusters) + 1) * len(frames) // (2 * clusters)]]
    for _ in range(4):
        nearest = ((means**2).sum(axis=1) - 2 * frames @ means.T).argmin(axis=1)
        members = (nearest == np.arange(clusters)[:, None]).astype(np.float32)
        sizes = np.maximum(members.sum(axis=1, keepdims=True), 1)
        means = members @ frames / sizes
    return means, np.maximum(members @ frames**2 / sizes - means**2, 0), sizes[:, 0] / len(frames)
