"""Fit the network that places word edges, or cross-validate it. Needs the neural extra.

usage: python scripts/fit_boundaries.py [--data ../shared] [--cross-validate]

DATA/data/timit holds a folder of .wav, .wrd and .phn files for each speaker. A speaker's utterances are
joined and aligned as they are, under noise, in a room and by telephone, and the network learns where the
transcribers put the edges of the phones and words. It is written into the package.

--cross-validate writes nothing. It aligns each speaker's talks with a network fitted on the other speakers.
"""

import argparse
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import torch
from alignment_phones import read_phones, read_spans, timit_speakers
from alignment_talks import CONDITIONS, print_accuracy, read_talk, telephone, timed_words
from scipy.signal import fftconvolve, lfilter

from how2.processing.alignment.aligners import TrimmedAudio
from how2.processing.alignment.gmm import boundaries
from how2.processing.alignment.gmm.aligner import GmmAligner
from how2.processing.alignment.gmm.boundaries import KINDS, SHIFTS, describe, word_frames
from how2.processing.alignment.gmm.frontend import FRAME_RATE, HOP
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.phones import PHONES
from how2.processing.alignment.result import AlignerOptions
from how2.processing.alignment.tokens import split_words
from how2.processing.media.wav import read_wav
from how2.records import SAMPLE_RATE, Sentence

HIDDEN = 32
EPOCHS = 8
BATCH = 128
DECAY = 0.3
# An edge inside a word teaches less than one between words.
INNER_WEIGHT = 0.4


def join(speaker, random):
    """Return a speaker's utterances joined, their words' frames, and their phones' starts and kinds."""
    pieces, sentences, words, phones = [], [], [], []
    for path in random.permutation(sorted(speaker.glob("*.wav"))):
        samples, offset = read_wav(path), sum(map(len, pieces)) / HOP
        own = read_spans(path.with_suffix(".wrd"))
        sentences.append(Sentence(id="", video_id="", text=" ".join(word for *_, word in own)))
        words += [(offset + start * FRAME_RATE, offset + end * FRAME_RATE, word) for start, end, word in own]
        phones += [
            (offset + start * FRAME_RATE, KINDS[PHONES.index(name)])
            for start, _, name in read_phones(path.with_suffix(".phn"))
        ]
        pieces += [samples, np.resize(samples[:1000], random.integers(SAMPLE_RATE))]
    return np.concatenate(pieces).astype(float), sentences, words, phones


def coloured_noise(samples, random):
    return lfilter([1], [1, -random.uniform(0, 0.98)], random.normal(size=len(samples)))


