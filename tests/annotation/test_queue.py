from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.http import Http404
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotation import assignment, labelling, ledger, progress
from annotation.codebook import schemes
from annotation.models import Answer, Purpose, Request
from annotation.options import Assignment
from projects import jobs
from projects.access import Actor
from projects.accounts import members
from projects.errors import Conflict
from tests.cast import add_items, join, make_project

POS, NEG = {"sentiment": "pos"}, {"sentiment": "neg"}
API = "/api/v1/projects/reviews"


def ids(tasks):
    return [task["item"]["id"] for task in tasks]


def together(*functions):
    barrier = Barrier(len(functions))

    def run(function):
        barrier.wait()
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))


def expire_leases():
    Request.objects.filter(status="open").update(free_at=timezone.now() - timedelta(seconds=1))


@pytest.mark.parametrize("order", ["fixed", "random", "least_annotated"])
def test_q1_each_item_gets_exactly_its_labels(transactional_db, order):
    project = make_project(items=10, sections=[Assignment(order=order, labels_per_item=2)])
    people = [join(project, name) for name in "abc"]
    done = together(*(lambda person=person: person.label(POS) for person in people))
    pairs = list(Answer.objects.values_list("item", "member"))
    assert len(pairs) == len(set(pairs)) == 20
    assert set(Counter(item for item, _ in pairs).values()) == {2}
    assert not any(task["values"] or task["suggestions"] for tasks in done for task in tasks)


def test_q2_a_stale_tab_is_a_conflict(transactional_db):
    person = join(make_project(), "a")
    tabs = [person.browser(), person.browser()]
    first, second = together(*(lambda tab=tab: tab.post(f"{API}/next").json() for tab in tabs))
    assert first["request"] == second["request"]
    tabs[0].post(f"{API}/answers", {"request": first["request"], "values": POS})
    stale = tabs[1].post(f"{API}/answers", {"request": first["request"], "values": NEG})
    assert (stale.status_code, stale.json()["error"]["code"]) == (409, "conflict")
    assert [answer.value for answer in Answer.objects.all()] == ["pos"]


def test_q3_reloading_burns_nothing(transactional_db):
    person = join(make_project(sections=[Assignment(labels_per_item=1)]), "a")
    assert len({task["request"] for task in together(*[person.next] * 5)}) == 1
    assert Request.objects.count() == 1
    assert len(person.label(POS)) == 6


def test_q4_a_double_submit_is_one_label(transactional_db):
    person = join(make_project(), "a")
    body = {"request": person.next()["request"], "values": POS}
    tabs = [person.browser(), person.browser()]
    replies = together(*(lambda tab=tab: tab.post(f"{API}/answers", body) for tab in tabs))
    assert [reply.status_code for reply in replies] == [200, 200]
    assert replies[0].json() == replies[1].json()
    assert (Answer.objects.count(), replies[0].json()["next"]["answered"]) == (1, 1)


def test_q5_abandoned_work_is_reissued(transactional_db):
    project = make_project(items=1, sections=[Assignment(labels_per_item=1)])
    a, b, _ = (join(project, name) for name in "abc")
    task = a.next()
    assert b.next() is None
    expire_leases()
    assert len(b.label(NEG)) == 1
    with pytest.raises(Conflict, match=r"not yours.*held for too long"):
        a.answer(task, POS)
    assert [answer.value for answer in Answer.objects.all()] == ["neg"]


def test_q5_a_late_answer_races_the_next_holder(transactional_db):
    project = make_project(items=1, sections=[Assignment(labels_per_item=1)])
    a, b = join(project, "a"), join(project, "b")
    body, client = {"request": a.next()["request"], "values": POS}, a.browser()
    expire_leases()
    late, taken = together(lambda: client.post(f"{API}/answers", body), lambda: b.label(NEG))
    assert (late.status_code, len(taken)) in [(200, 0), (409, 1)]
    assert Answer.objects.count() == 1


def test_losing_a_lease_leaves_the_other_place_open(db):
    project = make_project(items=2, sections=[Assignment(labels_per_item=2)])
    a, b = join(project, "a"), join(project, "b")
    a.next()
    expire_leases()
    b.label(POS)
    assert sorted(ids(a.label(POS))) == ["0", "1"]


def test_with_no_cap_everyone_labels_everything(annotator, colleague):
    assert ids(annotator.label(POS)) == ids(colleague.label(POS)) == list("012345")


def test_least_annotated_covers_the_corpus_first(db):
    project = make_project(sections=[Assignment(order="least_annotated", labels_per_item=3)])
    a, b = join(project, "a"), join(project, "b")
    first = ids(a.label(POS, limit=2))
    assert len({*first, *ids(b.label(POS, limit=3))}) == 5


def test_overlap_on_a_share(db):
    project = make_project(items=200, sections=[Assignment(labels_per_item=2, overlap_share=0.25)])
    a, b = join(project, "a"), join(project, "b")
    assert len(a.label(POS)) == 200
    assert len(b.label(POS)) == sum(item.shuffle % 10000 < 2500 for item in project.corpus())


