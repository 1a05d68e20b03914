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
from how2.processing.dataset.groups import is_anonymous
from how2.processing.dataset.splits import assign_by_hours
from how2.records import VideoSpeakers
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode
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
def test_videos_keep_their_splits_under_new_groups_and_leaks_are_shown_until_a_resplit(lessons, by, capsys):
    first = assemble(lessons, proportions=SHARES, group_by="video")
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


def cast(root, videos):
    """Assemble videos that are each (speakers, channel), and return their splits in order."""
    made = talks(len(videos), sentences=2, words=12)
    for talk, (names, _) in zip(made, videos, strict=True):
        for line, name in zip(talk.lines, names, strict=False):
            line.fields = {"speaker": name}
    workdir = build_corpus(root, made, assembled=False)
    for talk, (_, channel) in zip(made, videos, strict=True):
        change(workdir.videos, talk.id, channel=channel)
    return list(assemble(root).values())


PEOPLE = ["Ann", "Bob", "Cy", "Di"]


@pytest.mark.parametrize(
    ("videos", "crossing"),
    [
        ([([name], None) for name in PEOPLE], None),
        ([([], name) for name in PEOPLE], None),
        ([(["Host", "Speaker 1"], name) for name in PEOPLE], None),
        ([([name], "UC1") for name in PEOPLE], "channel UC1"),
        ([(["Terry", name], None) for name in PEOPLE], "speaker terry"),
        ([(["Terry"], name) for name in PEOPLE], "speaker terry"),
    ],
)
def test_what_is_shared_stays_in_one_split_unless_all_share_it(tmp_path, capsys, videos, crossing):
    splits = cast(tmp_path, videos * 3)
    assert splits[:4] == splits[4:8] == splits[8:] and set(splits) == {"train", "val", "test"}
    assert {label for row in rows(tmp_path, "splits") for label in row["leaks"]} == {crossing} - {None}
    assert (f"nothing for val or test: {crossing}." in capsys.readouterr().err) == bool(crossing)


def test_one_lecturer_is_split_by_video_and_the_user_is_told(tmp_path, capsys):
    assert cast(tmp_path / "one", [(["Ann"], "UC1")] * 9) == cast(tmp_path / "none", [([], None)] * 9)
    assert "nothing for val or test: channel UC1, speaker ann." in capsys.readouterr().err


def test_a_lecturers_stray_clips_are_not_all_of_val_and_test(tmp_path, capsys):
    workdir = build_corpus(tmp_path, talks(40, sentences=1, words=12), assembled=False)
    spoken = [
        VideoSpeakers(
            video_id=row.video_id, voices=[], sentences={row.id: (row.start, row.end, name)}, groups=["spka"]
        )
        for row, name in zip(workdir.alignments, ["spkb", "spkc", *["spka"] * 38], strict=True)
    ]
    workdir.speakers.write([encode(spoken)])
    assert Counter(assemble(tmp_path, proportions=SHARES).values()) == {"train": 24, "val": 8, "test": 8}
    assert "nothing for val or test: speaker spka, voices like spka." in capsys.readouterr().err


def test_two_guests_of_a_lecturer_are_enough_for_val_and_test(tmp_path):
    splits = cast(tmp_path, [(["Bob"], None), (["Cy"], None), *[(["Ann"], None)] * 250])
    assert sorted(splits[:2]) == ["test", "val"] and set(splits[2:]) == {"train"}


def test_a_new_video_follows_its_speaker_and_one_that_joins_two_splits_is_named(tmp_path, capsys):
    videos = [([name], None) for name in PEOPLE] * 2
    first = cast(tmp_path, videos)
    tested, trained = (PEOPLE[first.index(split)] for split in ("test", "train"))
    grown = cast(tmp_path, [*videos, ([tested], None), ([trained], None)])
    assert grown == [*first, "test", "train"] and "more than one split" not in capsys.readouterr().err
    both = [([tested, trained], None), ([tested], None), ([trained], None)]
    bridged = cast(tmp_path, [*videos, ([tested], None), ([trained], None), *both])
    assert bridged[:10] == grown and bridged[-1] == "train" and "1 leak: speaker" in capsys.readouterr().err


def test_a_role_or_a_number_is_no_name():
    roles = [None, "Speaker 1", "SPEAKER_00", "spk0", "Host", "Co-host 2", "MALE NARRATOR", "Audience member"]
    roles += ["Interviewee B", "A", "S1", "2", "Sprecherin 1", "说话人1", "Ведущий", "iPhone (2)", "???"]
    names = [
        "Ann",
        "Host Ann",
        "Dr. Chef Lee",
        "Al",
        "p225",
        "1272",
        "spk12345678",
        "spk1a2b3c4d",
        "Speaker 李",
        "李",
    ]
    assert [each for each in [*roles, *names] if is_anonymous(each)] == roles


def readers(root, count, reupload=False):
    """A folder per speaker, of one-sentence files: two prompts that all read, and three of their own."""
    own = iter(talks(3 * count, sentences=1, words=12))
    texts = {
        f"s{speaker}-{n}": text
        for speaker in range(count)
        for n, text in enumerate(
            ["She had your dark suit.", "Carry an oily rag.", *(next(own).lines[0].text for _ in range(3))]
        )
    }
    if reupload:
        texts |= {f"s{speaker}-4": texts[f"s{speaker - 1}-4"] for speaker in range(1, count, 2)}
    workdir = build_corpus(root, [Talk(name, [text]) for name, text in texts.items()], assembled=False)
    for name in texts:
        change(workdir.videos, name, source=f"/{name[:2]}/{name}.wav")
    return root


def by_speaker(splits):
    """Each speaker's split, which all of their files must have."""
    pairs = {(name[:2], split) for name, split in splits.items()}
    assert len(dict(pairs)) == len(pairs)
    return dict(sorted(pairs))


def test_prompts_that_all_speakers_read_leave_val_and_test_a_speaker(tmp_path, capsys):
    first = by_speaker(assemble(readers(tmp_path, 5), group_by="folder"))
    assert Counter(first.values()) == {"train": 3, "val": 1, "test": 1}
    assert "the text of s0-0" in capsys.readouterr().err
    grown = by_speaker(assemble(readers(tmp_path, 8)))
    assert grown == first | dict.fromkeys(["s5", "s6", "s7"], "train")


def test_a_reupload_still_joins_its_folders_when_prompts_do_not(tmp_path):
    splits = list(by_speaker(assemble(readers(tmp_path, 8, reupload=True), group_by="folder")).values())
    assert splits[::2] == splits[1::2] and Counter(splits) == {"train": 4, "val": 2, "test": 2}


def test_an_empty_val_or_test_is_explained(tmp_path, capsys):
    assemble(readers(tmp_path / "two", 2), group_by="folder")
    assert "nothing in val and test: the videos of each group" in capsys.readouterr().err
    assemble(build_corpus(tmp_path / "same", [Talk(f"v{n}", ["One line."]) for n in range(6)]).root)
    assert "nearly the same text stay together, which leaves 1 group" in capsys.readouterr().err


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
        ("group_by", None, "folder, channel, speaker, video or a file"),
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
