"""Measure how2's recogniser beside faster-whisper: word error rate, CPU time and memory.

usage: python scripts/benchmark_transcription.py [--data ../shared] [--model base] [--only NAME ...]
       python scripts/benchmark_transcription.py --curve [--saved FOLDER]

Each system has one thread in a process of its own, and the two run side by side. Their times include loading
the model and decoding the media. The subtitles serve only as references. --curve adds harder recordings,
and shows how well the aligner's score and Whisper's confidence tell right sentences from wrong ones.
"""

import argparse
import math
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from rapidfuzz.distance import Levenshtein

from how2.common.console import table
from how2.common.files import digest, write_bytes
from how2.processing.media.audio import read_audio, stream_audio
from how2.processing.recognition.machine_text import MIN_AGREEMENT, Passage, TimedWord, machine_sentences
from how2.processing.recognition.models import prepare_model
from how2.processing.recognition.options import RecogniserOptions
from how2.processing.recognition.recogniser import Recogniser
from how2.processing.recognition.whisper import BEAM_SIZE
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.records import to_seconds

LESSONS = [
    "videos/easy-checks.mp4",
    "videos/keyboard.mp4",
    "parallel/mammals.webm",
    "parallel/polar-mammals.webm",
    "languages/en/basic-commands.mp3",
]
HARDER = ["talks/noisy/*.m4a", "videos/friday.mp4", "videos/sintel.mp3"]
# Outside these seconds the subtitles hold title cards and credits, which nobody says.
SPOKEN = {"mammals": (12.5, 75), "polar-mammals": (12, 100)}
# A sentence is wrong if its word error rate is above this.
WRONG = 0.25
THRESHOLDS = np.arange(0, 1, 0.05)


class Run(msgspec.Struct):
    """This is one system's output for each recording, and what it cost."""

    passages: list[list[Passage]]
    cpu_seconds: float
    peak_bytes: int


class Scored(NamedTuple):
    """This is a recognised sentence with its errors, and the number of reference words that it stands for."""

    recording: str
    text: str
    score: float
    confidence: float
    errors: int
    reference_words: int

    @property
    def is_wrong(self):
        return self.errors > WRONG * self.reference_words

    @property
    def is_kept(self):
        return self.score * self.confidence >= MIN_AGREEMENT


def with_how2(options, recordings):
    """Return how2's passages for each recording."""
    recogniser = Recogniser(options)
    return [recogniser.transcribe(media) for media in recordings]


def with_faster_whisper(options, recordings):
    """Return faster-whisper's segments for each recording, with its own voice activity detector on."""
    from faster_whisper import WhisperModel
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    model = WhisperModel(str(prepare_model(options)), "cpu", compute_type="int8", cpu_threads=1)
    results = []
    for media in recordings:
        samples = read_audio(media).astype(np.float32) / 32768
        segments, _ = model.transcribe(samples, options.language, beam_size=BEAM_SIZE, vad_filter=True)
        results.append([[TimedWord(each.text, each.start, each.end, [])] for each in segments])
    return results


