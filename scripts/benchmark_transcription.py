"""Measure how2's recogniser beside faster-whisper: word error rate, CPU time and memory.

usage: python scripts/benchmark_transcription.py [--data ../shared] [--model base] [--only NAME ...]
       python scripts/benchmark_transcription.py --curve [--saved FOLDER]
       python scripts/benchmark_transcription.py --languages [--model base]

Each system has one thread in a process of its own, and the two run side by side. Their times include loading
the model and decoding the media. The subtitles serve only as references. --curve adds harder recordings,
and shows how well the aligner's score and Whisper's confidence tell right sentences from misheard ones, and
from sentences that are planted in the place of others, as Whisper's inventions are.
"""

import argparse
import math
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import ratio

from how2.common.console import table
from how2.common.errors import Unusable
from how2.common.files import digest, read_text, write_bytes
from how2.processing.media.audio import read_audio, stream_audio
from how2.processing.recognition.machine_text import (
    MIN_CONFIDENCE,
    MIN_SCORE,
    Passage,
    TimedWord,
    machine_sentences,
)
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
THRESHOLDS = np.arange(20) / 20
# The share of right sentences that each of the two thresholds may cost.
MOST_LOST = 0.02
PLANT_EVERY = 5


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
        return self.score >= MIN_SCORE and self.confidence >= MIN_CONFIDENCE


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


def plant_sentences(aligner, media, sentences, others):
    """Return some of the sentences as Scored, with the text of one of `others` in place of what is said."""
    planted, places = list(sentences), range(0, len(sentences), PLANT_EVERY)
    # TIMIT's speakers read some of the same sentences.
    unsaid = [other for other in others if all(ratio(other.text, each.text) < 60 for each in sentences)]
    for place in places:
        other = min(unsaid, key=lambda other: abs(len(other.text) - len(sentences[place].text)))
        planted[place] = replace(sentences[place], text=other.text)
    aligned = aligner.align(stream_audio(media), planted).sentences
    return [Scored(media.stem, planted[place].text, aligned[place].score, 1.0, 1, 1) for place in places]


def best_threshold(right):
    """Return the highest threshold that drops no more than MOST_LOST of the right sentences' values."""
    return max(threshold for threshold in THRESHOLDS if np.mean(right < threshold) <= MOST_LOST)


def print_curve(title, field, sentences):
    """Print how well a field of Scored tells right sentences from wrong ones, at each threshold."""
    from sklearn.metrics import roc_auc_score

    values, wrong, recordings = (
        np.array([getattr(each, name) for each in sentences]) for name in (field, "is_wrong", "recording")
    )
    print(f"\n{title}, by {field}: {len(sentences)} sentences, {wrong.sum()} of them wrong")
    print(f"Area under the ROC curve: {roc_auc_score(~wrong, values):.2f}")
    # Each recording is judged by a threshold that was fitted on the others.
    fitted = {each: best_threshold(values[~wrong & (recordings != each)]) for each in recordings}
    thresholds = {
        **{f"{threshold:.2f}": threshold for threshold in THRESHOLDS},
        f"fitted: {best_threshold(values[~wrong]):.2f}": best_threshold(values[~wrong]),
        f"held out: {min(fitted.values()):.2f}-{max(fitted.values()):.2f}": np.array(
            [*map(fitted.get, recordings)]
        ),
    }
    rows = [
        (name, f"{np.mean((values >= threshold)[~wrong]):.1%}", f"{np.mean((values < threshold)[wrong]):.1%}")
        for name, threshold in thresholds.items()
    ]
    print(table([("at least", "right kept", "wrong dropped"), *rows], ">>>"))


def print_curves(aligner, recordings, recognised, scored):
    """Print the curves for the sentences that Whisper misheard, and for sentences that nobody said."""
    real, others = [*chain(*scored)], [*chain(*recognised)]
    print_curve("Misheard", "score", real)
    print_curve("Misheard", "confidence", real)
    planted = [plant_sentences(aligner, *pair, others) for pair in zip(recordings, recognised, strict=True)]
    print_curve("Planted", "score", [*(each for each in real if not each.is_wrong), *chain(*planted)])


def print_languages(data, options):
    """Print the word error rate on FLEURS' read sentences, and how many have the confidence to be kept."""
    rows = [("language", "recordings", "set aside", "WER", "sentences", "confident")]
    for language in ("de", "es", "fr"):
        recogniser = Recogniser(replace(options, language=language))
        recordings, found = sorted(data.glob(f"languages/{language}/fleurs-*.ogg")), {}
        for media in recordings:
            with suppress(Unusable):
                found[media] = machine_sentences(recogniser.transcribe(media), language=language)
        references = [words_of([read_text(media.with_suffix(".txt"))]) for media in recordings]
        hypotheses = [words_of(each.text for each in found.get(media, [])) for media in recordings]
        rate = sum(map(Levenshtein.distance, references, hypotheses)) / sum(map(len, references))
        confident = [each.confidence >= MIN_CONFIDENCE for each in chain(*found.values())]
        set_aside = len(recordings) - len(found)
        rows.append((language, len(recordings), set_aside, f"{rate:.1%}", len(confident), sum(confident)))
    print(table(rows, "<>>>>>"))


def main():
    """Run the benchmark that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--model", default="base")
    parser.add_argument(
        "--only", nargs="+", choices=[Path(name).stem for name in LESSONS], help="these lessons"
    )
    parser.add_argument("--curve", action="store_true")
    parser.add_argument("--languages", action="store_true", help="measure German, Spanish and French instead")
    parser.add_argument("--saved", type=Path, help="a folder that keeps Whisper's output for the next run")
    parser.add_argument("--jobs", type=int, default=2, help="1 runs the systems in turn")
    arguments = parser.parse_args()
    data, options = arguments.data / "data", RecogniserOptions(model=arguments.model, device="cpu", threads=1)
    if arguments.languages:
        print_languages(data, options)
        return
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
        print_curves(aligner, lessons + harder, recognised, scored)


if __name__ == "__main__":
    main()
