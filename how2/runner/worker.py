"""A worker process, and how it runs one video's job."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from tqdm import tqdm

from how2.common.errors import Flag, How2Error, Unusable, disk_is_full
from how2.common.logs import bug_report, redact, set_verbose
from how2.runner.fingerprints import FolderHash, hash_folder
from how2.runner.stage import Inputs, Stage
from how2.workdir.manifest import encode

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass
class Job:
    """One stage's work on one video."""

    stage: Stage[Any]
    inputs: Inputs
    scratch: Path
    time_limit: float | None
    device: str | None


@dataclass
class Result:
    """A video's rows as JSON Lines, its files, and what is wrong with it."""

    rows: bytes = b""
    problem: Unusable | None = None
    # The files lie in a folder of their own until the driver accepts them. A worker that was given up
    # for dead, or that outlived its driver, can therefore never touch the corpus.
    folder: Path | None = None
    files: FolderHash | None = None
    # For an unexpected exception: the text of its log, and its type and the line that raised it.
    log: str | None = None
    bug: str | None = None


def run_job(job: Job, threads: int) -> Result:
    """Return one video's result. Only what concerns the whole run is raised, and that stops it."""
    stage, folder = job.stage, Path(mkdtemp(dir=job.scratch)) / "files"
    folder.mkdir()
    stage.threads = threads
    set_verbose(stage.options.verbose)
    try:
        rows, problem = separate(stage.judge(job.inputs, list(stage.process(job.inputs, folder))))
        return Result(rows, problem, folder, hash_folder(folder) if any(folder.iterdir()) else None)
    except Unusable as unusable:
        return Result(problem=unusable, folder=folder)
    except How2Error:
        raise
    except MemoryError:
        return Result(problem=Unusable("out_of_memory", "The worker ran out of memory.", True), folder=folder)
    except Exception as error:
        if isinstance(error, OSError) and disk_is_full(error):
            # A library's own error class may not survive the trip to the driver.
            raise OSError(error.errno, error.strerror) from None
        if stage.options.debug:
            raise
        message = redact(f"{type(error).__name__}: {error}").partition("\n")[0][:300].rstrip(".")
        line = traceback.extract_tb(error.__traceback__)[-1]
        bug = f"{type(error).__name__} {line.filename}:{line.lineno}"
        return Result(b"", Unusable("error", f"{message}.", True), folder, None, bug_report(error), bug)


def separate(output: Iterable[Any]) -> tuple[bytes, Unusable | None]:
    """Return the rows that a stage yielded, as JSON Lines, and all the problems among them as one."""
    output = list(output)
    rows = encode(each for each in output if not isinstance(each, Unusable))
    problems = [each for each in output if isinstance(each, Unusable)]
    if not problems:
        return rows, None
    gravest = min(problems, key=lambda each: (isinstance(each, Flag), not each.retryable))
    detail = " ".join(each.detail for each in problems)
    return rows, type(gravest)(gravest.reason, detail, any(each.retryable for each in problems))


class WorkerDied(Exception):
    """A worker ended without an answer. The argument is its exit status."""


class Worker:
    """A process that calls one function at a time.

    It shares no lock or queue with any other, so it can be killed at any moment without hanging the rest.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        # A forked worker would share the folder's lock, and cannot start CUDA.
        spawn = multiprocessing.get_context("spawn")
        self.pipe, other_end = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(other_end, environment), daemon=True)
        with _uninterrupted():
            self._process.start()
        other_end.close()

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Start a call. If the worker has died, `receive` says so."""
        with suppress(ConnectionError):
            self.pipe.send((function, arguments))

    def receive(self) -> Any:
        """Wait for the call to end, and return its value or raise its exception."""
        try:
            value, error = self.pipe.recv()
        except (EOFError, OSError):
            self.kill()
            raise WorkerDied(self._process.exitcode) from None
        if error:
            raise error
        return value

    def kill(self) -> None:
        """End the process at once, whatever it is doing."""
        self._process.kill()
        self._process.join()
        self.pipe.close()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off SIGTERM and ignore Ctrl-C for a moment. A half-started worker would print a traceback."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    stops: list[int] = []
    # A new process inherits the ignoring.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, on_terminate)
    if stops:
        signal.raise_signal(signal.SIGTERM)


def _serve(pipe: Connection, environment: Mapping[str, str]) -> None:
    # The numerical libraries and CUDA read these as they load, which is later.
    os.environ.update(environment)
    # A terminal sends Ctrl-C to every process, and it is the driver's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # A stage may start processes of its own, which a daemon may not.
    multiprocessing.current_process().daemon = False
    # tqdm's own lock is a semaphore, which Python reports as leaked when the worker is killed.
    tqdm.set_lock(threading.RLock())
    answer: tuple[Any, Exception | None]
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = pipe.recv()
            try:
                answer = function(*arguments), None
            except Exception as error:
                answer = None, error
            pipe.send(answer)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