def run(system, options, recordings, saved):
    """Return a system's Run, from the folder `saved` if it is there."""
    stems = digest(" ".join(media.stem for media in recordings).encode())
    path = saved and saved / f"{system.__name__}-{Path(options.model).name}-{stems}.json"
    if path and path.is_file():
        return msgspec.json.decode(path.read_bytes(), type=Run)
    started = time.process_time()
    passages = system(options, recordings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    result = Run(passages, time.process_time() - started, peak)
    if path:
        write_bytes(path, msgspec.json.encode(result))
    return result


def words_of(texts):
    """Return the words in lower case. Every mark but an apostrophe parts words; numbers stay as written."""
    return re.findall(r"[^\W_]+(?:'[^\W_]+)*", " ".join(texts).lower().replace("’", "'"))


def reference_of(media):
    """Return the spoken words of a recording's English subtitles."""
    names = [f"{media.stem}{suffix}" for suffix in (".en.vtt", ".en.srt", ".vtt")]
    path = next(path for name in names if (path := media.with_name(name)).is_file())
    start, end = SPOKEN.get(media.stem, (0, math.inf))
    cues = [cue for cue in read_subtitles(path).cues if start <= cue.start < end]
    return words_of(sentence.text for sentence in split_sentences(cues))


def error_rate(recordings, sentences):
    """Return the word error rate of each recording's sentences, over all recordings."""
    references = [reference_of(media) for media in recordings]
    hypotheses = [words_of(sentence.text for sentence in each) for each in sentences]
    return sum(map(Levenshtein.distance, references, hypotheses)) / sum(map(len, references))


def score_sentences(aligner, media, sentences):
    """Return the sentences as Scored. Words missed between two sentences count against the first."""
    owners = [number for number, sentence in enumerate(sentences) for _ in words_of([sentence.text])]
    errors, lengths = np.zeros(len(sentences), int), np.bincount(owners, minlength=len(sentences))
    for edit in Levenshtein.editops(reference_of(media), words_of(each.text for each in sentences)):
        owner = owners[max(edit.dest_pos - (edit.tag == "delete"), 0)]
        errors[owner] += 1
        lengths[owner] += (edit.tag == "delete") - (edit.tag == "insert")
    aligned = aligner.align(stream_audio(media), sentences).sentences
    return [
        Scored(media.stem, sentence.text, found.score, sentence.confidence, *counts)
        for sentence, found, *counts in zip(sentences, aligned, errors, lengths, strict=True)
    ]


def error_rate_within(sentences):
    """Return the word error rate of Scored sentences, against the reference words that they stand for."""
    return sum(each.errors for each in sentences) / max(sum(each.reference_words for each in sentences), 1)


def print_comparison(lessons, ours, theirs, scored):
    """Print the accuracy and the cost of both systems."""
    kept = [[sentence for sentence in each if sentence.is_kept] for each in scored]
    all_kept = [sentence for each in kept for sentence in each]
    seconds = sum(to_seconds(len(block)) for media in lessons for block in stream_audio(media))
    words = sum(len(reference_of(media)) for media in lessons)
    print(f"{len(lessons)} lessons, {seconds / 60:.1f} min, {words} words\n")
    rates = {
        "faster-whisper": error_rate(lessons, [chain(*each) for each in theirs.passages]),
        "how2, before the aligner's check": error_rate(lessons, scored),
        "how2, dropped sentences counted as errors": error_rate(lessons, kept),
        f"how2, on the {len(all_kept)} of {sum(map(len, scored))} sentences kept": error_rate_within(
            all_kept
        ),
    }
    print(table([("", "WER"), *((name, f"{rate:.1%}") for name, rate in rates.items())], "<>"), end="\n\n")
    costs = [
        (name, f"{each.cpu_seconds:.1f}", f"{seconds / each.cpu_seconds:.1f}", f"{each.peak_bytes / 1e6:.0f}")
        for name, each in (("faster-whisper", theirs), ("how2", ours))
    ]
    print(table([("", "CPU seconds", "hours of audio per CPU hour", "peak MB"), *costs], "<>>>"))
    print(f"how2 takes {ours.cpu_seconds / theirs.cpu_seconds:.2f} times faster-whisper's time.")


def best_threshold(values, wrong):
    """Return the threshold at which the fewest sentences are wrongly kept or wrongly dropped."""
    return min(THRESHOLDS, key=lambda threshold: np.sum((values >= threshold) == wrong))


def print_curve(sentences):
    """Print how each measure separates the sentences, and what each threshold of their product keeps."""
    from sklearn.metrics import roc_auc_score

    score, confidence, wrong, recording = (
        np.array([getattr(each, field) for each in sentences])
        for field in ("score", "confidence", "is_wrong", "recording")
    )
    print(f"\n{len(sentences)} sentences of {len(set(recording))} recordings, {wrong.sum()} of them wrong\n")
    rows = [("measure", "area under ROC", "threshold", "held-out thresholds", "right kept", "wrong dropped")]
    for name, values in {"score": score, "confidence": confidence, "product": score * confidence}.items():
        fitted = {
            each: best_threshold(values[recording != each], wrong[recording != each]) for each in recording
        }
        kept = values >= [fitted[each] for each in recording]
        rows.append(
            (
                name,
                f"{roc_auc_score(~wrong, values):.2f}",
                f"{best_threshold(values, wrong):.2f}",
                f"{min(fitted.values()):.2f}-{max(fitted.values()):.2f}",
                f"{kept[~wrong].mean():.1%}",
                f"{1 - kept[wrong].mean():.1%}",
            )
        )
    print(table(rows, "<>>>>>"), end="\n\n")
    rows = [("product at least", "right kept", "wrong dropped", "WER of those kept")]
    for threshold in THRESHOLDS:
        kept = score * confidence >= threshold
        rate = error_rate_within([each for each, is_kept in zip(sentences, kept, strict=True) if is_kept])
        rows.append(
            (f"{threshold:.2f}", f"{kept[~wrong].mean():.1%}", f"{1 - kept[wrong].mean():.1%}", f"{rate:.1%}")
        )
    print(table(rows, ">>>>"))


def main():
    """Run the benchmark that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--model", default="base")
    parser.add_argument(
        "--only", nargs="+", choices=[Path(name).stem for name in LESSONS], help="these lessons"
    )
    parser.add_argument("--curve", action="store_true")
    parser.add_argument("--saved", type=Path, help="a folder that keeps Whisper's output for the next run")
    parser.add_argument("--jobs", type=int, default=2, help="1 runs the systems in turn")
    arguments = parser.parse_args()
    data, options = arguments.data / "data", RecogniserOptions(model=arguments.model, device="cpu", threads=1)
    lessons = [data / name for name in LESSONS if not arguments.only or Path(name).stem in arguments.only]
    harder = [path for pattern in HARDER for path in sorted(data.glob(pattern))] if arguments.curve else []

    # A process's peak memory starts at its parent's, so this one converts no model and aligns last.
    with ProcessPoolExecutor(arguments.jobs, max_tasks_per_child=1) as pool:
        pool.submit(prepare_model, options).result()
        tasks = [(with_how2, lessons), (with_faster_whisper, lessons), (with_how2, harder)]
        futures = [pool.submit(run, system, options, each, arguments.saved) for system, each in tasks if each]
        ours, theirs, *more = (future.result() for future in futures)

    from how2.processing.alignment.aligners import AlignerOptions, load_aligner

    aligner = load_aligner(AlignerOptions())
    recognised = [machine_sentences(passages) for each in (ours, *more) for passages in each.passages]
    scored = [score_sentences(aligner, *pair) for pair in zip(lessons + harder, recognised, strict=True)]
    print_comparison(lessons, ours, theirs, scored[: len(lessons)])
    if arguments.curve:
        print_curve([sentence for each in scored for sentence in each])


if __name__ == "__main__":
    main()
