import csv
import io

import pytest

from annotation.accidents import erasure, rejections
from annotation.crowd import workers
from annotation.crowd.models import Participant
from annotation.crowd.options import Crowd, Practice
from projects import jobs
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Event, Member, User
from tests.annotation.crowd.study import API, PRACTICE, Visitor, completed, link_for, make_study
from tests.cast import join

pytestmark = pytest.mark.django_db


def files(browser, number):
    return [browser.get(f"{API}/crowd/payments/{number}/{name}").text for name in workers.FILES]


@pytest.mark.parametrize("address", [f"{API}/crowd/link", "/p/reviews/settings/workers/link"])
def test_a_replaced_link_admits_nobody_and_those_at_work_go_on(address):
    project = make_study()
    worker, old = Visitor(project).begin(), link_for(project, "w2")
    join(project, "boss", "manager").browser().post(address)
    project.refresh_from_db()
    assert Visitor(project, "w2").open(old).status_code == 404
    assert Visitor(project, "w2").begin() and worker.go_to("end").record.ending == "completed"


def test_each_worker_is_in_one_payment_whose_amounts_stay():
    project = make_study(items=7, places=5, screen_out_bonus=0.1)
    boss = join(project, "boss", "manager").browser()
    completed(project, "a")
    young = Visitor(project, "young").begin().go_to("survey")
    young.take({"language": "English", "adult": "No"})
    Visitor(project, "declines").begin().take(agree=False)
    late = Visitor(project, "b").begin()
    summary = boss.get(f"{API}/crowd").json()
    assert (summary["places_taken"], summary["workers_due"], summary["amount_due"]) == (2, 2, "1.74")
    assert "2 crowd workers wait" in boss.get("/p/reviews/overview").text
    made = boss.post(f"{API}/crowd/payments").json()
    assert made == {"number": 1, "workers": 2, "rewards": "1.50", "bonuses": "0.24", "rejected_since": 0}
    assert boss.post(f"{API}/crowd/payments").status_code == 409
    with pytest.raises(Conflict, match="twice"):
        workers.readmit(Actor.host(project), young.record)

    late.go_to("end")
    Crowd.of(project).model_copy(update={"reward": 2}).save(project)
    assert boss.post(f"{API}/crowd/payments").json()["rewards"] == "2.00"
    assert files(boss, 1) == ["a\n", "a,0.14\nyoung,0.10\n"]
    assert files(boss, 2) == ["b\n", "b,0.11\n"]  # 3 x 0.035, with the half rounded up
    assert boss.get(f"{API}/crowd/payments/3/approve.txt").status_code == 404


def test_the_table_has_time_quality_and_pay_and_no_formula():
    project = make_study()
    boss = join(project, "boss", "manager").browser()
    worker = Visitor(project, "a").begin().go_to("closing_survey")
    worker.take({"remarks": "=HYPERLINK(1) <b>"})
    (row,) = boss.get(f"{API}/crowd/workers").json()["results"]
    assert [row[name] for name in ("status", "items", "checks_passed", "reward")] == [
        "completed",
        4,
        2,
        "1.50",
    ]
    assert row["minutes"] is not None and row["seconds_an_item"] is not None
    (cells,) = csv.DictReader(io.StringIO(boss.get("/p/reviews/settings/workers.csv").text))
    assert cells["closing_survey.remarks"] == "'=HYPERLINK(1) <b>" and cells["link.STUDY_ID"] == "s1"
    assert "&lt;b&gt;" in boss.get(f"/p/reviews/settings/workers/{row['member']}").text
    assert boss.get(f"/p/reviews/settings/workers/{10**30}").status_code == 404
    assert "No worker has that id" in boss.get("/p/reviews/settings/workers?id=b").text


def test_the_table_costs_the_same_queries_for_more_workers(django_assert_max_num_queries):
    project = make_study(places=9)
    for name in "abcdef":
        Visitor(project, name).begin()
    people = list(workers.everyone(project))
    with django_assert_max_num_queries(6):
        assert len(workers.rows(project, people)) == 6


