"""Files that cannot be used are refused with their reason, and slightly damaged ones are not."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.common.errors import Unusable
from how2.processing.media.audio import read_audio
from how2.processing.media.clips import Encoding, cut_clips
from how2.processing.media.probe import probe
from how2.processing.media.remux import remux
from how2.processing.media.wav import read_wav, write_wav
from tests.media.films import BEEPS, SECONDS, Film, beep_times

WHOLE = {
    "MP4": Film(),
    "MP4, index first": Film(options={"movflags": "faststart"}),
    "Matroska": Film(".mkv"),
    "WebM": Film(".webm", "libvpx-vp9", audio="libopus", sample_rate=48_000),
    "AVI": Film(".avi", "mpeg4", audio="pcm_s16le"),
    "WAV": Film(".wav", None, audio="pcm_s16le"),
    "MP3": Film(".mp3", None, audio="libmp3lame"),
    "FLAC": Film(".flac", None, audio="flac", heard=((0, 4.8),)),
}


@pytest.fixture(scope="module", params=WHOLE)
def whole(request, tmp_path_factory):
    return WHOLE[request.param].write(tmp_path_factory.mktemp("whole") / "whole")


def reason_from(function, *arguments):
    with pytest.raises(Unusable) as caught:
        function(*arguments)
    assert arguments[0].name in caught.value.detail
    return caught.value.reason


@pytest.mark.parametrize("share", [0.6, 0.8])
def test_a_file_cut_short_is_truncated(whole, tmp_path, share):
    data, part = whole.read_bytes(), tmp_path / whole.name
    part.write_bytes(data[: int(share * len(data))])
    assert probe(whole).has_audio
    assert reason_from(probe, part) == "truncated"


@pytest.mark.parametrize("name", ["easy-checks.mp4", "caption-demo.webm", "manifesto.mp4", "sintel.mp3"])
def test_a_real_download_cut_short_is_truncated(shared, tmp_path, name):
    source = shared / "data/videos" / name
    (tmp_path / name).write_bytes(source.read_bytes()[: source.stat().st_size * 9 // 10])
    assert probe(source).has_picture == (name != "sintel.mp3")
    assert reason_from(probe, tmp_path / name) == "truncated"


@pytest.mark.parametrize(
    "data",
    [b"", b"<!doctype html><title>404</title>", b"WEBVTT\n\n00:01.000 --> 00:02.000\nHi\n", bytes(5000)],
    ids=["empty", "web page", "subtitles", "zeros"],
)
def test_what_is_not_media_is_unreadable(tmp_path, data):
    (tmp_path / "talk.mp4").write_bytes(data)
    assert reason_from(probe, tmp_path / "talk.mp4") == "unreadable"


def test_a_missing_file_is_unreadable(tmp_path):
    assert reason_from(probe, tmp_path / "gone.mp4") == "unreadable"


def test_a_film_without_sound_has_no_audio(tmp_path):
    source = Film(audio=None).write(tmp_path / "mute")
    assert not probe(source).has_audio
    assert reason_from(cut_clips, source, {"one": (0, 1)}, tmp_path, tmp_path / "all.wav", None) == "no_audio"
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.slow
def test_more_than_a_day_is_too_long(tmp_path):
    day = 24 * 3600
    source = Film(".mkv", None, audio="pcm_s16le", heard=((0, 1), (day, day + 1))).write(tmp_path / "day")
    assert reason_from(probe, source) == reason_from(read_audio, source) == "too_long"


@pytest.mark.parametrize("kind", ["MP4", "Matroska", "AVI", "WAV"])
def test_a_title_that_is_not_utf8_changes_nothing(tmp_path, kind):
    clean = replace(WHOLE[kind], title="Cafe creme").write(tmp_path / "clean")
    latin = clean.with_stem("latin")
    latin.write_bytes(clean.read_bytes().replace(b"Cafe creme", "Café crème".encode("latin-1")))
    assert latin.read_bytes() != clean.read_bytes()
    results = []
    for source in (clean, latin):
        folder = tmp_path / source.stem
        cut_clips(source, {"one": (0.5, 1.5)}, folder, folder / "all.wav", Encoding())
        remux([source], folder / "joined.mkv")
        results.append((probe(source), {path.name: path.read_bytes() for path in folder.iterdir()}))
    assert results[0] == results[1]


def damaged(path, start, stop):
    data = bytearray(path.read_bytes())
    start, stop = int(start * len(data)), int(stop * len(data))
    data[start:stop] = random.Random(0).randbytes(stop - start)
    path.write_bytes(data)
    return path


def test_sound_keeps_its_place_after_damaged_packets(tmp_path):
    source = damaged(Film(video=None).write(tmp_path / "scratched"), 0.4, 0.45)
    samples = read_audio(source)
    assert len(samples) / 16_000 == pytest.approx(SECONDS, abs=0.03)
    assert beep_times(samples)[-1] == pytest.approx(BEEPS[-1], abs=0.03)


def test_sound_that_is_largely_damaged_is_unreadable(tmp_path):
    source = damaged(Film(video=None).write(tmp_path / "ruined"), 0.1, 0.8)
    assert reason_from(read_audio, source) == "unreadable"


@pytest.mark.parametrize("seed", range(6))
def test_stray_bytes_give_clips_or_a_reason(whole, tmp_path, seed):
    rng, data, source = random.Random(seed), bytearray(whole.read_bytes()), tmp_path / whole.name
    for _ in range(8):
        # Headers and indexes lie at the ends.
        data[rng.randrange(-3000, 1000)] = rng.randrange(256)
    source.write_bytes(data)
    try:
        probe(source)
        clips = cut_clips(source, {"one": (0.5, 1.5)}, tmp_path, tmp_path / "all.wav", Encoding())
    except Unusable as error:
        assert error.reason in {"unreadable", "truncated", "no_audio", "too_long"}
    else:
        assert all(len(read_wav(clip.audio)) == 16_000 for clip in clips.values())


@given(kept=st.integers(0, 243))
def test_a_wav_cut_short_is_never_read(film, tmp_path_factory, kept):
    path = tmp_path_factory.getbasetemp() / "short.wav"
    write_wav(path, read_audio(film)[:100])
    path.write_bytes(path.read_bytes()[:kept])
    assert reason_from(read_wav, path) == ("truncated" if kept >= 44 else "unreadable")


def test_a_wav_of_another_kind_is_not_read_as_a_clip(tmp_path):
    assert reason_from(read_wav, WHOLE["WAV"].write(tmp_path / "stereo")) == "unreadable"
