"""This module writes a video's MP4 clips: encoded, spliced with the source's own frames, or copied whole."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from how2.processing.media.containers import open_media, video_stream
from how2.processing.media.frames import stream_frames, with_end_times
from how2.processing.media.geometry import YuvConverter
from how2.processing.media.mp4 import Encoder, Encoding, write_mp4
from how2.processing.media.packets import (
    CodedFrame,
    PacketIndex,
    RangeReader,
    Span,
    coded_frames,
    index_packets,
    snapped,
    tolerance,
)
from how2.processing.media.splicing import Splice, Splicing, idr_frames, joined, plan_splices
from how2.processing.media.wav import Samples

# An MP4 can hold these as they are.
_COPYABLE = ("h264", "hevc", "vp9", "av1")


class LeadIn(NamedTuple):
    """This is what a copied clip holds before its start, hidden by an edit list."""

    seconds: float
    frames: int


class _Encoded(NamedTuple):
    frames: list[CodedFrame]
    span: Span


@dataclass
class _Open:
    """A span that is being encoded. Its picture starts at `start`."""

    encoder: Encoder
    span: Span
    start: float


class Mp4Cutter:
    """This cuts the MP4s of one video. `sound` gives the samples of a clip by its name."""

    def __init__(
        self, media: Path, folder: Path, encoding: Encoding, sound: Callable[[str], Samples]
    ) -> None:
        self._media, self._folder, self._encoding, self._sound = media, folder, encoding, sound
        self._index = index_packets(media)
        with closing(stream_frames(media)) as frames:
            self._first = first = next(frames)
        self._converter = YuvConverter(first.converter.orientation, first.picture, encoding.max_height)
        converted = self._converter.convert(first.picture)
        self._size = converted.width, converted.height

    def write(self, spans: Mapping[str, Span]) -> dict[str, LeadIn]:
        """Write each span as <name>.mp4, and return the lead-ins of those that were copied."""
        spans = dict(sorted(spans.items(), key=lambda item: item[1]))
        index, is_too_high = self._index, len(self._first.rgb()) > (self._encoding.max_height or np.inf)
        lead_ins = {}
        if self._encoding.clips == "copy" and index and index.codec in _COPYABLE and not is_too_high:
            lead_ins = dict(self._copy(index, spans))
        if left := {name: span for name, span in spans.items() if name not in lead_ins}:
            self._encode_and_splice(left)
        return lead_ins

    def _copy(self, index: PacketIndex, spans: Mapping[str, Span]) -> Iterator[tuple[str, LeadIn]]:
        keys = np.flatnonzero(index.is_key)
        with open_media(self._media) as container:
            stream = video_stream(container)
            assert stream
            reader = RangeReader(coded_frames(container, stream, start_codes=False))
            for name, span in spans.items():
                shown, (start, end) = index.frames_of(span)
                first_time = index.edges[shown.start]
                if not len(earlier := keys[index.times[keys] <= first_time]):
                    continue
                numbers = range(earlier[-1], index.order[shown.start : shown.stop].max() + 1)
                # In an open group of pictures, the first few frames need the group before.
                frames = [each for each in reader.read(numbers) if each.time >= index.times[numbers.start]]
                hidden = [each.time for each in frames if each.time < first_time]
                frames = [each._replace(time=start) if each.time == first_time else each for each in frames]
                write_mp4(self._folder / f"{name}.mp4", frames, (start, end), stream, self._sound(name))
                yield name, LeadIn(round(start - min(hidden, default=start), 6), len(hidden))

    def _encode_and_splice(self, spans: Mapping[str, Span]) -> None:
        splices, quantiser = self._plan_splices(spans) or ({}, None)
        parts = {name: splices.get(name) or Splice(span, range(0), None) for name, span in spans.items()}
        uses = Counter(span for each in parts.values() for span in (each.head, each.tail) if span)
        done: dict[Span, _Encoded] = {}
        with (
            open_media(self._media) as container,
            closing(self._encode(list(uses), quantiser)) as finished,
        ):
            stream = video_stream(container)
            assert stream
            reader = RangeReader(coded_frames(container, stream, start_codes=True))

            def encoded(span: Span) -> _Encoded:
                while span not in done:
                    done.update([next(finished)])
                uses[span] -= 1
                return done[span] if uses[span] else done.pop(span)

            for name, (head, copied, tail) in parts.items():
                if self._index and copied:
                    before, after = (encoded(each).frames if each else [] for each in (head, tail))
                    frames = joined(before, reader.read(copied), after)
                    span = self._index.frames_of(spans[name])[1]
                else:
                    frames, span = encoded(spans[name])
                write_mp4(self._folder / f"{name}.mp4", frames, span, self._size, self._sound(name))

    def _plan_splices(self, spans: Mapping[str, Span]) -> Splicing | None:
        index, picture = self._index, self._first.picture
        is_plain = self._converter.leaves_alone(picture) and not picture.interlaced_frame
        # A CRF of 0 asks for no loss at all.
        if not (
            self._encoding.splice and self._encoding.crf and index and index.codec == "h264" and is_plain
        ):
            return None
        with open_media(self._media) as container:
            stream = video_stream(container)
            assert stream
            idr = idr_frames(coded_frames(container, stream, start_codes=True))

        def trial(runs: list[Span], quantiser: int | None) -> list[list[CodedFrame]]:
            return [each.frames for _, each in self._encode(runs, quantiser)]

        return plan_splices(index, idr, spans, self._encoding.crf, trial)

    def _encode(
        self, spans: list[Span], quantiser: int | None
    ) -> Generator[tuple[Span, _Encoded], None, None]:
        """Encode the spans from one decode of the video, and yield each as it ends."""
        waiting = deque(sorted(spans))
        active: list[_Open] = []
        with closing(stream_frames(self._media, spans, self._index)) as frames:
            for frame, until, next_tolerance in with_end_times(frames):
                starting = []
                while waiting and until - waiting[0][0] > tolerance(frame.duration):
                    starting.append(waiting.popleft())
                if not (active or starting):
                    continue
                picture = self._converter.convert(frame.picture)
                for span in starting:
                    start = snapped(span[0], frame.time)
                    encoder = Encoder(self._encoding, picture, frame.duration, start, quantiser)
                    active.append(_Open(encoder, span, start))
                for each in list(active):
                    end = each.span[1]
                    is_last = end - until <= next_tolerance
                    shown_until = end if is_last and until - end > tolerance(frame.duration) else until
                    each.encoder.add_frame(picture, shown_until)
                    if is_last:
                        active.remove(each)
                        yield each.span, _Encoded(each.encoder.finish(), (each.start, shown_until))
                if not (active or waiting):
                    return
