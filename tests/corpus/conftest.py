"""Two small corpora of the sample's videos, with people's work in them."""

import shutil
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from how2.cli import main
from how2.workdir.folder import Workdir
from how2.workdir.translations import POST_EDIT, Answer, EditingTask, TranslationFiles, translation
from tests.runs import run_here
from tests.videos import copy_sample

QUICK = {"cut": {"video": False}, "visual": {"enabled": False}}
CORRECTED = "Do you like a very soft yolk?"
POST_EDITED = "Deixe ferver o ovo cozido."


def command(*arguments, status=0, answer=None):
    """Run a command in this process. The result has `stdout` and `stderr`."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input=answer, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def build(root, splits, names=None, **sections):
    """A work folder with a video for each of `splits`. `names` gives their sample videos."""
    videos = copy_sample(root / "videos", names or list(splits))
    (root / "splits.csv").write_text("".join(f"{video},{split}\n" for video, split in splits.items()))
    assemble = {"splits": str(root / "splits.csv"), "vocabulary": 60} | sections.pop("assemble", {})
    run_here(root / "work", fetch={"sources": [str(videos)]}, assemble=assemble, **QUICK | sections)
    return root / "work"


def post_edit(work, video_id, text):
    workdir = Workdir(work)
    files, source = TranslationFiles(workdir, "pt"), workdir.sentences.first(video_id).text
    files.add_tasks([EditingTask(id=f"t{video_id}", video_id=video_id, source=source, shown="Rascunho.")])
    files.save_answers([*files.answers(), Answer(f"t{video_id}", "ana", text)])
    rows = [*files.translations(POST_EDIT).values(), translation((video_id, source), text, POST_EDIT, "ana")]
    files.save_translations(POST_EDIT, rows)


@pytest.fixture(scope="session")
def two(tmp_path_factory):
    root = tmp_path_factory.mktemp("two")
    (root / "right.csv").write_text(f"id,text\nboil-an-egg_3,{CORRECTED}\n")
    (root / "bad.txt").write_text("boil-an-egg_1\npaint-a-wall_2\n")
    first = build(
        root / "a",
        {"boil-an-egg": "test", "paint-a-wall": "train"},
        segment={"corrections": [str(root / "right.csv")]},
        align={"min_score": 0.1},
        assemble={"exclude": [str(root / "bad.txt")]},
    )
    post_edit(first, "boil-an-egg", POST_EDITED)
    post_edit(first, "paint-a-wall", "Pinte a parede.")
    run_here(first)
    second = build(root / "b", {"grow-tomatoes": "val", "tune-a-guitar": "train"}, align={"min_score": 0.1})
    return SimpleNamespace(root=root, first=first, second=second)


@pytest.fixture
def work(two, tmp_path):
    """A copy of the first corpus, which shares its sources and lists."""
    run_here(shutil.copytree(two.first, tmp_path / "work", ignore=shutil.ignore_patterns("exports")))
    return tmp_path / "work"
