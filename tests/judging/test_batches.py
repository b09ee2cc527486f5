"""Runs through the providers' batch APIs, against a stand-in that keeps a bill."""

import json
import random
import time
from collections import Counter
from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from annotation.accidents import erasure, withdrawals
from annotation.codebook import labels
from judging import actions, labellers, runs, spending
from judging.models import Labeller, ModelRun, ProviderBatch, SpareReply
from judging.options import ModelBudget, Runtime
from judging.providers import batches as apis
from judging.runs import jobs as run_jobs
from judging.runs.batches import sending, waves
from judging.runs.selection import estimate
from projects import jobs, lifecycle, redaction
from projects.access import Actor
from projects.jobs.running import claim, perform
from projects.models import Job, Project
from tests.cast import SENTIMENT, add_items, join, make_project
from tests.fake_model import Call, Fail, Say, odds, verdict
from tests.fake_provider import ANTHROPIC, PRICES, FakeBatch, FakeProvider
from tests.judging.helpers import connect, results, run, version_of
from tests.pairs import pair_project, pairs

pytestmark = pytest.mark.django_db
both = pytest.mark.parametrize("provider", ["openai", "anthropic"])
LONG_RUBRIC = "Weigh the tone of the whole text. " * 200


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(waves, "TRIAL", 4)
    monkeypatch.setattr(waves, "MOST_REQUESTS", 10)
    monkeypatch.setattr(waves, "GROWTH", 3)


@pytest.fixture
def model():
    with FakeProvider(by_number) as server:
        yield server


def by_number(call):
    return verdict(["pos", "neg"][int(call.item.split()[-1]) % 2], reasoning=f"About\u2028{call.item}")


def begin(model, provider="openai", items=20, project=None, **settings):
    project = project or make_project(items=items)
    version = version_of(project, connection=connect(project, model, provider, **PRICES), **settings)
    return turn(runs.start(version, batch=True))


def take_turns():
    """Let each job that follows batches have one turn, as a worker would once they are due."""
    for pk in Job.objects.filter(
        ended_at=None, kind__in=["model_run", "collect_batches", "delete_project"]
    ).values_list("pk", flat=True):
        Job.objects.filter(pk=pk).update(due_at=timezone.now())
        if claimed := claim(pk):
            perform(claimed)


def turn(started):
    take_turns()
    return ModelRun.objects.select_related("job", "version").get(pk=started.pk)


def to_the_end(model, started, share=1.0):
    for _ in range(40):
        model.finish(share)
        if (started := turn(started)).job.status != "running":
            return started
    raise AssertionError(started.job.message)


def assert_paid_once(model, started, times=1):
    assert set(Counter(call.prompt for call in model.paid).values()) == {times}
    assert spending.spent_usd(started.project) == pytest.approx(model.bill)
    assert spending.reserved_usd(started.project) == 0


def assert_nothing_left(model):
    assert not model.files
    assert all(each.deleted for each in model.batches.values() if each.path == ANTHROPIC)


def age(**by):
    ProviderBatch.objects.update(sent_at=timezone.now() - timedelta(**by))


@both
def test_a_run_waits_outside_its_slot_says_for_what_and_leaves_nothing_at_the_provider(model, provider):
    started = begin(model, provider)
    assert started.job.waiting
    assert started.job.due_at > timezone.now() + timedelta(seconds=1)
    assert "batch API to answer 4 requests, by " in started.job.message
    assert len(model.batches) == len(turn(started).batches.all()) == 1
    ended = to_the_end(model, started)
    assert (ended.job.status, ended.answered, model.direct) == ("done", 20, [])
    assert [len(each.requests) for each in model.batches.values()] == [4, 10, 6]
    assert_paid_once(model, ended)
    assert_nothing_left(model)


def of_pairs(call):
    return verdict("AB"[call.item.find("another") > call.item.find("one ")])


def of_criteria(call):
    label = json.loads(by_number(call).text)
    return json.dumps({"sentiment": label, "tone": label | {"label": "pos", "confidence": 0.6}})


