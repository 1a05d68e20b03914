"""Time `how2 report` and the page in Chromium, on a generated corpus as large as How2's 300h.

    python -m scripts.benchmark_report [--sentences 185000] [--topics]

Each sentence has 20 timed words, drawn from 40,000 by Zipf's law, a translation, and one of 5,000 speakers.
There is no media. The CPU time is that of all processes, the browser's included.
"""

import argparse
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from how2.tools.topics.lda import PAPER_TOPICS
from tests.corpora import Line, Talk, build_corpus

SENTENCES_PER_VIDEO = 14
VOCABULARY = 40_000
SPEAKERS = 5_000


def generate(sentences: int) -> list[Talk]:
    """Half of a video's words are common to all videos, and half are those of its subject."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 7))) for _ in range(VOCABULARY)]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    subjects = [rng.sample(words, VOCABULARY) for _ in range(PAPER_TOPICS)]

    def line(video: int) -> Line:
        subject, speaker = subjects[video % PAPER_TOPICS], {"speaker": f"speaker{video % SPEAKERS}"}
        drawn = rng.choices(words, cum_weights=zipf, k=10) + rng.choices(subject, cum_weights=zipf, k=10)
        translations = {"pt": " ".join(reversed(drawn))}
        return Line(" ".join(drawn), rng.uniform(0.5, 1), translations=translations, fields=speaker)

    return [
        Talk(f"video{number:05}", [line(number) for _ in range(SENTENCES_PER_VIDEO)])
        for number in range(-(-sentences // SENTENCES_PER_VIDEO))
    ]


def cpu_seconds() -> float:
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in processes)


@contextmanager
def timed(label: str) -> Iterator[None]:
    start, cpu = time.perf_counter(), cpu_seconds()
    yield
    print(f"{label:<22}{time.perf_counter() - start:8.2f} s {cpu_seconds() - cpu:8.2f} s of CPU", flush=True)


def time_page(path: Path, text: str, sentence_id: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        actions = {
            "open the page": lambda: page.goto(path.as_uri()),
            "list lowest scores": lambda: page.click("[data-view=lowest]"),
            "turn a page": lambda: page.click("#next"),
            "sort by a number": lambda: page.select_option("#sort", "start"),
            "filter by a number": lambda: (page.fill("#filter-given", "2"), page.click("#filter button")),
            "list the speakers": lambda: page.click("#list-speakers"),
            "sort by text": lambda: page.select_option("#sort", "text"),
            "list one speaker": lambda: page.click("#speaker"),
            "remove the filter": lambda: page.click(".term"),
            "first search": lambda: page.fill("#search", text),
            "later search": lambda: page.fill("#search", sentence_id),
        }
        for label, action in actions.items():
            with timed(label):
                action()
                page.wait_for_function("!document.querySelector('[aria-busy=true]')", timeout=0)
        if page.inner_text("#sentence-id") != sentence_id:
            sys.exit(f"The search did not find {sentence_id}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sentences", type=int, default=185_000)
    parser.add_argument("--topics", action="store_true", help="Run and time `how2 topics` first.")
    arguments = parser.parse_args()
    videos = generate(arguments.sentences)
    with tempfile.TemporaryDirectory() as folder:
        root = build_corpus(Path(folder), videos).root
        print(f"{len(videos) * SENTENCES_PER_VIDEO:,} sentences in {len(videos):,} videos")
        for command in ("topics", "report") if arguments.topics else ("report",):
            with timed(f"how2 {command}"):
                program = Path(sys.executable).with_name("how2")
                subprocess.run([program, command, "-w", root], check=True, stdout=subprocess.DEVNULL)
        size = sum(path.stat().st_size for path in (root / "report").rglob("*.*"))
        print(f"{'size of the report':<22}{size / 1e6:8.1f} MB")
        time_page(root / "report" / "index.html", videos[-1].lines[-1].text, f"{videos[-1].id}_0")


if __name__ == "__main__":
    main()
