"""Whatever the file, its picture, its sound and the times that we cut at share one clock."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import pytest

from how2.processing.media.audio import read_audio
from how2.processing.media.clips import Encoding, cut_clips
from how2.processing.media.frames import read_frames, stream_frames
from how2.processing.media.probe import probe
from how2.processing.media.wav import read_wav
from tests.media.films import BEEPS, SECONDS, Film, Viewing, beep_times, read_picture, steady

VARIABLE_RATE = steady(30, 0, 1.6) + steady(10, 1.6, 2.8) + [2.8, 4.0] + steady(50, 4.4, 5) + steady(25, 5)
OPUS = {"audio": "libopus", "sample_rate": 48_000}
FILMS = {
    "H.264": Film(),
    "H.264 at 29.97 fps": Film(frame_times=steady(30_000 / 1001)),
    "H.264 in Matroska": Film(".mkv"),
    "H.264 in MPEG-TS": Film(".ts", heard=((0.5, SECONDS),), origin=3600),
    "H.264 in fragments": Film(options={"movflags": "frag_keyframe+delay_moov"}),
    "10-bit HEVC": Film(video="libx265", pixel_format="yuv420p10le"),
    "VP8": Film(".webm", "libvpx", **OPUS),
    "VP9": Film(".webm", "libvpx-vp9", **OPUS),
    "AV1": Film(".mp4", "libsvtav1"),
    "AV1 in WebM": Film(".webm", "libsvtav1", **OPUS),
    "MPEG-4 in AVI": Film(".avi", "mpeg4", audio="pcm_s16le"),
    "H.264 with B-frames in AVI": Film(".avi", audio="pcm_s16le"),
    "MPEG-4 with B-frames in AVI": Film(".avi", "mpeg4", audio="pcm_s16le", b_frames=2),
    "variable frame rate": Film(frame_times=VARIABLE_RATE),
    "variable frame rate in WebM": Film(".webm", "libvpx-vp9", VARIABLE_RATE, **OPUS),
    "picture starts late": Film(frame_times=steady(25, 0.8)),
    "picture starts late in Matroska": Film(".mkv", frame_times=steady(25, 0.8)),
    "picture ends early": Film(frame_times=steady(25, 0, 5)),
    "sound starts late": Film(heard=((0.8, SECONDS),)),
    "sound starts late in WebM": Film(".webm", "libvpx-vp9", heard=((0.8, SECONDS),), **OPUS),
    "sound has a gap": Film(".mkv", audio="pcm_s16le", heard=((0, 1.5), (2.2, SECONDS))),
    "both start late": Film(audio="alac", origin=10),
    "both start late in Matroska": Film(".mkv", audio="flac", origin=10),
    "turned by 90": Film(rotation=90),
    "turned by 180": Film(rotation=180),
    "turned by 270": Film(rotation=270),
    "mirrored": Film(mirrored=True),
    "turned and mirrored": Film(rotation=90, mirrored=True),
    "odd size": Film(".webm", "libvpx-vp9", size=(131, 75), **OPUS),
    "odd size in 4:4:4, turned": Film(size=(131, 75), pixel_format="yuv444p", rotation=90),
    "wide pixels": Film(pixel_aspect=2),
    "5.1": Film(layout="5.1", sample_rate=48_000),
    "5.1 in AC-3": Film(".mkv", audio="ac3", layout="5.1", sample_rate=48_000),
    "8 kHz": Film(layout="mono", sample_rate=8_000),
    "two sound tracks": Film(".mkv", second_track=True),
    "with cover art": Film(cover_art=True),
}
# They overlap, come out of order, skip key frames, and have edges between frames.
SPANS = {"late": (4.313, 5.87), "first": (0.0, 1.53), "middle": (2.171, 3.3), "overlap": (0.707, 2.9)}
SOUND_TOLERANCE = 0.003


@dataclass
class Cut:
    film: Film
    source: Path
    folder: Path


@pytest.fixture(scope="module", params=FILMS)
def cut(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cut")
    source = FILMS[request.param].write(folder / "source")
    cut_clips(source, SPANS, folder, folder / "whole.wav", Encoding())
    return Cut(FILMS[request.param], source, folder)


def beeps_within(start, end):
    return [beep - start for beep in BEEPS if start <= beep < end]


@pytest.mark.slow
def test_length_is_what_a_player_shows(cut):
    info = probe(cut.source)
    assert (info.has_audio, info.has_picture) == (True, True)
    assert info.duration == pytest.approx(SECONDS, abs=0.05)


def test_the_slot_that_xvid_leaves_empty_before_a_b_frame_delays_nothing(tmp_path):
    plain = Film(".avi", "mpeg4", audio=None, b_frames=2).write(tmp_path / "plain")
    with av.open(str(plain)) as source, av.open(str(tmp_path / "xvid.avi"), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        stream.codec_context.codec_tag, stream.time_base = "XVID", source.streams.video[0].time_base
        for packet in (each for each in source.demux() if each.size):
            packet.stream = stream
            packet.pts = packet.dts = packet.dts and packet.dts + 2
            output.mux(packet)
    shown = [(frame.time, read_picture(frame.rgb())[0]) for frame in stream_frames(tmp_path / "xvid.avi")]
    assert shown == [(pytest.approx(number / 25), number) for number in range(25 * SECONDS)]


def test_wavs_are_exact_slices_with_their_beeps_in_place(cut):
    whole = read_wav(cut.folder / "whole.wav")
    for name, (start, end) in SPANS.items():
        samples = read_wav(cut.folder / f"{name}.wav")
        np.testing.assert_array_equal(samples, whole[round(start * 16_000) : round(end * 16_000)])
        assert beep_times(samples) == pytest.approx(beeps_within(start, end), abs=SOUND_TOLERANCE)


def test_mp4s_hold_the_frames_of_their_spans_and_flash_with_the_beep(cut):
    film = cut.film
    frame = np.median(np.diff(film.frame_times))
    width, height = film.size
    for name, (start, end) in SPANS.items():
        seen = Viewing(cut.folder / f"{name}.mp4")
        first, last = seen.numbers[0], seen.numbers[-1]
        assert seen.size == (width * film.pixel_aspect // 2 * 2, height // 2 * 2)
        assert seen.numbers == list(range(first, last + 1))
        assert first - film.frame_at(start) in (0, 1)
        assert film.frame_at(end) - last in (0, 1)
        shown = [max(0, time - start) for time in film.frame_times[first + 1 : last + 1]]
        assert seen.times == pytest.approx([0, *shown], abs=frame)
        assert seen.seconds == pytest.approx(end - start, abs=frame)
        assert seen.sound_seconds == pytest.approx(end - start, abs=SOUND_TOLERANCE)
        assert seen.beeps == pytest.approx(beeps_within(start, end), abs=SOUND_TOLERANCE)
        assert seen.flashes == pytest.approx(seen.beeps, abs=frame)


def test_frames_read_from_the_source_are_those_of_the_clips(cut):
    for name, span in SPANS.items():
        numbers = [read_picture(each)[0] for each in read_frames(cut.source, span, None, 36)]
        assert numbers == Viewing(cut.folder / f"{name}.mp4").numbers


def test_frames_come_upright_with_their_times(cut):
    frames = [(frame.time, read_picture(frame.rgb(36))[0]) for frame in stream_frames(cut.source)]
    assert [number for _, number in frames] == list(range(len(cut.film.frame_times)))
    assert [time for time, _ in frames] == pytest.approx(cut.film.frame_times, abs=0.002)


@pytest.mark.parametrize(
    "film",
    [
        Film(".mp3", None, audio="libmp3lame", cover_art=True),
        Film(".mp4", None, cover_art=True),
        Film(".flac", None, audio="flac", cover_art=True),
        Film(".opus", None, **OPUS),
        Film(".wav", None, audio="pcm_u8", layout="mono", sample_rate=8_000),
        Film(".wav", None, audio="pcm_s24le", layout="5.1", sample_rate=96_000),
    ],
    ids=lambda film: film.audio,
)
def test_sound_alone_gives_no_mp4_even_with_cover_art(tmp_path, film):
    source = film.write(tmp_path / "source")
    clips = cut_clips(source, SPANS, tmp_path, tmp_path / "whole.wav", Encoding())
    assert not probe(source).has_picture
    assert [clip.video for clip in clips.values()] == [None] * len(SPANS)
    assert beep_times(read_audio(source)) == pytest.approx(BEEPS, abs=SOUND_TOLERANCE)
