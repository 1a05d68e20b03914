"""Pack tiny work folders of today's format into tests/formats/, for later releases to open.

    python -m scripts.make_format_fixture NAME

`own` is built from a user's own videos, `rebuilt` from that corpus's recipe, and `official` from a made-up
copy of How2. NAME starts with the format's number. An archive that exists is never made again.
"""

import csv
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from how2.common.files import write_lines
from tests.commands import how2, rows
from tests.videos import copy_sample, vtt

KNOTS = ["Make a small loop.", "Pull the rope tight.", "Cut off the end."]
DRAFTS = ["egg_0 Hoje vou cozer ovos.", "knots_0 Faça pequeno laço.", "knots_1 Puxe corda apertada."]
COUNTING = """import how2


class Words(how2.CustomStage):
    def process(self, examples, folder):
        return [{"id": each.id, "word_count": len(each.text.split())} for each in examples]
"""


def sample_sentences(folder):
    """The MP4 and the text of each sentence of a sample video."""
    how2("run", copy_sample(folder / "videos", ["boil-an-egg"]), "--no-visual", "-w", folder)
    pairs = zip(rows(folder, "clips"), rows(folder, "sentences"), strict=True)
    return [(folder / clip["video"], sentence["text"]) for clip, sentence in pairs]


def build_own(work, sentences):
    videos = work / "videos"
    write_lines(videos / "egg.vtt", [vtt(sentences[0][1])])
    write_lines(videos / "egg.de.vtt", [vtt("Heute zeige ich dir, wie man ein Ei kocht.")])
    write_lines(videos / "egg.description", ["How to boil an egg."])
    write_lines(videos / "away.vtt", [vtt(sentences[3][1])])
    write_lines(videos / "knots.vtt", [vtt(*KNOTS)])
    write_lines(videos / "silent.vtt", [vtt("[Music]")])
    for name, number in {"egg": 0, "away": 3, "bare": 4}.items():
        shutil.copy(sentences[number][0], videos / f"{name}.mp4")
    write_lines(work / "counting.py", [COUNTING])
    write_lines(work / "counting.yaml", ["stages: {counting: {class: counting.Words}}"])
    machine = "--transcribe", "--asr-model", "tiny"
    pairs = "--translations", "de", "--min-pair-confidence", 0.1
    how2("run", videos, "--min-score", 0.4, *machine, *pairs, "-c", work / "counting.yaml", "-w", work)
    # Its results are then held.
    (work / "shelf").mkdir()
    for path in list(videos.glob("away.*")):
        shutil.move(path, work / "shelf")
    write_lines(work / "right.csv", ["id,text", "knots_0,Make a wide loop."])
    write_lines(work / "bad.txt", ["knots_2"])
    how2("run", "--corrections", work / "right.csv", "--exclude", work / "bad.txt", "-w", work)
    write_lines(work / "drafts.txt", DRAFTS)
    how2("translate", "draft", "--to", "pt", "--from", work / "drafts.txt", "-w", work)
    how2("translate", "tasks", "--to", "pt", "-w", work)
    with (work / "exports/tasks/pt.csv").open(encoding="utf-8-sig") as file:
        answers = [f"{task['task']},Um teste.,test" for task in csv.DictReader(file)]
    write_lines(work / "answers.csv", ["task,translation,worker", *answers])
    how2("translate", "collect", work / "answers.csv", "--to", "pt", "-w", work)
    how2("run", "-w", work)
    how2("topics", "-w", work)


def build_rebuilt(work, own):
    how2("export", "recipe", "--own-text", "--out", work.parent / "recipe", "-w", own)
    copy = shutil.copytree(own / "videos", work / "copy")
    how2("run", "--recipe", work.parent / "recipe", "--from", copy, "--offline", "--no-visual", "-w", work)


def build_official(work, clip, text):
    copy = work / "copy"
    segments = ["eggsAndPots_0 eggsAndPots 0.00 2.50", "knotsInRope_0 knotsInRope 1.00 3.00"]
    write_lines(copy / "cv05_utt/segments", segments)
    write_lines(copy / "cv05_utt/text", [f"eggsAndPots_0 {text}", f"knotsInRope_0 {KNOTS[0]}"])
    shutil.copy(clip, copy / "eggsAndPots.mp4")
    how2("run", "--subset", "2000h", "--offline", "--from", copy, "--no-visual", "-w", work)


def main(name):
    target = Path(__file__).parents[1] / "tests" / "formats" / f"{name}.tar.xz"
    if target.exists():
        sys.exit(f"{target} exists, and stands for the folders that users already have.")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        sentences = sample_sentences(folder / "sample")
        build_own(folder / "own", sentences)
        build_rebuilt(folder / "rebuilt", folder / "own")
        build_official(folder / "official", *sentences[0])
        with tarfile.open(target, "w:xz") as archive:
            for part in ("own", "recipe", "rebuilt", "official"):
                archive.add(folder / part, part, filter=lambda each: None if "pycache" in each.name else each)


if __name__ == "__main__":
    main(*sys.argv[1:])