TWINS = [{"text": f"text {n % 7}"} for n in range(12)] + [{"text": ""}, {"other": "x"}]
CASES = {
    "plain": (by_number, "llm", {}),
    "samples": (by_number, "llm", {"confidence": "k_sample", "samples": 3, "swap_order": True}),
    "logprob": (lambda call: odds({"pos": 0.8, "neg": 0.2}), "llm", {"confidence": "logprob"}),
    "refused": (lambda call: Say("", refused=True), "llm", {}),
    "criteria": (of_criteria, "criteria", {}),
    "pairs": (of_pairs, "judge", {}),
}


@both
@pytest.mark.parametrize("case", CASES)
def test_either_route_sends_the_same_and_stores_the_same_for_half_the_bill(provider, case):
    answer, kind, settings = CASES[case]
    if case == "pairs":
        project = pair_project(
            [*pairs(5), pairs(1)[0] | {"id": "twin"}, {"prompt": "?", "a": "one", "b": ""}]
        )
    else:
        project = make_project(items=TWINS, schemes=[SENTIMENT, SENTIMENT | {"name": "tone"}])
    found = []
    for batch in (False, True):
        with FakeProvider(answer, prompt=True) as model:
            connection = connect(project, model, provider, name=str(batch), **PRICES)
            version = version_of(project, kind, connection, name=str(batch), **settings)
            assert to_the_end(model, runs.start(version, batch=batch)).job.status == "done"
        columns = (
            "position",
            "status",
            "stored",
            "confidence",
            "probabilities",
            "orders",
            "reasoning",
            "error",
        )
        stored = [
            list(each.predictions.order_by("position").values_list(*columns)) for each in version.together()
        ]
        sent = sorted(json.dumps(call.body).replace(', "ttl": "1h"', "") for call in model.paid)
        found.append((stored, sent, model.bill))
    assert found[0][0] == found[1][0]
    assert all(len(each) == project.item_count for each in found[1][0])
    if case not in ("refused", "logprob"):  # a direct run asks about a failed item's twin again
        assert found[0][1] == found[1][1]
        assert found[1][2] == pytest.approx(found[0][2] / 2)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("case", ["plain", "criteria"])
def test_like_items_cost_one_call_even_in_a_later_import(batch, case):
    schemes = [SENTIMENT, SENTIMENT | {"name": "tone"}]
    project = make_project(items=[{"text": f"text {n % 3}", "unseen": n} for n in range(60)], schemes=schemes)
    with FakeProvider(CASES[case][0], prompt=True) as model:
        version = version_of(project, CASES[case][1], connect(project, model, "openai", **PRICES))
        to_the_end(model, runs.start(version, batch=batch))
        withdrawals.withdraw(Actor.host(project), ["1"])
        add_items(project, [{"text": f"text {n}"} for n in range(4)])
        to_the_end(model, runs.start(version, batch=batch))
    assert sorted(call.item for call in model.paid) == [f"text {n}" for n in range(4)]
    assert [each.value for each in results(version)[-4:]] == ["pos", "neg", "pos", "neg"]
    assert {each.predictions.count() for each in version.together()} == {64}


@both
@pytest.mark.parametrize("fault", ["lost reply", "crash"])
def test_a_batch_that_was_sent_unconfirmed_is_found_and_not_sent_again(model, provider, fault, monkeypatch):
    submit = apis.BatchApi.submit

    def crash(api, prepared):
        submit(api, prepared)
        raise jobs.Stopped

    monkeypatch.setattr(apis, "PAGE", 1)
    with monkeypatch.context() as patch:
        if fault == "crash":
            patch.setattr(apis.BatchApi, "submit", crash)
        else:
            patch.setattr(model, "fault_after", lambda _, path: path.endswith("batches") and Fail(504))
        started = begin(model, provider)
    [ours] = model.waiting
    stranger = {f"theirs-{n}": Call(ours.path, {}, {}) for n in range(4)}
    model.batches["theirs"] = FakeBatch("theirs", ours.path, stranger, {}, status="completed")
    model.batches["theirs"].lines = [{"custom_id": name, "result": {"type": "expired"}} for name in stranger]
    ProviderBatch.objects.update(sent_at=timezone.now() - timedelta(minutes=11))
    assert turn(started).job.waiting
    assert model.waiting == [ours]
    assert to_the_end(model, started).answered == 20
    assert_paid_once(model, started)
    assert not model.batches["theirs"].deleted


