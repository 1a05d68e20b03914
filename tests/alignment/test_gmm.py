"""The acoustic model's parts, against independent implementations."""

import numpy as np
import pytest
from scipy.signal import resample_poly
from scipy.special import logsumexp
from scipy.stats import norm

import how2
from how2.common.files import bundled
from how2.processing.alignment.gmm import network
from how2.processing.alignment.gmm.adaptation import is_narrowband
from how2.processing.alignment.gmm.frontend import read_cepstra, streams
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.phones import NEAREST_ENGLISH
from how2.processing.media.audio import read_audio
from tests.alignment.checks import times

EGG = """Today I'm going to show you how to boil an egg. Fill a small pot with water and bring it to a boil.
Lower the egg into the water with a spoon, so that the shell doesn't crack. Do you like a soft yolk?
Then cook it for six minutes. Cool the egg in cold water before you peel it."""
# Each word's first and end frame by pocketsphinx 5.1.1's forced alignment, with beams of 1e-80.
POCKETSPHINX_FRAMES = [
    (142, 198), (224, 244), (244, 272), (272, 282), (282, 312), (312, 330), (330, 348), (348, 360),
    (360, 398), (398, 408), (408, 445), (512, 534), (534, 539), (539, 576), (576, 639), (639, 658),
    (658, 716), (735, 760), (760, 784), (784, 813), (813, 836), (836, 839), (839, 885), (965, 991),
    (991, 1010), (1010, 1028), (1028, 1054), (1054, 1063), (1063, 1096), (1096, 1112), (1112, 1115),
    (1115, 1171), (1203, 1222), (1222, 1237), (1237, 1243), (1243, 1275), (1275, 1312), (1312, 1364),
    (1428, 1444), (1444, 1458), (1458, 1487), (1487, 1491), (1491, 1543), (1543, 1584), (1625, 1653),
    (1653, 1676), (1676, 1684), (1684, 1696), (1696, 1732), (1732, 1794), (1850, 1874), (1874, 1892),
    (1892, 1917), (1917, 1931), (1931, 1965), (1965, 2003), (2003, 2040), (2040, 2060), (2060, 2097),
    (2097, 2126),
]  # fmt: skip


def test_the_fast_scores_are_the_mixtures_log_likelihoods(talk):
    mixtures, cepstra = AcousticModel().mixtures, read_cepstra([talk.samples])
    features = streams(cepstra - cepstra.mean(axis=0), 210, 380)
    senones = np.array([4000, 7, 96, 1234, 8])
    for senone, scores in zip(senones, mixtures.score(features, senones), strict=True):
        means, variances = (
            each[mixtures.phones[senone], ..., None] for each in (mixtures.means, mixtures.variances)
        )
        densities = norm.logpdf(features[:, None], means, np.sqrt(variances)).sum(axis=2)
        expected = logsumexp(densities, axis=1, b=mixtures.weights[senone, ..., None]).sum(axis=0)
        assert scores == pytest.approx(expected, abs=0.2)


def test_the_network_scores_every_phone_and_its_batches_leave_no_seam(talk, monkeypatch):
    weights, cepstra = network.load_weights(), read_cepstra([talk.samples])[:2000]
    usual = network.PhoneScores(weights, cepstra).llrs(0, 1000)
    assert usual.shape == (1000, len(NEAREST_ENGLISH) * STATES)
    # Under the priors, the likelihood ratios against any sound average to 1.
    assert np.exp(usual) @ weights["priors"] == pytest.approx(1, abs=0.02)
    monkeypatch.setattr(network, "_BATCH_STEPS", 77)
    assert network.PhoneScores(weights, cepstra).llrs(0, 1000) == pytest.approx(usual, abs=0.05)


@pytest.mark.parametrize(("rate", "expected"), [(16_000, False), (8_000, True)])
def test_only_speech_without_its_upper_band_is_narrowband(talk, rate, expected):
    samples = resample_poly(resample_poly(talk.samples / 2, rate, 16_000), 16_000, rate)
    cepstra = read_cepstra([samples.astype(np.int16)])
    assert is_narrowband(cepstra, cepstra[:, 0] > np.median(cepstra[:, 0])) is expected


def test_word_times_are_close_to_those_of_pocketsphinx():
    samples = read_audio(bundled("sample") / "boil-an-egg.mp4")
    assert np.median(abs(times(how2.align(samples, EGG)) - np.array(POCKETSPHINX_FRAMES) / 100)) < 0.025
