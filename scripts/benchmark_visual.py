"""Measure `text_match`, the shot cuts and the visual models' speed, on captioned clips of camera video.

    python -m scripts.benchmark_visual SCENES [--keep FOLDER]

SCENES holds silent MP4s of one size at 25 frames a second, and captions.tsv with each one's name and caption.
They are joined in tens, under their captions as eSpeak NG speaks them. Every second clip gets another's.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from how2 import Corpus
from how2.common.console import table
from how2.processing.features.visual import RESNET, XCLIP, extract
from how2.processing.features.visual_encoders import TorchEncoder
from how2.processing.features.visual_models import load_with_transformers
from how2.stages.visual import VisualSettings, load_encoder
from tests.alignment.synthesis import RATE, speak
from tests.commands import how2

FRAME_RATE, CLIPS_PER_VIDEO = 25, 10
# `speak` puts a second of silence before a text, of which this much is left out.
SKIPPED_SECONDS = 0.7


def join(clips: Sequence[Path], texts: Sequence[str], path: Path) -> list[float]:
    """Write a video with subtitles, and return when each clip starts. One holds still until its text ends."""
    starts, sounds, cues, shown = [], [], ["WEBVTT"], 0
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", FRAME_RATE, {"preset": "ultrafast", "crf": "18"})
        audio = output.add_stream("aac", RATE, layout="mono")
        for clip, text in zip(clips, texts, strict=True):
            sound = speak("en-us", [text])[0][round(SKIPPED_SECONDS * RATE) :]
            with av.open(str(clip)) as source:
                frames = [frame.to_ndarray(format="yuv420p") for frame in source.decode(video=0)]
            frames += frames[-1:] * (len(sound) * FRAME_RATE // RATE + 1 - len(frames))
            starts.append(shown / FRAME_RATE)
            times = starts[-1] + 0.3, starts[-1] + len(sound) / RATE - 0.5
            cues.append(
                " --> ".join(f"{int(each // 60):02}:{each % 60:06.3f}" for each in times) + f"\n{text}"
            )
            sounds.append(np.pad(sound, (0, len(frames) * RATE // FRAME_RATE - len(sound))))
            for pixels in frames:
                frame = av.VideoFrame.from_ndarray(pixels, "yuv420p")
                if not shown:
                    video.width, video.height = frame.width, frame.height
                frame.pts, shown = shown, shown + 1
                output.mux(video.encode(frame))
        track = av.AudioFrame.from_ndarray(np.concatenate(sounds, dtype=np.float32)[None], "fltp", "mono")
        track.sample_rate, track.pts = RATE, 0
        output.mux(video.encode(None) + audio.encode(track) + audio.encode(None))
    path.with_suffix(".vtt").write_text("\n\n".join(cues) + "\n", "utf-8")
    return starts


def measure_matching(scenes: Path, folder: Path) -> None:
    lines = (scenes / "captions.tsv").read_text("utf-8").splitlines()
    clips, captions = zip(
        *((scenes / name, text) for name, text in (each.split("\t") for each in lines)), strict=True
    )
    spoken = list(captions)
    spoken[1::2] = np.roll(captions[1::2], len(captions) // 4).tolist()
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    starts = {}
    for first in range(0, len(clips), CLIPS_PER_VIDEO):
        some = slice(first, first + CLIPS_PER_VIDEO)
        starts[first] = join(clips[some], spoken[some], folder / f"videos/{first}.mp4")
    work = folder / "work"
    how2(
        "run", folder / "videos", "--visual-model", XCLIP, "--no-video", "--min-score", 0, "-j", 1, "-w", work
    )

    corpus = Corpus(work)
    examples = [example for split in corpus.values() for example in split]
    clip_of = {
        each.id: int(each.video_id)
        + np.searchsorted(starts[int(each.video_id)], (each.start + each.end) / 2)
        - 1
        for each in examples
    }
    is_right = [clip_of[each.id] % 2 == 0 for each in examples]
    matches = np.array([each.columns["text_match"] for each in examples])
    area = roc_auc_score(is_right, matches)
    print(f"text_match on {len(examples)} sentences: area under the ROC curve {area:.3f}.")
    for name, own in (("Right", matches[is_right]), ("Swapped", matches[np.logical_not(is_right)])):
        print(f"{name} captions, 10th, 50th and 90th percentile: {np.percentile(own, [10, 50, 90]).round(3)}")
    firsts = sum(clip_of[corpus.search(text, 1)[0][0].id] == number for number, text in enumerate(captions))
    print(f"A search for its caption finds the clip first for {firsts} of {len(clips)}.")
    cuts = {first: np.load(work / f"features/visual/{first}/cuts.npy") for first in starts}
    found = [np.isclose(cuts[first], each).any() for first in starts for each in starts[first][1:]]
    others = sum(map(len, cuts.values())) - sum(found)
    print(f"Cuts: {sum(found)} of {len(found)} joins to the frame, and {others} within the clips.")


def measure_speed(video: Path) -> None:
    cpu = torch.device("cpu")
    torch.set_num_threads(1)
    encoders = {
        "ResNet-50 on torch": TorchEncoder(load_with_transformers(RESNET, cpu), 1, cpu, torch.float32),
        "ResNet-50": load_encoder(VisualSettings(device="cpu")),
        "X-CLIP": load_encoder(VisualSettings(model=XCLIP, device="cpu")),
    }
    rows, vectors = [["model", "CPU seconds for a minute of video, with decoding"]], []
    for name, encoder in encoders.items():
        started = time.process_time()
        found = extract(encoder, video)
        rows.append([name, f"{60 * (time.process_time() - started) / found.times[-1, 1]:.1f}"])
        vectors.append(torch.from_numpy(found.vectors).double())
    print(table(rows, "<>"))
    print(f"Least cosine of ResNet-50 on the two runtimes: {torch.cosine_similarity(*vectors[:2]).min():.7f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--keep", type=Path, help="where to leave the videos and their corpus")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        measure_matching(arguments.scenes, folder)
        measure_speed(folder / "videos/0.mp4")


if __name__ == "__main__":
    main()
