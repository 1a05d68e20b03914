"""Rebuilding the 300h set from the real release."""

import bz2
import hashlib
import json
import pickle
import shutil
import socket
import tarfile
import textwrap

import kaldiio
import numpy as np
import pytest

from how2 import Corpus
from tests.commands import how2, kill_when, reasons, rows
from tests.sources.site import ONLY_LOOPBACK
from tests.videos import contents, vtt

VAL_FILES = ("id", "segments", "text.en", "text.id.en", "text.pt", "text.id.pt")


@pytest.fixture
def release(shared):
    return shared / "data/how2-release"


@pytest.fixture
def copy(shared):
    return shared / "data/how2-copy"


@pytest.fixture
def subtitles(release, copy):
    """The real val text, laid back out as subtitles at the official offsets."""
    offsets = pickle.loads(bz2.decompress((release / "reproduce/300h/data/val/offsets.bin.bz2").read_bytes()))
    english = dict(
        line.split(" ", 1) for line in (copy / "data/val/text.id.en").read_text().split("\n") if line
    )
    texts = {}
    for name, text in english.items():
        start = offsets[f"{name[:11]}_{name[12:].split('_')[0]}"][0]
        texts.setdefault(name[:11], {})[start] = text
    files = {}
    for video, sentences in texts.items():
        whole = ""
        for start, text in sorted(sentences.items()):
            whole = f"{whole} ".lstrip().ljust(start - 1, "x")[: start - 1] + " " + text if start else text
        # Breaking a line at one space of several would lose the others.
        lines = textwrap.wrap(
            whole.replace("  ", "\0\0\0"), 40, break_long_words=False, break_on_hyphens=False
        )
        files[video] = vtt(*("\n".join(lines[n : n + 2]) for n in range(0, len(lines), 2))).replace("\0", " ")
    return files


def offline(*copies, split="val"):
    return [
        "--subset",
        "300h",
        "--split",
        split,
        "--offline",
        *(word for each in copies for word in ("--from", each)),
    ]


def assert_official(work, release, names):
    official = dict(
        line.split()[::-1] for line in (release / "reproduce/300h/sha1/300h").read_text().splitlines()
    )
    for name in (f"data/val/{name}" for name in names):
        assert hashlib.sha1((work / "dataset" / name).read_bytes()).hexdigest() == official[name], name


def verified(work, status=0):
    findings = json.loads(how2("verify", "--json", "-w", work, status=status).stdout)
    return findings, {check["file"].rpartition("/")[2]: check["state"] for check in findings["checksums"]}


@pytest.mark.slow
def test_a_copy_gives_the_official_files(tmp_path, release, copy):
    how2("run", *offline(release, copy), "-w", tmp_path)
    assert_official(tmp_path, release, VAL_FILES)
    for name in ("utt2spk", "spk2utt"):
        assert (tmp_path / "dataset/data/val" / name).read_bytes() == (
            release / "reproduce/300h/data/val" / name
        ).read_bytes()
    findings, states = verified(tmp_path)
    assert states == dict.fromkeys(VAL_FILES, "match")
    held = findings["splits"]["val"]["held"]
    assert (held["portuguese"]["videos"], held["portuguese"]["sentences"], held["audio"]["videos"]) == (
        150,
        2022,
        0,
    )
    assert round(held["english"]["hours"], 1) == 3.2
    assert len((tmp_path / "account/missing/audio.txt").read_text().split()) == 150
    assert (
        sorted((tmp_path / "account/present/english.txt").read_text().split())
        == (copy / "data/val/id").read_text().split()
    )
    assert rows(tmp_path, "videos")[0]["origins"]["english"] == str(copy / "data/val/text.id.en")


