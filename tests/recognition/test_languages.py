"""Mixed languages and scripts."""

from types import SimpleNamespace

import numpy as np
import pytest

from how2.processing.media.audio import read_audio
from how2.processing.recognition.hypothesis import RecognisedWord
from how2.processing.recognition.identification import LanguageIdentifier
from how2.processing.recognition.machine_text import TranscribedWord, machine_sentences
from how2.processing.recognition.voice_activity import FRAME_SECONDS, SpeechWindow
from how2.processing.recognition.whisper import Whisper
from how2.processing.recognition.writing_systems import in_script
from tests.commands import rows
from tests.recognition.sounds import FIRST, error_rate, heard, recording, silence, speech
from tests.runs import said_here

PAUSE_FRAMES = 20


def languages_found(*utterances, heard_seconds=0):
    """Return the runs' languages in an English corpus. An utterance is (seconds, P(German), any text)."""
    german, is_speech, words = [], [], []
    for seconds, probability, *text in utterances:
        first, length = len(german), round(seconds / FRAME_SECONDS)
        words += [RecognisedWord(f" {each}", first, first + length, [0.95]) for each in text]
        german += [probability] * (length + PAUSE_FRAMES)
        is_speech += [True] * length + [False] * PAUSE_FRAMES

    def guess(window):
        share = window.frames[window.is_speech].mean()
        return {"de": share, "en": 1 - share}

    whisper = SimpleNamespace(guess_language=guess, identify=lambda window: (guess(window), 0.0))
    window = SpeechWindow(
        np.array(german)[:, None], np.arange(len(german)) * FRAME_SECONDS, np.array(is_speech)
    )
    return [run.language for run in LanguageIdentifier(whisper, "en").runs(window, words, heard_seconds)]


def test_a_foreign_run_is_found_and_a_doubtful_utterance_goes_with_its_neighbours():
    assert languages_found((3, 0.01), (3, 0.999), (3, 0.85), (3, 0.999), (3, 0.01)) == ["en", "de", "en"]
    assert languages_found((3, 0.01), (3, 0.95), (3, 0.01)) == ["en"]


def test_a_few_words_take_the_recordings_language():
    assert languages_found((1.5, 0.9999)) == ["de"]
    assert languages_found((1.5, 0.9999), heard_seconds=3) == ["en"]
    assert languages_found((3, 0.01), (1.5, 0.9999), (3, 0.01)) == ["en"]


def test_text_tells_an_accent_from_another_language_and_a_quotation_from_a_sentence():
    english, german = "She opened the window and looked at the garden", "Dieses Fahrrad gehört nicht mir."
    assert languages_found((3, 0.99, english)) == ["en"]
    assert languages_found((3, 0.01, f"{english}."), (1.5, 0.9, german)) == ["en", "de"]
    assert languages_found((3, 0.01, f"{english},"), (1.5, 0.9, german)) == ["en"]


def test_no_sentence_runs_across_speech_that_was_left_out():
    def passage(text, start):
        return [
            TranscribedWord(f" {each}", start + n, start + n + 1, [1.0])
            for n, each in enumerate(text.split())
        ]

    before, after = passage("Then he said,", 0), passage("and left the room.", 3)
    assert [each.text for each in machine_sentences([before, after])] == ["Then he said, and left the room."]
    assert [each.text for each in machine_sentences([[], before, [], after])] == [
        "Then he said,",
        "and left the room.",
    ]


@pytest.mark.slow
def test_the_german_between_two_english_sentences_is_left_out_and_counted(tiny, shared, tmp_path):
    source = shared / "data/reported/code-switch-transcribe"
    said = said_here(
        tmp_path, fetch={"sources": [str(source)]}, transcribe={"enabled": True, "model": str(tiny)}
    )
    first, *_, last = sentences = rows(tmp_path, "sentences")
    assert first["start"] < 2 and last["end"] > 20
    assert all(each["end"] < 7.2 or each["start"] > 16.7 for each in sentences)
    [(start, end, language)] = rows(tmp_path, "transcriptions")[0]["foreign"]
    assert 7 < start < 9 and 15 < end < 17 and language == "de"
    assert "flagged, mixed_languages" in said and f"languages: {end - start:.1f} s in 'de'" in said


@pytest.mark.slow
def test_a_recording_that_is_mostly_foreign_keeps_the_rest(whisper, shared, tmp_path):
    german = read_audio(shared / "data/languages/de/fleurs-de-007.ogg")
    assert error_rate(heard(whisper, recording(tmp_path, german, silence(0.5), speech(FIRST))), FIRST) < 0.15


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("zh-hant", "頭|髮|發展| iPhone"),
        ("zh-TW", "頭|髮|發展| iPhone"),
        ("yue", "頭|髮|發展| iPhone"),
        ("zh-hans", "头|发|发展| iPhone"),
        ("zh", "头|发|发展| iPhone"),
        ("ja", "头|发|發展| iPhone"),
    ],
)
def test_chinese_comes_in_one_script(tag, expected):
    assert "|".join(in_script(["头", "发", "發展", " iPhone"], tag)) == expected


@pytest.mark.parametrize(
    ("tag", "expected"), [("sr-latn", " Ljubav njiva Windows"), ("sr-cyrl", " Љубав њива Windows")]
)
def test_serbian_comes_in_one_script(tag, expected):
    assert "".join(in_script([" Љубав", " njiva", " Windows"], tag)) == expected


@pytest.mark.slow
def test_whispers_words_take_the_script_of_the_language_tag(load, tmp_path, monkeypatch):
    serbian = load("sr-cyrl")
    monkeypatch.setattr(Whisper, "identify", lambda self, window: ({"sr": 1.0}, 0.0))
    monkeypatch.setattr(Whisper, "decode", lambda *_: [2692, 286] * 4)
    (passage,) = serbian.transcribe(recording(tmp_path, speech(FIRST))).passages[0]
    assert passage[1].text == " И"
