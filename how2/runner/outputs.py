"""Finding the videos whose output folders are no longer as they were written."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from how2.runner.fingerprints import hash_listing
from how2.runner.ledger import Ledger
from how2.runner.stage import Stage
from how2.runner.worker import Worker

# Fewer folders than this are listed sooner than a process starts.
_FOLDERS_PER_PROCESS = 4_000
# While one waits for the disk, the other has the core.
_PROCESSES_PER_JOB = 2


class OutputCheck:
    """Lists the output folders. A large corpus has millions of files, so other processes do it meanwhile."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._workers: dict[str, list[Worker]] = {}

    def begin(self, stages: Sequence[Stage[Any]]) -> None:
        """Start to list the folders of the stages that have many, in the background."""
        for stage in stages:
            if self._jobs > 1 and stage.output_folder and stage.name not in self._workers:
                root = stage.workdir.address(stage.output_folder)
                count = min(_PROCESSES_PER_JOB * self._jobs, len(_subfolders(root)) // _FOLDERS_PER_PROCESS)
                self._workers[stage.name] = [Worker({}) for _ in range(count if count > 1 else 0)]
                for number, worker in enumerate(self._workers[stage.name]):
                    worker.send(_hash_listings, root, number, count)

    def damaged(self, stage: Stage[Any], ledger: Ledger) -> set[str]:
        """Return the videos that have a file missing, added or of another size than the ledger records."""
        self.begin([stage])
        found: dict[str, str] = {}
        for worker in self._workers.pop(stage.name, []):
            found |= worker.receive()
            worker.kill()
        return {
            video_id
            for video_id, entry in ledger.entries.items()
            if entry.files
            and entry.files.listing
            != (found.get(video_id) or hash_listing(stage.workdir.address(stage.path(video_id))))
        }

    def close(self) -> None:
        """Free the cores and forget what was found. It starts again when it is next asked."""
        while self._workers:
            for worker in self._workers.popitem()[1]:
                worker.kill()


def _subfolders(root: str) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError), os.scandir(root) as entries:
        return list(entries)
    return []


def _hash_listings(root: str, number: int, count: int) -> dict[str, str]:
    """Return the listing's hash for each folder in one of `count` shares, read in their order on disk."""
    folders, found = sorted(_subfolders(root), key=os.DirEntry.inode), {}
    for entry in folders[len(folders) * number // count : len(folders) * (number + 1) // count]:
        # It may be no video's folder, as lost+found. If it is one, `damaged` meets the error again.
        with suppress(OSError):
            found[entry.name] = hash_listing(entry.path)
    return found
