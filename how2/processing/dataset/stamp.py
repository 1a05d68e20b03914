"""What the dataset was made from, and what was written."""

from contextlib import suppress
from pathlib import Path

import msgspec

from how2.common.files import write_bytes
from how2.runner.digests import content_digest
from how2.workdir.folder import Workdir


class Stamp(msgspec.Struct):
    fingerprint: str = ""
    # Each file's size and digest. Kaldi adds files of its own to a data folder, and they do not count.
    files: dict[str, tuple[int, str]] = {}

    def changed(self, workdir: Workdir, read_all: bool = False) -> list[str]:
        def is_intact(path: Path, size: int, digest: str) -> bool:
            return (
                path.is_file()
                and path.stat().st_size == size
                and (not read_all or content_digest(path) == digest)
            )

        return [name for name, made in self.files.items() if not is_intact(workdir.resolve(name), *made)]


def read_stamp(workdir: Workdir) -> Stamp:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_path(workdir).read_bytes(), type=Stamp)
    return Stamp()


def write_stamp(workdir: Workdir, fingerprint: str) -> None:
    paths = [workdir.members.path, *sorted(path for path in workdir.dataset.rglob("*") if path.is_file())]
    files = {workdir.relative(path): (path.stat().st_size, content_digest(path)) for path in paths}
    write_bytes(_path(workdir), msgspec.json.encode(Stamp(fingerprint, files)))


def remove_stamp(workdir: Workdir) -> None:
    _path(workdir).unlink(missing_ok=True)


def _path(workdir: Workdir) -> Path:
    return workdir.state / "dataset.stamp"
