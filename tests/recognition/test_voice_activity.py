import tracemalloc
from itertools import pairwise, repeat

import numpy as np
import pytest

from how2.processing.recognition.voice_activity import (
    FRAME_SAMPLES,
    FRAME_SECONDS,
    SpeechWindow,
    speech_windows,
)
from how2.records import SAMPLE_RATE, to_samples
from tests.recognition.sounds import FIRST, lesson, music, noise, silence, speech


@pytest.mark.parametrize("sound", [silence(0), silence(0.01), silence(10), noise(10), music(10)], ids=len)
def test_other_sounds_give_no_window(sound):
    assert list(speech_windows([sound])) == []


def test_a_long_pause_is_cut_out_and_the_frames_keep_their_times():
    audio = np.concatenate([silence(7), speech(FIRST), silence(6), speech(FIRST)])
    (window,) = speech_windows([audio])
    assert 7 < len(window) * FRAME_SECONDS < 10
    assert 5 < window.speech_seconds < 7
    for frame, time in zip(window.frames, window.times, strict=True):
        assert np.array_equal(frame * 32768, audio[to_samples(time) :][:FRAME_SAMPLES])


def test_a_very_long_pause_ends_the_window():
    windows = speech_windows([speech(FIRST), silence(20), speech(FIRST)])
    assert [window.times[window.is_speech][0] for window in windows] == pytest.approx([0.2, 23.7], abs=0.3)


def test_windows_fit_whisper_and_end_in_pauses_however_the_audio_arrives():
    audio = np.concatenate([lesson(), lesson("paint-a-wall"), lesson("grow-tomatoes")])
    windows = list(speech_windows([audio]))
    assert len(windows) > 1
    for window, following in pairwise(windows):
        assert 18 * SAMPLE_RATE * 0.99 < window.frames.size <= 30 * SAMPLE_RATE
        assert not window.is_speech[-1] and not following.is_speech[0]
        assert window.times[-1] < following.times[0]
    again = speech_windows(np.array_split(audio, 301))
    assert [each.times.tolist() for each in again] == [each.times.tolist() for each in windows]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording():
    def peak(repeats):
        tracemalloc.start()
        try:
            assert sum(1 for _ in speech_windows(repeat(lesson(), repeats))) >= repeats // 2
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12) < 1.2 * peak(4)


def test_utterances_meet_in_pauses_and_none_is_too_short():
    is_speech = np.repeat([0, 1, 0, 1, 0, 1, 0, 1, 0], [5, 40, 20, 40, 3, 40, 30, 20, 5]).astype(bool)
    window = SpeechWindow(np.zeros((203, FRAME_SAMPLES), np.float32), np.arange(203.0), is_speech)
    assert window.utterances() == [slice(0, 55), slice(55, 203)]
    assert window.utterances(0.5) == [slice(0, 55), slice(55, 163), slice(163, 203)]
    assert window[:5].utterances() == [slice(0, 5)]
