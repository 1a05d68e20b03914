"""This module cuts all of a video's clips from one decode of it."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import av
import xxhash

from how2.common.files import atomic_file
from how2.processing.media.audio import stream_audio
from how2.processing.media.containers import open_media, video_stream
from how2.processing.media.frames import Frame, Span, stream_frames
from how2.processing.media.geometry import YuvConverter
from how2.processing.media.mp4 import Encoding, Mp4Writer
from how2.processing.media.wav import Samples, read_wav, wav_writer, write_wav
from how2.records import to_samples

__all__ = ["CutClip", "Encoding", "cut_clips"]

# A span that outlasts the sound by more than this has lost words, not just its margin.
MAX_PADDING_SECONDS = 2.0
# A clip's edge moves to the nearest change of picture, if there is one this close.
_MAX_SHIFT_SECONDS = 0.05


@dataclass(frozen=True)
class CutClip:
    """These are a clip's files. `checksum` covers only the samples, so video settings do not change it."""

    audio: Path
    video: Path | None
    checksum: str


def cut_clips(
    media: Path,
    spans: Mapping[str, Span],
    folder: Path,
    recording: Path,
    encoding: Encoding | None,
    track: int | None = None,
) -> dict[str, CutClip]:
    """Write the whole sound to `recording`, and each span to `folder` as <name>.wav and <name>.mp4.

    There is no MP4 without an `encoding` or a picture. Spans may overlap and come in any order.
    Those that are empty or lie beyond the sound are left out of the result. `track` is as for `stream_audio`.
    """
    kept = _write_recording(stream_audio(media, track=track), spans, recording)
    with_video = encoding is not None and _has_picture(media)
    clips = {}
    for name, (start, end) in kept.items():
        samples = read_wav(recording, to_samples(start), to_samples(end))
        video = folder / f"{name}.mp4" if with_video else None
        clips[name] = CutClip(folder / f"{name}.wav", video, xxhash.xxh3_64_hexdigest(samples.data))
        write_wav(clips[name].audio, samples)
    if encoding and with_video and kept:
        _write_videos(media, kept, folder, encoding)
    return clips


def _has_picture(media: Path) -> bool:
    with open_media(media) as container:
        return video_stream(container) is not None


def _write_recording(audio: Iterator[Samples], spans: Mapping[str, Span], recording: Path) -> dict[str, Span]:
    """Write the whole audio, padded for spans that end just after it, and return the spans it covers."""
    with atomic_file(recording) as file, wav_writer(file) as writer:
        for block in audio:
            writer.writeframesraw(block.data)
        length = writer.tell()
        limit = length + to_samples(MAX_PADDING_SECONDS)
        kept = {
            name: (start, end)
            for name, (start, end) in spans.items()
            if 0 <= to_samples(start) < length and to_samples(start) < to_samples(end) <= limit
        }
        padded_length = max([length, *(to_samples(end) for _, end in kept.values())])
        writer.writeframesraw(bytes(2 * (padded_length - length)))
    return kept


@dataclass
class _OpenClip:
    """This clip is being encoded. Its video runs from `start` to `end` on the source's clock."""

    writer: Mp4Writer
    start: float
    end: float
    audio: Path

    def add_frame(self, picture: av.VideoFrame, frame: Frame, until: float, next_tolerance: float) -> bool:
        """Encode a frame, and return whether the clip needs more. If it does not, finish the file."""
        more = self.end - until > next_tolerance
        if not more and until - self.end > _tolerance(frame):
            until = self.end
        self.writer.add_frame(picture, until - self.start)
        if not more:
            self.writer.finish(read_wav(self.audio))
        return more


def _write_videos(media: Path, spans: Mapping[str, Span], folder: Path, encoding: Encoding) -> None:
    waiting = deque(sorted((*span, name) for name, span in spans.items()))
    active: list[_OpenClip] = []
    converter = None
    with closing(stream_frames(media, list(spans.values()))) as frames:
        for frame, until, next_tolerance in _with_end_times(frames):
            starting = []
            while waiting and until - waiting[0][0] > _tolerance(frame):
                starting.append(waiting.popleft())
            if not (active or starting):
                continue
            converter = converter or YuvConverter(frame.converter.orientation, frame.picture)
            picture = converter.convert(frame.picture)
            for start, end, name in starting:
                writer = Mp4Writer(folder / f"{name}.mp4", encoding, picture, frame.duration)
                # Starting on the frame's own time keeps a constant frame rate constant.
                start = frame.time if abs(frame.time - start) <= _MAX_SHIFT_SECONDS else start
                active.append(_OpenClip(writer, start, end, folder / f"{name}.wav"))
            active = [clip for clip in active if clip.add_frame(picture, frame, until, next_tolerance)]
            if not (active or waiting):
                break


def _with_end_times(frames: Iterator[Frame]) -> Iterator[tuple[Frame, float, float]]:
    """Yield each frame, its end time and the next frame's tolerance. The last frame never ends."""
    frame = next(frames)
    for following in frames:
        yield frame, following.time, _tolerance(following)
        frame = following
    yield frame, math.inf, 0.0


def _tolerance(frame: Frame) -> float:
    """Return a time in seconds. A clip leaves the frame out if it would show for no longer than that."""
    return min(frame.duration / 2, _MAX_SHIFT_SECONDS)
