"""Which videos' output folders are no longer as they were left."""

import os
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any

from how2.runner.digests import listing
from how2.runner.executors import LocalPool
from how2.runner.ledger import Ledger
from how2.runner.stage import Stage

# Fewer folders than this are listed sooner than a process starts.
_FOLDERS_PER_PROCESS = 4_000
_FOLDERS_PER_CALL = 1_000
# While one waits for the disk, the other has the core.
_PROCESSES_PER_JOB = 2

_Listings = list[tuple[str, str]]


class Inventory:
    """A large corpus has millions of files, so other processes look at them while the driver plans.

    Threads would spend their time waiting for the GIL.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool: LocalPool | None = None
        self._begun: dict[str, list[Future[_Listings]]] = {}

    def begin(self, stage: Stage[Any]) -> None:
        """Start on a stage's folders in the background, if they are many."""
        if self._jobs == 1 or not stage.files or stage.name in self._begun:
            return
        root = stage.workdir.address(stage.files)
        names = _in_disk_order(root)
        workers = min(_PROCESSES_PER_JOB * self._jobs, len(names) // _FOLDERS_PER_PROCESS)
        self._begun[stage.name] = []
        if workers > 1:
            self._pool = self._pool or LocalPool(workers, 1)
            self._begun[stage.name] = [
                self._pool.call(_listings, root, names[first : first + _FOLDERS_PER_CALL])
                for first in range(0, len(names), _FOLDERS_PER_CALL)
            ]

    def damaged(self, stage: Stage[Any], ledger: Ledger) -> set[str]:
        self.begin(stage)
        found = dict(pair for call in self._begun.pop(stage.name, []) for pair in call.result())

        def now(video_id: str) -> str:
            return found.get(video_id) or listing(stage.workdir.address(stage.path(video_id, "")))

        entries = ledger.entries.items()
        return {video_id for video_id, entry in entries if entry.seal and entry.seal.listing != now(video_id)}

    def close(self) -> None:
        """Free the cores and forget what was found. It starts again when it is next asked."""
        if self._pool:
            self._pool.close()
        self._pool, self._begun = None, {}


def _in_disk_order(root: str) -> list[str]:
    with suppress(FileNotFoundError), os.scandir(root) as entries:
        return [entry.name for entry in sorted(entries, key=os.DirEntry.inode)]
    return []


def _listings(root: str, names: list[str]) -> _Listings:
    _give_way()
    found = []
    for name in names:
        # It may be no video's folder, as lost+found. If it is one, `damaged` meets the error again.
        with suppress(OSError):
            found.append((name, listing(f"{root}/{name}")))
    return found


@cache
def _give_way() -> None:
    """With only its share of a core, the driver would finish last and alone."""
    os.nice(10)
