"""Keep track of the files that `how2 align --out` writes among a user's own.

A hidden log in each folder has their names and checksums. So they are not taken for transcripts, and only one
that is still as it was written is ever replaced.
"""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from how2.common.files import digest, write_bytes

LOG = ".how2-aligned"


def written_in(folder: Path) -> dict[str, set[str]]:
    """Return the checksums of all that was ever written into a folder, by the file's name."""
    checksums = defaultdict(set)
    with suppress(FileNotFoundError):
        for line in (folder / LOG).read_bytes().splitlines():
            # A kill may have cut a line short.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                name, checksum = msgspec.json.decode(line, type=tuple[str, str])
                checksums[name].add(checksum)
    return dict(checksums)


class GuardedWriter:
    """Writes files, each at most once, and never over one that is somebody's work."""

    def __init__(self) -> None:
        self._written_in = cache(written_in)

    def write(self, path: Path, data: bytes) -> bool:
        """Give a file this content unless it is another's or was edited, and return whether it has it now."""
        if os.path.lexists(path):
            if not path.is_file():
                return False
            if (present := path.read_bytes()) == data:
                return True
            if digest(present) not in self._written_in(path.parent).get(path.name, ()):
                return False
        path.parent.mkdir(parents=True, exist_ok=True)
        # The log comes first, so that it knows the file wherever the command stops.
        with (path.parent / LOG).open("ab") as log:
            log.write(b"\n" + msgspec.json.encode([path.name, digest(data)]))
        write_bytes(path, data)
        return True
