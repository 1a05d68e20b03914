"""Compare `how2 extract-features --only speech -j 1` with Kaldi's programs on the same clips.

    PATH=$PATH:KALDI/bin python scripts/benchmark_speech.py [VIDEOS]

Prints the time of each, start-up included, and how well their features agree.
"""

from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

import kaldiio
import numpy as np
from media_benchmarks import argument_parser, clip_seconds, cut_corpus, how2, megabytes, require, timed

from how2.common.files import write_lines
from how2.processing.features.archives import read_matrix
from how2.processing.features.fbank import BANDS
from how2.workdir.folder import Workdir

KALDI_COMMANDS = [
    "compute-fbank-feats --num-mel-bins=40 --dither=0 scp:wav.scp ark:fbank.ark",
    "compute-kaldi-pitch-feats scp:wav.scp ark:raw-pitch.ark",
    "process-kaldi-pitch-feats --delta-pitch-noise-stddev=0 ark:raw-pitch.ark ark:pitch.ark",
    "paste-feats --length-tolerance=2 ark:fbank.ark ark:pitch.ark ark:features.ark",
]
PITCH_TOLERANCE = 0.02


def print_agreement(workdir: Workdir, archive: Path) -> None:
    addresses = {name: address for row in workdir.speech for name, address in row.matrices.items()}
    pairs = [
        (read_matrix(workdir.address(addresses[name])), kaldis)
        for name, kaldis in kaldiio.load_ark(str(archive))
    ]
    differences = [np.abs(ours - kaldis) for ours, kaldis in pairs if ours.shape == kaldis.shape]
    frames = np.vstack(differences)
    close = np.mean(frames[:, BANDS:].max(axis=1) <= PITCH_TOLERANCE)
    print(f"Same number of frames: {len(differences)} of {len(pairs)} clips")
    print(f"Largest filter bank difference: {frames[:, :BANDS].max():.4f}")
    print(f"All three pitch columns within {PITCH_TOLERANCE}: {close:.2%} of {len(frames):,} frames")


def compare(workdir: Workdir, folder: Path, repeats: int) -> None:
    write_lines(folder / "wav.scp", (f"{clip.id} {workdir.resolve(clip.audio)}" for clip in workdir.clips))
    command = how2(workdir, "extract-features", "--only", "speech", "-j", "1", "--force")
    own_cache = {"HOW2_CACHE": str(folder / "cache")}
    first = timed([command], **own_cache)
    runs = [
        (timed([command], **own_cache), timed(map(str.split, KALDI_COMMANDS), folder)) for _ in range(repeats)
    ]
    ours, kaldi = map(median_low, zip(*runs, strict=True))
    hours = clip_seconds(workdir) / 3600
    print(f"{60 * hours:.1f} minutes of clips, median of {repeats}")
    print(f"Kaldi            {kaldi}")
    print(f"how2             {ours}  {ours.cpu / kaldi.cpu:.0%} of Kaldi's CPU, {kaldi.cpu / ours.cpu:.1f}x")
    print(f"how2, first run  {first}  (compiles its loops)")
    size = megabytes(workdir.root.rglob("*.ark"))
    print(f"Per hour of clips: {ours.cpu / hours:.1f} s CPU, {size / hours:.0f} MB")
    print_agreement(workdir, folder / "features.ark")


def main() -> None:
    parser = argument_parser(__doc__, minutes=30)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    require(parser, "compute-kaldi-pitch-feats")
    with TemporaryDirectory() as name:
        folder = Path(name)
        compare(cut_corpus(arguments.videos, arguments.minutes, folder), folder, arguments.repeats)


if __name__ == "__main__":
    main()
