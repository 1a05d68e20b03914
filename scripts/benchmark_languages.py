"""Accuracy and CPU time of the default aligner in languages other than English.

usage: python scripts/benchmark_languages.py [--data ../shared] [--repeats 3]

It prints each target with its figure, and exits with 1 if one is missed. A sentence is kept if it scores 0.5.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from alignment_talks import CONDITIONS, print_accuracy, read_talk, read_truth, scorer, timed_words
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from how2.processing.alignment.gmm.aligner import GmmAligner
from how2.processing.alignment.multilingual.pronouncer import EspeakPronouncer
from how2.processing.alignment.result import AlignerOptions
from how2.processing.media.audio import read_audio
from how2.processing.text.transcripts import read_transcript
from how2.records import Sentence, to_seconds

FLEURS = {"de": "German", "es": "Spanish", "fr": "French"}
MIN_SCORE = 0.5
# Seconds by which a sentence may stick out of its own recording, or out of the tutorial's very rough cues.
CLIP_SLACK, CUE_SLACK = 0.15, 8.0
SHUFFLES = 3


class Talk(NamedTuple):
    language: str
    samples: np.ndarray
    sentences: list[Sentence]
    # The seconds between which each sentence must lie.
    places: list[tuple[float, float]]


def untimed(text):
    return Sentence(id="", video_id="", text=text)


def clips(data, language):
    """Each FLEURS sentence as a recording of its own."""
    return [
        Talk(language, samples, [untimed(text)], [(0, to_seconds(len(samples)))])
        for media in sorted(data.glob(f"data/languages/{language}/fleurs-*.ogg"))
        for samples, text in [(read_audio(media), media.with_suffix(".txt").read_text("utf-8").strip())]
    ]


def joined(talks):
    edges = np.cumsum([0, *(to_seconds(len(talk.samples)) for talk in talks)])
    return Talk(
        talks[0].language,
        np.concatenate([talk.samples for talk in talks]),
        [talk.sentences[0] for talk in talks],
        list(zip(edges[:-1] - CLIP_SLACK, edges[1:] + CLIP_SLACK, strict=True)),
    )


def tutorial(data, language):
    media = data / "data" / "languages" / language / "basic-commands.mp3"
    samples, sentences = read_talk(media, language=language)
    return Talk(
        language, samples, sentences, [(each.start - CUE_SLACK, each.end + CUE_SLACK) for each in sentences]
    )


def snowboarder(data):
    """A German recording of several sentences, whose times nobody has marked."""
    samples = read_audio(data / "data" / "transcripts" / "snowboarder.mp3")
    sentences = read_transcript(data / "data" / "transcripts" / "snowboarder.de.txt", language="de")
    return Talk("de", samples, sentences, [(0, to_seconds(len(samples)))] * len(sentences))


def shuffled(talk, seed):
    """The talk with each sentence's words in a random order."""
    random = np.random.default_rng(seed)
    return talk._replace(
        sentences=[
            replace(each, text=" ".join(random.permutation(each.text.split()))) for each in talk.sentences
        ]
    )


def load(language, espeak_alone=False):
    pronouncer = EspeakPronouncer("en-US", loanwords=False) if espeak_alone else None
    return GmmAligner(AlignerOptions(language=language), pronouncer=pronouncer)


def judge(aligner, talks):
    """Return each sentence's score, and whether it lies in its place."""
    rows = [
        (found.score, found.start is not None and earliest <= found.start and found.end <= latest)
        for talk in talks
        for found, (earliest, latest) in zip(
            aligner.align([talk.samples], talk.sentences).sentences, talk.places, strict=True
        )
    ]
    return np.array(rows).T


def measure_sentences(data):
    """Print a row for each set of recordings, and yield (target, figure, whether it is met)."""
    sets = {f"{name}, joined": ([joined(clips(data, code))], 0.95) for code, name in FLEURS.items()}
    sets |= {f"{name}, one by one": (clips(data, code), None) for code, name in FLEURS.items()}
    sets |= {
        "German transcript": ([snowboarder(data)], None),
        "Hindi tutorial": ([tutorial(data, "hi")], 0.8),
    }
    print("| Speech | Sentences | Kept and in place | Median score | Shuffled: kept | Median score |")
    print("| --- | --- | --- | --- | --- | --- |")
    all_wrong = []
    for name, (talks, target) in sets.items():
        aligner = load(talks[0].language)
        scores, placed = judge(aligner, talks)
        wrong, _ = judge(aligner, [shuffled(talk, seed) for talk in talks for seed in range(SHUFFLES)])
        right = np.mean((scores >= MIN_SCORE) * placed)
        all_wrong += [*wrong]
        print(
            f"| {name} | {len(scores)} | {right:.0%} | {np.median(scores):.2f} "
            f"| {np.mean(wrong >= MIN_SCORE):.1%} | {np.median(wrong):.2f} |"
        )
        if target:
            yield f"{name}: at least {target:.0%} kept and in place", f"{right:.0%}", right >= target
    kept = np.mean(np.array(all_wrong) >= MIN_SCORE)
    yield "At most 2% kept when the words are shuffled", f"{kept:.1%} of {len(all_wrong)}", kept <= 0.02


def measure_word_times(data):
    aligner, found = load("en", espeak_alone=True), {condition: {} for condition in CONDITIONS}
    for condition, words in found.items():
        for media in sorted(data.glob(f"data/talks/{condition}/*.m4a")):
            samples, sentences = read_talk(media)
            words[media.stem] = timed_words(aligner.align([samples], sentences))
    print()
    print_accuracy(data, {"English through eSpeak alone": found})
    error = scorer(data)(read_truth(data, "clean"), found["clean"])["mean_ms"]
    yield "Word times within 25 ms through eSpeak alone", f"{error} ms", error <= 25


def speed(talks, repeats):
    """Return seconds of audio per CPU second, on audio in memory and with no word yet looked up."""
    seconds = 0
    for language, media in talks:
        costs = []
        for _ in range(repeats):
            aligner, started = load(language), time.process_time()
            for each in media:
                aligner.align([each.samples], each.sentences)
            costs.append(time.process_time() - started)
        seconds += np.median(costs)
    return sum(to_seconds(len(each.samples)) for _, media in talks for each in media) / seconds


def measure_speed(data, repeats):
    def recordings(fleurs, lesson):
        return [*((code, [joined(clips(data, code))]) for code in fleurs), (lesson, [tutorial(data, lesson)])]

    english, others = speed(recordings(["en"] * 3, "en"), repeats), speed(recordings(FLEURS, "hi"), repeats)
    print(f"\nTimes real time: {english:.0f} in English, {others:.0f} in the other languages.")
    yield "At least half the English aligner's speed", f"{others / english:.2f}", others >= english / 2


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; 0 leaves the speed out")
    options = parser.parse_args()
    if not (options.data / "data" / "languages").is_dir():
        parser.error(f"{options.data} has no data/languages")
    with threadpool_limits(1):
        targets = [*measure_sentences(options.data), *measure_word_times(options.data)]
        targets += measure_speed(options.data, options.repeats) if options.repeats else []
    print("\n| Target | Measured | Met |\n| --- | --- | --- |")
    for target, figure, met in targets:
        print(f"| {target} | {figure} | {'yes' if met else 'NO'} |")
    sys.exit(not all(met for *_, met in targets))


if __name__ == "__main__":
    main()
