"""Where jobs run on this machine: in worker processes, or in the driver itself for `--debug`."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Protocol

from how2.common.errors import Unusable
from how2.runner.worker import THREAD_VARIABLES, Job, Result, Worker, WorkerDied, run_job

# Each holds its own copy of the model in the GPU's memory.
_WORKERS_PER_GPU = 4
# How long `finished` waits, which is how late a time limit or a new Dask worker may be noticed.
POLL_SECONDS = 1
# Windows cannot wait for more than 63 handles at once.
_PIPES_PER_WAIT = 60
# With more pipes than that, how long each group of them is waited for in its turn.
_GROUP_WAIT_SECONDS = 0.01


class Executor(Protocol):
    """Something that runs jobs. It knows nothing about what a stage does."""

    def capacity(self) -> int:
        """Return how many jobs may be submitted and unfinished at once."""

    def submit(self, job: Job) -> None:
        """Start a job."""

    def finished(self) -> list[tuple[Job, Result]]:
        """Wait a moment, and return the jobs that have ended since the last call."""

    def close(self) -> None:
        """Stop at once, abandoning the unfinished jobs."""


class LocalPool:
    """Worker processes that are replaced when they crash or overrun, so that it costs one video alone."""

    def __init__(self, workers: int, threads: int, gpus: list[str]) -> None:
        """Each worker uses `threads` cores, and they take the `gpus` in turn."""
        self._threads, self._gpus = threads, gpus
        self._size = workers
        self._workers: dict[int, Worker] = {}
        # Each busy worker's job, and when it started.
        self._running: dict[int, tuple[Job, float]] = {}

    def capacity(self) -> int:
        return self._size

    def submit(self, job: Job) -> None:
        number = min(set(range(self._size)) - self._running.keys())
        # All start together, because sending a large job waits until its worker is up.
        for missing in set(range(self._size)) - self._workers.keys():
            self._workers[missing] = Worker(self.environment(missing))
        self._workers[number].send(run_job, job, self._threads)
        self._running[number] = job, time.monotonic()

    def finished(self) -> list[tuple[Job, Result]]:
        ready = ready_pipes([self._workers[number].pipe for number in self._running], POLL_SECONDS)
        ended = []
        for number, (job, started) in list(self._running.items()):
            if self._workers[number].pipe in ready:
                try:
                    result = self._workers[number].receive()
                except WorkerDied as died:
                    detail = f"Its worker died with status {died}; -9 usually means that memory ran out."
                    result = self._discard(number, "crashed", detail)
            elif job.time_limit and time.monotonic() - started > job.time_limit:
                result = self._discard(number, "timeout", f"It took over {job.time_limit:.0f} s.")
            else:
                continue
            ended.append((self._running.pop(number)[0], result))
        return ended

    def close(self) -> None:
        self._running.clear()
        while self._workers:
            self._workers.popitem()[1].kill()

    def hand_over(self, other: "LocalPool") -> None:
        """Give the next stage's pool the idle workers that suit it, which saves their start-up, and close."""
        for number in self._workers.keys() - self._running.keys():
            if number < other._size and self.environment(number) == other.environment(number):
                other._workers[number] = self._workers.pop(number)
        self.close()

    def _discard(self, number: int, reason: str, detail: str) -> Result:
        self._workers.pop(number).kill()
        return Result(problem=Unusable(reason, detail, retryable=True))

    def environment(self, number: int) -> dict[str, str]:
        """Return the variables that limit one worker to its cores and its GPU."""
        gpu = {"CUDA_VISIBLE_DEVICES": self._gpus[number % len(self._gpus)]} if self._gpus else {}
        return dict.fromkeys(THREAD_VARIABLES, str(self._threads)) | gpu


class InProcess:
    """Runs each job in the driver, with no time limit, so that a debugger or a profiler can follow it."""

    def __init__(self) -> None:
        self._ended: list[tuple[Job, Result]] = []

    def capacity(self) -> int:
        return 1

    def submit(self, job: Job) -> None:
        self._ended.append((job, run_job(job, threads=1)))

    def finished(self) -> list[tuple[Job, Result]]:
        ended, self._ended = self._ended, []
        return ended

    def close(self) -> None:
        pass


def ready_pipes(pipes: Sequence[Any], seconds: float) -> list[Any]:
    """Wait at most `seconds` for one of any number of pipes to be readable, and return all that are."""
    if len(pipes) <= _PIPES_PER_WAIT:
        return wait(pipes, seconds)
    groups = [pipes[start : start + _PIPES_PER_WAIT] for start in range(0, len(pipes), _PIPES_PER_WAIT)]
    deadline, ready = time.monotonic() + seconds, list[Any]()
    while not ready and time.monotonic() < deadline:
        for group in groups:
            ready += wait(group, 0 if ready else _GROUP_WAIT_SECONDS)
    return ready


def local_pool(jobs: int, videos: int, device: str | None) -> LocalPool:
    """Return a pool that uses at most `jobs` cores, spread over all GPUs unless `device` names one."""
    workers = min(jobs, videos)
    if gpus := visible_gpus(device):
        workers = min(workers, _WORKERS_PER_GPU * (len(gpus) if ":" not in str(device) else 1))
    return LocalPool(workers, jobs // workers if device else 1, gpus if ":" not in str(device) else [])


def visible_gpus(device: str | None) -> list[str]:
    """Return the GPUs that a stage on this `device` may use, as CUDA_VISIBLE_DEVICES names them."""
    if device in (None, "cpu"):
        return []
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        installed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES", installed)
        return [gpu for gpu in chosen.replace(",", " ").split() if gpu != "-1"]
    return []
