"""What a stage has done: a ledger that matches its manifest, and a journal of what has finished since.

A result is safe once it is in the journal. `commit` folds the journal into the manifest and the ledger
and removes it last, so after a kill at any moment the same commit can simply be made again.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from how2.common.files import digest, write_bytes
from how2.records import Failure
from how2.runner.fingerprints import FolderHash
from how2.workdir.folder import Workdir
from how2.workdir.manifest import Manifest

# A record outlives any kill once it is written. Syncing is for power cuts, and slow with many short videos.
_SECONDS_BETWEEN_SYNCS = 1


class Entry(msgspec.Struct, array_like=True, gc=False):
    """What one video's result was made from, and the hashes of that result."""

    fingerprint: str
    # The fingerprint of the stage's thresholds.
    threshold: str
    # None if the video has no rows, or no files.
    rows: str | None
    files: FolderHash | None
    failure: Failure | None
    # The stage's version when it made the result.
    version: int = 1
    # For a stage with `cheap_inputs`, the fingerprint without them.
    costly_fingerprint: str | None = None


class _Header(msgspec.Struct, array_like=True):
    """A journal line. `size` bytes of rows follow it."""

    video_id: str
    entry: Entry
    size: int


class Ledger:
    """One stage's entry for each video, including those that are still in the journal."""

    def __init__(self, workdir: Workdir, name: str, manifest: Manifest[Any]) -> None:
        self._path = workdir.ledgers / f"{name}.ledger"
        self._journal = workdir.ledgers / f"{name}.journal"
        self.manifest = manifest
        self.entries: dict[str, Entry] = {}
        # Where the journal holds a video's rows: offset and size.
        self._journalled: dict[str, tuple[int, int]] = {}
        self._journal_end = 0
        self._next_sync = 0.0
        # A lost ledger costs time, never correctness: its videos are done again.
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            self.entries = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Entry])
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            self._replay()

    def exists(self) -> bool:
        """Return whether the stage has ever started."""
        return self._path.exists() or self._journal.exists()

    def is_committed(self) -> bool:
        """Return whether the stage has run, and its last run was committed."""
        return self._path.exists() and not self._journal.exists()

    def lost(self) -> set[str]:
        """Return the videos whose rows in the manifest are not the ones that were recorded."""
        blocks = self.manifest.blocks()
        return {
            video_id
            for video_id, entry in self.entries.items()
            if video_id not in self._journalled
            and entry.rows != (blocks[video_id].digest if video_id in blocks else None)
        }

    def rows(self, video_id: str) -> bytes:
        """Return a video's latest rows, as JSON Lines."""
        if video_id not in self._journalled:
            return self.manifest.raw(video_id)
        offset, size = self._journalled[video_id]
        with self._journal.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def begin(self) -> None:
        """Mark the stage as unfinished until the next commit."""
        self._journal.touch()

    def record(self, video_id: str, entry: Entry, rows: bytes) -> None:
        """Append a video's result to the journal."""
        header = msgspec.json.encode(_Header(video_id, entry, len(rows))) + b"\n"
        with self._journal.open("ab") as file:
            # A kill may have left half a record.
            file.truncate(self._journal_end)
            file.write(header + rows)
            file.flush()
            if time.monotonic() >= self._next_sync:
                os.fsync(file.fileno())
                self._next_sync = time.monotonic() + _SECONDS_BETWEEN_SYNCS
        self._accept(video_id, entry, len(header), len(rows))

    def commit(self, video_ids: Iterable[str]) -> None:
        """Make the manifest hold the rows of these videos, in this order, and no others."""
        entries = {video_id: self.entries[video_id] for video_id in video_ids if video_id in self.entries}
        with_rows = [video_id for video_id, entry in entries.items() if entry.rows]
        same = self.manifest.exists() and with_rows == list(self.manifest.blocks())
        if self._journalled or not same:
            self.manifest.write(self.rows(video_id) for video_id in with_rows)
            self.manifest.blocks()
        if self._journalled or len(entries) != len(self.entries) or not self._path.exists():
            write_bytes(self._path, msgspec.json.encode(entries))
        self._journal.unlink(missing_ok=True)
        self.entries, self._journalled, self._journal_end = entries, {}, 0

    def failures(self) -> Iterator[Failure]:
        """Return the failure of each video that was set aside or flagged."""
        return (entry.failure for entry in self.entries.values() if entry.failure)

    def _replay(self) -> None:
        with self._journal.open("rb") as file:
            while (line := file.readline()).endswith(b"\n"):
                header = msgspec.json.decode(line, type=_Header)
                rows = file.read(header.size)
                if header.entry.rows != rows_digest(rows):
                    return
                self._accept(header.video_id, header.entry, len(line), len(rows))

    def _accept(self, video_id: str, entry: Entry, header_size: int, size: int) -> None:
        self.entries[video_id] = entry
        self._journalled[video_id] = (self._journal_end + header_size, size)
        self._journal_end += header_size + size


def rows_digest(rows: bytes) -> str | None:
    """Return the content hash of a video's rows, or None if it has none."""
    return digest(rows) if rows else None
