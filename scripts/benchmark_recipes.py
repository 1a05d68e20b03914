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
from how2.processing.sources.rebuilding.timeline import fit_by_envelopes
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
    """Return the samples with every third sentence altered, or one cut, and the ids to be refused."""
    samples, wrong = samples.copy(), set()
    for row in [rows[len(rows) * 3 // 4]] if kind == "cut" else rows[1::3]:
        words = [word for word in row.words if word.start is not None]
        word = words[random.integers(len(words))]
        start = max(min((word.start + word.end - seconds) / 2, words[-1].end - seconds), words[0].start)
        first, last = to_samples(start), to_samples(min(start + seconds, row.end))
        if kind == "cut":
            return np.delete(samples, slice(first, last)), {
                each.id for each in rows if each.start >= row.start
            }
        piece = np.resize(other[random.integers(len(other) // 2) :], last - first).astype(float)
        gain = samples[to_samples(row.start) : to_samples(row.end)].std() / max(piece.std(), 1)
        samples[first:last] = 0 if kind == "muted" else np.clip(piece * gain, -32000, 32000)
        wrong.add(row.id)
    return samples, wrong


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
                kinds = {name: kind if name in wrong or not wrong else "untouched" for name in ids}
                total.update(kinds.values())
                duration = probe(path).duration
                timelines = {
                    "envelopes": fit_by_envelopes(path, None, duration, video),
                    "aligning": fit_by_aligning(
                        path, None, duration, rows, AlignerOptions(language=header.language)
                    ),
                }
                for method, timeline in timelines.items():
                    refused.update((kinds[name], method) for name in (timeline.absent if timeline else ids))
    print(f"{len(videos)} videos: sentences, and those refused by envelopes and by aligning")
    for kind, count in sorted(total.items()):
        print(f"{kind:22} {count:5} {refused[kind, 'envelopes']:5} {refused[kind, 'aligning']:5}")


if __name__ == "__main__":
    main(*sys.argv[1:])
