"""An upgrade never mixes the results of two versions of a stage unseen."""

import pytest

from how2 import How2Error
from how2.pipeline import config
from how2.pipeline.status import stage_statuses
from how2.runner.ledger import Ledger
from how2.stages.segment import Segment
from how2.workdir.folder import Workdir
from tests.runs import run_here, said_here, worked_on
from tests.videos import contents, vtt


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Two videos, one corrected, made by the version of `segment` before the present one."""
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/a.vtt").write_text(vtt("Tie the knot."))
    (tmp_path / "videos/b.vtt").write_text(vtt("Boil the egg."))
    (tmp_path / "right.csv").write_text("id,text\na_0,Tie the rope.\n")
    sources, lists = [str(tmp_path / "videos")], [str(tmp_path / "right.csv")]
    with monkeypatch.context() as earlier:
        earlier.setattr(Segment, "version", Segment.version - 1)
        run_here(tmp_path / "work", fetch={"sources": sources})
        run_here(tmp_path / "work", segment={"corrections": lists})
    return tmp_path / "work"


def versions(work):
    ledger = Ledger(Workdir(work), "segment", Workdir(work).sentences)
    return {video: entry.version for video, entry in ledger.entries.items()}


def older(work):
    return {each.name: each.older for each in stage_statuses(config.open_stages(Workdir(work))) if each.older}


def test_with_nothing_else_to_do_a_run_leaves_the_corpus_and_says_how_to_renew_it(work):
    before, said = contents(work), said_here(work)
    assert "Nothing to do" in said and "segment 2" in said and "--renew" in said
    assert contents(work) == before and older(work) == {"segment": 2}
    assert worked_on(said_here(work, renew=True)) == {"segment": 2} and older(work) == {}
    assert sorted(run_here(work)) == ["Boil the egg.", "Tie the rope."]


def test_a_run_that_adds_a_result_says_so_first_and_renews_the_older_ones(work):
    (work.parent / "videos/c.vtt").write_text(vtt("Paint the wall."))
    said = said_here(work)
    assert said.index("will renew") < said.index("segment: ") and worked_on(said)["segment"] == 3
    assert versions(work) == dict.fromkeys("abc", Segment.version)
    assert sorted(run_here(work)) == ["Boil the egg.", "Paint the wall.", "Tie the rope."]


def test_a_video_that_gives_no_result_renews_nothing(work):
    (work.parent / "videos/c.vtt").write_text("WEBVTT\n")
    assert "segment" not in worked_on(said_here(work)) and older(work) == {"segment": 2}


def test_a_held_result_of_the_older_version_does_not_join_newer_ones(work):
    (work.parent / "videos/b.vtt").rename(work.parent / "b.vtt")
    said_here(work, renew=True)
    (work.parent / "b.vtt").rename(work.parent / "videos/b.vtt")
    assert worked_on(said_here(work)) == {"segment": 1}
    assert versions(work) == dict.fromkeys("ab", Segment.version)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, How2Error])
def test_a_renewal_that_stops_goes_on_in_the_next_run(work, monkeypatch, stop):
    def process(self, inputs, folder):
        if inputs.video.id == "b":
            raise stop
        return real(self, inputs, folder)

    real = Segment.process
    (work.parent / "videos/c.vtt").write_text(vtt("Paint the wall."))
    with monkeypatch.context() as broken, pytest.raises(stop):
        broken.setattr(Segment, "process", process)
        said_here(work)
    assert worked_on(said_here(work))["segment"] == 1
    assert versions(work) == dict.fromkeys("abc", Segment.version)
