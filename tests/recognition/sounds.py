"""Speech from the bundled sample, and sounds that are not speech, as 16 kHz int16 samples."""

from functools import cache

import jiwer
import numpy as np

from how2.processing.media.audio import read_audio
from how2.processing.media.wav import write_wav
from how2.processing.recognition.machine_text import machine_sentences
from how2.processing.text.normalise import normalise
from how2.records import SAMPLE_RATE, to_samples
from tests.videos import SAMPLE

# What is said in boil-an-egg, with times that lie in the pauses around it.
FIRST = "Today I'm going to show you how to boil an egg.", 1.3, 4.8
SECOND = "Fill a small pot with water and bring it to a boil.", 4.8, 9.2
THIRD = "Lower the egg into the water with a spoon, so that the shell doesn't crack.", 9.2, 14.0


@cache
def lesson(name="boil-an-egg"):
    return read_audio(SAMPLE / f"{name}.mp4")


def speech(first, last=None):
    """Return the lesson's audio from one of the sentences above to another."""
    return lesson()[to_samples(first[1]) : to_samples((last or first)[2])]


def silence(seconds):
    return np.zeros(to_samples(seconds), np.int16)


def noise(seconds):
    return np.random.default_rng(0).normal(0, 1000, to_samples(seconds)).astype(np.int16)


def music(seconds):
    """Return plucked chords, two to a second."""
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    roots = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 5, 7, 9], 2 * seconds) / 12)
    partials = np.array([1, 1.25, 1.5, 2, 2.5, 3])[:, np.newaxis]
    chords = [np.sin(2 * np.pi * root * partials * time).sum(axis=0) * np.exp(-4 * time) for root in roots]
    return (2500 * np.concatenate(chords)).astype(np.int16)


def recording(folder, *parts, name="talk"):
    write_wav(folder / f"{name}.wav", np.concatenate(parts))
    return folder / f"{name}.wav"


def heard(transcriber, media, **options):
    return machine_sentences(transcriber.transcribe(media).passages[0], **options)


def error_rate(sentences, *said):
    """Return the word error rate of sentences against some of those above."""
    reference, found = " ".join(each[0] for each in said), " ".join(each.text for each in sentences)
    return jiwer.wer(normalise(reference, language="en"), normalise(found, language="en"))
