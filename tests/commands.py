"""Running the real command, and reading what it wrote without how2's own readers."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

COMMAND = [sys.executable, "-m", "how2"]


def how2(*arguments, status=0, env=None, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=1200,
        **options,
    )
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def rows(workdir, manifest):
    text = (Path(workdir) / "manifests" / f"{manifest}.jsonl").read_text("utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def reasons(workdir):
    return {row["video_id"]: row["reason"] for row in rows(workdir, "failures")}


@contextmanager
def start(*arguments, env=None):
    """The command in a process group of its own, as a terminal would run it. It dies with the block."""
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # Tests that were started in the background inherit an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, process=None, seconds=600):
    """False if the process ended first."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        if process and process.poll() is not None:
            return False
        time.sleep(0.005)
    return True


def kill_when(condition, *arguments, env=None, after=0):
    """kill -9 the command and its workers `after` seconds from when the condition holds."""
    with start(*arguments, env=env) as process:
        if wait_until(condition, process):
            time.sleep(after)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        errors = process.communicate()[1]
    assert process.returncode in (0, -signal.SIGKILL), errors
    return process.returncode != 0
