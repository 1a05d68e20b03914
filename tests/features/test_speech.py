"""The reference in kaldi/ is Kaldi 5.5.1172's output, from scripts/make_kaldi_reference.py."""

from pathlib import Path

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import resample

from how2.common.errors import How2Error
from how2.processing.features.pitch import track_pitch, viterbi
from how2.processing.features.speech import fbank_pitch
from how2.processing.media.wav import read_wav

KALDI = Path(__file__).parent / "kaldi"


@pytest.fixture(scope="module")
def speech():
    return read_wav(KALDI / "speech.wav")


def assert_equal_to_kaldi(ours, kaldis):
    assert (ours.shape, ours.dtype) == (kaldis.shape, np.float32)
    differences = np.abs(ours - kaldis)
    assert differences[:, :40].max() <= 0.01
    assert np.mean(differences[:, 40:].max(axis=1) <= 0.02) >= 0.99


@pytest.mark.parametrize("name", ["speech", "clipped", "silence", "one-frame", "pitch-runs-longer"])
def test_features_equal_kaldis(name):
    reference = dict(kaldiio.load_ark(str(KALDI / "features.ark")))
    assert_equal_to_kaldi(fbank_pitch(read_wav(KALDI / f"{name}.wav")), reference[name])


def test_features_of_real_recordings_equal_kaldis(shared):
    data = shared / "data"
    paths = dict(line.split() for line in (data / "kaldi/wav.scp").read_text().splitlines())
    reference = dict(kaldiio.load_ark(str(data / "kaldi/fbank-pitch.ark")))
    assert len(paths) == 4
    for name, path in paths.items():
        assert_equal_to_kaldi(fbank_pitch(read_wav(data / path)), reference[name])


def test_filter_banks_equal_torchaudios(speech):
    torch, kaldi = pytest.importorskip("torch"), pytest.importorskip("torchaudio.compliance.kaldi")
    theirs = kaldi.fbank(torch.from_numpy(speech[None]).float(), num_mel_bins=40, dither=0).numpy()
    np.testing.assert_allclose(fbank_pitch(speech)[:, :40], theirs, atol=0.01)


@pytest.mark.parametrize("hertz", [70, 120, 220, 380])
def test_pitch_of_a_buzz_is_its_frequency(hertz):
    sawtooth = (np.arange(16_000) * hertz / 16_000 % 1 * 10_000).astype(np.float32)
    correlation, pitch = track_pitch(sawtooth)
    np.testing.assert_allclose(pitch[:-3], hertz, rtol=0.01)
    assert correlation[:-3].min() > 0.9


@given(states=st.integers(64, 200), penalty=st.sampled_from([2**-16, 2**-10, 2**-4]), seed=st.integers(0, 99))
def test_search_finds_the_cheapest_path(states, penalty, seed):
    # Multiples of powers of two add up exactly.
    scores = np.random.default_rng(seed).integers(-256, 300, (12, states)).astype(np.float32) / 256
    transitions = (penalty * np.arange(1 - states, states) ** 2).astype(np.float32)
    jumps = penalty * np.subtract.outer(np.arange(states), np.arange(states)) ** 2
    cheapest = np.zeros(states)
    for row in scores:
        cheapest = (cheapest + jumps).min(axis=1) + 1 - row

    path = viterbi(scores.copy(), np.zeros(states, np.float32), transitions)

    assert (1 - scores[np.arange(len(path)), path]).sum() + jumps[path[1:], path[:-1]].sum() == cheapest.min()


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (399, 0), (400, 1), (560, 2), (48_000, 298)])
def test_frames_are_whole(speech, samples, frames):
    assert fbank_pitch(speech[:samples]).shape == (frames, 43)


@pytest.mark.parametrize("level", [0, 1000, -32768])
def test_a_constant_signal_has_no_energy(level):
    bands = fbank_pitch(np.full(4000, level, np.int16))[:, :40]
    np.testing.assert_allclose(bands, np.log(np.finfo(np.float32).eps), rtol=1e-6)


@given(arrays(np.int16, st.integers(400, 3000)))
def test_any_audio_gives_finite_features(samples):
    assert np.isfinite(fbank_pitch(samples)).all()


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda samples: samples / 32768,
        lambda samples: (samples / 32768).astype(np.float32)[None],
        lambda samples: (samples / 32768).tolist(),
        lambda samples: samples[:, None],
        lambda samples: samples.astype(">i2"),
        lambda samples: np.column_stack([samples, samples])[:, 0],
    ],
    ids=["float64", "float32 row", "list", "column", "big-endian", "strided"],
)
def test_the_same_audio_in_another_form_gives_the_same_features(speech, rewrite):
    np.testing.assert_array_equal(fbank_pitch(rewrite(speech)), fbank_pitch(speech))


@pytest.mark.parametrize("rate", [22_050, 44_100.0, 48_000])
def test_other_rates_are_resampled(speech, rate):
    features = fbank_pitch(resample(speech / 32768, round(len(speech) * rate / 16_000)), rate)
    expected = fbank_pitch(speech)
    assert features.shape == expected.shape
    assert np.median(np.abs(features - expected)) < 0.01


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros((1000, 2), np.int16), 16_000, r"one channel .* \(1000, 2\)"),
        ("talk.wav", 16_000, "one channel of samples"),
        (np.zeros(1000, np.int32), 16_000, "not int32"),
        (np.full(1000, 9000.0), 16_000, "divide them by 32768"),
        (np.full(1000, np.nan), 16_000, "NaN"),
        (np.zeros(1000), 16, "whole number of Hz"),
        (np.zeros(1000), 8000.5, "whole number of Hz"),
    ],
)
def test_bad_input_is_named(samples, rate, message):
    with pytest.raises(How2Error, match=message):
        fbank_pitch(samples, rate)
