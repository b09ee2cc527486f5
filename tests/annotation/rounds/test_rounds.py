"""Rounds: pilots, recoding, their figures, discussions, and the codebook's history."""

import json

import krippendorff
import numpy as np
import pytest

from annotation.accidents import rejections, withdrawals
from annotation.crowd import arrival
from annotation.crowd.options import Crowd
from annotation.models import Answer, Dispute, ExcludedAnswer, Exposure, PendingItem
from annotation.options import Assignment, PreAnnotation
from annotation.round_models import Comment
from projects import jobs
from projects.models import Project
from tests.cast import SENTIMENT, join, make_project

API = "/api/v1/projects/reviews/"
BOTH = ["annotator", "colleague"]
SIZE = 12


@pytest.fixture
def project(db):
    rows = [{"text": f"text {n}", "predictions": "pos", "language": "ab"[n % 2]} for n in range(SIZE)]
    return make_project(items=rows, sections=[Assignment(labels_per_item=2)])


def call(person, method, address, body=None, status=None):
    reply = getattr(person.browser(), method)(API + address, body)
    assert reply.status_code == status if status else reply.status_code < 300, reply.text
    jobs.drain(person.actor.project)
    return reply.json() if reply.get("Content-Type") == "application/json" else reply


def says(wrong_on=()):
    def answer(task):
        number = int(task["item"]["id"])
        return {"sentiment": ["pos", "neg"][(number % 2) ^ (number in wrong_on)]}

    return answer


def run_round(manager, annotator, colleague, wrong_on=(0, 1, 2), **plan):
    number = call(manager, "post", "rounds", {"people": BOTH, **plan})["round"]["number"]
    annotator.label(says())
    colleague.label(says(wrong_on))
    return call(manager, "get", f"rounds/{number}")


def exported(manager, **options):
    job = call(manager, "post", "exports", options)
    lines = call(manager, "get", f"exports/{job['id']}/file?confirm=true").getvalue().splitlines()
    return list(map(json.loads, lines))


def edit(manager, *changes, **more):
    call(manager, "post", "schemes/sentiment/labels", {"changes": list(changes), **more})


def test_a_pilot_has_its_own_figures_and_leaves_no_trace_in_the_labels(
    project, manager, annotator, colleague
):
    PreAnnotation(enabled=True).save(project)
    found = run_round(manager, annotator, colleague)
    table = [[n % 2 for n in range(SIZE)], [(n % 2) ^ (n < 3) for n in range(SIZE)]]
    figures = found["schemes"]["sentiment"]
    assert figures["alpha"]["value"] == pytest.approx(
        krippendorff.alpha(np.array(table), level_of_measurement="nominal")
    )
    assert (figures["raw_agreement"]["value"], figures["alpha"]["n"], figures["not_blind"]) == (0.75, SIZE, 0)
    assert [each["done"] for each in found["progress"]] == [SIZE, SIZE]
    assert "finished round 1" in str(call(annotator, "get", "no-work"))
    assert not (Answer.objects.exists() or Dispute.objects.exists() or Exposure.objects.exists())
    assert call(manager, "get", "progress")["labels"] == 0
    assert exported(manager, per="answer", history=True) == []

    call(manager, "post", "rounds/1/end")
    PreAnnotation().save(project)
    assert len(annotator.label(says())) == SIZE
    assert Answer.objects.evidence().count() == SIZE


def test_a_pilots_page_can_be_revised_and_skipped_and_does_not_touch_a_real_answer(manager, annotator):
    [real] = annotator.label({"sentiment": "pos"}, 1)
    annotator.answer(annotator.next(), {"sentiment": "pos"})
    call(manager, "post", "subsets", {"name": "two", "where": ["text:at_most:text 1"]})
    call(manager, "post", "rounds", {"people": ["annotator"], "subset": "two"})
    task = annotator.answer(annotator.next(), {"sentiment": "pos"})["next"]  # that one was on the screen
    assert task["item"]["id"] in "01" and task["values"] == task["earlier_values"] == {}
    other = annotator.answer(task, {"sentiment": "pos"})["next"]
    annotator.answer(task, {"sentiment": "neg"}, revise=True)
    assert call(annotator, "get", f"requests/{task['request']}")["values"] == {"sentiment": "neg"}
    assert call(annotator, "post", "skips", {"request": other["request"]})["next"] is None
    assert call(annotator, "get", f"requests/{real['request']}")["values"] == {"sentiment": "pos"}
    assert (Answer.objects.evidence().count(), ExcludedAnswer.objects.filter(current=True).count()) == (3, 1)


