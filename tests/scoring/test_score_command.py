import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from how2.cli import main


def score(metric, reference, hypothesis, *options):
    return CliRunner().invoke(
        main, ["score", metric, "--ref", str(reference), "--hyp", str(hypothesis), *options]
    )


@pytest.fixture
def files(tmp_path):
    (tmp_path / "ref").write_text("v_0 Tie the knot.\nv_1 Pull!\n")
    (tmp_path / "hyp").write_text("pull (v_1)\ntie a knot (v_0)\n")
    return tmp_path / "ref", tmp_path / "hyp"


def test_normalising_forgives_case_and_punctuation(files):
    strict = score("wer", *files)
    assert strict.stdout.startswith("WER 100.0 (95% interval")
    assert "--normalise" in strict.stderr
    assert json.loads(score("wer", *files, "--normalise", "--json").stdout)["score"] == 25


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        (
            "Işık açıldığında İstanbul'da herkes kahvaltısını yapıyordu.",
            "ışık açıldığında istanbul'da herkes kahvaltısını yapıyordu",
        ),
        (
            "I think that I saw Diyarbakır when I was travelling by train.",
            "i think that i saw diyarbakır when i was travelling by train",
        ),
    ],
)
def test_a_file_is_normalised_by_its_own_language(files, reference, hypothesis):
    for path, text in zip(files, (reference, hypothesis), strict=True):
        path.write_text(text, "utf-8")
    assert score("wer", *files, "--normalise").stdout.startswith("WER 0.0 ")


def test_a_missing_file_is_named(files):
    result = score("bleu", files[0], "absent.txt")
    assert result.exit_code == 1
    assert "absent.txt" in result.stderr


@pytest.mark.slow
def test_scoring_imports_no_torch(files):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "how2",
        "score",
        "bleu",
        "--ref",
        files[0],
        "--hyp",
        files[1],
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "tok:13a" in result.stdout
    assert " torch" not in result.stderr


def test_the_official_asr_example(shared, tmp_path):
    release = shared / "data/how2-release"
    reference, hypothesis = sorted((release / "eval/asr").iterdir())
    result = json.loads(score("wer", reference, hypothesis, "--json").stdout)
    assert (round(result["score"], 1), result["errors"], result["words"]) == (18.4, 7531, 40901)

    real_ids = (release / "reproduce/300h/data/dev5/id").read_text().split()
    texts = dict(line.rstrip(")").rpartition("-")[::-2] for line in reference.read_text().splitlines())
    lines = (f"{key} {texts[key.replace('-', '_')].rpartition('(')[0]}\n" for key in real_ids)
    (tmp_path / "text").write_text("".join(lines))
    assert (
        json.loads(score("wer", tmp_path / "text", hypothesis, "--json").stdout)["score"] == result["score"]
    )


def test_the_official_summary_example(shared):
    hypothesis, reference = sorted((shared / "data/how2-release/eval/summarization").iterdir())
    assert score("rouge-l", reference, hypothesis).stdout.startswith("ROUGE-L 31.2 ")
