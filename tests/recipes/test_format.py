"""A recipe comes from a stranger, and its offsets have to mean the same for good."""

import hashlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2 import How2Error
from how2.processing.sources.rebuilding import format as published_format
from how2.processing.sources.rebuilding.discovery import archive_url
from how2.processing.sources.rebuilding.offsets import RecipeText, flatten, locate, restore
from how2.stages.recipe_settings import recipe_settings
from tests.runs import run_here

TEXT = {"parts": [[0, 5]], "length": 5, "checksum": "0"}


@pytest.fixture
def recipe(published, tmp_path):
    return shutil.copytree(published.recipe, tmp_path / "recipe")


def refusal(recipe):
    with pytest.raises(How2Error) as raised:
        run_here(recipe.parent / "work", fetch={"recipe": str(recipe), "offline": True})
    assert not (recipe.parent / "work/manifests").exists()
    return str(raised.value)


def edit_header(recipe, **changes):
    path = recipe / "recipe.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": "../../outside"}, "no plain file name"),
        ({"id": "a b|"}, "no plain file name"),
        ({"id": "WALL"}, "listed twice"),
        ({"media": {"name": "egg.mp4"}}, "lacks a checksum"),
        ({"split": "../x"}, "split"),
        ({"url": "file:///etc/passwd"}, "url"),
        ({"sentences": [{"number": 0, "span": [0, 9000]}]}, "over 600 s"),
        ({"sentences": [{"number": n, "span": [0, 9]} for n in range(2)]}, "overlap"),
        ({"sentences": [{"number": 0}, {"number": 0}]}, "two of one number"),
        ({"sentences": [{"number": 0, "translations": {"../x": TEXT}}]}, "translations"),
        ({"sentences": [{"number": 0, "translations": {"fr": TEXT}}]}, "language"),
        ({"sentences": [{"number": 0, "text": TEXT | {"length": 10**9}}]}, "<= 20000"),
        ({"sentences": [{"number": 0, "text": TEXT, "words": [[0, 5, 1, 2]] * 9}]}, "more words than text"),
        ({"sentences": [{"number": 0, "span": [0, 1], "envelope": "0a0"}]}, "envelope"),
        ({"sentences": [{"number": 0, "envelope": "0a"}]}, "envelope"),
        ({"sentences": [{"number": "../0"}]}, "number"),
        ({"sentences": [{"number": 0, "span": ["0\nx", "1"]}]}, "span"),
    ],
)
def test_an_unsafe_entry_is_refused_before_any_work(recipe, changes, message):
    first, second = (recipe / "entries.jsonl").read_text().splitlines()
    (recipe / "entries.jsonl").write_text(f"{json.dumps(json.loads(first) | changes)}\n{second}\n")
    assert message in refusal(recipe)


def test_a_recipe_that_is_newer_cut_short_too_large_or_a_link_is_refused(published, recipe):
    entries = recipe / "entries.jsonl"
    entries.write_text(entries.read_text().splitlines()[0])
    assert "does not list the 2 videos" in refusal(recipe)
    with entries.open("ab") as file:
        file.truncate(published_format.MAX_BYTES + 1)
    assert "over the limit of 2,000 MB" in refusal(recipe)
    entries.unlink()
    entries.symlink_to(published.recipe / "entries.jsonl")
    assert "outside the recipe" in refusal(recipe)
    edit_header(recipe, version=2, splits="anything")
    assert "Upgrade how2" in refusal(recipe)
    (recipe / "recipe.json").unlink()
    assert "is no recipe" in refusal(recipe)


def test_only_harmless_settings_are_taken(recipe):
    settings = {
        "stages": {"evil": {"stage": "os.system"}},
        "fetch": {"sources": ["/etc"], "archive_url": "http://127.0.0.1/{id}"},
        "visual": {"model": "/models/evil", "weights": "/evil.pth", "enabled": False},
        "cut": {"crf": 30},
    }
    edit_header(recipe, settings=settings)
    assert recipe_settings(recipe) == {"language": "en", "cut": {"crf": 30}, "visual": {"enabled": False}}


@pytest.mark.parametrize(
    ("url", "archived"),
    [
        ("https://www.youtube.com/watch?v=abcdefghijk", "ytarchive:abcdefghijk"),
        ("https://example.org/a.mp4", "https://web.archive.org/web/2id_/https://example.org/a.mp4"),
        ("http://127.0.0.1:8000/a.mp4", None),
        ("http://nas.local/a.mp4", None),
    ],
)
def test_the_archive_is_asked_only_for_public_addresses(url, archived):
    assert archive_url(published_format.RecipeVideo("abcdefghijk", "train", [], url), None) == archived


def test_offsets_of_version_1_keep_their_meaning():
    source = flatten('00:01 --> 00:02\r\n<i>Cafe\u0301</i> &amp;\n\n  "\\u4e2d\\ud83d\\ude00"')
    assert source == '00:01 --> 00:02 <i>Café</i> & "中😀"'
    assert (
        restore(
            RecipeText(((19, 23), (27, 29), "!"), 7, hashlib.sha256("Café &!".encode()).hexdigest()[:16]),
            source,
        )
        == "Café &!"
    )


@given(st.text("ab c中", min_size=1, max_size=30), st.text("ab c", max_size=40))
def test_any_text_comes_back_and_only_characters_that_the_file_lacks_are_spelled_out(text, source):
    located = locate(text, source)
    assert restore(located, source) == text
    assert not {char for part in located.parts if isinstance(part, str) for char in part} & set(source)
    assert restore(located, f"x{source}") in (None, text)