def test_rounds_are_compared_and_a_repeat_after_the_discussion_is_not_blind(manager, annotator, colleague):
    first = run_round(manager, annotator, colleague, wrong_on=range(5))["schemes"]["sentiment"]
    assert {each["item"] for each in call(colleague, "get", "rounds/1/disputed")["results"]} == set("01234")
    edit(manager, {"action": "describe", "name": "pos", "tooltip": "Any praise."})
    second = run_round(manager, annotator, colleague, wrong_on=(), again=1)
    assert second["codebook"] == {"sentiment": 2} and second["schemes"]["sentiment"]["not_blind"] == SIZE
    change = call(manager, "get", "rounds/2/comparison?before=1")["schemes"]["sentiment"]
    assert change["alpha"]["value"] == pytest.approx(1 - first["alpha"]["value"])
    assert change["alpha"]["lo"] < change["alpha"]["value"] < change["alpha"]["hi"]
    assert change["shared_items"] == SIZE and "had seen other answers" in change["notes"][0]
    assert call(manager, "get", "rounds/1")["schemes"]["sentiment"] == first
    call(manager, "post", "rounds", {"people": BOTH}, 409)  # no new item is left
    assert call(manager, "get", "rounds/2")["round"]["ended_at"] is None


def test_the_items_of_a_split_label_go_back_to_those_who_labelled_them(
    project, manager, annotator, colleague
):
    Assignment(labels_per_item=1).save(project)
    annotator.label(says(), 5)
    colleague.label(says())
    annotator.label(says())
    parts = [{"action": "add", "name": name} for name in ("angry", "sad")]
    edit(manager, *parts, {"action": "retire", "name": "neg"})
    call(manager, "post", "rounds", {"people": BOTH, "label": "neg", "own_items": True, "pilot": False})
    assert sorted(task["item"]["id"] for task in annotator.label({"sentiment": "sad"})) == ["1", "3", "5"]
    assert len(colleague.label({"sentiment": "angry"})) == 3
    assert [row["labels"]["sentiment"] for row in exported(manager)] == ["pos", "sad"] * 3 + [
        "pos",
        "angry",
    ] * 3
    assert Answer.objects.evidence().count() == 6


def test_a_recode_replaces_the_answer_and_only_a_blind_one_the_evidence(
    project, manager, annotator, colleague
):
    run_round(manager, annotator, colleague, pilot=False)
    assert not PendingItem.objects.exists() and Dispute.objects.count() == 3
    call(colleague, "get", "rounds/1/items/0")
    second = run_round(manager, annotator, colleague, wrong_on=(), again=1, pilot=False)
    assert (second["schemes"]["sentiment"]["answers"], Answer.objects.labels().count()) == (24, 24)
    assert not Dispute.objects.exists()
    own = Answer.objects.filter(member=colleague.member)
    evidence = {each.item.position: each.value for each in own.evidence()}
    assert (evidence[0], evidence[2], own.get(item__position=0, current=True).visibility) == (
        "neg",
        "pos",
        "shown",
    )
    assert call(manager, "get", "rounds/1")["schemes"]["sentiment"]["raw_agreement"]["value"] == 0.75
    call(manager, "post", "rounds/2/end")
    assert "replaced earlier" in str(call(manager, "patch", "rounds/2", {"pilot": True}, 409))


