"""The same jobs on Dask workers that share the work folder's file system."""

import logging
import threading
from concurrent.futures import CancelledError, Future
from multiprocessing import current_process
from queue import Empty, SimpleQueue
from typing import Any, Literal

from how2.common.console import say
from how2.common.errors import How2Error, Unusable, require_extra
from how2.common.settings import Count, Settings
from how2.runner.executors import POLL_SECONDS, LocalPool, visible_gpus
from how2.runner.worker import Job, Result

_CONNECT_SECONDS = 10
_CLUSTER_CLASSES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster"}


class ClusterSettings(Settings, frozen=True):
    """The batch queue to which how2 submits Dask workers, if any."""

    # The batch queue to submit workers to.
    kind: Literal["slurm", "pbs", "sge"] | None = None
    # How many jobs to submit.
    jobs: Count = 1
    # Passed to dask-jobqueue's cluster class: cores, memory, queue, walltime and so on.
    options: dict[str, Any] = {}


class DaskPool:
    """An executor on the scheduler at `address`, or else on a cluster that it starts."""

    def __init__(self, address: str | None, settings: ClusterSettings) -> None:
        require_extra("cluster", "running on a cluster")
        import distributed

        logging.getLogger("distributed").setLevel(logging.ERROR)
        self._killed = distributed.KilledWorker
        self._cluster = None if address else _start_cluster(settings)
        try:
            self._client = distributed.Client(
                address or self._cluster, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise How2Error(f"No Dask scheduler answers at {address}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        # Unlike a wait on the futures, this queue holds no lock when Ctrl-C interrupts it.
        self._ended: SimpleQueue[tuple[Job, Future[Result]]] = SimpleQueue()
        if not self._client.nthreads():
            say("Waiting for Dask workers to join.")

    def capacity(self) -> int:
        return 2 * sum(self._client.nthreads().values()) + 1

    def submit(self, job: Job) -> None:
        self._executor.submit(_run_in_child, job).add_done_callback(lambda done: self._ended.put((job, done)))

    def finished(self) -> list[tuple[Job, Result]]:
        try:
            job, future = self._ended.get(timeout=POLL_SECONDS)
            return [(job, future.result())]
        except Empty:
            return []
        except self._killed:
            return [(job, Result(problem=Unusable("crashed", "Every Dask worker that tried it died.", True)))]
        except CancelledError as error:
            raise How2Error("The Dask scheduler went away. Finished work is saved.") from error

    def close(self) -> None:
        self._client.close()
        if self._cluster:
            self._cluster.close()


def _start_cluster(settings: ClusterSettings) -> Any:
    """Submit the jobs that start the workers, and return the dask-jobqueue cluster."""
    import dask_jobqueue

    async def submit() -> None:
        cluster.scale(jobs=settings.jobs)
        # Scaling is lazy. Only awaiting it turns a refused submission into an error here.
        try:
            await cluster
        except Exception:
            # Dask's own clean-up at exit fails on a job that never started.
            cluster.shutdown_on_close = False
            for job in cluster.workers.values():
                await job.close()
            raise

    # The event loop would print that error too, with a traceback.
    logging.getLogger("tornado.application").disabled = True
    try:
        cluster = getattr(dask_jobqueue, _CLUSTER_CLASSES[str(settings.kind)])(**settings.options)
        cluster.sync(submit)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise How2Error(
            f"Cannot start {settings.kind} jobs: {error}\nGive a corrected `cluster` section with -c, or add "
            "`--forget cluster` to run on this machine."
        ) from error
    return cluster


# On each Dask worker: the idle child processes for plain jobs, and for those that load a model.
_children: dict[str | None, SimpleQueue[LocalPool]] = {}
_children_lock = threading.Lock()


def _run_in_child(job: Job) -> Result:
    """Run a job on a Dask worker. Dask cannot stop a task that hangs, so it goes to a child process."""
    if not job.scratch.is_dir():
        raise How2Error(
            f"A Dask worker cannot see {job.stage.workdir.root}. All must share that file system."
        )
    idle = _idle_children(job.device)
    child = idle.get()
    try:
        child.submit(job)
        while not (ended := child.finished()):
            pass
        return ended[0][1]
    except BaseException:
        child.close()
        raise
    finally:
        idle.put(child)


def _idle_children(device: str | None) -> SimpleQueue[LocalPool]:
    """Return a child per thread. A model is loaded by one child, or one per GPU, with all the threads."""
    from distributed import get_worker

    with _children_lock:
        if device not in _children:
            # Dask's nanny starts workers as daemons, which may not have children.
            current_process().daemon = False
            threads = get_worker().state.nthreads
            gpus = visible_gpus(device) if ":" not in str(device) else []
            count = max(1, min(len(gpus), threads)) if device else threads
            _children[device] = SimpleQueue()
            for number in range(count):
                _children[device].put(LocalPool(1, threads // count, gpus[number : number + 1]))
        return _children[device]
