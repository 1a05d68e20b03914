"""Measure machine text against verbatim references: word errors, what the thresholds catch, time and memory.

usage: python scripts/benchmark_transcription.py [--model parakeet] [--saved FOLDER] [SET ...]

Each set's clips are joined into one talk, which is transcribed on one thread and then aligned. A set is
`switchboard`, `learners`, `fleurs-LANGUAGE` or a Common Voice locale. In `en+de+ja`, every second clip is in
one of the other languages. Constants were chosen on the sets that `--tuning` runs, and on no others.
"""

import argparse
import json
import re
import time
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
from rapidfuzz.distance import Levenshtein

from how2.common.console import table
from how2.common.files import read_text, write_bytes
from how2.processing.media.audio import read_audio
from how2.processing.media.wav import write_wav
from how2.processing.recognition.machine_text import (
    MIN_CONFIDENCE,
    MIN_SCORE,
    Transcription,
    machine_sentences,
)
from how2.records import to_samples, to_seconds

TUNING = ["de", "fr", "pl", "et", "sl", "switchboard", "learners"]
HELD_OUT = ["es", "it", "ru", "fi", "en", "lv", "mt"]
THRESHOLDS = [0, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9]
SHARE_KEPT = 0.85
PAUSE_SECONDS = 0.3


class Talk(NamedTuple):
    """Clips joined by pauses, with the words in the talk's language and the spans of the other clips."""

    language: str
    samples: np.ndarray
    reference: list[str]
    foreign: list[tuple[float, float]]


class Run(msgspec.Struct):
    """What the recogniser made of a talk, and what that cost once it was loaded."""

    transcription: Transcription
    cpu_seconds: float
    resident_bytes: int


class Scored(NamedTuple):
    """A recognised sentence with its errors, and the number of reference words that it stands for."""

    words: list[str]
    score: float
    confidence: float
    errors: int
    reference_words: int

    def is_kept(self, min_confidence=MIN_CONFIDENCE):
        return self.score >= MIN_SCORE and self.confidence >= min_confidence


def words_of(text):
    """Return the words in lower case. Every mark but an apostrophe parts words; numbers stay as written."""
    return re.findall(r"[^\W_]+(?:'[^\W_]+)*", text.lower().replace("’", "'"))


