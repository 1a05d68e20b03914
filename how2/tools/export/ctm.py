"""NIST's time-marked conversation files: a line per word."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.common.files import write_lines
from how2.tools.export.contents import Contents
from how2.tools.export.format import Format, Need
from how2.tools.export.items import Talk

_USAGE = """\
`{split}.ctm` has a line per word: the video, channel 1, the start and the duration in seconds of the video,
and the word as written. Lines are sorted by video and time. Words that the aligner did not find are left
out.
"""


def _write(folder: Path, split: str, talks: Iterable[Talk], contents: Contents) -> None:
    write_lines(folder / f"{split}.ctm", (line for talk in talks for line in _lines(talk)))


def _lines(talk: Talk) -> Iterator[str]:
    words = (word for item in talk.items for word in item.timed_words())
    for word in sorted(words, key=lambda word: word.start):
        yield f"{talk.video.id} 1 {word.start:.3f} {word.end - word.start:.3f} {word.text}"


_WORD_TIMES = Need(
    "word times", lambda item: bool(item.timed_words()), "Word times need text, sound and `how2 align`."
)

FORMAT = Format("CTM files", _write, _USAGE, _WORD_TIMES)
