"""Export NIST's time-marked conversation (CTM) files, which have a line per word."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.processing.dataset.layout import Folder
from how2.processing.recognition.machine_text import MACHINE
from how2.tools.export.format import Contents, Format, Requirement
from how2.tools.export.items import Interval, Recording

_USAGE = """\
`{split}.ctm` has a line per word: the video, channel 1, the start and the duration in seconds of the video,
and the word as written. Lines are sorted by video and time. Words that the aligner did not find are left
out. If there is machine text, `{split}.origin` has a line of the same form per sentence, with its origin in
place of the word.
"""


def _write(folder: Path, split: str, recordings: Iterable[Recording], contents: Contents) -> None:
    with Folder(folder) as files:
        for recording in recordings:
            video, items = recording.video.id, recording.items
            files.write(
                f"{split}.ctm", _lines(video, (word for item in items for word in item.timed_words()))
            )
            if MACHINE in contents.origins:
                origins = (Interval(*item.span, str(item.origin)) for item in items if item.span)
                files.write(f"{split}.origin", _lines(video, origins))


def _lines(video_id: str, intervals: Iterable[Interval]) -> Iterator[str]:
    for start, end, text in sorted(intervals, key=lambda interval: interval.start):
        yield f"{video_id} 1 {start:.3f} {end - start:.3f} {text}"


_WORD_TIMES = Requirement(
    "word times", lambda item: bool(item.timed_words()), "Word times need text, sound and `how2 align`."
)

FORMAT = Format("CTM files", _write, _USAGE, _WORD_TIMES)
