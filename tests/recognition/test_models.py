import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest
from faster_whisper import WhisperModel
from safetensors import numpy as safetensors

from how2.common.errors import How2Error, Unusable
from how2.common.hub import fetch_model
from how2.processing.recognition.models import (
    REVISIONS,
    model_name,
    prepare_model,
    read_vocabulary,
    whisper_language,
)
from how2.processing.recognition.recogniser import Transcriber
from how2.processing.recognition.voice_activity import speech_windows
from how2.processing.recognition.whisper import Whisper
from tests.recognition.sounds import FIRST, error_rate, heard, music, recording, speech

PREPARE = """
import sys
from how2.processing.recognition.models import How2Error, prepare_model
try:
    print(prepare_model(sys.argv[1]))
except How2Error as error:
    print(error)
assert "torch" not in sys.modules
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOW2_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def checkpoint(tiny):
    """The folder of `tiny` in the form of transformers."""
    return fetch_model(name := model_name("tiny"), ["config.json"], REVISIONS[name])


@pytest.fixture
def no_network():
    """The address of a hub that refuses every connection."""
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unanswered.getsockname()[1]}"


@pytest.fixture
def empty_hub(tmp_path):
    """The address of a hub that has no model."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def prepare_without_torch(model, **variables):
    """Return what a new process prints. The hub's client reads its settings when it is imported."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", PREPARE, str(model)]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()


def copy_files(source, target, *names):
    target.mkdir()
    for name in names:
        shutil.copy(source / name, target)
    return target


@pytest.mark.parametrize(
    ("code", "expected"),
    {"pt-BR": "pt", "he": "he", "iw": "he", "nb": "no", "zh-Hant": "zh", "cmn": "zh", "deu": "de"}.items(),
)
def test_language_tags_become_whispers_codes(code, expected):
    assert whisper_language(code) == expected


def test_every_language_of_whisper_can_be_asked_for(tiny):
    codes = WhisperModel(str(tiny), "cpu").supported_languages
    assert len(codes) == 100 and [whisper_language(code) for code in codes] == codes


@pytest.mark.parametrize(
    ("check", "value", "message"),
    [
        (whisper_language, "zu", "does not know the language 'zu'"),
        (whisper_language, "in English", "does not know the language"),
        (whisper_language, "und", "does not know the language"),
        (model_name, "smal", "a size .tiny, base, small"),
        (model_name, "", "config.json|a size"),
        (model_name, "./missing", "no model folder"),
    ],
)
def test_bad_options_are_refused(check, value, message):
    with pytest.raises(How2Error, match=message):
        check(value)


def test_checking_options_loads_no_numerical_library():
    code = (
        "import sys; from how2.processing.recognition import machine_text, models;"
        "models.whisper_language('en'); models.model_name('small');"
        "print({'numpy', 'ctranslate2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_language_that_only_larger_models_know_is_refused(tiny):
    with pytest.raises(How2Error, match=r"'yue'.*large-v3-turbo"):
        prepare_model(str(tiny), "yue")


def test_without_a_network_the_message_says_what_to_fetch(tmp_path, no_network):
    message = prepare_without_torch("base", HF_ENDPOINT=no_network, HF_HUB_CACHE=tmp_path / "hub")
    assert "hf download openai/whisper-base --local-dir whisper-base" in message
    assert '--include "model.safetensors"' in message


def test_a_name_that_the_hub_lacks_is_reported(tmp_path, empty_hub):
    message = prepare_without_torch("lab/whisper", HF_ENDPOINT=empty_hub, HF_HUB_CACHE=tmp_path / "hub")
    assert "has no such model" in message


@pytest.mark.slow
def test_two_processes_convert_a_downloaded_model_offline_after_a_kill(tiny, cache, no_network):
    target = cache / "whisper" / tiny.name
    left_by_a_kill = target.with_name(f".{target.name}.partial")
    left_by_a_kill.mkdir(parents=True)
    (left_by_a_kill / "model.bin").write_bytes(b"half")
    with ThreadPoolExecutor() as pool:
        printed = pool.map(lambda _: prepare_without_torch("tiny", HF_ENDPOINT=no_network), range(2))
        assert list(printed) == [str(target)] * 2
    assert (target / "model.bin").read_bytes() == (tiny / "model.bin").read_bytes()
    assert not left_by_a_kill.exists()
    assert prepare_without_torch("tiny", HF_ENDPOINT=no_network, HF_HUB_CACHE=cache / "empty") == str(target)


@pytest.mark.slow
def test_the_conversion_equals_that_of_ctranslate2(tiny, checkpoint, tmp_path):
    pytest.importorskip("transformers")
    # This process may have imported CTranslate2's converter without torch.
    convert = [sys.executable, "-m", "ctranslate2.converters.transformers", "--quantization", "float16"]
    subprocess.run(
        [*convert, "--model", checkpoint, "--output_dir", theirs := tmp_path / "theirs"], check=True
    )
    assert (tiny / "model.bin").read_bytes() == (theirs / "model.bin").read_bytes()
    assert read_vocabulary(tiny) == read_vocabulary(theirs)
    our_config, their_config = (json.loads((each / "config.json").read_bytes()) for each in (tiny, theirs))
    assert our_config.items() <= their_config.items()


@pytest.mark.slow
def test_a_checkpoint_in_bfloat16_shards_with_an_older_tokenizer_works(load, checkpoint, tmp_path):
    pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    folder = copy_files(checkpoint, tmp_path / "tuned", "config.json", "vocab.json", "added_tokens.json")
    weights = [
        (name, values.bfloat16()) for name, values in load_file(checkpoint / "model.safetensors").items()
    ]
    save_file(dict(weights[::2]), folder / "model-00001-of-00002.safetensors")
    with pytest.raises(How2Error, match="is not a whole Whisper model"):
        prepare_model(str(folder))
    save_file(dict(weights[1::2]), folder / "model-00002-of-00002.safetensors")
    whisper = load(model=folder)
    assert error_rate(heard(whisper, recording(tmp_path, speech(FIRST))), FIRST) < 0.15


@pytest.mark.slow
def test_a_ctranslate2_folder_with_a_text_vocabulary_and_no_tokenizer_works(load, tiny, tmp_path):
    folder = copy_files(tiny, tmp_path / "converted", "config.json", "model.bin")
    (folder / "vocabulary.txt").write_bytes("\n".join([*read_vocabulary(tiny), ""]).encode())
    assert prepare_model(str(folder)) == folder.resolve()
    whisper = load(model=folder)
    assert error_rate(heard(whisper, recording(tmp_path, speech(FIRST))), FIRST) < 0.15


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("pytorch_model.bin", "neither model.safetensors"),
        ("model.safetensors", "Cannot load .* deserializing"),
        ("model.bin", "Cannot load"),
    ],
)
def test_unusable_weights_are_named(tiny, checkpoint, tmp_path, weights, message):
    folder = copy_files(checkpoint, tmp_path / "model", "config.json", "tokenizer.json")
    shutil.copy(tiny / "vocabulary.json", folder)
    with (tiny / "model.bin").open("rb") as file:
        (folder / weights).write_bytes(file.read(1000))
    with pytest.raises(How2Error, match=message):
        Whisper(str(folder), "en", "cpu", threads=1)


@pytest.mark.slow
def test_a_distilled_model_with_its_teachers_alignment_heads_and_no_tokenizer_works(
    load, checkpoint, tmp_path
):
    folder = copy_files(checkpoint, tmp_path / "student", "generation_config.json")
    config = json.loads((checkpoint / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"decoder_layers": 3}))
    weights = safetensors.load_file(checkpoint / "model.safetensors")
    kept = {name: values for name, values in weights.items() if "decoder.layers.3." not in name}
    safetensors.save_file(kept, folder / "model.safetensors")
    student = load(model=folder).recogniser
    # Without its last layer it writes nonsense, so the tokens are given.
    student.decode = lambda *_: [2692, 286]
    words = student.recognise(next(speech_windows([speech(FIRST)])), []).words
    assert [word.text for word in words] == [" Today", " I"]
    assert words[0].first_frame <= words[1].first_frame


def test_a_tokenizer_that_is_not_whispers_own_is_asked_for(checkpoint, tmp_path):
    folder = tmp_path / "tuned"
    folder.mkdir()
    config = json.loads((checkpoint / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": 52_000}))
    shutil.copy(checkpoint / "model.safetensors", folder)
    with pytest.raises(How2Error, match=r"saved without its tokenizer\. Copy tokenizer\.json"):
        prepare_model(str(folder))


@pytest.mark.slow
def test_a_model_whose_no_speech_probability_is_dead_gets_an_identifier(tiny, tmp_path, monkeypatch):
    turbo = Whisper(str(tiny), "de", "cpu", threads=1)
    monkeypatch.setattr(turbo, "_no_speech", lambda encoding: 1e-10)
    monkeypatch.setattr(
        "how2.processing.recognition.voice_activity.get_speech_timestamps",
        lambda samples, options: [{"start": 0, "end": len(samples)}],
    )
    with pytest.raises(Unusable) as raised:
        Transcriber(turbo, "de", str(tiny)).transcribe(recording(tmp_path, music(4)))
    assert raised.value.reason == "no_speech"


@pytest.mark.slow
def test_an_english_only_model_does_not_transcribe_german(load, tiny, shared, tmp_path):
    # CTranslate2 takes a model for one of `*.en` if it lacks the empty token.
    folder = copy_files(tiny, tmp_path / "english", "config.json", "model.bin")
    (folder / "vocabulary.json").write_text(
        json.dumps([each or "<|none|>" for each in read_vocabulary(tiny)])
    )
    english = load(model=folder)
    assert not english.recogniser.can_identify()
    with pytest.raises(Unusable, match="`--language de`"):
        english.transcribe(shared / "data/common-voice/de/01.opus")
