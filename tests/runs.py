"""Whole runs on a work folder."""

import re

from how2 import Corpus
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from tests.commands import how2


def redone(work, *arguments):
    """How many videos each stage worked on."""
    said = how2("run", *arguments, "-w", work).stderr
    return {
        stage: int(number) for stage, number in re.findall(r"^(\w+): (\d+) videos? done", said, re.MULTILINE)
    }


def run_here(work, forget=(), **sections):
    """Run in this process, which is many times quicker, and return the dataset's sentences."""
    run(Workdir(work), "run", Arguments(flags=sections, forget=forget), Options(debug=True))
    corpus = Corpus(work)
    return [example.text for split in corpus for example in corpus[split]]
