"""Measure diarization and the linking of voices. docs/measurements.md has the results.

    python scripts/benchmark_speakers.py DATA --model FILE voices     # on the voices that were held out
    python scripts/benchmark_speakers.py DATA --model FILE tuning     # on the others, at several thresholds
    python scripts/benchmark_speakers.py DATA --model FILE meetings
    python scripts/benchmark_speakers.py DATA scale --videos 80000

DATA holds `learners` (speechocean762), `timit` and `meetings` (AMI). Sentences have their true edges here, so
the aligner takes no part. Times are CPU seconds of one core.
"""

import argparse
import pickle
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from how2.processing.media.audio import read_audio
from how2.processing.speakers.clustering import (
    THRESHOLD,
    UNLABELLED,
    WITHIN_VIDEO_THRESHOLD,
    Embeddings,
    cluster,
)
from how2.processing.speakers.diarization import Diarization, find_segments
from how2.processing.speakers.linking import SIMILAR_SHARE, group_similar
from how2.processing.speakers.networks import CAMPPLUS, SpeakerNetworks
from how2.records import SAMPLE_RATE

VOICES_PER_TALK = 3
SENTENCES_PER_VOICE = 4
# Loud frames of 20 ms are within this many decibels of the loudest.
SPEECH_RANGE_DB = 30


def read_voices(data: Path, tuning: bool) -> dict[str, list[np.ndarray]]:
    """Return each speaker's sentences. All constants were chosen on TIMIT's 8 and on 18 of the learners."""
    learners = sorted((data / "learners").iterdir())
    tuned = learners[::2][:18]
    folders = [*tuned, *sorted(data.glob("timit/dr*"))] if tuning else sorted({*learners} - {*tuned})
    return {
        folder.name: [trimmed(read_audio(path)) for path in sorted(folder.glob("*.[ow][pa]*"))[-8:]]
        for folder in folders
    }


