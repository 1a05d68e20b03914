"""The aligner on real speech. The edge network knows the talks' speakers, so those are only a guard."""

import json
import runpy

import numpy as np
import pytest

from how2 import align as align_samples
from how2.processing.media.audio import read_audio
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


@pytest.mark.slow
def test_a_late_cue_does_not_cut_off_the_start_of_a_word(shared, tmp_path):
    """YouTube's captions time this word at 7.8 s, when its "www" is over."""
    align(shared / "data" / "videos" / "manifesto.mp4", tmp_path)
    words = [word for row in rows(tmp_path, "alignments") for word in row["words"]]
    [start] = [word["start"] for word in words if word["text"].startswith("www.marxists.org")]
    assert start == pytest.approx(6.06, abs=0.1)


def kept_shares(clips):
    """Return the shares kept whole with their own texts, and kept with the text that is next in length."""
    clips = sorted(clips, key=lambda each: (each[2], len(each[1])))
    right, wrong = [], []
    for number, (path, text, language) in enumerate(clips):
        samples = read_audio(path)
        own, other = (
            align_samples(samples, each, language=language).sentences[0]
            for each in (text, clips[number ^ 1][1])
        )
        right.append(own.score >= 0.5 and own.words[own.label] == own.words)
        wrong.append(other.score >= 0.5 and clips[number ^ 1][1] != text)
    return np.mean(right), np.mean(wrong)


@pytest.mark.slow
def test_clips_in_languages_that_nothing_was_fitted_on(shared):
    clips = []
    for locale, language in {"as": "as", "eu": "eu", "tr": "tr", "zh-HK": "yue"}.items():
        folder = shared / "data" / "common-voice" / locale
        lines = (line.split("\t") for line in (folder / "sentences.tsv").read_text("utf-8").splitlines()[:20])
        clips += [(folder / name, text, language) for name, text in lines]
    right, wrong = kept_shares(clips)
    assert right >= 0.9 and wrong <= 0.04


@pytest.mark.slow
def test_labels_that_lack_a_phrase_in_a_language_that_nothing_was_fitted_on(shared):
    folder, kept = shared / "data" / "common-voice" / "it", []
    for name, text in (
        line.split("\t") for line in (folder / "sentences.tsv").read_text("utf-8").splitlines()
    ):
        if len(words := text.split()) >= 8:
            samples = read_audio(folder / name)
            for label in (words[:1] + words[5:], words[:2] + words[6:], words[:-5] + words[-1:]):
                kept.append(align_samples(samples, " ".join(label), language="it").sentences[0].score >= 0.5)
    assert len(kept) > 100 and np.mean(kept) <= 0.1


@pytest.mark.slow
def test_learners_that_nothing_was_fitted_on(shared):
    speakers = sorted((shared / "data" / "learners").iterdir())[1::6]
    paths = [path for speaker in speakers for path in sorted(speaker.glob("*.opus"))]
    right, wrong = kept_shares([(each, each.with_suffix(".txt").read_text("utf-8"), "en") for each in paths])
    assert right >= 0.85 and wrong <= 0.04


@pytest.mark.slow
def test_words_of_telephone_conversations_are_where_the_transcribers_put_them(shared):
    folder, errors = shared / "data" / "switchboard", []
    turns = list(json.loads((folder / "truth.json").read_text()).items())[::5]
    for name, words in turns:
        [found] = align_samples(
            read_audio(folder / f"{name}.flac"), " ".join(word[0] for word in words)
        ).sentences
        pairs = zip(found.words, words, strict=True) if found.score >= 0.5 else ()
        errors += [np.subtract((word.start, word.end), true[1:]) for word, true in pairs if word.end]
    assert len(errors) >= 0.96 * sum(len(words) for _, words in turns)
    assert np.abs(errors).mean() <= 0.023
