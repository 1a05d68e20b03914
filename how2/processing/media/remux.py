"""Join video and audio that were downloaded apart, without encoding them again."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
from av.stream import Stream

from how2.common.errors import Unusable
from how2.processing.media.containers import MediaFile, new_media, open_media, tick_seconds
from how2.processing.media.probe import probe

_FORMATS = {".mkv": "matroska", ".mp4": "mp4", ".m4a": "mp4", ".webm": "webm"}


def remux(parts: Sequence[Path], target: Path) -> None:
    """Copy the first video and the first audio stream among `parts`. An .mkv target takes any encoding."""
    # Once joined, a part that was cut short would look whole.
    contents = {part: probe(part) for part in parts}
    video = [(part, "video") for part, info in contents.items() if info.has_picture]
    audio = [(part, "audio") for part, info in contents.items() if info.has_audio]
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    with ExitStack() as stack:
        sources = {kind: stack.enter_context(open_media(part)) for part, kind in video[:1] + audio[:1]}
        output = stack.enter_context(new_media(partial, _FORMATS[target.suffix.lower()]))
        tracks = []
        for kind, media in sources.items():
            source = getattr(media, kind)
            try:
                copy = output.add_stream_from_template(source, opaque=True)
            except ValueError as error:
                raise Unusable("unreadable", f"{target.name} cannot hold its {kind}: {error}.") from error
            tracks.append(_timed_packets(media, source, copy))
        for _, packet in heapq.merge(*tracks, key=lambda timed: timed[0]):
            output.mux(packet)
    partial.replace(target)


def _timed_packets(media: MediaFile, source: Stream, copy: Stream) -> Iterator[tuple[float, av.Packet[Any]]]:
    """Yield decoding times and packets for `copy`. Timestamps stay, as the parts share a clock."""
    tick, time = tick_seconds(source), float("-inf")
    for packet in media.packets(source):
        # An audio encoder's priming lies before zero. Matroska would delay everything to make room for it.
        if source.type == "audio" and (packet.pts or 0) <= -(packet.duration or 1):
            continue
        if packet.dts is not None:
            time = packet.dts * tick
        packet.stream = copy
        yield time, packet
