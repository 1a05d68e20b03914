"""Work folders that earlier releases made, by scripts/make_format_fixture.py."""

import tarfile
from pathlib import Path

import pytest

from how2 import Corpus
from how2.workdir.folder import FORMAT
from tests.commands import how2, reasons, rows
from tests.videos import write_times

MANIFESTS = ["videos", "sentences", "alignments", "clips", "features", "splits", "failures"]


@pytest.fixture(params=range(1, FORMAT + 1))
def unpacked(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def is_within(was, now):
    """Whether every field that there was still has its value, at any depth."""
    return all(is_within(was[key], now[key]) for key in was) if isinstance(was, dict) else was == now


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["own", "official"])
def test_a_run_keeps_every_field_and_redoes_no_clip(unpacked, kind):
    work = unpacked / kind
    before, clips = {name: rows(work, name) for name in MANIFESTS}, write_times(work / "clips")
    how2("run", "-w", work)
    how2("verify", "-w", work)
    assert clips and write_times(work / "clips") == clips
    for name, old in before.items():
        assert all(is_within(was, now) for was, now in zip(old, rows(work, name), strict=True))


@pytest.mark.slow
def test_a_corpus_of_own_videos_opens_whole(unpacked):
    work = unpacked / "own"
    corpus = Corpus(work)
    examples = {example.id: example for split in corpus for example in corpus[split]}
    assert sorted(examples) == ["egg_0", "knots_0", "knots_1"]
    egg = examples["egg_0"]
    assert egg.summary == "How to boil an egg." and egg.translations == {"pt": "Um teste."}
    assert all(word.start < word.end for word in egg.words)
    assert egg.features().shape == ((len(egg.audio()) - 240) // 160, 43)
    assert egg.sentence_vector().shape == (2048,)
    assert reasons(work) == {"silent": "empty_subtitles"}
    how2("assemble", "-w", work)
    for command in (["status"], ["topics"], ["report"], ["export", "lhotse"], ["translate", "tasks"]):
        how2(*command, "-w", work)


def test_a_rebuilt_how2_opens_whole(unpacked):
    val = Corpus(unpacked / "official")["val"]
    assert [(each.id, each.start, each.end) for each in val] == [
        ("eggsAndPots_0", 0, 2.5),
        ("knotsInRope_0", 1, 3),
    ]
    assert len(val[0].audio()) == 40_000 and val[1].text == "Make a small loop."
