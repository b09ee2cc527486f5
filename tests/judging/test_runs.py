import itertools
import random
import threading
import time

import pytest
from django import db

from annotation.accidents import withdrawals
from judging import labellers, predictions, runs, signals, spending
from judging.asking import caller
from judging.completion import complete
from judging.models import ModelRun
from judging.options import ModelBudget, Runtime
from judging.runs.loop import CallLoop
from judging.runs.selection import Selection, claim, estimate
from projects import jobs, raw_sql
from projects import signals as project_signals
from projects.access import Actor
from projects.errors import Conflict
from tests.cast import add_column, add_items, join, make_project
from tests.fake_model import Fail, FakeModel, Say, odds, verdict
from tests.judging.helpers import KEY, connect, results, run, version_of

pytestmark = pytest.mark.django_db
PRICES = {"input_price": 1000, "output_price": 0}  # ten cents for the fake's 100 tokens


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(caller, "FIRST_BACKOFF", 0.001)


def positive(call):
    return verdict("pos")


def test_a_rerun_makes_no_call_and_new_items_cost_only_their_own(project):
    with FakeModel(positive) as model:
        version = version_of(project, connection=connect(project, model))
        first = run(version)
        assert (first.job.status, first.answered, first.calls, first.input_tokens) == ("done", 6, 6, 600)
        assert run(version) is None
        add_items(project, 2)
        assert run(version).job.result["already_answered"] == 6
    assert sorted(call.item for call in model.calls) == [f"text {n}" for n in range(8)]
    assert spending.by_account(project)["model"]["calls"] == len(list(spending.call_log(project))) == 8
    assert predictions.load(version).label.tolist() == [0] * 8


def test_a_call_is_not_tried_again_once_its_item_is_withdrawn(project, monkeypatch):
    collect, stop, noticed = CallLoop.collect, CallLoop.stop, threading.Event()

    def withdraw_meanwhile(loop):
        if model.calls and not project.withdrawals.exists():
            withdrawals.withdraw(Actor.host(project), ["0"])
        collect(loop)

    def hang_and_fail(call):
        return positive(call) if call.item != "text 0" else (noticed.wait(5), Fail(500))[1]

    monkeypatch.setattr(CallLoop, "collect", withdraw_meanwhile)
    monkeypatch.setattr(CallLoop, "stop", lambda loop, cause: (stop(loop, cause), noticed.set()))
    with FakeModel(hang_and_fail) as model:
        ended = run(version_of(project, connection=connect(project, model)))
    assert (ended.job.status, ended.answered, ended.failed) == ("done", 5, 0)
    assert sorted(call.item for call in model.calls) == [f"text {n}" for n in range(6)]


def test_a_run_covers_only_the_items_asked_for_and_announces_its_end(project):
    ended = []

    def listen(run, **_):
        ended.append(run.job.status)

    signals.run_finished.connect(listen)
    with FakeModel(positive) as model:
        version = version_of(project, connection=connect(project, model))
        run(version, positions=[1, 4])
        run(version, positions=range(3, 5))
    assert predictions.load(version).ok.tolist() == [False, True, False, True, True, False]
    assert predictions.values_at(version, [0, 1]) == {1: "pos"}
    assert (ended, len(model.calls)) == (["done", "done"], 3)


def test_the_benchmark_mocks_one_token_reply_is_an_answer(project):
    with FakeModel(lambda call: odds({"A": 0.9, "B": 0.1}, cut_off=True)) as model:
        version = version_of(project, connection=connect(project, model), confidence="logprob")
        run(version)
    assert {(p.value, round(p.confidence, 6)) for p in results(version)} == {("pos", 0.9)}
    assert results(version)[0].distribution == pytest.approx({"pos": 0.9, "neg": 0.1})


def test_with_a_tenth_of_calls_refused_every_item_is_labelled_once():
    project, rng, answered = make_project(items=300), random.Random(0), []

    def answer(call):
        if rng.random() < 0.1:
            return Fail(429, "Rate limit reached", headers={"retry-after-ms": "10"})
        answered.append(call.item)
        return verdict("pos")

    with FakeModel(answer) as model:
        version = version_of(project, connection=connect(project, model))
        done = run(version)
    assert (version.answered, len(answered), len(set(answered))) == (300, 300, 300)
    assert done.calls == len(model.calls) > 300


