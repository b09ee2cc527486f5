"""Each edit of a scheme's wording is stored as a version, and its editor says whether the meaning changed."""

import io
import json
from importlib import import_module

import pytest
from django.urls import reverse

from annotation import answers
from annotation.agreement.reports import AgreementReport
from annotation.codebook import labels, schemes, versions
from annotation.codebook.versions import wording_of
from annotation.export.card import dataset_card
from annotation.export.formats import Export
from annotation.models import Answer, Dispute
from judging import labellers
from judging.actions import train
from judging.models import Prediction
from judging.runs import jobs as runs_jobs
from projects import jobs
from projects.access import Actor
from projects.accounts import keys
from projects.edits import CONSEQUENCES
from projects.errors import Conflict
from projects.models import Scheme
from tests.cast import edit_scheme, join, make_project, with_key
from tests.forms import submit, text

pytestmark = pytest.mark.django_db

API = "/api/v1/projects/reviews"
THREE = {"name": "sentiment", "type": "radio", "labels": ["pos", "neg", "other"]}


@pytest.fixture
def project(db):
    return make_project(items=[{"text": f"text {n}", "judge": "neg"} for n in range(3)], schemes=[THREE])


@pytest.fixture
def judged(project, annotator):
    """The version of a labeller that has answered every item, as the annotator has."""
    annotator.label({"sentiment": "pos"})
    labeller = labellers.define(project, "judge", "static", settings={"field": "judge"})
    runs_jobs.start(version := labellers.current_version(labeller, project.schemes.get()))
    jobs.drain(project)
    return version


def standing(version):
    """How many answers are evidence, and whether the labeller's version is still the current one."""
    now = labellers.current_version(version.labeller, Scheme.objects.get())
    return Answer.objects.evidence().count(), now == version


def change(client, changes, **more):
    return client.post(f"{API}/schemes/sentiment/labels", {"changes": changes, **more}, format="json")


EDITS = {
    "tooltip": lambda client, **more: change(
        client, [{"action": "describe", "name": "pos", "tooltip": "Glad"}], **more
    ),
    "shown name": lambda client, **more: change(
        client, [{"action": "describe", "name": "pos", "display": "Bad"}], **more
    ),
    "question": lambda client, **more: client.patch(
        f"{API}/schemes/sentiment", {"description": "Is it?", **more}, format="json"
    ),
    "instructions": lambda client, **more: client.patch(
        API, {"instructions": "Swap them.", **more}, format="json"
    ),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    ("said", "left"),
    [({}, (0, False)), ({"meaning_changed": True}, (0, False)), ({"meaning_changed": False}, (3, True))],
)
def test_an_edit_has_changed_the_meaning_unless_it_says_otherwise(judged, manager, edit, said, left):
    assert EDITS[edit](manager.browser(), **said).status_code == 200
    assert standing(judged) == left
    assert Scheme.objects.get().codebook_version == 2


def test_names_colours_and_keys_are_harmless_and_order_matters_only_to_a_model(judged, manager):
    client = manager.browser()
    change(client, [{"action": "describe", "name": "pos", "color": "teal", "key": "p"}])
    assert Scheme.objects.get().codebook_version == 1
    change(client, [{"action": "rename", "name": "pos", "to": "positive"}])
    assert standing(judged) == (3, True)
    change(client, [{"action": "describe", "name": "neg", "place": 1}])
    assert standing(judged) == (3, False)
    change(client, [{"action": "describe", "name": "neg", "place": 2}])
    assert standing(judged) == (3, True)
    change(client, [{"action": "rename", "name": "neg", "to": "sarcastic"}], meaning_changed=True)
    assert standing(judged) == (0, False)
    change(client, [{"action": "rename", "name": "sarcastic", "to": "neg"}], meaning_changed=True)
    assert standing(judged) == (3, True)


