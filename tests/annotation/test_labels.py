"""Each variant of an item's label, and that those who read one agree on it."""

import random

import pytest

from annotation import answers, labels
from annotation.agreement import reports
from annotation.export import rows
from annotation.export.walk import label_reader, walk
from annotation.models import Answer
from certification.bundle.writing import label_rows
from certification.cohorts.people import Labels
from judging import labellers
from judging.actions import train
from tests.cast import edit_scheme, join, make_project

pytestmark = pytest.mark.django_db


def decide(project, value, position=0):
    reviewer = join(project, "reviewer", "reviewer")
    answers.decide(reviewer.actor, project.items.get(position=position), project.schemes.get(), value)


def reword(project, description):
    return edit_scheme(project.schemes.get(), description=description)


def test_a_decision_is_delivered_and_taught_and_never_measured_against():
    project = make_project(items=1)
    join(project, "first").label({"sentiment": "pos"})
    decide(project, "neg")
    question, votes = project.schemes.get().question, list(Answer.objects.all())
    assert labels.final(question, votes)[:2] == ("neg", "review")
    assert (labels.to_teach(question, votes), labels.blind(question, votes)) == ("neg", "pos")


def test_an_answer_given_with_the_models_in_view_is_only_delivered():
    question = make_project(items=1).schemes.get().question
    shown = [
        labels.VoteRow(question, question.store("pos"), "verify", current=True, evidence=False, present=True)
    ]
    assert labels.final(question, shown).value == "pos"
    assert (labels.to_teach(question, shown), labels.blind(question, shown)) == (None, None)


def test_the_export_and_the_engines_counts_agree_through_changes_of_meaning():
    rng, project = random.Random(0), make_project(items=12)
    for turn, description in enumerate(["Which is it?", "Is it?", "Which is it?"]):
        reword(project, description)
        for name in ("first", "second"):
            person = join(project, f"{name}{turn}")
            person.label(lambda _: {"sentiment": rng.choice(["pos", "neg"])}, limit=10 - 4 * turn)
        decide(project, "neg", rng.randrange(12))
        scheme = project.schemes.get()
        exported = [label_reader(project)(item)["sentiment"] for item in walk(project)]
        ids = project.items.order_by("position").values_list("pk", flat=True)
        assert [label[:2] for _, label in labels.finals(scheme, ids)] == [label[:2] for label in exported]
        counts = Labels.of(scheme, 0, 12)
        assert counts.labelled.tolist() == [label.value is not None for label in exported]
        assert counts.decided.tolist() == [label.origin == "review" for label in exported]
        assert counts.tied.tolist() == [label.origin == "tie" for label in exported]
        assert counts.tied.any() and counts.decided.any()


def test_an_export_marks_the_labels_and_decisions_that_answer_an_earlier_meaning():
    project = make_project(items=4)
    join(project, "first").label({"sentiment": "pos"}, limit=3)
    decide(project, "neg", 1)
    assert "earlier_meaning" not in next(rows.item_rows(project, walk(project)))
    assert "sentiment.earlier_meaning" not in rows.flat_items(project, [])[0]
    reword(project, "Is it?")
    decide(project, "neg", 2)
    columns, table = rows.flat_items(project, rows.item_rows(project, walk(project)))
    assert columns["sentiment.earlier_meaning"] == "flag"
    assert [(row["sentiment.origin"], row["sentiment.earlier_meaning"]) for row in table] == [
        ("single", True),
        ("review", True),
        ("review", False),
        (None, False),
    ]


def test_a_decision_that_a_new_meaning_has_replaced_is_not_shown_as_settling_a_dispute():
    project = make_project(items=1)
    decide(project, "neg")
    scheme = reword(project, "Is it?")
    for name, value in (("first", "pos"), ("second", "neg")):
        join(project, name).label({"sentiment": value})
    manager, disputes = (
        join(project, "manager", "manager"),
        [{"item": project.items.get().pk, "disagreement": 1}],
    )
    assert reports.reveal_disputes(manager.actor, scheme, "unaided", disputes)[0].decision is None
    decide(project, "pos")
    assert reports.reveal_disputes(manager.actor, scheme, "unaided", disputes)[0].decision == "pos"


def test_a_bundle_names_the_wording_of_the_answers_that_count():
    project = make_project(items=1)
    join(project, "first").label({"sentiment": "pos"})
    reword(project, "Is it?")
    join(project, "second").label({"sentiment": "neg"})
    (row,) = label_rows(project, {reword(project, "Which is it?"): []}, list(walk(project)))
    assert (row["label"], row["codebook_version"]) == ("pos", 1)


def test_a_classifier_learns_an_items_whole_consensus_however_old_its_first_answers():
    project = make_project(items=60)
    for name in ("first", "second", "careless"):
        order = ["neg", "pos"] if name == "careless" else ["pos", "neg"]
        join(project, name).label(lambda task, order=order: {"sentiment": order[int(task["item"]["id"]) % 2]})
    labeller = labellers.define(project, "learner", "trained", settings={"min_labels": 10, "max_labels": 10})
    scheme, positions = project.schemes.get(), dict(project.items.values_list("pk", "position"))
    examples = train(labeller, scheme).examples
    assert len(examples) == 10
    for each in examples:
        assert each == labellers.example(scheme, each["item"], ["pos", "neg"][positions[each["item"]] % 2])