def test_a_repeat_that_a_models_answer_prompted_is_no_evidence(project, manager, annotator):
    annotator.label({"sentiment": "neg"})
    PreAnnotation(enabled=True).save(project)
    call(manager, "post", "subsets", {"name": "differing", "label": "neg", "where": ["predictions:is:pos"]})
    call(manager, "post", "rounds", {"people": ["annotator"], "subset": "differing", "pilot": False})
    assert len(annotator.label({"sentiment": "pos"})) == SIZE
    assert {each.value for each in Answer.objects.evidence()} == {"neg"}


def test_a_round_whose_size_tells_a_hidden_value_exposes_its_starter(manager, annotator):
    call(manager, "post", "subsets", {"name": "one", "where": ["text:is:text 3", "predictions:is:pos"]})
    call(manager, "post", "rounds", {"people": ["annotator"], "subset": "one", "size": 1})
    assert [(each.member, each.item.position) for each in Exposure.objects.all()] == [(manager.member, 3)]


def test_a_pilot_can_count_after_all_and_be_left_out_again(manager, annotator, colleague):
    before = run_round(manager, annotator, colleague)["schemes"]
    call(manager, "patch", "rounds/1", {"pilot": False}, 409)
    call(manager, "post", "rounds/1/end")
    assert call(manager, "patch", "rounds/1", {"pilot": False})["schemes"] == before
    assert (Answer.objects.evidence().count(), Dispute.objects.count(), annotator.next()) == (24, 3, None)
    assert call(manager, "get", "progress")["labels"] == 24
    assert call(manager, "patch", "rounds/1", {"pilot": True})["schemes"] == before
    assert (Answer.objects.count(), Dispute.objects.count(), annotator.next()["answered"]) == (0, 0, 0)


def test_discussion_waits_for_ones_own_answers_and_is_recorded(
    project, manager, annotator, colleague, reviewer
):
    call(manager, "post", "rounds", {"people": [*BOTH, "manager"]})
    annotator.label(says())
    colleague.label(says([0]))
    call(annotator, "get", "rounds/1/items/0", status=404)  # the manager has yet to answer it
    call(manager, "get", "rounds/1/disputed", status=409)
    assert call(manager, "get", "rounds/1")["schemes"] == {} and not Exposure.objects.exists()
    manager.label(says())
    call(join(project, "another"), "get", "rounds/1/items/0", status=404)
    thread = call(annotator, "post", "rounds/1/items/0", {"text": "<b>It is irony</b>"})
    assert [(each["name"], each["value"]) for each in thread["answers"]["sentiment"]] == [
        ("You", "pos"),
        ("manager", "pos"),
        ("colleague", "neg"),
    ]
    assert list(Exposure.objects.values_list("member__name", "item__position")) == [("annotator", 0)]
    assert "&lt;b&gt;It is irony" in reviewer.browser().get("/p/reviews/annotate/rounds/1/0").text
    assert call(colleague, "get", "rounds/1/disputed")["results"] == [{"item": "0", "comments": 1}]
    assert Exposure.objects.filter(member=colleague.member).count() == SIZE
    call(manager, "put", "review/options", {"hide_names": True})
    assert "annotator" not in str(call(colleague, "get", "rounds/1/items/0"))


def test_annotators_see_no_answers_in_a_round_without_discussion(manager, annotator, colleague):
    run_round(manager, annotator, colleague, discussed=False)
    call(annotator, "get", "rounds/1/disputed", status=404)
    call(annotator, "get", "rounds/1/items/0", status=404)


def test_a_change_of_meaning_stops_the_round_and_ending_it_early_asks_first(
    project, manager, annotator, colleague
):
    call(manager, "post", "rounds", {"people": BOTH})
    held = colleague.next()
    annotator.label(says(), 2)
    assert "still waits for 22 labels" in str(call(manager, "post", "rounds/1/end", status=409))
    edit(manager, {"action": "describe", "name": "pos", "tooltip": "Only strong praise."})
    assert len(annotator.label(says())) == 1 and "has changed" in str(call(annotator, "get", "no-work"))
    assert call(manager, "post", "rounds/1/end")["schemes"]["sentiment"]["answers"] == 2
    call(colleague, "post", "answers", {"request": held["request"], "values": {"sentiment": "pos"}}, 409)
    assert not project.requests.filter(status="open").exists() and colleague.next()["item"]["id"] == "0"


