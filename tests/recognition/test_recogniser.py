import ctranslate2
import pytest

from how2.common.errors import How2Error, Unusable
from how2.processing.recognition.machine_text import MIN_CONFIDENCE, machine_sentences
from how2.processing.recognition.whisper import Whisper
from tests.recognition.sounds import (
    FIRST,
    SECOND,
    THIRD,
    error_rate,
    heard,
    lesson,
    music,
    noise,
    recording,
    silence,
    speech,
)

needs_no_gpu = pytest.mark.skipif(
    ctranslate2.get_cuda_device_count() > 0, reason="needs a machine with no GPU"
)


@pytest.mark.slow
def test_speech_after_a_minute_of_music_becomes_timed_sentences(whisper, tmp_path):
    media = recording(tmp_path, music(60), speech(FIRST), music(35), speech(SECOND), silence(5))
    first, second = sentences = heard(whisper, media, video_id="talk")
    assert [each.id for each in sentences] == ["talk_0", "talk_1"]
    assert error_rate([first], FIRST) < 0.15 and error_rate([second], SECOND) < 0.15
    assert [first.start, first.end, second.start, second.end] == pytest.approx(
        [60.2, 63.1, 98.9, 102.5], abs=0.3
    )
    assert all(MIN_CONFIDENCE < each.confidence <= 1 for each in sentences)
    assert first.confidence != second.confidence


@pytest.mark.slow
def test_two_runs_agree_and_limits_shorten_sentences(whisper, load, tmp_path):
    media = recording(tmp_path, speech(FIRST))
    sentences = heard(whisper, media, max_words=7)
    assert sentences == heard(load(), media, max_words=7)
    assert len(sentences) == 2 and error_rate(sentences, FIRST) < 0.15


@pytest.mark.parametrize("sound", [silence(5), noise(5), music(35)], ids=["silence", "noise", "music"])
def test_a_recording_without_speech_is_set_aside(whisper, tmp_path, sound):
    with pytest.raises(Unusable, match=r"talk\.wav") as raised:
        whisper.transcribe(recording(tmp_path, sound))
    assert raised.value.reason == "no_speech"


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_music_that_passes_for_speech_gives_no_text_and_no_language(load, tmp_path, monkeypatch, language):
    monkeypatch.setattr(
        "how2.processing.recognition.voice_activity.get_speech_timestamps",
        lambda samples, options: [{"start": 0, "end": len(samples)}],
    )
    with pytest.raises(Unusable) as raised:
        load(language).transcribe(recording(tmp_path, music(4)))
    assert raised.value.reason == "no_speech"


@pytest.mark.slow
def test_another_language_is_named_even_after_silence_and_music(load, tmp_path):
    media = recording(tmp_path, silence(31), music(31), speech(FIRST, SECOND))
    with pytest.raises(Unusable, match=r"in 'en', not in 'de'.*`--language en`") as raised:
        load("de").transcribe(media)
    assert raised.value.reason == "wrong_language"


@pytest.mark.slow
def test_french_is_transcribed_as_french_and_never_as_english(whisper, load, shared):
    media = shared / "data" / "languages" / "fr" / "fleurs-fr-003.ogg"
    with pytest.raises(Unusable, match="`--language fr`"):
        whisper.transcribe(media)
    text = " ".join(each.text for each in heard(load("fr-CA"), media, language="fr"))
    # One word or another comes out differently from one kind of processor to the next.
    assert len({"pas", "mais", "plutôt", "des"} & set(text.replace(",", "").split())) >= 3


@pytest.mark.slow
def test_speech_under_film_music_is_found(whisper, shared):
    sentences = heard(whisper, shared / "data" / "videos" / "sintel.mp3")
    assert [each.start for each in sentences] == pytest.approx([12, 18.7, 36.5, 41.3], abs=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil",
    [
        lambda tokens, limit: tokens[:12],
        lambda tokens, limit: [],
        lambda tokens, limit: (tokens[:6] * 50)[:limit],
    ],
    ids=["stops early", "writes nothing", "loops"],
)
def test_a_failed_window_is_tried_again(whisper, tmp_path, monkeypatch, spoil):
    decode, prompts = Whisper.decode, []

    def fail_once(self, encoding, prompt, limit):
        prompts.append(prompt)
        tokens = decode(self, encoding, prompt, limit)
        return spoil(tokens, limit) if len(prompts) == 1 else tokens

    monkeypatch.setattr(Whisper, "decode", fail_once)
    sentences = heard(whisper, recording(tmp_path, speech(FIRST, THIRD)))
    assert error_rate(sentences, FIRST, SECOND, THIRD) < 0.15
    assert len(prompts) == 3 and not prompts[1]


