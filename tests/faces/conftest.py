import shutil

import pytest

from tests.faces.drawn import LEFT, RIGHT, Face, mumbling, opening, write_film, write_model
from tests.report.conftest import browser, visit  # noqa: F401
from tests.runs import run_here
from tests.videos import one_stream

TEXT = "Today I'm going to show you how to boil an egg. Fill a small pot with water and bring it to a boil."


def dialogue(time):
    """The left face says the first sentence and the right one the second. The sound is 0.2 s late."""
    mouths = opening(time + 0.2), mumbling(time)
    left, right = mouths if time < 4.6 else mouths[::-1]
    return [Face(LEFT, left), Face(RIGHT, right, 1)]


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "détecteur.onnx")


@pytest.fixture(scope="session")
def work(tmp_path_factory, model):
    """One dialogue stored in three ways, a voice-over, and sound alone, after `how2 run --faces`."""
    source = tmp_path_factory.mktemp("films")
    films = {
        "plain": (dialogue, {}),
        "turned": (dialogue, {"turned": True, "rate": 50}),
        "wide": (dialogue, {"squeezed": True, "rate": 30}),
        "over": (lambda time: [Face(LEFT, mumbling(time))], {}),
    }
    for name, (faces_at, options) in films.items():
        write_film(source / f"{name}.mp4", faces_at, 9.2, **options)
    one_stream("boil-an-egg", "audio", source / "sound.m4a")
    (source / "plain.txt").write_text(TEXT)
    for name in ("turned", "wide", "over", "sound"):
        shutil.copy(source / "plain.txt", source / f"{name}.txt")
    work = source.with_name("faces-work")
    run_here(
        work,
        fetch={"sources": [str(source)]},
        visual={"enabled": False},
        cut={"max_height": 96, "sample_rate": 8000},
        faces={"enabled": True, "model": str(model)},
    )
    return work
