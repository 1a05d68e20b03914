"""An MP4's sample entry must be true of every frame, as ISO/IEC 14496-15 asks of `avc1` and `hvc1`."""

from itertools import islice, pairwise

import av
import pytest

from how2.processing.media.clips import Encoding, cut_clips
from tests.media.films import Film, Viewing, steady
from tests.media.test_copying import CLOSED, FRAMES, SPAN, untouched

IDR, SPS, PPS = 5, 7, 8
BASELINE = "keyint=30:scenecut=0:bframes=0:cabac=0:8x8dct=0:weightp=0"


def cut(source, span=SPAN, **encoding):
    folder = source.with_name("clips")
    return cut_clips(source, {"clip": span}, folder, folder / "whole.wav", Encoding(**encoding))["clip"]


def prefixed(data, width):
    """Yield the units of data in which each follows its length."""
    while data:
        end = width + int.from_bytes(data[:width])
        yield data[width:end]
        data = data[end:]


def numbers(data):
    """Yield the Exp-Golomb numbers that the data starts with."""
    bits = "".join(f"{byte:08b}" for byte in data[:12])
    while True:
        end = 2 * bits.index("1") + 1
        yield int(bits[:end], 2) - 1
        bits = bits[end:]


def read_track(path):
    """Return the tag, the configuration record and each sample's NAL units. All must decode without error."""
    data = path.read_bytes()
    assert int.from_bytes(data[data.index(b"stsd") + 8 :][:4]) == 1, "There is more than one sample entry."
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        codec.options = {"err_detect": "explode"}
        packets = list(container.demux(video=0))
        assert not any(frame.is_corrupt for packet in packets for frame in packet.decode())
        return codec.codec_tag, codec.extradata, [list(prefixed(bytes(each), 4)) for each in packets[:-1]]


def conforming_avc(path):
    """Check an H.264 clip, and return the profile_idc and level_idc of its `avcC`."""
    tag, record, samples = read_track(path)
    assert tag == "avc1" and not [unit for each in samples for unit in each if unit[0] & 31 in (SPS, PPS)]
    profile, constraints, level = record[1:4]
    units = prefixed(record[6:], 2)
    all_sps = [next(units) for _ in range(record[5] & 31)]
    count, *rest = record[6 + sum(2 + len(each) for each in all_sps) :]
    units = prefixed(bytes(rest), 2)
    sps_of_pps = dict(islice(numbers(next(units)[1:]), 2) for _ in range(count))
    sps_ids = {next(numbers(each[4:])) for each in all_sps}
    assert len(sps_ids) == len(all_sps) and len(sps_of_pps) == count and set(sps_of_pps.values()) == sps_ids
    for sps in all_sps:
        assert sps[1] <= profile and sps[3] <= level and constraints & ~sps[2] == 0
    slices = [next(unit for unit in each if unit[0] & 31 in (1, IDR)) for each in samples]
    pps_ids = [list(islice(numbers(each[1:]), 3))[2] for each in slices]
    assert set(pps_ids) <= sps_of_pps.keys()
    # Two encoders' IDR frames side by side could have the same idr_pic_id.
    idr_pps = [pps_id if each[0] & 31 == IDR else None for each, pps_id in zip(slices, pps_ids, strict=True)]
    assert all(None in pair or pair[0] == pair[1] for pair in pairwise(idr_pps))
    return profile, level


def with_packets_changed(source, change):
    """Return a copy of an MPEG-TS film in which `change` has rewritten each video packet's bytes."""
    target = source.with_name("changed.ts")
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        streams = [new.add_stream_from_template(each, opaque=True) for each in old.streams]
        streams[0].codec_context.extradata = None
        for packet in (each for each in old.demux() if each.size):
            copy = av.Packet(change(bytes(packet)) if packet.stream.type == "video" else bytes(packet))
            copy.pts, copy.dts, copy.time_base = packet.pts, packet.dts, packet.time_base
            copy.stream, copy.is_keyframe = streams[packet.stream_index], packet.is_keyframe
            new.mux(copy)
    return target


@pytest.mark.parametrize(
    ("film", "preset", "level"),
    [
        (Film(x264=f"{CLOSED}:level=4.0"), "veryfast", 40),
        (Film(x264=f"{CLOSED}:level=3.1"), "ultrafast", 31),
        (Film(x264=f"{CLOSED}:8x8dct=0:level=3.0"), "veryfast", 30),
        (Film(x264=f"{BASELINE}:level=5.1"), "slow", 51),
        (Film(x264=f"{CLOSED}:level=1b"), "veryfast", 11),
        (Film(x264=f"{CLOSED}:level=1", size=(320, 240)), "veryfast", 13),
        (Film(x264=f"{CLOSED}:level=2:sps-id=31"), "veryfast", 20),
        (Film(x264=f"{CLOSED}:level=2:sps-id=1"), "veryfast", 20),
        (Film(".ts", x264=f"{CLOSED}:level=2:aud=1", audio="mp2"), "veryfast", 20),
    ],
    ids=["High", "ultrafast", "Main", "Baseline", "1b", "level too low", "id 31", "id 1", "in band"],
)
def test_a_spliced_clip_states_the_highest_profile_and_level_of_its_frames(tmp_path, film, preset, level):
    source = film.write(tmp_path / "source")
    clip = cut(source, preset=preset).video
    assert conforming_avc(clip) == (100, level)
    assert len(Viewing(clip).numbers) == len(FRAMES) and set(range(30, 120)) <= set(untouched(source, clip))