def test_quotas(project, annotator, colleague):
    Assignment(items_per_person=2, items_by_name={"colleague": 3}).save(project)
    assert (len(annotator.label(POS)), len(colleague.label(POS))) == (2, 3)


@pytest.mark.parametrize("order", ["fixed", "engine"])
def test_a_later_question_is_asked_at_the_quota_but_only_of_ones_own_items(
    project, annotator, colleague, order
):
    Assignment(items_per_person=2, labels_per_item=1).save(project)
    assert (ids(colleague.label(POS)), ids(annotator.label(POS))) == (["0", "1"], ["2", "3"])
    later = schemes.add(Actor.host(project), name="later", type="text")
    if order == "engine":
        Assignment(items_per_person=2, order=order).save(project)
        items = list(project.corpus().values_list("id", flat=True))
        ledger.ask(project, Purpose.REFERENCE, items, schemes=dict.fromkeys(items, (later.pk,)))
    tasks = annotator.label({"later": "yes"})
    assert sorted((task["item"]["id"], *task["schemes"]) for task in tasks) == [
        ("2", "later"),
        ("3", "later"),
    ]
    assert annotator.next() is None and "your share of 2" in progress.why_no_work(annotator.actor)


def test_raising_the_cap_and_adding_items_reopen_the_queue(project, annotator, colleague, monkeypatch):
    monkeypatch.setattr(assignment, "CHUNK", 4)
    Assignment(labels_per_item=1).save(project)
    assert (len(annotator.label(POS)), colleague.next()) == (6, None)
    Assignment(labels_per_item=2).save(project)
    add_items(project, 5)
    assert (len(annotator.label(POS)), len(colleague.label(POS))) == (5, 11)


def test_a_skip_goes_to_someone_else_until_three_have_skipped(db):
    project = make_project(items=1, sections=[Assignment(labels_per_item=1)])
    people = [join(project, name) for name in "abcd"]
    for person in people[:3]:
        assert labelling.skip(person.actor, person.next()["request"], "unclear") is None
    assert people[3].next() is None


def test_evidence_is_served_before_other_work(project, annotator):
    items = list(project.corpus().order_by("position").values_list("id", flat=True))
    ledger.ask(project, Purpose.VERIFY, items[5:], blind=False)
    ledger.ask(project, Purpose.CERTIFY, [items[3], items[2]], probabilities=[0.5, 0.5])
    assert ids(annotator.label(POS)) == list("325014")


def test_a_request_that_everyone_skipped_is_out_of_reach(project, annotator, colleague, manager):
    item = project.corpus().first()
    ledger.ask(project, Purpose.CERTIFY, [item.pk])
    labelling.skip(annotator.actor, annotator.next()["request"], "")
    assert not ledger.out_of_reach(project, project.corpus()).exists()
    labelling.skip(colleague.actor, colleague.next()["request"], "")
    assert list(ledger.out_of_reach(project, project.corpus())) == [item]


def test_a_removed_member_leaves_their_answers_and_frees_their_item(project, manager, annotator, colleague):
    Assignment(labels_per_item=1).save(project)
    annotator.label(POS, limit=2)
    members.remove(manager.actor, annotator.member)
    assert ids(colleague.label(POS)) == list("2345")
    assert Answer.objects.filter(member__name__startswith="former-member", member__user=None).count() == 2


def test_a_call_that_was_let_in_just_before_a_removal_takes_no_item(project, manager, annotator, colleague):
    Assignment(labels_per_item=1).save(project)
    admitted = annotator.actor
    members.remove(manager.actor, annotator.member)
    with pytest.raises(Http404):
        labelling.next_task(admitted)
    assert sorted(ids(colleague.label(POS))) == list("012345")


def test_a_label_costs_the_same_queries_at_any_size(db):
    counts = []
    for slug, size in [("small", 5), ("large", 3000)]:
        project = make_project(slug, size, sections=[Assignment(labels_per_item=2)])
        jobs.drain(project)
        person = join(project, slug)
        person.label(POS, limit=2)
        body, client = {"request": person.next()["request"], "values": POS}, person.browser()
        with CaptureQueriesContext(connection) as queries:
            assert client.post(f"/api/v1/projects/{slug}/answers", body).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1] <= 22


@pytest.mark.parametrize("asked_first", [False, True])
@pytest.mark.parametrize("people", [1, 2])
def test_an_answer_for_a_sample_takes_one_of_its_items_places(db, people, asked_first):
    project = make_project(items=2, sections=[Assignment(labels_per_item=people)])
    team = [join(project, name) for name in ("first", "second", "third")]
    assignment.reset(project)
    if not asked_first:
        jobs.drain(project)
    ledger.ask(project, Purpose.CERTIFY, [project.items.get(position=1).pk])
    jobs.drain(project)
    assert [len(person.label({"sentiment": "pos"})) for person in team] == [2, 2 * (people - 1), 0]
