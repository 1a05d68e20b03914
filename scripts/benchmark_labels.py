"""Plant known faults in the talks, and measure how well labels and word times survive them.

usage: python scripts/benchmark_labels.py [--data ../shared] [--music FILE]... [--rounds 3]
       [--seed 0] [--cross-validate]

Half of each talk's sentences get a run of unspoken words at one edge. Each talk is aligned as it is, under
real music at 5 dB, through a telephone band, and with repeated words in that band. It is also aligned with
another talk's text. Without --music, the music is that between the lines of the Sintel trailer.

--cross-validate aligns each speaker with a word-edge network that was fitted on the others. It needs torch.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from alignment_talks import read_truth, telephone, under_music

from how2.processing.alignment.gmm.aligner import GmmAligner
from how2.processing.alignment.result import AlignerOptions
from how2.processing.media.audio import read_audio
from how2.records import Sentence, to_samples, to_seconds

MUSIC_DECIBELS = 5
# Seconds of the Sintel trailer in which nobody speaks.
SINTEL_MUSIC = [(1, 11.5), (21.5, 36), (44.5, 50)]
OPENINGS = [
    "Narrator:", "Maria Lopez:", "man off screen", "Laughter", "upbeat music", "Chapter three,", "sighs",
    "Speaking French", "Teacher -", "door slams", "Previously on the show", "Tom:", "whispering", "Part two:",
]  # fmt: skip
ENDINGS = [
    "Applause", "laughs", "Subtitles by the community", "Captions by Jane Miller", "phone rings", "inaudible",
    "www.example.org", "crowd cheering", "music", "Translated by Paul Green", "all rights reserved", "coughs",
]  # fmt: skip
# Such sentences come in any subtitles, and are the likeliest to fit by chance.
SHORT = ["Thank you.", "Okay.", "Yes.", "All right.", "I see.", "Oh no.", "Come on.", "Here we go.", "Hello."]
PLANTED_SHARE, REPEATED_SHARE = 0.5, 0.04
# Seconds by which a cue may be off.
CUE_ERROR = 0.4
# A clip that lacks more seconds of its speech at an edge has lost a sound.
LOST_SOUND = 0.03


def with_repeats(samples, sentences, random):
    """Return the talk with some words said twice, as in conversation, and its words with their new times."""
    pieces, moved, position, shift = [], [], 0, 0.0
    for sentence in sentences:
        moved.append([])
        for number, word in enumerate(sentence):
            start, end = to_samples(word["start"]), to_samples(word["end"])
            repeated = bool(number) and random.random() < REPEATED_SHARE
            if repeated:
                pieces += [samples[position:end], samples[:1600]]
                position, shift = start, shift + to_seconds(end - start + 1600)
            # Either saying of a repeated word is right, so its times are not scored.
            times = {edge: np.nan if repeated else word[edge] + shift for edge in ("start", "end")}
            moved[-1].append(word | times)
    return np.concatenate([*pieces, samples[position:]]), moved


def conditions(samples, sentences, music, random):
    """Yield each condition's name, its samples and its true words."""
    yield "Clean", samples, sentences
    yield "Music at 5 dB", under_music(samples, music, MUSIC_DECIBELS, random), sentences
    yield "Telephone band", telephone(samples), sentences
    samples, sentences = with_repeats(samples, sentences, random)
    yield "Telephone band, repeats", telephone(samples), sentences


def cued(text, words, random):
    start, end = np.nanmin([each["start"] for each in words]), np.nanmax([each["end"] for each in words])
    start, end = np.array([start, end]) + random.uniform(-CUE_ERROR, CUE_ERROR, 2)
    return Sentence(id="", video_id="", text=text, start=max(start, 0), end=end)


def spoken_text(words):
    return " ".join(word["text"] for word in words).capitalize() + "."


