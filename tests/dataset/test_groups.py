"""Speakers, and splits that keep groups together."""

import random
from collections import Counter

import kaldiio
import numpy as np
import pytest

from how2 import Corpus
from how2.common.errors import How2Error
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.processing.dataset.splits import assign_by_hours
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from tests.commands import rows
from tests.corpora import Line, Talk, build_corpus, talks
from tests.dataset.kaldi import check_data_folder, table
from tests.export.exports import change
from tests.runs import run_here
from tests.videos import vtt

SHARES = {"train": 60, "val": 20, "test": 20, "held": 0}


def assemble(folder, resplit=False, **settings):
    run(Workdir(folder), "assemble", Arguments(flags={"assemble": settings}), Options(resplit=resplit))
    return {row["video_id"]: row["split"] for row in rows(folder, "splits")}


@pytest.fixture
def lessons(tmp_path):
    """Thirty videos by ten speakers, each of whom has a channel and a folder."""
    videos = talks(30, words=12)
    for number, video in enumerate(videos):
        name = f"Teacher {'ABCDEFGHIJ'[number % 10]}son"
        video.lines[0].fields = {"speaker": name.upper() if number > 20 else name}
        video.lines[1].fields = {"speaker": "Speaker 2"}
    workdir = build_corpus(tmp_path / "work", videos, assembled=False)
    for number, video in enumerate(videos):
        change(workdir.videos, video.id, channel=f"UC{number % 10}", source=f"/{number % 10}/{video.id}.mp4")
    (tmp_path / "groups.csv").write_text(
        "Courses\n\nFile;Group\n" + "".join(f"{each.id}.MP4;c{n % 10}\n" for n, each in enumerate(videos))
    )
    return workdir.root


@pytest.mark.parametrize("by", ["speaker", "channel", "folder", "groups.csv"])
def test_groups_stay_together_once_the_user_asks_and_leaks_are_shown_until_then(lessons, by, capsys):
    first = assemble(lessons, proportions=SHARES)
    by = str(lessons.parent / by) if "." in by else by
    assert assemble(lessons, group_by=by) == first
    assert "In more than one split" in capsys.readouterr().err
    splits = list(assemble(lessons, resplit=True).values())
    assert splits[:10] == splits[10:20] == splits[20:] and Counter(splits) == {
        "train": 18,
        "val": 6,
        "test": 6,
    }
    assert not any(row["leaks"] for row in rows(lessons, "splits"))


def test_groups_are_balanced_by_hours_and_a_new_video_joins_its_group():
    lengths = random.Random(1)
    groups = [[f"{group}-{n}" for n in range(lengths.randint(1, 12))] for group in range(60)]
    seconds = {video: lengths.lognormvariate(5, 1) for group in groups for video in group}
    splits = assign_by_hours(groups, SHARES, {}, seconds)
    for split in ("val", "test"):
        share = sum(seconds[video] for video in splits if splits[video] == split) / sum(seconds.values())
        assert share == pytest.approx(0.2, abs=0.01)
    groups[0].append("new")
    assert assign_by_hours(groups, SHARES, splits, seconds | {"new": 9}) == splits | {"new": splits["0-0"]}


@pytest.mark.parametrize(("count", "used"), [(1, 1), (2, 1), (3, 3)])
def test_few_groups_leave_one_for_training(count, used):
    seconds = dict.fromkeys("abc"[:count], 1.0)
    splits = assign_by_hours([[each] for each in seconds], {"train": 98, "val": 1, "test": 1}, {}, seconds)
    assert "train" in splits.values() and len(set(splits.values())) == used


@pytest.mark.parametrize(
    "text", ["id,split\nvideo00001,Dev\nvideo00002,test\nnone,val", "video00001 val\nVIDEO00002\tTEST"]
)
def test_a_table_sets_splits_outright_and_moves_no_other_video(lessons, text):
    first = assemble(lessons)
    (lessons.parent / "splits.txt").write_text(text)
    chosen = first | {"video00001": "val", "video00002": "test"}
    assert assemble(lessons, splits=str(lessons.parent / "splits.txt")) == chosen
    (lessons.parent / "splits.txt").unlink()
    assert assemble(lessons, vocabulary=100) == chosen


@pytest.mark.parametrize(
    ("setting", "text", "complaint"),
    [
        ("splits", "video00001,tset", "not train, val"),
        ("splits", "video00001,val\nvideo00001,test", "both val and test"),
        ("group_by", "video00001,a,b", "header id,group"),
        ("group_by", None, "folder, channel, speaker or a file"),
    ],
)
def test_a_bad_table_is_refused_and_not_remembered(lessons, setting, text, complaint):
    if text:
        (lessons.parent / "table.csv").write_text(text)
    with pytest.raises(How2Error, match=complaint):
        assemble(lessons, **{setting: str(lessons.parent / "table.csv")})
    assert not (lessons / "settings.yaml").exists()


def test_named_speakers_get_kaldi_tables_and_statistics_of_their_own(tmp_path):
    def said(*speakers):
        return [Line(f"Word {n} by {name}.", fields={"speaker": name}) for n, name in enumerate(speakers)]

    videos = [Talk("a", said("Ann Lee", "Ann", "Ann Lee", None)), Talk("b", said("ANN", "Speaker 1"))]
    build_corpus(tmp_path, videos, features=True, assembled=False, width=4)
    assemble(tmp_path, speakers="named")
    assert set(table(tmp_path / "dataset/data/train/utt2spk").values()) == {"a", "b"}
    check_data_folder(folder := tmp_path / "dataset/kaldi/train", by_video=False)
    spoken = table(folder / "spk2utt")
    assert spoken == {
        "a": "a-a_3",
        "ann": "ann-a_1 ann-b_0",
        "ann_lee": "ann_lee-a_0 ann_lee-a_2",
        "b_speaker_1": "b_speaker_1-b_1",
    }
    features, statistics = (kaldiio.load_scp(str(folder / name)) for name in ("feats.scp", "cmvn.scp"))
    frames = np.concatenate([features[name] for name in spoken["ann"].split()])
    assert np.allclose(statistics["ann"][0], [*frames.sum(axis=0, dtype=float), len(frames)])


def test_speakers_come_from_voice_tags_to_the_api(tmp_path):
    (tmp_path / "call.vtt").write_text(vtt("<v Diane>Are you there?", "<v Sheila>Yes, I am."))
    run_here(tmp_path / "work", fetch={"sources": [str(tmp_path / "call.vtt")]})
    assert list(Corpus(tmp_path / "work")["train"].table()["speaker"]) == ["Diane", "Sheila"]
