"""Have Kaldi make the reference files that the speech features are tested against.

    PATH=KALDI/bin:$PATH python scripts/make_kaldi_reference.py

The audio is cut from the bundled sample and kept beside the features, so the sample is free to change.
"""

import subprocess
from pathlib import Path

import numpy as np

from how2.common.files import atomic_folder, write_lines
from how2.processing.media.audio import read_audio
from how2.processing.media.wav import Samples, write_wav
from how2.records import to_samples

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "how2/sample/grow-tomatoes.mp4"
TARGET = ROOT / "tests/features/kaldi"

# The compression methods are Kaldi's CM, CM2 and CM3, in that order.
KALDI_SCRIPT = """
compute-fbank-feats --num-mel-bins=40 --dither=0 scp:wav.scp ark:fbank.tmp
compute-kaldi-pitch-feats scp:wav.scp ark:- |
    process-kaldi-pitch-feats --delta-pitch-noise-stddev=0 ark:- ark:pitch.tmp
paste-feats --length-tolerance=2 ark:fbank.tmp ark:pitch.tmp ark,scp:features.ark,features.scp
grep clipped features.scp > clipped.tmp
compute-cmvn-stats '--spk2utt=ark:echo video clipped speech|' scp:features.scp ark:cmvn.ark
apply-cmvn --norm-vars=true '--utt2spk=ark:echo clipped video|' \\
    ark:cmvn.ark scp:clipped.tmp ark:normalised.ark
for method in 2 3 5; do
    sed "s/^clipped/method$method/" clipped.tmp |
        copy-feats --compress --compression-method=$method scp:- ark:-
done > compressed.ark
copy-feats ark:compressed.ark ark:decompressed.ark
rm *.tmp *.scp
"""


def excerpts() -> dict[str, Samples]:
    speech = read_audio(SOURCE)[: to_samples(5.5)]
    loudest = int(np.argmax(speech[to_samples(0.5) : -to_samples(0.5)])) + to_samples(0.5)
    word = speech[loudest - to_samples(0.25) : loudest + to_samples(0.25)]
    return {
        "clipped": np.clip(20.0 * word, -32768, 32767).astype(np.int16),
        "one-frame": speech[loudest : loudest + 400],
        # The longest audio with one frame of filter banks has two of pitch.
        "pitch-runs-longer": speech[loudest : loudest + 559],
        "silence": np.zeros(to_samples(0.2), np.int16),
        "speech": speech,
    }


def main() -> None:
    clips = excerpts()
    with atomic_folder(TARGET) as folder:
        for name, samples in clips.items():
            write_wav(folder / f"{name}.wav", samples)
        write_lines(folder / "wav.scp", (f"{name} {name}.wav" for name in clips))
        subprocess.run(["bash", "-eo", "pipefail", "-c", KALDI_SCRIPT], cwd=folder, check=True)


if __name__ == "__main__":
    main()