def test_calls_overlap_but_never_past_the_limit():
    project, lock, flying = make_project(items=40), threading.Lock(), [0, 0]
    Runtime(concurrency=5).save(project)

    def answer(call):
        with lock:
            flying[:] = flying[0] + 1, max(flying[1], flying[0] + 1)
        time.sleep(0.03)
        with lock:
            flying[0] -= 1
        return verdict("pos")

    with FakeModel(answer) as model:
        run(version_of(project, connection=connect(project, model)))
    assert flying[1] == 5


def test_the_operators_rate_is_kept(project):
    with FakeModel(positive) as model:
        began = time.monotonic()
        run(version_of(project, connection=connect(project, model, requests_per_minute=1200)))
    assert model.calls[-1].at - began >= 5 * 0.05


def test_the_budget_is_never_passed_and_raising_it_resumes():
    project = make_project(items=30, sections=[ModelBudget(model_usd=1.05)])
    with FakeModel(positive) as model:
        version = version_of(project, connection=connect(project, model, **PRICES))
        assert estimate(version).over_budget
        paused = run(version)
        assert (paused.job.status, paused.hold, len(model.calls)) == ("paused", "budget", 10)
        assert spending.spent_usd(project) == pytest.approx(1.0)
        assert runs.start(version, automatic=True) == paused
        ModelBudget(model_usd=10).save(project)
        runs.resume_held(project, ModelRun.Hold.BUDGET)
        jobs.drain(project)
    assert (version.predictions.count(), len(model.calls)) == (30, 30)


def test_a_runs_own_limit_stops_it(project):
    with FakeModel(positive) as model:
        paused = run(version_of(project, connection=connect(project, model, **PRICES)), max_usd=0.35)
    assert (paused.job.status, len(model.calls)) == ("paused", 3)


def test_a_budget_with_no_known_price_calls_nothing(project):
    ModelBudget(model_usd=5).save(project)
    with FakeModel(positive) as model:
        paused = run(version_of(project, connection=connect(project, model, "openai")))
    assert "no price is known" in paused.job.message
    assert not model.calls


def test_uncounted_tokens_are_unknown_but_still_spend_the_budget(project):
    with FakeModel(lambda call: Say("pos", usage=None)) as model:
        done = run(version_of(project, connection=connect(project, model, **PRICES)))
    assert {call.input_tokens for call in project.calls.all()} == {None}
    assert done.cost_usd > 0


def test_the_estimate_counts_what_is_left_and_learns_from_calls():
    project = make_project(items=50)
    with FakeModel(positive) as model:
        version = version_of(project, connection=connect(project, model, **PRICES))
        assert (estimate(version).calls, model.calls) == (50, [])
        run(version, positions=range(20))
    later = estimate(version)
    assert (later.items, later.already_answered, later.input_tokens) == (30, 20, 3000)
    assert later.cost_usd == pytest.approx(3.0)


@pytest.mark.parametrize("stop", [jobs.pause, jobs.cancel])
def test_stopping_keeps_what_was_paid_for(stop, monkeypatch):
    monkeypatch.setattr("projects.jobs.running.PROGRESS_SECONDS", 0)
    project = make_project(items=60, sections=[Runtime(concurrency=4, batch_size=5)])
    with FakeModel(positive, latency=0.01) as model:
        version = version_of(project, connection=connect(project, model))
        started, once = runs.start(version), itertools.count()
        jobs.run_now(started.job, lambda job: job.done >= 5 and not next(once) and stop(started.job))
        assert 5 <= version.predictions.count() == len(model.calls) < 60
        assert runs.start(version, automatic=True) == started
        assert run(version).job.status == "done"
    assert version.answered == len(model.calls) == 60


def test_items_that_a_dead_worker_had_claimed_are_still_labelled(project):
    with FakeModel(positive) as model:
        version = version_of(project, connection=connect(project, model))
        started = runs.start(version)
        assert len(claim(started, Selection.of(started), 4)) == 4
        jobs.drain(project)
    assert version.predictions.count() == len(model.calls) == 6


