"""Where jobs run. An executor knows nothing about stages."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from multiprocessing import active_children
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any, Protocol, TypeVar
from weakref import WeakSet

from how2.common.errors import Unusable
from how2.runner import worker
from how2.runner.stage import Context, cores
from how2.runner.worker import Job, Result

# Each holds its own copy of the model in the GPU's memory.
_WORKERS_PER_GPU = 4

Value = TypeVar("Value")


class Executor(Protocol):
    def capacity(self) -> int:
        """How many jobs to keep submitted."""

    def submit(self, job: Job) -> Future[Result]: ...

    def result(self, future: Future[Result]) -> Result: ...

    def close(self) -> None:
        """Stop at once, abandoning what is in flight."""


class _Spawner(SpawnContext):
    """Knows the processes that it made."""

    def __init__(self) -> None:
        self._made: WeakSet[SpawnProcess] = WeakSet()

    def Process(self, **arguments: Any) -> SpawnProcess:  # type: ignore[override]
        process = SpawnProcess(**arguments)
        self._made.add(process)
        return process

    def terminate_all(self) -> None:
        for process in active_children():
            if process in self._made:
                process.terminate()


class LocalPool:
    """Worker processes that are replaced when they crash or overrun, so that it costs one video alone."""

    def __init__(self, workers: int, threads: int) -> None:
        from pebble import ProcessPool

        self._workers = workers
        self._threads = threads
        # A forked worker would share the folder's lock, and cannot start CUDA.
        self._spawner = _Spawner()
        self._pool = ProcessPool(workers, 0, worker.start, [threads], self._spawner)

    def capacity(self) -> int:
        # One spare, so that a worker never waits for the driver's disk.
        return self._workers + 1

    def submit(self, job: Job) -> Future[Result]:
        return self._pool.schedule(worker.perform, [job, self._threads], timeout=job.time_limit)

    def result(self, future: Future[Result]) -> Result:
        from pebble import ProcessExpired

        try:
            return future.result()
        except TimeoutError:
            detail = "It took longer than its time limit. The `timeout` setting changes the limit."
            return Result(problem=Unusable("timeout", detail, retryable=True))
        except ProcessExpired as error:
            detail = f"Its worker died with status {error.exitcode}; -9 usually means that memory ran out."
            return Result(problem=Unusable("crashed", detail, retryable=True))

    def call(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        return self._pool.schedule(function, arguments)

    def close(self) -> None:
        self._pool.stop()
        # Pebble removes its locks first, and a worker that is still starting would print a traceback.
        self._spawner.terminate_all()
        self._pool.join()


class Executors(ExitStack):
    """Gives each stage an executor. A cluster is started once, when first needed, and serves all stages."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    @contextmanager
    def open(self, videos: int, device: str | None) -> Iterator[Executor]:
        options = self._context.options
        if options.scheduler or self._context.config.cluster.kind:
            yield self._cluster
            return
        workers = min(options.jobs, videos)
        if device not in (None, "cpu") and shutil.which("nvidia-smi"):
            workers = min(workers, _WORKERS_PER_GPU)
        with closing(LocalPool(workers, max(1, cores() // workers) if device else 1)) as pool:
            yield pool

    @cached_property
    def _cluster(self) -> Executor:
        from how2.runner.cluster import DaskPool

        return self.enter_context(
            closing(DaskPool(self._context.options.scheduler, self._context.config.cluster))
        )