@both
def test_a_batch_that_never_arrived_is_sent_again_after_a_while(model, provider):
    model.fault = lambda _, path: path.endswith("batches") and Fail(502)
    started = begin(model, provider)
    model.fault = lambda *_: None
    assert "no confirmation" in turn(started).job.message
    assert not model.batches
    age(minutes=11)
    assert to_the_end(model, started).answered == 20
    assert_paid_once(model, started)
    assert_nothing_left(model)


@both
def test_expired_requests_go_again_and_an_items_other_replies_are_not_paid_for_twice(model, provider):
    project = make_project(items=12, sections=[Runtime(retries=10)])
    ended = to_the_end(
        model, begin(model, provider, project=project, confidence="k_sample", samples=3), share=0.7
    )
    assert (ended.answered, SpareReply.objects.count()) == (12, 0)
    assert_paid_once(model, ended, times=3)


@both
def test_each_failure_in_a_batch_is_its_items_alone(model, provider):
    faults = {"text 5": Fail(500), "text 6": Fail(400, "prompt is too long"), "text 7": "nonsense"}
    model.answer = lambda call: faults.get(call.item) or by_number(call)
    ended = to_the_end(model, begin(model, provider))
    assert [(p.position, p.retryable) for p in results(ended.version) if p.error] == [
        (5, True),
        (6, False),
        (7, False),
    ]
    assert Counter(call.item for call in model.calls).most_common(2)[0] == ("text 5", 3)
    assert_paid_once(model, ended)


@both
def test_cancelling_keeps_what_was_paid_for_and_the_next_run_waits_for_it(model, provider):
    started = begin(model, provider)
    model.finish()
    jobs.cancel(turn(started).job)
    turn(started)
    assert {each.status for each in model.waiting} == {"cancelling"}
    second = turn(runs.start(started.version))
    assert "2 earlier batches" in second.job.message
    model.finish(0.5)
    assert turn(second).job.status == "done"
    assert 0 < len(model.direct) < 16
    assert_paid_once(model, started)


def test_a_paused_run_and_a_deleted_labeller_still_get_their_bill(model):
    started = begin(model)
    jobs.pause(started.job)
    model.finish()
    waves.keep_collecting(started.project)
    assert (turn(started).answered, len(model.batches)) == (4, 1)
    jobs.resume(started.job)
    turn(started)
    actions.remove_labeller(started.version.labeller)
    model.finish(0.5)
    jobs.drain(started.project)
    assert_paid_once(model, started)


@pytest.mark.parametrize("seed", range(2))
def test_the_bill_stays_within_the_budget_under_random_faults(model, seed):
    rng, project = random.Random(seed), make_project(items=60, sections=[ModelBudget(model_usd=0.008)])
    model.fault = model.fault_after = lambda *_: rng.random() < 0.1 and Fail(rng.choice([500, 503]))
    started = begin(
        model, ["openai", "anthropic"][seed % 2], project=project, max_tokens=40, rubric="Tone. " * 150
    )
    holds = []
    while started.job.status != "done":
        model.finish(rng.choice([1, 0.8]))
        age(minutes=11)
        started = turn(started)
        assert model.bill <= ModelBudget.of(project).model_usd
        if started.job.status == "paused":
            holds.append(started.hold)
            actions.set_budget(Actor.host(project), 1)
            jobs.hurry(started.job)
    assert (holds[0], started.done) == ("budget", 60)
    assert_paid_once(model, started)


