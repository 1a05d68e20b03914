"""The command on real speech. The edge network knows these speakers, so this only guards what is there."""

import json
import runpy

import pytest

from tests.commands import how2, rows


def align(source, workdir):
    how2("fetch", source, "-w", workdir, "-j", 1)
    how2("segment", "-w", workdir, "-j", 1)
    how2("align", "-w", workdir, "-j", 1)
    return workdir / "manifests" / "alignments.jsonl"


def measure(shared, condition, manifest):
    tool = runpy.run_path(str(shared / "tools" / "score_alignment.py"))
    truth = json.loads((shared / "data" / "talks" / f"{condition}.truth.json").read_text())
    return tool["score"](truth, tool["kept_words"](manifest))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "mean_ms", "kept"),
    [("clean", 13, 0.98), ("shifted", 13, 0.98), ("noisy", 19, 0.95), ("loose", 16, 0.95)],
)
def test_words_are_where_the_transcribers_put_them(shared, tmp_path, condition, mean_ms, kept):
    figures = measure(shared, condition, align(shared / "data" / "talks" / condition, tmp_path))
    assert figures["mean_ms"] <= mean_ms
    assert figures["kept"] >= kept
    assert not figures["unspoken_kept"]


@pytest.mark.slow
def test_nothing_is_kept_of_another_talks_subtitles(shared, tmp_path):
    align(shared / "data" / "talks" / "mismatch", tmp_path)
    assert [row["reason"] for row in rows(tmp_path, "failures")] == ["not_aligned"] * 8
    assert max(row["score"] for row in rows(tmp_path, "alignments")) < 0.3


@pytest.mark.slow
def test_most_words_of_real_videos_are_kept_and_a_rerun_is_identical(shared, tmp_path):
    first, second = (align(shared / "data" / "videos", tmp_path / name) for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()
    sentences = rows(tmp_path / "first", "alignments")
    for video in ("easy-checks", "keyboard", "caption-demo", "manifesto"):
        kept = [row["keep"] for row in sentences if row["video_id"] == video for _ in row["words"]]
        assert sum(kept) >= 0.9 * len(kept) > 0
