"""Rejecting a person's work, in a project with no contract."""

from datetime import timedelta

import pytest
from django.core.management.color import no_style
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from annotation import answers, exclusion, labels
from annotation.accidents import rejections, withdrawals
from annotation.agreement.reports import AgreementReport
from annotation.export.walk import walk
from annotation.gold import actions as gold
from annotation.gold import grading
from annotation.importing.answers import Imported, member_named, store
from annotation.models import Answer, ExcludedAnswer, NonAnswer, Request
from annotation.options import Assignment
from projects import jobs, lifecycle
from projects.access import Actor
from projects.accounts import invitations, members
from projects.errors import Conflict, Invalid
from projects.importing import ImportReport
from projects.models import Project
from projects.options import Enrolment
from tests.cast import join, with_key

POS, NEG = {"sentiment": "pos"}, {"sentiment": "neg"}


def finals(project):
    items = project.items.values_list("pk", flat=True)
    return [label.value for _, label in labels.finals(project.schemes.get(), items)]


@pytest.fixture
def disputed(project, manager, annotator, colleague):
    """Two people differ on every item."""
    Assignment(labels_per_item=2).save(project)
    annotator.label(POS)
    colleague.label(NEG)
    return project


@pytest.mark.parametrize("model", exclusion.TWINS)
def test_a_twin_table_has_every_column_and_no_key_points_at_a_row_that_moves(model):
    """A key to an answer would be broken when it moves. Store its id as a number, or point at its request."""
    live, twin = (
        {field.column: field for field in each._meta.concrete_fields}
        for each in (model, exclusion.TWINS[model])
    )
    assert twin.keys() - live.keys() == {"rejection_id", "holder"} and live.keys() < twin.keys()
    for column in live.keys() - {"id"}:
        one, other = live[column], twin[column]
        assert (one.db_type(connection), one.related_model) == (
            other.db_type(connection),
            other.related_model,
        )
        assert other.null or not one.null
    assert [each for each in model._meta.get_fields(include_hidden=True) if not each.concrete] == []


def test_the_work_leaves_everything_and_undoing_brings_the_same_rows_back(disputed, manager, colleague):
    before = list(Answer.objects.order_by("id").values())
    assert finals(disputed) == [None] * 6 and disputed.disputes.count() == 6
    assert AgreementReport(disputed.schemes.get()).up_to_date().part()["answers"]["unaided"] == 12

    rejections.reject(manager.actor, colleague.member)
    jobs.drain(disputed)
    assert finals(disputed) == ["pos"] * 6 and not disputed.disputes.exists()
    assert {each.annotator for item in walk(disputed, history=True) for each in item.answers} == {"annotator"}
    assert AgreementReport(disputed.schemes.get()).up_to_date().part()["answers"]["unaided"] == 6
    assert set(colleague.member.requests.values_list("status", flat=True)) == {"rejected"}

    rejections.undo(manager.actor, colleague.member)
    jobs.drain(disputed)
    assert list(Answer.objects.order_by("id").values()) == before and not ExcludedAnswer.objects.exists()
    assert disputed.disputes.count() == 6 and colleague.next() is None


def test_the_places_reopen_and_the_person_cannot_come_back(disputed, manager, colleague):
    newcomer, key, user = join(disputed, "newcomer"), colleague.key(), colleague.user
    assert newcomer.next() is None
    rejections.reject(manager.actor, colleague.member)
    assert len(newcomer.label(POS)) == 6
    assert with_key(key).post("/api/v1/projects/reviews/next").status_code == 401
    link = invitations.find(invitations.to_project(manager.actor, "annotator").rstrip("/").rpartition("/")[2])
    with pytest.raises(Conflict, match="was rejected"):
        invitations.accept(link, user)
    members.remove(manager.actor, colleague.member)
    with pytest.raises(Conflict, match="was rejected"):
        members.enrol(manager.actor, user, "annotator")


def test_from_a_date_takes_whole_items_with_revisions_and_skips(project, manager, annotator):
    tasks = annotator.label(POS, limit=3)
    day_before = timezone.now() - timedelta(days=1)
    Answer.objects.update(created_at=day_before)
    Request.objects.exclude(closed_at=None).update(closed_at=day_before)
    annotator.answer(tasks[0], NEG, revise=True)
    annotator.browser().post("/api/v1/projects/reviews/skips", {"request": annotator.next()["request"]})
    annotator.label(NEG)
    assert NonAnswer.objects.count() == 1

    since = timezone.now() - timedelta(hours=1)
    said = rejections.preview(manager.actor, annotator.member, since)
    assert said[0].startswith("3 answers to 3 items") and "other 2 answers" in said[1]
    assert rejections.reject(manager.actor, annotator.member, since=since).answers == 3
    assert sorted(Answer.objects.values_list("item__external_id", flat=True)) == sorted(
        task["item"]["id"] for task in tasks[1:]
    )
    assert not NonAnswer.objects.exists()


def test_a_decision_made_meanwhile_outlasts_the_one_that_returns(project, manager, reviewer):
    item, scheme = project.items.first(), project.schemes.get()
    answers.decide(reviewer.actor, item, scheme, "pos")
    rejections.reject(manager.actor, reviewer.member)
    assert finals(project)[0] is None
    answers.decide(manager.actor, item, scheme, "neg")
    rejections.undo(manager.actor, reviewer.member)
    assert finals(project)[0] == "neg" and Answer.objects.count() == 2


