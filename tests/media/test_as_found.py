"""Files that have been miswired, dubbed or joined."""

import av
import numpy as np
import pytest

from how2.processing.media.audio import read_audio
from how2.processing.media.clips import Encoding, cut_clips
from how2.processing.media.probe import probe
from tests.commands import how2, rows
from tests.media.films import BEEPS, SECONDS, Film, beep_times
from tests.videos import SAMPLE


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_f32le", "pcm_u8", "aac"])
def test_an_inverted_channel_does_not_cancel_the_other(tmp_path, codec):
    speech = read_audio(SAMPLE / "boil-an-egg.mp4").astype(np.float32) / 32768

    def mixed(sign):
        with av.open(str(tmp_path / f"{sign}.mkv"), "w") as container:
            stream = container.add_stream(codec, 16_000, layout="stereo")
            frame = av.AudioFrame.from_ndarray(np.stack([speech, sign * speech]), "fltp", "stereo")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux(stream.encode(frame) + stream.encode(None))
        return read_audio(tmp_path / f"{sign}.mkv").astype(float)

    right, inverted = mixed(1), mixed(-1)
    assert np.std(inverted - right) < 0.1 * np.std(right)


def joined(tmp_path, *films):
    parts = [film.write(tmp_path / f"part{number}") for number, film in enumerate(films)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    return tmp_path / "joined.ts", probe(parts[0]).duration


@pytest.mark.parametrize("second_origin", [1, 100])
def test_joined_transport_streams_play_one_after_the_other(tmp_path, second_origin):
    path, first = joined(tmp_path, Film(".ts", origin=1), Film(".ts", origin=second_origin))
    assert probe(path).duration == pytest.approx(2 * SECONDS, abs=0.2)
    beeps = beep_times(read_audio(path))
    assert np.subtract(beeps[3:], beeps[:3]) == pytest.approx([first] * len(BEEPS), abs=0.005)
    [clip] = cut_clips(
        path, {"a": (beeps[4] - 0.4, beeps[4] + 0.4)}, tmp_path, tmp_path / "all.wav", Encoding()
    ).values()
    with av.open(str(clip.video)) as container:
        flashes = [frame.time for frame in container.decode(video=0) if frame.to_ndarray()[10, 60] > 127]
    assert flashes[0] == pytest.approx(0.4, abs=0.045)


@pytest.mark.parametrize("size", [(128, 72), (130, 74)])
def test_a_picture_that_changes_shape_gets_bars(tmp_path, size):
    path, first = joined(tmp_path, Film(".ts", size=size, origin=1), Film(".ts", size=(72, 72), origin=1))
    spans = {"wide": (1.05, 1.15), "square": (first + 1.08, first + 1.18)}
    widths = []
    for clip in cut_clips(path, spans, tmp_path, tmp_path / "all.wav", Encoding()).values():
        with av.open(str(clip.video)) as container:
            row = next(container.decode(video=0)).to_ndarray()[10]
            widths.append((len(row), int(np.sum(row > 127))))
    assert widths == [(size[0], size[0]), (size[0], size[1])]


@pytest.mark.slow
def test_the_track_in_the_corpuss_language_goes_before_a_dub(tmp_path):
    with av.open(str(tmp_path / "egg.mkv"), "w") as container:
        packets = []
        for language, name in {"ger": "paint-a-wall", "eng": "boil-an-egg"}.items():
            stream = container.add_stream("flac", 16_000, layout="mono")
            stream.metadata["language"] = language
            frame = av.AudioFrame.from_ndarray(read_audio(SAMPLE / f"{name}.mp4")[None], "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            packets += stream.encode(frame) + stream.encode(None)
        container.mux(packets)
    (tmp_path / "egg.vtt").write_bytes((SAMPLE / "boil-an-egg.en.vtt").read_bytes())
    how2("run", tmp_path / "egg.mkv", "-w", tmp_path / "work")
    assert all(row["keep"] for row in rows(tmp_path / "work", "alignments"))
    assert np.array_equal(
        read_audio(tmp_path / "work/clips/egg/egg.wav"), read_audio(SAMPLE / "boil-an-egg.mp4")
    )
