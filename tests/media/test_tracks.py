import av
import pysubs2
import pytest
from av.stream import Disposition

from how2.common.errors import Unusable
from how2.processing.media.probe import probe
from how2.processing.media.tracks import SubtitleTrack, extract_subtitles
from tests.media.films import BEEPS, Film

# One cue at each beep.
CUES = [(1000, 1800, "Well, here's one."), (2400, 3000, "Two lines,\nfor a café."), (4600, 5500, "Three.")]


def with_tracks(film, folder, extension, tracks):
    """The film with CUES, once for each (language, disposition)."""
    cues = pysubs2.SSAFile()
    cues.extend(pysubs2.SSAEvent(start, end, text.replace("\n", r"\N")) for start, end, text in CUES)
    cues.shift(s=film.origin)
    cues.save(str(folder / f"cues.{extension}"))
    path = folder / f"subtitled{film.suffix}"
    with (
        av.open(str(film.write(folder / "plain"))) as media,
        av.open(str(folder / f"cues.{extension}")) as text,
        av.open(str(path), "w") as output,
    ):
        copies = [output.add_stream_from_template(stream) for stream in media.streams]
        packets = [packet for packet in media.demux() if packet.size]
        for packet in packets:
            packet.stream = copies[packet.stream_index]
        lines = [packet for packet in text.demux() if packet.size]
        for language, disposition in tracks:
            packets += add_track(output, text.streams[0], lines, language, disposition)
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def add_track(output, template, lines, language, disposition):
    timed_text = output.format.name == "mp4"
    stream = output.add_mux_stream("mov_text") if timed_text else output.add_stream_from_template(template)
    stream.metadata["language"], stream.disposition = language, disposition
    for line in lines:
        packet = av.Packet((line.size.to_bytes(2) if timed_text else b"") + bytes(line))
        packet.pts = packet.dts = line.pts
        packet.duration, packet.time_base, packet.stream = line.duration, line.time_base, stream
        yield packet


@pytest.mark.parametrize(
    ("film", "extension"),
    [
        (Film(".mkv", audio="flac"), "srt"),
        (Film(".mkv", audio="flac"), "ass"),
        (Film(".mkv", audio="flac", origin=10), "srt"),
        (Film(".webm", "libvpx-vp9", audio=None), "vtt"),
        (Film(".mp4"), "srt"),
    ],
    ids=["SRT", "ASS", "late start", "WebVTT", "MP4"],
)
def test_cues_come_out_on_the_clock_of_the_beeps(tmp_path, film, extension):
    path = with_tracks(film, tmp_path, extension, [("eng", Disposition.default)])
    (track,) = probe(path).subtitle_tracks
    cues = pysubs2.SSAFile.from_string(extract_subtitles(path, track.index))
    assert track.language == "eng"
    assert [(cue.start, cue.end, cue.plaintext) for cue in cues] == CUES
    assert [cue.start / 1000 for cue in cues] == list(BEEPS)


def test_forced_tracks_are_listed_last(tmp_path):
    tracks = [("eng", Disposition.forced), ("por", Disposition.default), ("und", Disposition(0))]
    listed = probe(with_tracks(Film(".mkv"), tmp_path, "srt", tracks)).subtitle_tracks
    assert listed == [SubtitleTrack(3, "por"), SubtitleTrack(4, None), SubtitleTrack(2, "eng")]


def test_a_language_that_is_not_utf8_is_unknown(tmp_path):
    path = with_tracks(Film(".mkv"), tmp_path, "srt", [("q-q", Disposition.default)])
    path.write_bytes(path.read_bytes().replace(b"q-q", "frç".encode("latin-1"), 1))
    assert probe(path).subtitle_tracks == [SubtitleTrack(2, None)]
    assert "café" in extract_subtitles(path, 2)


def test_another_kind_of_stream_is_refused(film):
    assert probe(film).subtitle_tracks == []
    with pytest.raises(Unusable, match="not a text subtitle track"):
        extract_subtitles(film, 0)