def test_a_wrong_key_stops_the_run_without_showing_it():
    project = make_project(items=100)
    with FakeModel(lambda call: Fail(401, f"Incorrect API key provided: {KEY}")) as model:
        connection = connect(project, model)
        version = version_of(project, connection=connection)
        failed = run(version)
        assert (failed.job.status, version.covered) == ("failed", 0)
        assert len(model.calls) <= 4
        assert "Check the connection's key" in failed.job.message
        assert KEY not in failed.job.message + str(list(spending.call_log(project))) + connection.sealed_key
        assert runs.start(version, automatic=True) == failed
        connect(project, model, api_key="another-key")
        assert runs.start(version_of(project, connection=connection), automatic=True) != failed


def test_a_server_that_is_down_pauses_the_run_and_fails_no_item():
    project = make_project(items=100)
    with FakeModel(lambda call: Fail(500)) as model:
        version = version_of(project, connection=connect(project, model))
        assert (run(version).hold, version.covered) == ("unreachable", 0)
        model.answer = positive
        project_signals.upkeep.send(None, project=project)
        jobs.drain(project)
    assert predictions.load(version).ok.all()


def test_items_that_always_break_a_working_server_do_not_hold_the_run():
    project = make_project(items=30)
    with FakeModel(
        lambda call: Fail(500) if call.item[-1].isdigit() and int(call.item[5:]) < 15 else "pos"
    ) as model:
        done = run(version_of(project, connection=connect(project, model)))
    assert (done.job.status, done.failed, done.answered) == ("done", 15, 15)


def test_a_run_that_fails_on_every_item_pauses_early_and_says_why(project, manager):
    add_items(project, 194)
    with FakeModel(lambda call: "Bananas.") as model:
        version = version_of(project, connection=connect(project, model))
        paused = run(version)
        assert (paused.job.status, paused.job.done, len(model.calls)) == ("paused", 20, 20)
        assert "names none of the labels" in manager.browser().get("/p/reviews/contracts").text
        assert runs.start(version, automatic=True).job.status == "paused"
        model.answer = positive
        run(version_of(project, connection=version.connection, rubric="Mended."), positions=[0])
        assert "names none of the labels" not in manager.browser().get("/p/reviews/contracts").text
        assert run(version).answered == 180


def test_a_run_pauses_when_it_comes_to_fail_on_every_item():
    project = make_project(items=300)
    with FakeModel(lambda call: "pos" if len(model.calls) < 10 else "Bananas.") as model:
        paused = run(version_of(project, connection=connect(project, model)))
    assert paused.job.status == "paused" and 100 <= paused.failed < 130  # the first replies come in any order


def test_a_small_run_in_which_every_item_failed_does_not_look_well(project, manager):
    with FakeModel(lambda call: "Bananas.") as model:
        done = run(version_of(project, connection=connect(project, model)))
    page = manager.browser().get(done.get_absolute_url()).text
    assert "Every item failed. The reply is not a valid answer" in page and "badge good" not in page


@pytest.mark.parametrize(("items", "status"), [(3, "done"), (30, "paused")])
def test_no_message_about_a_failing_run_quotes_what_the_model_answered(items, status):
    project = make_project(items=items)
    with FakeModel(lambda call: '{"label": "surely pos"}') as model:
        failing = run(version_of(project, connection=connect(project, model)))
    assert failing.job.status == status and "does not allow" in failing.job.message
    assert "surely pos" in results(failing.version)[0].error
    browser = join(project, "manager", "manager").browser()
    api = f"/api/v1/projects/reviews/jobs/{failing.job_id}"
    for url in (failing.get_absolute_url(), "/p/reviews/models", "/p/reviews/models/costs", api):
        page = browser.get(url)
        assert page.status_code == 200 and "surely pos" not in page.text, url


def test_giving_a_price_lets_the_run_go_on_and_cancelling_clears_its_message(project):
    ModelBudget(model_usd=0.25).save(project)
    with FakeModel(positive) as model:
        paused = run(version_of(project, connection=connect(project, model, "openai"))).job
        connect(project, model, "openai", **PRICES)
        jobs.drain(project)
    paused.refresh_from_db()
    assert (paused.done, "budget for models" in paused.message) == (2, True)
    jobs.cancel(paused)
    assert paused.message == ""


