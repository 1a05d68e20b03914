"""The page's data, as script files: a page opened from disk may run those, but may not read JSON."""

import re
from pathlib import Path
from typing import Any

import msgspec

from how2.common.files import digest, write_bytes

_PIECE = re.compile(r"how2-[0-9a-f]{16}\.js")


class Pieces:
    """A piece is named for its content, so the last report stays whole until the new page replaces it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: set[str] = set()

    def write(self, content: Any) -> str:
        # JSON.parse is quicker than a literal, and reads a key called __proto__ as any other.
        literal = msgspec.json.encode(msgspec.json.encode(content).decode())
        script = b"how2Piece(JSON.parse(" + literal + b"));\n"
        path = self.folder / f"how2-{digest(script)}.js"
        if not (path.is_file() and path.read_bytes() == script):
            write_bytes(path, script)
        self._names.add(path.name)
        return path.name

    def remove_others(self) -> None:
        """Delete the pieces of earlier reports, and nothing else."""
        for path in self.folder.iterdir():
            if _PIECE.fullmatch(path.name) and path.name not in self._names:
                path.unlink()