def trimmed(samples: np.ndarray) -> np.ndarray:
    """Return a sentence without the silence around it, at a common level."""
    levels = samples[: len(samples) // 320 * 320].reshape(-1, 320).std(axis=1)
    loud = np.flatnonzero(levels > levels.max() * 10 ** (-SPEECH_RANGE_DB / 20))
    speech = samples[max(loud[0] - 2, 0) * 320 : (loud[-1] + 3) * 320]
    return speech * (1500 / speech.std())


def in_a_room(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the sound with 0.4 s of reverberation, and noise at 20 dB."""
    response = random.normal(size=6400) * np.logspace(0, -3, 6400)
    response *= 0.5 / np.linalg.norm(response)
    response[0] = 1
    noise = signal.lfilter([1], [1, -0.9], random.normal(size=len(samples)))
    return signal.fftconvolve(samples, response)[: len(samples)] + noise * samples.std() / noise.std() / 10


def by_telephone(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the band from 300 to 3,400 Hz."""
    return signal.sosfilt(signal.butter(8, [300, 3400], "band", fs=SAMPLE_RATE, output="sos"), samples)


def make_talks(voices, half, channel=None, joined=False):
    """Yield talks as (samples, spans, speakers) in which each voice says one `half` of its sentences.

    With `joined`, each sentence runs on into the next.
    """
    random = np.random.default_rng(half)
    for group in np.array_split(random.permutation(list(voices)), len(voices) // VOICES_PER_TALK):
        said = [(name, each) for name in group for each in voices[name][half::2][:SENTENCES_PER_VOICE]]
        parts, spans, speakers = [], [], []
        for name, speech in (said[number] for number in random.permutation(len(said))):
            parts += [random.normal(0, 10, int(random.uniform(0.1, 0.6) * SAMPLE_RATE)), speech]
            end = sum(map(len, parts))
            spans.append(((end - len(speech)) / SAMPLE_RATE, end / SAMPLE_RATE))
            speakers.append(name)
        if joined:
            spans = [(first[0], second[1]) for first, second in zip(spans[::2], spans[1::2], strict=True)]
            speakers = list(zip(speakers[::2], speakers[1::2], strict=True))
        samples = channel(np.concatenate(parts), random) if channel else np.concatenate(parts)
        yield samples.clip(-32768, 32767).astype(np.int16), spans, speakers


def segmented(arguments, name, talks):
    """Return (segments, spans, speakers) for each talk, from the cache if it has them."""
    path = arguments.cache and arguments.cache / f"{Path(arguments.model).stem}-{arguments.what}-{name}"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    networks, talks, found = SpeakerNetworks(arguments.model), list(talks()), []
    began = time.process_time()
    for samples, spans, speakers in talks:
        segments = list(find_segments(networks, [samples], spans, len(samples) / SAMPLE_RATE))
        found.append((segments, spans, speakers))
    speed = sum(len(samples) for samples, *_ in talks) / SAMPLE_RATE / (time.process_time() - began)
    print(f"{name}: {speed:.0f} times real time")
    if path:
        path.write_bytes(pickle.dumps(found))
    return found


def describe_linking(talks, threshold):
    """Return the adjusted Rand index of the sentences' speakers in the whole corpus, and what else is off."""
    vectors, seconds, found, truth, flagged = [], [], [], [], 0
    for segments, spans, speakers in talks:
        diarization = Diarization(segments, threshold * WITHIN_VIDEO_THRESHOLD / THRESHOLD)
        for heard in map(diarization.attribute, spans):
            found.append(len(seconds) + heard.voice if heard else UNLABELLED)
            flagged += bool(heard and (heard.overlap or heard.speaker_changes))
        truth += speakers
        vectors.extend(diarization.voices.calibrated())
        seconds.extend(diarization.voices.seconds)
    vectors, seconds = np.stack(vectors), np.array(seconds)
    labels = cluster(vectors, seconds, threshold)
    groups = group_similar(vectors, seconds, labels, threshold * SIMILAR_SHARE)
    ids = np.append(labels, UNLABELLED)[found]
    groups_of = defaultdict(set)
    for name, voice in zip(truth, found, strict=True):
        groups_of[name].update([groups[voice]] if voice != UNLABELLED else [])
    return (
        f"ARI {adjusted_rand_score(truth, ids):.3f}, {len(set(ids))} ids for {len(set(truth))} voices, "
        f"{sum(len(each) == 1 for each in groups_of.values())} whole in {len(set(groups))} groups; "
        f"of {len(truth)} sentences {flagged} with a false second voice, {found.count(UNLABELLED)} with none"
    )


def describe_changes(talks, threshold):
    """Return how many changes of speaker within a sentence are found, and how many are made up."""
    counts = defaultdict(list)
    for segments, spans, speakers in talks:
        diarization = Diarization(segments, threshold * WITHIN_VIDEO_THRESHOLD / THRESHOLD)
        for span, (first, second) in zip(spans, speakers, strict=True):
            counts[first != second].append(diarization.attribute(span).speaker_changes > 0)
    found, false = (f"{sum(counts[each])} of {len(counts[each])}" for each in (True, False))
    return f"{found} found, {false} false"


def measure_voices(arguments):
    """Print the figures for talks in which each voice is in two videos, and for single clips."""
    voices = read_voices(arguments.data, arguments.what == "tuning")
    first = segmented(arguments, "first", lambda: make_talks(voices, 0))
    clips = [
        (each.astype(np.int16), [(0, len(each) / SAMPLE_RATE)], [name])
        for name in voices
        for each in voices[name]
    ]
    conditions = {
        "same": lambda: make_talks(voices, 1),
        "room": lambda: make_talks(voices, 1, in_a_room),
        "telephone": lambda: make_talks(voices, 1, by_telephone),
        "clips": lambda: clips,
        "changes": lambda: make_talks(voices, 0, joined=True),
    }
    for name in arguments.only or conditions:
        talks = segmented(arguments, name, conditions[name])
        for threshold in (0.6, 0.65, 0.7, 0.75, 0.8) if arguments.what == "tuning" else (THRESHOLD,):
            describe = describe_changes if name == "changes" else describe_linking
            everything = talks if name in ("clips", "changes") else first + talks
            print(f"{name} at {threshold}: {describe(everything, threshold)}")


def as_frames(turns_by_speaker, frames):
    """Return who speaks in each 10 ms, as frames x speakers."""
    active = np.zeros((frames, len(turns_by_speaker)), int)
    for number, turns in enumerate(turns_by_speaker):
        for start, end in turns:
            active[round(start * 100) : round(end * 100), number] = 1
    return active


def measure_meetings(arguments):
    """Print the diarization error rate, with no collar, with overlap, and with no sentences to go by."""

    def meetings():
        for path in sorted(arguments.data.glob("meetings/*.rttm")):
            turns = defaultdict(list)
            for fields in map(str.split, path.read_text("utf-8").splitlines()):
                turns[fields[7]].append((float(fields[3]), float(fields[3]) + float(fields[4])))
            samples = read_audio(path.with_suffix(".flac"))
            yield samples, [], as_frames(turns.values(), len(samples) // 160)

    totals = np.zeros(4)
    for segments, _, truth in segmented(arguments, "meetings", meetings):
        diarization = Diarization(segments, WITHIN_VIDEO_THRESHOLD) if segments else None
        voices = range(len(diarization.voices.seconds)) if diarization else ()
        found = as_frames([diarization.turns(voice) for voice in voices], len(truth))
        shared = truth.T @ found
        right = shared[linear_sum_assignment(shared, maximize=True)].sum()
        wanted, given = truth.sum(axis=1), found.sum(axis=1)
        both = np.minimum(wanted, given).sum()
        totals += wanted.sum() - both, given.sum() - both, both - right, wanted.sum()
    missed, false, confused = totals[:3] / totals[3]
    print(f"DER {missed + false + confused:.1%} of {totals[3] / 100:.0f} s of speech:")
    print(f"  {missed:.1%} missed, {false:.1%} false alarm, {confused:.1%} confusion")


def measure_scale(arguments):
    """Print the cost of linking synthetic voices, two to a video, and of then adding one video."""
    random, count = np.random.default_rng(0), 2 * arguments.videos
    # Most people are in one video, and a few in very many.
    truth = np.repeat(np.arange(count), random.zipf(2.2, count).clip(max=count // 50))[:count]
    random.shuffle(truth)
    people = random.standard_normal((truth.max() + 1, 192), np.float32)
    seconds = random.uniform(5, 100, count).astype(np.float32)
    embeddings = people[truth] + 0.5 * random.standard_normal((count, 192), np.float32)
    vectors = Embeddings(embeddings, seconds, np.zeros_like(seconds)).calibrated()
    tracemalloc.start()
    times = [time.process_time()]
    labels = cluster(vectors, seconds, THRESHOLD)
    times.append(time.process_time())
    group_similar(vectors, seconds, labels, THRESHOLD * SIMILAR_SHARE)
    times.append(time.process_time())
    given = np.unique(labels[2:], return_inverse=True)[1]
    cluster(vectors, seconds, THRESHOLD, np.concatenate([[UNLABELLED] * 2, given]))
    linking, grouping, adding = np.diff([*times, time.process_time()])
    print(f"{count:,} voices of {len(set(truth)):,} people: ARI {adjusted_rand_score(truth, labels):.4f}")
    print(f"Linking {linking:.1f} s, grouping for the splits {grouping:.1f} s, one more video {adding:.1f} s")
    print(f"Peak memory {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB beside the embeddings")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=["voices", "tuning", "meetings", "scale"])
    parser.add_argument("--model", default=CAMPPLUS)
    parser.add_argument("--only", action="append", help="One of same, room, telephone, clips and changes.")
    parser.add_argument("--videos", type=int, default=80_000)
    parser.add_argument("--cache", type=Path, help="A folder that keeps the networks' outputs.")
    arguments = parser.parse_args()
    {"meetings": measure_meetings, "scale": measure_scale}.get(arguments.what, measure_voices)(arguments)


if __name__ == "__main__":
    main()
