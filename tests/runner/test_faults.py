import json
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from tests.commands import COMMAND, how2, kill_when, reasons, rows, start, wait_until
from tests.videos import NAMES, contents, copy_sample, write_times


def with_faults(tmp_path, faults):
    names = {f"{name}.en.vtt": fault for name, fault in faults.items()}
    hooks = str(Path(__file__).parent / "hooks")
    return {
        "PYTHONPATH": os.pathsep.join([hooks, os.environ.get("PYTHONPATH", "")]),
        "FAULTS": json.dumps(names),
        "HANGING": str(tmp_path / "hanging"),
        "MESSAGE": "bad https://ann:SECRET@cdn.test/SECRET/a.mp4?sig=SECRET\nCookie: SID=SECRET",
    }


def journalled(work, stage):
    try:
        # An entry without a fingerprint only says that a video's files are being moved.
        results = re.findall(
            rb'^\["[^"]+",\["\w', (work / f"state/{stage}.journal").read_bytes(), re.MULTILINE
        )
        return max(len(results), 1)
    except FileNotFoundError:
        return 0


@pytest.mark.slow
def test_kill_9_in_every_stage_changes_no_byte(fresh, undisturbed):
    work, command = fresh
    moments = random.Random(9)
    kills = 0
    for stage in ("fetch", "segment", "align", "cut", "speech", "text"):
        for videos in (1, 3):
            reached = lambda: journalled(work, stage) >= videos or (work / f"state/{stage}.ledger").exists()  # noqa: B023, E731
            kills += kill_when(reached, *command, after=moments.uniform(0, 0.01))
    kills += kill_when((work / ".dataset.partial").exists, *command, after=moments.uniform(0, 0.05))
    how2(*command)
    assert kills >= 10 and contents(work) == contents(undisturbed)
    how2("verify", "-w", work)


@pytest.mark.slow
def test_only_the_videos_in_flight_are_redone(finished):
    before = write_times(finished / "clips")
    kill_when(lambda: journalled(finished, "cut") >= 2, "cut", "--no-video", "-j", 1, "-w", finished)
    first = [video["id"] for video in sorted(rows(finished, "videos"), key=lambda row: -row["duration"])[:2]]
    done = {
        name: time for name, time in write_times(finished / "clips").items() if name.split("/")[0] in first
    }
    assert done and all(time != before[name] for name, time in done.items())
    assert "how2 cut" in how2("extract-features", "-w", finished, status=1).stderr
    how2("cut", "-w", finished)
    assert done.items() <= write_times(finished / "clips").items() and not list(
        finished.glob("clips/*/*.mp4")
    )


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_takes_even_a_hung_worker_along(fresh, tmp_path, stop):
    work, command = fresh
    with start(*command, "-j", 1, env=with_faults(tmp_path, {NAMES[3]: "hang"})) as process:
        assert wait_until((tmp_path / "hanging").exists, process)
        assert "busy" in how2("fetch", "-w", work, status=1).stderr
        workers = psutil.Process(process.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        # This returns once no process holds the pipe, which the hung worker would for an hour.
        errors = process.communicate(timeout=120)[1]
    assert workers and "Traceback" not in errors
    assert stop == signal.SIGKILL or (process.returncode == 130 and "run the same command" in errors)
    assert "fetch: 5 videos done" not in how2("fetch", "-w", work).stderr
    assert len(rows(work, "videos")) == 5


@pytest.mark.slow
def test_a_worker_that_dies_or_hangs_costs_its_video_alone(fresh, tmp_path, undisturbed):
    work, command = fresh
    (tmp_path / "limit.yaml").write_text("timeout: 20")
    faults = dict(zip(NAMES, ["crash", "memory", "hang", "killed"], strict=False))
    how2("fetch", command[1], "-c", tmp_path / "limit.yaml", "-w", work, env=with_faults(tmp_path, faults))
    assert reasons(work) == dict(zip(NAMES, ["crashed", "out_of_memory", "timeout", "crashed"], strict=False))
    assert [video["id"] for video in rows(work, "videos")] == [NAMES[4]]
    how2("fetch", "-w", work)
    assert not reasons(work) and rows(work, "videos") == rows(undisturbed, "videos")


@pytest.mark.slow
@pytest.mark.parametrize("room", [1_000, 100_000])
def test_a_full_disk_stops_the_run_and_blames_no_video(fresh, undisturbed, room):
    work, command = fresh
    # With a limit on file size, writes fail as they do on a full disk.
    done = how2(
        *command, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert "disk is full" in done.stderr
    assert not any(path.read_bytes() for path in work.glob("manifests/failures.jsonl"))
    how2(*command)
    assert contents(work) == contents(undisturbed)


@pytest.mark.slow
def test_an_unexpected_exception_is_logged_without_secrets_and_tried_again(fresh, tmp_path):
    work, command = fresh
    said = how2("-v", "fetch", command[1], "-w", work, env=with_faults(tmp_path, {NAMES[0]: "bug"})).stderr
    log = work / f"logs/fetch/{NAMES[0]}.log"
    assert reasons(work) == {NAMES[0]: "error"} and str(log) in said and f"{NAMES[1]}: done" in said
    assert "Traceback" in log.read_text() and "cdn.test" in log.read_text() and "av==" in log.read_text()
    assert "SECRET" not in said
    assert not any(b"SECRET" in path.read_bytes() for path in work.rglob("*") if path.is_file())
    assert "1 video done" in how2("fetch", "-w", work).stderr
    assert not reasons(work) and not log.exists()


@pytest.mark.slow
def test_a_run_stops_when_its_first_videos_all_die_of_one_exception(tmp_path):
    names = dict.fromkeys("abcdefghij", NAMES[0])
    work, faults = tmp_path / "work", with_faults(tmp_path, dict.fromkeys(names, "bug"))
    said = how2("run", copy_sample(tmp_path / "videos", names), "-w", work, env=faults, status=1).stderr
    assert "not in the videos" in said and "TypeError" in said
    assert len(list(work.glob("logs/fetch/*.log"))) == 5
    assert "10 videos done" in how2("fetch", "-w", work).stderr


def test_debug_works_in_one_process_and_lets_the_exception_through(fresh, tmp_path):
    work, command = fresh
    env = os.environ | with_faults(tmp_path, {NAMES[1]: "bug"})
    done = subprocess.run(
        [*COMMAND, "--debug", "fetch", command[1], "-w", work], env=env, capture_output=True, text=True
    )
    assert done.returncode == 1 and "TypeError: bad" in done.stderr
    assert "cli/__init__.py" in done.stderr and "in on_event" in done.stderr


@pytest.mark.slow
def test_sigterm_at_any_moment_ends_the_run(fresh):
    work, command = fresh
    moments = random.Random(15)
    for _ in range(12):
        with start("fetch", command[1], "--force", "-j", 4, "-w", work) as process:
            wait_until((work / "state/scratch").exists, process)
            time.sleep(moments.uniform(0, 1))
            process.terminate()
            errors = process.communicate(timeout=120)[1]
        assert process.returncode in (0, 130, -signal.SIGTERM) and "Traceback" not in errors
