import pytest

from how2.stages import diarize
from tests.speakers.tones import ToneNetworks


@pytest.fixture
def tones(monkeypatch):
    for name in ("find_embedding_model", "find_segmentation_model", "SpeakerNetworks"):
        monkeypatch.setattr(diarize, name, lambda *_: None)
    monkeypatch.setattr(diarize, "_load_networks", lambda model: (ToneNetworks(model), model))