def test_reordering_a_scale_changes_its_meaning():
    scheme = make_project(schemes=[THREE | {"type": "likert"}]).schemes.get()
    before = scheme.meaning
    assert edit_scheme(scheme, labels=scheme.labels[::-1]).meaning != before


def test_a_merge_keeps_the_answers_and_not_the_models_version(judged, manager):
    client = manager.browser()
    change(client, [{"action": "merge", "name": "pos", "to": "other"}])
    assert standing(judged) == (3, False)
    change(client, [{"action": "restore", "name": "pos"}])
    assert standing(judged) == (3, True)
    change(client, [{"action": "merge", "name": "pos", "to": "other"}], meaning_changed=True)
    assert standing(judged) == (0, False)


@pytest.mark.parametrize("said", [None, True, False])
def test_undoing_an_edit_brings_its_meaning_back_and_it_can_then_be_made_harmlessly(judged, project, said):
    actor, scheme = Actor.host(project), project.schemes.get()
    schemes.change(actor, scheme, description="Which is it?!")
    schemes.change(actor, scheme, description="Which is it?", meaning_changed=said)
    assert standing(judged) == (3, True)
    scheme = schemes.change(actor, scheme, description="Which is it?!", meaning_changed=False)
    assert standing(judged) == (3, True)
    told = versions.history(scheme, scheme.meaning)
    assert [
        (each["number"], each["harmless"], each["wording"]["description"], each["by"]) for each in told[1:]
    ] == [
        (3, False, "Which is it?", "command line"),
        (4, True, "Which is it?!", "command line"),
    ]


def form_of(project, name):
    scheme = project.schemes.get().pk
    return {
        "scheme": (
            f"/admin/projects/scheme/{scheme}/change/",
            {"description": "Is it?"},
            {"horizontal": "on"},
        ),
        "label": (f"/admin/projects/scheme/{scheme}/labels/1/", {"tooltip": "Glad"}, {"name": "positive"}),
        "project": (
            f"/admin/projects/project/{project.pk}/change/",
            {"instructions": "Swap them."},
            {"name": "Other"},
        ),
    }[name]


@pytest.mark.parametrize("name", ["scheme", "label", "project"])
@pytest.mark.parametrize(("choice", "left"), [("no", (3, True)), ("yes", (0, False))])
def test_a_form_says_what_is_at_stake_and_needs_an_answer_where_it_matters(
    judged, manager, name, choice, left
):
    client, (url, edit, harmless) = manager.browser(), form_of(manager.actor.project, name)
    CONSEQUENCES.append(lambda scheme: ["A certificate will go stale."])
    try:
        page = text(client.get(url))
    finally:
        CONSEQUENCES.pop()
    assert all(
        words in page for words in ("3 answers will", "3 model answers will", "A certificate will go stale.")
    )
    assert submit(client, url, harmless).status_code == 302
    before = Scheme.objects.get().codebook_version
    refused = text(submit(client, url, edit))
    assert "Say whether this edit changes the meaning" in refused and next(iter(edit.values())) in refused
    assert Scheme.objects.get().codebook_version == before
    assert submit(client, url, edit, meaning_changed=choice).status_code == 302
    assert standing(judged) == left


@pytest.mark.parametrize("name", ["scheme", "label", "project"])
def test_a_form_asks_nothing_while_nothing_is_at_stake(project, manager, name):
    client, (url, edit, _) = manager.browser(), form_of(project, name)
    assert "meaning_changed" not in text(client.get(url))
    assert submit(client, url, edit).status_code == 302


def test_agreement_uses_only_the_present_meaning(project, manager):
    for name in ("first", "second"):
        join(project, name).label(lambda task: {"sentiment": "pos" if task["item"]["id"] == "0" else "neg"})

    def alpha():
        AgreementReport(project.schemes.get()).up_to_date()
        return manager.browser().get(f"{API}/agreement").json()["schemes"]["sentiment"]["unaided"]

    before = alpha()
    assert before["alpha"]["value"] == 1
    edit_scheme(project.schemes.get(), description="Is it?")
    assert alpha() != before
    edit_scheme(project.schemes.get(), description="Which is it?")
    assert alpha() == before