@both
def test_an_item_erased_or_withdrawn_meanwhile_does_not_come_back(model, provider):
    project = make_project(items=[{"text": f"secret-{n} {n}"} for n in (0, 1, 2, 3, 1)])
    model.answer = lambda call: Fail(500, call.item) if "secret-2" in call.item else by_number(call)
    started = begin(model, provider, project=project)
    withdrawals.withdraw(Actor.host(project), ["1"])
    erase(project, "0", "2")
    ended = to_the_end(model, started)
    assert [each.value for each in results(ended.version)] == [None, None, None, "neg", "neg"]
    kept = str([list(rows.values()) for rows in (ended.version.predictions, project.calls, ended.batches)])
    assert "secret-0" not in kept
    assert "secret-2" not in kept
    assert len(model.batches) == 1
    assert_paid_once(model, ended)


def erase(project, *ids):
    """Without the rewriting of the database, which cannot run in a test's transaction."""
    with mock.patch.object(redaction, "purge"):
        assert jobs.run_now(erasure.erase(Actor.host(project), ids)).status == "done"


def test_replies_cannot_quote_an_example_that_was_erased_meanwhile(model, project):
    first = version_of(project, connection=connect(project, model, "openai"))
    example = labellers.example(first.scheme, project.items.get(position=5).pk, "neg")
    started = turn(
        runs.start(
            labellers.revise(first.labeller, first.scheme, examples=[example]), batch=True, positions=[0]
        )
    )
    model.answer = lambda call: verdict("pos", reasoning="It is unlike text 5.")
    erase(project, "5")
    [stored] = results(to_the_end(model, started).version)
    assert (stored.value, "text 5" in stored.reasoning + stored.raw) == ("pos", False)


@pytest.mark.parametrize("case", ["plain", "criteria"])
def test_labels_that_are_renamed_meanwhile_keep_their_answers(model, case):
    project = make_project(items=2, schemes=[SENTIMENT, SENTIMENT | {"name": "tone"}])
    model.answer = CASES[case][0]
    started = begin(model, project=project, kind=CASES[case][1])
    for scheme in project.schemes.all():
        with labels.editing(Actor.host(project), scheme) as edit:
            for old, new in (("pos", "good"), ("neg", "bad")):
                edit.rename(old, new)
    stored = [[p.stored for p in results(each)] for each in to_the_end(model, started).version.together()]
    assert stored == [[1, 2], [1, 1]][: len(stored)]


def test_refused_settings_cost_one_direct_call_and_a_full_queue_only_time():
    with FakeProvider(by_number, older=True, queue=7) as model:
        ended = to_the_end(model, begin(model, rubric=LONG_RUBRIC))
    assert (ended.answered, len(model.direct), ended.cached_tokens > 0) == (20, 1, True)
    assert_paid_once(model, ended)


@pytest.mark.parametrize(("hits", "sizes", "direct"), [(1, [1, 3, 9, 7], 0), (0, [1, 3, 3], 13)])
def test_one_request_fills_the_cache_and_batches_that_miss_it_give_way_to_direct_calls(hits, sizes, direct):
    with FakeProvider(by_number, batch_hits=hits) as model:
        ended = to_the_end(model, begin(model, "anthropic", rubric=LONG_RUBRIC))
    assert [len(each.requests) for each in model.batches.values()] == sizes
    assert (ended.answered, len(model.direct)) == (20, direct)
    assert_paid_once(model, ended)


@both
@pytest.mark.parametrize("rubric", ["", LONG_RUBRIC], ids=["short", "long"])
def test_replies_that_grow_to_their_limit_and_miss_the_cache_stay_within_the_budget(model, provider, rubric):
    project = make_project(items=40, sections=[ModelBudget(model_usd=(budget := 0.025))])
    started = begin(model, provider, project=project, max_tokens=1000, rubric=rubric)
    for _ in range(3):
        model.finish()
        started = turn(started)
    assert "held back from the budget" in started.job.message
    model.answer, model.batch_hits = lambda call: verdict("pos", reasoning="x" * 3800), 0
    with mock.patch.object(waves, "MOST_DEARER", 40):
        assert to_the_end(model, started).hold == "budget"
    assert budget / 2 < model.bill <= budget


@pytest.mark.parametrize("lost", ["batches", "files"])
def test_a_batch_that_is_not_taken_leaves_no_text_at_the_provider(model, lost):
    model.fault = lambda method, path: path.endswith("batches") and Fail(429)
    model.fault_after = lambda method, path: path.endswith(lost) and Fail(504)
    started = begin(model)
    assert "not taking a batch now" in started.job.message
    assert (model.files, ProviderBatch.objects.count()) == ({}, 0)


