import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from how2.processing.media.audio import read_audio


@pytest.fixture(scope="session")
def talk():
    """Twelve sentences whose times are known by construction: see scripts/make_alignment_fixture.py.

    The last one says "marmalade sandwich" where it writes "Qx".
    """
    media = Path(__file__).with_name("hard-words.opus")
    lines = media.with_suffix(".jsonl").read_text("utf-8").splitlines()
    rows = [SimpleNamespace(**json.loads(line)) for line in lines]
    return SimpleNamespace(
        media=media, samples=read_audio(media), rows=rows, texts=[row.text for row in rows]
    )