def score_planted(aligner, samples, sentences, random, counts):
    """Align a talk with planted runs, and add to each list in `counts`."""
    given, runs = [], []
    for words in sentences:
        planted, opens = random.random() < PLANTED_SHARE, random.random() < 0.5
        before = random.choice(OPENINGS).split() if planted and opens else []
        after = random.choice(ENDINGS).split() if planted and not opens else []
        given.append(cued(" ".join([*before, spoken_text(words), *after]), words, random))
        runs.append((len(before), len(after)))
    aligned = aligner.align([samples], given).sentences
    for words, (before, after), found in zip(sentences, runs, aligned, strict=True):
        counts["kept"].append(kept := found.score >= 0.5)
        if not kept:
            continue
        label = range(len(found.words))[found.label]
        if before or after:
            counts["runs out"].append(label.start >= before and label.stop <= before + len(words))
        counts["cut short"].append(
            found.start - words[0]["start"] > LOST_SOUND or words[-1]["end"] - found.end > LOST_SOUND
        )
        for position, true in enumerate(words, before):
            counts["words out"].append(position not in label)
            if (word := found.words[position]).start is not None:
                counts["errors"] += abs(word.start - true["start"]), abs(word.end - true["end"])


def score_mismatch(aligner, samples, sentences, other, random, counts):
    """Align a talk with those of another's sentences that it lacks, and with some short ones."""
    own = set(map(spoken_text, sentences))
    texts = [text for text in map(spoken_text, other) if text not in own] + list(random.choice(SHORT, 2))
    given = [
        cued(text, words, random) for text, words in zip(random.permutation(texts), sentences, strict=False)
    ]
    counts["wrong kept"] += [each.score >= 0.5 for each in aligner.align([samples], given).sentences]


def measure(data, aligner_for, music, rounds, seed=0):
    """Return lists of outcomes by condition and kind. `aligner_for` gives the aligner of a speaker."""
    truth, counts = read_truth(data, "clean"), defaultdict(lambda: defaultdict(list))
    for number, (speaker, true) in enumerate(truth.items()):
        aligner, talk = aligner_for(speaker), read_audio(data / "data" / "talks" / "clean" / f"{speaker}.m4a")
        for turn in range(rounds):
            random = np.random.default_rng([seed, number, turn])
            other = list(truth.values())[(number + 1 + turn % (len(truth) - 1)) % len(truth)]
            for name, samples, sentences in conditions(
                talk, true, music[random.integers(len(music))], random
            ):
                score_planted(aligner, samples, sentences, random, counts[name])
                score_mismatch(aligner, samples, sentences, other, random, counts[name])
    return counts


def print_figures(counts):
    headings = {
        "runs out": "Planted runs out",
        "words out": "Spoken words out",
        "kept": "Good sentences kept",
        "wrong kept": "Wrong ones kept",
        "cut short": "Clips cut short",
    }
    print(f"| Talks | {' | '.join(headings.values())} | Error, ms |\n{'| --- ' * (len(headings) + 2)}|")
    for name, own in counts.items():
        shares = [f"{np.mean(own[kind]):.1%}" for kind in headings]
        print(f"| {name} | {' | '.join(shares)} | {1000 * np.nanmean(own['errors']):.1f} |")


def read_music(data, paths):
    """Return pieces of music as 16 kHz samples: these files, or else the Sintel trailer's."""
    if paths:
        return [read_audio(path) for path in paths]
    trailer = read_audio(data / "data" / "videos" / "sintel.mp3")
    return [np.concatenate([trailer[to_samples(start) : to_samples(end)] for start, end in SINTEL_MUSIC])]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--music", type=Path, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cross-validate", action="store_true")
    options = parser.parse_args()
    if not (options.data / "data" / "talks").is_dir():
        parser.error(f"{options.data} has no data/talks")
    shipped, aligners = GmmAligner(AlignerOptions()), {}
    if options.cross_validate:
        from fit_boundaries import held_out_aligners, print_talks

        print_talks(options.data, aligners := held_out_aligners(options.data))
        print()
    music = read_music(options.data, options.music)
    print_figures(
        measure(options.data, lambda name: aligners.get(name, shipped), music, options.rounds, options.seed)
    )


if __name__ == "__main__":
    main()
