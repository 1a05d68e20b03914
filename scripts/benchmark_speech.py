"""Compare `how2 extract-features --only speech -j 1` with Kaldi's programs on the same clips.

    PATH=$PATH:KALDI/bin python scripts/benchmark_speech.py [VIDEOS]

Prints how2's start-up time, the speed of both without it, and how well their features agree. Start-up is the
time of the same command on a single short video.
"""

import shutil
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

import kaldiio
import numpy as np
from media_benchmarks import (
    Timing,
    argument_parser,
    clip_seconds,
    cut_corpus,
    how2,
    megabytes,
    require,
    timed,
)

from how2.common.files import bundled, write_lines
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


def one_video_corpus(folder: Path) -> Workdir:
    """Return a work folder whose few seconds of clips take next to no time to process."""
    (folder / "source").mkdir(parents=True)
    for path in bundled("sample").glob("boil-an-egg.*"):
        shutil.copy(path, folder / "source")
    return cut_corpus(folder / "source", 0, folder)


def compare(workdir: Workdir, folder: Path, repeats: int) -> None:
    write_lines(folder / "wav.scp", (f"{clip.id} {workdir.resolve(clip.audio)}" for clip in workdir.clips))
    small = one_video_corpus(folder / "small")

    def extract(corpus: Workdir) -> Timing:
        command = how2(corpus, "extract-features", "--only", "speech", "-j", "1", "--force")
        return timed([command], NUMBA_CACHE_DIR=str(folder / "cache"))

    cold = extract(small)
    runs = [
        (extract(small), extract(workdir), timed(map(str.split, KALDI_COMMANDS), folder))
        for _ in range(repeats)
    ]
    warm, ours, kaldi = map(median_low, zip(*runs, strict=True))
    hours = clip_seconds(workdir) / 3600
    # The small corpus's clips are subtracted with the start-up, so the rest is scaled back up to all clips.
    working = (ours.cpu - warm.cpu) / (1 - clip_seconds(small) / clip_seconds(workdir))
    print(f"{60 * hours:.1f} minutes of clips, median of {repeats}")
    print(f"Kaldi                 {kaldi}")
    print(f"how2                  {ours}  {kaldi.cpu / ours.cpu:.1f}x Kaldi")
    print(f"how2, less start-up   {working:7.2f} s CPU{'':15}  {kaldi.cpu / working:.1f}x Kaldi")
    print(f"Start-up, warm cache  {warm}")
    print(f"Start-up, cold cache  {cold}  (compiles its loops)")
    size = megabytes(workdir.root.rglob("*.ark"))
    print(f"Per hour of clips: {working / hours:.1f} s CPU, {size / hours:.0f} MB")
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
