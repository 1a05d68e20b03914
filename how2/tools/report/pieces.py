"""The files in the folder beside the page: its data, and what it needs of the source videos.

The data are scripts, because a page opened from disk may run those, but may not read JSON.
"""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from how2.common.errors import Unusable
from how2.common.files import digest, write_bytes
from how2.runner.fingerprints import file_status, fingerprint
from how2.tools.report.playback import write_sound

_PIECE = re.compile(r"how2-[0-9a-f]{16}\.\w+")


class Pieces:
    """Writes files that are named for their content, so the last report stays whole until it is replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: set[str] = set()

    def write(self, content: Any) -> str:
        """Write one piece, and return its file's name."""
        # JSON.parse is quicker than a literal, and reads a key called __proto__ as any other.
        literal = msgspec.json.encode(msgspec.json.encode(content).decode())
        script = b"how2Piece(JSON.parse(" + literal + b"));\n"
        path = self.folder / f"how2-{digest(script)}.js"
        if not (path.is_file() and path.read_bytes() == script):
            write_bytes(path, script)
        self._names.add(path.name)
        return path.name

    def write_sound(self, media: Path, track: int | None) -> Path | None:
        """Write a file's sound unless an earlier report has, and return the WAV, if it has any."""
        path = self.folder / f"how2-{fingerprint(os.fsencode(media), file_status(str(media)), track)}.wav"
        if not path.is_file():
            try:
                write_sound(media, track, path)
            except Unusable:
                return None
        self._names.add(path.name)
        return path

    def link(self, media: Path) -> Path | None:
        """Return a symbolic link to a file, whose name does not tell its path, or None if it is missing.

        Where there can be none, as on exFAT or in Windows without Developer Mode, return the file itself.
        """
        if not media.is_file():
            return None
        # Servers tell a file's type by its suffix.
        suffix = media.suffix if media.suffix[1:].isalnum() else ".media"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            target = os.path.relpath(media, self.folder.resolve())
            path = self.folder / f"how2-{digest(os.fsencode(target))}{suffix}"
            if not (path.is_symlink() or path.exists()):
                path.symlink_to(target)
        except (OSError, ValueError):
            return media
        self._names.add(path.name)
        return path

    def remove_others(self) -> None:
        """Delete the pieces of earlier reports, and nothing else."""
        for path in self.folder.iterdir():
            if _PIECE.fullmatch(path.name) and path.name not in self._names:
                path.unlink()


class Series:
    """One value for each sentence, written in pieces of a fixed length."""

    def __init__(self, pieces: Pieces, length: int) -> None:
        self._pieces = pieces
        self._length = length
        self._names: list[str] = []
        self._waiting: list[Any] = []

    def append(self, value: Any) -> None:
        """Add the next sentence's value."""
        self._waiting.append(value)
        if len(self._waiting) == self._length:
            self._write()

    def finish(self) -> list[str]:
        """Write what is left, and return the names of all the pieces."""
        if self._waiting:
            self._write()
        return self._names

    def _write(self) -> None:
        self._names.append(self._pieces.write(self._waiting))
        self._waiting = []
