"""Write a video's MP4 clips: encoded, spliced with the source's own frames, or copied whole."""

from collections import Counter, deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from how2.processing.media import bitstream, packets
from how2.processing.media.containers import open_media
from how2.processing.media.frames import stream_frames, with_end_times
from how2.processing.media.geometry import YuvConverter
from how2.processing.media.mp4 import Encoding, X264Encoder, write_mp4
from how2.processing.media.packets import CodedFrame, PacketIndex, RangeReader, Span
from how2.processing.media.splicing import Splice, plan_splices

# An MP4 can hold these as they are.
_COPYABLE = ("h264", "hevc", "vp9", "av1")
# Encoded frames, and the span that they cover.
_Encoded = tuple[list[CodedFrame], Span]


class LeadIn(NamedTuple):
    """What a copied clip holds before its start, hidden by an edit list."""

    seconds: float
    frames: int


class Mp4Cutter:
    """Cuts the MP4s of one video into a folder that already holds the clips' WAVs."""

    def __init__(self, media: Path, folder: Path, encoding: Encoding) -> None:
        self._media, self._folder, self._encoding = media, folder, encoding
        self._index = packets.index_packets(media)
        with closing(stream_frames(media)) as frames:
            self._first = first = next(frames)
        self._converter = YuvConverter(first.display, first.picture, encoding.max_height)
        self._converted = self._converter.convert(first.picture)

    def write(self, spans: Mapping[str, Span]) -> dict[str, LeadIn]:
        """Write each span as <name>.mp4, and return the lead-ins of those that were copied."""
        spans = dict(sorted(spans.items(), key=lambda item: item[1]))
        index, is_too_high = self._index, len(self._first.rgb()) > (self._encoding.max_height or np.inf)
        lead_ins = {}
        if self._encoding.clips == "copy" and index and not is_too_high and self._bitstream:
            lead_ins = dict(self._copy(index, self._bitstream.parameter_sets, spans))
        if left := {name: span for name, span in spans.items() if name not in lead_ins}:
            self._encode_and_splice(left)
        return lead_ins

    @contextmanager
    def _source(self) -> Iterator[tuple[av.VideoStream, Iterator[CodedFrame]]]:
        """Open the source, and give its video stream and that stream's compressed frames."""
        with open_media(self._media) as media:
            assert media.video
            yield media.video, packets.coded_frames(media, media.video)

    @cached_property
    def _bitstream(self) -> bitstream.Bitstream | None:
        """The source's parameter sets and IDR frames, or None if its frames cannot go into an MP4."""
        if not self._index or self._index.codec not in _COPYABLE:
            return None
        if self._index.codec not in bitstream.ANNEX_B_CODECS:
            return bitstream.Bitstream([], set())
        # A damaged packet cannot be copied, but a decoder can skip it.
        with self._source() as (_, frames), suppress(av.InvalidDataError):
            return bitstream.scan((frame.data for frame in frames), self._index.codec)
        return None

    def _copy(
        self, index: PacketIndex, parameter_sets: list[bytes], spans: Mapping[str, Span]
    ) -> Iterator[tuple[str, LeadIn]]:
        keys = np.flatnonzero(index.is_key)
        with self._source() as (stream, coded):
            reader = RangeReader(coded)
            for name, span in spans.items():
                shown, (start, end) = index.frames_of(span)
                first_time = index.edges[shown.start]
                if not len(earlier := keys[index.times[keys] <= first_time]):
                    continue
                numbers = range(earlier[-1], index.order[shown.start : shown.stop].max() + 1)
                # The leading frames of an open GOP refer to the GOP before, and cannot be decoded.
                frames = [each for each in reader.read(numbers) if each.time >= index.times[numbers.start]]
                hidden = [each.time for each in frames if each.time < first_time]
                frames = [each._replace(time=start) if each.time == first_time else each for each in frames]
                write_mp4(self._folder / f"{name}.mp4", frames, parameter_sets, (start, end), stream)
                yield name, LeadIn(round(start - min(hidden, default=start), 6), len(hidden))

    def _encode_and_splice(self, spans: Mapping[str, Span]) -> None:
        splices, options = self._plan_splices(spans)
        parts = {name: splices.get(name) or Splice(span, range(0), None) for name, span in spans.items()}
        uses = Counter(span for each in parts.values() for span in (each.head, each.tail) if span)
        done: dict[Span, _Encoded] = {}
        index = self._index

        def reading_time(part: tuple[str, Splice]) -> float:
            # The source is read once, so clips are written in the order of their first copied frames.
            name, (_, copied, _) = part
            return index.edges[copied.start] if index and copied else spans[name][0]

        with self._source() as (stream, coded), closing(self._encode(list(uses), options)) as finished:
            reader = RangeReader(coded)

            def encoded(span: Span) -> _Encoded:
                while span not in done:
                    done.update([next(finished)])
                uses[span] -= 1
                return done[span] if uses[span] else done.pop(span)

            for name, (head, copied, tail) in sorted(parts.items(), key=reading_time):
                like: av.VideoStream | tuple[int, int] = self._converted.width, self._converted.height
                if copied and index and (source := self._bitstream):
                    before, after = (encoded(each)[0] if each else [] for each in (head, tail))
                    own = zip(copied, reader.read(copied), strict=True)
                    # The key frames of open GOPs are no sync samples.
                    frames = [each._replace(is_key=number in source.idr_frames) for number, each in own]
                    frames, span = before + frames + after, index.frames_of(spans[name])[1]
                    sets, like = source.parameter_sets, stream
                    if edge := before or after:
                        sets = bitstream.spliced_parameter_sets(bitstream.parameter_sets(edge[0].data), sets)
                else:
                    frames, span = encoded(spans[name])
                    sets = bitstream.parameter_sets(frames[0].data)
                write_mp4(self._folder / f"{name}.mp4", frames, sets, span, like)

    def _plan_splices(self, spans: Mapping[str, Span]) -> tuple[dict[str, Splice], dict[str, str]]:
        """Return the splices by clip name, and x264's options for all that is not copied."""
        index, picture, encoding = self._index, self._first.picture, self._encoding
        is_plain = self._converter.leaves_alone(picture) and not picture.interlaced_frame
        # A CRF of 0 asks for no loss at all.
        is_wanted = encoding.splice and encoding.crf and is_plain
        source = self._bitstream if is_wanted and index and index.codec == "h264" else None
        if not (index and source) or (sps_id := bitstream.id_for_splicing(source.parameter_sets)) is None:
            return {}, encoding.x264_options()

        def trial(runs: list[Span], qp: int | None) -> list[list[CodedFrame]]:
            return [frames for _, (frames, _) in self._encode(runs, encoding.x264_options(qp, sps_id))]

        splices, qp = plan_splices(index, sorted(source.idr_frames), spans, encoding.crf, trial)
        return splices, encoding.x264_options(qp, sps_id)

    def _encode(self, spans: list[Span], options: dict[str, str]) -> Generator[tuple[Span, _Encoded]]:
        """Encode distinct spans from one decode of the video, and yield each as it ends."""
        waiting = deque(sorted(spans))
        active: dict[Span, X264Encoder] = {}
        with closing(stream_frames(self._media, spans, self._index)) as frames:
            for frame, until, next_tolerance in with_end_times(frames):
                starting, tolerance = [], packets.tolerance(frame.duration)
                while waiting and until - waiting[0][0] > tolerance:
                    starting.append(waiting.popleft())
                if not (active or starting):
                    continue
                picture = self._converter.convert(frame.picture)
                like, duration = picture, frame.duration
                if "qp" in options and self._index:
                    # A clip's two edges must have the same SPS, and so the same colours and level.
                    like, duration = self._converted, self._index.usual_duration
                for span in starting:
                    active[span] = X264Encoder(options, like, duration, packets.snapped(span[0], frame.time))
                for span, encoder in list(active.items()):
                    is_last = span[1] - until <= next_tolerance
                    shown_until = span[1] if is_last and until - span[1] > tolerance else until
                    encoder.add_frame(picture, shown_until)
                    if is_last:
                        del active[span]
                        yield span, (encoder.finish(), (encoder.start, shown_until))
                if not (active or waiting):
                    return
