from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from how2.pipeline.config import open_catalog
from how2.stages.align import Align, AlignSettings, _rejection
from how2.tools.report.charts import histogram
from how2.tools.report.thresholds import Thresholds
from how2.tools.topics.store import TopicStore
from tests.corpora import Line, Talk, build_corpus, talks
from tests.report.pages import run_report, write_report


@pytest.mark.parametrize(
    ("out", "page"), [(None, "work/report/index.html"), ("site", "site/index.html"), ("a.html", "a.html")]
)
def test_it_prints_where_the_page_is(tmp_path, out, page):
    workdir = build_corpus(tmp_path / "work", 2)

    assert write_report(workdir.root, *(["--out", tmp_path / out] if out else [])) == tmp_path / page
    assert (tmp_path / page).read_text().startswith("<!doctype html>")


def test_a_new_report_replaces_the_old_one_and_nothing_else(tmp_path):
    data = write_report(build_corpus(tmp_path, 2).root).with_name("index-data")
    old = set(data.iterdir())
    (data / "notes.js").write_text("mine")

    write_report(build_corpus(tmp_path, talks(2, seed=1)).root)

    fresh = write_report(tmp_path, "--out", tmp_path / "fresh").with_name("index-data")
    names = {path.name for path in data.iterdir()}
    assert names == {"notes.js", *(path.name for path in fresh.iterdir())}
    assert {path.name for path in old} - names
    assert (data / "notes.js").read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "out", "message"), [("index.html", ".", "is not a how2 report"), ("notes", "notes", "is a file")]
)
def test_someone_elses_file_is_left_alone(tmp_path, file, out, message):
    workdir = build_corpus(tmp_path / "work", 2)
    (tmp_path / file).write_text("mine")

    assert message in run_report(workdir.root, "--out", tmp_path / out, status=1).stderr
    assert (tmp_path / file).read_text() == "mine"


def test_an_empty_work_folder_names_the_first_step_and_is_not_made(tmp_path):
    assert "Run `how2 fetch` first" in run_report(tmp_path / "none", status=1).stderr
    assert not (tmp_path / "none").exists()


def test_an_exclusion_list_that_is_gone_does_not_stop_the_report(tmp_path):
    build_corpus(tmp_path, 2).settings.write_text("assemble: {exclude: [gone.txt]}\n")

    assert "The dataset on disk is older" in write_report(tmp_path).read_text()


def test_a_topics_name_needs_no_second_search(tmp_path):
    workdir = build_corpus(tmp_path, 8)
    TopicStore(workdir).update(4)
    (tmp_path / "topics/names.csv").write_text("topic,name\n2,Home and hearth\n")

    assert ">Home and hearth</button>" in write_report(tmp_path).read_text()


def test_one_long_sentence_does_not_squeeze_the_durations():
    chart = histogram([4.1] * 99 + [600.0], [])

    assert [(bar.label, bar.kept) for bar in chart.bars if bar.kept] == [
        ("4 to 4.25", 99),
        ("4.75 or more", 1),
    ]


@given(st.lists(st.floats(-(2.0**40), 2.0**40, width=32) | st.integers(-50, 50), min_size=1), st.booleans())
def test_a_histogram_holds_every_number_and_its_axis_most_of_them(numbers, whole):
    numbers = [round(each) if whole else each for each in numbers]
    chart = histogram(numbers[::2], numbers[1::2], whole)

    assert sum(bar.kept for bar in chart.bars) == len(numbers[::2])
    assert sum(bar.lost for bar in chart.bars) == len(numbers[1::2])
    margin = 1e-9 * (chart.high - chart.low)
    assert sum(chart.low - margin <= each <= chart.high + margin for each in numbers) >= 0.9 * len(numbers)


def test_a_column_that_is_nearly_always_zero_shows_the_rest():
    chart = histogram([0.0] * 99 + [0.004], [])

    assert [(bar.label, bar.kept) for bar in chart.bars if bar.kept] == [
        ("0 to 0.0002", 99),
        ("0.0038 to 0.004", 1),
    ]


def test_every_threshold_of_the_aligner_is_shown_under_the_reason_that_it_gives(tmp_path):
    fields = {"confidence": 0.7}
    catalog = open_catalog(build_corpus(tmp_path, [Talk("t", ["Tie it.", Line("Tie it.", fields=fields)])]))
    names = [name for name in Align.thresholds if name.startswith(("min_", "max_"))]
    shown = set()
    for name, entry in product(names, catalog["t"].sentences):
        limit = 0.95 if name.startswith("min_") else 0.25
        settings = AlignSettings(**{name: limit})
        row = replace(entry.alignment, unheard=["it"], untranscribed=0.5, longest_pause=0.5)
        entry.alignment = replace(row, reason=_rejection(row, entry.sentence, settings))
        entry.columns = {column.name: column.value(entry) for column in catalog.columns.values()}

        failed = [each for each in Thresholds(settings, "", ()).judge(entry, None) if each.shortfall]

        assert [each.threshold for each in failed] == [limit] * bool(entry.alignment.reason)
        shown.update([name] * len(failed))
    assert shown == set(names)
