"""Entries of work folder format 1, in which How2's English was yet to be cut from the subtitles."""

import hashlib
import json

import pytest

from how2.common.files import digest
from how2.pipeline.config import open_stages
from how2.pipeline.migration.recipes import upgrade_entry
from how2.pipeline.status import stage_statuses
from how2.processing.sources.recipe import read_entry
from how2.records import Sentence, Video
from how2.tools.verify.findings import as_text, examine
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode
from tests.export.exports import export
from tests.formats.test_formats import unpack
from tests.recipes.conftest import verify
from tests.runs import said_here
from tests.videos import contents, vtt

ID = "abcdefghijk"


def old_video(workdir):
    subtitles = vtt("Take an egg. Boil", "it well.").encode()
    entry = {
        "segments": [[f"{ID}_0", "1.50", "2"], [f"{ID}_1", "2", "3.0"]],
        "offsets": {f"{ID}_0": [0, 12], f"{ID}_1": [13, 26]},
        "subtitles_sha1": hashlib.sha1(subtitles).hexdigest(),
        "english": {f"{ID}_1": "Boil it."},
        "portuguese": {f"{ID}_1": "Ferva."},
        "summary": "eggs .",
        "shift": 2.0,
    }
    workdir.resolve("egg.vtt").write_bytes(subtitles)
    workdir.resolve("official.json").write_text(json.dumps(entry))
    return Video(id=ID, split="val", subtitles="egg.vtt", recipe="official.json")


def test_an_old_entry_gets_its_sentences_once_and_keeps_all_else(tmp_path):
    video = old_video(workdir := Workdir(tmp_path))
    was = digest(workdir.resolve(video.recipe).read_bytes())
    assert [upgrade_entry(workdir, video) for _ in range(2)] == [was, was]
    entry = read_entry(workdir, video)
    assert [(row.text, row.origin, row.translations) for row in entry.sentences] == [
        ("Take an egg.", "subtitles", {}),
        ("Boil it well.", "subtitles", {"pt": "Ferva."}),
    ]
    assert (entry.segments[0].start, entry.summary, entry.spans()[f"{ID}_0"]) == ("1.50", "eggs .", (3.5, 4))


def test_text_is_kept_while_its_subtitles_are_away(tmp_path):
    with (workdir := Workdir(tmp_path)).locked():
        video = old_video(workdir)
        workdir.resolve("egg.vtt").unlink()
        workdir.sentences.write(
            [encode([Sentence(id=f"{ID}_0", video_id=ID, text="Take an egg.", origin="subtitles")])]
        )
        upgrade_entry(workdir, video)
    assert [row.text for row in read_entry(workdir, video).sentences] == ["Take an egg.", "Boil it."]


@pytest.mark.parametrize("transcribed", [False, True])
def test_an_unmigrated_folder_is_only_read_and_gives_the_account_of_the_migrated_one(tmp_path, transcribed):
    def account(workdir):
        statuses = stage_statuses(open_stages(workdir))
        findings = examine(workdir, tmp_path / "lists")
        export("lhotse", workdir, "--out", tmp_path / "export")
        written = [contents(tmp_path / name, skip=()) for name in ("lists", "export")]
        if transcribed:
            return [each for each in statuses if each.name == "transcribe"], findings.splits
        return statuses, findings, written

    work = unpack("1-c4d3f9b", tmp_path / "old") / "official"
    if transcribed:
        entry = work / "fetched/eggsAndPots/official.json"
        entry.write_text(json.dumps(json.loads(entry.read_text()) | {"english": {}}))
        with (work / "settings.yaml").open("a") as settings:
            settings.write("transcribe: {enabled: true}\n")
    before = contents(work, skip=())
    read = account(Workdir(work))
    changed = dict(contents(work, skip=()).items() ^ before.items())
    assert all(name.startswith("state/cache/") for name in changed)
    with (workdir := Workdir(work)).locked():
        open_stages(workdir)
    assert Workdir(work).format == 2 and account(Workdir(work)) == read
    assert read[0][0].waiting == 1 if transcribed else read[1].ok


@pytest.mark.slow
def test_verify_says_that_the_sound_of_an_older_rebuild_is_not_proved(tmp_path):
    work = unpack("1-c4d3f9b", tmp_path) / "rebuilt"
    printed = as_text(verify(work))
    assert "how2 run --renew" in printed and "may hold other sound" in printed
    said_here(work, renew=True)
    assert verify(work).ok and "older version" not in as_text(verify(work))