def test_people_who_leave_or_are_rejected_hold_nothing_up(project, manager, annotator, colleague):
    leaver = join(project, "leaver")
    call(manager, "post", "rounds", {"people": [*BOTH, "leaver"]})
    leaver.next()
    call(manager, "delete", f"members/{leaver.member.pk}")
    annotator.label(says())
    colleague.label(says([0]))
    assert not project.requests.filter(status="open").exists()
    assert call(annotator, "get", "rounds/1/disputed")["count"] == 1
    rejections.reject(manager.actor, colleague.member)
    assert call(manager, "get", "rounds/1")["schemes"]["sentiment"]["alpha"]["n"] == 0


def test_a_round_takes_no_crowd_worker_and_waits_for_nobody_who_declines(
    project, manager, annotator, colleague
):
    Crowd(open=True).save(project)
    worker = arrival.enter(project, arrival.Visitor("w1", {}, signed=False)).username
    assert worker not in manager.browser().get("/p/reviews/agreement/rounds/new").text
    call(manager, "post", "rounds", {"people": [worker]}, 400)
    call(manager, "post", "rounds", {"people": BOTH, "size": 2})
    annotator.label(says())
    colleague.next()
    call(manager, "patch", "settings", {"consent": {"text": "May we?"}})
    call(colleague, "post", "step", {"version": call(colleague, "get", "step")["version"], "agree": False})
    assert not project.requests.filter(status="open").exists()
    call(manager, "post", "rounds/1/end")


def test_a_round_follows_the_routing_column_and_ignores_a_pause(manager, annotator, colleague):
    call(manager, "patch", "settings", {"assignment": {"route_column": "language"}})
    call(manager, "patch", f"members/{annotator.member.pk}", {"attributes": {"language": "a"}})
    call(
        manager,
        "patch",
        f"subsets/{call(manager, 'post', 'subsets', {'name': 'all'})['id']}",
        {"paused": True},
    )
    assert call(manager, "post", "rounds", {"people": BOTH})["round"]["size"] == SIZE // 2
    assert {int(task["item"]["id"]) % 2 for task in annotator.label(says())} == {0} and not colleague.next()


def test_spans_and_a_second_scheme_have_their_own_figures(db):
    project = make_project(schemes=[SENTIMENT, {"name": "names", "type": "span", "labels": ["thing"]}])
    manager, *people = [
        join(project, *each) for each in (("manager", "manager"), ("annotator",), ("colleague",))
    ]
    call(manager, "post", "rounds", {"people": BOTH, "scheme": "names"})
    span = {"start": 0, "end": 4, "label": "thing"}
    assert people[0].label({"names": [span]})[0]["schemes"] == ["names"]
    people[1].label({"names": [span, span | {"start": 5, "end": 6}]})
    [(name, figures)] = call(manager, "get", "rounds/1")["schemes"].items()
    assert (name, figures["alpha"], figures["raw_agreement"]["value"]) == (
        "names",
        None,
        pytest.approx(2 / 3),
    )
    assert "<mark" in people[0].browser().get("/p/reviews/annotate/rounds/1/0").text


def test_the_history_shows_each_edit_and_the_appendix_names_nobody(manager, annotator, colleague):
    run_round(manager, annotator, colleague)
    edit(manager, {"action": "describe", "name": "pos", "tooltip": "Praise | <b>thanks</b>"})
    edit(manager, {"action": "rename", "name": "neg", "to": "critical"})
    versions = call(annotator, "get", "codebook/versions?scheme=sentiment")["results"]
    assert [(each["diff"], each["rounds"]) for each in versions[1:]] == [
        (["- Label pos", "+ Label pos: Praise | <b>thanks</b>"], []),
        (["- Label neg", "+ Label critical"], []),
    ]
    assert (
        '<ins dir="auto">Label critical</ins>' in annotator.browser().get("/p/reviews/annotate/codebook").text
    )
    text = call(manager, "get", "codebook/appendix").text
    assert (
        r"| pos | Praise \| \<b\>thanks\</b\> |" in text
        and "| 1 (pilot) (open) | 1 | 12: New items | 2 | 0.5" in text
    )
    assert "The meaning changed" in text and "The meaning was kept" in text
    assert not any(name in text for name in ("manager", *BOTH))


