import pytest

from how2.processing.recognition.models import prepare_model
from how2.processing.recognition.recogniser import Transcriber, load_recogniser


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of Whisper `tiny`, from the model hub, converted in a cache of the tests' own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOW2_CACHE", str(tmp_path_factory.mktemp("cache")))
        return prepare_model("tiny")


@pytest.fixture(scope="session")
def load(tiny):
    def load(language="en", device="cpu", model=tiny):
        return Transcriber(load_recogniser(str(model), language, device, threads=1), language, str(tiny))

    return load


@pytest.fixture(scope="session")
def whisper(load):
    return load()