def test_a_rejected_worker_loses_their_place_their_pay_and_their_items():
    project = make_study(items=4, places=1)
    boss, careless = join(project, "boss", "manager").browser(), completed(project, "careless")
    rejections.reject(Actor.host(project), careless.record.member)
    assert careless.client.post(f"{API}/next").status_code == 404
    assert "no longer take part" in Visitor(project, "CARELESS").open().text
    completed(project, "honest")
    rows = boss.get(f"{API}/crowd/workers").json()["results"]
    assert [(row["status"], row["reward"]) for row in rows] == [("rejected", "0.00"), ("completed", "1.50")]
    assert rows[0]["seconds_an_item"] is not None
    boss.post(f"{API}/crowd/payments")
    assert rows[1]["items"] == 4 and files(boss, 1) == ["honest\n", "honest,0.14\n"]
    rejections.undo(Actor.host(project), careless.record.member)
    boss.post(f"{API}/crowd/payments")
    assert files(boss, 2) == ["careless\n", "careless,0.14\n"]


def test_a_payment_keeps_a_worker_who_is_rejected_after_it():
    """Left out of its files for a while, and then in no later payment, they would never be paid."""
    project = make_study()
    boss, member = join(project, "boss", "manager").browser(), completed(project, "a").record.member
    made, before = boss.post(f"{API}/crowd/payments").json(), files(boss, 1)
    assert "stay in payment 1" in " ".join(rejections.preview(Actor.host(project), member))
    rejections.reject(Actor.host(project), member)
    assert files(boss, 1) == before
    assert boss.get(f"{API}/crowd").json()["payments"] == [made | {"rejected_since": 1}]
    rejections.undo(Actor.host(project), member)
    assert boss.post(f"{API}/crowd/payments").status_code == 409


def test_undoing_a_rejection_puts_nobody_to_work_beyond_the_cap():
    project = make_study(places=1)
    host, first = Actor.host(project), Visitor(project, "a").begin()
    for newcomer, step in ((None, "consent"), ("b", "end")):
        rejections.reject(host, first.record.member)
        if newcomer:
            Visitor(project, newcomer).begin()
        rejections.undo(host, first.record.member)
        assert first.step()["step"] == step and workers.summary(project)["places_taken"] == 1


def test_a_worker_who_could_not_finish_can_be_counted_as_completed_and_is_paid_once():
    project = make_study(items=4, places=3)
    boss, idle = join(project, "boss", "manager").browser(), Visitor(project, "idle").begin().go_to("task")
    declined = Visitor(project, "declined").begin()
    declined.take(agree=False)
    completed(project, "a")
    assert boss.post(f"/p/reviews/settings/workers/{idle.record.pk}", {"complete": ""}, "multipart").url
    for worker in (idle, declined):
        assert boss.post(f"{API}/crowd/workers/{worker.record.pk}/complete").status_code == 409
    assert idle.step()["end"]["code"] == "DONE1"
    boss.post(f"{API}/crowd/payments")
    assert files(boss, 1) == ["idle\na\n", "a,0.14\n"]


def test_an_erased_worker_leaves_no_id_and_cannot_take_part_again():
    project = make_study()
    member = completed(project, "zq5f0c").record.member
    boss = join(project, "boss", "manager").browser()
    payment = boss.post(f"{API}/crowd/payments").json()
    assert boss.post(f"{API}/members/{member.pk}/erase?confirm=true").status_code == 202
    assert boss.get(f"{API}/crowd").json()["payments"] == [payment]
    stored = str([list(model.objects.values()) for model in (Participant, Member, User, Event)])
    assert not [secret for secret in ("zq5f0c", "Arabic", "SESSION_ID") if secret in stored]
    assert "no longer take part" in Visitor(project, "zq5f0c").open().text
    assert boss.get("/p/reviews/settings/workers").status_code == 200


@pytest.mark.django_db(transaction=True)
def test_erasing_an_item_removes_the_practice_item_that_was_copied_from_it():
    text = "My neighbour at number twelve has been ill since March"
    copied = Practice(items=[*PRACTICE.items, {"fields": {"text": text}, "answers": {"sentiment": "neg"}}])
    project = make_study(copied, items=[{"text": text}])
    jobs.run_now(erasure.erase(Actor.host(project), ["0"]))
    project.refresh_from_db()
    assert Practice.of(project) == PRACTICE