@pytest.mark.slow
def test_subtitles_alone_give_the_official_english(tmp_path, release, subtitles):
    (tmp_path / "subtitles").mkdir()
    for video, text in subtitles.items():
        (tmp_path / f"subtitles/{video}.en.vtt").write_text(text)
    work = tmp_path / "work"
    how2("run", *offline(release, tmp_path / "subtitles"), "-w", work)
    assert_official(work, release, VAL_FILES[:4])

    edited = min(subtitles)
    (tmp_path / f"subtitles/{edited}.en.vtt").write_text(subtitles[edited].replace("going to", "gonna", 1))
    how2("run", "-w", work)
    assert (
        reasons(work) == {edited: "subtitles_changed"}
        and edited not in (work / "dataset/data/val/text.id.en").read_text()
    )
    assert verified(work)[1] == {"id": "match", "segments": "match"} | {
        name: "partial" if name.endswith("en") else "absent" for name in VAL_FILES[2:]
    }


@pytest.mark.slow
def test_partial_copies_merge_and_a_tar_serves_as_one(tmp_path, release, copy):
    lines = (copy / "data/val/text.id.en").read_text().splitlines(keepends=True)
    for name, part in {"a": lines[:1200], "b/how2-300h-v1/data/val": lines[900:]}.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "text.id.en").write_text("".join(part), newline="\r\n")
    for name in ("id", "text.pt"):
        shutil.copyfile(copy / "data/val" / name, tmp_path / "a" / name)
    with tarfile.open(tmp_path / "b.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "b", ".")
    how2("run", *offline(release, tmp_path / "a", tmp_path / "b.tar.gz"), "-w", tmp_path / "work")
    assert_official(tmp_path / "work", release, VAL_FILES)


@pytest.mark.slow
def test_altered_text_fails_verification_until_a_true_copy_comes(tmp_path, release, copy):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/text.id.en").write_text(
        (copy / "data/val/text.id.en").read_text().replace("a arm", "an arm")
    )
    how2("run", *offline(release, tmp_path / "copy"), "-w", tmp_path / "work")
    assert verified(tmp_path / "work", status=1)[1]["text.id.en"] == "mismatch"
    how2("run", "--from", copy, "-w", tmp_path / "work")
    assert verified(tmp_path / "work")[1]["text.id.en"] == "match"


@pytest.mark.slow
def test_imported_features_are_found_through_ark_path(tmp_path, release, copy):
    video = "G33aqW3DLpc"
    table = (release / "reproduce/300h/data/dev5/feats.scp").read_text().splitlines()
    entries = [line.split() for line in table if line.startswith(video)]
    (tmp_path / "kaldi").mkdir()
    matrices = {key: np.full((3, 43), number, np.float32) for number, (key, _) in enumerate(entries)}
    for key, address in entries:
        name, offset = address.removeprefix("ARK_PATH/").split(":")
        (tmp_path / "kaldi" / name).touch()
        with (tmp_path / "kaldi" / name).open("r+b") as file:
            file.seek(int(offset) - len(key) - 1)
            kaldiio.save_ark(file, {key: matrices[key]})
    (tmp_path / "ids.txt").write_text(video)
    work = tmp_path / "work"
    how2(
        "run",
        *offline(release, copy, tmp_path / "kaldi", split="test"),
        "--ids",
        tmp_path / "ids.txt",
        "-w",
        work,
    )
    examples = list(Corpus(work)["test"])
    assert len(examples) == len(entries)
    assert all(np.array_equal(each.features(normalised=False), matrices[each.id]) for each in examples)
    actions = np.load(copy / f"video_action_features/{video}.npy")
    assert np.allclose(examples[0].video_vector(), actions.mean(axis=0), atol=1e-5)


@pytest.mark.slow
def test_metadata_is_downloaded_checked_and_cached(tmp_path, release, copy, site):
    for path in (release / "reproduce/300h").rglob("*"):
        if path.is_file():
            site.serve(f"/release/{path.relative_to(release / 'reproduce/300h')}", path.read_bytes())
    site.video("-d5dN54tH2E")
    config = mirrors(tmp_path, site)
    arguments = ["--subset", "300h", "--limit", 1, "-c", config, "-w", tmp_path / "work"]
    whole = site.pages["/release/data/val/segments"]
    site.serve("/release/data/val/segments", whole[:-40])
    assert "checksum" in site.how2("fetch", *arguments, status=1).stderr
    site.serve("/release/data/val/segments", whole)
    site.how2("fetch", *arguments)
    site.how2("fetch", *arguments)
    assert len(site.requests("/release/data/val/offsets")) == 1
    assert not site.requests("/release/data/train") and not site.requests("/release/data/dev5")
    assert [video["id"] for video in rows(tmp_path / "work", "videos")] == ["-d5dN54tH2E"]


