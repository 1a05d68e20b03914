"""Bringing one stage up to date."""

import errno
import os
import shutil
from collections import Counter, deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from how2.common.console import media_progress, progress
from how2.common.errors import Flag, How2Error, Unusable
from how2.common.files import remove_folder, replace_folder, write_bytes
from how2.common.logs import log
from how2.records import Failure
from how2.runner.executors import Executor
from how2.runner.fingerprints import FolderHash, fingerprint, hash_listing
from how2.runner.held import held_ledger
from how2.runner.ledger import Entry, Ledger, rows_digest
from how2.runner.outputs import OutputCheck
from how2.runner.plan import Plan, StageStatus, count_videos, is_up_to_date, stamp_path, write_stamp
from how2.runner.stage import CorpusStage, Stage
from how2.runner.worker import Job, Result, separate

# With less free space than this, a failure is put down to the disk, whatever a library called it.
_LAST_BYTES = 1 << 20
# When a stage's first videos, this many, all fail on the same unexpected exception, so would the rest.
_SAME_BUG_LIMIT = 5
_FILE_GONE = "A media or subtitle file has gone. Bring it back, or run `how2 fetch`."

# Gives an executor for a number of videos and a device.
OpenExecutor = Callable[[int, str | None], AbstractContextManager[Executor]]


