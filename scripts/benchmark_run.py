"""Time a whole `how2 run -j 1` beside one plain x264 encode of the same videos, and check what it makes.

    python scripts/benchmark_run.py VIDEOS [--minutes 5] [--keyframe-seconds 5] [--height 1080]

The plain encode is the yardstick. One decode and the visual model's arithmetic are what no run can do
without. The clips' size and SSIM are compared with those of one ffmpeg call per sentence, and the first
video's vectors with those of float32 on every window. With either of the last two options the videos are
first encoded anew, as a video site would.
"""

import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from benchmark_clips import ffmpeg
from media_benchmarks import argument_parser, how2, megabytes, repeated, require, timed

from how2.common.console import table
from how2.processing.features.visual import extract, split_windows
from how2.processing.media.frames import read_frames, stream_frames
from how2.stages.visual import VisualSettings, load_encoder
from how2.workdir.folder import Workdir

FFMPEG = ["ffmpeg", "-nostdin", "-y", "-v", "error", "-threads", "1"]
X264 = ["-c:v", "libx264", "-crf", "23", "-threads", "1"]
# A child's peak memory starts at its parent's, so the parent has to be small.
PEAK = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"


def as_uploaded(videos: Path, folder: Path, seconds: float | None, height: int | None) -> Path:
    """Return a folder of the same videos with this key frame interval and height."""
    folder.mkdir()
    keys = ["-force_key_frames", f"expr:gte(t,n_forced*{seconds})", "-sc_threshold", "0"] if seconds else []
    scale = ["-vf", f"scale=-2:{height}"] if height else []
    for path in videos.iterdir():
        if path.suffix == ".mp4":
            timed([[*FFMPEG, "-i", path, *X264, "-preset", "fast", *keys, *scale, folder / path.name]])
        else:
            (folder / path.name).symlink_to(path.resolve())
    return folder


def mean_ssim(workdir: Workdir, clips: dict[str, Path]) -> float:
    """Return the mean SSIM in luma between the first video's clips and the source's frames, by ffmpeg."""
    video, scores = next(iter(workdir.videos)), []
    for clip in workdir.clips.of(video.id):
        media = workdir.resolve(str(video.media))
        with av.open(str(clips[clip.id])) as container:
            first = next(container.decode(video=0)).to_ndarray(format="rgb24").astype(int)
        # ffmpeg starts at the first frame after the time, and how2 at the nearest.
        step = 1 / (video.frame_rate or 30)
        start = min(
            (round(clip.start / step + later) * step for later in (0, 1)),
            key=lambda time: abs(read_frames(media, (time, time + step), None, None)[0] - first).mean(),
        )
        graph = "[0:v]setpts=N/TB[a];[1:v]setpts=N/TB[b];[a][b]ssim=shortest=1"
        inputs = ["-i", clips[clip.id], "-ss", str(max(start - step / 2, 0)), "-i", media]
        log = subprocess.run(
            ["ffmpeg", *inputs, "-lavfi", graph, "-an", "-f", "null", "-"], capture_output=True, text=True
        )
        scores.append(float(re.findall(r"SSIM Y:([\d.]+)", log.stderr)[0]))
    return float(np.mean(scores))


def least_cosine(workdir: Workdir) -> float:
    """Return the least cosine between the first video's vectors and those that no shortcut went into."""
    video, encoder = next(iter(workdir.videos)), load_encoder(VisualSettings(precision="fp32"))
    windows = split_windows(stream_frames(workdir.resolve(str(video.media))), 1, encoder.preprocess)
    exact = np.concatenate([encoder.encode(window.images[None]) for window in windows])
    made = np.load(workdir.root / "features/visual" / video.id / "windows.npy")
    return float(
        np.min(np.sum(exact * made, axis=1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(made, axis=1))
    )


def model_seconds(media: list[Path]) -> float:
    """Return the CPU seconds that the default visual model itself takes for these videos."""
    encoder, spent = load_encoder(VisualSettings()), []
    encode = encoder.encode

    def timed_encode(images):
        start = time.process_time()
        vectors = encode(images)
        spent.append(time.process_time() - start)
        return vectors

    encoder.encode = timed_encode
    for path in media:
        extract(encoder, path)
    return sum(spent)


def compare(videos: Path, minutes: float, folder: Path) -> None:
    workdir, hours = repeated(videos, minutes, folder)
    media = {video.id: workdir.resolve(str(video.media)) for video in workdir.videos}
    plain = (
        [*FFMPEG, "-i", path, "-an", *X264, "-preset", "veryfast", folder / "plain.mp4"]
        for path in media.values()
    )
    seconds = {"One plain encode": timed(plain).cpu}
    seconds["One decode"] = timed([*FFMPEG, "-i", path, "-f", "null", "-"] for path in media.values()).cpu
    seconds["The model's arithmetic"] = model_seconds(list(media.values()))
    copying, default = Workdir(folder / "copy"), Workdir(folder / "default")
    seconds["how2 run"] = timed([how2(default, "run", folder / "videos", "-j", "1")]).cpu
    seconds["how2 run --clips copy"] = timed(
        [how2(copying, "run", folder / "videos", "--clips", "copy", "-j", "1")]
    ).cpu
    seconds["how2 cut"] = timed([how2(default, "cut", "--force", "-j", "1")]).cpu
    (theirs := folder / "theirs").mkdir()
    seconds["ffmpeg, a call per clip"] = timed(
        ffmpeg(media[clip.video_id], clip, theirs) for clip in default.clips
    ).cpu
    print(f"{60 * hours:.1f} minutes in {len(media)} videos")
    rows = [
        (name, f"{each:.1f}", f"{each / seconds['One plain encode']:.2f}") for name, each in seconds.items()
    ]
    print(table([("", "CPU s", "yardsticks"), *rows], "<>>"))
    made = {
        "ffmpeg": {clip.id: theirs / f"{clip.id}.mp4" for clip in default.clips},
        "how2": {clip.id: default.resolve(str(clip.video)) for clip in default.clips},
    }
    for name, clips in made.items():
        print(f"{name}: {megabytes(clips.values()):.1f} MB, SSIM {mean_ssim(default, clips):.4f}")
    print(f"Copied: {megabytes(copying.root.glob('clips/*/*.mp4')):.1f} MB")
    print(f"Least cosine: {least_cosine(default):.5f}")


def peak_memory(videos: Path, folder: Path) -> None:
    """Print the most memory that any process of a run takes. Linux gives it in kilobytes."""
    command = how2(Workdir(folder / "memory"), "run", videos, "-j", "1")
    done = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, check=True)
    print(f"Peak memory: {int(done.stdout) / 1000:.0f} MB")


def main() -> None:
    parser = argument_parser(__doc__, minutes=5)
    parser.add_argument("--keyframe-seconds", type=float)
    parser.add_argument("--height", type=int, help="measure only the peak memory, at this height")
    arguments = parser.parse_args()
    require(parser, "ffmpeg")
    with TemporaryDirectory() as name:
        videos, folder = arguments.videos, Path(name)
        if arguments.keyframe_seconds or arguments.height:
            videos = as_uploaded(videos, folder / "uploaded", arguments.keyframe_seconds, arguments.height)
        if arguments.height:
            peak_memory(videos, folder)
        else:
            compare(videos, arguments.minutes, folder)


if __name__ == "__main__":
    main()
