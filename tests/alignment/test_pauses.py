"""A clip holds its speech and little else, whatever lies between the sentences."""

import json

import numpy as np
import pytest

import how2
from how2.processing.media.audio import read_audio
from how2.processing.media.wav import wav_writer
from tests.alignment.checks import RATE, clip, spans
from tests.alignment.synthesis import RATE as SYNTHESIS_RATE
from tests.alignment.synthesis import speak
from tests.commands import rows
from tests.runs import run_here


def hiss(seconds, rate=RATE):
    """Return white noise at -55 dBFS."""
    return np.random.default_rng(0).normal(0, 10 ** (-55 / 20), round(seconds * rate))


def apart(pieces, seconds, rate=RATE):
    """Return the pieces with hiss around each, and their starts and ends."""
    gap = hiss(seconds, rate)
    ends = np.cumsum([len(gap) + len(each) for each in pieces])
    samples = np.concatenate([*(part for each in pieces for part in (gap, each)), gap])
    return samples, np.column_stack([ends - [*map(len, pieces)], ends]) / rate


@pytest.mark.parametrize("cued", [False, True])
@pytest.mark.parametrize("seconds", [30, pytest.param(150, marks=pytest.mark.slow)])
def test_english_sentences_stay_out_of_long_gaps(talk, seconds, cued):
    samples, true = apart([clip(talk, *row.span) / 2**15 for row in talk.rows[:3]], seconds)
    texts = [(text, *span) if cued else text for text, span in zip(talk.texts, true, strict=False)]
    found = how2.align(samples, texts).sentences
    assert spans(found) == pytest.approx(true, abs=0.1)
    assert min(each.score for each in found) > 0.5


@pytest.mark.slow
def test_foreign_sentences_stay_out_of_long_gaps_and_hiss_says_nothing():
    texts = ["Hoy vamos a preparar una sopa de verduras.", "Primero lavamos bien las zanahorias."]
    speech, times = speak("es", texts)
    pieces = [speech[slice(*np.round(span * SYNTHESIS_RATE).astype(int))] for span in times]
    samples, true = apart(pieces, 40, SYNTHESIS_RATE)
    cues = [*zip(texts, *true.T, strict=True), ("Ya se ha hecho.", 100, 102)]
    *found, unspoken = how2.align(samples, cues, SYNTHESIS_RATE, language="es").sentences
    assert spans(found) == pytest.approx(true, abs=0.12)
    assert min(each.score for each in found) > 0.5 > unspoken.score


def test_a_sentence_with_a_long_pause_inside_is_not_kept(talk, tmp_path):
    cut_at, folder = talk.rows[0].word_span[0], tmp_path / "videos"
    samples = np.concatenate([clip(talk, 0, cut_at), 2**15 * hiss(7), clip(talk, cut_at, 9)])
    folder.mkdir()
    with (folder / "talk.wav").open("wb") as file, wav_writer(file) as writer:
        writer.writeframes(samples.astype(np.int16).tobytes())
    (folder / "talk.txt").write_text(" ".join(talk.texts[:2]), "utf-8")
    assert run_here(tmp_path / "work", fetch={"sources": [str(folder)]}) == talk.texts[1:2]
    assert rows(tmp_path / "work", "alignments")[0]["reason"] == "long_pause"


def test_a_clip_is_left_longer_where_noise_can_hide_its_last_sound(talk):
    samples = np.append(clip(talk, 0, 5.5) / 2**15, hiss(1))
    noise = np.random.default_rng(0).normal(0, samples.std() / 3, len(samples))
    quiet, noisy = (how2.align(each, talk.texts[0]).sentences[0] for each in (samples, samples + noise))
    assert 0.05 <= quiet.end - quiet.words[-1].end < noisy.end - noisy.words[-1].end <= 0.211
    assert noisy.end > talk.rows[0].span[1] - 0.03


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "language", "needed"),
    [
        ("foreign-long-silence", "es", [0, 1]),
        ("clip-spans-pause", "en", [0, 1, 2, 3, 4]),
        ("code-switch-subtitles", "en", [0, 2, 4]),
    ],
)
def test_reported_sentences_are_kept_whole_within_their_cues(shared, case, language, needed):
    folder = shared / "data" / "reported"
    true = json.loads((folder / "expected.json").read_text("utf-8"))[case]["sentences"]
    cues = [(text, start, end) for start, end, text in true]
    found = how2.align(read_audio(folder / case / "talk.opus"), cues, language=language).sentences
    assert min(found[number].score for number in needed) >= 0.5
    for each, (start, end, _) in zip(found, true, strict=True):
        if each.score >= 0.5:
            assert each.words[each.label] == each.words
            assert start - 0.1 <= each.start < each.end <= end + 0.1
