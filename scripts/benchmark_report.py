"""Time `how2 topics`, `how2 report` and the page in Chromium, on a generated corpus as large as How2's 300h.

    python -m scripts.benchmark_report [--sentences 185000]

Each sentence has 20 timed words, drawn from 40,000 by Zipf's law, and a translation. There is no media.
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

from playwright.sync_api import sync_playwright

from how2.tools.topics.lda import PAPER_TOPICS
from tests.corpora import Line, Talk, build_corpus

SENTENCES_PER_VIDEO = 14
VOCABULARY = 40_000


def generate(sentences: int) -> list[Talk]:
    """Half of a video's words are common to all videos, and half are those of its subject."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 7))) for _ in range(VOCABULARY)]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    subjects = [rng.sample(words, VOCABULARY) for _ in range(PAPER_TOPICS)]

    def line(subject: list[str]) -> Line:
        drawn = rng.choices(words, cum_weights=zipf, k=10) + rng.choices(subject, cum_weights=zipf, k=10)
        return Line(" ".join(drawn), rng.uniform(0.5, 1), translations={"pt": " ".join(reversed(drawn))})

    return [
        Talk(f"video{number:05}", [line(subjects[number % PAPER_TOPICS]) for _ in range(SENTENCES_PER_VIDEO)])
        for number in range(-(-sentences // SENTENCES_PER_VIDEO))
    ]


@contextmanager
def timed(label: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{label:<22}{time.perf_counter() - start:8.2f} s", flush=True)


def time_page(path: Path, text: str, sentence_id: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        actions = {
            "open the page": lambda: page.goto(path.as_uri()),
            "list lowest scores": lambda: page.click("[data-view=worst]"),
            "turn a page": lambda: page.click("#next"),
            "first search": lambda: page.fill("#search", text),
            "later search": lambda: page.fill("#search", sentence_id),
        }
        for label, action in actions.items():
            with timed(label):
                action()
                page.wait_for_function("document.querySelector('#list[aria-busy=false] [role=option]')")
        if page.inner_text("#sentence-id") != sentence_id:
            sys.exit(f"The search did not find {sentence_id}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sentences", type=int, default=185_000)
    videos = generate(parser.parse_args().sentences)
    with tempfile.TemporaryDirectory() as folder:
        root = build_corpus(Path(folder), videos).root
        print(f"{len(videos) * SENTENCES_PER_VIDEO:,} sentences in {len(videos):,} videos")
        for command in ("topics", "report"):
            with timed(f"how2 {command}"):
                program = Path(sys.executable).with_name("how2")
                subprocess.run([program, command, "-w", root], check=True, stdout=subprocess.DEVNULL)
        size = sum(path.stat().st_size for path in (root / "report").rglob("*.*"))
        print(f"{'size of the report':<22}{size / 1e6:8.1f} MB")
        time_page(root / "report" / "index.html", videos[-1].lines[-1].text, f"{videos[-1].id}_0")


if __name__ == "__main__":
    main()
