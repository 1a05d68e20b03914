from dataclasses import replace

import kaldiio
import pytest
import sentencepiece

from tests.commands import how2, rows
from tests.corpora import Line, Talk, build_corpus, talks
from tests.dataset.kaldi import check_data_folder, table
from tests.videos import copy_sample, vtt


def assembled(folder, videos, *flags, **options):
    build_corpus(folder, videos, assembled=False, width=4, **options)
    how2("assemble", *flags, "-w", folder)
    return {row["video_id"]: row["split"] or row["reason"] for row in rows(folder, "splits")}


@pytest.mark.slow
def test_the_sample_in_the_official_layout(sample_workdir):
    data = sample_workdir / "dataset/data"
    assert sorted(folder.name for folder in data.iterdir()) == ["test", "train", "val"]
    clips = {row["id"]: row for row in rows(sample_workdir, "clips")}
    for folder in data.iterdir():
        check_data_folder(folder)
        assert not (folder / "text.pt").exists()
        ids, texts = (folder / "id").read_text().split(), (folder / "text.en").read_text().splitlines()
        assert table(folder / "text.id.en") == dict(zip(ids, texts, strict=True))
        features = kaldiio.load_scp(str(folder / "feats.scp"))
        # Cut from wav.scp by segments, a sentence is its clip, sample for sample.
        for name, segment in table(folder / "segments").items():
            video, start, end = segment.split()
            recording = kaldiio.load_mat(table(folder / "wav.scp")[video])[1]
            clip = kaldiio.load_mat(str(sample_workdir / clips[name]["audio"]))[1]
            assert (recording[round(float(start) * 16_000) : round(float(end) * 16_000)] == clip).all()
            assert features[name].shape == (1 + (len(clip) - 400) // 160, 43)
    summaries = "".join(path.read_text() for path in sample_workdir.glob("dataset/sum_*/tran.tok.txt"))
    assert "boil-an-egg today i 'm going to show you how to boil an egg ." in summaries


@pytest.mark.slow
def test_ids_that_are_prefixes_of_others_keep_kaldis_order(tmp_path):
    source = copy_sample(tmp_path / "videos", dict.fromkeys(["talk", "talk-b", "talk_1"], "boil-an-egg"))
    how2("run", source, "--no-video", "--no-visual", "-w", tmp_path / "work")
    copy_sample(source, dict.fromkeys(["talk_10", "tal"], "boil-an-egg"))
    how2("run", "-w", tmp_path / "work")
    # They are all one re-upload, so they share a split.
    [folder] = (tmp_path / "work/dataset/data").iterdir()
    check_data_folder(folder)
    assert len(table(folder / "wav.scp")) == 5


@pytest.mark.slow
def test_splits_stick_and_a_reupload_joins_its_original(tmp_path):
    videos = talks(40, words=12)
    first = assembled(tmp_path, videos[:10])
    [original] = (video for video in videos if first.get(video.id) == "test")
    second = assembled(
        tmp_path, [*videos, replace(original, id="again", lines=[*original.lines, "Subscribe."])]
    )
    assert first.items() <= second.items() and second["again"] == "test"


def test_best_hours_keeps_the_best_aligned(tmp_path):
    videos = [Talk(f"v{score}", [Line(f"Word {score} " * 50, score / 100)]) for score in (70, 90, 60, 80)]
    fates = assembled(tmp_path, videos, "--best-hours", 70 / 3600)
    assert fates == {"v90": "train", "v80": "train", "v70": "beyond_best_hours", "v60": "beyond_best_hours"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "saved", ["# bad\na_1\nb\nnone_such\n", '\ufeffid;why\r\n"a_1";noise\r\n\r\nb;music\r\n']
)
def test_exclusions_leave_and_can_come_back(tmp_path, saved):
    (tmp_path / "bad.txt").write_text(saved)
    videos = [Talk("a", ["Keep me.", "Drop me."], summary="Both."), Talk("b", ["Something else entirely."])]
    assert assembled(tmp_path / "work", videos, "--exclude", tmp_path / "bad.txt")["b"] == "excluded"
    assert (tmp_path / "work/dataset/data/train/text").read_text() == "a_0 keep me\n"
    assert (tmp_path / "work/dataset/sum_train/tran.tok.txt").read_text() == "a keep me .\n"
    how2("assemble", "--forget", tmp_path / "bad.txt", "-w", tmp_path / "work")
    assert (tmp_path / "work/dataset/data/train/id").read_text() == "a_0\na_1\nb_0\n"


def test_sentencepiece_sees_train_alone(tmp_path):
    videos = talks(12, languages=["pt"])
    for number, video in enumerate(videos):
        video.lines.append(Line(f"The letter {chr(0x3B1 + number)}."))
    fates = assembled(tmp_path, videos)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "dataset/spm/en.model"))
    known = [pieces.unk_id() not in pieces.encode(chr(0x3B1 + number)) for number in range(12)]
    assert (
        known == [fates[video.id] == "train" for video in videos]
        and (tmp_path / "dataset/spm/pt.model").exists()
    )
    train = tmp_path / "dataset/data/train"
    assert (train / "text.pt").read_text().count("\n") == (train / "id").read_text().count("\n")


@pytest.mark.slow
def test_text_without_sound_stays_out_of_kaldis_tables(tmp_path):
    assembled(
        tmp_path,
        [Talk("heard", ["Hear this."]), Talk("read", ["Read that one."], media=False)],
        features=True,
    )
    train = tmp_path / "dataset/data/train"
    check_data_folder(train)
    assert (list(table(train / "text")), list(table(train / "text.id.en"))) == (
        ["heard_0"],
        ["heard_0", "read_0"],
    )


@pytest.mark.slow
def test_subtitles_alone_give_a_text_corpus(tmp_path):
    (tmp_path / "knots.en.vtt").write_text(vtt("Tie the knot.", "Pull it tight."))
    how2("run", tmp_path / "knots.en.vtt", "-w", tmp_path / "work")
    train = tmp_path / "work/dataset/data/train"
    assert sorted(path.name for path in train.iterdir()) == [
        "id",
        "spk2utt",
        "text",
        "text.en",
        "text.id.en",
        "utt2spk",
    ]