@both
@pytest.mark.parametrize("fault", ["crash", "outage"])
def test_a_stored_batch_is_deleted_at_the_provider_whatever_comes_between(
    model, provider, fault, monkeypatch
):
    started = begin(model, provider, items=3)
    with monkeypatch.context() as patch:
        if fault == "crash":
            patch.setattr(apis.BatchApi, "delete", mock.Mock(side_effect=jobs.Stopped))
        else:
            patch.setattr(model, "fault_after", lambda method, _: method == "DELETE" and Fail(503))
        model.finish()
        assert turn(started).answered == 3
    waves.keep_collecting(started.project)
    assert turn(started).job.status == "done"
    assert_nothing_left(model)
    assert started.batches.get().cleared


@both
@pytest.mark.parametrize("answers", [True, False])
def test_deleting_a_project_cancels_its_batches_and_waits_an_hour_at_most(model, provider, answers):
    deleting = lifecycle.delete(Actor.host(begin(model, provider).project), typed_slug="reviews")
    Job.objects.filter(pk=deleting.pk).update(created_at=timezone.now() - timedelta(days=1))  # no worker ran
    take_turns()
    assert [each.status for each in model.waiting] == ["cancelling"]
    if answers:
        model.finish(0.5)
    else:
        Job.objects.filter(pk=deleting.pk).update(state={"cancelling_since": time.time() - 3601})
    take_turns()
    assert not Project.objects.exists()
    if answers:
        assert_nothing_left(model)


def test_a_server_with_no_batches_is_asked_directly_only_once_a_person_agrees(model):
    model.fault = lambda *_: Fail(404)
    started = begin(model)
    assert (started.job.status, model.paid, started.batches.count()) == ("paused", [], 0)
    assert started.job.message.endswith("at the full price.")
    jobs.resume(started.job)
    assert turn(started).answered == len(model.direct) == 20


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("lost", "is lost"),
        ("cancelled", "Somebody cancelled"),
        ("credit", "out of credit"),
        ("junk", "Every item"),
    ],
)
def test_trouble_at_the_provider_pauses_the_run_with_its_cause(model, trouble, said, monkeypatch):
    monkeypatch.setattr(waves, "TRIAL", 20)
    monkeypatch.setattr(waves, "MOST_REQUESTS", 20)
    started = begin(model, items=24)
    if trouble == "lost":
        model.batches.clear()
        assert "could not be read" in turn(started).job.message
        age(hours=27)
    if trouble == "cancelled":
        model.waiting[0].status = "cancelling"
    model.answer = lambda call: {"credit": Fail(402), "junk": "?"}.get(trouble) or by_number(call)
    paused = to_the_end(model, started)
    assert (paused.job.status, said in paused.job.message) == ("paused", True)
    model.answer = by_number
    jobs.resume(paused.job)
    assert to_the_end(model, paused).done == 24


def test_a_lost_batch_counts_at_what_the_runs_other_requests_cost(model):
    started = begin(model, items=8)
    model.finish()
    turn(started)
    model.batches.clear()
    age(hours=27)
    assert "is lost" in turn(started).job.message
    assert spending.spent_usd(started.project) == pytest.approx(2 * model.bill)


def test_only_large_runs_follow_the_setting_and_a_small_one_waits_only_for_items_in_a_batch(
    model, monkeypatch
):
    monkeypatch.setattr(run_jobs, "LARGE_RUN", 15)
    project = make_project(items=30)
    version = version_of(project, connection=connect(project, model, "openai", **PRICES))
    assert not runs.start(version).batch
    jobs.cancel(runs.latest(version).job)
    actions.use_batches(Actor.host(project), True)
    large = turn(runs.start(version))
    small = turn(runs.start(version, positions=range(10)))
    assert (small.answered, len(model.direct), "paid for twice" in small.job.message) == (6, 6, True)
    assert run(version, positions=range(20, 30)).answered == 10
    assert_paid_once(model, to_the_end(model, large))
    assert (turn(small).job.status, len(model.direct)) == ("done", 16)


