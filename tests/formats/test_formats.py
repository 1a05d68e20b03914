"""Work folders and recipes that releases made, by scripts/make_format_fixture.py."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

from how2 import Corpus, How2Error
from how2.pipeline import config, migration
from how2.pipeline.migration.format_1 import SampledHashes
from how2.pipeline.status import stage_statuses
from how2.runner.fingerprints import FileHashes, content_hash
from how2.workdir.folder import FORMAT, Workdir
from tests.commands import how2, reasons, rows
from tests.runs import redone, run_here, said_here, worked_on
from tests.videos import contents, write_times

MANIFESTS = ["videos", "sentences", "alignments", "clips", "features", "splits", "failures"]
ARCHIVES = sorted(path.name.removesuffix(".tar.xz") for path in Path(__file__).parent.glob("*.tar.xz"))
# The first archive has fewer kinds of work.
FULL = [name for name in ARCHIVES if name != "1"]
FOLDERS = [
    ("1", "own"),
    ("1", "official"),
    *((name, kind) for name in FULL for kind in ("own", "rebuilt", "official")),
]


def unpack(name, folder):
    """The archive's folders, with their settings as if they had been made here."""
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    for path in folder.glob("*/settings.yaml"):
        path.write_text(re.sub(r"/tmp/tmp\w+", str(folder), path.read_text()))
    return folder


def is_within(was, now):
    """Whether every field that there was still has its value, at any depth."""
    return all(is_within(was[key], now[key]) for key in was) if isinstance(was, dict) else was == now


def counts(work, what):
    statuses = stage_statuses(config.open_stages(Workdir(work)))[:-1]
    return {each.name: getattr(each, what) for each in statuses if getattr(each, what)}


def examples(work):
    corpus = Corpus(work)
    return {example.id: example for split in corpus for example in corpus[split]}


def test_every_format_has_an_archive():
    assert {int(name.partition("-")[0]) for name in ARCHIVES} == set(range(1, FORMAT + 1))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), FOLDERS)
