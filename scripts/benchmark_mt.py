"""Train the small MT baseline on How2's val text, and compare it with copying the source.

    python scripts/benchmark_mt.py COPY/data/val WORKDIR

The folder must hold text.id.en and text.id.pt. Of every 15 videos, one validates and two are the test set.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from how2.common.files import read_text
from how2.processing.text.normalise import normalise
from how2.records import Member, Sentence, Video
from how2.tools.baselines.examples import select
from how2.tools.baselines.experiments import TrainOptions, decode_run, train_run
from how2.tools.baselines.runs import Run
from how2.tools.baselines.tasks import TASKS, read_hparams
from how2.tools.scoring.scores import Score, score_texts
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

VIDEO_ID_LENGTH = 11
# Marks the videos of a work folder that this script made, and so may overwrite.
SOURCE = "benchmark_mt"
SPLIT_CYCLE = ["train"] * 12 + ["val", "test", "test"]


def read_sentences(path: Path) -> dict[str, str]:
    return dict(line.split(maxsplit=1) for line in read_text(path).strip().split("\n"))


def build_workdir(folder: Path, workdir: Workdir) -> None:
    english, portuguese = read_sentences(folder / "text.id.en"), read_sentences(folder / "text.id.pt")
    videos = defaultdict(list)
    for key, text in sorted(english.items()):
        video = key[:VIDEO_ID_LENGTH]
        videos[video].append(
            Sentence(id=key, video_id=video, text=text, translations={"pt": portuguese[key]})
        )
    members = [
        Member(
            video_id=video, split=SPLIT_CYCLE[number % len(SPLIT_CYCLE)], sentences=[row.id for row in rows]
        )
        for number, (video, rows) in enumerate(videos.items())
    ]
    with workdir.locked():
        workdir.videos.write([encode(Video(id=video, source=SOURCE) for video in videos)])
        workdir.sentences.write(map(encode, videos.values()))
        workdir.members.write([encode(members)])


def score_copying(run: Run) -> Score:
    examples = select(run, read_hparams("paper", run.task), "test").examples
    sources = [normalise(each.text, language="en") for each in examples]
    references = [normalise(each.target, language="pt") for each in examples]
    return score_texts("bleu", references, sources, [example.video_id for example in examples])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("workdir", type=Workdir)
    parser.add_argument("--config", default="small")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if any(video.source != SOURCE for video in arguments.workdir.videos):
        parser.error(f"{arguments.workdir.root} already holds a corpus. Name a new folder.")

    build_workdir(arguments.folder, arguments.workdir)
    run = Run(arguments.workdir, TASKS["mt"], False, arguments.seed)
    train_run(run, TrainOptions(arguments.config, arguments.epochs))
    print("copying:", score_copying(run))
    print("trained:", decode_run(run, "test", "auto"))


if __name__ == "__main__":
    main()
