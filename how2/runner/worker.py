"""What runs in a worker process."""

import os
import threading
from dataclasses import dataclass
from multiprocessing import parent_process
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from how2.common.errors import How2Error, Unusable, disk_is_full
from how2.runner.digests import Seal, seal
from how2.runner.stage import Stage
from how2.workdir.manifest import encode

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass
class Job:
    stage: Stage[Any]
    task: Any
    scratch: Path
    time_limit: float | None


@dataclass
class Result:
    rows: bytes = b""
    problem: Unusable | None = None
    # The files lie in a folder of their own until the driver accepts them. A worker that was given up
    # for dead, or that outlived its driver, can therefore never touch the corpus.
    folder: Path | None = None
    seal: Seal | None = None


def start(threads: int) -> None:
    # The numerical libraries read these as they load, which is later.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def perform(job: Job, threads: int) -> Result:
    """One video's result. It raises only what is no fault of the video's, which stops the run."""
    folder = Path(mkdtemp(dir=job.scratch)) / "files"
    folder.mkdir()
    try:
        rows, problem = job.stage.judge(job.stage.work(job.task, folder, threads))
        return Result(encode(rows), problem, folder, seal(folder) if any(folder.iterdir()) else None)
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
        return Result(problem=Unusable("error", f"{type(error).__name__}: {error}", True), folder=folder)


def _exit_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
