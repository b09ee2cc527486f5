"""No job waits in a worker's slot, and each says what it is waiting for."""

import threading
import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from annotation import labelling
from annotation.options import Suggestions
from judging import runs
from judging.alignment import running
from judging.alignment.actions import set_options
from judging.asking import caller
from judging.completion import call_interval
from judging.models import RunWorker
from judging.runs import loop
from projects import jobs
from projects.models import Job
from tests.cast import add_column, join
from tests.fake_model import Fail, FakeModel, verdict
from tests.judging.alignment.bench import Bench
from tests.judging.helpers import connect, version_of

pytestmark = pytest.mark.django_db
AN_HOUR = Fail(429, "Slow down", headers={"Retry-After": "3600"})


def let_time_pass(project, seconds=24 * 3600):
    project.connections.update(closed_until=F("closed_until") - seconds)
    project.jobs.update(due_at=timezone.now() - timedelta(seconds=1))
    jobs.drain(project)


def test_later_runs_say_until_when_they_wait_and_a_person_can_try_now(project, manager):
    with FakeModel(lambda call: AN_HOUR) as model:
        connection = connect(project, model)
        for name in ("first", "second"):
            started = runs.start(version_of(project, connection=connection, name=name))
            jobs.drain(project)
        assert len(model.calls) == 1
        client, end = manager.browser(), timezone.now() + timedelta(hours=1)
        page = client.get(started.get_absolute_url()).text
        assert "Waiting" in page and "Try now" in page
        assert any(f"until {end - timedelta(minutes=late):%H:%M} UTC" in page for late in (0, 1))
        model.answer = lambda call: verdict("pos")
        assert client.post(f"/api/v1/projects/reviews/runs/{started.pk}/resume").status_code == 200
        jobs.drain(project)
    assert [each.answered for each in project.model_runs.all()] == [6, 6]


def test_verdicts_on_demand_give_up_at_a_long_wait_and_say_why():
    with FakeModel(lambda call: AN_HOUR) as model:
        bench = Bench.make(model, 20, gold=0, sections=[Suggestions(display="before_label")])
        set_options(bench.host, bench.judge, inline=True, compute_on_demand=True)
        for number in range(3):
            labelling.next_task(join(bench.project, f"person{number}").actor)
        jobs.drain(bench.project)
    assert len(model.calls) == 1 and not bench.project.jobs.filter(ended_at=None).exists()
    assert "A rate limit or a failing server holds calls back until" in bench.judge.trouble


def test_verdicts_on_demand_sit_out_a_short_wait_but_not_for_ever():
    with FakeModel(lambda call: Fail(429, "Slow down", headers={"Retry-After": "30"})) as model:
        bench = Bench.make(model, 20, gold=0, sections=[Suggestions(display="before_label")])
        set_options(bench.host, bench.judge, inline=True, compute_on_demand=True)
        labelling.next_task(join(bench.project, "colleague").actor)
        jobs.drain(bench.project)
        assert not bench.judge.trouble
        for _ in range(5):
            let_time_pass(bench.project, seconds=31)
    assert "rate limit" in bench.judge.trouble and not bench.project.jobs.filter(ended_at=None).exists()


def test_items_from_outside_wait_out_a_rate_limit_and_none_is_paid_for_twice():
    with FakeModel(lambda call: AN_HOUR if call.item == "new 0" else verdict("pos")) as model:
        bench = Bench.make(model, 2)
        items = [{"text": f"new {number}"} for number in range(10)]
        verdict_request = running.request_verdicts(bench.host, bench.judge, bench.version, items)
        jobs.drain(bench.project)
        assert Job.objects.get(pk=verdict_request.job_id).waiting
        model.answer = lambda call: verdict("pos")
        let_time_pass(bench.project)
    verdict_request.refresh_from_db()
    assert ([each["id"] for each in verdict_request.results], len(model.calls)) == (list(range(10)), 11)


@pytest.mark.parametrize(
    ("action", "status"), [(jobs.resume, "done"), (jobs.cancel, "failed"), (jobs.pause, "paused")]
)
def test_a_jury_frees_its_worker_while_a_member_waits_and_shares_its_fate(project, action, status):
    add_column(project, "guess")
    with FakeModel(lambda call: AN_HOUR) as model:
        member = version_of(project, connection=connect(project, model))
        version_of(project, "static", name="stored", field="guess")
        jury = runs.start(version_of(project, "jury", name="jury", members=["model", "stored"])).job
        jobs.drain(project)
        jury.refresh_from_db()
        assert jury.waiting and "rate limit" in jury.message
        model.answer = lambda call: verdict("pos")
        action(waited := runs.latest(member).job)
        for _ in range(2):
            let_time_pass(project)
        assert Job.objects.get(pk=jury.pk).status == status
        if status == "paused":
            jobs.resume(waited)
            for _ in range(2):
                let_time_pass(project)
            assert Job.objects.get(pk=jury.pk).status == "done"


def test_runs_and_items_from_outside_divide_a_connections_rate():
    with FakeModel(lambda call: verdict("pos")) as model:
        bench = Bench.make(model, 2)
    connection = bench.version.connection
    started = runs.start(bench.version, retry_failed=True)
    outside = running.request_verdicts(bench.host, bench.judge, bench.version, [{"text": "new"}])
    RunWorker.objects.create(job=started.job, run=started, connection=connection)
    claimed = {"status": "running", "token": "claim", "due_at": timezone.now() + timedelta(minutes=1)}
    intervals = []
    for job in (started.job, outside.job):
        Job.objects.filter(pk=job.pk).update(**claimed)
        intervals.append(call_interval(connection, 60))
    assert intervals == [1, 2]


def test_a_low_rate_is_kept_in_the_jobs_row(project):
    with FakeModel(lambda call: verdict("pos")) as model:
        started = runs.start(version_of(project, connection=connect(project, model, requests_per_minute=2)))
        for calls in (1, 2):
            let_time_pass(project)
            job = Job.objects.get(pk=started.job_id)
            assert (job.waiting, len(model.calls)) == (True, calls)
            assert job.due_at.timestamp() - time.time() > 20


def test_a_rate_limit_that_names_no_end_fails_no_item_and_pauses_at_last(project, monkeypatch):
    monkeypatch.setattr(caller, "FIRST_BACKOFF", 0)
    with FakeModel(lambda call: Fail(429, "Slow down")) as model:
        started = runs.start(version_of(project, connection=connect(project, model)))
        for _ in range(11):
            let_time_pass(project)
    job = Job.objects.get(pk=started.job_id)
    assert (job.status, job.done) == ("paused", 0) and "keeps refusing" in job.message


@pytest.mark.parametrize(
    ("fault", "said"), [(None, "no reply for"), (Fail(500, "Out of memory"), "Out of memory")]
)
def test_a_run_says_why_no_answers_are_coming(project, manager, monkeypatch, fault, said):
    monkeypatch.setattr(loop, "SILENT_SECONDS", 60 if fault else 0)
    monkeypatch.setattr(caller, "LONGEST_SLEEP", 0.2)
    client, seen = manager.browser(), threading.Event()

    def look(job):
        if said in client.get("/p/reviews/contracts").text:
            seen.set()

    with FakeModel(lambda call: "pos" if seen.wait(0 if fault else 20) else fault) as model:
        started = runs.start(version_of(project, connection=connect(project, model)))
        ended = jobs.run_now(started.job, look)
    assert seen.is_set() and (ended.status, ended.message) == ("done", "")