def test_long_prompts_that_all_fail_unbilled_are_not_sent_one_at_a_time(model, monkeypatch):
    monkeypatch.setattr(waves, "GROWTH", 20)
    monkeypatch.setattr(waves, "MOST_REQUESTS", 20)
    model.answer = lambda _: Fail(400, "prompt is too long")
    assert to_the_end(model, begin(model, "anthropic", items=60, rubric=LONG_RUBRIC)).hold == "failing"
    assert [len(each.requests) for each in model.batches.values()] == [1, 1, 1, 20]


def test_a_run_past_its_own_limit_pauses_though_its_next_item_needs_no_call(model, monkeypatch):
    monkeypatch.setattr(waves, "TURN_SECONDS", 0.5)
    project = make_project(items=[{"text": f"text {n}"} for n in range(5)])
    started = begin(model, project=project)
    withdrawals.withdraw(Actor.host(project), ["4"])
    add_items(project, [{"text": "text 5"}])
    ModelRun.objects.update(max_usd=1e-9, stop=6)
    model.finish()
    assert turn(started).hold == "budget"


def test_a_run_that_paused_for_a_batchs_money_goes_on_if_that_batch_never_arrived(model):
    model.fault = lambda _, path: path.endswith("batches") and Fail(502)
    first = begin(model)
    project, model.fault = first.project, lambda *_: None
    actions.set_budget(Actor.host(project), spending.reserved_usd(project))
    second = turn(runs.start(version_of(project, connection=first.version.connection, name="other")))
    assert "held back for batches" in second.job.message
    jobs.cancel(first.job)
    age(minutes=11)
    take_turns()
    waves.keep_collecting(project)
    assert turn(second).answered == 20


def test_the_estimate_tells_how_many_rounds_a_tight_budget_makes(model):
    project = make_project(items=80)
    version = version_of(project, connection=connect(project, model, "openai", **PRICES), max_tokens=300)
    run(version, positions=range(20))
    found = estimate(version)
    assert found.batch_time == "a day or two"
    actions.set_budget(Actor.host(project), spending.spent_usd(project) + found.cost_usd)
    found = estimate(labellers.current_version(Labeller.objects.get(), version.scheme))
    ended = to_the_end(model, runs.start(version, batch=True))
    assert (ended.answered, f"about {found.batch_rounds} rounds" in found.batch_time) == (60, True)
    assert len(model.batches) == pytest.approx(found.batch_rounds, rel=0.5)


def test_a_batch_holds_no_more_bytes_than_allowed(model, monkeypatch):
    monkeypatch.setattr(sending, "MOST_BYTES", 2500)
    assert to_the_end(model, begin(model, items=8)).answered == 8
    assert max(len(each.requests) for each in model.batches.values()) < 4


def test_the_page_and_the_api_offer_batches_where_there_are_any(model, client):
    project = make_project(items=120)
    manager = join(project, "manager", "manager")
    client.force_login(manager.member.user)
    version = version_of(project, connection=connect(project, model, "anthropic", **PRICES))
    local = version_of(project, connection=connect(project, model, name="local"), name="local")
    pages = [client.get(each.labeller.get_absolute_url()).text for each in (version, local)]
    assert ["Label them in batches" in page for page in pages] == [True, False]
    api = "/api/v1/projects/reviews"
    cost = client.get(f"{api}/versions/{version.pk}/estimate").json()
    assert cost["batch_cost_usd"] == pytest.approx(cost["cost_usd"] / 2)
    assert (
        client.post(f"{api}/runs", {"version": local.pk, "batch": True}, "application/json").status_code
        == 400
    )
    address = client.post(
        version.labeller.get_absolute_url().rsplit("/", 1)[0] + f"/versions/{version.pk}/run",
        {"batch": "true"},
    ).url
    turn(runs.latest(version))
    assert "Waiting for Anthropic’s batch API" in client.get(address).text
    assert client.get(f"{api}/spending").json()["reserved_usd"] > 0
