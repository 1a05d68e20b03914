"""Cutting all of a video's clips from one decode of it."""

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
from how2.processing.media.containers import open_media, picture_stream
from how2.processing.media.frames import Frame, stream_frames
from how2.processing.media.geometry import YuvConverter
from how2.processing.media.mp4 import Encoding, Mp4Writer
from how2.processing.media.wav import read_wav, wav_writer, write_wav
from how2.records import to_samples

__all__ = ["CutClip", "Encoding", "cut_clips"]

Span = tuple[float, float]

# A span that outlasts the sound by more than this has lost words, not just its margin.
MAX_PADDING_SECONDS = 2.0
# A clip's edge moves to the nearest change of picture, if there is one this close.
_MAX_SNAP_SECONDS = 0.05


@dataclass(frozen=True)
class CutClip:
    audio: Path
    video: Path | None
    checksum: str
    """Of the samples alone, so that speech features outlive a change of video settings."""


def cut_clips(
    media: Path, spans: Mapping[str, Span], folder: Path, recording: Path, encoding: Encoding | None
) -> dict[str, CutClip]:
    """Write the whole sound to `recording`, and each span to `folder` as <name>.wav and <name>.mp4.

    There is no MP4 without an `encoding` or a picture. Spans may overlap and come in any order.
    Those that are empty or lie beyond the sound are left out of the result.
    """
    kept = _write_recording(media, spans, recording)
    with_video = encoding is not None and _has_picture(media)
    clips = {}
    for name, (start, end) in kept.items():
        samples = read_wav(recording, to_samples(start), to_samples(end))
        video = folder / f"{name}.mp4" if with_video else None
        clips[name] = CutClip(folder / f"{name}.wav", video, xxhash.xxh3_64_hexdigest(samples.data))
        write_wav(clips[name].audio, samples)
    videos = [_VideoClip(*kept[name], clip.video, clip.audio) for name, clip in clips.items() if clip.video]
    if encoding and videos:
        _write_videos(media, videos, encoding)
    return clips


def _has_picture(media: Path) -> bool:
    with open_media(media) as container:
        return picture_stream(container) is not None


def _write_recording(media: Path, spans: Mapping[str, Span], recording: Path) -> dict[str, Span]:
    """Returns the spans that it covers, after padding it for those that end just past the sound."""
    with atomic_file(recording) as file, wav_writer(file) as writer:
        for block in stream_audio(media):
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
class _VideoClip:
    start: float
    end: float
    video: Path
    audio: Path


@dataclass
class _OpenClip:
    """A clip being encoded. Its picture runs from `start` to `end` on the source's clock."""

    writer: Mp4Writer
    start: float
    end: float
    audio: Path

    def show(self, picture: av.VideoFrame, frame: Frame, until: float, next_snap: float) -> bool:
        """Returns whether the clip needs more pictures."""
        more = self.end - until > next_snap
        if not more and until - self.end > _snap(frame):
            until = self.end
        self.writer.show(picture, until - self.start)
        if not more:
            self.writer.finish(read_wav(self.audio))
        return more


def _write_videos(media: Path, clips: list[_VideoClip], encoding: Encoding) -> None:
    waiting = deque(sorted(clips, key=lambda clip: clip.start))
    active: list[_OpenClip] = []
    converter = None
    with closing(stream_frames(media, [(clip.start, clip.end) for clip in clips])) as frames:
        for frame, until, next_snap in _with_ends(frames):
            starting = []
            while waiting and until - waiting[0].start > _snap(frame):
                starting.append(waiting.popleft())
            if not (active or starting):
                continue
            converter = converter or YuvConverter(frame.converter.orientation, frame.picture)
            picture = converter.convert(frame.picture)
            for clip in starting:
                writer = Mp4Writer(clip.video, encoding, picture, frame.duration)
                # Starting on the frame's own time keeps a constant frame rate constant.
                start = frame.time if abs(frame.time - clip.start) <= _MAX_SNAP_SECONDS else clip.start
                active.append(_OpenClip(writer, start, clip.end, clip.audio))
            active = [clip for clip in active if clip.show(picture, frame, until, next_snap)]
            if not (active or waiting):
                break


def _with_ends(frames: Iterator[Frame]) -> Iterator[tuple[Frame, float, float]]:
    """Each frame, the time until which it shows, and the next one's snap. The last one stays for ever."""
    frame = next(frames)
    for following in frames:
        yield frame, following.time, _snap(following)
        frame = following
    yield frame, math.inf, 0.0


def _snap(frame: Frame) -> float:
    """A clip leaves out a frame that it would show for no longer than this."""
    return min(frame.duration / 2, _MAX_SNAP_SECONDS)
