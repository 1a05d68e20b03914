"""Count the sentences that a rebuild refuses, in honest re-encodes of videos and in altered copies.

    python scripts/benchmark_recipes.py WORKDIR RECIPE [PART-OF-A-VIDEO-ID ...]

RECIPE is the work folder's `how2 export recipe`. It needs the ffmpeg program.
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.io import wavfile

from how2.processing.alignment.result import AlignerOptions
from how2.processing.audio_matching.copies import fit_by_aligning
from how2.processing.media.audio import read_audio
from how2.processing.media.probe import probe
from how2.processing.sources.rebuilding.format import RecipeReader, read_header
from how2.processing.sources.rebuilding.timeline import MIN_SHIFT, fit_by_envelopes
from how2.records import SAMPLE_RATE, to_samples
from how2.workdir.folder import Workdir

HONEST = {
    "24k.mp3": "-ac 1 -ar 16000 -b:a 24k",
    "12k.opus": "-ac 1 -b:a 12k",
    "padded-and-quiet.m4a": "-af adelay=1234:all=1,volume=0.3 -b:a 48k",
    "telephone.wav": "-ac 1 -ar 8000 -c:a pcm_mulaw",
    "levelled.flac": "-af dynaudnorm -ar 16000",
}
# What is done to a sentence, and for how many seconds.
ALTERATIONS = [("muted", 0.3), ("replaced", 0.3), ("replaced", 1), ("cut", 0.3)]


def encode(source, flags, target):
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", source, "-vn", *flags.split(), target], check=True)
    return target


def altered(samples, rows, other, kind, seconds, random):
    """Return the samples with every third sentence altered, or one cut, and those sentences' ids."""
    samples, wrong = samples.copy(), set()
    for row in [rows[len(rows) * 3 // 4]] if kind == "cut" else rows[1::3]:
        words = [word for word in row.words if word.start is not None]
        word = words[random.integers(len(words))]
        start = max(min((word.start + word.end - seconds) / 2, words[-1].end - seconds), words[0].start)
        first, last = to_samples(start), to_samples(min(start + seconds, row.end))
        if kind == "cut":
            return np.delete(samples, slice(first, last)), {row.id}
        piece = np.resize(other[random.integers(len(other) // 2) :], last - first).astype(float)
        gain = samples[to_samples(row.start) : to_samples(row.end)].std() / max(piece.std(), 1)
        samples[first:last] = 0 if kind == "muted" else np.clip(piece * gain, -32000, 32000)
        wrong.add(row.id)
    return samples, wrong


def displaced(rows, cut, is_shifted):
    """Return the ids on the side of the cut sentence that the shift does not fit. Either may be kept."""
    place = [row.id for row in rows].index(cut)
    return {row.id for row in (rows[:place] if is_shifted else rows[place + 1 :])}


def copies(media, other, rows, folder, random):
    """Yield each copy's kind and path, and the ids that should be refused in it."""
    for name, flags in HONEST.items():
        yield name, encode(media, flags, folder / name), set()
    for kind, seconds in ALTERATIONS:
        samples, wrong = altered(read_audio(media), rows, read_audio(other), kind, seconds, random)
        wavfile.write(folder / "altered.wav", SAMPLE_RATE, samples)
        yield f"{kind} {seconds} s", encode(folder / "altered.wav", "-b:a 48k", folder / "altered.mp3"), wrong
    yield "another video", other, {row.id for row in rows}


def main(work, recipe, *parts):
    workdir, header, random = Workdir(Path(work)), read_header(Path(recipe)), np.random.default_rng(0)
    videos = [video for video in RecipeReader(Path(recipe), header).videos() if video.media]
    videos = [video for video in videos if not parts or any(part in video.id for part in parts)]
    paths = [workdir.resolve(workdir.videos.first(video.id).media) for video in videos]
    total, refused = Counter(), Counter()
    with TemporaryDirectory() as folder:
        for number, video in enumerate(videos):
            ids = set(map(video.id_of, video.sentences))
            rows = [row for row in workdir.alignments.of(video.id) if row.id in ids]
            for kind, path, wrong in copies(paths[number], paths[number - 1], rows, Path(folder), random):
                duration = probe(path).duration
                timelines = {
                    "envelopes": fit_by_envelopes(path, None, duration, video),
                    "aligning": fit_by_aligning(
                        path, None, duration, rows, AlignerOptions(language=header.language)
                    ),
                }
                for method, timeline in timelines.items():
                    bad = set(wrong)
                    if kind.startswith("cut"):
                        bad |= displaced(rows, *wrong, timeline and timeline.shift < -MIN_SHIFT)
                    kinds = {name: kind if name in bad or not bad else "untouched" for name in ids}
                    total.update((each, method) for each in kinds.values())
                    refused.update((kinds[name], method) for name in (timeline.absent if timeline else ids))
    print(f"{len(videos)} videos: the sentences that each method refuses")
    for (kind, method), count in sorted(total.items()):
        print(f"{kind:22} {method:10} {refused[kind, method]:5} of {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
