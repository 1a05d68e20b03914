import time
from contextlib import closing

from how2.runner.executors import LocalPool
from tests.commands import wait_until

# Holds each worker at its start until the first is told to stop, and makes that one slow to go.
SLOW_START = """
import os, pathlib, signal, sys, time

if "--multiprocessing-fork" in sys.argv:
    here = pathlib.Path(__file__).parent
    signal.signal(signal.SIGTERM, lambda *_: ((here / "stopping").touch(), time.sleep(2), os._exit(0)))
    (here / f"{os.getpid()}.starting").touch()
    while not (here / "stopping").exists():
        time.sleep(0.01)
"""


def test_workers_that_are_still_starting_stop_quietly(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text(SLOW_START)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with closing(LocalPool(2, 1)) as pool:
        pool.call(int)
        wait_until(lambda: len(list(tmp_path.glob("*.starting"))) >= 2, seconds=60)
    assert "Traceback" not in capfd.readouterr().err


def test_closing_a_pool_spares_other_processes():
    with closing(LocalPool(1, 1)) as other:
        pending = other.call(time.sleep, 2)
        with closing(LocalPool(1, 1)) as pool:
            pool.call(int)
        assert pending.result(timeout=60) is None
