"""CPU time of both aligners and of pocketsphinx; or, with --long, the cost of three hours.

usage: python scripts/benchmark_alignment_speed.py [--data ../shared] [--skip ctc] [--skip pocketsphinx]
       [--talks N]
       python scripts/benchmark_alignment_speed.py --long [--minutes 180]

how2's time is that of the whole `how2 align -j 1` command less its start-up, which is the same command on two
seconds of speech with a warm cache. pocketsphinx's is that of its decoder alone, on audio that is already in
memory (`pip install pocketsphinx`). The slow ctc aligner gets only --ctc-talks talks of each condition.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np
import psutil
import pysubs2
from alignment_talks import CONDITIONS, pocketsphinx_words, read_talk, read_truth, subtitles_of

from how2.processing.media.audio import read_audio
from how2.processing.media.wav import wav_writer
from how2.records import to_samples, to_seconds

VIDEOS = ["easy-checks.mp4", "keyboard.mp4", "caption-demo.webm", "manifesto.mp4"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
SHORT_MINUTES = 30
CLEAN_COPIES = 15
# Listing processes more often would slow the command on a core that two threads share.
SAMPLING_SECONDS = 0.5
# A run of a few seconds is noisy, so the median of several is taken.
REPEATS = {"gmm": 5, "ctc": 1}


class Run(NamedTuple):
    # By the media's folder, and then its stem.
    words: dict
    cpu_seconds: float
    peak_bytes: int = 0


def how2(*arguments):
    """The command's CPU seconds, and the most memory that its processes held together."""
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    with tempfile.TemporaryFile("w+") as messages:
        command = [sys.executable, "-m", "how2", *map(str, arguments)]
        process = psutil.Popen(command, stderr=messages, env=os.environ | ONE_THREAD)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(SAMPLING_SECONDS)
        if process.returncode:
            messages.seek(0)
            raise subprocess.SubprocessError(messages.read())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def run_how2(recordings, aligner, repeats=1):
    with tempfile.TemporaryDirectory() as scratch:
        sources, workdir, by_id = Path(scratch, "sources"), Path(scratch, "work"), {}
        sources.mkdir()
        for number, media in enumerate(recordings):
            by_id[name := f"video{number:03}"] = media
            (sources / f"{name}{media.suffix}").write_bytes(media.read_bytes())
            (sources / f"{name}.vtt").write_bytes(subtitles_of(media).read_bytes())
        how2("fetch", sources, "-w", workdir)
        how2("segment", "-w", workdir)
        command = "align", "-w", workdir, "-j", 1, "--aligner", aligner, "--force"
        cost = median_low(how2(*command) for _ in range(repeats))
        words = defaultdict(dict)
        for media in recordings:
            words[media.parent.name][media.stem] = []
        for row in map(json.loads, (workdir / "manifests" / "alignments.jsonl").read_bytes().splitlines()):
            media = by_id[row["video_id"]]
            words[media.parent.name][media.stem] += [word | {"keep": row["keep"]} for word in row["words"]]
    return Run(words, *cost)


def run_pocketsphinx(recordings):
    seconds = sum(pocketsphinx_words(*read_talk(media))[1] for media in recordings)
    return Run({}, seconds)


def start_up_seconds(data, aligner):
    """Return the command's CPU seconds on the first two seconds of speech of a talk."""
    talk = talks(data, 1)[0]
    words = read_truth(data, "clean")[talk.stem][0]
    words = [word for word in words if word["end"] <= words[0]["start"] + 2]
    with tempfile.TemporaryDirectory() as scratch:
        media, cues = Path(scratch, "short.wav"), pysubs2.SSAFile()
        with media.open("wb") as file, wav_writer(file) as writer:
            writer.writeframes(read_audio(talk)[: to_samples(words[-1]["end"])].tobytes())
        text = " ".join(word["text"] for word in words)
        cues.append(pysubs2.SSAEvent(end=round(1000 * words[-1]["end"]), text=text))
        cues.save(media.with_suffix(".vtt"))
        return run_how2([media], aligner, REPEATS[aligner]).cpu_seconds