def test_importing_again_does_not_bring_rejected_labels_back(project, manager):
    agency = member_named(project, "agency")
    given = [Imported(project.items.first().pk, agency, project.schemes.get(), "pos")]
    store(project, given, ImportReport())
    rejections.reject(manager.actor, agency)
    store(project, given, report := ImportReport())
    assert report.answers_left_out == 1 and not Answer.objects.exists()


def test_an_answer_with_two_causes_stays_out_until_both_have_ended(project, manager, annotator):
    annotator.label(POS)
    exclusion.exclude(project, Answer.objects.all(), holder="pilot")
    rejections.reject(manager.actor, annotator.member)
    exclusion.restore(project, holder="pilot")
    assert not Answer.objects.exists()
    rejections.undo(manager.actor, annotator.member)
    assert Answer.objects.count() == 6


def test_refusals_change_nothing(project, manager, annotator):
    with pytest.raises(Conflict, match="lower role"):
        rejections.reject(Actor.host(project), manager.member)
    with pytest.raises(Invalid, match="future"):
        rejections.reject(manager.actor, annotator.member, since=timezone.now() + timedelta(days=1))
    with pytest.raises(Conflict, match="not rejected"):
        rejections.undo(manager.actor, annotator.member)
    assert not project.rejections.exists()


def test_the_page_and_the_api_say_first_what_will_change(disputed, manager, annotator, colleague):
    browser, page = manager.browser(), f"/p/reviews/members/{colleague.member.pk}/reject"
    assert "6 answers to 6 items will leave" in browser.get(page).text
    assert "Enter a valid date" in browser.get(page, {"since": "soon"}).text
    assert "Work rejected" in browser.post(page, {"reason": "Too fast"}, "multipart", follow=True).text
    assert "Too fast" in browser.post(page, follow=True).text and colleague.member.rejected

    address = f"/api/v1/projects/reviews/members/{annotator.member.pk}/rejection"
    asked = browser.post(address, {}, format="json")
    assert asked.status_code == 409 and "6 answers" in asked.text and not annotator.member.rejected
    assert browser.post(f"{address}?confirm=true", {}, format="json").json()["answers"] == 6
    assert browser.delete(address).status_code == 204
    listed = browser.get("/api/v1/projects/reviews/rejections").json()["results"]
    assert sorted(each["undone_at"] is None for each in listed) == [False, True]


def test_a_gold_question_keeps_its_answer_and_loses_the_rejected_persons_grade(project, manager, annotator):
    gold.make_gold(manager.actor, [(project.items.first(), POS)])
    annotator.label(NEG)
    rejections.reject(manager.actor, annotator.member)
    [question] = grading.with_answers(manager.actor, list(grading.questions(project)))
    assert (question["asked"], len(question["decisions"])) == (0, 1)
    assert grading.scores(project, [annotator.member])[0].share_right.n == 1


@pytest.mark.django_db(transaction=True)
def test_a_restored_site_gives_no_new_answer_the_id_of_a_rejected_one(project, manager, annotator, colleague):
    annotator.label(POS)
    rejections.reject(manager.actor, annotator.member)
    connection.ops.execute_sql_flush(
        connection.ops.sequence_reset_by_name_sql(
            no_style(), [{"table": "annotation_answer", "column": "id"}]
        )
    )
    exclusion.reserve_ids()
    colleague.label(NEG)
    rejections.undo(manager.actor, annotator.member)
    assert Answer.objects.count() == 12


def test_a_project_with_rejected_work_and_withdrawn_items_can_be_deleted(disputed, manager, colleague):
    rejections.reject(manager.actor, colleague.member)
    withdrawals.withdraw(manager.actor, ["0"])
    jobs.run_now(lifecycle.delete(manager.actor, typed_slug="reviews"))
    assert not (Project.objects.exists() or ExcludedAnswer.objects.exists())


def test_the_link_that_they_joined_by_ends_and_an_open_door_is_pointed_out(project, manager):
    token = invitations.to_project(manager.actor, "annotator", uses=5).rstrip("/").rpartition("/")[2]
    invitations.accept(invitations.find(token), user := members.account("careless"))
    Enrolment(open=True).save(project)
    member = project.members.get(user=user)
    said = rejections.preview(Actor.host(project), member)
    assert rejections.LINK_ENDS in said and rejections.ANYONE_MAY_JOIN in said
    rejections.reject(manager.actor, member)
    assert not project.invitations.exists()


def test_a_decision_returns_while_the_one_that_replaced_it_is_rejected(project, manager, reviewer):
    item, scheme = project.items.first(), project.schemes.get()
    answers.decide(manager.actor, item, scheme, "neg")
    answers.decide(reviewer.actor, item, scheme, "pos")
    rejections.reject(manager.actor, reviewer.member)
    assert finals(project)[0] == "neg"
    rejections.undo(manager.actor, reviewer.member)
    assert finals(project)[0] == "pos" and Answer.objects.decisions().count() == 1


def test_restored_decisions_take_their_cases_out_of_the_queue(disputed, manager, reviewer):
    answers.decide(reviewer.actor, disputed.items.first(), disputed.schemes.get(), "pos")
    for action, waiting in ((rejections.reject, 6), (rejections.undo, 5)):
        action(manager.actor, reviewer.member)
        jobs.drain(disputed)
        assert disputed.disputes.count() == waiting


def test_a_decision_on_an_item_that_has_gone_is_refused_with_the_reason(disputed, manager, reviewer):
    item = disputed.items.first()
    withdrawals.withdraw(manager.actor, [item.external_id])
    url = reverse("review-item", args=["reviews", item.pk, disputed.schemes.get().pk])
    refused = reviewer.browser().post(url, {"value": '"pos"'}, "multipart")
    assert refused.status_code == 409 and "A manager has withdrawn this item" in refused.text
