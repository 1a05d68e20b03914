"""Digests that tell when an input or an output has changed."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import msgspec
from xxhash import xxh3_64

from how2.common.files import digest, write_bytes
from how2.workdir.folder import Workdir

# A larger input is known by its size and evenly spaced samples, so that 2,000 hours need not be read twice.
_SAMPLES = 64
_SAMPLE_BYTES = 1 << 16

# A file's size, and when it last changed.
Stamp = tuple[int, int]

_encode = msgspec.msgpack.Encoder(order="deterministic").encode


def fingerprint(*parts: Any) -> str:
    return digest(_encode(parts))


def stamp_of(location: str) -> Stamp | None:
    """None if there is no such file."""
    try:
        status = os.stat(location)  # noqa: PTH116 - a Path per file doubles the time of `status`
    except OSError:
        return None
    return status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)


class FileDigests:
    """Content digests of input files. A file is read again only when its size or a time stamp changes."""

    def __init__(self, workdir: Workdir) -> None:
        self._workdir = workdir
        self._path = workdir.state / "cache" / "files.index"
        self._changed = False
        # Of every file asked about since `look_again`. Five stages ask about the same media.
        self._stamps: dict[str, Stamp | None] = {}
        # The files whose digests were asked for, since someone last cleared it.
        self.asked: list[str] = []

    def __call__(self, path: str | None) -> str | None:
        """None for no file, or one that cannot be read: the stage that needs it says what is wrong."""
        if path is None:
            return None
        self.asked.append(path)
        if (stamp := self.stamp(path)) is None:
            return None
        known = self._known.get(path)
        if known is None or known[:2] != stamp:
            try:
                known = self._known[path] = (*stamp, _sampled(self._workdir.resolve(path), stamp[0]))
            except OSError:
                return None
            self._changed = True
        return known[2]

    def stamp(self, path: str) -> Stamp | None:
        if path not in self._stamps:
            self._stamps[path] = stamp_of(self._workdir.address(path))
        return self._stamps[path]

    def look_again(self) -> None:
        self._stamps.clear()

    @cached_property
    def _known(self) -> dict[str, tuple[int, int, str]]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(self._path.read_bytes(), type=dict[str, tuple[int, int, str]])
        return {}

    def save(self) -> None:
        if self._changed:
            with suppress(OSError):
                write_bytes(self._path, _encode(self._known))
            self._changed = False


def _sampled(path: Path, size: int) -> str:
    if size <= _SAMPLES * _SAMPLE_BYTES:
        return digest(path.read_bytes() if size else b"")
    total = xxh3_64(str(size).encode())
    with path.open("rb") as file:
        for number in range(_SAMPLES):
            file.seek((size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            total.update(file.read(_SAMPLE_BYTES))
    return total.hexdigest()


class Seal(msgspec.Struct, array_like=True, gc=False):
    """An output folder as it was made. Every run checks `listing`; only `verify` reads all the `content`."""

    listing: str
    content: str


def seal(folder: Path) -> Seal:
    sizes = _sizes(str(folder))
    return Seal(fingerprint(sizes), fingerprint([content_digest(folder / name) for name, _ in sizes]))


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def listing(folder: str) -> str:
    return fingerprint(_sizes(folder))


def _sizes(folder: str) -> list[tuple[str, int]]:
    sizes = []
    with suppress(FileNotFoundError, NotADirectoryError):
        # Every run does this for millions of files. Whole paths would make it half as slow again.
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            # File browsers leave dot-files in any folder that they show.
            for name in [name for name in os.listdir(handle) if name[0] != "."]:  # noqa: PTH208
                status = os.stat(name, dir_fd=handle)
                if S_ISDIR(status.st_mode):
                    sizes += [(f"{name}/{inner}", size) for inner, size in _sizes(f"{folder}/{name}")]
                else:
                    sizes.append((name, status.st_size))
        finally:
            os.close(handle)
    return sorted(sizes)
