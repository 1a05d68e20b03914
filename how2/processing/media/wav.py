"""This module reads and writes 16 kHz mono 16-bit WAV files, the only kind that a corpus holds."""

import wave
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import Unusable
from how2.records import SAMPLE_RATE, to_samples

Samples = NDArray[np.int16]


def read_wav(path: Path, start: int = 0, stop: int | None = None) -> Samples:
    """Return the file's samples, or those from `start` up to `stop`."""
    try:
        with wave.open(str(path)) as file:
            if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (SAMPLE_RATE, 1, 2):
                raise Unusable("unreadable", f"{path} is not 16 kHz mono 16-bit audio.")
            count = (file.getnframes() if stop is None else stop) - start
            file.setpos(start)
            data = file.readframes(count)
    except (wave.Error, EOFError) as error:
        raise Unusable("unreadable", f"{path} is not a WAV file.") from error
    if len(data) < 2 * count:
        raise Unusable("truncated", f"{path} is cut short: it has {len(data) // 2:,} of {count:,} samples.")
    return np.frombuffer(bytearray(data), np.int16)


def write_wav(path: Path, samples: Samples) -> None:
    """Write the samples, making the folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, wav_writer(file) as writer:
        writer.writeframesraw(samples.astype(np.int16, casting="safe", copy=False).tobytes())


def write_shifted(source: Path, target: Path, seconds: float) -> None:
    """Copy a WAV with this much silence in front, or for negative seconds without its start."""
    with wave.open(str(source)) as reader, target.open("wb") as file, wav_writer(file) as writer:
        reader.setpos(min(max(-to_samples(seconds), 0), reader.getnframes()))
        writer.writeframesraw(bytes(2 * max(to_samples(seconds), 0)))
        while block := reader.readframes(60 * SAMPLE_RATE):
            writer.writeframesraw(block)


@contextmanager
def wav_writer(file: BinaryIO) -> Iterator[wave.Wave_write]:
    """Open a writer that takes the samples block by block."""
    with wave.open(file, "wb") as writer:
        writer.setnchannels(1)
        writer.setsampwidth(2)
        writer.setframerate(SAMPLE_RATE)
        yield writer
