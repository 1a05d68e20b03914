"""Sorting and filtering by columns, and the `--keep` expression that the filter gives."""

import shlex

import pytest

from how2 import Corpus
from how2.pipeline.config import open_catalog
from how2.processing.dataset.condition import Condition
from how2.tools.report import listing
from how2.workdir.folder import Workdir
from tests.commands import how2
from tests.corpora import Line, Talk, build_corpus
from tests.report.pages import write_report
from tests.videos import vtt

pytestmark = pytest.mark.slow

NAMES = ["Ann", 'O\'Neil "Jo"', "C:\\new\\", "a\u2028b\xa0$HOME `id`", "ليلى 😀", None]
STAGE = """
import how2


class Asks(how2.CustomStage):
    def process(self, examples, folder):
        for n, example in enumerate(examples[:-1]):
            yield {"id": example.id, "asks": "?" in example.text, "box": [2, 10 - n], "gain": -n / 3}
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Each column lies in three pieces. The odd sentences are machine text."""
    lines = [
        Line(
            f"Tie {'a ' * (number % 4)}knot {number}.",
            1 - number / 100,
            fields={"speaker": NAMES[number % 6]}
            | ({"origin": "machine", "confidence": 0.8 + number / 100} if number % 2 else {}),
        )
        for number in range(12)
    ]
    root = build_corpus(tmp_path_factory.mktemp("corpus"), [Talk("t", lines)]).root
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "VALUES_PER_PIECE", 5)
        write_report(root)
    return root


def ids(*numbers):
    return [f"t_{number}" for number in numbers]


def expression(report):
    """The page's condition, as a shell would hand it to how2."""
    words = shlex.split(report.texts("#keep-command")[0])
    return words[words.index("--keep") + 1]


def passing(work, text):
    catalog = open_catalog(Workdir(work))
    rows = [each.columns for video in catalog for each in video.sentences]
    passes = Condition(text, catalog.columns).passes(rows)
    return [row["id"] for row, does in zip(rows, passes, strict=True) if does]


def test_the_expression_keeps_exactly_what_is_listed(work, visit):
    report = visit(work / "report/index.html")
    report.click("All")
    cases = [
        *(([("speaker", "==", name)], ids(n, n + 6)) for n, name in enumerate(NAMES[:-1])),
        ([("speaker", "==", "Ann"), ("speaker", "==", NAMES[2])], ids(0, 2, 6, 8)),
        ([("speaker", "!=", NAMES[1]), ("speaker", "not in", "n")], ids(3, 4, 5, 9, 10, 11)),
        ([("speaker", "in", "\\n")], ids(2, 8)),
        ([("speaker", "is None")], ids(5, 11)),
        ([("confidence", "<", 0.86), ("score", "<=", 0.97)], ids(3, 5)),
        ([("confidence", "!=", 0.81), ("duration", ">=", 1.8)], ids(3, 7, 11)),
        ([("confidence", "is not None"), ("start", ">", 1e20), ("start", ">", -1)], ids(1, 3, 5, 7, 9, 11)),
        ([("score", "<", 1e20), ("duration", "==", 0.9)], ids(0, 4, 8)),
    ]
    for terms, wanted in cases:
        for term in terms:
            listed = report.filter(*term)
        assert listed == wanted == passing(work, expression(report)), terms
        assert report.text("#keep-count") == f"{len(wanted)} of the 12 kept sentences"
        for _ in report.texts(".term"):
            report.tap(".term")
    assert len(report.listed()) == 12 and report.page.locator("#keep").is_hidden()


def test_any_column_sorts_with_missing_values_last(work, visit_in_each):
    report = visit_in_each(work / "report/index.html")
    report.tap("[data-view=all]")

    assert report.choose("#sort", "confidence") == ids(1, 3, 5, 7, 9, 11, 0, 2, 4, 6, 8, 10)
    assert report.tap("#direction") == ids(11, 9, 7, 5, 3, 1, 0, 2, 4, 6, 8, 10)
    assert report.filter("duration", ">", 1.6) == ids(11, 7, 3)
    assert "duration 1.8" in report.text("[role=option]")
    assert passing(work, expression(report)) == ids(3, 7, 11)
    assert report.choose("#sort", "id") == ids(3, 7, 11)


def test_a_column_is_loaded_only_when_it_is_used(work, visit):
    report = visit(work / "report/index.html")
    requests = []
    report.page.on("request", lambda request: requests.append(request.url))

    report.choose("#sort", "duration")
    report.tap("#direction")

    assert len([url for url in requests if url.endswith(".js")]) == 3


def test_speakers_are_listed_and_searched_and_their_sentences_are_one_click_away(work, visit_in_each):
    report = visit_in_each(work / "report/index.html")

    assert report.search("o'neil") == ids(1, 7)
    report.search("t_6")
    assert (report.tap("#speaker"), report.text("#sentence-id")) == (ids(0, 6), "t_6")

    report.tap("#list-speakers")
    assert report.text("#speaker-count") == "5 speakers"
    assert report.table("speaker-table")["Ann"] == ["1", "2", "0", "0.0"]
    report.page.fill("#speaker-search", "NEW")
    report.settle()
    assert list(report.table("speaker-table")) == [NAMES[2]]
    assert report.tap("#speaker-table button") == ids(2, 8)
    assert report.tap("#column-origin [data-value=machine]") == ids(1, 3, 5, 7, 9, 11)


def test_a_histogram_plays_its_lowest_and_its_highest(tmp_path, visit):
    lines = ["Tie it.", "Tie it up well.", "Tie.", Line("Not kept, but the longest.", 0.1)]
    report = visit(write_report(build_corpus(tmp_path, [Talk("t", lines)], clips=True).root))

    heard = report.hear(lambda: report.click("Hear the highest duration"))

    assert {file for *_, file in heard} == {"t_1.wav"} and report.listed() == ids(1, 0, 2)
    report.click("Hear the lowest duration")
    assert report.listed() == ids(2, 0, 1)


def test_a_saved_filter_on_a_users_columns_narrows_the_condition_in_force(tmp_path, visit):
    lines = ["Ready?", "Take a rope.", "Is it long?", "Is it thick?", "Pull it now.", "Done?"]
    (tmp_path / "t.en.vtt").write_text(vtt(*lines))
    (tmp_path / "asks.py").write_text(STAGE)
    (tmp_path / "asks.yaml").write_text("stages: {asks: {class: asks.Asks}}")
    work, keep = tmp_path / "my work", "id == 't_2' or id != 't_0'"
    how2("run", tmp_path / "t.en.vtt", "-c", tmp_path / "asks.yaml", "--keep", keep, "-j", 1, "-w", work)
    report = visit(write_report(work))

    assert report.choose("#sort", "box") == ids(4, 3, 2, 1, 5)
    report.filter("box", "is not None")
    report.filter("gain", "<", -0.5)
    assert report.filter("asks", "==", True) == ids(3, 2)
    how2("assemble", "-c", report.save("Download as a config", tmp_path / "keep.yaml"), "-w", work)

    assert [each.id for each in Corpus(work)["train"]] == ids(2, 3) == passing(work, expression(report))
    assert shlex.split(report.text("#keep-command"))[-2:] == ["-w", str(work)]
