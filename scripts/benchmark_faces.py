"""Measure who is found to speak, and the sound's offset, on GRID's clips side by side at 720p.

    python scripts/benchmark_faces.py ../shared/data SCRATCH [CONDITION...]

Each pair of people is shown with each GRID voice, and with sentences of TIMIT. Every sentence is judged
alone, as if it were a video of its own. The features were chosen on the first three people.
"""

import subprocess
import sys
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import av
import cv2
import numpy as np

import how2
from how2.processing.faces.active_speaker import faces_around, find_speaker
from how2.processing.faces.detector import FaceDetector
from how2.processing.faces.lip_sync import CONTEXT_SECONDS, Articulation
from how2.processing.media.wav import read_around
from how2.workdir.folder import Workdir

HELD_OUT = {"pwij3p", "sbwe5n"}
WIDTH, HEIGHT, SECONDS = 1280, 720, 3
OFFSETS = np.arange(-10, 11) / 25
# The zoom of each clip, the frames a second, the roll in degrees, and the camera's sway in pixels.
CONDITIONS = {
    "plain": (1.7, 25, 0, 0),
    "small": (0.4, 25, 0, 0),
    "swaying": (1.4, 25, 15, 40),
    "15fps": (1.7, 15, 0, 0),
}


def side_by_side(clips, path, zoom, rate, roll, sway):
    """Write a silent video of two clips, each in its half of the picture."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "23", "threads": "1"})
        stream.width, stream.height = WIDTH, HEIGHT
        for seconds in np.arange(SECONDS * rate) / rate:
            matrix = cv2.getRotationMatrix2D((180, 144), roll * np.cos(2 * seconds), zoom)
            matrix[:, 2] += WIDTH / 4 - 180 + sway * np.sin(4 * seconds), HEIGHT / 2 - 144
            halves = [
                cv2.warpAffine(each[round(25 * seconds)], matrix, (WIDTH // 2, HEIGHT)) for each in clips
            ]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.hstack(halves), "rgb24")))
        output.mux(stream.encode())


def read_voices(source, work):
    """Return each aligned sentence of a folder, with the articulation that it predicts."""
    flags = ["-w", work, "--no-video", "--no-visual", "-j", "1"]
    subprocess.run([sys.executable, "-m", "how2", "run", source, *flags], check=True, capture_output=True)
    examples = [each for split in how2.Corpus(work).values() for each in split]
    sounds = {clip.id: read_around(work, clip, CONTEXT_SECONDS) for clip in Workdir(work).clips}
    return [(each, Articulation(*sounds[each.id], each.words)) for each in examples]


def judge(faces, voice, late):
    """Return the side that is found to speak, or None, and its offset, when the sound is this late."""
    example, speech = voice
    moved = faces.copy()
    moved["time"] -= late
    speaking = find_speaker(moved, speech, (example.start, example.end))
    if not (speaking and speaking.posterior.any()):
        return None, None
    return int(speaking.box[0] + speaking.box[2] / 2 > WIDTH / 2), speaking.offset


def main(data, scratch, conditions):
    scratch.mkdir(parents=True, exist_ok=True)
    grid = {voice[0].video_id: voice for voice in read_voices(data / "faces", scratch / "grid")}
    timit = read_voices(data / "talks/clean", scratch / "timit")[::4]
    clips = {
        name: [
            each.to_ndarray(format="rgb24") for each in av.open(data / f"faces/{name}.mp4").decode(video=0)
        ]
        for name in sorted(grid)
    }
    detect = FaceDetector(data / "models/yunet.onnx")
    for condition in conditions:
        right, seconds = defaultdict(list), []
        for pair in combinations(clips, 2):
            if not (path := scratch / f"{condition}-{'-'.join(pair)}.mp4").exists():
                side_by_side([clips[name] for name in pair], path, *CONDITIONS[condition])
            started = time.process_time()
            (faces,) = faces_around(path, [(0, SECONDS)], detect)
            seconds.append(time.process_time() - started)
            for name, voice in grid.items():
                if name not in pair:
                    held = bool(HELD_OUT & {*pair, name})
                    right["a third GRID voice", held].append(judge(faces, voice, 0)[0] is None)
                    continue
                held = name in HELD_OUT
                right["one's own voice", held].append(judge(faces, voice, 0)[0] == pair.index(name))
                for late in OFFSETS:
                    side, found = judge(faces, voice, late)
                    right["offset to a frame", held].append(
                        side == pair.index(name) and abs(found - late) < 0.041
                    )
            for voice in timit:
                found = judge(faces, voice, 0.4 - voice[0].start)[0]
                right["a TIMIT voice", bool(HELD_OUT & {*pair})].append(found is None)
        print(f"{condition}: {SECONDS / np.mean(seconds):.1f} times real time on one core")
        for (test, held), each in sorted(right.items()):
            print(f"  {test}, {'held out' if held else 'tuned on'}: {sum(each)} of {len(each)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or CONDITIONS)
