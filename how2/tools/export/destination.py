"""Manage an export's folder. Only files that an earlier export wrote, and nobody changed, are replaced."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from how2.common.errors import How2Error
from how2.common.files import read_state, remove_folder, write_bytes
from how2.processing.sources.folders import EXPORT_MARKER
from how2.runner.fingerprints import content_hash

# The file that lists an export's videos.
VIDEOS = "videos.jsonl"
# The folder within an export in which the next one is written.
STAGING = ".how2-export.partial"


class _FileList(msgspec.Struct, omit_defaults=True):
    format: str
    # Each file's digest, by its path within the folder.
    files: dict[str, str]
    # The options that were given. They move with the folder, so that `remove` can write it again.
    options: dict[str, Any] = {}


class _ListedVideo(msgspec.Struct):
    id: str


@contextmanager
def export_folder(
    out: Path, format_name: str, options: dict[str, Any], spared: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder whose files replace the last export's, but for the `spared`, if all goes well."""
    previous = _previous_files(out, format_name, spared)
    staging = out / STAGING
    remove_folder(staging)
    staging.mkdir(parents=True)
    try:
        yield staging
        files = sorted(str(path.relative_to(staging)) for path in staging.rglob("*") if path.is_file())
        listed = _FileList(format_name, {name: content_hash(staging / name) for name in files}, options)
        files = [name for name in files if name not in spared]
        _refuse_to_replace(out / name for name in files if name not in previous and (out / name).exists())
        # In this order, the list names every exported file in the folder wherever the command stops.
        for name in previous:
            _delete(out / name)
        write_bytes(out / EXPORT_MARKER, msgspec.json.encode(listed))
        for name in files:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)
    finally:
        remove_folder(staging)


def exported_videos(out: Path) -> set[str] | None:
    """Return the ids of an export's videos, or None if its list of them cannot be read."""
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        return {
            row.id for row in msgspec.json.Decoder(_ListedVideo).decode_lines((out / VIDEOS).read_bytes())
        }
    return None


def export_options(out: Path) -> dict[str, Any]:
    """Return the options with which an export was written, as far as it says."""
    listed = read_state(out / EXPORT_MARKER, _FileList)
    return listed.options if listed else {}


def delete_export(out: Path) -> list[str]:
    """Delete an export's files, but for those that were edited since. Return the names of those."""
    listed, edited = read_state(out / EXPORT_MARKER, _FileList), []
    for name, content in listed.files.items() if listed else ():
        if _is_inside(name) and (out / name).is_file():
            if content_hash(out / name) == content:
                _delete(out / name)
            else:
                edited.append(name)
    return edited


def _delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    # A folder stays if it holds something else, as the export's own does.
    with suppress(OSError):
        os.removedirs(path.parent)


def _previous_files(out: Path, format_name: str, spared: Collection[str]) -> set[str]:
    marker = out / EXPORT_MARKER
    if out.exists() and not out.is_dir():
        raise How2Error(f"{out} is a file. Give --out a folder.")
    if not marker.exists():
        # Hidden files, such as those of a fresh git clone, are in nobody's way.
        if any(out.glob("[!.]*")):
            raise How2Error(f"{out} holds files that how2 did not export. Give --out a new or empty folder.")
        return set()
    try:
        listed = msgspec.json.decode(marker.read_bytes(), type=_FileList)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise How2Error(f"{marker} is damaged. Remove the folder, or give --out another.") from error
    if listed.format != format_name:
        raise How2Error(f"{out} holds a {listed.format} export. Give --out another folder.")
    present = {name for name in listed.files.keys() - spared if (out / name).is_file() and _is_inside(name)}
    _refuse_to_replace(
        out / name for name in sorted(present) if content_hash(out / name) != listed.files[name]
    )
    return present


def _refuse_to_replace(paths: Iterable[Path]) -> None:
    for path in paths:
        raise How2Error(
            f"{path} was changed or added since the last export, and would be lost. "
            "Move or remove it, or give --out another folder."
        )


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts
