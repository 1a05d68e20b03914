"""What each export format declares."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from how2.tools.export.contents import Contents
from how2.tools.export.items import Item, Talk

# Large enough to stream well, and small enough to share among a loader's workers.
SHARD_BYTES = 500_000_000


class Need(NamedTuple):
    """What a sentence must have for a format to hold it."""

    what: str
    met: Callable[[Item], bool]
    remedy: str


AUDIO = Need(
    "audio", lambda item: item.audio_file is not None, "Audio needs the videos' media and `how2 cut`."
)


@dataclass(frozen=True)
class Format:
    title: str
    # Writes one split's talks into a folder.
    write: Callable[[Path, str, Iterable[Talk], Contents], None]
    # For the dataset card, in Markdown. `{split}` stands for the name of a split.
    usage: str
    need: Need | None = None
    # The parts of a sentence, besides its text and times, that the format has room for.
    parts: tuple[str, ...] = ()
    # The pattern of a split's files, if the model hub can read them.
    hub_files: str | None = None


# Sentences with all their parts, in files that stand alone.
ALL_PARTS = ("translations", "audio", "video", "speech_features", "sentence_vector", "video_vector")


def in_lots(items: Iterable[Item], limit: int) -> Iterator[tuple[int, Iterator[Item]]]:
    """Numbered runs of consecutive items, each ending once it holds about `limit` bytes."""
    number = held = 0

    def lot_of(item: Item) -> int:
        nonlocal number, held
        if held >= limit:
            number, held = number + 1, 0
        held += item.estimate_bytes()
        return number

    return groupby(items, lot_of)
