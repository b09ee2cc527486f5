"""The item ahead is the one that comes, and sending it changes nothing that is counted."""

from collections import Counter
from datetime import timedelta
from random import Random
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.utils import timezone

from annotation import ledger
from annotation.accidents import withdrawals
from annotation.gold.actions import make_gold
from annotation.models import Answer, Exposure, MemberState, Purpose, Request
from annotation.options import Assignment, GoldQuestions, PreAnnotation, Suggestions
from tests.annotation.crowd.study import Visitor, is_check, make_study
from tests.cast import join, make_project

pytestmark = pytest.mark.django_db
API, POS = "/api/v1/projects/reviews", {"sentiment": "pos"}


class Page:
    """The calls of a Label page."""

    def __init__(self, client):
        self.client = client
        reply = client.post(f"{API}/next", {"ahead": True})
        self.task = reply.json() if reply.status_code == 200 else None

    @property
    def ids(self):
        return self.task and (
            self.task["item"]["id"],
            self.task["ahead"] and self.task["ahead"]["item"]["id"],
        )

    def answer(self, values=POS):
        """Returns whether the item ahead came."""
        sent, ahead = {"request": self.task["request"], "values": values, "ahead": True}, self.task["ahead"]
        self.task = self.client.post(f"{API}/answers", sent).json()["next"]
        return self.task is None if ahead is None else bool(self.task) and ahead.items() <= self.task.items()


def opened(project, name, role="annotator"):
    return Page(join(project, name, role).browser())


def test_a_page_that_stops_asking_gets_its_promised_item_and_still_passes_over_a_colleagues():
    project = make_project(items=8, sections=[Assignment(labels_per_item=1)])
    quick, slow = opened(project, "quick"), opened(project, "slow")
    assert (quick.ids, slow.ids) == (("0", "1"), ("2", "3"))
    for expected in ("1", "4"):
        sent = {"request": quick.task["request"], "values": POS, "ahead": False}
        quick.task = quick.client.post(f"{API}/answers", sent).json()["next"]
        assert quick.task["item"]["id"] == expected and "ahead" not in quick.task
    assert slow.answer() and MemberState.objects.exclude(promised_item=None).count() == 1


@pytest.mark.parametrize(("claimed", "stored"), [(6, 6), (600, 8)])
def test_time_on_the_item_ahead_counts_as_far_as_the_last_answer_left_room(project, claimed, stored):
    page = opened(project, "ann")
    Request.objects.update(served_at=timezone.now() - timedelta(seconds=3600))
    for seconds in (3592, claimed):
        sent = {"request": page.task["request"], "values": POS, "seconds": seconds, "ahead": True}
        page.task = page.client.post(f"{API}/answers", sent).json()["next"]
    first = Request.objects.earliest("id")
    slack = (timezone.now() - first.served_at).total_seconds() - 3600  # the time that this test has taken
    assert stored <= Answer.objects.latest("id").seconds <= stored + slack


def suggesting(display):
    rows = [{"text": f"text {n}", "predictions": "pos"} for n in range(4)]
    return make_project(items=rows, sections=[PreAnnotation(enabled=True), Suggestions(display=display)])


def pks(project):
    return list(project.corpus().order_by("position").values_list("pk", flat=True))


def test_the_item_ahead_has_no_suggestion_exposure_or_request_until_it_is_served():
    page = opened(suggesting("before_label"), "a")
    assert page.ids == ("0", "1") and page.task["suggestions"]
    assert set(page.task["ahead"]) == {"item", "swapped", "schemes", "codebook", "earlier_values"}
    assert page.task["ahead"]["item"]["fields"] == {"text": "text 1"}
    assert [each.item.external_id for each in (*Exposure.objects.all(), *Request.objects.all())] == ["0", "0"]
    assert page.answer() and page.task["suggestions"] and Exposure.objects.count() == 2


def test_nothing_is_sent_ahead_unasked_or_where_the_reply_has_feedback():
    project = suggesting("after_label")
    assert "ahead" not in join(project, "a").browser().post(f"{API}/next").json()
    assert opened(project, "b").ids == ("0", None)


