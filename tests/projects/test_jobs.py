from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from projects import jobs
from projects.errors import Conflict, Invalid
from projects.jobs import job, running
from projects.models import Event, Job, Worker

during_step = []


@job("Write lines")
def write_lines(run, count=3):
    for number in range(run.state.get("next", 0), count):
        if during_step:
            during_step.pop(0)(run)
        with run.step():
            Event.objects.create(project=run.project, action="line", summary=str(number))
            run.state["next"] = number + 1
    return {"lines": count}


@job("Tidy up", routine=True)
def tidy(run):
    pass


@pytest.fixture(autouse=True)
def _no_other_jobs(project):
    jobs.drain(project)
    during_step.clear()


def lines():
    return list(Event.objects.filter(action="line").order_by("id").values_list("summary", flat=True))


def lose_leases():
    Job.objects.update(due_at=timezone.now() - timedelta(seconds=1))


def fail_with(error):
    def step(run):
        raise error

    return step


def test_a_job_runs_once_however_often_it_is_woken(project):
    queued = write_lines.enqueue(project)
    first, second = running.claim(queued.pk), running.claim(queued.pk)
    assert second is None
    running.perform(first)
    assert running.claim(queued.pk) is None
    assert (lines(), Job.objects.get().result) == (["0", "1", "2"], {"lines": 3})


def test_a_worker_that_lost_its_claim_writes_nothing_more(project):
    queued = write_lines.enqueue(project)
    during_step.extend(
        [lambda run: None, lambda run: (lose_leases(), running.perform(running.claim(queued.pk)))]
    )
    running.perform(running.claim(queued.pk))
    assert lines() == ["0", "1", "2"]


def test_one_key_waits_once_and_never_runs_twice_at_a_time(project):
    first = write_lines.enqueue(project, key="a")
    assert write_lines.enqueue(project, key="a") == first
    running.claim(first.pk)
    second = write_lines.enqueue(project, key="a")
    assert second != first
    assert running.claim(second.pk) is None


def test_pause_resume_and_cancel(project):
    during_step.extend([lambda run: None, lambda run: jobs.pause(Job.objects.get())])
    paused = jobs.run_now(write_lines.enqueue(project))
    assert (paused.status, lines()) == ("paused", ["0"])
    jobs.resume(paused)
    assert (jobs.run_now(paused).status, lines()) == ("done", ["0", "1", "2"])
    with pytest.raises(Conflict, match="cannot be cancelled"):
        jobs.cancel(paused)


def test_a_refusal_is_shown_and_another_error_is_not_quoted(project):
    during_step.extend([fail_with(Invalid("Line 3 has no id.")), fail_with(KeyError("item text"))])
    assert jobs.run_now(write_lines.enqueue(project)).message == "Line 3 has no id."
    crashed = jobs.run_now(write_lines.enqueue(project))
    assert crashed.status == "failed"
    assert "item text" not in crashed.message


def test_a_job_that_keeps_losing_its_database_says_why(project, monkeypatch):
    monkeypatch.setattr(running.connection, "close", lambda: None)
    during_step.extend([fail_with(OperationalError("database or disk is full"))] * 9)
    write_lines.enqueue(project)
    for _ in range(running.MAX_CRASHES + 1):
        jobs.drain(project)
        lose_leases()
    assert Job.objects.get().status == "failed"
    assert "disk is full" in Job.objects.get().message


def test_upkeep_leaves_no_row(project):
    tidy.nudge(project, delay=60)
    tidy.nudge(project)
    assert running.claimable().count() == Job.objects.count() == 1
    jobs.drain(project)
    assert not Job.objects.exists()


def test_pages_say_when_no_worker_is_running(project, manager):
    client = manager.browser()
    assert client.get("/p/reviews/jobs").context["no_worker"]
    Worker.objects.create(name="here", seen_at=timezone.now())
    assert not client.get("/p/reviews/jobs").context["no_worker"]


def test_jobs_are_steered_through_the_api(project, manager):
    url, client = f"/api/v1/projects/reviews/jobs/{write_lines.enqueue(project).pk}", manager.browser()
    assert client.post(f"{url}/pause").json()["status"] == "paused"
    assert client.post(f"{url}/cancel").json()["status"] == "cancelled"
    assert client.post(f"{url}/resume").status_code == 409
