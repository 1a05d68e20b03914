from datetime import datetime

import pytest

from how2.common.tables import read_table, write_table
from tests.corpora import Line, Talk, build_corpus
from tests.report.pages import write_report

HEADER = ["id", "text", "was", "occurrence", "decided"]


def corpus(root, *lines, **options):
    return write_report(build_corpus(root, [Talk("knots", list(lines), **options)]).root)


def assert_downloads(report, folder, rows):
    saved = report.save("Download corrections", folder / "corrections.csv")
    times = [row["decided"] for row in read_table(saved, ["decided"])]
    assert all(datetime.fromisoformat(time).tzinfo for time in times)
    write_table(
        folder / "expected.csv", HEADER, [[*row, "", time] for row, time in zip(rows, times, strict=True)]
    )
    assert saved.read_bytes() == (folder / "expected.csv").read_bytes()


@pytest.mark.slow
def test_edits_outlast_the_page_and_download_as_how2_writes_a_table(tmp_path, visit):
    page = corpus(tmp_path, "Tie the not.", "- 5 decrees.", "Fine.")
    report = visit(page)
    assert report.page.locator("#download-corrections").is_hidden()

    report.correct("knots_1", '=5, "x" é')
    report.correct("knots_0", " Tie  the knot.")
    report.correct("knots_2", "Fine!")
    report.click("Edit text")
    report.click("Restore")

    report = visit(page)
    assert report.text("#mark-count") == "0"
    report.click("Corrected")
    assert report.listed() == ["knots_0", "knots_1"]
    assert "Tie the knot." in report.text("#corrected")
    rows = [["knots_0", "Tie the knot.", "Tie the not."], ["knots_1", '=5, "x" é', "- 5 decrees."]]
    assert_downloads(report, tmp_path, rows)


@pytest.mark.slow
def test_an_applied_correction_shows_the_written_text_and_keeps_its_mark(tmp_path, visit):
    report = visit(corpus(tmp_path, "Tie the not.", "Pull tied."))
    report.correct("knots_0", "Tie the knot.")
    report.press("x")
    report.correct("knots_1", "Pull tight.")

    applied = Line("Tie the knot.", fields={"written": "Tie the not."})
    report = visit(corpus(tmp_path, "Hello.", applied, "Pull tied."))

    report.search("knots_1")
    assert report.text("#corrected") == "BEFORE CORRECTION\nTie the not."
    assert report.download(tmp_path / "exclude.txt") == ["knots_1"]
    rows = [["knots_1", "Tie the knot.", "Tie the not."], ["knots_2", "Pull tight.", "Pull tied."]]
    assert_downloads(report, tmp_path, rows)


@pytest.mark.slow
def test_an_official_sentence_cannot_be_edited(tmp_path, visit):
    report = visit(corpus(tmp_path, "Tie the not.", official=True))
    report.press("e")

    assert report.page.locator("#edit").is_hidden() and report.page.locator("#editor").is_hidden()
