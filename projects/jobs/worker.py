"""The loop that finds due jobs. The built-in worker runs them in threads; beside Celery it only wakes them."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable

from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from projects import signals
from projects.jobs.control import WORKER_SILENCE
from projects.jobs.running import claim, claimable, perform
from projects.models import Project, Worker

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.1
ALIVE_SECONDS = 5
UPKEEP_SECONDS = 60


def run_job(job_id: int) -> None:
    """Safe to call twice, or from two machines at once: one caller wins the claim."""
    try:
        if job := claim(job_id):
            perform(job)
    except DatabaseError as error:
        logger.warning("job %s will be tried again: %s", job_id, error)
    finally:
        connection.close()


def sweep(start: Callable[[int], None], stop: threading.Event) -> None:
    """Until `stop` is set, hand each due job to `start`, show a sign of life, and prompt upkeep."""
    name = f"{socket.gethostname()}:{os.getpid()}"
    alive_at = upkeep_at = float("-inf")
    while not stop.is_set():
        try:
            if time.monotonic() - alive_at >= ALIVE_SECONDS:
                Worker.objects.update_or_create(name=name, defaults={"seen_at": timezone.now()})
                alive_at = time.monotonic()
            if time.monotonic() - upkeep_at >= UPKEEP_SECONDS:
                _upkeep()
                upkeep_at = time.monotonic()
            for job_id in claimable().values_list("id", flat=True)[:100]:
                start(job_id)
        except DatabaseError as error:
            logger.warning("the database is not answering: %s", error)
            connection.close()
            stop.wait(1)
        stop.wait(POLL_SECONDS)
    Worker.objects.filter(name=name).delete()


def _upkeep() -> None:
    Worker.objects.filter(seen_at__lt=timezone.now() - WORKER_SILENCE).delete()
    for project in Project.objects.filter(archived=False):
        signals.upkeep.send_robust(Project, project=project)


def work(stop: threading.Event, threads: int) -> None:
    """The built-in worker."""
    running: dict[int, threading.Thread] = {}

    def start(job_id: int) -> None:
        for ended in [key for key, thread in running.items() if not thread.is_alive()]:
            del running[ended]
        if job_id not in running and len(running) < threads:
            running[job_id] = threading.Thread(target=run_job, args=[job_id], daemon=True)
            running[job_id].start()

    sweep(start, stop)
