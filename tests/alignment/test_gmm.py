"""The acoustic model's parts, against independent implementations."""

import re

import numpy as np
import pytest
from pocketsphinx import Decoder
from scipy.special import logsumexp
from scipy.stats import norm

import how2
from how2.common.files import bundled
from how2.processing.alignment.english.lexicon import model_folder
from how2.processing.alignment.gmm.cepstra import streams
from how2.processing.alignment.gmm.model import AcousticModel
from how2.processing.alignment.gmm.normalise import read_cepstra
from how2.processing.media.audio import read_audio
from tests.alignment.checks import times

EGG = """Today I'm going to show you how to boil an egg. Fill a small pot with water and bring it to a boil.
Lower the egg into the water with a spoon, so that the shell doesn't crack. Do you like a soft yolk?
Then cook it for six minutes. Cool the egg in cold water before you peel it."""


def test_the_fast_scores_are_the_mixtures_log_likelihoods(talk):
    mixtures = AcousticModel(model_folder() / "en-us").mixtures
    features = streams(read_cepstra([talk.samples], np.zeros(13)), 210, 380)
    senones = np.array([4000, 7, 96, 1234, 8])
    for senone, scores in zip(senones, mixtures.score(features, senones), strict=True):
        means, variances = (
            each[mixtures.phones[senone], ..., None] for each in (mixtures.means, mixtures.variances)
        )
        densities = norm.logpdf(features[:, None], means, np.sqrt(variances)).sum(axis=2)
        expected = logsumexp(densities, axis=1, b=mixtures.weights[senone, ..., None]).sum(axis=0)
        assert scores == pytest.approx(expected, abs=0.2)


def test_word_times_are_close_to_those_of_pocketsphinx():
    samples = read_audio(bundled("sample") / "boil-an-egg.mp4")
    decoder = Decoder(lm=None, bestpath=False, beam=1e-80, pbeam=1e-80, wbeam=1e-60, loglevel="FATAL")
    decoder.set_align_text(" ".join(re.findall("[a-z']+", EGG.lower())))
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), full_utt=True)
    decoder.end_utt()
    theirs = np.array(
        [(each.start_frame, each.end_frame + 1) for each in decoder.seg() if each.word[0].isalpha()]
    )
    assert np.median(abs(times(how2.align(samples, EGG)) - theirs / 100)) < 0.025
