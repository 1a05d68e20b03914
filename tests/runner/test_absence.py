"""A video that is away is not a video that was deleted."""

import json
import os
import re
import shutil

import numpy as np
import pytest

from how2.runner.fingerprints import FileHashes
from how2.workdir.folder import Workdir
from tests.commands import how2, rows
from tests.runs import redone, run_here
from tests.videos import NAMES, contents, vtt, write_times


def take_away(work, tmp_path, pattern):
    """Move some of the sources out, and return the function that brings them back."""
    moved = {path: shutil.move(path, tmp_path) for path in list(work.glob(f"videos/{pattern}"))}
    return lambda: [shutil.move(now, before) for before, now in moved.items()]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".*", ".mp4", ".en.vtt"])
def test_what_was_made_from_a_missing_video_is_held_until_it_is_back(finished, undisturbed, tmp_path, suffix):
    before = write_times(finished / "clips"), write_times(finished / "features/speech")
    bring_back = take_away(finished, tmp_path, NAMES[0] + suffix)
    said = how2("run", "-w", finished).stderr
    assert f"from 1 video ({NAMES[0]})" in said and "how2 clean" in said
    assert not any(NAMES[0] in path.read_text() for path in finished.glob("dataset/data/*/*"))
    assert json.loads(how2("status", "--json", "-w", finished).stdout)["held"] == [NAMES[0]]
    how2("verify", "-w", finished)
    bring_back()
    assert redone(finished).keys() <= ({"fetch", "segment"} if suffix == ".en.vtt" else set())
    assert (write_times(finished / "clips"), write_times(finished / "features/speech")) == before
    assert contents(finished) == contents(undisturbed)


@pytest.mark.slow
def test_a_stage_run_alone_does_not_replace_a_result_whose_source_is_missing(finished, tmp_path):
    before = write_times(finished / "clips")
    bring_back = take_away(finished, tmp_path, f"{NAMES[0]}.mp4")
    assert "has gone" in how2("cut", "-w", finished).stderr
    bring_back()
    assert "1 video back" in how2("cut", "-w", finished).stderr
    assert (
        write_times(finished / "clips") == before
        and len({row["video_id"] for row in rows(finished, "clips")}) == 5
    )


@pytest.mark.slow
def test_clean_says_what_it_would_delete_and_asks(finished, tmp_path):
    assert "Nothing to delete" in how2("clean", "-w", finished).stderr
    bring_back = take_away(finished, tmp_path, f"{NAMES[0]}.*")
    how2("run", "-w", finished)
    folders = [finished / kind / NAMES[0] for kind in ("clips", "features/speech", "features/text")]
    sizes = [sum(path.stat().st_size for path in folder.iterdir()) for folder in folders]
    for answer in ("", "n\n"):
        said = how2("clean", "-w", finished, input=answer).stdout
        for kind, size in zip(["clips", "speech features"], sizes, strict=False):
            # It is rounded to 0.1 MB, and counts the manifest's rows too.
            shown = re.search(rf"^{kind} +([\d.]+) MB +1 +{NAMES[0]}$", said, re.MULTILINE)[1]
            assert float(shown) == pytest.approx(size / 1e6, abs=0.06)
        assert all(each.exists() for each in folders)
    how2("clean", "-w", finished, input="y\n")
    assert not any(each.exists() for each in folders) and len(list(finished.glob("clips/*"))) == 4
    bring_back()
    assert redone(finished)["cut"] == 1


def test_ids_stay_with_their_videos(tmp_path):
    def ids():
        run_here(tmp_path / "work", fetch={"sources": [str(source)]})
        return {
            os.path.relpath(row["subtitles"], source): row["id"] for row in rows(tmp_path / "work", "videos")
        }

    def add(folder):
        (source / folder).mkdir(parents=True)
        (source / folder / "talk.vtt").write_text(vtt(f"This is in {folder}."))

    source = tmp_path / "videos"
    add("a")
    add("b")
    first = ids()
    shutil.move(source / "a", tmp_path)
    add("c")
    assert "talk" not in ids().values()
    shutil.move(tmp_path / "a", source / "moved")
    (source / "b/talk.vtt").rename(source / "b/talk.srt")
    last = ids()
    assert (last["moved/talk.vtt"], last["b/talk.srt"]) == (first["a/talk.vtt"], first["b/talk.vtt"])


def test_an_edit_anywhere_in_a_large_file_is_noticed_and_a_touch_is_not(tmp_path):
    def hashed(name="talk.wav"):
        hashes = FileHashes(Workdir(tmp_path))
        found = hashes(name)
        hashes.save()
        return found

    path, data = tmp_path / "talk.wav", bytearray(np.random.default_rng(0).bytes(20_000_000))
    path.write_bytes(data)
    first = hashed()
    os.utime(path, (1, 1))
    assert hashed() == first
    data[100_000] ^= 1
    path.write_bytes(data)
    os.utime(path, (2, 2))
    bleeped = hashed()
    shutil.copy(path, tmp_path / "copy.wav")
    assert first != bleeped == hashed("copy.wav")


@pytest.mark.parametrize(
    "name", ["manifests/splits.jsonl", "manifests/features.jsonl", "state/features.stamp"]
)
@pytest.mark.parametrize("filler", [b"\xff", b" "])
def test_a_file_that_is_overwritten_at_its_own_size_is_made_again(tmp_path, name, filler):
    (tmp_path / "talk.vtt").write_text(vtt("Tie the knot."))
    run_here(tmp_path / "work", fetch={"sources": [str(tmp_path / "talk.vtt")]})
    path = tmp_path / "work" / name
    path.write_bytes(filler * len(before := path.read_bytes()))
    assert run_here(tmp_path / "work") == ["Tie the knot."] and path.read_bytes() == before