def test_calls_that_a_crash_cut_short_are_counted_in_the_cost(project, monkeypatch):
    released = threading.Event()

    def crash(loop):
        if loop.recorder.in_flight:
            monkeypatch.setattr(CallLoop, "save", crash)
            raise KeyboardInterrupt

    with FakeModel(lambda call: released.wait(30) and "pos") as model:
        started = runs.start(version_of(project, connection=connect(project, model, **PRICES)))
        monkeypatch.setattr(CallLoop, "check_in", crash)
        with pytest.raises(KeyboardInterrupt):
            jobs.run_now(started.job)
        monkeypatch.undo()
        released.set()
        jobs.run_now(started.job)
    (cut,) = project.calls.exclude(error="")
    assert project.calls.count() == len(model.calls) == 7
    assert spending.spent_usd(project) == pytest.approx(0.6 + cut.cost_usd) and cut.cost_usd > 0


def test_a_routine_run_is_forgotten_and_other_runs_are_not(project):
    with FakeModel(positive) as model:
        version = version_of(project, connection=connect(project, model))
        listed = run(version, positions=[0])
        runs.start(version, positions=[1], routine=True)
        jobs.drain(project)
    assert (list(version.runs.all()), version.predictions.count()) == ([listed], 2)


def test_a_long_wait_goes_in_the_job_and_holds_for_other_workers(project):
    with FakeModel(lambda call: Fail(429, headers={"Retry-After": "600"})) as model:
        connection = connect(project, model)
        started = runs.start(version_of(project, connection=connection))
        jobs.drain(project)
    started.job.refresh_from_db()
    connection.refresh_from_db()
    assert started.job.status == "running"
    assert started.job.due_at.timestamp() - time.time() > 590
    assert connection.closed_until - time.time() > 590


def test_only_the_servers_failures_are_asked_again_unless_told(project):
    faults = {"text 0": Fail(500), "text 1": "maybe"}
    with FakeModel(lambda call: faults.get(call.item, "pos")) as model:
        version = version_of(project, connection=connect(project, model))
        assert run(version).failed == 2
        faults.clear()
        assert run(version, automatic=True) is None
        assert (run(version).calls, version.failed) == (1, 1)
        assert (run(version, retry_failed=True).calls, version.failed, version.answered) == (1, 0, 6)


def test_an_item_is_never_its_own_example(project):
    scheme, first = project.schemes.get(), project.items.get(position=0)
    add_items(project, [{"text": "text 0"}])
    with FakeModel(positive) as model:
        labeller = version_of(project, "judge", connect(project, model)).labeller
        run(labellers.revise(labeller, scheme, examples=[labellers.example(scheme, first.pk, "neg")]))
    assert {(call.item == "text 0", len(call.body["messages"])) for call in model.calls} == {
        (True, 2),
        (False, 4),
    }


def test_the_model_gets_only_the_displayed_fields():
    project = make_project(items=[{"text": "fine", "gold": "SECRET"}])
    with FakeModel(positive) as model:
        run(version_of(project, connection=connect(project, model)))
    assert "SECRET" not in model.calls[0].prompt


def test_a_completion_is_logged_and_kept_to_the_budget(project):
    ModelBudget(model_usd=0.1).save(project)
    with FakeModel(lambda call: "<think>hm</think> A hint.") as model:
        connection = connect(project, model, **PRICES)
        assert complete(project, connection, "Help", purpose="hints") == "A hint."
        with pytest.raises(Conflict, match="budget"):
            complete(project, connection, "Help", purpose="hints")
    assert spending.by_account(project)["hints"]["calls"] == len(model.calls) == 1


def test_unanswered_items_are_looked_up_one_by_one_and_never_joined(project):
    """As a join, PostgreSQL's plan for a new version took time with the square of the items."""
    add_column(project, "guess")
    version = version_of(project, "static", field="guess")
    sql, params, _ = next(Selection.at(version, None, project.item_count).windows())
    plan = str(raw_sql.fetch(f"{db.connection.ops.explain_query_prefix()} SELECT i.id {sql}", params))
    assert "SubPlan" in plan or "CORRELATED" in plan
