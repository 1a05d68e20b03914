"""Count the sentences that `-c strict` keeps of clean videos, and of the same videos spoilt in several ways.

Each VIDEO has its <stem>.en.vtt beside it. Music is mixed in 7 dB below the whole recording's level: the
Sintel trailer's, synthetic chords, and any --music files. The second voice is a TIMIT talk, 7 dB below too.
"""

import argparse
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import signal

from how2.processing.media.audio import stream_audio
from how2.processing.media.wav import write_wav
from how2.workdir.folder import Workdir

RATE = 44_100
BELOW_SPEECH_DB = 7
# The seconds of the trailer in which nobody speaks.
SINTEL_MUSIC = [(1, 11.5), (21.5, 36), (44.5, 50)]
# Four triads, in semitones from A3.
PROGRESSION = [(3, 7, 10), (0, 3, 7), (-4, 0, 3), (-2, 2, 5)]


def read(path):
    return np.concatenate(list(stream_audio(path, rate=RATE))).astype(float)


def chords(decay):
    """Return the progression as held organ notes, or with a `decay` per second as plucked ones."""
    time = np.arange(RATE) / RATE
    partials = [
        [(220 * 2 ** (note / 12) * n, 1 / n**2) for note in each for n in (1, 2, 3)] for each in PROGRESSION
    ]
    envelope = np.exp(-decay * time) * signal.get_window(("tukey", 0.02), RATE)
    return np.concatenate(
        [envelope * sum(a * np.sin(2 * np.pi * f * time) for f, a in each) for each in partials]
    )


def mixed(speech, other):
    other = np.resize(other, len(speech))
    return speech + other * speech.std() / other.std() / 10 ** (BELOW_SPEECH_DB / 20)


def telephone(speech):
    filtered = signal.sosfilt(signal.butter(4, [300, 3400], "bandpass", fs=RATE, output="sos"), speech)
    return signal.resample_poly(signal.resample_poly(filtered, 8_000, RATE), RATE, 8_000)


def gentle_telephone(speech):
    """Return the sound as FFmpeg's `highpass=300,lowpass=3400` leaves it, at 12 dB an octave."""
    for hertz, kind in ((300, "highpass"), (3400, "lowpass")):
        speech = signal.sosfilt(signal.butter(2, hertz, kind, fs=RATE, output="sos"), speech)
    return speech


def conditions(data, music):
    """Return each way to spoil a recording, by its name."""
    trailer = read(data / "videos/sintel.mp3")
    others = {
        "sintel": np.concatenate([trailer[int(a * RATE) : int(b * RATE)] for a, b in SINTEL_MUSIC]),
        "organ": chords(0),
        "plucked": chords(3),
        **{path.stem.replace("_", "-"): read(path) for path in music},
        "voice": read(min(data.glob("talks/clean/*.m4a"))),
    }
    return {
        "clean": lambda speech: speech,
        "telephone": telephone,
        "gentle-telephone": gentle_telephone,
        "clipped": lambda speech: speech.clip(*np.quantile(speech, [0.01, 0.99])),
        **{name: lambda speech, other=other: mixed(speech, other) for name, other in others.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO")
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--music", type=Path, action="append", default=[])
    parser.add_argument("--folder", type=Path, default=Path("strict-benchmark"), help="kept for the next run")
    options = parser.parse_args()
    sources, workdir = options.folder / "sources", Workdir(options.folder / "work")
    spoilers = conditions(options.data / "data", options.music)
    for video in options.videos:
        speech = read(video)
        for name, spoil in spoilers.items():
            samples, stem = spoil(speech), sources / f"{name}+{video.stem}"
            # Every condition keeps the recording's own level, unless that would clip it.
            write_wav(
                Path(f"{stem}.wav"), (samples * min(32_000 / np.abs(samples).max(), 1)).astype(np.int16), RATE
            )
            shutil.copyfile(video.with_suffix(".en.vtt"), f"{stem}.en.vtt")
    command = ["run", sources, "-c", "strict", "--no-visual", "-j", "1", "-w", workdir.root]
    subprocess.run([sys.executable, "-m", "how2", *command], check=True)
    sentences = Counter(each.video_id.partition("+")[0] for each in workdir.sentences)
    kept = Counter(name.partition("+")[0] for member in workdir.members for name in member.sentences)
    print("| Condition | Kept | Of |\n| --- | ---: | ---: |")
    for name in spoilers:
        print(f"| {name} | {kept[name]} | {sentences[name]} |")


if __name__ == "__main__":
    main()
