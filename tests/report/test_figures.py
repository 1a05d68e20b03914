"""In these corpora a word lasts 0.3 s, with 0.5 s before each sentence and after the last."""

import pytest

from how2.records import Failure, Member
from how2.workdir.manifest import encode
from tests.corpora import Line, Talk, build_corpus
from tests.export.exports import change
from tests.report.pages import write_report

TEN_WORDS = "One two three four five, one two three four five!"


def failure(video_id, stage, reason, set_aside=True):
    return Failure(video_id=video_id, stage=stage, reason=reason, detail="Why.", set_aside=set_aside)


@pytest.mark.slow
def test_table_one_and_the_word_counts(tmp_path, visit):
    videos = [
        Talk("a", [TEN_WORDS] * 6 + [Line("Never counted.", score=0.1)]),
        Talk("b", [Line(f"{TEN_WORDS} {TEN_WORDS}", translations={"pt": "Um, dois — um."})] * 3),
        Talk("c", ["Don't stop: one, don’t STOP."] * 12, split="val"),
    ]
    report = visit(write_report(build_corpus(tmp_path, videos).root))

    assert report.table("splits") == {
        "train": ["2", "0.010", "9", "4.0", "13.3"],
        "val": ["1", "0.005", "12", "1.5", "5.0"],
        "all": ["3", "0.015", "21", "2.6", "8.6"],
    }
    assert report.table("vocabulary") == {
        "en, train": ["9", "120", "5"],
        "en, all": ["21", "180", "7"],
        "pt, train": ["3", "9", "2"],
        "pt, all": ["3", "9", "2"],
    }
    assert report.table("numbers-duration") == {
        "0.5 to 1": ["0", "1"],
        "1.5 to 2": ["12", "0"],
        "3 to 3.5": ["6", "0"],
        "6 to 6.5": ["3", "0"],
    }
    assert "threshold 0.5" in report.text("#column-score figcaption")
    assert report.table("numbers-score") == {"0.1 to 0.15": ["0", "1"], "0.9 to 0.95": ["21", "0"]}


def test_the_funnel_gives_every_loss_a_reason(tmp_path, visit):
    videos = [
        Talk("good", [TEN_WORDS, Line(TEN_WORDS, score=0.1), Line(TEN_WORDS, excluded=True), TEN_WORDS]),
        Talk("other_audio", [Line(TEN_WORDS, score=0.1)]),
    ]
    failures = [
        failure("gone", "fetch", "eaten_by_moths"),
        failure("other_audio", "align", "not_aligned"),
        failure("good", "visual", "no_picture", set_aside=False),
    ]
    report = visit(write_report(build_corpus(tmp_path, videos, failures=failures).root))

    assert [(name, *cells[:3]) for name, cells in report.table("losses").items()] == [
        ("Sources", "3", "", "18.5 s"),
        ("Eaten by moths", "−1", "", ""),
        ("Fetched", "2", "", "18.5 s"),
        ("Pauses, music and speech between sentences", "", "", "−3.5 s"),
        ("In sentences", "2", "5", "15.0 s"),
        ("No sentence was found in the audio", "−1", "−1", "−3.0 s"),
        ("Alignment score too low", "", "−1", "−3.0 s"),
        ("After alignment", "1", "3", "9.0 s"),
        ("On an exclusion list", "", "−1", "−3.0 s"),
        ("In the dataset", "1", "2", "6.0 s"),
    ]
    assert report.table("flags") == {"No frame can be decoded": ["extract-features", "1"]}
    report.page.locator("#losses button").first.click()
    report.settle()
    assert report.listed() == ["other_audio_0"]


def test_text_alone_claims_no_times(tmp_path, visit):
    report = visit(write_report(build_corpus(tmp_path, [Talk("a", [TEN_WORDS], media=False)]).root))

    assert report.table("splits")["train"] == ["1", "–", "1", "–", "10.0"]
    assert report.text("#words") == TEN_WORDS
    assert report.text("#media-note") == "There is no media for this sentence."


def test_official_times_without_text(tmp_path, visit):
    videos = [Talk(split, [Line(None)] * 12, split, official=True) for split in ("dev5", "val")]
    report = visit(write_report(build_corpus(tmp_path, videos, clips=True).root))

    assert list(report.table("splits").items())[:2] == [
        ("val", ["1", "0.005", "12", "1.5", "–"]),
        ("dev5", ["1", "0.005", "12", "1.5", "–"]),
    ]
    assert report.table("modalities")["Text"] == ["0", "0", "0"]
    assert report.table("modalities")["Audio clip"] == ["12", "12", "24"]
    assert report.text("#words") == "(no text)"
    assert report.page.locator("#play").is_visible()


def test_a_video_of_the_summary_task_is_in_the_dataset_without_sentences(tmp_path, visit):
    workdir = build_corpus(tmp_path, [Talk("a", [], media=False, official=True, summary="A summary.")])
    workdir.members.write([encode([Member(video_id="a", split="train")])])
    report = visit(write_report(tmp_path))

    assert report.table("splits")["train"] == ["1", "–", "0", "–", "–"]
    assert report.table("losses")["In the dataset"][0] == "1"


def test_before_assemble_the_sentences_wait_and_are_not_lost(tmp_path, visit):
    videos = [Talk("a", [TEN_WORDS] * 6 + [Line("Mumble.", score=0.1)])]
    report = visit(write_report(build_corpus(tmp_path, videos, assembled=False).root))

    assert "not assembled yet" in report.text("#outdated")
    assert report.table("splits")["no split yet"] == ["1", "0.005", "6", "3.0", "10.0"]
    assert report.table("numbers-score")["0.9 to 0.95"] == ["6", "0"]
    assert len(report.listed()) == 6


def test_a_run_in_which_every_video_failed(tmp_path, visit):
    workdir = build_corpus(tmp_path, [], failures=[failure(name, "fetch", "private") for name in "ab"])
    report = visit(write_report(workdir.root))

    assert [cells[0] for cells in report.table("losses").values()] == ["2", "−2", "0", "0", "0"]
    assert report.listed() == []


def test_a_leak_between_splits_is_shown(tmp_path, visit):
    workdir = build_corpus(tmp_path, [Talk("a", [TEN_WORDS]), Talk("b", [TEN_WORDS], split="test")])
    for video in "ab":
        change(workdir.members, video, "video_id", leaks=["speaker <ann>"])
    assert visit(write_report(workdir.root)).table("leaks") == {"speaker <ann>": ["train: a; test: b"]}
