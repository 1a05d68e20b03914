"""What the alignment scripts share: reading and spoiling the test talks, and scoring their word times."""

import json
import re
import runpy
import time
from functools import cache

import numpy as np
from scipy.signal import butter, resample_poly, sosfiltfilt

from how2.processing.media.audio import stream_audio
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.records import SAMPLE_RATE, Sentence

CONDITIONS = ["clean", "shifted", "noisy", "loose", "mismatch"]
SPHINX = {"lm": None, "bestpath": False, "beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60, "silprob": 0.1}


def subtitles_of(media):
    return next(path for path in media.parent.glob(f"{media.stem}.*") if path.suffix in (".vtt", ".srt"))


def read_talk(media, rough=False, language="en"):
    sentences = split_sentences(read_subtitles(subtitles_of(media)).cues, language=language)
    return np.concatenate(list(stream_audio(media, rough))), [
        Sentence(id="", video_id="", text=each.text, start=each.start, end=each.end) for each in sentences
    ]


def read_truth(data, condition):
    return json.loads((data / "data" / "talks" / f"{condition}.truth.json").read_text())


def as_samples(signal):
    return signal.round().clip(-32768, 32767).astype(np.int16)


def under_music(samples, music, decibels, random):
    """Return the samples mixed with music, from a random point on, whose mean power is `decibels` lower."""
    backing = np.resize(np.roll(music, -random.integers(len(music))), len(samples)).astype(float)
    return as_samples(samples + backing * samples.std() / backing.std() / 10 ** (decibels / 20))


def telephone(samples, low=300, high=3400):
    """Return the samples as a telephone line passes them: `low` to `high` Hz, at 8 kHz, in 8-bit mu-law."""
    band = sosfiltfilt(butter(4, [low, high], "bandpass", fs=SAMPLE_RATE, output="sos"), samples)
    narrow = resample_poly(band, 1, 2) / 32768
    levels = np.round(127 * np.log1p(255 * abs(narrow)) / np.log(256))
    return as_samples(32768 * resample_poly(np.sign(narrow) * (256 ** (levels / 127) - 1) / 255, 2, 1))


def timed_words(aligned):
    """Return an alignment's words as the scorer takes them."""
    return [
        {"text": word.text, "start": word.start, "end": word.end, "keep": sentence.score >= 0.5}
        for sentence in aligned.sentences
        for word in sentence.words
    ]


@cache
def pocketsphinx_decoder():
    from pocketsphinx import Decoder

    return Decoder(**SPHINX, loglevel="FATAL")


def pocketsphinx_words(samples, sentences):
    """Return pocketsphinx's words as the scorer takes them, and its CPU seconds."""
    decoder = pocketsphinx_decoder()
    text = re.findall("[a-z']+", " ".join(sentence.text for sentence in sentences).lower())
    started = time.process_time()
    decoder.set_align_text(" ".join(filter(decoder.lookup_word, text)))
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), full_utt=True)
    decoder.end_utt()
    seconds = time.process_time() - started
    words = [
        {
            "text": each.word.partition("(")[0],
            "start": each.start_frame / 100,
            "end": (each.end_frame + 1) / 100,
            "keep": True,
        }
        for each in decoder.seg() or []
        if each.word[0] not in "<[("
    ]
    return words, seconds


def scorer(data):
    return runpy.run_path(str(data / "tools" / "score_alignment.py"))["score"]


def print_accuracy(data, results):
    """`results` is by aligner, condition and talk: a list of {text, start, end, keep} for the words."""
    score = scorer(data)
    print("| Aligner | Talks | Mean error, ms | Within 50 ms | Kept | Unspoken kept |")
    print("| --- | --- | --- | --- | --- | --- |")
    for aligner, found in results.items():
        for condition in CONDITIONS:
            truth, talks = read_truth(data, condition), found[condition]
            figures = score({talk: truth[talk] for talk in talks}, talks)
            cells = [figures[name] for name in ("mean_ms", "within_50ms", "kept", "unspoken_kept")]
            row = [
                aligner,
                f"{len(talks)} {condition}",
                *("" if cell is None else str(cell) for cell in cells),
            ]
            print(f"| {' | '.join(row)} |")