@pytest.mark.parametrize(("first", "stop"), [(29, 80), (30, 62), (30, 90), (20, 61)])
def test_a_clip_conforms_wherever_its_edges_lie_beside_an_idr_frame(tmp_path, first, stop):
    source = Film(x264=CLOSED).write(tmp_path / "source")
    clip = cut(source, (first / 25, stop / 25)).video
    conforming_avc(clip)
    assert Viewing(clip).numbers == list(range(first, stop)) and len(untouched(source, clip)) > 12


def test_a_later_clip_may_copy_from_an_earlier_idr_frame(tmp_path):
    source, spans = Film(x264=CLOSED).write(tmp_path / "source"), {"29": (1.16, 4), "30": (1.2, 4)}
    for first, clip in cut_clips(source, spans, tmp_path, tmp_path / "whole.wav", Encoding()).items():
        assert Viewing(clip.video).numbers == list(range(int(first), 100)) and untouched(source, clip.video)


@pytest.mark.parametrize("kind", ["encode", "copy"])
def test_a_source_with_a_damaged_packet_is_encoded(tmp_path, kind):
    source = Film(x264=CLOSED).write(tmp_path / "source")
    with av.open(str(source)) as container:
        position = list(container.demux(video=0))[140].pos
    with source.open("r+b") as file:
        file.seek(position)
        file.write(b"\x7f\xff\xff\xff")
    clip = cut(source, clips=kind).video
    conforming_avc(clip)
    assert Viewing(clip).numbers == FRAMES


def test_both_edges_share_one_sps_although_the_frame_rate_changes(tmp_path):
    film = Film(x264=CLOSED, size=(320, 240), frame_times=steady(5, 0, 2) + steady(50, 2))
    source = film.write(tmp_path / "source")
    clip = cut(source, (1, 4.46)).video
    conforming_avc(clip)
    assert Viewing(clip).numbers == list(range(5, 133)) and set(range(30, 120)) <= set(
        untouched(source, clip)
    )


def test_a_baseline_source_that_may_use_tools_which_high_lacks_is_encoded(tmp_path):
    constrained = Film(".ts", x264=BASELINE, audio="mp2", grain=40).write(tmp_path / "source")
    assert untouched(constrained, cut(constrained).video)
    source = with_packets_changed(
        constrained, lambda data: data.replace(b"\1\x67\x42\xc0", b"\1\x67\x42\x80")
    )
    clip = cut(source).video
    conforming_avc(clip)
    assert untouched(source, clip) == []


@pytest.mark.parametrize("kind", ["encode", "copy"])
@pytest.mark.parametrize("change", ["chroma-qp-offset=5", "level=4"], ids=["PPS", "SPS"])
def test_a_source_that_redefines_a_parameter_set_is_encoded(tmp_path, kind, change):
    parts = [
        Film(".ts", x264=each, audio="mp2").write(tmp_path / "part").read_bytes()
        for each in (CLOSED, f"{CLOSED}:{change}")
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    clip = cut(tmp_path / "joined.ts", (4, 9), clips=kind)
    conforming_avc(clip.video)
    seen = Viewing(clip.video).numbers
    assert clip.lead_in is None and seen[-60:] == list(range(seen[-60], seen[-1] + 1))


@pytest.mark.parametrize(
    "encoding", [{"splice": False}, {"preset": "ultrafast", "max_height": 36}, {"clips": "copy"}]
)
@pytest.mark.parametrize(
    "film", [Film(x264=CLOSED), Film(".ts", x264=CLOSED, audio="mp2")], ids=["MP4", "in band"]
)
def test_encoded_and_copied_clips_conform_too(tmp_path, film, encoding):
    conforming_avc(cut(film.write(tmp_path / "source"), (2.2, 4.92), **encoding).video)


@pytest.mark.parametrize(
    "film", [Film(video="libx265"), Film(".ts", "libx265", audio="mp2")], ids=["MP4", "in band"]
)
def test_copied_hevc_is_tagged_hvc1_and_has_its_parameter_sets_in_the_sample_entry_alone(tmp_path, film):
    source = film.write(tmp_path / "source")
    clip = cut(source, (2.2, 4.92), clips="copy").video
    tag, _, samples = read_track(clip)
    assert tag == "hvc1" and not [unit for each in samples for unit in each if unit[0] >> 1 in (32, 33, 34)]
    assert untouched(source, clip) == Viewing(clip).numbers
