"""Whole runs on a work folder."""

import io
import re
from contextlib import redirect_stderr

from how2 import Corpus
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from tests.commands import how2


def worked_on(said):
    """How many videos each stage computed a result for, from what a run said."""
    lines = re.findall(r"^(\w+): (\d.*)", said, re.MULTILINE)
    counts = {stage: sum(map(int, re.findall(r"(\d+) videos? done", rest))) for stage, rest in lines}
    return {stage: number for stage, number in counts.items() if number}


def redone(work, *arguments):
    return worked_on(how2("run", *arguments, "-w", work).stderr)


def said_here(work, forget=(), renew=False, **sections):
    """Run in this process, and return what the run said."""
    with redirect_stderr(io.StringIO()) as said:
        run(Workdir(work), "run", Arguments(flags=sections, forget=forget), Options(debug=True, renew=renew))
    return said.getvalue()


def run_here(work, forget=(), **sections):
    """Run in this process, which is many times quicker, and return the dataset's sentences."""
    run(Workdir(work), "run", Arguments(flags=sections, forget=forget), Options(debug=True))
    corpus = Corpus(work)
    return [example.text for split in corpus for example in corpus[split]]
