"""Each measure of a clip, against its reference or a known fault."""

import sys
from unittest.mock import MagicMock

import av
import numpy as np
import pytest
from scipy import signal

from how2.processing.media.audio import read_audio, stream_audio
from how2.processing.media.wav import to_floats
from how2.processing.quality.dnsmos import dnsmos
from how2.processing.quality.waveform import bandwidth, clipping, loudness, treble
from tests.videos import SAMPLE

RATE = 48_000
EGG = SAMPLE / "boil-an-egg.mp4"


def read(path):
    return to_floats(np.concatenate(list(stream_audio(path, rate=RATE))))


@pytest.fixture(scope="module")
def speech():
    """Two sentences of the sample, whose source has 22,050 Hz."""
    return read(EGG)[int(1.5 * RATE) : int(8.5 * RATE)]


def coded(samples, path, codec, bit_rate):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, RATE, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return read(path)


def tone(decibels, seconds, rate=RATE):
    return 10 ** (decibels / 20) * np.sin(2 * np.pi * 997 * np.arange(round(seconds * rate)) / rate)


@pytest.mark.slow
@pytest.mark.parametrize(("samples", "tolerance"), [(76_543, 0.001), (180_000, 0.001), (200_000, 0.1)])
def test_dnsmos_is_what_its_makers_code_gives(monkeypatch, samples, tolerance):
    # They use librosa only for another model, P.808, whose score is not compared.
    monkeypatch.setitem(sys.modules, "librosa", MagicMock())
    from speechmos import dnsmos as makers

    monkeypatch.setattr(makers.DNSMOS, "audio_melspec", lambda self, audio: np.zeros((900, 120)))
    clip = to_floats(read_audio(EGG)[24_000:][:samples])
    wanted = makers.run(clip, 16_000)
    scores = [wanted[name] for name in ("sig_mos", "bak_mos", "ovrl_mos")]
    assert dnsmos(clip) == pytest.approx(scores, abs=tolerance)


@pytest.mark.parametrize("rate", [8_000, 22_050, 48_000])
def test_a_full_scale_tone_has_the_loudness_that_bs_1770_states(rate):
    assert loudness(tone(0, 2, rate), rate) == pytest.approx(-3.01, abs=0.05)


def test_loudness_leaves_out_pauses_and_takes_a_short_clip():
    gated = np.concatenate([tone(-72, 2), tone(-36, 2), tone(-20, 20), tone(-36, 2)])
    assert loudness(gated, RATE) == pytest.approx(-23.01, abs=0.1)
    assert loudness(tone(-20, 0.1), RATE) == pytest.approx(-23.01, abs=0.1)


@pytest.mark.parametrize("length", [0, 10, RATE])
def test_silence_has_no_bandwidth_loudness_or_clipping(length):
    silence = np.zeros(length, np.float32)
    assert (bandwidth(silence, RATE), loudness(silence, RATE), clipping(silence)) == (None, None, 0)
    assert treble(silence, RATE) is None


@pytest.mark.parametrize("rate", [8_000, 11_025])
@pytest.mark.parametrize("hiss", [0, 0.001])
def test_upsampling_and_hiss_add_no_bandwidth(speech, rate, hiss):
    narrow = signal.resample_poly(signal.resample_poly(speech, rate, RATE), RATE, rate)
    narrow += np.random.default_rng(0).normal(0, hiss, len(narrow))
    assert bandwidth(narrow, RATE) == pytest.approx(rate / 2, rel=0.08)
    assert bandwidth(speech, RATE) == pytest.approx(11_025, rel=0.05)


def test_treble_shows_a_gentle_low_pass_that_leaves_the_band_wide(speech):
    assert treble(tone(-20, 1) + 0.01 * np.sin(np.arange(RATE)), RATE) == pytest.approx(-20, abs=0.1)
    assert treble(tone(0, 1, 8_000), 8_000) == -100
    muffled = signal.sosfilt(signal.butter(2, 3_400, fs=RATE, output="sos"), speech)
    assert bandwidth(muffled, RATE) > 7_000 and treble(muffled, RATE) < treble(speech, RATE) - 12


def test_a_codecs_low_pass_shows(speech, tmp_path):
    assert 3_500 < bandwidth(coded(speech, tmp_path / "low.opus", "libopus", 7_000), RATE) < 5_200


def test_clipping_shows_after_a_drop_in_level_and_lossy_coding(speech, tmp_path):
    level = np.quantile(np.abs(speech), 0.97)
    clipped = speech.clip(-level, level) / 2
    assert clipping(clipped) == pytest.approx(0.03, rel=0.1)
    assert clipping(speech.clip(None, level)) == pytest.approx(np.mean(speech > level), rel=0.1)
    assert 0.01 < clipping(coded(clipped, tmp_path / "clipped.m4a", "aac", 96_000)) < 0.03
    assert clipping(speech / np.abs(speech).max()) == 0
    assert clipping(coded(speech, tmp_path / "clean.m4a", "aac", 96_000)) == 0
