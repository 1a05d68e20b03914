"""Which recogniser a work folder takes and keeps, and how many workers load it."""

from types import SimpleNamespace

import psutil
import pytest

from how2.common import errors
from how2.common.errors import How2Error
from how2.common.memory import available_memory, workers_that_fit
from how2.pipeline import config
from how2.workdir.folder import Workdir
from tests.recognition.sounds import recording, silence
from tests.runs import run_here

ON, OFF = {"enabled": True}, {"enabled": False}


@pytest.fixture
def model_after(tmp_path):
    """Give a command's settings to a work folder, and return the recogniser that it then has."""

    def model_after(forget=(), **flags):
        workdir = Workdir(tmp_path)
        config.remember(workdir, config.Arguments(flags=flags, forget=forget).combine(workdir)[0])
        return config.load(workdir).transcribe.model

    return model_after


def uninstall_the_extra(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)


@pytest.mark.parametrize(("language", "model"), [("en", "parakeet"), ("pt-BR", "parakeet"), ("ja", "small")])
def test_a_new_corpus_takes_parakeet_in_its_languages(model_after, language, model):
    assert model_after(language=language, transcribe=ON) == model


def test_a_folder_that_began_with_whisper_keeps_it_when_the_extra_comes(model_after, monkeypatch):
    with monkeypatch.context() as patch:
        uninstall_the_extra(patch)
        assert model_after(transcribe=ON) == "small"
    assert model_after(transcribe=OFF) == model_after(transcribe=ON) == "small"
    assert model_after(forget=("asr-model",)) == "parakeet"


@pytest.mark.parametrize("enabled", ["true", "false"])
def test_a_folder_of_an_earlier_release_keeps_whisper(model_after, tmp_path, enabled):
    (tmp_path / "settings.yaml").write_text(f"transcribe:\n  enabled: {enabled}\n")
    assert model_after() == model_after(transcribe=ON) == model_after(language="de") == "small"


def test_parakeet_is_kept_unless_a_new_language_is_beyond_it(model_after, monkeypatch):
    assert model_after(transcribe=OFF) == model_after(transcribe=ON) == "parakeet"
    uninstall_the_extra(monkeypatch)
    assert model_after(language="de") == "parakeet"
    assert model_after(language="hi") == "small"


def test_parakeet_is_refused_with_the_remedy_where_it_cannot_run(tmp_path, monkeypatch):
    flags = {
        "fetch": {"sources": [str(recording(tmp_path, silence(1)))]},
        "transcribe": ON | {"model": "parakeet"},
    }
    with pytest.raises(How2Error, match=r"does not know the language 'ja'.*--asr-model small"):
        run_here(tmp_path / "work", language="ja", **flags)
    uninstall_the_extra(monkeypatch)
    with pytest.raises(How2Error, match="'neural' extra is needed for Parakeet"):
        run_here(tmp_path / "work", **flags)


def test_no_more_workers_start_than_the_memory_holds(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * 10**6))
    assert [workers_that_fit(16, megabytes) for megabytes in (0, 10, 200, 900)] == [16, 16, 2, 1]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_a_jobs_memory_limit_counts(tmp_path, line, file):
    files = {"proc/self/cgroup": line, f"sys/fs/cgroup/{file}": "1000", "sys/fs/cgroup/memory.max": "max"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert available_memory(tmp_path) == 1000
