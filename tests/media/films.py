"""Flash-and-beep films, and what a viewer would see and hear in a clip of one.

The upper half of the picture flashes while a beep sounds. The lower half spells the frame's number in
binary, so that a clip shows which frames it holds, and whether they are upright.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np
from av.stream import Disposition

SECONDS = 6
BEEPS = (1.0, 2.4, 4.6)
BEEP_SECONDS = 0.2
BITS = 8

_TICK = Fraction(1, 30_000)
_VIDEO_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "12", "x264-params": "keyint=30:bframes=3:b-adapt=0:open-gop=1"},
    "libx265": {"preset": "ultrafast", "x265-params": "keyint=30:log-level=none:pools=none"},
    "libvpx": {"g": "30", "b": "500k"},
    "libvpx-vp9": {"g": "30", "crf": "12", "cpu-used": "5"},
    "libsvtav1": {"g": "30", "crf": "12", "preset": "12", "svtav1-params": "lp=1"},
    "mpeg4": {"g": "30", "b": "1M"},
}


def steady(rate, start=0, end=SECONDS):
    return [number / rate for number in range(round(start * rate), round(end * rate))]


@dataclass
class Film:
    """Times are on a player's clock. The file's own timestamps lie `origin` later."""

    suffix: str = ".mp4"
    video: str | None = "libx264"
    frame_times: list[float] = field(default_factory=lambda: steady(25))
    # As stored, and before the turn that a player is asked to undo.
    size: tuple[int, int] = (128, 72)
    pixel_format: str = "yuv420p"
    pixel_aspect: int = 1
    # Degrees anticlockwise.
    rotation: int = 0
    mirrored: bool = False
    audio: str | None = "aac"
    sample_rate: int = 44_100
    layout: str = "stereo"
    heard: tuple[tuple[float, float], ...] = ((0, SECONDS),)
    origin: float = 0
    # A silent track comes first, and the one with the beeps is marked as the default.
    second_track: bool = False
    cover_art: bool = False
    options: dict[str, str] = field(default_factory=dict)
    title: str | None = None
    # In place of the usual x264 parameters, and the amplitude of noise in the picture.
    x264: str | None = None
    grain: int = 0
    b_frames: int = 0

    def write(self, stem):
        path = stem.with_name(stem.name + self.suffix)
        with av.open(str(path), "w", options=self.options) as container:
            if self.title:
                container.metadata["title"] = self.title
            # As root, SVT-AV1 leaves its caller's thread with real-time priority, at which BLAS's
            # spinning threads starve each other. So the encoder gets a thread that ends with it.
            with ThreadPoolExecutor(1) as thread:
                packets = thread.submit(self._pictures, container).result() if self.video else []
            packets += self._sound(container, volume=0) if self.second_track else []
            packets += self._sound(container, volume=0.5) if self.audio else []
            packets += _cover_art(container) if self.cover_art else []
            container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
        return path

    def frame_at(self, time):
        """The number of the frame on show."""
        return max(0, int(np.searchsorted(self.frame_times, time, side="right")) - 1)

    def _pictures(self, container):
        rate = Fraction(1 / min(np.diff(self.frame_times), default=1)).limit_denominator(1001)
        tick = 1 / rate if self.suffix == ".avi" else _TICK
        options = _VIDEO_OPTIONS[self.video] | ({"x264-params": self.x264, "crf": "23"} if self.x264 else {})
        options |= {"bf": str(self.b_frames)} if self.b_frames else {}
        stream = container.add_stream(self.video, rate, options, time_base=tick)
        codec = stream.codec_context
        codec.width, codec.height = self.size[::-1] if self.rotation % 180 else self.size
        codec.pix_fmt, codec.thread_count = self.pixel_format, 1
        codec.sample_aspect_ratio = Fraction(self.pixel_aspect)
        if self.rotation or self.mirrored:
            stream.set_display_rotation(self.rotation, hflip=self.mirrored)
        packets = []
        for number, time in enumerate(self.frame_times):
            shown = _draw(number, _beeping(time + 1e-6), *self.size)
            shown ^= np.random.default_rng(number).integers(self.grain + 1, size=shown.shape, dtype=np.uint8)
            pixels = np.rot90(np.fliplr(shown) if self.mirrored else shown, -self.rotation // 90)
            frame = av.VideoFrame.from_ndarray(np.dstack([pixels] * 3).copy(), "rgb24")
            frame.pts, frame.time_base = round((time + self.origin) / tick), tick
            packets += stream.encode(frame)
        packets += stream.encode(None)
        for packet in packets:
            packet.duration = round(1 / rate / packet.time_base)
        return packets

    def _sound(self, container, volume):
        stream = container.add_stream(self.audio, self.sample_rate, layout=self.layout)
        stream.disposition = Disposition.default if volume else Disposition(0)
        packets = []
        for start, end in self.heard:
            times = (
                np.arange(round(start * self.sample_rate), round(end * self.sample_rate)) / self.sample_rate
            )
            channels = np.zeros((stream.codec_context.channels, len(times)), np.float32)
            # Surround sound has its speech in the centre channel alone.
            channels[2 if self.layout == "5.1" else ...] = (
                volume * np.sin(2000 * np.pi * times) * _beeping(times)
            )
            frame = av.AudioFrame.from_ndarray(channels, "fltp", self.layout)
            frame.sample_rate, frame.time_base = self.sample_rate, Fraction(1, self.sample_rate)
            frame.pts = round((start + self.origin) * self.sample_rate)
            packets += stream.encode(frame)
        return packets + stream.encode(None)


def _beeping(times):
    return np.any([(beep <= times) & (times < beep + BEEP_SECONDS) for beep in BEEPS], axis=0)


def _draw(number, flash, width, height):
    pixels = np.full((height, width), 255 * flash, np.uint8)
    pixels[height // 2 :] = 255 * (number >> np.arange(width) * BITS // width & 1)
    return pixels


def _cover_art(container):
    stream = container.add_stream("png", width=16, height=16, pix_fmt="rgb24")
    stream.disposition = Disposition.attached_pic
    frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
    frame.pts = 0
    return stream.encode(frame) + stream.encode(None)


def read_picture(pixels):
    """The frame's number, and whether it flashes."""
    height, width = pixels.shape[:2]
    bits = pixels[3 * height // 4, (2 * np.arange(BITS) + 1) * width // (2 * BITS), 0] > 127
    return int(bits @ 2 ** np.arange(BITS)), bool(pixels[height // 4, width // 2, 0] > 127)


def beep_times(samples, rate=16_000):
    """When each beep starts, in seconds from the first sample."""
    loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 2)
    return (loud[np.diff(loud, prepend=-rate) > BEEP_SECONDS * rate] / rate).tolist()


class Viewing:
    """An MP4 as PyAV alone decodes it."""

    def __init__(self, path):
        with av.open(str(path)) as container:
            video, audio = container.streams
            self.size = video.codec_context.width, video.codec_context.height
            self.seconds = float(video.duration * video.time_base)
            self.sound_seconds = float(audio.duration * audio.time_base)
            frames = list(container.decode(video, audio))
        pictures = [frame for frame in frames if isinstance(frame, av.VideoFrame)]
        sounds = [frame for frame in frames if isinstance(frame, av.AudioFrame)]
        self.times = [picture.time for picture in pictures]
        contents = [read_picture(picture.to_ndarray(format="rgb24")) for picture in pictures]
        self.numbers = [number for number, _ in contents]
        flashing = [False] + [flash for _, flash in contents]
        self.flashes = [time for n, time in enumerate(self.times) if flashing[n + 1] and not flashing[n]]
        samples = np.hstack([sound.to_ndarray()[0] for sound in sounds])
        self.beeps = [sounds[0].time + time for time in beep_times(samples)]