def test_a_run_computes_nothing_and_keeps_every_field_and_the_dataset(tmp_path, name, kind):
    work = unpack(name, tmp_path) / kind
    before = {manifest: rows(work, manifest) for manifest in MANIFESTS}
    made = write_times(work / "clips"), write_times(work / "features")
    dataset = {
        path: data for path, data in contents(work / "dataset").items() if not re.search(r"scp|spm", path)
    }
    assert redone(work) == {} and Workdir(work).format == FORMAT
    how2("verify", "-w", work)
    assert made[0] and (write_times(work / "clips"), write_times(work / "features")) == made
    assert dataset.items() <= contents(work / "dataset").items()
    for manifest, old in before.items():
        assert all(is_within(was, now) for was, now in zip(old, rows(work, manifest), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHIVES)
def test_a_corpus_of_own_videos_opens_whole(tmp_path, name):
    work = unpack(name, tmp_path) / "own"
    found = examples(work)
    egg = found["egg_0"]
    assert sorted(found) == [*(["bare_0"] if name in FULL else []), "egg_0", "knots_0", "knots_1"]
    assert egg.summary == "How to boil an egg." and egg.translations["pt"] == "Um teste."
    assert all(word.start < word.end for word in egg.words)
    assert egg.features().shape == ((len(egg.audio()) - 240) // 160, 43)
    assert egg.sentence_vector().shape == (2048,)
    assert reasons(work) == {"silent": "empty_subtitles"}
    if name in FULL:
        assert found["bare_0"].origin == "machine" and found["knots_0"].text == "Make a wide loop."
        assert egg.translation_origins == {"de": "subtitles", "pt": "post-edit"}
        assert egg.columns["word_count"] == len(egg.words)
    how2("assemble", "-w", work)
    (work / "more.txt").write_text("knots_0 Faça um laço.\nbare_0 Coza seis minutos.\n", "utf-8")
    how2("translate", "draft", "--to", "pt", "--from", work / "more.txt", "-w", work)
    for command in (
        ["status"],
        ["topics"],
        ["report"],
        ["export", "lhotse"],
        ["translate", "tasks", "--to", "pt"],
    ):
        how2(*command, "-w", work)


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_rebuilt_how2_opens_whole(tmp_path, name):
    val = Corpus(unpack(name, tmp_path) / "official")["val"]
    assert [(each.id, each.start, each.end) for each in val] == [
        ("eggsAndPots_0", 0, 2.5),
        ("knotsInRope_0", 1, 3),
    ]
    assert len(val[0].audio()) == 40_000 and val[1].text == "Make a small loop."


@pytest.mark.slow
@pytest.mark.parametrize("name", FULL)
def test_a_recipe_rebuilds_what_it_did(tmp_path, name):
    old, new = unpack(name, tmp_path) / "rebuilt", tmp_path / "new"
    how2(
        "run", "--recipe", tmp_path / "recipe", "--from", old / "copy", "--offline", "--no-visual", "-w", new
    )
    how2("verify", "-w", new)
    for path in (path for path in old.glob("dataset/*/*/*") if path.suffix != ".scp"):
        assert (new / path.relative_to(old)).read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_reading_a_folder_of_format_1_leaves_it_as_it_is(tmp_path):
    work = unpack("1-c4d3f9b", tmp_path / "old") / "own"
    # A file in the place of the cache makes it unwritable even for root.
    shutil.rmtree(work / "state/cache")
    (work / "state/cache").touch()
    before = contents(work, skip=())
    status = json.loads(how2("status", "--json", "-w", work).stdout)
    assert not any(each["waiting"] for each in status["stages"][:-1]) and status["held"] == ["away"]
    how2("export", "ctm", "--out", tmp_path / "ctm", "-w", work)
    assert len(examples(work)) == 4 and contents(work, skip=()) == before
    how2("report", "--out", tmp_path / "report", "-w", work)
    assert Workdir(work).format == 1


@pytest.mark.slow
def test_held_results_and_machine_text_come_through(tmp_path):
    work = unpack("1-c4d3f9b", tmp_path) / "own"
    for path in list(work.glob("shelf/*")):
        shutil.move(path, work / "videos")
    assert worked_on(said_here(work)).keys().isdisjoint({"transcribe", "align", "speech", "visual"})
    # These make new results, and so renew the older ones. The machine text is still not made again.
    said = said_here(work, transcribe={"enabled": False}) + said_here(work, transcribe={"enabled": True})
    (work / "videos/bare.txt").write_text("These are my own notes on it, and they are not what is said.\n")
    said += said_here(work)
    (work / "videos/bare.txt").unlink()
    assert not re.search(r"^transcribe: .* done", said + said_here(work), re.MULTILINE)
    assert {"away_0", "bare_0"} <= examples(work).keys()


def test_what_was_out_of_date_in_format_1_still_is(tmp_path):
    work = unpack("1-c4d3f9b", tmp_path) / "own"
    assert counts(work, "waiting") == {}
    (work / "videos/egg.vtt").write_text((work / "videos/egg.vtt").read_text().replace("Today", "Now"))
    with (work / "settings.yaml").open("a") as settings:
        settings.write("speech: {compress: true}\n")
    assert counts(work, "waiting") == {"segment": 1, "speech": 2}
    (work / "right.csv").write_text("id,text\nknots_0,Make a round loop.\n")
    assert counts(work, "waiting")["segment"] == 4


@pytest.mark.slow
def test_the_first_releases_results_are_known_as_older_and_renewed_with_peoples_work(tmp_path):
    work = unpack("1", tmp_path) / "own"
    assert counts(work, "older") == {"fetch": 3, "segment": 3, "align": 1, "cut": 1, "visual": 1, "text": 2}
    assert "text" not in counts(unpack("1-c4d3f9b", tmp_path / "later") / "own", "older")
    assert "how2 run --renew" in how2("status", "-w", work).stdout
    assert worked_on(said_here(work, renew=True))["align"] == 1 and counts(work, "older") == {}
    egg = examples(work)["egg_0"]
    assert egg.translations == {"pt": "Um teste."} and egg.columns["longest_pause"] is not None


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_migration_that_is_killed_at_any_step_is_finished_by_the_next_command(tmp_path, monkeypatch):
    def migrate(work):
        workdir = Workdir(work)
        with workdir.locked():
            config.open_stages(workdir)

    def dying(real):
        def step(*arguments, **options):
            steps.append(real)
            if len(steps) > limit:
                raise Killed
            return real(*arguments, **options)

        return step

    def state(work):
        found = contents(work / "state", skip=("cache", "scratch"))
        return {name: each for name, each in found.items() if not name.endswith(".stamp")}

    whole = unpack("1-c4d3f9b", tmp_path) / "own"
    old = shutil.copytree(whole, tmp_path / "old")
    migrate(whole)
    wanted, kills = state(whole), 0
    for limit in range(0, 1000, 5):  # noqa: B007
        shutil.rmtree(whole)
        shutil.copytree(old, whole)
        steps = []
        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "unlink", "sendfile"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                migrate(whole)
                break
            except Killed:
                kills += 1
        assert counts(whole, "waiting") == {}
        migrate(whole)
        assert state(whole) == wanted
    assert kills > 10 and Workdir(whole).format == migration.FORMAT and "Make a wide loop." in run_here(whole)


def test_a_large_file_gets_the_hash_of_all_its_bytes(tmp_path):
    (tmp_path / "talk.wav").write_bytes(np.random.default_rng(0).bytes(5_000_000))
    hashes = SampledHashes(Workdir(tmp_path), may_read_all=True)
    assert hashes.old("talk.wav") != hashes("talk.wav") == content_hash(tmp_path / "talk.wav")
    hashes.save()
    assert FileHashes(Workdir(tmp_path))("talk.wav") == hashes("talk.wav")


def test_a_folder_is_not_migrated_while_a_source_with_unread_large_files_is_away(tmp_path):
    work = unpack("1", tmp_path) / "own"
    index = msgspec.msgpack.decode((work / "state/cache/files.index").read_bytes())
    index["videos/egg.mp4"][0] = 5_000_000
    (work / "state/cache/files.index").write_bytes(msgspec.msgpack.encode(index))
    (work / "videos").rename(work / "unmounted")
    with pytest.raises(How2Error, match="videos is gone"):
        said_here(work)
    assert Workdir(work).format == 1
    (work / "unmounted").rename(work / "videos")
    assert worked_on(said_here(work)) == {}