def test_training_uses_only_the_present_meaning():
    project = make_project(items=40)
    join(project, "first").label(lambda task: {"sentiment": "pos" if int(task["item"]["id"]) % 2 else "neg"})
    labeller = labellers.define(project, "learner", "trained", settings={"min_labels": 20})
    scheme = edit_scheme(project.schemes.get(), False, description="Which is it?!")
    assert len(train(labeller, scheme).examples) == 40
    assert train(labeller, edit_scheme(scheme, description="Is it a question?")).examples == []


def exported(project, per):
    Export(per=per).write(Actor.host(project).project, file := io.BytesIO())
    return [json.loads(line) for line in file.getvalue().splitlines()]


def test_exports_and_the_card_tell_which_wording_each_answer_was_given_under(
    project, manager, annotator, colleague
):
    annotator.label({"sentiment": "pos"}, limit=2)
    answers.decide(manager.actor, project.items.get(position=0), project.schemes.get(), "other")
    manager.browser().patch(API, {"instructions": "Swap the labels."}, format="json")
    colleague.label({"sentiment": "neg"}, limit=1)
    project.refresh_from_db()

    rows = [row for row in exported(project, "answer") if row["purpose"] != "review"]
    assert [
        (row["annotator"], row["codebook_version"], row["earlier_meaning"], row["evidence"]) for row in rows
    ] == [
        ("annotator", 1, True, False),
        ("colleague", 2, False, True),
        ("annotator", 1, True, False),
    ]
    first, second, _ = exported(project, "item")
    assert (first["labels"], first["origin"]) == ({"sentiment": "neg"}, {"sentiment": "single"})
    assert second["answers"]["sentiment"][0]["earlier_meaning"] and not Dispute.objects.exists()
    listed = with_key(keys.create(Actor.host(project), "test", member=None)[1]).get(
        f"{API}/answers/all?evidence=true"
    )
    assert [each["annotator"] for each in listed.json()["results"]] == ["colleague"]
    assert "under the question’s present meaning" in text(manager.browser().get("/p/reviews/agreement"))
    card = dataset_card(project)
    assert (
        "version 1, with an earlier meaning: 2 answers and 1 decision" in card
        and "The instructions at that time: none" in card
    )
    assert "version 2, with the present meaning: 1 answer" in card
    assert "1 item has a label that answers an earlier meaning" in card

    join(project, "third").label({"sentiment": "pos"}, limit=1)
    assert Dispute.objects.get().item.position == 0


def test_answers_from_an_earlier_meaning_are_listed_and_marked_beside_a_new_decision(
    project, manager, annotator
):
    annotator.label({"sentiment": "pos"}, limit=1)
    manager.browser().patch(API, {"instructions": "Swap the labels."}, format="json")
    item, scheme = project.items.get(position=0), project.schemes.get()
    case = manager.browser().get(reverse("review-item", args=[project.slug, item.pk, scheme.pk]))
    assert "Earlier meaning" in text(case) and case.context["page"]["start"] is None

    answers.decide(manager.actor, item, scheme, "neg")
    row = exported(project, "item")[0]
    assert (row["labels"], row["origin"]) == ({"sentiment": "neg"}, {"sentiment": "review"})
    assert [(each["value"], each["earlier_meaning"]) for each in row["answers"]["sentiment"]] == [
        ("pos", True)
    ]
    assert "1 annotator gave 1 answer" in dataset_card(project)
    assert "Earlier meaning" in text(manager.browser().get(reverse("item", args=[project.slug, 0])))


