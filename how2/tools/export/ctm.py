"""Export NIST's time-marked conversation (CTM) files, which have a line per word or phone."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.processing.dataset.layout import Folder
from how2.processing.recognition.machine_text import MACHINE
from how2.tools.export.format import Contents, Format, Requirement
from how2.tools.export.items import ExportItem, Interval

_USAGE = """\
`{split}.ctm` has a line per word: the video, the channel from 1, the start and the duration in seconds of the
video, and the word as written. Lines are sorted by video, channel and time. Words that the aligner did not
find are left out. If the aligner gave phones, `{split}.phones.ctm` has a line of the same form per phone. If
there is machine text, `{split}.origin` has one per sentence, with its origin in place of the word.
"""


def _write(folder: Path, contents: Contents) -> None:
    with Folder(folder) as files:
        for recording in contents.recordings():
            words = [(item, word) for item in recording.items for word in item.timed_words()]
            files.write(f"{recording.split}.ctm", _lines(recording.video.id, words))
            if "phones" in contents.parts:
                phones = [(item, phone) for item in recording.items for phone in item.timed_phones()]
                files.write(f"{recording.split}.phones.ctm", _lines(recording.video.id, phones))
            if MACHINE in contents.origins:
                origins = [
                    (item, Interval(*item.span, str(item.origin))) for item in recording.items if item.span
                ]
                files.write(f"{recording.split}.origin", _lines(recording.video.id, origins))


def _lines(video_id: str, intervals: Iterable[tuple[ExportItem, Interval]]) -> Iterator[str]:
    rows = (((item.entry.audio_channel or 0) + 1, *interval) for item, interval in intervals)
    for channel, start, end, text in sorted(rows, key=lambda row: row[:2]):
        yield f"{video_id} {channel} {start:.3f} {end - start:.3f} {text}"


_WORD_TIMES = Requirement(
    "word times", ExportItem.timed_words, "Word times need text, sound and `how2 align`."
)
FORMAT = Format("CTM files", _write, _USAGE, _WORD_TIMES, parts=("phones",))
