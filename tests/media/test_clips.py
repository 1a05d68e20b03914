import errno
import shutil
import weakref
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from how2.common.errors import disk_is_full
from how2.processing.media.clips import Encoding, cut_clips
from how2.processing.media.frames import stream_frames
from how2.processing.media.mp4 import X264Encoder
from how2.processing.media.probe import probe
from how2.processing.media.wav import read_wav
from tests.media.disks import room_for
from tests.media.films import Film, Viewing, steady

SPANS = {"one": (0.8, 2.0), "two": (4.0, 5.2)}
ENCODING = Encoding()


def cut(source, folder, spans=SPANS, encoding=ENCODING):
    return cut_clips(source, spans, folder, folder / "whole.wav", encoding)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_wavs_hold_the_sources_own_samples(tmp_path):
    source = Film(".wav", None, audio="pcm_s16le", layout="mono", sample_rate=16_000).write(tmp_path / "in")
    clips = cut(source, tmp_path, {"beep": (0.9, 1.10006)})
    np.testing.assert_array_equal(read_wav(clips["beep"].audio), read_wav(source)[14_400:17_601])


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 120), st.integers(1, 30)), min_size=1, max_size=3))
def test_spans_between_frames_give_exactly_those_frames(film, tmp_path_factory, stretches):
    spans = {f"{first}+{count}": (first / 25, (first + count) / 25) for first, count in stretches}
    clips = cut(film, tmp_path_factory.mktemp("exact"), spans)
    for first, count in stretches:
        seen = Viewing(clips[f"{first}+{count}"].video)
        assert seen.numbers == list(range(first, first + count))
        assert seen.times == pytest.approx(np.arange(count) / 25)
        assert seen.seconds == pytest.approx(count / 25)


@pytest.mark.parametrize("name", ["easy-checks.mp4", "caption-demo.webm", "manifesto.mp4"])
def test_skipping_what_no_span_shows_changes_no_picture(shared, name):
    source, (start, end) = shared / "data/videos" / name, (8.3, 9.4)

    def pictures(frames):
        for frame in frames:
            if frame.time > end:
                return
            if frame.time + frame.duration > start:
                yield frame.time, frame.rgb(64).tobytes()

    expected = list(pictures(stream_frames(source)))
    assert len(expected) > 10
    assert list(pictures(stream_frames(source, [(1, 1.5), (start, end)]))) == expected


def test_a_still_picture_shows_in_every_clip(tmp_path):
    clips = cut(Film(frame_times=steady(1, 0, 1)).write(tmp_path / "still"), tmp_path)
    assert [(seen.numbers, seen.seconds) for seen in (Viewing(clip.video) for clip in clips.values())] == [
        ([0], pytest.approx(1.2))
    ] * 2


def test_a_span_shorter_than_a_frame_gets_one(film, tmp_path):
    clip = cut(film, tmp_path, {"blink": (2.005, 2.01)})["blink"]
    assert (len(read_wav(clip.audio)), Viewing(clip.video).numbers) == (80, [50])


def test_a_span_just_past_the_end_is_padded_and_impossible_ones_are_left_out(film, tmp_path):
    spans = {"past": (5, 7), "far past": (5, 9), "after": (6.5, 7), "empty": (1, 1), "early": (-1, 1)}
    clips = cut(film, tmp_path, spans)
    assert list(clips) == ["past"]
    assert (len(read_wav(clips["past"].audio)), len(read_wav(tmp_path / "whole.wav"))) == (32_000, 112_000)
    assert Viewing(clips["past"].video).seconds == pytest.approx(2)


def test_mp4s_are_what_browsers_play(tmp_path):
    clip = cut(Film(video="libx265", pixel_format="yuv420p10le").write(tmp_path / "in"), tmp_path)["one"]
    with av.open(str(clip.video)) as container:
        assert [stream.codec_context.format.name for stream in container.streams.video] == ["yuv420p"]
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
    data = clip.video.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


def test_a_second_run_writes_the_same_bytes(film, tmp_path):
    cut(film, tmp_path / "first")
    cut(film, tmp_path / "second")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_encoders_do_not_pile_up(film, tmp_path, monkeypatch):
    # Each holds some 40 MB at 720p, and a long video has a thousand sentences.
    alive, counts, finish = weakref.WeakSet(), [], X264Encoder.finish

    def counting_finish(encoder):
        alive.add(encoder)
        counts.append(len(alive))
        return finish(encoder)

    monkeypatch.setattr(X264Encoder, "finish", counting_finish)
    cut(film, tmp_path, {str(number): (number / 2, number / 2 + 0.4) for number in range(10)})
    assert len(counts) == 10
    assert max(counts) <= 2


def test_video_settings_leave_the_checksum_alone(film, tmp_path):
    fine = cut(film, tmp_path / "fine", encoding=Encoding(crf=5))["one"]
    rough = cut(film, tmp_path / "rough", encoding=Encoding(crf=45))["one"]
    without = cut(film, tmp_path / "without", encoding=None)
    assert rough.video.stat().st_size < fine.video.stat().st_size
    assert sorted(contents(tmp_path / "without")) == ["one.wav", "two.wav", "whole.wav"]
    assert fine.checksum == rough.checksum == without["one"].checksum != without["two"].checksum


@pytest.mark.parametrize("name", ["my talk", 'it\'s "fine"', "part:1", "pipe:0", "-i", "café 50%d #?"])
def test_awkward_names_are_only_names(film, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    source = shutil.copy(film, Path(f"{name}.mp4"))
    clips = cut(source, Path(name), {name: SPANS["one"]})
    assert probe(source).has_picture
    assert Viewing(clips[name].video.absolute()).numbers == list(range(20, 50))


def test_no_room_for_the_sound_is_no_fault_of_the_video(film, tmp_path):
    with pytest.raises(OSError) as caught, room_for(50_000):
        cut(film, tmp_path)
    assert disk_is_full(caught.value)
    assert not contents(tmp_path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_no_room_for_an_mp4_is_no_fault_of_the_video(film, tmp_path):
    (tmp_path / "one.mp4").symlink_to("/dev/full")
    with pytest.raises(OSError) as caught:
        cut(film, tmp_path)
    assert caught.value.errno == errno.ENOSPC
    assert not list(tmp_path.glob("*.mp4"))
