"""Measure how well sentence boundaries agree with those of How2's authors.

    python scripts/measure_boundaries.py how2-300h-v1/data/val/text.id.en

Each video's sentences are run together and written as WebVTT, in cues that are cut by length alone and follow
each other at an even pace, so only the text can tell where a sentence ends. A video's end does not count.
Where the authors joined sentences (ids such as `_3_4`), a split inside them counts as an error.
"""

import argparse
import difflib
import html
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path

from how2.common.console import table
from how2.common.files import read_text
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import parse_subtitles

CUE_WIDTH = 70
CUE_SECONDS = 4
ID_LENGTH = 11


def read_videos(path: Path) -> list[list[str]]:
    videos = defaultdict(dict)
    for line in filter(None, read_text(path).split("\n")):
        name, _, text = line.partition(" ")
        videos[name[:ID_LENGTH]][int(name[ID_LENGTH:].split("_")[1])] = text
    return [[video[number] for number in sorted(video)] for video in videos.values()]


def segment(text: str, language: str = "en") -> list[str]:
    lines = textwrap.wrap(text, CUE_WIDTH, break_long_words=False, break_on_hyphens=False)
    stamps = ["{:02}:{:02}.000".format(*divmod(CUE_SECONDS * number, 60)) for number in range(len(lines) + 1)]
    cues = (f"{stamps[n]} --> {stamps[n + 1]}\n{html.escape(line)}" for n, line in enumerate(lines))
    subtitles = parse_subtitles("\n\n".join(["WEBVTT", *cues]))
    return [each.text for each in split_sentences(subtitles.cues, language=language)]


def split_at_stops(text: str) -> list[str]:
    return re.split(r"(?<=[.?!]) ", text)


def count(reference: list[str], found: list[str]) -> tuple[int, int]:
    """Boundaries that agree, and boundaries found. Labels and notes may be missing from `found`."""
    words, kept = " ".join(reference).split(), " ".join(found).split()
    blocks = difflib.SequenceMatcher(None, words, kept, autojunk=False).get_matching_blocks()
    places = {block.b + step: block.a + step for block in blocks for step in range(block.size)}
    numbers = [number for number, sentence in enumerate(reference) for _ in sentence.split()]
    starts = list(accumulate(len(sentence.split()) for sentence in found))[:-1]
    pairs = [(places[start - 1], places[start]) for start in starts if {start - 1, start} <= places.keys()]
    return sum(numbers[before] != numbers[after] for before, after in pairs), len(starts)


def measure(videos: list[list[str]], split: Callable[[str], list[str]]) -> tuple[float, float, float]:
    """Precision, recall and F1."""
    counts = [count(video, split(" ".join(video))) for video in videos]
    agreed, found = map(sum, zip(*counts, strict=True))
    true = sum(len(video) - 1 for video in videos)
    return agreed / found, agreed / true, 2 * agreed / (found + true)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path, help="lines of `<sentence id> <text>`")
    parser.add_argument("--language", default="en", help="the text's language code")
    arguments = parser.parse_args()
    videos = read_videos(arguments.text)
    split = partial(segment, language=arguments.language)
    results = {
        "how2": measure(videos, split),
        "how2, upper case": measure([list(map(str.upper, video)) for video in videos], split),
        "how2, lower case": measure([list(map(str.lower, video)) for video in videos], split),
        "after every .?!": measure(videos, split_at_stops),
    }
    print(f"{len(videos)} videos, {sum(len(video) - 1 for video in videos)} boundaries")
    rows = [(name, *(f"{figure:.4f}" for figure in figures)) for name, figures in results.items()]
    print(table([("", "precision", "recall", "F1"), *rows], "<>>>"))


if __name__ == "__main__":
    main()
