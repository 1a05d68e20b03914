import pytest

from how2.tools.report.charts import duration_histogram
from how2.tools.topics.store import TopicStore
from tests.corpora import build_corpus, talks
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

    assert not old & set(data.iterdir())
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
    histogram = duration_histogram([4.0] * 99 + [600.0])

    assert [(bar.label, bar.kept) for bar in histogram.bars if bar.kept] == [
        ("4 to 4.25 s", 99),
        ("4.75 s or more", 1),
    ]
