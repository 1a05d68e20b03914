"""Read and write mono 16-bit WAV files, which are at 16 kHz unless the user asks for another sample rate."""

import wave
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.records import SAMPLE_RATE, Clip, to_samples

Samples = NDArray[np.int16]

# Where the clips are at another rate, a recording's 16 kHz copy has this suffix. Features are made from that.
SUFFIX_AT_16_KHZ = ".16k.wav"


def read_wav(path: Path, start: int = 0, stop: int | None = None, rate: int = SAMPLE_RATE) -> Samples:
    """Return the samples of a file that has this rate: all of them, or those from `start` up to `stop`."""
    with _reader(path) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (rate, 1, 2):
            raise Unusable("unreadable", f"{path} is not {rate / 1000:g} kHz mono 16-bit audio.")
        count = (file.getnframes() if stop is None else stop) - start
        file.setpos(start)
        data = file.readframes(count)
    if len(data) < 2 * count:
        raise Unusable("truncated", f"{path} is cut short: it has {len(data) // 2:,} of {count:,} samples.")
    return np.frombuffer(bytearray(data), np.int16)


def wav_rate(path: Path) -> int:
    """Return a file's sample rate in Hz."""
    with _reader(path) as file:
        return file.getframerate()


def read_clip(root: Path, clip: Clip, rate: int = SAMPLE_RATE) -> Samples:
    """Return the samples of a clip in the work folder `root`, at 16 kHz or at the `rate` of its own WAV."""
    if wav_rate(root / clip.audio) == rate or not clip.recording:
        return read_wav(root / clip.audio, rate=rate)
    return read_wav(at_16_khz(root / clip.recording), to_samples(clip.start), to_samples(clip.end))


def read_around(root: Path, clip: Clip, seconds: float) -> tuple[Samples, float]:
    """Return a clip's 16 kHz samples with up to this much on either side, and their start in seconds."""
    path, start = at_16_khz(root / str(clip.recording)), max(clip.start - seconds, 0)
    with _reader(path) as file:
        stop = min(to_samples(clip.end + seconds), file.getnframes())
    return read_wav(path, to_samples(start), stop), start


def at_16_khz(recording: Path) -> Path:
    """Return the file that holds a whole recording at 16 kHz."""
    return recording if wav_rate(recording) == SAMPLE_RATE else recording.with_suffix(SUFFIX_AT_16_KHZ)


def to_floats(samples: Samples) -> NDArray[np.float32]:
    """Return the samples on the scale from -1 to 1."""
    return np.divide(samples, 32768, dtype=np.float32)


def write_wav(path: Path, samples: Samples, rate: int = SAMPLE_RATE) -> None:
    """Write the samples, making the folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, wav_writer(file, rate) as writer:
        writer.writeframesraw(samples.astype(np.int16, casting="safe", copy=False).tobytes())


def write_shifted(source: Path, target: Path, seconds: float) -> None:
    """Copy a WAV with this much silence in front, or for negative seconds without its start."""
    rate = wav_rate(source)
    with _reader(source) as reader, target.open("wb") as file, wav_writer(file, rate) as writer:
        reader.setpos(min(max(-round(seconds * rate), 0), reader.getnframes()))
        writer.writeframesraw(bytes(2 * max(round(seconds * rate), 0)))
        while block := reader.readframes(60 * rate):
            writer.writeframesraw(block)


def wav_writer(file: BinaryIO, rate: int = SAMPLE_RATE) -> wave.Wave_write:
    """Return a writer that takes the samples block by block, for use in a `with` statement."""
    writer = wave.Wave_write(file)
    writer.setparams((1, 2, rate, 0, "NONE", "not compressed"))
    return writer


@contextmanager
def _reader(path: Path) -> Iterator[wave.Wave_read]:
    try:
        with wave.open(str(path)) as file:
            yield file
    except (wave.Error, EOFError) as error:
        raise Unusable("unreadable", f"{path} is not a WAV file.") from error
