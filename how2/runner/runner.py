"""Bringing one stage up to date. It deletes no result: one that goes out of use is held."""

import errno
import os
import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

from how2.common.console import counted, media_progress, progress, say
from how2.common.errors import How2Error
from how2.common.files import remove_folder, write_bytes
from how2.common.logs import log
from how2.common.memory import workers_that_fit
from how2.records import Video
from how2.runner.executors import Executor
from how2.runner.outputs import OutputCheck
from how2.runner.plan import (
    Plan,
    StageStatus,
    costly_fingerprint,
    count_videos,
    load_inputs,
    older_results,
    renewal_marker,
)
from how2.runner.results import Results, is_passing_fault
from how2.runner.stage import SourceStage, Stage
from how2.runner.worker import Job, Result

# With less free space than this, a failure is put down to the disk, whatever a library called it.
_DISK_FULL_BELOW_BYTES = 1 << 20
# When a stage's first videos, this many, all fail on the same unexpected exception, so would the rest.
_SAME_BUG_LIMIT = 5
_FILE_GONE = "A media or subtitle file has gone. Bring it back, or run `how2 run`."

# Gives an executor for a number of videos and a device.
OpenExecutor = Callable[[int, str | None], AbstractContextManager[Executor]]


class Runner:
    """Runs a prepared stage on the videos that are not up to date, and records each result."""

    def __init__(self, stage: Stage[Any], outputs: OutputCheck) -> None:
        self.stage = stage
        self.results = Results(stage)
        self.ledger = self.results.ledger
        # How many videos this run has "done", "failed", "judged anew", "held" and taken "back".
        self.changes: Counter[str] = Counter()
        # The videos that have to wait, each with its reason.
        self.blocked: dict[str, str] = {}
        self._outputs = outputs
        self._scratch = stage.workdir.state / "scratch"
        self._costly: dict[str, str | None] = {}
        self._bugs: list[str | None] = []
        damaged = set() if stage.options.force else outputs.damaged(stage, self.ledger)
        self._plan = Plan(stage, self.ledger, damaged | stage.damaged)
        for video_id in sorted(self.results.held.videos & self._plan.videos.keys() - stage.damaged):
            if video_id in self._plan.outdated or is_passing_fault(self.results[video_id]):
                self._take_back(video_id)
        # The videos to work on, and those whose results are up to date but of another version.
        self.queue = self._schedule(filter(self._needs_work, self._plan.videos))
        self.older = older_results(stage, self.ledger, self._plan.videos.keys() - self._plan.outdated)
        if self.older and (stage.options.renew or (self.changes["back"] and self.results.mixes_versions())):
            renewal_marker(stage).touch()

    @property
    def will_renew(self) -> bool:
        """Whether the run is set to renew the older results, as it does when it adds any of this version."""
        is_adding = not self._plan.outdated.isdisjoint(self.queue)
        return bool(self.older) and (is_adding or renewal_marker(self.stage).exists())

    def run(self, open_executor: OpenExecutor) -> StageStatus:
        """Do the work, and return the stage's status after it. What has finished is kept if it stops."""
        plan, ledger, stage = self._plan, self.ledger, self.stage
        # An outdated result must not stand beside new ones, even if it cannot be made again yet.
        videos = [each for each in plan.videos if not (each in self.blocked and each in plan.outdated)]
        if self.queue or self.will_renew or ledger.entries.keys() - videos or plan.to_judge:
            ledger.begin()
            # The work can take days, and may write the next stage's inputs.
            stage.context.refresh()
        try:
            self._work(self.queue, open_executor)
            if renewal_marker(stage).exists() and (older := sorted(older_results(stage, ledger, self.older))):
                say(f"{stage.name}: renewing {counted(len(older), 'video')} that another version made.")
                older = [each for each in older if not self._take_back(each, stage.version)]
                self._work(self._schedule(older), open_executor)
            for video_id in sorted(plan.to_judge):
                self.results.judge(plan.videos[video_id], plan.threshold)
                self.changes["judged anew"] += 1
        except BaseException:
            if plan.outdated.isdisjoint(ledger.entries.keys() & self.queue) and not plan.to_judge:
                with suppress(OSError):
                    self.results.commit(videos)
            raise
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self.changes["held"] = self.results.commit(videos)
        renewal_marker(stage).unlink(missing_ok=True)
        return count_videos(stage, ledger, plan.videos.keys(), self.blocked.keys())

    def _take_back(self, video_id: str, version: int | None = None) -> bool:
        """Put a held result of today's inputs in use, of this `version` or any. Return whether it did."""
        plan = self._plan
        for entry in (each.entry for each in self.results.held.of(video_id)):
            is_wanted = entry.fingerprint == plan.fingerprints[video_id] and version in (None, entry.version)
            if is_wanted and self.results.take_back(video_id, entry):
                self.changes["back"] += 1
                plan.outdated.discard(video_id)
                plan.to_judge.discard(video_id)
                if entry.threshold != plan.threshold and entry.rows:
                    plan.to_judge.add(video_id)
                return True
        return False

    def _needs_work(self, video_id: str) -> bool:
        options, failure = self.stage.options, self.results[video_id].failure
        is_retried = failure and (failure.retryable or options.retry_failed)
        return bool(video_id in self._plan.outdated or is_retried or options.force)

    def _schedule(self, video_ids: Iterable[str]) -> list[str]:
        """Return those of the videos that can be worked on now, in order, and note why the others cannot."""
        videos, files, queue = self._plan.videos, self.stage.context.files, []
        for video in map(videos.__getitem__, video_ids):
            # To work on a file that has gone would put a failure in the place of a good result.
            has_result = video.id in self.results.held.videos or self.results[video.id].rows
            is_gone = has_result and not all(map(files.status, filter(None, (video.media, video.subtitles))))
            if reason := _FILE_GONE if is_gone else self.stage.blocked_reason(video):
                self.blocked[video.id] = reason
            else:
                queue.append(video.id)
        # The longest go first, so that the workers finish together.
        return sorted(queue, key=lambda each: -(videos[each].duration or 0))

    def _work(self, video_ids: list[str], open_executor: OpenExecutor) -> None:
        if not video_ids:
            return
        stage, queue, running = self.stage, deque(video_ids), 0
        self._scratch.mkdir(exist_ok=True)
        self._outputs.close()
        # Text alone has no duration, and nor has a video that is yet to be fetched.
        lengths = {each: round(1000 * (self._plan.videos[each].duration or 0)) for each in video_ids}
        total = sum(lengths.values()) if all(lengths.values()) else None
        with (
            open_executor(workers_that_fit(len(queue), stage.worker_megabytes), stage.device) as executor,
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
                    inputs, limit = load_inputs(stage, video), self._time_limit(video)
                    self._costly[video.id] = costly_fingerprint(stage, video)
                    if not stage.options.force:
                        inputs.earlier = self.results.earlier(video.id, self._costly[video.id])
                    executor.submit(Job(stage, inputs, self._scratch, limit, stage.device))
                    running += 1
                for job, result in ended:
                    self._accept(job.inputs.video.id, result)
                    bar.update(lengths[job.inputs.video.id] if total else 1)
                ended = executor.finished() if running else []
                running -= len(ended)

    def _time_limit(self, video: Video) -> float | None:
        if isinstance(self.stage, SourceStage):
            return self.stage.time_limit(video)
        return self.stage.context.config.timeout or 600 + 30 * (video.duration or 0)

    def _accept(self, video_id: str, result: Result) -> None:
        """Record a video's result, and the log of any fault."""
        stage, problem, plan = self.stage, result.problem, self._plan
        if problem and shutil.disk_usage(self._scratch).free < _DISK_FULL_BELOW_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        failed_before = self.results[video_id].failure
        log_path = stage.workdir.logs / stage.name / f"{video_id}.log"
        if problem and result.log:
            write_bytes(log_path, result.log.encode(errors="replace"))
            problem.detail += f" The traceback is in {log_path}."
        elif failed_before:
            log_path.unlink(missing_ok=True)
        if result.rows and self.older:
            renewal_marker(stage).touch()
        self.results.add(
            video_id, plan.fingerprints[video_id], plan.threshold, result, self._costly[video_id]
        )
        plan.outdated.discard(video_id)
        plan.to_judge.discard(video_id)
        if result.folder:
            remove_folder(result.folder.parent)
        self.changes["failed" if problem and not result.rows else "done"] += 1
        log.debug("%s: %s: %s", stage.name, video_id, problem or "done")
        # The few videos that hit a rare bug are tried again by every run, and must not stop it.
        if not (result.bug and failed_before and any(each.rows for each in self.ledger.entries.values())):
            self._stop_if_all_fail_alike(result)

    def _stop_if_all_fail_alike(self, result: Result) -> None:
        self._bugs.append(result.bug)
        if result.bug and len(self._bugs) == self._bugs.count(result.bug) == _SAME_BUG_LIMIT:
            raise How2Error(
                f"{self.stage.name} stopped, because its first {_SAME_BUG_LIMIT} videos all failed in the "
                f"same way. The fault is in the software, not in the videos.\n{result.problem}\n"
                "Finished work is saved. Upgrade how2, or report the fault with that log."
            )
