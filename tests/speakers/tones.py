"""Corpora in which each person is a tone, and stand-ins for the networks that tell tones apart.

The speaker model cannot be shipped with the tests, so test_voices.py needs the shared data and all else
uses these.
"""

import io
from contextlib import redirect_stderr
from pathlib import Path
from zlib import crc32

import numpy as np

from how2 import Corpus
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.processing.features.fbank import fbank
from how2.processing.media.wav import write_wav
from how2.records import SAMPLE_RATE, to_samples
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from tests.corpora import Line, Talk, build_corpus, talks

HERTZ = dict(zip("abcdefgh", range(300, 3500, 400), strict=True))


def tone(person, samples):
    return 4000 * np.sin(2 * np.pi * HERTZ[person] * np.arange(samples) / SAMPLE_RATE)


class ToneNetworks:
    """A model whose name ends in letters, as `deaf-ab` does, takes those people for one."""

    embedding_file = Path(__file__)

    def __init__(self, model):
        self._model, self._confused = model, model.partition("deaf-")[2]
        self._people = {self._band(fbank(tone(each, 800).astype(np.float32), 80)): each for each in HERTZ}

    def activity(self, samples):
        spectra = abs(np.fft.rfft(samples[: len(samples) // 160 * 160].reshape(-1, 160)))
        active = spectra[:, [hertz // 100 for hertz in HERTZ.values()]] > 5
        return active[:, np.argsort(-active.sum(axis=0), kind="stable")[:3]]

    def embed(self, filter_banks):
        person = self._people[min(self._people, key=lambda band: abs(band - self._band(filter_banks)))]
        person = self._confused[0] if person in self._confused else person
        vector = np.random.default_rng(crc32(f"{self._model} {person}".encode())).normal(size=192)
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    def _band(self, filter_banks):
        return int(filter_banks.mean(axis=0).argmax())


def write_corpus(root, videos):
    """Write videos from sentences such as "a", "a=Ann" (labelled), "ab" (in turn) and "a+b" (at once)."""
    said = {name: [each.partition("=") for each in sentences] for name, sentences in videos.items()}
    made = []
    for name, sentences in said.items():
        texts = talks(1, len(sentences), 10, seed=crc32(name.encode()))[0].lines
        fields = [{"speaker": label or None} for _, _, label in sentences]
        made.append(Talk(name, [Line(a.text, fields=b) for a, b in zip(texts, fields, strict=True)]))
    workdir = build_corpus(root, made, assembled=False)
    for video in workdir.videos:
        samples = np.zeros(to_samples(video.duration))
        for row, (people, _, _) in zip(workdir.alignments.of(video.id), said[video.id], strict=True):
            clip, (in_turn, _, over) = (
                samples[to_samples(row.start) : to_samples(row.end)],
                people.partition("+"),
            )
            for person, part in zip(
                in_turn, np.split(clip, [2 * SAMPLE_RATE] * (len(in_turn) - 1)), strict=True
            ):
                part += tone(person, len(part)) if person in HERTZ else 0
            clip[:SAMPLE_RATE] += 5 * tone(over, SAMPLE_RATE) if over else 0
        write_wav(workdir.resolve(video.media), samples.astype(np.int16))
    return workdir.root


def diarize(work, forget=(), **sections):
    """Diarize and assemble in this process, and return what was said."""
    sections["diarize"] = {"enabled": True} | sections.get("diarize", {})
    with redirect_stderr(io.StringIO()) as said:
        arguments = Arguments(flags=sections, forget=forget)
        run(Workdir(work), "extract-features", arguments, Options(debug=True), ["diarize"])
        run(Workdir(work), "assemble", Arguments(), Options(debug=True))
    return said.getvalue()


def speakers(work):
    """Return each video's speakers, sentence by sentence."""
    found = {}
    for example in (each for split in Corpus(work).values() for each in split):
        found.setdefault(example.video_id, []).append(example.speaker)
    return found
