"""The same jobs on Dask workers that share the work folder's file system."""

import logging
import queue
from concurrent.futures import CancelledError, Future
from multiprocessing import current_process
from typing import Any

from how2.common.console import say
from how2.common.errors import How2Error, Unusable, require_extra
from how2.config import ClusterConfig
from how2.runner.executors import LocalPool
from how2.runner.worker import Job, Result

_CONNECT_SECONDS = 10
_CLUSTER_CLASSES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster"}


class DaskPool:
    def __init__(self, address: str | None, config: ClusterConfig) -> None:
        require_extra("cluster", "running on a cluster")
        from distributed import Client

        logging.getLogger("distributed").setLevel(logging.ERROR)
        self._cluster = None if address else _start_cluster(config)
        try:
            self._client = Client(address or self._cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise How2Error(f"No Dask scheduler answers at {address}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            say("Waiting for Dask workers to join.")

    def capacity(self) -> int:
        return 2 * sum(self._client.nthreads().values()) + 1

    def submit(self, job: Job) -> Future[Result]:
        return self._executor.submit(_perform_isolated, job)

    def result(self, future: Future[Result]) -> Result:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return Result(
                problem=Unusable("crashed", "Every Dask worker that tried it died.", retryable=True)
            )
        except CancelledError as error:
            raise How2Error("The Dask scheduler went away. Finished work is saved.") from error

    def close(self) -> None:
        self._client.close()
        if self._cluster:
            self._cluster.close()


def _start_cluster(config: ClusterConfig) -> Any:
    import dask_jobqueue

    async def submit() -> None:
        cluster.scale(jobs=config.jobs)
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
        cluster = getattr(dask_jobqueue, _CLUSTER_CLASSES[str(config.kind)])(**config.options)
        cluster.sync(submit)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise How2Error(
            f"Cannot start {config.kind} jobs: {error}\nCorrect the `cluster` section of the work folder's "
            "settings.yaml, or delete it to run on this machine."
        ) from error
    return cluster


# On each Dask worker: its idle child processes.
_children: queue.LifoQueue[LocalPool] = queue.LifoQueue()


def _perform_isolated(job: Job) -> Result:
    """Dask cannot stop a task that hangs, so each of its threads hands its jobs to a child process."""
    if not job.scratch.is_dir():
        raise How2Error(
            f"A Dask worker cannot see {job.stage.workdir.root}. All must share that file system."
        )
    try:
        child = _children.get_nowait()
    except queue.Empty:
        # Dask's nanny starts workers as daemons, which may not have children.
        current_process().daemon = False
        child = LocalPool(workers=1, threads=1)
    try:
        return child.result(child.submit(job))
    finally:
        _children.put(child)
