"""Audio without the digital silence at its ends, so that padding cannot change what is heard."""

from collections.abc import Iterable, Iterator

import numpy as np

from how2.records import SAMPLE_RATE, to_seconds


class Unpadded:
    """Blocks of samples. Once they have been read, `start` and `duration` place them in the whole audio."""

    def __init__(self, audio: Iterable[np.ndarray]) -> None:
        self._audio = audio
        self.start = self.duration = 0.0

    def __iter__(self) -> Iterator[np.ndarray]:
        read, given = 0, None
        for block in self._audio:
            sounding = block != 0
            if sounding.any():
                first, end = read + int(sounding.argmax()), read + len(block) - int(sounding[::-1].argmax())
                if given is None:
                    given, self.start = first, to_seconds(first)
                for position in range(given, first, SAMPLE_RATE):
                    yield np.zeros(min(first - position, SAMPLE_RATE), np.int16)
                yield block[first - read : end - read]
                given = end
            read += len(block)
        self.duration = to_seconds(read)
