import json

import pytest
from click.testing import CliRunner

from how2.cli import main
from how2.common.files import write_lines
from how2.processing.sources.official.references import Dev5References
from how2.processing.sources.official.release import Release
from how2.records import Sentence
from how2.workdir.folder import Workdir
from tests.commands import how2
from tests.corpora import Line, Talk, build_corpus

KNOTS = [
    Line("Tie the knot.", translations={"pt": "Dê o nó na corda."}),
    Line("Machine words.", fields={"origin": "machine"}),
    Line("Marked bad.", excluded=True),
    Line("Pull!", translations={"de": "Zieh!"}),
]


@pytest.fixture
def root(tmp_path):
    videos = [
        Talk("knots", KNOTS, "test"),
        Talk("notes", ["No sound."], "test", media=False),
        Talk("x", ["Hi."]),
    ]
    return build_corpus(tmp_path, videos, clips=True).root


def score(root, metric, lines, *options, status=0):
    write_lines(root / "hyp", lines)
    arguments = ["score", metric, "-w", root, "--hyp", root / "hyp", "--json", *options]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return (json.loads(result.stdout) if status == 0 else None), result.stderr


@pytest.mark.parametrize(
    "lines",
    [
        ["knots_3 pull", "knots_0 tie a knot", "knots_1 wrong", "knots_2 wrong", "notes_0 wrong"],
        ["tie a knot (knots_0)", "pull (knots_3)"],
        ["tie a knot", "wrong", "pull", ""],
    ],
)
def test_only_held_sentences_with_a_persons_text_are_scored(root, lines):
    result, said = score(root, "wer", lines, "--split", "test", "--normalise")
    assert (result["errors"], result["words"], result["lines"]) == (1, 4, 2)
    assert "2 of 4 ids (1 with only machine text, 1 without sound)" in said


def test_a_missing_hypothesis_needs_partial(root):
    assert "knots_3" in score(root, "wer", ["knots_0 Tie the knot."], "--split", "test", status=1)[1]
    assert score(root, "wer", ["knots_0 Tie the knot."], "--split", "test", "--partial")[0]["score"] == 0


def test_translations_and_summaries_are_references_too(root):
    lines = ["knots_0 Dê o nó na corda."]
    assert "de, pt. Choose with --to" in score(root, "bleu", lines, "--split", "test", status=1)[1]
    assert score(root, "bleu", lines, "--split", "test", "--to", "pt")[0]["score"] == pytest.approx(100)
    write_lines(root / "dataset/sum_devtest/desc.tok.txt", ["knots tie a knot ."])
    assert score(root, "rouge-l", ["knots tie no rope ."], "--split", "test")[0]["score"] == pytest.approx(50)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "either --ref FILE or --split NAME"),
        (["--split", "val"], 1, "Its splits: test, train"),
        (["--split", "test"], 1, "has 1 line and no ids"),
    ],
)
def test_what_cannot_be_scored_is_refused(root, options, status, message):
    assert message in score(root, "wer", ["tie the knot"], *options, status=status)[1]


@pytest.mark.slow
def test_dev5_is_scored_on_the_public_references_without_any_english(shared, tmp_path):
    release = shared / "data/how2-release"
    how2("run", "-w", tmp_path, "--subset", "300h", "--split", "dev5", "--offline", "--from", release)
    published = next(release.glob("eval/asr/hyp.*")).read_text().splitlines()
    lines = [line[:1].upper() + line[1:] for line in published]

    result, _ = score(tmp_path, "wer", lines, "--split", "test")

    assert (round(result["score"], 1), result["lines"], result["resampled"]) == (18.4, 2305, "videos")


def test_the_references_are_downloaded_once_from_the_repositorys_root(shared, tmp_path, site):
    name = "eval/asr/dev5.filtered.en"
    workdir = Workdir(tmp_path)
    release = Release(tmp_path / "release", lambda _: [], f"{site.root}/repository/reproduce/300h", None)
    sentence = Sentence(id="-fZc293MpJk_0", video_id="-fZc293MpJk", text=None, fixed_times=True)
    site.serve(f"/repository/{name}", b"damaged (_fZc293MpJk-_fZc293MpJk_0)\n")
    Dev5References(workdir).obtain(release)
    assert Dev5References(workdir).of(sentence) is None

    site.serve(f"/repository/{name}", (shared / "data/how2-release" / name).read_bytes())
    for _ in range(2):
        Dev5References(workdir).obtain(release)

    assert Dev5References(workdir).of(sentence) == "hi"
    assert len(site.requests("/repository")) == 2
