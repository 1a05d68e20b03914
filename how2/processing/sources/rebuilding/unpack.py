"""Unpacking a copy that comes as a tar archive into the work folder, once."""

import lzma
import shutil
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from how2.common import files
from how2.common.console import counted, progress, say
from how2.common.errors import How2Error
from how2.common.files import atomic_file, remove_folder, write_bytes
from how2.workdir.folder import Workdir


def as_folder(copy: str, workdir: Workdir, file_hash: Callable[[str], str | None]) -> Path:
    """Return a copy's folder, unpacking it first if it is an archive."""
    path = workdir.resolve(copy)
    if not path.is_dir():
        folder = workdir.root / "copies" / files.digest(copy.encode())
        unpack(path, folder, file_hash(copy))
        return folder
    if workdir.root.is_relative_to(path):
        raise How2Error(
            f"The work folder lies within the copy {path}, which how2 never changes. Move it out."
        )
    if not any(path.iterdir()):
        raise How2Error(f"The copy {path} is empty. Bring it back, or drop it with `--forget {path}`.")
    return path


def unpack(archive: Path, folder: Path, digest: str | None) -> None:
    """Bring `folder` up to date with the archive, whose digest is None if it has been deleted since."""
    begun, finished = folder / ".begun", folder / ".finished"
    if finished.exists() and digest in (None, finished.read_text("ascii")):
        return
    if digest is None:
        raise How2Error(f"The copy {archive} is gone. Bring it back, or drop it with `--forget {archive}`.")
    if not tarfile.is_tarfile(archive):
        raise How2Error(f"{archive} is neither a folder nor a tar archive. Unpack it, and name the folder.")
    if not (begun.exists() and begun.read_text("ascii") == digest):
        remove_folder(folder)
        write_bytes(begun, digest.encode())
    skipped = []
    try:
        with tarfile.open(archive) as tar:
            for member in progress(tar, label=f"unpack {archive.name}", unit="file"):
                if not member.isdir() and not _extract(tar, member, folder):
                    skipped.append(member.name)
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
        say(f"{archive} is cut short or damaged ({error}). The whole files before that point are used.")
    if skipped:
        what = counted(len(skipped), "member")
        say(f"Skipped {what} of {archive} for being no plain file within it, such as {skipped[0]!a}.")
    write_bytes(finished, digest.encode())


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> bool:
    """Write a member if it is a plain file within the folder, and return whether it is one."""
    # As Windows reads it, a name can also leave the folder by a drive or a backslash.
    name = PureWindowsPath(member.name)
    if name.anchor or ".." in name.parts or not name.parts or not (member.isfile() or member.islnk()):
        return False
    target = folder.joinpath(*name.parts)
    if target.exists():
        return True
    try:
        source = tar.extractfile(member)
    except KeyError:
        return False
    if source is None:
        return False
    with source, atomic_file(target) as file:
        shutil.copyfileobj(source, file)
    return True
