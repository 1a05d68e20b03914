"""Diarize one recording: segment it in 10 s windows, embed the segments, and cluster them into voices.

This is pyannote's method, with two changes that the text allows. Segments end where sentences do, which is
where speakers mostly change. And windows hold whole sentences, so they need not overlap.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from how2.processing.media.wav import Samples
from how2.processing.speakers.clustering import UNLABELLED, Embeddings, Floats, Labels, cluster, nearest
from how2.processing.speakers.networks import FRAME_SAMPLES, FRAMES_PER_SECOND, MEL_BANDS, SpeakerNetworks

# A start and an end in seconds.
Span = tuple[float, float]

NOBODY = -1

# The filter banks from 0.3 to 3.4 kHz.
_TELEPHONE_BANDS = slice(10, 56)
# Those from 5 to 7 kHz.
_HIGH_BANDS = slice(66, 76)
# Speech is narrowband if the high bands have less than this share of the telephone bands' mean energy.
_NARROWBAND_BELOW_ENERGY_RATIO = 1e-3

# A segment begins a voice only with this much speech, or with half as much if its local speaker has no more.
_SHORT_SECONDS = 1.0
_MIN_VOICE_SECONDS = _SHORT_SECONDS / 2

# All lengths below are in 10 ms frames.
# What the segmentation model hears at once, and how much of that is used. The rest is context.
_WINDOW_FRAMES = 1000
_MAX_CORE_FRAMES = 900
# Sentence edges that are nearer than this count as one.
_MIN_STRETCH_FRAMES = 30
# A segment is also cut at a pause this long that leaves this much speech on either side.
_MIN_CUT_PAUSE_FRAMES = 15
_MIN_PART_FRAMES = 150
# Less speech than this is not embedded, and does not count as a turn or as overlap.
_MIN_SPEECH_FRAMES = 10
# A segment with less speech of its own than this is embedded with its overlapped speech too.
_MIN_SOLO_FRAMES = 30
# A voice must speak alone for this long within a sentence to count as a change of speaker.
_MIN_CHANGE_FRAMES = 30
# A turn goes on over a pause up to this long.
_MAX_PAUSE_IN_TURN_FRAMES = 80


class SpeechSegment(NamedTuple):
    """What one of a window's local speakers says between two cuts."""

    # The numbers of its frames in the recording.
    frames: NDArray[np.int32]
    # The window's first frame, and the local speaker's number in it.
    local_speaker: tuple[int, int]
    embedding: Floats
    # The length of the speech that was embedded.
    seconds: float
    is_narrowband: bool


class Attribution(NamedTuple):
    """Who speaks in a sentence."""

    voice: int
    # The seconds in which that voice speaks alone, and those in which another speaks.
    solo: float
    overlap: float
    speaker_changes: int


class Diarization:
    """A recording's voices, numbered in the order in which they first speak."""

    def __init__(self, segments: Sequence[SpeechSegment], threshold: float) -> None:
        """Cluster one or more segments, joining those whose similarity reaches the threshold."""
        embeddings = Embeddings(
            np.stack([each.embedding for each in segments]),
            np.array([each.seconds for each in segments], np.float32),
            np.array([each.is_narrowband for each in segments], np.float32),
        )
        labels = _voices_of(segments, embeddings, threshold)
        self.voices = embeddings.means(labels)
        # The voices that speak in each frame, as frames x 2. The second is NOBODY unless two speak at once.
        self._speaking = np.full((max(each.frames[-1] for each in segments) + 1, 2), NOBODY, np.int16)
        for segment, voice in zip(segments, labels, strict=True):
            is_taken = self._speaking[segment.frames, 0] != NOBODY
            self._speaking[segment.frames, is_taken.astype(int)] = voice

    def turns(self, voice: int) -> list[Span]:
        """Return when a voice speaks. A short pause is part of its turn unless another voice fills it."""
        found: list[list[int]] = []
        for first, end in _runs((self._speaking == voice).any(axis=1)):
            pause = self._speaking[found[-1][1] : first, 0] if found else None
            if pause is not None and len(pause) <= _MAX_PAUSE_IN_TURN_FRAMES and (pause == NOBODY).all():
                found[-1][1] = end
            else:
                found.append([first, end])
        return [(first / FRAMES_PER_SECOND, end / FRAMES_PER_SECOND) for first, end in found]

    def attribute(self, span: Span) -> Attribution | None:
        """Return the voice that speaks longest within a span, or None if nobody speaks there."""
        speaking = self._speaking[_frame(span[0]) : _frame(span[1])]
        if not (speaking != NOBODY).any():
            return None
        voice = int(np.bincount(speaking[speaking != NOBODY]).argmax())
        first, second = speaking.T
        others = _runs((second != NOBODY) | ((first != NOBODY) & (first != voice)))
        overlap = sum(end - start for start, end in others if end - start >= _MIN_SPEECH_FRAMES)
        alone = first[(first != NOBODY) & (second == NOBODY)]
        runs = np.split(alone, np.flatnonzero(np.diff(alone)) + 1)
        floor = [run[0] for run in runs if len(run) >= _MIN_CHANGE_FRAMES]
        solo, changes = int(np.sum(alone == voice)), int(np.count_nonzero(np.diff(floor)))
        return Attribution(voice, solo / FRAMES_PER_SECOND, overlap / FRAMES_PER_SECOND, changes)


def find_segments(
    networks: SpeakerNetworks, audio: Iterable[Samples], sentences: Sequence[Span], duration: float
) -> Iterator[SpeechSegment]:
    """Yield the embedded segments of a stream of 16 kHz audio, in the sentences and between them."""
    # Numba takes a second to load, and only the workers need it.
    from how2.processing.features.fbank import fbank

    blocks, waiting, position = iter(audio), np.zeros(0, np.int16), 0
    for cuts in _windows(sentences, duration):
        first = max((cuts[0] + cuts[-1] - _WINDOW_FRAMES) // 2, 0)
        end_sample = (first + _WINDOW_FRAMES) * FRAME_SAMPLES
        while position + len(waiting) < end_sample and (block := next(blocks, None)) is not None:
            waiting = np.concatenate([waiting, block])
        waiting, position = waiting[first * FRAME_SAMPLES - position :], first * FRAME_SAMPLES
        samples = np.divide(waiting[: end_sample - position], 32768, dtype=np.float32)
        features = fbank(samples, MEL_BANDS)
        active = networks.activity(samples)[: len(features)]
        is_solo = active.sum(axis=1) == 1
        for start, end in pairwise(cut - first for cut in cuts):
            for local, is_active in enumerate(active[start:end].T):
                for frames in _cut_at_pauses(start + np.flatnonzero(is_active)):
                    solo = frames[is_solo[frames]]
                    heard = features[solo if len(solo) >= _MIN_SOLO_FRAMES else frames]
                    yield SpeechSegment(
                        (first + frames).astype(np.int32),
                        (first, local),
                        networks.embed(heard),
                        len(heard) / FRAMES_PER_SECOND,
                        _is_narrowband(heard),
                    )


def _windows(sentences: Sequence[Span], duration: float) -> Iterator[list[int]]:
    """Yield each window's cuts in frames, from the start of the part of it that is used to its end."""
    cuts = [0]
    for edge in sorted(_frame(time) for span in [*sentences, (0, duration)] for time in span):
        if (length := edge - cuts[-1]) < _MIN_STRETCH_FRAMES:
            continue
        parts = math.ceil(length / _MAX_CORE_FRAMES)
        for cut in (edge - length * left // parts for left in reversed(range(parts))):
            if cut - cuts[0] > _MAX_CORE_FRAMES:
                yield cuts
                cuts = cuts[-1:]
            cuts.append(cut)
    yield [*cuts[:-1], cuts[-1] + _MIN_STRETCH_FRAMES] if len(cuts) > 1 else [0, _MIN_STRETCH_FRAMES]


def _cut_at_pauses(frames: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Return a local speaker's frames in parts, as the segmentation model can miss a change at a pause."""
    pauses = np.diff(frames)[_MIN_PART_FRAMES - 1 : len(frames) - _MIN_PART_FRAMES]
    if len(frames) < 2 * _MIN_PART_FRAMES or pauses.max() <= _MIN_CUT_PAUSE_FRAMES:
        return [frames] if len(frames) >= _MIN_SPEECH_FRAMES else []
    return [
        part
        for half in np.split(frames, [_MIN_PART_FRAMES + pauses.argmax()])
        for part in _cut_at_pauses(half)
    ]


def _is_narrowband(filter_banks: Floats) -> bool:
    """Return whether speech has next to no energy above a telephone's band, given its frames x 80."""
    energies = np.exp(filter_banks).mean(axis=0)
    return energies[_HIGH_BANDS].mean() < _NARROWBAND_BELOW_ENERGY_RATIO * energies[_TELEPHONE_BANDS].mean()


def _voices_of(segments: Sequence[SpeechSegment], embeddings: Embeddings, threshold: float) -> Labels:
    """Return each segment's voice."""
    seconds = embeddings.seconds
    local = np.unique([each.local_speaker for each in segments], axis=0, return_inverse=True)[1].ravel()
    longest = np.zeros(local.max() + 1, np.float32)
    np.maximum.at(longest, local, seconds)
    # A short segment beside longer ones of its local speaker is often only their breath or their echo.
    is_clustered = seconds >= np.clip(longest[local], min(_MIN_VOICE_SECONDS, seconds.max()), _SHORT_SECONDS)
    voices = np.full(len(segments), UNLABELLED)
    voices[is_clustered] = cluster(embeddings.calibrated()[is_clustered], seconds[is_clustered], threshold)
    # A lively speaker's segments are less alike than their lengths explain, but their means are not.
    means = embeddings.means(voices)
    voices[is_clustered] = cluster(means.calibrated(), means.seconds, threshold)[voices[is_clustered]]
    # The rest are judged together with what their local speakers say, which counts as a second of speech.
    in_context = embeddings.values * seconds[:, np.newaxis] + embeddings.means(local).values[local]
    vectors = embeddings._replace(values=in_context).calibrated()
    voices[~is_clustered] = nearest(vectors[~is_clustered], embeddings.means(voices).calibrated())[0]
    order = {voice: number for number, voice in enumerate(dict.fromkeys(voices))}
    return np.array([order[voice] for voice in voices])


def _runs(is_on: NDArray[np.bool_]) -> list[list[int]]:
    """Return the first frame and the end of each run of true values."""
    return np.flatnonzero(np.diff(is_on, prepend=False, append=False)).reshape(-1, 2).tolist()


def _frame(seconds: float) -> int:
    return max(round(seconds * FRAMES_PER_SECOND), 0)
