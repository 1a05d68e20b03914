"""Export NIST's time-marked conversation (CTM) files, which have a line per word."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.common.files import write_lines
from how2.tools.export.format import Contents, Format, Requirement
from how2.tools.export.items import Recording

_USAGE = """\
`{split}.ctm` has a line per word: the video, channel 1, the start and the duration in seconds of the video,
and the word as written. Lines are sorted by video and time. Words that the aligner did not find are left
out.
"""


def _write(folder: Path, split: str, recordings: Iterable[Recording], contents: Contents) -> None:
    write_lines(folder / f"{split}.ctm", (line for recording in recordings for line in _lines(recording)))


def _lines(recording: Recording) -> Iterator[str]:
    words = (word for item in recording.items for word in item.timed_words())
    for word in sorted(words, key=lambda word: word.start):
        yield f"{recording.video.id} 1 {word.start:.3f} {word.end - word.start:.3f} {word.text}"


_WORD_TIMES = Requirement(
    "word times", lambda item: bool(item.timed_words()), "Word times need text, sound and `how2 align`."
)

FORMAT = Format("CTM files", _write, _USAGE, _WORD_TIMES)