class Runner:
    """Runs a prepared stage on the videos that are not up to date, and records each result."""

    def __init__(self, stage: Stage[Any], outputs: OutputCheck) -> None:
        self.stage = stage
        self.ledger = Ledger(stage.workdir, stage.name, stage.manifest)
        # How many videos this run has "done", "failed", "judged anew", "held", "back" and "removed".
        self.changes: Counter[str] = Counter()
        # How many videos have to wait, by their reason.
        self.blocked: Counter[str] = Counter()
        self._outputs = outputs
        self._scratch = stage.workdir.state / "scratch"
        self._bugs: list[str | None] = []
        self._held = held_ledger(stage)
        stage.manifest.mend()
        damaged = set() if stage.options.force else outputs.damaged(stage, self.ledger)
        self._plan = Plan(stage, self.ledger, damaged | stage.damaged)
        self._take_back_held()
        # The videos to work on, in order, and those that need work but have to wait.
        self.queue, self._waiting = self._schedule()

    def run(self, open_executor: OpenExecutor) -> StageStatus:
        """Do the work, and return the stage's status after it. What has finished is kept if it stops."""
        plan, ledger, queue, blocked = self._plan, self.ledger, self.queue, self._waiting
        # An outdated result must not stand beside new ones, even if it cannot be made again yet.
        videos = [each for each in plan.videos if not (each in blocked and each in plan.outdated)]
        if queue or ledger.entries.keys() - videos or plan.to_threshold:
            ledger.begin()
            # The work can take days, and may write the next stage's inputs.
            self.stage.context.refresh()
        for video_id in sorted(plan.to_threshold.difference(queue)):
            self._apply_threshold(video_id)
        try:
            if queue:
                self._work(queue, open_executor)
        except BaseException:
            if plan.outdated.isdisjoint(ledger.entries.keys() & queue):
                with suppress(OSError):
                    self._commit(videos)
            raise
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._commit(videos)
        return count_videos(self.stage, ledger, plan.videos.keys(), blocked)

    def _take_back_held(self) -> None:
        """Record again the held results of the videos that are back as they were."""
        plan, held = self._plan, self._held
        if not (back := (held.entries.keys() & plan.videos.keys()) - self.ledger.entries.keys()):
            return
        held.manifest.mend()
        for video_id in sorted(back - held.lost() - self.stage.damaged):
            entry, folder = held.entries[video_id], self.stage.workdir.address(self.stage.path(video_id))
            is_intact = not entry.files or entry.files.listing == hash_listing(folder)
            if entry.fingerprint == plan.fingerprints[video_id] and is_intact:
                self.ledger.record(video_id, entry, held.rows(video_id))
                self.changes["back"] += 1
                plan.outdated.discard(video_id)
                if entry.threshold != plan.threshold:
                    plan.to_threshold.add(video_id)

    def _schedule(self) -> tuple[list[str], set[str]]:
        """Return the videos to work on, in order, and those that need work but have to wait."""
        options, entries, videos = self.stage.options, self.ledger.entries, self._plan.videos
        queue, blocked = [], set()
        for video_id, video in videos.items():
            failure = entries[video_id].failure if video_id in entries else None
            retry = failure and (failure.retryable or options.retry_failed)
            if not (video_id in self._plan.outdated or retry or options.force):
                continue
            # To work on a file that has gone would replace a good result with a failure.
            has_result = video_id in self._held.entries or (video_id in entries and entries[video_id].rows)
            is_gone = has_result and self.stage.context.missing_file(video)
            if reason := _FILE_GONE if is_gone else self.stage.blocked_reason(video):
                self.blocked[reason] += 1
                blocked.add(video_id)
            else:
                queue.append(video_id)
        # The longest go first, so that the workers finish together.
        return sorted(queue, key=lambda each: -(videos[each].duration or 0)), blocked

    def _apply_threshold(self, video_id: str) -> None:
        rows = self.stage.manifest.decode(self.ledger.rows(video_id))
        output = self.stage.apply_threshold(self._plan.videos[video_id], rows)
        self._record(video_id, *separate(output), self.ledger.entries[video_id].files)
        self.changes["judged anew"] += 1

    def _work(self, video_ids: list[str], open_executor: OpenExecutor) -> None:
        stage, queue, running = self.stage, deque(video_ids), 0
        self._scratch.mkdir(exist_ok=True)
        self._outputs.close()
        # Text alone has no duration, and nor has a video that is yet to be fetched.
        lengths = {each: round(1000 * (self._plan.videos[each].duration or 0)) for each in video_ids}
        total = sum(lengths.values()) if all(lengths.values()) else None
        with (
            open_executor(len(queue), stage.device) as executor,
            media_progress(stage.name, total)
            if total
            else progress(label=stage.name, unit="video", total=len(queue)) as bar,
        ):
            ended: list[tuple[Job, Result]] = []
            while queue or running or ended:
                # Workers get their next jobs first, so that they never wait for the driver's disk.
                for _ in range(min(len(queue), executor.capacity() - running)):
                    if stage.options.debug and ended:
                        break
                    video = self._plan.videos[queue.popleft()]
                    limit = stage.time_limit(video)
                    executor.submit(Job(stage, video, stage.load(video), self._scratch, limit, stage.device))
                    running += 1
                for job, result in ended:
                    self._accept(job.video.id, result)
                    bar.update(lengths[job.video.id] if total else 1)
                ended = executor.finished() if running else []
                running -= len(ended)

    def _accept(self, video_id: str, result: Result) -> None:
        """Move a video's files into place and record its rows."""
        stage, problem = self.stage, result.problem
        if problem and shutil.disk_usage(self._scratch).free < _LAST_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        before = self.ledger.entries.get(video_id)
        if problem and result.log:
            write_bytes(self._log_path(video_id), result.log.encode(errors="replace"))
            problem.detail += f" The traceback is in {self._log_path(video_id)}."
        elif before and before.failure:
            self._log_path(video_id).unlink(missing_ok=True)
        if stage.output_folder:
            target = stage.workdir.resolve(stage.path(video_id))
            if result.files and result.folder:
                replace_folder(result.folder, target)
            else:
                remove_folder(target)
        self._record(video_id, result.rows, problem, result.files)
        if result.folder:
            remove_folder(result.folder.parent)
        self.changes["failed" if problem and not result.rows else "done"] += 1
        log.debug("%s: %s: %s", stage.name, video_id, problem or "done")
        # The few videos that hit a rare bug are tried again by every run, and must not stop it.
        if not (result.bug and before and before.failure and self._has_any_rows()):
            self._stop_if_all_fail_alike(result)

    def _stop_if_all_fail_alike(self, result: Result) -> None:
        self._bugs.append(result.bug)
        if result.bug and len(self._bugs) == self._bugs.count(result.bug) == _SAME_BUG_LIMIT:
            raise How2Error(
                f"{self.stage.name} stopped, because its first {_SAME_BUG_LIMIT} videos all failed in the "
                f"same way. The fault is in the software, not in the videos.\n{result.problem}\n"
                "Finished work is saved. Upgrade how2, or report the fault with that log."
            )

    def _has_any_rows(self) -> bool:
        return any(entry.rows for entry in self.ledger.entries.values())

    def _log_path(self, video_id: str) -> Path:
        return self.stage.workdir.logs / self.stage.name / f"{video_id}.log"

    def _record(self, video_id: str, rows: bytes, problem: Unusable | None, files: FolderHash | None) -> None:
        failure = None
        if problem:
            failure = Failure(
                video_id=video_id,
                stage=self.stage.command,
                reason=problem.reason,
                # Without the folder's own path, the row stays true after a move.
                detail=problem.detail.replace(f"{self.stage.workdir.root}{os.sep}", ""),
                retryable=problem.retryable,
                set_aside=not isinstance(problem, Flag),
            )
        made_from = self._plan.fingerprints[video_id], self._plan.threshold
        self.ledger.record(video_id, Entry(*made_from, rows_digest(rows), files, failure), rows)
        self._plan.outdated.discard(video_id)

    def _commit(self, videos: list[str]) -> None:
        """Make the manifest hold these videos. The others' results are held or deleted."""
        stage, ledger, held = self.stage, self.ledger, self._held
        before, dropped = set(held.entries), sorted(ledger.entries.keys() - videos)
        lost = ledger.lost() if dropped else set()
        for video_id in dropped:
            if ledger.entries[video_id].rows and video_id not in lost and stage.is_away(video_id):
                held.record(video_id, ledger.entries[video_id], ledger.rows(video_id))
                self.changes["held"] += 1
                continue
            if stage.output_folder:
                remove_folder(stage.workdir.resolve(stage.path(video_id)))
            self.changes["removed"] += 1
        # Each result is in one ledger or in both at every moment, so a kill loses none.
        if self.changes["held"]:
            held.manifest.mend()
            held.commit(held.entries)
        ledger.commit(videos)
        if not before.isdisjoint(ledger.entries):
            held.commit(sorted(held.entries.keys() - ledger.entries.keys()))


def run_on_corpus(stage: CorpusStage[Any], force: bool = False) -> bool:
    """Run a stage that takes all videos at once, unless it is up to date. Return whether it ran."""
    if not force and is_up_to_date(stage):
        return False
    made_from = fingerprint(*stage.depends_on())
    stamp_path(stage).unlink(missing_ok=True)
    stage.run()
    write_stamp(stage, made_from)
    return True
