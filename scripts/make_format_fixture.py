"""Pack two tiny work folders of today's format into tests/formats/, for later releases to open.

    python -m scripts.make_format_fixture

One is built from a user's own videos and the other from a made-up copy of How2. Run it once per format.
"""

import csv
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from how2.common.files import write_lines
from how2.workdir.folder import FORMAT
from tests.commands import how2, rows
from tests.videos import copy_sample, vtt

TARGET = Path(__file__).parents[1] / "tests" / "formats" / f"{FORMAT}.tar.xz"
KNOTS = ["Make a small loop.", "Pull the rope tight."]
DRAFTS = ["egg_0 Hoje vou cozer ovos.", "knots_0 Faça pequeno laço.", "knots_1 Puxe corda apertada."]


def first_sentence(folder):
    """The MP4 and the text of a sentence of the sample."""
    how2("run", copy_sample(folder / "videos", ["boil-an-egg"]), "--no-visual", "-w", folder)
    return folder / rows(folder, "clips")[0]["video"], rows(folder, "sentences")[0]["text"]


def build_own(work, clip, text):
    videos = work / "videos"
    write_lines(videos / "egg.vtt", [vtt(text)])
    write_lines(videos / "egg.description", ["How to boil an egg."])
    write_lines(videos / "knots.vtt", [vtt(*KNOTS)])
    write_lines(videos / "silent.vtt", [vtt("[Music]")])
    shutil.copy(clip, videos / "egg.mp4")
    how2("run", videos, "--min-score", 0.4, "-w", work)
    write_lines(work / "drafts.txt", DRAFTS)
    how2("translate", "draft", "--from", work / "drafts.txt", "-w", work)
    how2("translate", "tasks", "-w", work)
    with (work / "exports/tasks/pt.csv").open(encoding="utf-8-sig") as file:
        answers = [f"{task['task']},Um teste.,test" for task in csv.DictReader(file)]
    write_lines(work / "answers.csv", ["task,translation,worker", *answers])
    how2("translate", "collect", work / "answers.csv", "-w", work)
    how2("assemble", "-w", work)
    how2("topics", "-w", work)


def build_official(work, clip, text):
    copy = work / "copy"
    segments = ["eggsAndPots_0 eggsAndPots 0.00 2.50", "knotsInRope_0 knotsInRope 1.00 3.00"]
    write_lines(copy / "cv05_utt/segments", segments)
    write_lines(copy / "cv05_utt/text", [f"eggsAndPots_0 {text}", f"knotsInRope_0 {KNOTS[0]}"])
    shutil.copy(clip, copy / "eggsAndPots.mp4")
    how2("run", "--subset", "2000h", "--offline", "--from", copy, "--no-visual", "-w", work)


def main():
    if TARGET.exists():
        sys.exit(f"{TARGET} exists, and stands for the folders that users already have.")
    with TemporaryDirectory() as name:
        folder = Path(name)
        sentence = first_sentence(folder / "sample")
        build_own(folder / "own", *sentence)
        build_official(folder / "official", *sentence)
        with tarfile.open(TARGET, "w:xz") as archive:
            for work in ("own", "official"):
                archive.add(folder / work, work)


if __name__ == "__main__":
    main()
