"""Fingerprints and content hashes, which tell when an input or an output has changed."""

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

# Existing work folders know a larger input by its size and evenly spaced samples. So that is still its hash,
# unless another content has been seen with the same samples, as after a bleep.
_SAMPLES = 64
_SAMPLE_BYTES = 1 << 16
_LARGE = _SAMPLES * _SAMPLE_BYTES
# Reading this many bytes takes long enough to need a word of explanation.
_LONG_READ = 5 << 30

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


class FileHashes:
    """The content hashes of input files. A file is read again only when its size or a time stamp changes."""

    def __init__(self, workdir: Workdir) -> None:
        self._workdir = workdir
        self._path = workdir.state / "cache" / "files.index"
        self._whole_path = workdir.state / "large-files.index"
        self._sha256_path = workdir.state / "cache" / "sha256.index"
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
        known = self._known.get(path)
        # `status` is not made to wait for the files that an earlier release has only sampled.
        only_sampled = known and known[0] > _LARGE and self._workdir.is_locked and known[2] not in self._whole
        if known is None or known[:2] != status or only_sampled:
            try:
                known = self._known[path] = (*status, self._hash(self._workdir.resolve(path), status[0]))
            except OSError:
                return None
            self._changed = True
        return known[2]

    def sha256(self, path: str) -> str | None:
        """Return a file's SHA-256, which is computed once for each content, or None if it cannot be read."""
        if (known := self(path)) is not None and known not in self._sha256:
            self._sha256[known], self._changed = sha256(self._workdir.resolve(path)), True
        return known and self._sha256[known]

    def of_model(self, name: str) -> Any:
        """Return what identifies a model: the hashes of a folder's files, or else its name on the hub."""
        if not Path(name).is_absolute():
            return name
        self.asked.append(name)
        return [self(str(path)) for path in sorted(Path(name).glob("[!.]*")) if path.is_file()]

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
                write_bytes(self._whole_path, _encode(self._whole))
                write_bytes(self._path, _encode(self._known))
                if self._sha256:
                    write_bytes(self._sha256_path, _encode(self._sha256))
            self._changed = False

    def _hash(self, path: Path, size: int) -> str:
        if self._bytes_read < _LONG_READ <= self._bytes_read + size:
            say("Reading each new or changed input in full, so that any later edit is noticed.")
        self._bytes_read += size
        whole = content_hash(path) if size else digest(b"")
        if size <= _LARGE:
            return whole
        sampled = _sampled_hash(path, size)
        chosen = sampled if self._whole.get(sampled, whole) == whole else whole
        self._whole[chosen] = whole
        return chosen

    @cached_property
    def _known(self) -> dict[str, tuple[int, int, str]]:
        """Each path's size, time of last change and hash."""
        return _read_index(self._path, dict[str, tuple[int, int, str]])

    @cached_property
    def _sha256(self) -> dict[str, str]:
        return _read_index(self._sha256_path, dict[str, str])

    @cached_property
    def _whole(self) -> dict[str, str]:
        """For each hash that a large file has been given, the hash of all its bytes."""
        return _read_index(self._whole_path, dict[str, str])


def _read_index(path: Path, kind: Any) -> Any:
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    return {}


def _sampled_hash(path: Path, size: int) -> str:
    total = xxh3_64(str(size).encode())
    with path.open("rb") as file:
        for number in range(_SAMPLES):
            file.seek((size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            total.update(file.read(_SAMPLE_BYTES))
    return total.hexdigest()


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


def file_sizes(folder: str) -> list[tuple[str, int]]:
    """Return the name and the size in bytes of every file below a folder, sorted."""
    sizes = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        # File browsers leave files of their own in any folder that they show.
        for entry in (each for each in entries if each.name[0] != "." and each.name != "Thumbs.db"):
            if entry.is_dir():
                sizes += [(f"{entry.name}/{inner}", size) for inner, size in file_sizes(entry.path)]
            else:
                sizes.append((entry.name, entry.stat().st_size))
    return sorted(sizes)
