"""Every job ends exactly once, whatever happens to its worker."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.faults import study


def dying_worker(site, title, step):
    """Start a worker that is killed just before this commit of a job with this title."""
    command = [
        sys.executable,
        Path(__file__).with_name("dying.py"),
        title,
        str(step),
        "worker",
        "--concurrency=2",
    ]
    site.processes.append(psutil.Popen(command, env=site.environment, stderr=subprocess.DEVNULL))
    return site.processes[-1]


def test_kill_9_in_an_import(site):
    study.write_project(site, 10)
    site.serve("start", "config.yaml", "--no-worker")
    job = study.upload(site, 10, 20_010)
    assert dying_worker(site, "Import", 3).wait(90) == -9
    assert len(study.exported(site, "item")) == 10
    site.spawn("worker", "--concurrency=2")
    assert study.finished(site, job)["result"]["added"] == 20_000
    assert [row["id"] for row in study.exported(site, "item")] == [str(number) for number in range(20_010)]


@pytest.mark.services
def test_a_task_delivered_twice(cluster):
    study.write_project(cluster, 10)
    cluster.serve("start", "config.yaml", "--no-worker")
    job = study.upload(cluster, 10, 5010)
    cluster.run(
        "shell", "-c", f"from potato_site.celery import run_job; [run_job.delay({job}) for _ in range(4)]"
    )
    cluster.spawn("worker", "--concurrency=4")
    assert study.finished(cluster, job)["result"]["added"] == 5000
    assert len(study.exported(cluster, "item")) == 5010
