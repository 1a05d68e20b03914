"""The real Parakeet, loaded once, on seconds of speech."""

import pytest
import torch

from how2 import Corpus
from how2.common.errors import Unusable
from how2.processing.media.audio import read_audio
from how2.processing.recognition import parakeet as module
from how2.processing.recognition.int8 import Int8Linear, quantise
from how2.processing.recognition.recogniser import Transcriber
from how2.records import to_samples
from tests.commands import rows
from tests.recognition.sounds import FIRST, SECOND, error_rate, heard, music, recording, silence, speech
from tests.runs import run_here

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def parakeet():
    return module.Parakeet("parakeet", "cpu", threads=1)


@pytest.fixture(scope="module")
def english(parakeet, tiny):
    return Transcriber(parakeet, "en", str(tiny))


def test_int8_layers_give_nearly_the_same_output_even_beside_a_loud_frame():
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(100, 70), torch.nn.Conv1d(8, 8, 1), torch.nn.Conv1d(8, 8, 3)
    )
    frames = torch.randn(1, 8, 100) * torch.tensor([1000, 0, 1, 1, 1, 1, 1, 1])[:, None]
    with torch.inference_mode():
        first, whole = network[0](frames), network(frames)
        quantise(network, threads=1)
        assert [isinstance(each, Int8Linear) for each in network] == [True, True, False]
        assert (network[0](frames) - first)[0, 1:].abs().max() < 0.05
        assert (network(frames) - whole).norm() < 0.03 * whole.norm()


def test_a_new_corpus_gets_parakeets_text_marked_as_machine_text(parakeet, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "Parakeet", lambda *_: parakeet)
    (sources := tmp_path / "sources").mkdir()
    recording(sources, music(3), speech(FIRST))
    run_here(
        work := tmp_path / "work",
        fetch={"sources": [str(sources)]},
        transcribe={"enabled": True, "identifier": str(tiny)},
    )
    (example,) = Corpus(work)["train"]
    assert example.text.endswith("going to show you how to boil an egg.")
    assert example.origin == "machine" and 0.8 < example.confidence <= 1
    (row,) = rows(work, "transcriptions")
    (words,) = row["passages"]
    assert row["model"] == "parakeet" and [words[0][1], words[-1][2]] == pytest.approx([3.2, 6.1], abs=0.3)


def test_a_skipped_utterance_is_decoded_alone(english, parakeet, tmp_path, monkeypatch):
    decode = parakeet.decode

    def skip_the_second(samples):
        return decode(samples[: to_samples(3.6)] if samples.size > to_samples(6) else samples)

    monkeypatch.setattr(parakeet, "decode", skip_the_second)
    first, second = heard(english, recording(tmp_path, speech(FIRST, SECOND)))
    assert first.text.endswith("boil an egg.") and error_rate([second], SECOND) < 0.15
    assert second.start == pytest.approx(3.9, abs=0.3)


def test_a_loop_is_cut_short_and_gives_no_text(english, parakeet, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MAX_STEPS_PER_SECOND", 1)
    with pytest.raises(Unusable) as raised:
        english.transcribe(recording(tmp_path, speech(FIRST)))
    assert raised.value.reason == "no_speech"


def test_a_language_that_parakeet_writes_well_is_still_not_the_corpus(parakeet, tiny, tmp_path):
    with pytest.raises(Unusable, match=r"in 'en', not in 'de'"):
        Transcriber(parakeet, "de", str(tiny)).transcribe(recording(tmp_path, speech(FIRST)))


def test_a_foreign_sentence_is_left_out_and_counted(english, shared, tmp_path):
    german = read_audio(shared / "data/common-voice/de/01.opus")
    (passages,), foreign = english.transcribe(recording(tmp_path, speech(FIRST), silence(0.3), german))
    assert "".join(word.text for words in passages for word in words).endswith("how to boil an egg.")
    assert [each.language for each in foreign] == ["de"] and foreign[0].start > 3.5
