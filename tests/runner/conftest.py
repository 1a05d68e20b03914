import shutil

import pytest

from tests.commands import how2
from tests.videos import NAMES, copy_sample


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A finished work folder whose sources lie within it, so that a copy is independent."""
    work = tmp_path_factory.mktemp("undisturbed")
    how2("run", copy_sample(work / "videos", NAMES[:5]), "--no-visual", "-w", work)
    return work


@pytest.fixture
def finished(undisturbed, tmp_path):
    work = shutil.copytree(undisturbed, tmp_path / "work")
    how2("assemble", "-w", work)
    return work


@pytest.fixture
def fresh(tmp_path):
    """The same folder before its first run, and that run's arguments."""
    work = tmp_path / "fresh"
    return work, ["run", copy_sample(work / "videos", NAMES[:5]), "--no-visual", "-w", work]
