"""XXH3 hashes of values, input files and output folders, which tell when any of them has changed."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64

from how2.common.console import say
from how2.common.files import digest, sha256, write_bytes
from how2.workdir.folder import Workdir

_ANNOUNCE_READING_AFTER_BYTES = 5 << 30

# A file's size in bytes, and when it last changed in nanoseconds.
FileStatus = tuple[int, int]

_encode = msgspec.msgpack.Encoder(order="deterministic").encode


def fingerprint(*parts: Any) -> str:
    """Return a hash of any settings, records and content hashes."""
    return digest(_encode(parts))


def file_status(location: str) -> FileStatus | None:
    """Return a file's size and time of last change, or None if there is no such file."""
    try:
        status = os.stat(location)  # noqa: PTH116 - a Path per file doubles the time of `status`
    except OSError:
        return None
    return status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)


def content_hash(path: Path) -> str:
    """Return the hash of all of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


class _Index(msgspec.Struct):
    # Each path's size, time of last change and content hash.
    files: dict[str, tuple[int, int, str]] = {}
    # The SHA-256 of each content hash for which it was asked.
    sha256: dict[str, str] = {}


class FileHashes:
    """The content hashes of input files. A file is read again only when its size or a time stamp changes."""

    def __init__(self, workdir: Workdir) -> None:
        self._workdir = workdir
        self._changed = False
        self._bytes_read = 0
        # Five stages ask about the same media.
        self._statuses: dict[str, FileStatus | None] = {}
        # The files whose hashes were asked for since the caller last cleared this list.
        self.asked: list[str] = []

    def __call__(self, path: str | None) -> str | None:
        """Return the hash of a manifest's path, or None if there is no file or it cannot be read."""
        if path is None:
            return None
        self.asked.append(path)
        if (status := self.status(path)) is None:
            return None
        known = self._index.files.get(path)
        if known is None or known[:2] != status:
            if self._bytes_read < _ANNOUNCE_READING_AFTER_BYTES <= self._bytes_read + status[0]:
                say("Reading each new or changed input in full, so that any later edit is noticed.")
            self._bytes_read += status[0]
            try:
                # A pipe has no size, and reading it would never end.
                found = content_hash(self._workdir.resolve(path)) if status[0] else digest(b"")
            except OSError:
                return None
            self.note(path, status, found)
        return self._index.files[path][2]

    def note(self, path: str, status: FileStatus, found: str) -> None:
        """Record the content hash of a file that has this size and time."""
        self._index.files[path], self._changed = (*status, found), True

    def sha256(self, path: str) -> str | None:
        """Return a file's SHA-256, which is computed once for each content, or None if it cannot be read."""
        if (known := self(path)) is not None and known not in self._index.sha256:
            self._index.sha256[known], self._changed = sha256(self._workdir.resolve(path)), True
        return known and self._index.sha256[known]

    def of_model(self, name: str) -> Any:
        """Return what identifies a model: the hashes of a folder's files, or else its name on the hub."""
        if not Path(name).is_absolute():
            return name
        self.asked.append(name)
        return [self(str(path)) for path in self.model_files(name)]

    def model_files(self, folder: str) -> list[Path]:
        """Return the files in a model's folder, or the one file that is the model."""
        if Path(folder).is_file():
            return [Path(folder)]
        return [path for path in sorted(Path(folder).glob("[!.]*")) if path.is_file()]

    def last_seen(self, path: str) -> str | None:
        """Return a file's hash, or if it has gone the hash that it had last."""
        return self(path) or (self._index.files[path][2] if path in self._index.files else None)

    def status(self, path: str) -> FileStatus | None:
        """Return a file's size and time as they were when first asked for since `refresh`."""
        if path not in self._statuses:
            self._statuses[path] = file_status(self._workdir.address(path))
        return self._statuses[path]

    def refresh(self) -> None:
        """Look at each file again when it is next asked about."""
        self._statuses.clear()

    def save(self) -> None:
        """Keep the hashes for the next command, unless the folder is read-only."""
        if self._changed:
            with suppress(OSError):
                write_bytes(self._path, _encode(self._index))
            self._changed = False

    @property
    def _path(self) -> Path:
        return self._workdir.cache / "hashes.index"

    @cached_property
    def _index(self) -> _Index:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.msgpack.decode(self._path.read_bytes(), type=_Index)
        return _Index()


class FolderHash(msgspec.Struct, array_like=True, gc=False):
    """An output folder as it was written. Every run checks `listing`; only `verify` reads the `content`."""

    listing: str
    content: str


def hash_folder(folder: Path) -> FolderHash:
    """Return the hashes of a folder's file names and sizes, and of the files' bytes."""
    sizes = file_sizes(str(folder))
    return FolderHash(fingerprint(sizes), fingerprint([content_hash(folder / name) for name, _ in sizes]))


def hash_listing(folder: str) -> str:
    """Return the hash of the names and sizes of the files in a folder."""
    return fingerprint(file_sizes(folder))


def file_sizes(folder: str, follow_links: bool = True) -> list[tuple[str, int]]:
    """Return the name and the size in bytes of every file below a folder, sorted."""
    sizes = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        # File browsers leave files of their own in any folder that they show.
        for entry in (each for each in entries if each.name[0] != "." and each.name != "Thumbs.db"):
            if entry.is_dir():
                below = file_sizes(entry.path, follow_links)
                sizes += [(f"{entry.name}/{inner}", size) for inner, size in below]
            else:
                sizes.append((entry.name, entry.stat(follow_symlinks=follow_links).st_size))
    return sorted(sizes)


def folder_size(path: str | Path) -> int:
    """Return the bytes of all the files below a folder, or those of a file, or 0 if there is neither."""
    if os.path.isdir(path):  # noqa: PTH112 - a Path per video is slow
        return sum(size for _, size in file_sizes(str(path), follow_links=False))
    return (file_status(str(path)) or (0, 0))[0]
