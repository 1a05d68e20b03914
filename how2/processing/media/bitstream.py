"""Read the parameter sets (VPS, SPS and PPS) of H.264 and HEVC in Annex B form, or take them out.

An MP4 track that is tagged `avc1` or `hvc1` has all of its parameter sets in its sample entry and none among
its frames (ISO/IEC 14496-15). So within one clip, an id can stand for only one parameter set.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_START_CODE = b"\0\0\1"
_H264_IDR, _H264_SPS, _H264_PPS = 5, 7, 8
_HEVC_VPS, _HEVC_SPS, _HEVC_PPS = 32, 33, 34
# The NAL unit types of each codec's parameter sets.
_PARAMETER_SETS = {"h264": (_H264_SPS, _H264_PPS), "hevc": (_HEVC_VPS, _HEVC_SPS, _HEVC_PPS)}
# Access unit delimiters and filler data, which an MP4 has no use for.
_PADDING = {"h264": (9, 12), "hevc": (35, 38)}
ANNEX_B_CODECS = tuple(_PARAMETER_SETS)

# The places of profile_idc, the constraint flags, level_idc and seq_parameter_set_id in an H.264 SPS.
_PROFILE, _CONSTRAINTS, _LEVEL, _SPS_ID = 1, 2, 3, 4
_BASELINE, _MAIN, _HIGH = 66, 77, 100
# constraint_set1_flag. Without it, Baseline may use tools that High lacks, such as slice groups.
_CONFORMS_TO_MAIN = 0x40
# Level 1b has the level_idc 9, although it lies between levels 1 and 1.1.
_LEVEL_1B, _LEVEL_1_1 = 9, 11
_SPS_IDS = range(32)


class Bitstream(NamedTuple):
    """The parameter sets that hold for a whole video, and the numbers of its H.264 IDR frames."""

    parameter_sets: list[bytes]
    idr_frames: set[int]


def scan(frames: Iterable[bytes], codec: str) -> Bitstream | None:
    """Describe a video from its frames in decoding order, or return None if no one sample entry fits them.

    That is so if there is a second SPS, as after a change of size, or if a PPS is redefined.
    """
    known: dict[tuple[int, int], bytes] = {}
    idr_frames = set()
    for number, frame in enumerate(frames):
        units = [(_type(unit, codec), unit) for unit in _units(frame)]
        if codec == "h264" and any(kind == _H264_IDR for kind, _ in units):
            idr_frames.add(number)
        for kind, unit in units:
            if kind in _PARAMETER_SETS[codec]:
                # A PPS starts with its id, after the NAL unit header.
                header = {_H264_PPS: 1, _HEVC_PPS: 2}.get(kind)
                if known.setdefault((kind, _exp_golomb(unit[header:]) if header else 0), unit) != unit:
                    return None
    is_complete = {kind for kind, _ in known} == set(_PARAMETER_SETS[codec])
    return Bitstream([known[key] for key in sorted(known)], idr_frames) if is_complete else None


def parameter_sets(frame: bytes) -> list[bytes]:
    """Return the SPS and PPS NAL units in an H.264 frame."""
    return [unit for unit in _units(frame) if _type(unit, "h264") in _PARAMETER_SETS["h264"]]


def without_parameter_sets(frame: bytes, codec: str) -> bytes:
    """Return a frame as an `avc1` or `hvc1` track may hold it, still in Annex B form."""
    unwanted = _PARAMETER_SETS[codec] + _PADDING[codec]
    return annex_b(unit for unit in _units(frame) if _type(unit, codec) not in unwanted)


def annex_b(units: Iterable[bytes]) -> bytes:
    """Join NAL units, with a start code before each."""
    return b"".join(b"\0" + _START_CODE + unit for unit in units)


def id_for_splicing(source: Sequence[bytes]) -> int | None:
    """Return an id that none of an H.264 source's parameter sets has, for x264's own SPS and PPS.

    It is None if there is none, or if a High profile decoder need not be able to decode the source.
    """
    sps, *all_pps = source
    is_constrained_baseline = sps[_PROFILE] == _BASELINE and sps[_CONSTRAINTS] & _CONFORMS_TO_MAIN
    if not (is_constrained_baseline or sps[_PROFILE] in (_MAIN, _HIGH)):
        return None
    used = {_exp_golomb(sps[_SPS_ID:]), *(_exp_golomb(pps[1:]) for pps in all_pps)}
    return next((each for each in _SPS_IDS if each not in used), None)


def spliced_parameter_sets(x264: Sequence[bytes], source: Sequence[bytes]) -> list[bytes]:
    """Return the parameter sets of a clip that has both x264's High profile frames and a source's.

    The muxer copies the profile and level of `avcC` from the first SPS, as do some readers. So x264's comes
    first, with its level raised to the source's.
    """
    (sps, pps), (source_sps, *source_pps) = x264, source
    level = max(sps[_LEVEL], _LEVEL_1_1 if source_sps[_LEVEL] == _LEVEL_1B else source_sps[_LEVEL])
    return [sps[:_LEVEL] + bytes([level]) + sps[_LEVEL + 1 :], source_sps, pps, *source_pps]


def _units(data: bytes) -> list[bytes]:
    return list(filter(None, (unit.rstrip(b"\0") for unit in data.split(_START_CODE))))


def _type(unit: bytes, codec: str) -> int:
    return unit[0] & 31 if codec == "h264" else unit[0] >> 1 & 63


def _exp_golomb(data: bytes) -> int:
    """Return the unsigned Exp-Golomb number that the data starts with. An id takes at most 17 bits."""
    bits = int.from_bytes(data[:3].ljust(3, b"\0"))
    zeros = 24 - bits.bit_length()
    return (bits >> max(23 - 2 * zeros, 0)) - 1
