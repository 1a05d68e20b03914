"""Messages and progress, which go to stderr so that stdout holds results alone."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(items: Iterable[Any] | None = None, *, label: str, unit: str, total: int | None = None) -> Any:
    # In a cluster's log file, a redraw every tenth of a second would bury all else.
    interval = 0.1 if sys.stderr.isatty() else 30
    return tqdm(
        items, desc=label, unit=unit, total=total, mininterval=interval, maxinterval=60, file=sys.stderr
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.1f} min"


def table(rows: Sequence[Sequence[object]], align: str) -> str:
    """Rows as padded columns. `align` holds a `<` or a `>` per column."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (zip(row, align, widths, strict=True) for row in cells)
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in line).rstrip() for line in lines
    )
