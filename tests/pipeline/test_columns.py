"""A stage's columns reach the API and `--keep`."""

import json
import pickle
import shutil
import subprocess
import sys

import pytest

from how2 import Column, Corpus, How2Error
from how2.processing.dataset.condition import Condition
from how2.workdir.columns import with_unique_names
from tests.commands import how2, rows
from tests.runs import redone
from tests.videos import NAMES, contents, copy_sample, write_times

TYPES = {"seconds": float, "count": int, "who": str, "loud": bool, "box": list}
COLUMNS = {name: Column(name, kind) for name, kind in TYPES.items()}
ROWS = [
    dict(zip(TYPES, values, strict=True))
    for values in [(1.5, 3, "Sam", True, [1, 2]), (7.0, 0, "Ann Lee", False, None), (None,) * 5]
]


@pytest.mark.parametrize(
    ("text", "passing"),
    [
        ("seconds < 6 and count > 0", [0]),
        ("  1 < seconds <= 7\n", [0, 1]),
        ("count / 2 == 1.5", [0]),
        ("seconds / count > 100", [1]),
        ("abs(-seconds + 1) * 2 - 1 == 0", [0]),
        ("not loud", [1]),
        ("loud == true or who == 'Ann Lee'", [0, 1]),
        ("not seconds > 6", [0, 2]),
        ("seconds is None or seconds > 6", [1, 2]),
        ("box is not null", [0]),
        ('who != "Sam"', [1, 2]),
        ("who in ['Sam', 'Bo']", [0]),
        ("who not in ('Sam',)", [1, 2]),
        ("'Lee' in who", [1]),
        ("'.*' not in who", [0, 1, 2]),
        ("True", [0, 1, 2]),
    ],
)
def test_a_condition_means_what_it_says(text, passing):
    assert Condition(text, COLUMNS).passes(ROWS) == [number in passing for number in range(3)]


@pytest.mark.parametrize(
    "text",
    [
        *("secnds < 6", "who == Sam", "seconds <", "seconds = 6", "seconds < 6 AND loud", "seconds < 1,5"),
        *(
            "seconds",
            "who > 3",
            "seconds == '3'",
            "count in seconds",
            "seconds < 6 & loud",
            "9 ** 9 ** 9 > 0",
        ),
        *("open('x')", "who.upper() == 'A'", "__import__('os')", "[x for x in who]", "(lambda: True)()"),
        *("loud) or (True", "not " * 2_000 + "loud", "count < " + "9" * 30, "loud\0"),
        "-" * 9_000 + "count < 1",
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_condition_is_refused_with_the_columns_that_there_are(text):
    with pytest.raises(How2Error, match="The columns are: seconds, count, who, loud, box"):
        Condition(text, COLUMNS)


def test_a_users_field_never_takes_the_place_of_another_column():
    own = [Column(name, float, manifest="my-stage") for name in ("score", "words", "snr dB", "class", "5th")]
    named = with_unique_names([Column("score", float), *own])
    assert [each.name for each in named] == [
        *("score", "my_stage_score", "my_stage_words", "snr_dB", "my_stage_class", "my_stage_5th")
    ]
    assert named[3].value({"snr dB": 3}) == 3.0


@pytest.mark.slow
def test_keep_chooses_sentences_and_redoes_nothing(sample_workdir, tmp_path):
    work = shutil.copytree(sample_workdir, tmp_path / "work")
    how2("assemble", "-w", work)
    before = contents(work / "dataset"), write_times(work / "clips"), write_times(work / "features")
    table = Corpus(work)["train"].table()
    assert (table.end - table.start).tolist() == pytest.approx(table.duration.tolist())
    wanted = table.query("duration < 3 and score > 0.8").id.tolist()
    assert redone(work, "--keep", "duration < 3 and score > 0.8") == {} and 0 < len(wanted) < len(table)
    train = pickle.loads(pickle.dumps(Corpus(work)["train"]))
    assert [each.id for each in train] == wanted and train[0].columns["score"] == train[0].score
    for name in ("id", "segments", "feats.scp", "text"):
        lines = (work / "dataset/data/train" / name).read_text().splitlines()
        assert sorted(line.split()[0] for line in lines) == sorted(wanted)
    assert {name for row in rows(work, "splits") for name in row["filtered"]} >= set(table.id) - set(wanted)
    assert redone(work, "--forget", "keep") == {}
    assert (contents(work / "dataset"), write_times(work / "clips"), write_times(work / "features")) == before


def test_an_unknown_column_is_refused_before_any_work(tmp_path):
    said = how2("run", "--sample", "--keep", "lenght < 6", "-w", tmp_path / "work", status=1).stderr
    assert "`lenght`" in said and "duration, score" in said and not (tmp_path / "work").exists()


MEASURE = """
from typing import Annotated

from how2.common.settings import Option, Settings
from how2.stages.measure import Measure
from how2.workdir.columns import Column


class PaceSettings(Settings, frozen=True):
    enabled: Annotated[bool, Option("--words-per-second/--no-words-per-second")] = False


class Pace(Measure[PaceSettings]):
    name = "rate"
    settings_type = PaceSettings
    columns = (Column("rate", float, "words a second", "How fast it is spoken."),)

    def measure(self, examples, folder):
        return [{"id": each.id, "rate": len(each.words) / each.columns["duration"]} for each in examples]
"""
WITH_MEASURE = """
import sys, how2.cli, how2.stages
how2.stages.__path__.append(sys.argv.pop(1))
how2.stages.COMMANDS["extract-features"].stages.append("rate.Pace")
how2.cli.main()
"""


@pytest.mark.slow
def test_a_measure_is_one_file_and_one_line_in_the_list_of_stages(tmp_path):
    def command(*arguments):
        line = [sys.executable, "-c", WITH_MEASURE, tmp_path, "--debug", *arguments, "-w", tmp_path / "work"]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "rate.py").write_text(MEASURE)
    videos = copy_sample(tmp_path / "videos", NAMES[:1])
    command("run", videos, "--no-video", "--no-visual", "--words-per-second", "--keep", "rate > 3.4")
    rates = {row["id"]: row["rate"] for row in rows(tmp_path / "work", "rate")}
    fast = {name: rate for name, rate in rates.items() if rate > 3.4}
    assert 0 < len(fast) < len(rates)
    command("export", "nemo")
    exported = map(json.loads, (tmp_path / "work/exports/nemo/train_manifest.json").read_text().splitlines())
    assert {row["id"]: row["rate"] for row in exported} == fast
    assert "How fast it is spoken." in (tmp_path / "work/exports/nemo/README.md").read_text()
    command("report")
    assert any(b"How fast it is spoken." in path.read_bytes() for path in tmp_path.glob("work/report/**/*.*"))
