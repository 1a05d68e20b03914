"""Messages and progress, which go to stderr so that stdout holds results alone."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tqdm import tqdm

_IDS_SHOWN = 10


def say(message: str) -> None:
    """Print a message to stderr, above any progress bar."""
    tqdm.write(message, file=sys.stderr)


def progress(
    items: Iterable[Any] | None = None, *, label: str, unit: str, total: int | None = None, **looks: Any
) -> Any:
    """Return a progress bar, over `items` if they are given."""
    # In a cluster's log file, a redraw every tenth of a second would bury all else.
    interval = 0.1 if sys.stderr.isatty() else 30
    return tqdm(
        items,
        desc=label,
        unit=unit,
        total=total,
        mininterval=interval,
        maxinterval=60,
        file=sys.stderr,
        **looks,
    )


def media_progress(label: str, milliseconds: int) -> Any:
    """Return a bar that is advanced in milliseconds of media and shows hours, by their mean rate so far."""
    shape = "{l_bar}{bar}| {n:.2f}/{total:.2f} h [{elapsed}<{remaining}]"
    return progress(
        label=label, unit="h", total=milliseconds, unit_scale=1 / 3_600_000, smoothing=0, bar_format=shape
    )


def counted(number: int, noun: str) -> str:
    """Return a number and its noun, as in "1 video" and "1,200 videos"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """Return a length of time in hours, or in minutes if it is under an hour."""
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.1f} min"


def disk_size(size: float) -> str:
    """Return a number of bytes in gigabytes, megabytes or kilobytes."""
    if 0 < size < 1e5:
        return f"{size / 1e3:.1f} kB"
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def listed(counts: Mapping[Any, int]) -> str:
    """Return counts as in "low_score 12, not_found 3", the largest first."""
    return ", ".join(f"{name} {number:,}" for name, number in Counter(counts).most_common())


def first_few(names: Sequence[str], most: int) -> str:
    """Return up to `most` names as in "a, b, ...", where the dots say that there are more."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def say_ids(heading: str, noun: str, names: Iterable[str]) -> None:
    """Print how many names there are and the first of them, unless there are none."""
    if names := list(dict.fromkeys(names)):
        say(f"{heading}: {counted(len(names), noun)}: {first_few(names, _IDS_SHOWN)}.")


def table(rows: Sequence[Sequence[object]], align: str) -> str:
    """Return rows as padded columns. `align` holds a `<` or a `>` per column."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (zip(row, align, widths, strict=True) for row in cells)
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in line).rstrip() for line in lines
    )
