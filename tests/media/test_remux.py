import pytest

from how2.common.errors import Unusable, disk_is_full
from how2.processing.media.audio import read_audio
from how2.processing.media.frames import stream_frames
from how2.processing.media.remux import remux
from tests.media.disks import room_for
from tests.media.films import BEEPS, Film, beep_times, read_picture

H264, AV1 = Film(audio=None), Film(video="libsvtav1", audio=None)
VP9 = Film(".webm", "libvpx-vp9", audio=None)
AAC, OPUS = Film(".m4a", None), Film(".webm", None, audio="libopus", sample_rate=48_000)


def download(folder, picture, sound):
    return [sound.write(folder / "sound"), picture.write(folder / "picture")]


@pytest.mark.parametrize(
    ("picture", "sound", "suffix"),
    [
        (H264, AAC, ".mp4"),
        (H264, AAC, ".mkv"),
        (H264, OPUS, ".mkv"),
        (AV1, AAC, ".mkv"),
        (VP9, OPUS, ".webm"),
        (Film(audio=None, rotation=90), AAC, ".mkv"),
    ],
)
def test_joined_parts_keep_their_clock(tmp_path, picture, sound, suffix):
    parts, joined = download(tmp_path, picture, sound), tmp_path / f"joined{suffix}"
    remux(parts, joined)
    frames = [(frame.time, read_picture(frame.rgb())[0]) for frame in stream_frames(joined)]
    assert [number for _, number in frames] == list(range(150))
    assert [time for time, _ in frames] == pytest.approx(picture.frame_times, abs=0.003)
    assert beep_times(read_audio(joined)) == pytest.approx(BEEPS, abs=0.003)


def test_joining_twice_gives_the_same_bytes(tmp_path):
    parts = download(tmp_path, H264, OPUS)
    remux(parts, tmp_path / "first.mkv")
    remux(parts, tmp_path / "second.mkv")
    assert (tmp_path / "first.mkv").read_bytes() == (tmp_path / "second.mkv").read_bytes()


def test_a_part_cut_short_is_not_joined(tmp_path):
    parts = download(tmp_path, H264, OPUS)
    parts[0].write_bytes(parts[0].read_bytes()[:5000])
    with pytest.raises(Unusable, match=r"sound\.webm is cut short"):
        remux(parts, tmp_path / "joined.mkv")


def test_a_format_that_cannot_hold_a_part_leaves_no_file(tmp_path):
    parts = download(tmp_path, H264, OPUS)
    with pytest.raises(Unusable, match="cannot hold its video"):
        remux(parts, tmp_path / "joined.webm")
    assert set(tmp_path.iterdir()) == set(parts)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_no_room_is_no_fault_of_the_video(tmp_path, suffix):
    parts = download(tmp_path, H264, AAC)
    with pytest.raises(OSError) as caught, room_for(4000):
        remux(parts, tmp_path / f"joined{suffix}")
    assert disk_is_full(caught.value)
    assert set(tmp_path.iterdir()) == set(parts)
