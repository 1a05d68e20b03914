"""Reading users' text files, and writing files that are never seen half-written."""

import hashlib
import os
import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import chardet
import msgspec
from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

from how2.common.errors import How2Error

State = TypeVar("State")

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def decode_text(data: bytes, name: str, code_pages: Sequence[str] = ("Windows-1252",)) -> str:
    """Return text saved in Unicode or in one of the `code_pages`, with every line ending as a newline.

    Among all code pages, a short text would too easily be taken for another.
    """
    allowed = [*_UNICODE, *code_pages]
    # CHAT puts this control character around its times, and chardet would take it for a sign of binary data.
    shown = data.replace(b"\x15", b" ")
    encoding = chardet.detect(shown, include_encodings=allowed, max_bytes=len(data) + 1)["encoding"]
    if encoding is not None:
        with suppress(UnicodeDecodeError):
            return data.decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise How2Error(f"{name} is not text in UTF-8, UTF-16 or {' or '.join(code_pages)}.")


def read_text(path: Path) -> str:
    """Return the text of a user's file, in whichever encoding it was saved."""
    try:
        return decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise How2Error(f"Cannot read {path}: {error.strerror}.") from error


def read_state(path: Path, kind: type[State]) -> State | None:
    """Return a JSON file that how2 wrote and can make again, or None if it is missing or damaged."""
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file with `data`, all at once."""
    with atomic_file(path) as file:
        file.write(data)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Replace a file with these lines in UTF-8, all at once."""
    with atomic_file(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name, or copy it where the file system has no hard links."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


def copy_folder(source: Path, target: Path, skipped: Container[str] = ()) -> None:
    """Copy what is in a folder, but for the `skipped` names. The copy of a read-only folder is writable."""
    target.mkdir(parents=True, exist_ok=True)
    for path in (each for each in source.iterdir() if each.name not in skipped):
        if path.is_dir():
            copy_folder(path, target / path.name)
        elif path.is_file():
            shutil.copyfile(path, target / path.name)


def remove_path(path: Path) -> None:
    """Delete a file, a link, or a folder and all in it, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def remove_folder(path: Path) -> None:
    """Delete a folder and all in it, if it exists."""
    if path.exists():
        shutil.rmtree(path)


def replace_folder(source: Path, target: Path) -> None:
    """Move a folder to `target`, deleting what was there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_folder(target)
    source.rename(target)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Make an empty folder that takes the place of `path`, and of all in it, once the block succeeds."""
    partial = path.with_name(f".{path.name}.partial")
    remove_folder(partial)
    partial.mkdir(parents=True)
    try:
        yield partial
        replace_folder(partial, path)
    finally:
        remove_folder(partial)


def digest(data: bytes) -> str:
    """Return a content hash of 16 hexadecimal digits."""
    return xxh3_64_hexdigest(data)


def sha256(path: Path) -> str:
    """Return a file's SHA-256, by which anyone can tell it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def bundled(name: str) -> Path:
    """Return a folder that ships with how2: inside the package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def cache_folder() -> Path:
    """Return the folder for models and results that all of a user's work folders share."""
    return Path(os.environ.get("HOW2_CACHE") or user_cache_path("how2"))