@pytest.mark.slow
def test_lost_punctuation_is_restored(whisper, tmp_path, monkeypatch):
    decode, calls = Whisper.decode, []

    def bare_once(self, *arguments):
        calls.append(tokens := decode(self, *arguments))
        return [token for token in tokens if len(calls) > 1 or self.text([token]) not in ".,?!"]

    monkeypatch.setattr(Whisper, "decode", bare_once)
    sentences = heard(whisper, recording(tmp_path, speech(FIRST, THIRD)))
    assert [each.text[-1] for each in sentences] == ["."] * 3


@pytest.mark.slow
def test_words_that_may_be_sung_lose_confidence(whisper, tmp_path, monkeypatch):
    media = recording(tmp_path, speech(FIRST))
    spoken = heard(whisper, media)[0].confidence
    # Whisper gives about this much for singing over a band.
    monkeypatch.setattr(Whisper, "identify", lambda self, window: ({"en": 1.0}, 0.45))
    assert heard(whisper, media)[0].confidence < 0.8 * spoken


def test_a_loop_that_never_ends_gives_no_text(whisper, tmp_path, monkeypatch):
    monkeypatch.setattr(Whisper, "decode", lambda self, encoding, prompt, limit: [1000] * limit)
    with pytest.raises(Unusable):
        whisper.transcribe(recording(tmp_path, speech(FIRST)))


@pytest.mark.slow
def test_spans_get_their_own_text_in_the_order_given(whisper, tmp_path):
    spans = [THIRD[1:], (0.0, 1.0), FIRST[1:], (FIRST[1], SECOND[2]), (100.0, 105.0), (3.0, 3.0), THIRD[1:]]
    found = whisper.transcribe_spans(recording(tmp_path, lesson()), spans).passages
    third, jingle, first, both, beyond, empty, again = map(machine_sentences, found)
    assert jingle == beyond == empty == []
    assert error_rate(first, FIRST) < 0.15 and error_rate(both, FIRST, SECOND) < 0.15
    assert error_rate(third, THIRD) < 0.15 and again == third
    assert THIRD[1] <= third[0].start < third[-1].end <= THIRD[2]


@pytest.mark.parametrize(
    ("language", "span", "reason"), [("de", FIRST[1:], "wrong_language"), ("en", (0, 1), "no_speech")]
)
def test_spans_are_set_aside_as_whole_recordings_are(load, tmp_path, language, span, reason):
    with pytest.raises(Unusable) as raised:
        load(language).transcribe_spans(recording(tmp_path, lesson()), [span])
    assert raised.value.reason == reason


@needs_no_gpu
def test_auto_falls_back_on_the_cpu_when_cuda_fails(load, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    sentences = heard(load(device="auto"), recording(tmp_path, speech(FIRST)))
    assert error_rate(sentences, FIRST) < 0.15
    assert "Using the CPU, because cuda:0 cannot be used" in capsys.readouterr().err


@needs_no_gpu
def test_a_gpu_that_was_asked_for_and_is_absent_is_an_error(load):
    with pytest.raises(How2Error, match=r"cuda:1 cannot be used.*`auto` or `cpu`"):
        load(device="cuda:1")


def test_without_cublas_12_the_message_names_the_package(load, monkeypatch, capsys):
    def refuse(name):
        raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *device: {"float16"})
    monkeypatch.setattr("how2.processing.recognition.whisper.CDLL", refuse)
    with pytest.raises(How2Error, match="`pip install nvidia-cublas-cu12`"):
        load(device="cuda")
    load(device="auto")
    assert "Using the CPU, because cuda:0 cannot be used: Whisper needs cuBLAS 12" in capsys.readouterr().err
