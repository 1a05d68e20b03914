"""Measure how well sentences are paired with real translators' subtitles, with and without the model.

    python -m scripts.benchmark_translations DATA [--half tuning]

DATA holds lessons/. translation_labels.tsv has, for each lesson and track, the span of each English sentence
and of its translation, or `-` where it has none of its own. A span counts the letters and digits of a file's
cues. A language model made the labels by reading the tracks, without seeing any pairs. The constants of
processing/translation/ were chosen on every other lesson, the `tuning` half, and the default is the rest.
"""

import argparse
import csv
from collections import defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from how2.common.console import table
from how2.processing.text.cues import Cue
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.processing.translation.encoder import DEFAULT_MODEL, load_encoder
from how2.processing.translation.pairing import pair_sentences
from how2.processing.translation.phrases import split_phrases
from how2.records import Sentence
from how2.stages.segment import SegmentSettings

LABELS = Path(__file__).with_name("translation_labels.tsv")
MIN_CONFIDENCE = SegmentSettings().min_pair_confidence
BINS = (0, 0.5, 0.8, 0.9, 0.97, 1.001)


class Track(NamedTuple):
    lesson: str
    language: str
    sentences: list[Sentence]
    cues: list[Cue]
    # The letters of each sentence's translation, or None.
    truth: list[str | None]


def letters(text):
    return "".join(filter(str.isalnum, text))


def labelled_tracks(folder, half):
    with LABELS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    lessons = sorted({row["lesson"] for row in rows})[half == "test" :: 2]
    for row in (row for row in rows if row["lesson"] in lessons):
        lesson, code = row["lesson"], row["track"]
        english, cues = (read_subtitles(folder / f"{lesson}.{each}.vtt", each).cues for each in ("en", code))
        text = letters("".join(cue.text for cue in cues))
        labels = dict(zip(row["sentences"].split(), row["translations"].split(), strict=True))
        sentences = split_sentences(english)
        edges = np.cumsum([0, *(len(letters(each.text)) for each in sentences)])
        spans = [labels[f"{first}-{end}"] for first, end in pairwise(edges)]
        truth = [None if span == "-" else text[slice(*map(int, span.split("-")))] for span in spans]
        yield Track(lesson, code[:2], sentences, cues, truth)


@cache
def encode(texts):
    return load_encoder(DEFAULT_MODEL)(texts)


def outcomes(track, encode):
    """Return a row per sentence: its pair's confidence, whether that is exact, and its number of words."""
    pairs = pair_sentences(track.sentences, split_phrases(track.cues, track.language), encode)
    return [
        (pair.confidence if pair else 0, bool(pair) and letters(pair.text) == truth, len(each.text.split()))
        for each, pair, truth in zip(track.sentences, pairs, track.truth, strict=True)
    ]


def by_overlap(track):
    """Return the same rows for the peer, which gives each cue to the sentence that it overlaps most."""
    texts = [""] * len(track.sentences)
    for cue in track.cues:
        overlaps = [min(each.end, cue.end) - max(each.start, cue.start) for each in track.sentences]
        texts[np.argmax(overlaps)] += letters(cue.text)
    return [
        (bool(text), text == truth, len(each.text.split()))
        for each, text, truth in zip(track.sentences, texts, track.truth, strict=True)
    ]


def shares(rows):
    """Return the shares of kept pairs that are exact, and of the sentences and the words that are paired."""
    confidence, is_exact, words = np.array(rows).T
    kept = confidence >= MIN_CONFIDENCE
    return is_exact[kept].mean(), kept.mean(), words[kept].sum() / words.sum()


def wrong_tracks(track, tracks):
    """Return the lesson with the cues of the one most alike in words, and of the nearest in length."""

    def words(each):
        return {word.lower() for sentence in each.sentences for word in sentence.text.split()}

    others = [each for each in tracks if each.lesson != track.lesson and each.language == track.language]
    alike = max(others, key=lambda each: len(words(each) & words(track)) / len(words(each) | words(track)))
    others.remove(alike)
    as_long = min(others, key=lambda each: abs(each.cues[-1].end - track.cues[-1].end))
    return [track._replace(cues=each.cues) for each in (alike, as_long)]


def print_shares(tracks, outcomes):
    found = defaultdict(list)
    for track, rows in zip(tracks, outcomes, strict=True):
        found[track.language] += rows
        found["all"] += rows
    rows = [(code, len(each), *(f"{share:.1%}" for share in shares(each))) for code, each in found.items()]
    print(table([("", "sentences", "exact", "sentences paired", "words paired"), *sorted(rows)], "<>>>>"))


def report(tracks, everything, encode):
    found = [outcomes(track, encode) for track in tracks]
    refused = sum(not any(row[0] for row in rows) for rows in found)
    print_shares(tracks, found)
    confidence, is_exact, _ = np.concatenate(found).T
    for low, high in pairwise(BINS):
        if (inside := (confidence > 0) & (confidence >= low) & (confidence < high)).any():
            mean, exact = confidence[inside].mean(), is_exact[inside].mean()
            print(f"Confidence from {low}: {inside.sum()} pairs, mean {mean:.1%}, {exact:.1%} exact.")
    wrong = [each for track in tracks for each in wrong_tracks(track, everything)]
    accepted = sum(any(row[0] for row in outcomes(each, encode)) for each in wrong)
    print(f"Right tracks refused: {refused} of {len(tracks)}. Wrong ones paired: {accepted} of {len(wrong)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["tuning", "test"], default="test")
    arguments = parser.parse_args()
    halves = {half: list(labelled_tracks(arguments.data / "lessons", half)) for half in ("tuning", "test")}
    tracks = halves[arguments.half]
    for title, model in (("With the model", encode), ("Without it", None)):
        print(title)
        report(tracks, halves["tuning"] + halves["test"], model)
    print("By overlap")
    print_shares(tracks, map(by_overlap, tracks))


if __name__ == "__main__":
    main()
