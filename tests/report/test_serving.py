"""The page behind a static file server, and what it links to."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from how2.records import Failure
from how2.runner.fingerprints import folder_size
from how2.tools.report.build import delete_report
from how2.tools.report.outcomes import without_folders
from how2.workdir.manifest import encode
from tests.corpora import Line, Talk, build_corpus
from tests.media.films import Film
from tests.report.pages import write_report

# Where the rejected sentence starts, in seconds.
START = 3.1


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return Film(grain=60).write(tmp_path_factory.mktemp("film") / "film")


@pytest.fixture
def work(tmp_path, film):
    """A work folder beside its source. One video has a rejected sentence, and the other has none."""
    source = tmp_path / "project" / "my videos" / "knots #1.mp4"
    source.parent.mkdir(parents=True)
    shutil.copy(film, source)
    lines = ["Tie the rope around both the posts.", Line("Pull it very tight.", 0.1)]
    failure = Failure(video_id="gone", stage="fetch", reason="unreadable", detail=f"Cannot read {source}.")
    videos = [Talk("knots", lines), Talk("soup", ["Stir."])]
    workdir = build_corpus(tmp_path / "project" / "work", videos, clips=True, failures=[failure])
    other = str(shutil.copy(film, source.with_name("soup.mp4")))
    media = {"knots": str(source), "soup": other}
    workdir.videos.write([encode(replace(video, media=media[video.id]) for video in workdir.videos)])
    return workdir.root


def assert_plays_the_rejected_sentence(report):
    report.tap("[data-view=lost]")
    report.page.wait_for_function("media.readyState > 1 && picture.readyState > 1")
    report.tap("#play")
    report.page.wait_for_function("media.played.length && media.paused")
    assert report.page.evaluate("media.played.start(0)") == pytest.approx(START, abs=0.05)
    assert report.page.evaluate("!picture.hidden && picture.videoWidth") == 128
    assert report.page.evaluate("picture.currentTime") > START


@pytest.mark.slow
def test_a_served_page_has_sound_and_picture_for_a_rejected_sentence(work, serve, visit_in_each):
    write_report(work)

    report = visit_in_each(f"{serve(work)}/report/")

    assert_plays_the_rejected_sentence(report)
    assert report.text("#check .command").endswith("-w work")


@pytest.mark.slow
def test_it_plays_after_moving_with_its_sources(work, tmp_path, visit_in_each):
    write_report(work)
    moved = work.parent.rename(tmp_path / "moved")

    report = visit_in_each(moved / "work/report/index.html")

    assert_plays_the_rejected_sentence(report)
    assert report.text("#check .command").endswith(f"-w {moved / 'work'}")


@pytest.mark.slow
def test_without_symbolic_links_the_source_is_played_where_it_lies(work, serve, visit, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    write_report(work)

    assert_plays_the_rejected_sentence(visit(f"{serve(work.parent)}/work/report/"))


def test_the_report_names_no_folder_copies_no_source_and_goes_without_a_trace(work, tmp_path, film):
    page = write_report(work)
    files = [path for path in page.parent.rglob("*") if path.is_file()]

    assert not [
        path for path in files for name in (tmp_path.name, "my videos") if name.encode() in path.read_bytes()
    ]
    assert "Cannot read knots #1.mp4." in page.read_text()
    assert [path.resolve().name for path in files if path.is_symlink()] == ["knots #1.mp4"]
    assert folder_size(page.parent) < film.stat().st_size

    delete_report(page)
    assert not list(page.with_name("index-data").iterdir())
    assert (work.parent / "my videos/knots #1.mp4").read_bytes() == film.read_bytes()


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("/home/ann/my talks/a.mp4 and /home/ann/b.vtt differ.", "a.mp4 and b.vtt differ."),
        ("No such file: '/data/a.mp4'", "No such file: 'a.mp4'"),
        (r"Cannot read C:\Users\Ann Lee\a.mp4 (\\server\share\b.mp4).", "Cannot read a.mp4 (b.mp4)."),
        ("https://example.org/a/b has no audio/video in clips/a/b.wav.", None),
    ],
)
def test_a_message_loses_its_absolute_folders_alone(message, shown):
    assert without_folders(message) == (shown or message)
