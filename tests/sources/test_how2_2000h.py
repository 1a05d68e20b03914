"""The official path on a made-up copy, whose videos are the bundled sample's."""

import io
import json
import os
import shutil
import tarfile

import kaldiio
import numpy as np
import pytest

from how2 import Corpus
from how2.processing.sources.rebuilding.unpack import unpack
from tests.commands import how2, reasons, rows
from tests.dataset.kaldi import check_data_folder
from tests.videos import SAMPLE, contents

WHOLE, SHIFTED, NO_TEXT, NO_MEDIA, SUMMARY = (
    "-wholeVideo",
    "shifted_vid",
    "noTextVideo",
    "noMediaVide",
    "summaryOnly",
)
SAMPLES = {WHOLE: "boil-an-egg", SHIFTED: "paint-a-wall", NO_TEXT: "tune-a-guitar", NO_MEDIA: "grow-tomatoes"}


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


@pytest.fixture
def copy(tmp_path, sample_workdir):
    root, random = tmp_path / "copy", np.random.default_rng(0)
    segments, text, matrices = [], [], {}
    for video, name in SAMPLES.items():
        for number, row in enumerate(
            row for row in rows(sample_workdir, "alignments") if row["video_id"] == name
        ):
            shift = 2.5 if video == SHIFTED else 0
            segments.append(f"{video}_{number} {video} {row['start'] + shift:.2f} {row['end'] + shift:.2f}")
            text += [f"{video}_{number} {row['text']}"] * (video != NO_TEXT)
            matrices |= (
                {f"{video}_{number}": random.normal(size=(9, 43)).astype("f")} if video == NO_MEDIA else {}
            )
    write(root / "how2_release/data/cv05_utt/segments", sorted(segments))
    write(root / "how2_release/data/cv05_utt/text", sorted(text))
    write(root / "sum_train/desc.tok.txt", [f"{SUMMARY} it 's a summary ."])
    write(root / "sum_train/tran.tok.txt", [f"{SUMMARY} i 'm the transcript ."])
    for folder in ("videos", "video_action_features", "audio/fbank_pitch/ark"):
        (root / folder).mkdir(parents=True)
    for video in (WHOLE, SHIFTED, NO_TEXT):
        shutil.copy(SAMPLE / f"{SAMPLES[video]}.mp4", root / f"videos/Some title [{video}].mp4")
    np.save(root / f"video_action_features/{SUMMARY}.npy", np.ones((4, 2048), "f"))
    scp = root / "audio/fbank_pitch/all_utts_asr.scp"
    kaldiio.save_ark(str(scp.parent / "ark/1.ark"), matrices, str(scp), compression_method=2)
    scp.write_text(scp.read_text().replace(f"{scp.parent}/", ""))
    return root


@pytest.mark.slow
def test_every_video_gives_what_it_has(tmp_path, copy):
    before, work = contents(copy), tmp_path / "work"
    done = how2("run", "--subset", "2000h", "--offline", "--from", copy, "--min-score", 1, "-w", work)
    assert "--visual-weights" in done.stderr or "neural" in done.stderr
    assert contents(copy) == before
    segments = (copy / "how2_release/data/cv05_utt/segments").read_text()
    assert (work / "dataset/data/val/segments").read_text() == segments
    flags = {(row["video_id"], row["reason"]) for row in rows(work, "failures") if not row["set_aside"]}
    assert {(SHIFTED, "timeline_mismatch"), (NO_TEXT, "no_text")} <= flags and WHOLE not in reasons(work)

    val = Corpus(work)["val"]
    assert len(val) == segments.count("\n")
    assert all(word.start is not None for word in val[f"{WHOLE}_0"].words)
    assert val[f"{NO_TEXT}_0"].text is None and val[f"{NO_TEXT}_0"].features().shape[1] == 43
    assert val[f"{NO_MEDIA}_0"].text and val[f"{NO_MEDIA}_0"].features().shape == (9, 43)
    assert str(copy / "audio/fbank_pitch/ark/1.ark") in (work / "dataset/data/val/feats.scp").read_text()
    check_data_folder(work / "dataset/kaldi/val")
    for name in ("desc.tok.txt", "tran.tok.txt"):
        assert (work / "dataset/sum_train" / name).read_text() == (copy / "sum_train" / name).read_text()

    splits = json.loads(how2("verify", "--json", "-w", work).stdout)["splits"]
    videos = {name: amount["videos"] for name, amount in splits["val"]["held"].items()}
    assert (videos["fetched"], videos["english"], videos["audio"], videos["speech_features"]) == (4, 3, 3, 4)
    assert (
        splits["train"]["held"]["visual_features"]["videos"] == 1
        and splits["train"]["table_1"]["videos"] == 73_993
    )
    assert f'"\'{WHOLE}"' in (work / "account/missing.csv").read_text()


@pytest.mark.slow
def test_a_truncated_archive_gives_its_whole_matrices(tmp_path, copy):
    ark = copy / "audio/fbank_pitch/ark/1.ark"
    os.truncate(ark, ark.stat().st_size - 10)
    shutil.rmtree(copy / "videos")
    how2("run", "--subset", "2000h", "--offline", "--from", copy, "-w", tmp_path / "work")
    assert reasons(tmp_path / "work")[NO_MEDIA] == "damaged_copy"
    claimed = (copy / "audio/fbank_pitch/all_utts_asr.scp").read_text().count("\n")
    assert len(dict(kaldiio.load_scp(str(tmp_path / "work/dataset/data/val/feats.scp")))) == claimed - 1


@pytest.mark.slow
def test_an_id_list_is_enough_and_nothing_is_not(tmp_path, site):
    work = tmp_path / "work"
    assert "--ids" in how2("fetch", "--subset", "2000h", "--offline", "-w", work, status=1).stderr
    site.video("abcdefghijk")
    (tmp_path / "ids.csv").write_text("id;split\nabcdefghijk;test\n")
    (tmp_path / "site.yaml").write_text(f"fetch:\n  video_url: {site.root}/watch/{{id}}\n")
    site.how2(
        "run", "--subset", "2000h", "--ids", tmp_path / "ids.csv", "-c", tmp_path / "site.yaml", "-w", work
    )
    assert Corpus(work)["dev5"][0].id == "abcdefghijk_0"


def test_no_tar_member_reaches_outside(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    with tarfile.open(tmp_path / "copy.tar", "w") as tar:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        tar.addfile(link)
        for name in ("../outside/up", f"{outside}/absolute", "link/through", "data/good"):
            member = tarfile.TarInfo(name)
            member.size = 2
            tar.addfile(member, io.BytesIO(b"hi"))
    unpack(tmp_path / "copy.tar", tmp_path / "unpacked", "1")
    assert not list(outside.iterdir()) and (tmp_path / "unpacked/data/good").read_bytes() == b"hi"


def test_a_tar_that_is_cut_short_gives_its_whole_files(tmp_path, capsys):
    with tarfile.open(tmp_path / "copy.tar.gz", "w:gz") as tar:
        for name in ("boil-an-egg.mp4", "paint-a-wall.mp4"):
            tar.add(SAMPLE / name, name)
    os.truncate(tmp_path / "copy.tar.gz", (tmp_path / "copy.tar.gz").stat().st_size - 20_000)
    unpack(tmp_path / "copy.tar.gz", tmp_path / "unpacked", "1")
    assert [path.name for path in (tmp_path / "unpacked").glob("*.mp4")] == ["boil-an-egg.mp4"]
    assert "cut short" in capsys.readouterr().err
