import os
import subprocess
import sys
import time
from contextlib import closing
from multiprocessing import Pipe, connection
from threading import Timer

import pytest

from how2.runner import executors
from how2.runner.executors import local_pool
from how2.runner.worker import Worker, WorkerDied
from tests.commands import wait_until

# Holds each worker at its start.
SLOW_START = """
import os, pathlib, sys, time

if "--multiprocessing-fork" in sys.argv:
    (pathlib.Path(__file__).parent / f"{os.getpid()}.starting").touch()
    time.sleep(3600)
"""


def test_workers_that_are_still_starting_stop_quietly(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text(SLOW_START)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    workers = [Worker({}), Worker({})]
    workers[0].send(int)
    wait_until(lambda: len(list(tmp_path.glob("*.starting"))) >= 2, seconds=60)
    for worker in workers:
        worker.kill()
    assert "Traceback" not in capfd.readouterr().err


def test_a_worker_that_has_printed_a_message_is_killed_without_a_warning():
    program = (
        "from how2.common.console import say; from how2.runner.worker import Worker; "
        "worker = Worker({}); worker.send(say, 'Fetching.'); worker.receive(); worker.kill()"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
        == "Fetching.\n"
    )


def test_killing_a_worker_spares_the_others():
    other, worker = Worker({}), Worker({})
    other.send(time.sleep, 1)
    worker.send(time.sleep, 3600)
    worker.kill()
    assert other.receive() is None
    other.kill()


def test_a_worker_is_spawned_as_on_macos_and_windows_and_its_death_is_noticed():
    worker = Worker({})
    worker.send(eval, "__import__('sys').orig_argv[-1]")
    assert worker.receive() == "--multiprocessing-fork"
    worker.send(os._exit, 3)
    with pytest.raises(WorkerDied, match="3"):
        worker.receive()


def test_more_workers_are_watched_than_windows_can_wait_for_at_once(monkeypatch):
    def wait_as_on_windows(handles, timeout):
        if len(handles) > 63:
            raise ValueError(f"need at most 63 handles, got a sequence of length {len(handles)}")
        return connection.wait(handles, timeout)

    monkeypatch.setattr(executors, "wait", wait_as_on_windows)
    readers, writers = zip(*(Pipe(duplex=False) for _ in range(100)), strict=True)
    assert executors.ready_pipes(readers, 0.05) == []
    Timer(0.05, writers[99].send, ["done"]).start()
    assert executors.ready_pipes(readers, 60) == [readers[99]]
    writers[0].close()
    assert executors.ready_pipes(readers, 60) == [readers[0], readers[99]]


@pytest.mark.parametrize(
    ("device", "visible", "jobs", "gpus", "threads"),
    [
        ("auto", None, 5, ["GPU-a", "GPU-b", "GPU-c", "GPU-a", "GPU-b"], 1),
        ("cuda", "2,0", 16, ["2", "0"] * 4, 2),
        ("cuda:1", None, 8, [None] * 4, 2),
        ("auto", "", 2, [""] * 2, 1),
        ("cpu", None, 1, [None], 1),
        (None, None, 24, [None] * 20, 1),
    ],
)
def test_workers_take_the_visible_gpus_in_turn_and_share_the_cores(
    tmp_path, monkeypatch, device, visible, jobs, gpus, threads
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU-a\\nGPU-b\\nGPU-c\\n'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with closing(local_pool(jobs, 20, device)) as pool:
        environments = [os.environ | pool.environment(number) for number in range(pool.capacity())]
    assert [each.get("CUDA_VISIBLE_DEVICES") for each in environments] == gpus
    assert {each["OMP_NUM_THREADS"] for each in environments} == {str(threads)}
