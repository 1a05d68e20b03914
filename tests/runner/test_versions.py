"""A stage whose output changes must get a new version, or work folders would mix old and new results."""

import json
import re

import pytest

from tests.recognition.conftest import tiny  # noqa: F401
from tests.runner.outputs import PER_VIDEO, RECORD, build, differences, versions

RECORDED = json.loads(RECORD.read_text("utf-8"))


@pytest.mark.slow
def test_no_stage_gives_another_output_under_the_same_version(tiny, tmp_path):  # noqa: F811
    found = build(tmp_path, tiny)
    for stage in PER_VIDEO:
        assert RECORDED[stage.name]["versions"] == versions(stage), "Run `python -m tests.runner.outputs`."
        changed = differences(stage.name, RECORDED[stage.name]["output"], found[stage.name])
        assert not changed, f"Raise the version of {stage.name}, and run `python -m tests.runner.outputs`."


@pytest.mark.parametrize(
    ("name", "times", "word"),
    [
        ("align", r".*/start", "/0/words/0/text"),
        ("transcribe", r"/0/passages/0/\d+/[12]", "/0/passages/0/0/0"),
    ],
)
def test_a_changed_word_and_a_small_shift_of_all_times_are_noticed(name, times, word):
    recorded = RECORDED[name]["output"]
    shifted = [(key, value + 0.01) for key, value in recorded.items() if re.fullmatch(times, key)]
    assert differences(name, recorded, recorded | dict(shifted))
    assert differences(name, recorded, recorded | {word: "Another"})
    assert not differences(name, recorded, recorded | dict(shifted[:1]))
