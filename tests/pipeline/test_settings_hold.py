"""Settings mean what they say, and only those that work are remembered."""

import shutil

import pytest

from how2.common.errors import How2Error
from how2.pipeline import config
from how2.workdir.folder import Workdir
from tests.commands import how2, rows
from tests.runs import run_here
from tests.videos import NAMES, copy_sample, vtt, write_times


@pytest.mark.parametrize(
    ("given", "weights"),
    [("{train: 80, val: 10, test: 10}", (80, 10, 10, 0)), ("{held: 0}", (13_168, 150, 175, 0))],
)
def test_proportions_with_a_train_share_leave_the_other_splits_empty(tmp_path, given, weights):
    (tmp_path / "settings.yaml").write_text(f"assemble: {{proportions: {given}}}")
    found = config.load(Workdir(tmp_path)).assemble.proportions
    assert (found.train, found.val, found.test, found.held) == weights


@pytest.mark.parametrize(("given", "language"), [("PT_br", "pt-BR"), ("es-419", "es-419"), ("DE", "de")])
def test_a_language_may_have_a_region(given, language):
    assert config.build({"language": given}).language == language


@pytest.mark.slow
def test_a_model_that_cannot_be_loaded_is_not_remembered(sample_workdir, tmp_path):
    work = shutil.copytree(sample_workdir, tmp_path / "work")
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/config.json").write_text("{}")
    before = (work / "settings.yaml").read_text(), write_times(work / "features")
    for model in ("./no-such-folder", "microsoft/resnet-05", tmp_path / "broken"):
        how2("run", "--visual-model", model, "-w", work, status=1)
        assert ((work / "settings.yaml").read_text(), write_times(work / "features")) == before
    assert "videos done" not in how2("run", "-w", work).stderr
    (work / "settings.yaml").write_text("visual: {model: /moved/away}")
    assert "no model folder" in how2("status", "-w", work).stdout


def test_a_work_folders_clips_are_no_source(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/talk.vtt").write_text(vtt("Tie the knot."))
    run_here(tmp_path / "old", fetch={"sources": [str(tmp_path / "old")]})
    copy_sample(tmp_path / "old/clips", NAMES[:1])
    assert run_here(tmp_path / "old") == ["Tie the knot."] and len(rows(tmp_path / "old", "videos")) == 1
    for source in ("old", "old/clips"):
        with pytest.raises(How2Error, match="is a how2 work folder"):
            run_here(tmp_path / "new", fetch={"sources": [str(tmp_path / source)]})
