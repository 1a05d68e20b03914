"""Results that are no longer in use, each kept under its video and fingerprint until `how2 clean`.

A run takes one back when the same inputs and settings return. Its files stay in the stage's output folder,
where an export may still name them, until another result of that video needs the place.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from how2.common.files import digest, remove_folder, write_bytes
from how2.runner.fingerprints import folder_size, hash_listing
from how2.runner.ledger import Entry, rows_digest
from how2.runner.stage import Stage


class HeldResult(msgspec.Struct, array_like=True):
    """The first line of a held result's file. Its rows follow."""

    video_id: str
    entry: Entry
    # The bytes of its rows and files.
    size: int


class Held:
    """One stage's held results, in state/<stage>.held/<video>/, a folder for each."""

    def __init__(self, stage: Stage[Any]) -> None:
        self._stage = stage
        self._root = stage.workdir.ledgers / f"{stage.name}.held"
        self._sizes = stage.workdir.cache / f"{stage.name}.sizes"
        self.videos: set[str] = set()
        with suppress(FileNotFoundError):
            self.videos = set(os.listdir(self._root))  # noqa: PTH208 - a Path per video is slow

    def sizes(self) -> dict[str, int]:
        """Return the bytes that are held of each video. A command with the lock caches them."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(self._sizes.read_bytes(), type=dict[str, int])
        found = {name: size for name in self.videos if (size := sum(each.size for each in self.of(name)))}
        if found and self._stage.workdir.is_locked:
            write_bytes(self._sizes, msgspec.msgpack.encode(found))
        return found

    def in_place(self, video_id: str) -> list[Entry]:
        """Return a video's held results whose files have not been moved out of the output folder."""
        entries = (each.entry for each in self.of(video_id) if each.entry.files)
        return [each for each in entries if not (self._folder(video_id, each) / "files").exists()]

    def of(self, video_id: str) -> list[HeldResult]:
        """Return a video's held results, those of the latest version first."""
        found = []
        for path in (self._root / video_id).glob("*/result") if video_id in self.videos else ():
            with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError), path.open("rb") as file:
                found.append(msgspec.json.decode(file.readline(), type=HeldResult))
        return sorted(
            (each for each in found if each.video_id == video_id), key=lambda each: -each.entry.version
        )

    def add(self, video_id: str, entry: Entry, rows: bytes) -> None:
        """Hold the result that has been in use."""
        place, folder = self._place(video_id), self._folder(video_id, entry)
        # A failure does not replace a good result of the same inputs.
        if folder.exists() and not rows:
            return
        self.discard(video_id, entry)
        folder.mkdir(parents=True)
        size = len(rows) + (folder_size(place) if entry.files else 0)
        (folder / "result").write_bytes(msgspec.json.encode(HeldResult(video_id, entry, size)) + b"\n" + rows)
        self.videos.add(video_id)

    def read(self, video_id: str, entry: Entry) -> bytes | None:
        """Return a held result's rows, or None if it is missing or not as it was written."""
        folder = self._folder(video_id, entry)
        try:
            rows = (folder / "result").read_bytes().partition(b"\n")[2]
        except OSError:
            return None
        is_intact = not entry.files or entry.files.listing == hash_listing(str(self.files(video_id, entry)))
        return rows if is_intact and rows_digest(rows) == entry.rows else None

    def files(self, video_id: str, entry: Entry) -> Path:
        """Return the folder in which a result's files lie, whether it is held or in use."""
        moved = self._folder(video_id, entry) / "files"
        return moved if moved.exists() else self._place(video_id)

    def vacate(self, video_id: str) -> None:
        """Free a video's output folder. Its files go to the held result that owns them, if one does."""
        if not self._stage.output_folder:
            return
        place = self._place(video_id)
        for entry in self.in_place(video_id):
            if entry.files and entry.files.listing == hash_listing(str(place)):
                shutil.move(place, self._folder(video_id, entry) / "files")
            else:
                # Its files have been deleted or changed, and it must not claim those that come next.
                self.discard(video_id, entry)
        remove_folder(place)

    def put_in_place(self, video_id: str, entry: Entry) -> None:
        """Move a held result's files back to the stage's output folder."""
        if (files := self._folder(video_id, entry) / "files").exists():
            self.vacate(video_id)
            self._place(video_id).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(files, self._place(video_id))

    def discard(self, video_id: str, entry: Entry) -> None:
        """Forget a result that the ledger has again, or that is damaged."""
        self._sizes.unlink(missing_ok=True)
        remove_folder(self._folder(video_id, entry))
        with suppress(OSError):
            (self._root / video_id).rmdir()

    def delete(self) -> None:
        """Delete every held result."""
        stage = self._stage
        in_use = stage.ledger().entries if self.videos else {}
        for video_id in self.videos if stage.output_folder else ():
            if not (video_id in in_use and in_use[video_id].files):
                remove_folder(self._place(video_id))
        self._sizes.unlink(missing_ok=True)
        remove_folder(self._root)
        self.videos = set()

    def folder(self, video_id: str) -> Path:
        """Return the folder of all a video's held results."""
        return self._root / video_id

    def _folder(self, video_id: str, entry: Entry) -> Path:
        return self.folder(video_id) / digest(f"{entry.fingerprint} {entry.version}".encode())

    def _place(self, video_id: str) -> Path:
        return self._stage.workdir.resolve(self._stage.path(video_id))
