import pytest

from how2.processing.recognition.models import prepare_model
from how2.processing.recognition.options import RecogniserOptions
from how2.processing.recognition.recogniser import Recogniser


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of Whisper `tiny`, from the model hub, converted in a cache of the tests' own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOW2_CACHE", str(tmp_path_factory.mktemp("cache")))
        return prepare_model(RecogniserOptions(model="tiny"))


@pytest.fixture(scope="session")
def load(tiny):
    def load(language="en", device="cpu"):
        return Recogniser(RecogniserOptions(model=str(tiny), language=language, device=device, threads=1))

    return load


@pytest.fixture(scope="session")
def recogniser(load):
    return load()