@pytest.mark.parametrize(("order", "each"), [("fixed", 1), ("random", 2), ("least_annotated", 2)])
def test_a_team_gets_what_was_promised_and_each_item_exactly_its_labels(order, each):
    project = make_project(items=14, sections=[Assignment(order=order, labels_per_item=each)])
    pages, rng, came = [opened(project, name) for name in "abc"], Random(1), []
    while working := [page for page in pages if page.task]:
        came.append(rng.choice(working).answer())
    assert Counter(Answer.objects.values_list("item", flat=True)) == dict.fromkeys(pks(project), each)
    assert all(came[:-6])  # the last few items go to whoever is free first


def test_an_answer_is_reported_as_saved_though_the_item_ahead_cannot_be_found(monkeypatch):
    page = opened(make_project(), "a")
    monkeypatch.setattr("annotation.ahead._rehearse", Mock(side_effect=OperationalError("deadlock detected")))
    assert page.answer() and page.ids == ("1", None) and Answer.objects.count() == 1


def test_a_promise_leaves_the_order_alone_where_everyone_labels_everything():
    project = make_project(sections=[Assignment()])
    assert [opened(project, name).ids for name in "ab"] == [("0", "1")] * 2


def test_a_promise_keeps_nobody_from_the_last_item():
    project = make_project(items=2, sections=[Assignment(labels_per_item=1)])
    first, second = opened(project, "a"), opened(project, "b")
    assert (first.ids, second.ids) == (("0", "1"), ("1", None))
    assert not first.answer() and first.task is None


def test_a_promised_item_of_a_sample_is_taken_before_other_work_and_can_be_cancelled():
    project = make_project(items=9, sections=[Assignment(labels_per_item=1)])
    ledger.ask(project, Purpose.CERTIFY, pks(project)[5:8])
    ledger.ask(project, Purpose.VERIFY, pks(project)[8:], blind=False)
    assert [opened(project, name).ids for name in "abc"] == [("5", "6"), ("7", "6"), ("6", "8")]
    assert ledger.cancel(Request.objects.filter(purpose=Purpose.VERIFY), "The budget is needed.") == 1


def test_more_urgent_work_waits_one_item_and_a_withdrawn_one_is_not_served():
    project = make_project(sections=[Assignment(labels_per_item=1)])
    page = opened(project, "a")
    ledger.ask(project, Purpose.CERTIFY, pks(project)[5:])
    assert page.answer() and page.ids == ("1", "5")
    withdrawals.withdraw(join(project, "m", "manager").actor, ["5"])
    assert not page.answer() and page.ids == ("2", "3")


def test_gold_questions_come_ahead_like_any_item_and_a_quota_ends_it():
    options = [
        Assignment(labels_per_item=1, items_per_person=9),
        GoldQuestions(share=0.6, qualifying_items=1),
    ]
    project = make_project(items=30, sections=options)
    manager = join(project, "m", "manager")
    make_gold(manager.actor, [(item, POS) for item in project.corpus().filter(position__gte=20)])
    page = opened(project, "a")
    assert page.task["qualifying"] and page.task["ahead"] is None
    page.answer()
    while page.task:
        assert page.answer()
    member = project.members.get(user__username="a")
    assert member.queue_state.answered == 9 and member.grades.count() > 1


def test_attention_checks_come_ahead_like_any_item_and_a_rehearsal_ends_no_task():
    worker = Visitor(make_study()).begin().go_to("task")
    page, checks = Page(worker.client), 0
    while page.task:
        assert worker.step()["step"] == "task" and len(worker.record.checks) == checks
        checks += (check := is_check(page.task))
        assert page.answer({"sentiment": "neg"} if check else POS)
    assert worker.record.checks == [True, True] and Answer.objects.count() == 4


@pytest.mark.parametrize("pilot", [True, False])
def test_a_round_comes_ahead_to_its_end(pilot):
    project = make_project()
    people = [join(project, name) for name in "ab"]
    plan = {"people": ["a", "b"], "size": 3, "pilot": pilot}
    assert join(project, "m", "manager").browser().post(f"{API}/rounds", plan).status_code < 300
    page = Page(people[0].browser())
    assert [page.answer() for _ in range(3)] == [True] * 3 and page.task is None
