"""Celery only wakes workers. A message holds a job's id, so one that is lost or repeated does no harm."""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor

from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)
RESEND_SECONDS = 3

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "potato_site.settings")
app = Celery("potato_site", broker=settings.REDIS_URL)
app.conf.update(
    task_default_queue="potato",
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10},
)
_sender = ThreadPoolExecutor(1)  # no request waits for Redis
_sent_at: dict[int, float] = {}


@app.task(name="potato.run_job")
def run_job(job_id: int) -> None:
    from projects.jobs import worker

    worker.run_job(job_id)


def wake(job_id: int) -> None:
    """Send the message, unless this process has just done so. The sweep repeats it while the job is due."""
    now = time.monotonic()
    for stale in [key for key, sent_at in list(_sent_at.items()) if now - sent_at > RESEND_SECONDS]:
        _sent_at.pop(stale, None)
    if job_id not in _sent_at:
        _sent_at[job_id] = now
        _sender.submit(_send, job_id, now)


def _send(job_id: int, asked_at: float) -> None:
    if time.monotonic() - asked_at > RESEND_SECONDS:
        return
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            run_job.apply_async([job_id], connection=broker, retry=False, expires=10 * RESEND_SECONDS)
    except (OperationalError, OSError) as error:
        logger.warning("Redis is not answering, so job %s waits: %s", job_id, error)
