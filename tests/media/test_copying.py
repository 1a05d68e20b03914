"""Clips that take frames from the source as they are: spliced by default, or copied whole."""

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from how2.processing.media.clips import Encoding, cut_clips
from how2.processing.media.frames import read_frames
from tests.media.films import BEEPS, Film, Viewing, read_picture, steady

CLOSED = "keyint=30:min-keyint=30:scenecut=0:bframes=3:b-adapt=0"
OPUS = {"audio": "libopus", "sample_rate": 48_000}
SPAN = 0.8, 4.92
FRAMES = list(range(20, 123))
SPLICED = {
    "MP4": Film(x264=CLOSED),
    "Matroska": Film(".mkv", x264=CLOSED),
    "MPEG-TS": Film(".ts", x264=CLOSED, audio="mp2", origin=3600),
    "without B-frames or CABAC": Film(x264="keyint=30:scenecut=0:bframes=0:cabac=0:8x8dct=0"),
}


def cut(source, folder, spans=None, **encoding):
    return cut_clips(source, spans or {"clip": SPAN}, folder, folder / "whole.wav", Encoding(**encoding))


def pictures(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray() for frame in container.decode(video=0)]


def untouched(source, clip):
    """The numbers of the frames that are the source's to the bit."""
    originals = pictures(source)
    return [
        n
        for n, each in zip(Viewing(clip).numbers, pictures(clip), strict=True)
        if (each == originals[n]).all()
    ]


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    return SPLICED["MP4"].write(tmp_path_factory.mktemp("closed") / "film")


@pytest.mark.parametrize("name", SPLICED)
def test_whole_groups_of_pictures_are_copied_between_encoded_edges(tmp_path, name):
    source = SPLICED[name].write(tmp_path / "source")
    clip = cut(source, tmp_path)["clip"]
    seen = Viewing(clip.video)
    assert np.diff(seen.numbers).tolist() == [1] * 102 and seen.times == pytest.approx(np.arange(103) / 25)
    assert seen.flashes == pytest.approx(seen.beeps, abs=0.04) and clip.lead_in is None
    assert set(range(30, 120)) <= set(untouched(source, clip.video))


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 90), st.integers(1, 60)), min_size=1, max_size=3),
    st.floats(-0.019, 0.019),
)
def test_any_spliced_span_has_exactly_its_frames(closed, tmp_path_factory, runs, error):
    spans = {
        f"{first}+{count}": (max(first / 25 + error, 0), (first + count) / 25 - error)
        for first, count in runs
    }
    clips = cut(closed, tmp_path_factory.mktemp("exact"), spans)
    for first, count in runs:
        name = f"{first}+{count}"
        seen = Viewing(clips[name].video)
        assert seen.numbers == list(range(first, first + count)) and seen.seconds == pytest.approx(count / 25)
        assert [
            read_picture(each)[0] for each in read_frames(closed, spans[name], None, None)
        ] == seen.numbers


def test_a_spliced_clip_can_be_sought_in(closed, tmp_path):
    with av.open(str(cut(closed, tmp_path)["clip"].video)) as container:
        stream = container.streams.video[0]
        # Both parameter sets are in the header, for a decoder that reads them nowhere else.
        assert stream.codec_context.extradata[5] & 31 == 2 and stream.frames == len(FRAMES)
        for position in (102, 50, 3, 99):
            container.seek(int(position / 25 / stream.time_base), stream=stream)
            frame = next(each for each in container.decode(stream) if each.time > position / 25 - 0.01)
            assert read_picture(frame.to_ndarray(format="rgb24"))[0] == FRAMES[position]


@pytest.mark.parametrize("encoding", [{"splice": False}, {"crf": 51}])
def test_nothing_is_spliced_on_request_or_if_clips_would_grow(tmp_path, encoding):
    source = Film(x264=CLOSED, grain=40).write(tmp_path / "source")
    assert untouched(source, cut(source, tmp_path, **encoding)["clip"].video) == []


@pytest.mark.parametrize(
    "film",
    [
        *SPLICED.values(),
        Film(),
        Film(video="libx265"),
        Film(".webm", "libvpx-vp9", **OPUS),
        Film(".webm", "libsvtav1", **OPUS),
        Film(frame_times=steady(25, 0, 1) + steady(5, 1)),
    ],
    ids=[*SPLICED, "open groups", "HEVC", "VP9", "AV1", "variable rate"],
)
def test_a_copied_clip_starts_on_its_frame_and_gives_its_lead_in(tmp_path, film):
    source, span = film.write(tmp_path / "source"), (2.2, 4.92)
    clip, encoded = (
        cut(source, tmp_path / kind, {"clip": span}, clips=kind)["clip"] for kind in ("copy", "encode")
    )
    seen, exact = Viewing(clip.video), Viewing(encoded.video).numbers
    assert seen.numbers[: len(exact)] == exact and len(seen.numbers) <= len(exact) + 2
    assert untouched(source, clip.video) == seen.numbers
    assert seen.beeps == pytest.approx([beep - span[0] for beep in BEEPS[1:]], abs=0.015)
    with av.open(str(clip.video), options={"ignore_editlist": "1"}) as container:
        every = [
            (read_picture(each.to_ndarray(format="rgb24"))[0], each.time)
            for each in container.decode(video=0)
        ]
    number, time = every[clip.lead_in.frames]
    assert (number, time - every[0][1]) == (exact[0], pytest.approx(clip.lead_in.seconds, abs=0.001))


def test_a_copied_clip_stays_upright(tmp_path):
    clip = cut(Film(rotation=90).write(tmp_path / "source"), tmp_path, clips="copy")["clip"]
    assert clip.lead_in and read_picture(read_frames(clip.video, (0, 0.04), None, None)[0])[0] == FRAMES[0]


@pytest.mark.parametrize("film", [Film(".webm", "libvpx", **OPUS), Film(".avi", "mpeg4", audio="pcm_s16le")])
def test_what_an_mp4_cannot_hold_is_encoded_all_the_same(tmp_path, film):
    clip = cut(film.write(tmp_path / "source"), tmp_path, clips="copy")["clip"]
    assert (clip.lead_in, Viewing(clip.video).numbers) == (None, FRAMES)


@pytest.mark.parametrize("kind", ["encode", "copy"])
@pytest.mark.parametrize(
    ("rotation", "most", "size"), [(0, 37, (64, 36)), (90, 36, (64, 36)), (0, 720, (128, 72))]
)
def test_clips_are_no_higher_than_asked(tmp_path, kind, rotation, most, size):
    source = Film(rotation=rotation, x264=CLOSED).write(tmp_path / "source")
    seen = Viewing(cut(source, tmp_path, clips=kind, max_height=most)["clip"].video)
    assert (seen.size, seen.numbers[: len(FRAMES)]) == (size, FRAMES)
