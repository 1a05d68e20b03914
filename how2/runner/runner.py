"""Bring one stage up to date."""

import errno
import os
import shutil
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from how2.common.console import progress
from how2.common.errors import Flag, Unusable
from how2.common.files import remove_folder, replace_folder
from how2.records import Failure
from how2.runner.digests import Seal
from how2.runner.executors import Executor, Executors
from how2.runner.inventory import Inventory
from how2.runner.ledger import Entry, Ledger, rows_digest
from how2.runner.plan import make_plan
from how2.runner.stage import Stage
from how2.runner.worker import Job, Result
from how2.workdir.manifest import encode

# With less free space than this, a failure is put down to the disk, whatever a library called it.
_LAST_BYTES = 1 << 20


@dataclass
class Tally:
    """What one run of a stage did, and where the stage stands after it."""

    tried: int = 0
    failed: int = 0
    judged: int = 0
    removed: int = 0
    usable: int = 0
    failures: list[Failure] = field(default_factory=list)
    # Why videos were left waiting, and how many.
    obstacles: dict[str, int] = field(default_factory=dict)

    @property
    def idle(self) -> bool:
        return not (self.tried or self.judged or self.removed)


class Runner:
    """It takes a stage that has been prepared."""

    def __init__(self, stage: Stage[Any], inventory: Inventory) -> None:
        self._stage = stage
        self._inventory = inventory
        self._scratch = stage.workdir.state / "scratch"
        self._ledger = Ledger(stage.workdir, stage.name, stage.manifest)
        stage.manifest.mend()
        damaged = set() if stage.context.options.force else inventory.damaged(stage, self._ledger)
        self._plan = make_plan(stage, self._ledger, damaged)
        self._tally = Tally()

    def run(self, executors: Executors) -> Tally:
        ledger, tally = self._ledger, self._tally
        videos, queue = self._without_obstacles()
        tally.removed = len(ledger.entries.keys() - videos)
        if queue or tally.removed or self._plan.to_judge:
            ledger.begin()
        for video_id in self._plan.to_judge:
            self._judge(video_id)
        try:
            if queue:
                self._work(queue, executors)
        except BaseException:
            # What is finished can be built on, unless old results would stand beside new ones.
            if not self._outdated(queue):
                with suppress(OSError):
                    self._commit(videos)
            raise
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._commit(videos)
        tally.usable = sum(entry.rows is not None for entry in ledger.entries.values())
        tally.failures = list(ledger.failures())
        return tally

    def _without_obstacles(self) -> tuple[list[str], list[str]]:
        """The videos that can have rows, and those of them that need work."""
        held_up = set()
        for video_id in self._plan.to_work:
            if obstacle := self._stage.obstacle(video_id):
                self._tally.obstacles[obstacle] = self._tally.obstacles.get(obstacle, 0) + 1
                held_up.add(video_id)
        dropped = self._outdated(list(held_up))
        videos = [video_id for video_id in self._plan.fingerprints if video_id not in dropped]
        return videos, [video_id for video_id in self._plan.to_work if video_id not in held_up]

    def _outdated(self, video_ids: list[str]) -> set[str]:
        entries, current = self._ledger.entries, self._plan.fingerprints
        known = [video_id for video_id in video_ids if video_id in entries]
        lost = self._ledger.lost() if known else set()
        return {each for each in known if entries[each].fingerprint != current[each] or each in lost}

    def _judge(self, video_id: str) -> None:
        rows, problem = self._stage.judge((self._stage.manifest.decode(self._ledger.rows(video_id)), None))
        self._record(video_id, encode(rows), problem, self._ledger.entries[video_id].seal)
        self._tally.judged += 1

    def _work(self, video_ids: list[str], executors: Executors) -> None:
        self._scratch.mkdir(exist_ok=True)
        # The work can take days, and may write the next stage's inputs.
        self._stage.context.files.look_again()
        self._inventory.close()
        queue = deque(self._stage.in_turn(video_ids))
        running: dict[Future[Result], str] = {}
        with (
            executors.open(len(queue), self._stage.device()) as executor,
            progress(label=self._stage.name, unit="video", total=len(queue)) as bar,
        ):
            while queue or running:
                for _ in range(min(len(queue), executor.capacity() - len(running))):
                    video_id = queue.popleft()
                    running[self._submit(executor, video_id)] = video_id
                finished, _ = wait(running, timeout=5, return_when=FIRST_COMPLETED)
                for future in finished:
                    self._accept(running.pop(future), executor.result(future))
                    bar.update()

    def _submit(self, executor: Executor, video_id: str) -> Future[Result]:
        stage = self._stage
        return executor.submit(Job(stage, stage.task(video_id), self._scratch, stage.time_limit(video_id)))

    def _accept(self, video_id: str, result: Result) -> None:
        if result.problem and shutil.disk_usage(self._scratch).free < _LAST_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self._stage.files:
            target = self._stage.folder(video_id)
            if result.seal and result.folder:
                replace_folder(result.folder, target)
            else:
                remove_folder(target)
        self._record(video_id, result.rows, result.problem, result.seal)
        if result.folder:
            remove_folder(result.folder.parent)
        self._tally.tried += 1
        self._tally.failed += bool(result.problem and not result.rows)

    def _record(self, video_id: str, rows: bytes, problem: Unusable | None, seal: Seal | None) -> None:
        failure = None
        if problem:
            failure = Failure(
                video_id=video_id,
                stage=self._stage.command,
                reason=problem.reason,
                # Without the folder's own path, the row stays true after a move.
                detail=problem.detail.replace(f"{self._stage.workdir.root}{os.sep}", ""),
                retryable=problem.retryable,
                set_aside=not isinstance(problem, Flag),
            )
        entry = Entry(self._plan.fingerprints[video_id], self._plan.verdict, rows_digest(rows), seal, failure)
        self._ledger.record(video_id, entry, rows)

    def _commit(self, videos: list[str]) -> None:
        if self._stage.files:
            for video_id in self._ledger.entries.keys() - videos:
                remove_folder(self._stage.folder(video_id))
        self._ledger.commit(videos)