def test_a_decision_from_an_earlier_meaning_is_not_said_to_stand_over_new_answers(
    project, manager, annotator
):
    item, scheme = project.items.get(position=0), project.schemes.get()
    answers.decide(manager.actor, item, scheme, "neg")
    manager.browser().patch(API, {"instructions": "Swap the labels."}, format="json")
    address = reverse("review-item", args=[project.slug, item.pk, scheme.pk])
    assert "Stands" in text(manager.browser().get(address))
    manager.browser().post(reverse("item-ask", args=[project.slug, 0]))
    annotator.label({"sentiment": "pos"}, limit=1)
    assert exported(project, "item")[0]["labels"] == {"sentiment": "pos"}
    assert "Stands" not in text(manager.browser().get(address))


def test_a_label_that_nobody_picked_can_be_deleted_and_its_id_is_never_another_labels(judged, project):
    actor, scheme = Actor.host(project), project.schemes.get()
    judged.predictions.update(probabilities={"1": 0.2, "2": 0.7, "3": 0.1})
    for name, holder in (("pos", "people’s answers"), ("neg", "a model’s answers")):
        with pytest.raises(Conflict, match=f"'{name}' is in {holder}"):
            labels.remove(actor, scheme, name)
    labels.remove(actor, scheme, "other")
    assert Prediction.objects.first().distribution == {"pos": 0.2, "neg": 0.7}
    labels.add(actor, scheme, [{"name": "mixed"}])
    assert project.schemes.get().labels[-1] == {"id": 4, "name": "mixed"}
    labels.remove(actor, scheme, "mixed")
    labels.add(actor, scheme, [{"name": "other"}])
    assert standing(judged) == (3, True)


def test_many_renames_are_one_edit_and_too_many_labels_are_refused_unread(manager):
    client, names = manager.browser(), [f"label {number}" for number in range(300)]
    client.post(f"{API}/schemes", {"name": "many", "type": "select", "labels": names}, format="json")
    renames = [{"action": "rename", "name": name, "to": name.upper()} for name in names[:100]]
    assert client.post(f"{API}/schemes/many/labels", {"changes": renames}, format="json").status_code == 200
    assert Scheme.objects.get(name="many").codebook_version == 2
    refused = client.post(
        f"{API}/schemes", {"name": "more", "type": "select", "labels": [0] * 5001}, format="json"
    )
    assert "no more than 5000" in refused.text and len(refused.text) < 1000


@pytest.mark.parametrize(
    ("fields", "pinned"),
    [
        (
            {
                "type": "radio",
                "labels": [
                    {"id": 2, "name": "b", "tooltip": "é"},
                    {"id": 1, "name": "a", "retired": True},
                    {"id": 3, "name": "c", "merged_into": 2},
                ],
            },
            "a071ddddd289d9ec",
        ),
        ({"type": "likert", "options": {"size": 3, "min_label": "low"}}, "0f8dcc259f9d4d66"),
        ({"type": "slider", "options": {"min_value": 0.0, "max_value": 10.0}}, "412270b8b5eb6162"),
        ({"type": "number"}, "bebc1d4df1bc5ef1"),
        (
            {"type": "span", "labels": [{"id": 1, "name": "a"}], "options": {"target_field": "body"}},
            "820ca81abc95bd40",
        ),
        ({"type": "multiselect", "labels": [{"id": 1, "name": "a"}]}, "a811f4d58a52d1c1"),
        (
            {
                "type": "text",
                "options": {"display_logic": {"show_when": [{"schema": "a", "operator": "empty"}]}},
            },
            "45d3e7fbef98989a",
        ),
    ],
)
def test_an_upgraded_scheme_keeps_the_hash_that_the_first_release_pinned(fields, pinned):
    """The hashes are those of `judging.labellers.meaning_of` in release 0.1.0."""
    upgrade = import_module("annotation.migrations.0003_first_codebook_versions")
    scheme = Scheme(name="scheme", description=" Which? ", **fields)
    wording = upgrade.wording_of(vars(scheme), "Read it.")
    assert wording == wording_of(scheme.question, "Read it.")
    assert upgrade.pinned_hash(wording) == pinned