@pytest.mark.slow
def test_without_a_network_it_says_so(tmp_path, release, site):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for key in ("release_url", "video_url"):
            config = mirrors(tmp_path, site, **{key: nowhere + "/watch/{id}"})
            done = site.how2(
                "fetch", "--subset", "300h", "--from", release, "-c", config, "-w", tmp_path / key, status=1
            )
            assert "--offline" in done.stderr and not list((tmp_path / key).glob("downloads/*"))


def test_a_split_whose_metadata_is_lacking_is_named(tmp_path, release):
    assert (
        "data/train/segments"
        in how2("fetch", *offline(release, split="train"), "-w", tmp_path, status=1).stderr
    )


def mirrors(tmp_path, site, **others):
    fetch = {
        "release_url": f"{site.root}/release",
        "video_url": site.root + "/watch/{id}",
        "archive_url": site.root + "/archive/{id}",
        "backoff": 0.05,
    }
    (tmp_path / "mirrors.yaml").write_text(json.dumps({"fetch": fetch | others}))
    return tmp_path / "mirrors.yaml"


@pytest.mark.slow
def test_survivors_are_accounted_for_even_if_the_run_is_killed(tmp_path, release, subtitles, site):
    live, removed, private, throttled, bare, archived = sorted(subtitles)[:6]
    for video in (live, throttled):
        site.video(video, text=subtitles[video].encode())
    site.video(bare, subtitles=None)
    site.video(archived, subtitles=None, at="archive")
    site.refuse(private, "Private video. Sign in if you've been granted access to this video")
    for video in (removed, archived):
        site.refuse(video, "Video unavailable. This video has been removed by the uploader")
    for video in (removed, private):
        site.refuse(video, "The requested video is not archived or indexed", at="archive")
    arguments = [
        "--subset",
        "300h",
        "--limit",
        6,
        "--from",
        release,
        "-c",
        mirrors(tmp_path, site),
        "--no-video",
    ]

    site.faults[f"/watch/{throttled}"] += [(429, {"Retry-After": 1}), (429, {})]
    work = tmp_path / "calm"
    site.how2("run", *arguments, "-w", work)
    fetch_flags = {
        row["video_id"]: row["reason"] for row in rows(work, "failures") if row["stage"] == "fetch"
    }
    assert fetch_flags == {removed: "removed", private: "private", bare: "no_subtitles"}
    origins = {video["id"]: video["origins"].get("media") for video in rows(work, "videos")}
    assert origins == dict.fromkeys([live, throttled, bare], "youtube") | {
        archived: "wayback",
        removed: None,
        private: None,
    }
    held = verified(work)[0]["splits"]["val"]["held"]
    counts = {name: held[name]["videos"] for name in ("fetched", "english", "audio", "speech_features")}
    assert counts == {"fetched": 6, "english": 2, "audio": 4, "speech_features": 4}
    # The stand-in's sound is another video's.
    assert {"video_id": live, "reason": "timeline_mismatch"}.items() <= next(
        row for row in rows(work, "failures") if row["stage"] == "align"
    ).items()

    site.delay = 0.1
    for more in (2, 3, 3):
        enough = len(site.log) + more
        command = ["run", *ONLY_LOOPBACK, *arguments, "-w", tmp_path / "killed"]
        kill_when(lambda enough=enough: len(site.log) >= enough, *command, env=site.env)
    site.how2("run", *arguments, "-w", tmp_path / "killed")
    how2("verify", "-w", tmp_path / "killed")
    assert contents(tmp_path / "killed") == contents(work)

    # A new threshold keeps the videos' flags.
    flagged = rows(work, "failures")
    how2("align", "--min-score", 0.9, "-w", work)
    assert rows(work, "failures") == flagged