def clips_of(data, name, tuning):
    """Return a set's language and its (path, text) pairs. Tuning takes other calls and learners."""
    if name == "switchboard":
        turns = json.loads(read_text(data / name / "truth.json"))
        ids = sorted(each for each in turns if len(turns[each]) >= 5)
        ids = ids[: len(ids) // 2] if tuning else ids[len(ids) // 2 :]
        return "en", [
            (data / name / f"{id}.flac", " ".join(word for word, *_ in turns[id])) for id in ids[::4]
        ]
    if name == "learners":
        speakers = sorted((data / name).glob("*/"))[0 if tuning else 1 :: 2]
        language, paths = "en", [min(folder.glob("*.opus")) for folder in speakers]
    elif name.startswith("fleurs-"):
        language, paths = name[-2:], sorted(data.glob(f"languages/*/{name}-*.ogg"))
    else:
        folder = data / "common-voice" / name
        rows = (line.split("\t") for line in read_text(folder / "sentences.tsv").splitlines())
        return name, [(folder / file, text) for file, text in rows]
    return language, [(path, read_text(path.with_suffix(".txt"))) for path in paths]


def make_talk(data, name, count, tuning):
    """Return the first `count` clips of a set as one Talk."""
    (language, own), *others = (clips_of(data, each, tuning) for each in name.split("+"))
    parts, reference, foreign = [], [], []
    for number, (path, text) in enumerate(own[:count]):
        is_foreign = others and number % 2
        if is_foreign:
            path, text = others[number // 2 % len(others)][1][number][0], ""
        start, samples = to_seconds(sum(map(len, parts))), read_audio(path)
        foreign += [(start, start + to_seconds(len(samples)))] if is_foreign else []
        parts += [samples, np.zeros(to_samples(PAUSE_SECONDS), np.int16)]
        reference += words_of(text)
    return Talk(language, np.concatenate(parts), reference, foreign)


def recognise(model, talk, loaded):
    """Return the Run of a talk. `loaded` keeps the recogniser for the next."""
    from how2.processing.recognition.recogniser import Transcriber, load_recogniser

    key = None if model == "parakeet" else talk.language
    if key not in loaded:
        loaded.clear()
        loaded[key] = load_recogniser(model, talk.language, "cpu", threads=1)
    transcriber = Transcriber(loaded[key], talk.language)
    with TemporaryDirectory() as folder:
        write_wav(media := Path(folder, "talk.wav"), talk.samples)
        started = time.process_time()
        (passages,), foreign = transcriber.transcribe(media)
    row = Transcription(video_id="talk", model=model, passages=passages, foreign=foreign)
    return Run(row, time.process_time() - started, psutil.Process().memory_info().rss)


def score_sentences(talk, passages):
    """Return a talk's sentences as Scored. Words missed between two sentences count against the first."""
    from how2.processing.alignment.aligners import AlignerOptions, load_aligner

    sentences = machine_sentences(passages, language=talk.language)
    words = [words_of(each.text) for each in sentences]
    owners = [number for number, each in enumerate(words) for _ in each]
    errors, lengths = np.zeros(len(sentences), int), np.bincount(owners, minlength=len(sentences))
    for edit in Levenshtein.editops(talk.reference, [*chain(*words)]):
        owner = owners[max(edit.dest_pos - (edit.tag == "delete"), 0)]
        errors[owner] += 1
        lengths[owner] += (edit.tag == "delete") - (edit.tag == "insert")
    aligned = load_aligner(AlignerOptions(language=talk.language)).align([talk.samples], sentences).sentences
    scores, confidences = [each.score or 0 for each in aligned], [each.confidence for each in sentences]
    return list(map(Scored, words, scores, confidences, errors, lengths))


def accuracy(results, min_confidence=MIN_CONFIDENCE):
    """Return the share of words kept, their error rate, and the rate with the dropped ones as errors."""
    kept = [[each for each in scored if each.is_kept(min_confidence)] for _, scored in results]
    words, kept_words = (
        sum(len(talk.reference) for talk, _ in results),
        sum(each.reference_words for each in chain(*kept)),
    )
    counted = sum(
        Levenshtein.distance(talk.reference, [word for each in own for word in each.words])
        for (talk, _), own in zip(results, kept, strict=True)
    )
    shares = (
        kept_words / words,
        sum(each.errors for each in chain(*kept)) / max(kept_words, 1),
        counted / words,
    )
    return [f"{share:.1%}" for share in shares]


def print_sets(results):
    """Print each set's word errors before and after the default thresholds, and those of all together."""
    rows = [("set", "words", "WER", "words kept", "their WER", "WER with drops")]
    for name, group in [*((name, [each]) for name, each in results.items()), ("all", [*results.values()])]:
        words = sum(len(talk.reference) for talk, _ in group)
        errors = sum(each.errors for _, scored in group for each in scored)
        rows.append((name, words, f"{errors / words:.1%}", *accuracy(group)))
    print(table(rows, "<>>>>>"), end="\n\n")


def print_curve(results):
    """Print what each threshold on the confidence keeps. A misheard sentence has over a quarter wrong."""
    misheard = [each for _, scored in results for each in scored if 4 * each.errors > each.reference_words]
    rows = [
        (each, *accuracy(results, each), sum(not sentence.is_kept(each) for sentence in misheard))
        for each in THRESHOLDS
    ]
    heading = (
        "confidence",
        "words kept",
        "their WER",
        "WER with drops",
        f"of {len(misheard)} misheard, dropped",
    )
    print(table([heading, *rows], ">>>>>"))
    sentences = [each for _, scored in results for each in scored]
    rankings = {
        "by confidence": lambda each: -each.confidence,
        "by their true errors": lambda each: each.errors / max(each.reference_words, 1),
    }
    for name, key in rankings.items():
        errors, words = np.cumsum(
            [(each.errors, each.reference_words) for each in sorted(sentences, key=key)], 0
        ).T
        last = np.searchsorted(words, SHARE_KEPT * words[-1])
        print(f"WER of the best {SHARE_KEPT:.0%} of the words, {name}: {errors[last] / words[last]:.1%}")


def print_foreign(name, talk, found):
    """Print how many foreign clips were found, and how much of what was left out is not in one."""
    overlaps = np.array(
        [
            [max(min(each.end, end) - max(each.start, start), 0) for each in found]
            for start, end in talk.foreign
        ]
    ).reshape(len(talk.foreign), len(found))
    wrongly = sum(each.end - each.start for each in found) - overlaps.sum()
    hits = f"{overlaps.any(axis=1).sum()} of {len(talk.foreign)}"
    print(f"{name}: {hits} foreign clips found, {wrongly:.1f} s wrongly left out")


def main():
    """Run the benchmark that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", metavar="SET")
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--model", default="parakeet")
    parser.add_argument("--clips", type=int, default=16, help="the number of clips in each talk")
    parser.add_argument("--tuning", action="store_true", help="use the data that constants were chosen on")
    parser.add_argument("--saved", type=Path, help="a folder that keeps the transcriptions for the next run")
    arguments = parser.parse_args()

    talks, runs, loaded = {}, {}, {}
    for name in arguments.sets or (TUNING if arguments.tuning else HELD_OUT):
        talks[name] = make_talk(arguments.data / "data", name, arguments.clips, arguments.tuning)
        stem = f"{Path(arguments.model).name}-{name}-{len(talks[name].samples)}"
        saved = arguments.saved and arguments.saved / f"{stem}.json"
        if saved and saved.is_file():
            runs[name] = msgspec.json.decode(saved.read_bytes(), type=Run)
            continue
        runs[name] = recognise(arguments.model, talks[name], loaded)
        if saved:
            write_bytes(saved, msgspec.json.encode(runs[name]))

    results = {
        name: (talk, score_sentences(talk, runs[name].transcription.passages)) for name, talk in talks.items()
    }
    print_sets(results)
    print_curve(results.values())
    for name, talk in talks.items():
        if talk.foreign or runs[name].transcription.foreign:
            print_foreign(name, talk, runs[name].transcription.foreign)
    seconds = sum(to_seconds(len(talk.samples)) for talk in talks.values())
    speed = seconds / sum(each.cpu_seconds for each in runs.values())
    memory = max(each.resident_bytes for each in runs.values()) / 1e6
    print(
        f"{seconds / 60:.1f} min of audio, at {speed:.1f} times real time in CPU seconds, in {memory:.0f} MB"
    )


if __name__ == "__main__":
    main()
