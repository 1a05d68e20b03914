"""Lists of the sentences and videos to leave out."""

import re
from pathlib import Path

from how2.common.tables import read_rows, unguarded

# A table of sentences may name their videos too, so the order matters.
_HEADERS = (r"sentence[ _]?ids?", r"ids?", r"video[ _]?ids?")


def read_exclusions(path: Path) -> set[str]:
    """Return the ids in a list: one per line, or in a table's id column, or else in its first."""
    ids, header, column = set(), None, 0
    for row in read_rows(path):
        if row[0].startswith("#") or row == header:
            continue
        named = [n for name in _HEADERS for n, cell in enumerate(row) if re.fullmatch(name, cell, re.I)]
        if named and not header:
            header, column = row, named[0]
        elif column < len(row):
            ids.update(unguarded(row[column]).split()[:1])
    return ids
