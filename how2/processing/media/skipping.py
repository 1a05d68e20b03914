"""Decoding only the pictures that some spans show, and those that they are predicted from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from how2.processing.media.containers import (
    Decoder,
    clock_origin,
    open_media,
    picture_stream,
    read_packets,
    tick_seconds,
)

# In these a packet is one frame and bears its true display time. AVI, for one, has no display times.
_WELL_TIMED_FORMATS = ("mov", "matroska")


def decode_spans(
    path: Path, decoder: Decoder, packets: Iterator[av.Packet[Any]], spans: Sequence[tuple[float, float]]
) -> Iterator[av.VideoFrame]:
    listing = _list_packets(path)
    if listing is None:
        yield from decoder.frames(packets)
        return
    times, is_key = listing
    shown = _shown_during(spans, times)
    plan = zip(_needed_for(shown, times, is_key), shown, packets, strict=False)
    for needed, stretch in groupby(plan, key=lambda step: step[0]):
        if needed:
            yield from decoder.frames(_sparing(decoder, stretch))


def _sparing(decoder: Decoder, plan: Iterable[tuple[bool, bool, av.Packet[Any]]]) -> Iterator[av.Packet[Any]]:
    """Passes packets on, letting the decoder drop a frame that is neither shown nor referred to."""
    # Only H.264 is sure to mark as unreferenced what no later frame depends on.
    can_skip = decoder.codec.name == "h264"
    for _, shown, packet in plan:
        decoder.codec.skip_frame = "NONREF" if can_skip and not shown else "DEFAULT"
        yield packet


def _list_packets(path: Path) -> tuple[NDArray[np.float64], NDArray[np.bool_]] | None:
    """In decoding order, each packet's display time and whether it is a key frame."""
    with open_media(path) as container:
        stream = picture_stream(container)
        if stream is None or not container.format.name.startswith(_WELL_TIMED_FORMATS):
            return None
        rows = [(packet.pts, packet.is_keyframe) for packet in read_packets(container, stream)]
        if not rows or any(pts is None for pts, _ in rows):
            return None
        stamps, is_key = zip(*rows, strict=True)
        return np.array(stamps) * tick_seconds(stream) - clock_origin(container), np.array(is_key)


def _shown_during(spans: Sequence[tuple[float, float]], times: NDArray[np.float64]) -> NDArray[np.bool_]:
    order = np.argsort(times, kind="stable")
    shown = np.zeros(len(times), np.bool_)
    for first, last in np.searchsorted(times[order], np.reshape(spans, (-1, 2)), side="right"):
        # One more on each side: a VP8 packet may hold a frame that is never shown.
        shown[order[max(first - 2, 0) : last + 1]] = True
    return shown


def _needed_for(
    shown: NDArray[np.bool_], times: NDArray[np.float64], is_key: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Each shown packet needs those since the last key frame that also precedes it on screen."""
    positions = np.arange(len(times))
    last_key = np.maximum.accumulate(np.where(is_key, positions, 0))
    key_before = last_key[np.maximum(last_key - 1, 0)]
    needs_from = np.where(shown, np.where(times < times[last_key], key_before, last_key), len(times))
    return np.minimum.accumulate(needs_from[::-1])[::-1] <= positions
