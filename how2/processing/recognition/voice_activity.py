"""Find the speech in a stream of audio with Silero VAD, and pack it into windows of up to 30 s."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from numpy.typing import NDArray

from how2.records import SAMPLE_RATE

# The VAD decides once per frame.
FRAME_SAMPLES = 512
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE

_WINDOW_FRAMES = int(30 / FRAME_SECONDS)
# After long music the VAD's recurrent state misses speech, so it is reset for each block of this length.
_BLOCK_FRAMES = int(4 / FRAME_SECONDS)
# The VAD also reads this much on either side of a block.
_CONTEXT_FRAMES = int(1 / FRAME_SECONDS)
# Kept on either side of speech, so that weak sounds at its edges and the pauses between sentences stay.
_MARGIN_FRAMES = int(0.5 / FRAME_SECONDS)
# Whisper may place a word on the wrong side of a cut, so a longer pause ends the window.
_MAX_PAUSE_SECONDS = 8.0
# Fuller windows save time. A cut costs from 0 in a long pause to 1 in speech, and this much more if early.
_EARLY_CUT_COST = 0.3
# A pause of this length may end an utterance.
_MIN_PAUSE_FRAMES = int(0.2 / FRAME_SECONDS)
_DETECTOR = VadOptions(threshold=0.5, min_speech_duration_ms=150, min_silence_duration_ms=60, speech_pad_ms=0)


@dataclass(frozen=True)
class SpeechWindow:
    """Frames of audio in order of time. Long pauses between them have been cut out."""

    # Frames x FRAME_SAMPLES, from -1 to 1.
    frames: NDArray[np.float32]
    # Each frame's start in the recording, in seconds.
    times: NDArray[np.float64]
    is_speech: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: slice | NDArray[np.bool_]) -> Self:
        return type(self)(self.frames[index], self.times[index], self.is_speech[index])

    def __add__(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.frames, other.frames]),
            np.concatenate([self.times, other.times]),
            np.concatenate([self.is_speech, other.is_speech]),
        )

    @property
    def speech_seconds(self) -> float:
        """Return the total length of the frames that hold speech."""
        return int(self.is_speech.sum()) * FRAME_SECONDS

    def longest_pause(self, first: int, last: int) -> int:
        """Return the frame from `first` up to `last` that is best to cut at.

        That is the middle of the longest pause or, in unbroken speech, the quietest moment. Of two
        that are about as good, the later one wins.
        """
        loudness = self.frames.std(axis=1)
        activity = self.is_speech + 0.1 * loudness / (loudness.max() + 1e-9)
        smoothed = np.convolve(activity, np.bartlett(2 * _MARGIN_FRAMES + 1) / _MARGIN_FRAMES, "same")
        return first + int(np.argmin(smoothed[first:last] + np.linspace(_EARLY_CUT_COST, 0, last - first)))

    def utterances(self, min_seconds: float = 1.0) -> list[slice]:
        """Return slices that cover the window and meet in pauses, each with at least this much speech."""
        speech, least = np.flatnonzero(self.is_speech), int(min_seconds / FRAME_SECONDS)
        # The pause before each frame of speech, or 0 where a cut would leave too little on one side.
        pauses = np.diff(speech, prepend=0) - 1
        pauses[:least] = pauses[1 - least :] = 0
        cuts = []
        while pauses.max(initial=0) >= _MIN_PAUSE_FRAMES:
            longest = int(pauses.argmax())
            cuts.append(int(speech[longest] - pauses[longest] // 2))
            pauses[longest + 1 - least : longest + least] = 0
        return [slice(*edges) for edges in pairwise([0, *sorted(cuts), len(self)])]


def speech_windows(audio: Iterable[np.ndarray], start: float = 0.0) -> Iterator[SpeechWindow]:
    """Yield the speech in blocks of 16 kHz int16 samples as windows of at most 30 s that end in pauses.

    `start` is the time of the first sample in seconds.
    """
    waiting: SpeechWindow | None = None
    for number, block in enumerate(_overlapping_blocks(audio)):
        speech = _speech_in(block, start + number * _BLOCK_FRAMES * FRAME_SECONDS)
        if waiting and speech and speech.times[0] - waiting.times[-1] > _MAX_PAUSE_SECONDS:
            yield waiting
            waiting = None
        waiting = speech if waiting is None else waiting + speech
        if len(waiting) > _WINDOW_FRAMES:
            cut = waiting.longest_pause(_WINDOW_FRAMES * 3 // 5, _WINDOW_FRAMES)
            yield waiting[:cut]
            waiting = waiting[cut:]
    if waiting is not None and waiting.speech_seconds:
        yield waiting


def _overlapping_blocks(audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield blocks of whole frames with context on both sides. Silence is the context at the two ends."""
    step, silence = _BLOCK_FRAMES * FRAME_SAMPLES, np.zeros(_CONTEXT_FRAMES * FRAME_SAMPLES, np.int16)
    size, waiting = step + 2 * len(silence), silence
    for samples in chain(audio, [silence]):
        waiting = np.concatenate([waiting, samples])
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[step:]
    yield waiting[: len(waiting) - len(waiting) % FRAME_SAMPLES]


def _speech_in(block: np.ndarray, start: float) -> SpeechWindow:
    """Return the block's frames that are in or near speech, without its context, which ends at `start`."""
    samples = np.divide(block, 32768, dtype=np.float32)
    frames = samples.reshape(-1, FRAME_SAMPLES)
    is_speech, is_near = np.zeros((2, len(frames)), bool)
    for span in get_speech_timestamps(samples, _DETECTOR):
        first, end = span["start"] // FRAME_SAMPLES, span["end"] // FRAME_SAMPLES
        is_speech[first:end] = True
        is_near[max(first - _MARGIN_FRAMES, 0) : end + _MARGIN_FRAMES] = True
    is_near[:_CONTEXT_FRAMES] = is_near[-_CONTEXT_FRAMES:] = False
    times = start + (np.arange(len(frames)) - _CONTEXT_FRAMES) * FRAME_SECONDS
    return SpeechWindow(frames, times, is_speech)[is_near]