def talks(data, count):
    return [media for each in CONDITIONS for media in sorted(data.glob(f"data/talks/{each}/*.m4a"))[:count]]


def run_all(recordings):
    return {
        name: run_pocketsphinx(own) if name == "pocketsphinx" else run_how2(own, name, REPEATS[name])
        for name, own in recordings.items()
    }


def compare(options):
    everything = talks(options.data, options.talks) + [
        options.data / "data" / "videos" / name for name in VIDEOS
    ]
    recordings = {
        "gmm": everything,
        "pocketsphinx": everything,
        "ctc": talks(options.data, options.ctc_talks),
    }
    runs = run_all({name: own for name, own in recordings.items() if name not in options.skip})
    start_ups = {name: start_up_seconds(options.data, name) if name in REPEATS else 0 for name in runs}
    print_speed("Everything", recordings, runs, start_ups)
    # Each talk comes several times, so that start-up does not drown the cost.
    clean = [media for media in everything if media.parent.name == "clean"] * CLEAN_COPIES
    recordings = {name: clean for name in runs if name != "ctc"}
    print_speed("Clean talks", recordings, run_all(recordings), start_ups)


def print_speed(title, recordings, runs, start_ups):
    print(f"\n| {title} | Audio, minutes | Start-up, CPU s | CPU s less start-up | Times real time |")
    print("| --- | --- | --- | --- | --- |")
    costs = {name: run.cpu_seconds - start_ups[name] for name, run in runs.items()}
    for name, cost in costs.items():
        seconds = sum(to_seconds(len(read_audio(media))) for media in recordings[name])
        print(f"| {name} | {seconds / 60:.1f} | {start_ups[name]:.1f} | {cost:.1f} | {seconds / cost:.0f} |")
    if "pocketsphinx" in runs:
        print(f"\ngmm is {costs['pocketsphinx'] / costs['gmm']:.1f} times as fast as pocketsphinx.")


def write_long_talk(data, media, minutes):
    """The clean talks over and over. Returns the true start of each word."""
    truth, cues, starts, offset = read_truth(data, "clean"), pysubs2.SSAFile(), [], 0
    with media.open("wb") as file, wav_writer(file) as writer:
        for talk in cycle(sorted(data.glob("data/talks/clean/*.m4a"))):
            if offset >= minutes * 60:
                break
            own = pysubs2.load(subtitles_of(talk))
            own.shift(s=offset)
            cues.extend(own)
            starts += [word["start"] + offset for sentence in truth[talk.stem] for word in sentence]
            writer.writeframes((samples := read_audio(talk)).tobytes())
            offset += to_seconds(len(samples))
    cues.save(media.with_suffix(".vtt"))
    return np.array(starts)


def measure_length(options):
    print("| Minutes | CPU seconds per minute | Peak memory, MB | Words timed | Mean error of starts, ms |")
    print("| --- | --- | --- | --- | --- |")
    for minutes in sorted({min(SHORT_MINUTES, options.minutes), options.minutes}):
        with tempfile.TemporaryDirectory() as scratch:
            media = Path(scratch, "long.wav")
            true = write_long_talk(options.data, media, minutes)
            run = run_how2([media], "gmm")
        errors = abs(np.array([word["start"] for word in run.words[media.parent.name]["long"]], float) - true)
        cost = f"{run.cpu_seconds / minutes:.3f} | {run.peak_bytes / 1e6:.0f}"
        print(f"| {minutes} | {cost} | {np.isfinite(errors).mean():.3f} | {1000 * np.nanmean(errors):.1f} |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--skip", action="append", default=[], choices=["ctc", "pocketsphinx"])
    parser.add_argument("--talks", type=int, default=8, help="talks of each condition")
    parser.add_argument("--ctc-talks", type=int, default=2)
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--minutes", type=int, default=180)
    options = parser.parse_args()
    if not talks(options.data, 1):
        parser.error(f"{options.data} has no data/talks")
    # The first run ever compiles the kernels.
    run_how2(talks(options.data, 1)[:1], "gmm")
    (measure_length if options.long else compare)(options)


if __name__ == "__main__":
    main()
