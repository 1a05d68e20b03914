import json
import os
from datetime import datetime

import pytest

from how2.common.files import digest
from how2.processing.decisions.lists import KnownIds, read_exclusions
from tests.commands import how2
from tests.corpora import Line, Talk, build_corpus
from tests.report.pages import write_report

KNOTS = ["Take a rope.", "Tie it\nsoup", "Pull it tight."]


def corpus(root, knots=KNOTS):
    return write_report(build_corpus(root, [Talk("knots", knots), Talk("soup", ["Stir.", "Serve."])]).root)


def mark(report, sentence, key="x"):
    report.search(sentence)
    report.press("Enter", key)


@pytest.mark.slow
def test_marks_download_as_a_list_of_ids(tmp_path, visit):
    report = visit(corpus(tmp_path))
    assert report.page.locator("#download").is_disabled()

    mark(report, "knots_1")
    mark(report, "soup_0", "v")
    report.search("knots_2")
    report.click("Bad sentence")
    report.click("Bad sentence")

    assert report.download(tmp_path / "exclude.txt") == ["knots_1", "soup"]
    report.click("Marked bad")
    assert report.listed() == ["knots_1", "soup_0", "soup_1"]


@pytest.mark.slow
def test_marks_outlast_the_page_and_stay_with_their_corpus(tmp_path, visit):
    page = corpus(tmp_path / "one")
    mark(visit(page), "knots_0")

    assert visit(corpus(tmp_path / "other")).text("#mark-count") == "0"
    assert visit(page).download(tmp_path / "exclude.txt") == ["knots_0"]


@pytest.mark.slow
def test_after_segmenting_again_a_mark_follows_its_text_or_is_dropped(tmp_path, visit):
    report = visit(corpus(tmp_path))
    mark(report, "knots_1")
    mark(report, "knots_2")

    report = visit(corpus(tmp_path, ["Take a rope and tie it.", "Pull it tight.", "Done."]))

    assert report.download(tmp_path / "exclude.txt") == ["knots_1"]
    assert "# Pull it tight.\nknots_1\n" in (tmp_path / "exclude.txt").read_text()
    assert "no longer count: 1" in report.text("#problem")


@pytest.mark.slow
def test_a_new_list_includes_what_is_already_excluded(tmp_path, visit):
    videos = [
        Talk("knots", [Line("Bad.", excluded=True), "Worse."]),
        Talk("soup", ["Stir."], left_out="excluded"),
    ]
    report = visit(write_report(build_corpus(tmp_path, videos).root))

    mark(report, "knots_1")

    assert report.download(tmp_path / "exclude.txt") == ["knots_0", "knots_1", "soup"]


@pytest.mark.slow
def test_marks_move_with_the_work_folder(tmp_path, visit):
    mark(visit(corpus(tmp_path / "one")), "knots_0")
    (tmp_path / "one").rename(tmp_path / "two")

    assert visit(write_report(tmp_path / "two")).download(tmp_path / "exclude.txt") == ["knots_0"]
    assert visit(corpus(tmp_path / "one")).text("#mark-count") == "0"


@pytest.mark.slow
def test_marks_that_an_earlier_version_saved_under_the_path_are_carried_over(tmp_path, visit):
    page = corpus(tmp_path / "one")
    old = {"marks": [{"id": "knots_2", "video": "knots", "text": KNOTS[2], "row": 2}], "report": "old.js"}
    visit(corpus(tmp_path / "other")).page.evaluate(
        "([key, value]) => localStorage.setItem(key, value)",
        [f"how2-marks:{digest(os.fsencode(tmp_path / 'one'))}", json.dumps(old)],
    )

    assert visit(page).download(tmp_path / "exclude.txt") == ["knots_2"]


@pytest.mark.slow
def test_what_was_unmarked_stays_unmarked_and_the_list_lifts_its_exclusion(tmp_path, visit):
    knots = Talk("knots", [Line("Good  after all.", excluded=True), "Bad.", "Downloaded.", "Slipped."])
    videos = [knots, Talk("soup", ["Stir."], left_out="excluded")]
    report = visit(write_report(build_corpus(tmp_path, videos).root))
    mark(report, "knots_2")
    report.download(tmp_path / "exclude.txt")
    for sentence in ("knots_0", "knots_1", "knots_2", "knots_3", "knots_3"):
        mark(report, sentence)
    mark(report, "soup_0", "v")

    report = visit(write_report(build_corpus(tmp_path, [*videos, Talk("tea", ["Pour."])]).root))

    first, saved, *lines = report.save("Download marks", tmp_path / "exclude.txt").read_text().splitlines()
    assert first.startswith("# Marked bad in a how2 report.")
    assert datetime.fromisoformat(saved.removeprefix("## Saved ")).tzinfo
    assert [line.startswith("## Decided ") for line in lines] == [True, False] * 2 + [False, True] * 2 + [
        False
    ]
    assert [line for line in lines if not line.startswith("## Decided ")] == [
        "## Keep knots_0 Good after all.",
        "# Bad.",
        "knots_1",
        "## Keep knots_2 Downloaded.",
        "## Keep soup",
    ]


@pytest.mark.slow
def test_a_video_whose_every_sentence_is_excluded_is_not_itself_marked(tmp_path, visit):
    corpus(tmp_path / "work")
    (tmp_path / "first.txt").write_text("soup_0\nsoup_1\n")
    how2("assemble", "-w", tmp_path / "work", "--exclude", tmp_path / "first.txt")

    assert visit(write_report(tmp_path / "work")).download(tmp_path / "exclude.txt") == ["soup_0", "soup_1"]


@pytest.mark.slow
def test_no_sentences_text_changes_what_the_list_excludes(tmp_path, visit):
    report = visit(corpus(tmp_path, ['Say, "tie it,', "soup\tsoup; soup | soup", 'and\u2028soup, stop."']))
    for number in range(3):
        mark(report, f"knots_{number}")

    report.download(tmp_path / "exclude.txt")

    entries = read_exclusions(tmp_path / "exclude.txt", KnownIds(["knots"]))
    assert {entry.id for entry in entries} == {"knots_0", "knots_1", "knots_2"}
