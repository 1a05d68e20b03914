import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest
from faster_whisper import WhisperModel
from huggingface_hub import hf_hub_download

from how2.common.errors import How2Error
from how2.processing.recognition.models import prepare_model, read_vocabulary
from how2.processing.recognition.options import RecogniserOptions, check, whisper_language
from how2.processing.recognition.recogniser import Recogniser
from tests.recognition.sounds import FIRST, error_rate, heard, recording, speech

PREPARE = """
import sys
sys.modules["torch"] = None
from how2.processing.recognition.models import How2Error, RecogniserOptions, prepare_model
try:
    print(prepare_model(RecogniserOptions(model=sys.argv[1])))
except How2Error as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOW2_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def checkpoint(tiny):
    """The folder of `tiny` in the form of transformers."""
    return Path(hf_hub_download("openai/whisper-tiny", "config.json", local_files_only=True)).parent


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
    ("setting", "message"),
    [
        ({"language": "zu"}, "does not know the language 'zu'"),
        ({"language": "in English"}, "does not know the language"),
        ({"language": "und"}, "does not know the language"),
        ({"model": "smal"}, "a size .tiny, base, small"),
        ({"model": ""}, "config.json|a size"),
        ({"model": "./missing"}, "no model folder"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"threads": 0}, "at least one thread"),
    ],
)
def test_bad_options_are_refused(setting, message):
    with pytest.raises(How2Error, match=message):
        check(RecogniserOptions(**setting))


def test_checking_options_loads_no_numerical_library():
    code = (
        "import sys; from how2.processing.recognition import machine_text, models, options;"
        "options.check(options.RecogniserOptions()); print({'numpy', 'ctranslate2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_language_that_only_larger_models_know_is_refused(tiny):
    with pytest.raises(How2Error, match=r"'yue'.*large-v3-turbo"):
        prepare_model(RecogniserOptions(model=str(tiny), language="yue"))


def test_without_a_network_the_message_says_what_to_fetch(tmp_path, no_network):
    message = prepare_without_torch("base", HF_ENDPOINT=no_network, HF_HUB_CACHE=tmp_path / "hub")
    assert "hf download openai/whisper-base --local-dir whisper-base" in message
    assert "--asr-model whisper-base" in message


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
    from ctranslate2.converters import TransformersConverter

    theirs = Path(
        TransformersConverter(str(checkpoint)).convert(str(tmp_path / "theirs"), quantization="float16")
    )
    assert (tiny / "model.bin").read_bytes() == (theirs / "model.bin").read_bytes()
    assert read_vocabulary(tiny) == read_vocabulary(theirs)
    our_config, their_config = (json.loads((each / "config.json").read_bytes()) for each in (tiny, theirs))
    assert our_config.items() <= their_config.items()


@pytest.mark.slow
def test_a_checkpoint_in_bfloat16_shards_with_an_older_tokenizer_works(checkpoint, tmp_path):
    pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    folder = copy_files(checkpoint, tmp_path / "tuned", "config.json", "vocab.json", "added_tokens.json")
    weights = [
        (name, values.bfloat16()) for name, values in load_file(checkpoint / "model.safetensors").items()
    ]
    options = RecogniserOptions(model=str(folder), threads=1)
    save_file(dict(weights[::2]), folder / "model-00001-of-00002.safetensors")
    with pytest.raises(How2Error, match="does not hold a whole Whisper model"):
        prepare_model(options)
    save_file(dict(weights[1::2]), folder / "model-00002-of-00002.safetensors")
    assert error_rate(heard(Recogniser(options), recording(tmp_path, speech(FIRST))), FIRST) < 0.15


@pytest.mark.slow
def test_a_ctranslate2_folder_with_a_text_vocabulary_and_no_tokenizer_works(tiny, tmp_path):
    folder = copy_files(tiny, tmp_path / "converted", "config.json", "model.bin")
    (folder / "vocabulary.txt").write_bytes("\n".join([*read_vocabulary(tiny), ""]).encode())
    options = RecogniserOptions(model=str(folder), threads=1)
    assert prepare_model(options) == folder.resolve()
    assert error_rate(heard(Recogniser(options), recording(tmp_path, speech(FIRST))), FIRST) < 0.15


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("pytorch_model.bin", "neither model.safetensors"),
        ("model.safetensors", "damaged"),
        ("model.bin", "Cannot load"),
    ],
)
def test_unusable_weights_are_named(tiny, checkpoint, tmp_path, weights, message):
    folder = copy_files(checkpoint, tmp_path / "model", "config.json", "tokenizer.json")
    shutil.copy(tiny / "vocabulary.json", folder)
    with (tiny / "model.bin").open("rb") as file:
        (folder / weights).write_bytes(file.read(1000))
    with pytest.raises(How2Error, match=message):
        Recogniser(RecogniserOptions(model=str(folder), device="cpu"))
