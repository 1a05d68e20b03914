"""What each stage makes of a small corpus, in a form that can be compared across machines.

    python -m tests.runner.outputs

records it in outputs.json, for those stages whose version, or that of an earlier stage, has been raised.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import kaldiio
import numpy as np

from how2.pipeline.config import STAGES, open_stages
from how2.processing.media.wav import read_wav
from how2.runner.stage import Stage
from how2.workdir.folder import Workdir
from tests.recipes.conftest import GERMAN
from tests.recognition.sounds import FIRST, recording, speech
from tests.runs import run_here
from tests.videos import copy_sample, vtt

RECORD = Path(__file__).with_name("outputs.json")
# The speaker and face models are not among the tests' downloads.
PER_VIDEO = [stage for stage in STAGES if issubclass(stage, Stage) and stage.name not in ("diarize", "faces")]
QUIRKS = [
    "SAM: Dr. Lee paid $3.50 [laughs] at 5 p.m. It's",
    "<i>İYİ</i>... &amp; [ __ ] cheap! >> Is it?",
    "♪ La la ♪",
]
# Paths and checksums say nothing of their own.
LEFT_OUT = {"checksum", "clips", "model", "source"}


def versions(stage):
    """The versions of a stage and of those before it, any of which may change its output."""
    return {each.name: each.version for each in PER_VIDEO[: PER_VIDEO.index(stage) + 1]}


def build(work, whisper):
    videos = copy_sample(work / "videos", {"egg": "boil-an-egg", "wall": "paint-a-wall"})
    (videos / "egg.de.vtt").write_text(GERMAN, "utf-8")
    cues = (videos / "wall.en.vtt").read_text().split("\n\n")[1:]
    spoken = " ".join(cue.partition("\n")[2] for cue in cues).replace("\n", " ")
    (videos / "wall.txt").write_text(f"Ann: {spoken}\n\nThese words are never spoken by anybody at all.\n")
    (videos / "wall.en.vtt").unlink()
    (videos / "quirks.vtt").write_text(vtt(*QUIRKS), "utf-8")
    recording(videos, speech(FIRST), name="bare")
    (work / "right.csv").write_text("id,text\negg_3,Do you like a runny yolk?\n")
    run_here(
        work,
        fetch={"sources": [str(videos)], "translations": "de"},
        transcribe={"enabled": True, "model": str(whisper)},
        segment={"corrections": [str(work / "right.csv")]},
        quality={"enabled": True},
        crosstalk={"enabled": True},
    )
    stages = [stage for stage in open_stages(Workdir(work)) if type(stage) in PER_VIDEO]
    lines = {stage.name: stage.manifest.path.read_text("utf-8") for stage in stages}
    return {name: dict(flat(work, [*map(json.loads, text.splitlines())])) for name, text in lines.items()}


def flat(work, value, key=""):
    """Every value in some rows and in their files, by its place. Empty ones, as in a new field, are not."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from () if name in LEFT_OUT else flat(work, item, f"{key}/{name}")
    elif isinstance(value, str) and value.startswith(("clips/", "features/")):
        yield from flat(work, described(work / value), key)
    elif value:
        yield key, round(value, 3) if isinstance(value, float) else value


def described(path):
    if path.suffix == ".txt":
        return path.read_text("utf-8")
    if path.suffix == ".wav":
        samples = read_wav(path) / 32768
        return {"seconds": len(samples) / 16_000, "level": float(samples.std())}
    if path.suffix == ".mp4":
        with av.open(str(path)) as clip:
            codec, frames = clip.streams.video[0].codec_context, list(clip.decode(video=0))
            return {
                "codec": f"{codec.codec_tag} {codec.profile} {codec.height}",
                "seconds": len(frames) / 100,
            }
    array = np.load(path) if path.suffix == ".npy" else kaldiio.load_mat(str(path))
    return {"width": array.shape[-1], "log_mean": float(np.log(np.abs(array).mean()))}


def differences(name, recorded, found):
    """The values of a stage that differ. A processor may move a few numbers a little, but none far."""

    def gap(key):
        was, now = recorded.get(key, 0), found.get(key, 0)
        return abs(was - now) if {type(was), type(now)} <= {int, float} else float(was != now)

    gaps = {key: gap(key) for key in {*recorded, *found} if gap(key) > 0.005}
    # Whisper runs in int8, which each instruction set rounds in its own way.
    may_move = len(recorded) / (3 if name == "transcribe" else 10)
    is_noise = len(gaps) <= may_move and max(gaps.values(), default=0) < 0.1
    return {} if is_noise else {key: (recorded.get(key), found.get(key)) for key in sorted(gaps)}


def main():
    record = json.loads(RECORD.read_text("utf-8")) if RECORD.exists() else {}
    with TemporaryDirectory() as folder:
        found = build(Path(folder).resolve(), "tiny")
    for stage in PER_VIDEO:
        if record.get(stage.name, {}).get("versions") != versions(stage):
            record[stage.name] = {"versions": versions(stage), "output": found[stage.name]}
        elif changed := differences(stage.name, record[stage.name]["output"], found[stage.name]):
            sys.exit(f"{stage.name} gives another result, so raise its version first: {changed}")
    RECORD.write_text(json.dumps(record, indent=0, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
