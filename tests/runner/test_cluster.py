import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from how2.common.settings import Settings
from how2.pipeline import config
from how2.records import Video
from how2.runner.cluster import ClusterSettings, DaskPool
from how2.runner.stage import Context, Inputs, Options, Stage
from how2.runner.worker import Job
from how2.workdir.folder import Workdir
from tests.commands import how2, rows, start, wait_until
from tests.runner.test_custom_stages import save_the_page
from tests.videos import contents

DASK = Path(sys.executable).with_name("dask")


def kill_tree(pid):
    process = psutil.Process(pid)
    for each in [process, *process.children(recursive=True)]:
        each.kill()


@pytest.fixture
def cluster(tmp_path, site):
    """A real scheduler's address, and its two workers."""
    contact = tmp_path / "scheduler.json"

    def dask(*arguments):
        command = [DASK, *arguments, "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", contact]
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | site.env, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")]
    processes += [dask("worker", "--nthreads", "1") for _ in range(2)]
    try:
        assert wait_until(lambda: contact.exists() and contact.read_text().endswith("}"), processes[0])
        from distributed import Client

        with Client(scheduler_file=str(contact)) as client:
            client.wait_for_workers(2, timeout=300)
        yield json.loads(contact.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            if process.poll() is None:
                kill_tree(process.pid)
            process.wait()


@pytest.mark.slow
def test_dask_gives_the_local_result_though_a_worker_is_killed(cluster, fresh, undisturbed):
    (address, workers), (work, command) = cluster, fresh
    with start(*command, "--scheduler", address) as process:
        assert wait_until(lambda: any(work.glob("clips/*")), process)
        assert process.poll() is None
        kill_tree(workers[0].pid)
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert contents(work) == contents(undisturbed)


@pytest.mark.slow
def test_the_download_pace_holds_across_dask_workers(cluster, site, tmp_path):
    urls = [site.video(f"v{number}") for number in range(5)]
    site.how2("fetch", *urls, "--pace", 1.5, "--scheduler", cluster[0], "-w", tmp_path / "work")
    times = [request["time"] for request in site.requests("/watch/")]
    assert len(rows(tmp_path / "work", "videos")) == 5 and times[-1] - times[0] > 3 * 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "submit", "cancel"),
    [("slurm", "sbatch", "scancel"), ("pbs", "qsub", "qdel"), ("sge", "qsub", "qdel")],
)
def test_the_cluster_section_submits_jobs(fresh, tmp_path, undisturbed, kind, submit, cancel):
    work, command = fresh
    # The queue's two programs, which here run a job at once on this machine.
    scripts = {
        submit: f'cp "$1" {tmp_path}/job; setsid bash {tmp_path}/job >/dev/null 2>&1 & echo $!',
        cancel: 'kill -- -"$1"',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"cores": 1, "memory": "4GB", "queue": "short", "scheduler_options": loopback}
    (tmp_path / "cluster.yaml").write_text(json.dumps({"cluster": {"kind": kind, "options": options}}))
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    how2("fetch", command[1], "-c", tmp_path / "cluster.yaml", "-w", work, env=path, cwd=tmp_path)
    assert "short" in (tmp_path / "job").read_text() and rows(work, "videos") == rows(undisturbed, "videos")


def test_a_queue_that_is_not_there_is_named(fresh):
    work, command = fresh
    done = how2("fetch", command[1], "-c", "slurm", "-w", work, status=1, env={"PATH": ""})
    assert "slurm" in done.stderr and "sbatch" in done.stderr


@pytest.mark.slow
def test_a_users_stage_runs_on_dask(cluster, finished, tmp_path):
    how2("run", "-c", save_the_page(tmp_path), "--scheduler", cluster[0], "-w", finished)
    assert [row["id"] for row in rows(finished, "loudness")] == [row["id"] for row in rows(finished, "clips")]


class Neural(Stage):
    """Says which process it runs in, and on how many cores."""

    device = "cpu"

    def process(self, rows, folder):
        time.sleep(0.2)
        yield {"process": os.getpid(), "threads": self.threads}


@pytest.mark.slow
def test_a_dask_worker_runs_a_neural_stage_in_one_process_with_all_its_threads(tmp_path):
    from distributed import LocalCluster

    workdir = Workdir(tmp_path)
    stage = Neural(Context(workdir, config.build({}), Options()), "neural", Settings())
    with (
        LocalCluster(n_workers=1, threads_per_worker=3, host="127.0.0.1", dashboard_address=None) as local,
        closing(DaskPool(local.scheduler_address, ClusterSettings())) as pool,
    ):
        for name in "abcdef":
            pool.submit(Job(stage, Inputs(Video(id=name), {}), tmp_path, None, stage.device))
        results = []
        wait_until(lambda: results.extend(pool.finished()) or len(results) == 6)
    [row] = {result.rows for _, result in results}
    assert json.loads(row)["threads"] == 3
