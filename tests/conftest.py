import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.commands import how2
from tests.sources.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """The stages that the tests name are not recorded among the user's."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which is not part of the repository."""
    folder = Path(os.environ.get("HOW2_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the third-party test data in {folder}")
    return folder.resolve()


@pytest.fixture(scope="session")
def sample_workdir(tmp_path_factory):
    """The bundled sample after `how2 run`. Tests that change it work on a copy."""
    base = tmp_path_factory.getbasetemp()
    # Parallel test workers share one build.
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "sample-work"
    with FileLock(f"{folder}.lock"):
        if not (folder / "dataset").exists():
            how2("run", "--sample", "-w", folder)
    return folder


@pytest.fixture
def site():
    site = Site()
    yield site
    site.close()