def chords(samples, random):
    time = np.arange(random.integers(4000, 16000)) / SAMPLE_RATE
    notes = 110 * 2 ** (random.integers(36, size=(len(samples) // len(time) + 1, 3, 1)) / 12)
    tones = sum(np.sin(2 * np.pi * overtone * notes * time) / overtone for overtone in range(1, 6))
    return (tones.sum(axis=1) * np.exp(-random.uniform(0, 4) * time)).ravel()[: len(samples)]


def under(*sources):
    def spoil(samples, random):
        noise = sum(each / each.std() for each in (source(samples, random) for source in sources))
        return samples + noise * samples.std() / noise.std() / 10 ** (random.uniform(4, 20) / 20)

    return spoil


def in_a_room(samples, random):
    echoes = random.normal(size=6000) * np.exp(-np.arange(6000) / random.uniform(400, 1200))
    return (
        samples
        + fftconvolve(samples, echoes * random.uniform(0.2, 0.6) / np.linalg.norm(echoes))[: len(samples)]
    )


def by_telephone(samples, random):
    return telephone(samples, random.uniform(100, 350), random.uniform(3200, 3800))


def as_it_is(samples, random):
    return samples


SPOILERS = [
    *[as_it_is] * 5,
    under(coloured_noise),
    under(chords),
    *[under(coloured_noise, chords)] * 4,
    in_a_room,
    *[by_telephone] * 2,
]


def true_edges(path, words, phones):
    """The HMM's frame, the true frame and the weight of each edge."""
    edges = []
    for token, first, end in zip(*word_frames(path), strict=True):
        start, stop, _ = words[token]
        edges += [(first, start, 1), (end, stop, 1)]
        found = first + np.flatnonzero(np.diff(path.progress[first:end] // STATES, prepend=-1))
        own = [phone for phone in phones if start <= phone[0] < stop]
        matcher = SequenceMatcher(None, KINDS[path.phones[found]].tolist(), [kind for _, kind in own])
        for a, b, size in matcher.get_matching_blocks():
            edges += [(found[a + k], own[b + k][0], INNER_WEIGHT) for k in range(1, size)]
    return np.array(edges).T


def examples(speaker, aligner):
    random = np.random.default_rng(list(speaker.name.encode()))
    for spoil in SPOILERS:
        samples, sentences, words, phones = join(speaker, random)
        samples = spoil(samples, random).clip(-32768, 32767).astype(np.int16)
        _, tokens = split_words(sentences, aligner.split, english=True)
        cepstra, *_, paths = aligner.decode(audio := TrimmedAudio([samples]), sentences, tokens)
        for path in paths:
            found, true, weights = true_edges(path, words, phones)
            yield (
                *describe(path, cepstra, found.astype(int)),
                true - path.start - found - audio.start * FRAME_RATE,
                weights,
            )


def fit(batches):
    kinds, measures, wanted, weights = (
        torch.tensor(np.concatenate(each)) for each in zip(*batches, strict=True)
    )
    targets = torch.softmax(-((torch.tensor(SHIFTS) - wanted[:, None]) ** 2), dim=1).float()
    weights = (weights * (wanted.abs() < SHIFTS[-1] + 3)).float()
    torch.manual_seed(0)
    count, width = KINDS.max() + 1, measures.shape[-1]
    shapes = {
        "measures": (width, HIDDEN),
        "before": (count, HIDDEN),
        "after": (count, HIDDEN),
        "output": (HIDDEN,),
    }
    net = {name: 0.2 * torch.randn(shape) for name, shape in shapes.items()}
    net |= {name: torch.zeros(count, width) for name in ("linear_before", "linear_after")}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in net.values()], weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 1e-2, total_steps=EPOCHS * -(-len(kinds) // BATCH)
    )
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(kinds)).split(BATCH):
            (before, after), inputs = kinds[batch].T, measures[batch]
            hidden = inputs @ net["measures"] + (net["before"][before] + net["after"][after])[:, None]
            linear = net["linear_before"][before] + net["linear_after"][after]
            logits = hidden.relu() @ net["output"] + (inputs * linear[:, None]).sum(dim=-1)
            losses = torch.nn.functional.cross_entropy(logits, targets[batch], reduction="none")
            optimiser.zero_grad()
            (losses * weights[batch]).mean().backward()
            optimiser.step()
            schedule.step()
    return {name: each.detach().numpy() for name, each in net.items()}


def examples_by_speaker(data):
    torch.set_num_threads(1)
    aligner = GmmAligner(AlignerOptions())
    return {speaker.name: list(examples(speaker, aligner)) for speaker in timit_speakers(data)}


def held_out_aligners(data):
    """Return for each speaker an aligner whose network was fitted on the other speakers."""
    by_speaker = examples_by_speaker(data)
    aligners = {speaker: GmmAligner(AlignerOptions()) for speaker in by_speaker}
    for speaker, aligner in aligners.items():
        aligner.network = fit(
            [batch for other, own in by_speaker.items() if other != speaker for batch in own]
        )
    return aligners


def print_talks(data, aligners):
    found = {condition: {} for condition in CONDITIONS}
    for speaker, aligner in aligners.items():
        for condition in CONDITIONS:
            samples, sentences = read_talk(data / "data" / "talks" / condition / f"{speaker}.m4a", rough=True)
            found[condition][speaker] = timed_words(aligner.align([samples], sentences))
    print_accuracy(data, {"gmm, speaker held out": found})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--cross-validate", action="store_true")
    options = parser.parse_args()
    if not timit_speakers(options.data):
        parser.error(f"{options.data} has no data/timit/<speaker>/*.phn")
    if options.cross_validate:
        print_talks(options.data, held_out_aligners(options.data))
    else:
        batches = [batch for own in examples_by_speaker(options.data).values() for batch in own]
        np.savez(boundaries.WEIGHTS, **fit(batches))


if __name__ == "__main__":
    main()