@pytest.mark.django_db(transaction=True)
def test_erasing_an_item_takes_its_discussion_and_the_search_that_found_it(
    project, manager, annotator, colleague
):
    run_round(manager, annotator, colleague)
    call(annotator, "post", "rounds/1/items/0", {"text": "It names somebody."})
    call(manager, "post", "subsets", {"name": "all", "q": "text"})
    found = call(manager, "post", "subsets", {"name": "found", "q": "text 0"})
    call(manager, "patch", f"subsets/{found['id']}", {"paused": True})
    page = annotator.member.requests.get(item__position=0).pk
    call(manager, "post", "erasures?confirm=true", {"items": ["0"]})
    assert not Comment.objects.exists() and list(
        project.listings.values_list("search__words", flat=True)
    ) == ["text"]
    assert [each["size"] for each in call(manager, "get", "subsets")["results"]] == [SIZE - 1]
    assert call(manager, "get", "rounds/1")["schemes"]["sentiment"]["alpha"]["n"] == SIZE - 1
    call(annotator, "post", "answers", {"request": page, "values": {"sentiment": "neg"}, "revise": True}, 409)

    assert manager.browser().delete("/api/v1/projects/reviews?confirm=reviews").status_code < 300
    jobs.run_now(project.jobs.get(kind="delete_project"))
    assert not Project.objects.exists()


def test_making_a_pilot_of_answers_that_an_estimate_rests_on_asks_first_and_withdraws_it(db):
    rows = [{"text": f"text {n}", "guess": ["pos", "neg"][n % 2]} for n in range(40)]
    project = make_project(items=rows, sections=[Assignment(order="engine")])
    manager, annotator = join(project, "manager", "manager"), join(project, "annotator")
    call(manager, "post", "rounds", {"people": ["annotator"], "pilot": False})
    annotator.label(says())
    call(manager, "post", "rounds/1/end")
    call(
        manager,
        "post",
        "labellers",
        {"name": "model", "kind": "static", "settings": {"field": "guess"}, "schemes": ["sentiment"]},
    )
    terms = {"name": "share", "schema": "sentiment", "kind": "ppi", "options": {"items": 30}}
    call(manager, "post", "contracts", terms)

    def status():
        return call(manager, "get", "engine/status")["schemes"]["sentiment"]["contracts"]["share"]["status"]

    assert status() == "met"
    assert "The contract" in str(call(manager, "patch", "rounds/1", {"pilot": True}, 409))
    call(manager, "patch", "rounds/1?confirm=true", {"pilot": True})
    assert status() != "met"


def test_the_appendix_counts_only_the_people_and_items_that_its_figures_rest_on(
    manager, annotator, colleague
):
    run_round(manager, annotator, colleague)
    rejections.reject(manager.actor, colleague.member)
    withdrawals.withdraw(manager.actor, ["3"])
    text = call(manager, "get", "codebook/appendix").text
    assert "| 12: New items | 1 |" in text
    assert "the rejected work of 1 person" in text and "leaves out 1 withdrawn item" in text


def test_an_answer_that_comes_after_its_round_is_told_that_the_round_has_ended(manager, annotator, colleague):
    call(manager, "post", "rounds", {"people": BOTH})
    task = annotator.next()
    call(manager, "post", "rounds/1/end?confirm=true")
    sent = {"request": task["request"], "values": {"sentiment": "pos"}}
    assert "a round that has ended" in call(annotator, "post", "answers", sent, 409)["error"]["message"]
