"""Manage an export's folder. Only files that an earlier export wrote, and nobody changed, are replaced."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_64

from how2.common.errors import How2Error
from how2.common.files import remove_folder, write_bytes

_FILE_LIST = ".how2-export.json"
_STAGING = ".how2-export.partial"


class _FileList(msgspec.Struct):
    format: str
    # Each file's digest, by its path within the folder.
    files: dict[str, str]


@contextmanager
def export_folder(out: Path, format_name: str) -> Iterator[Path]:
    """Yield an empty folder whose files replace the last export's once the block succeeds."""
    previous = _previous_files(out, format_name)
    staging = out / _STAGING
    remove_folder(staging)
    staging.mkdir(parents=True)
    try:
        yield staging
        files = sorted(str(path.relative_to(staging)) for path in staging.rglob("*") if path.is_file())
        _refuse_to_replace(out / name for name in files if name not in previous and (out / name).exists())
        listed = _FileList(format_name, {name: _digest(staging / name) for name in files})
        # In this order, the list names every exported file in the folder wherever the command stops.
        _remove(out, previous)
        write_bytes(out / _FILE_LIST, msgspec.json.encode(listed))
        for name in files:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)
    finally:
        remove_folder(staging)


def _previous_files(out: Path, format_name: str) -> set[str]:
    if out.exists() and not out.is_dir():
        raise How2Error(f"{out} is a file. Give --out a folder.")
    if not (out / _FILE_LIST).exists():
        # Hidden files, such as those of a fresh git clone, are in nobody's way.
        if any(out.glob("[!.]*")):
            raise How2Error(f"{out} holds files that how2 did not export. Give --out a new or empty folder.")
        return set()
    try:
        listed = msgspec.json.decode((out / _FILE_LIST).read_bytes(), type=_FileList)
    except msgspec.DecodeError as error:
        raise How2Error(
            f"{out / _FILE_LIST} is damaged. Remove the folder, or give --out another."
        ) from error
    if listed.format != format_name:
        raise How2Error(f"{out} holds a {listed.format} export. Give --out another folder.")
    present = {name for name in listed.files if (out / name).is_file() and _is_inside(name)}
    _refuse_to_replace(out / name for name in sorted(present) if _digest(out / name) != listed.files[name])
    return present


def _refuse_to_replace(paths: Iterable[Path]) -> None:
    for path in paths:
        raise How2Error(
            f"{path} was changed or added since the last export, and would be lost. "
            "Move or remove it, or give --out another folder."
        )


def _remove(out: Path, names: set[str]) -> None:
    for name in names:
        (out / name).unlink(missing_ok=True)
    for folder in sorted(
        {out / parent for name in names for parent in Path(name).parents} - {out}, reverse=True
    ):
        # It stays if it holds something of the user's.
        with suppress(OSError):
            folder.rmdir()


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()
