from datetime import timedelta

import pytest
from django.utils import timezone

from annotation import gate, labelling
from annotation.codebook import labels, schemes
from annotation.models import Answer, Request
from annotation.options import Assignment
from annotation.reports import ProgressReport
from projects import jobs
from tests.cast import add_items, edit_scheme, join, make_project
from tests.forms import text

pytestmark = pytest.mark.django_db
PAGE, API = "/p/reviews/overview", "/api/v1/projects/reviews/progress"


def test_a_project_with_no_aim_is_led_to_its_first_label():
    project = make_project(items=0, schemes=[])
    manager = join(project, "organiser", "manager")
    client = manager.browser()

    def step():
        now, advice = client.get(PAGE).context["guide"].next
        assert all(client.get(each.url).status_code == 200 for each in advice.buttons)
        return now.name

    assert step() == "file"
    add_items(project, 2)
    assert step() == "question"
    schemes.add(manager.actor, name="words", type="text")
    assert step() == "start"
    coder1 = join(project, "coder1")
    assert step() == "label"
    coder1.label({"words": "fine"}, limit=1)
    assert "Labels a day" in text(client.get(PAGE))


def test_the_forecast_keeps_to_quotas(manager, annotator, project):
    def forecast(quota):
        Assignment(labels_per_item=1, items_per_person=quota).save(project)
        found = manager.browser().get(API).json()
        return found["days_left"], found["labels_beyond_quotas"]

    annotator.label({"sentiment": "pos"}, limit=2)
    assert forecast(None) == (2, 0)
    assert forecast(2) == (None, 2)
    assert "all but 2 of the labels" in text(manager.browser().get(PAGE))
    assert forecast(1) == (None, 3)


def test_the_forecast_asks_nobody_for_an_item_twice(manager, annotator, project):
    Assignment(labels_per_item=3).save(project)
    annotator.label({"sentiment": "pos"}, limit=2)
    found = manager.browser().get(API).json()
    assert (found["days_left"], found["labels_beyond_quotas"]) == (None, project.size)


def test_progress_by_person_and_day(manager, annotator, colleague, project):
    Assignment(labels_per_item=2).save(project)
    first = annotator.label({"sentiment": "pos"}, limit=3)
    annotator.answer(first[0], {"sentiment": "neg"}, revise=True)
    colleague.label({"sentiment": "neg"}, limit=2)
    labelling.skip(colleague.actor, colleague.next()["request"], "")
    Request.objects.filter(pk=first[0]["request"]).update(closed_at=timezone.now() - timedelta(days=2))
    for task, seconds in zip(first, (2, 3, 60), strict=True):
        Answer.objects.filter(request=task["request"]).exclude(seconds=None).update(seconds=seconds)
    gate.seal(project, "look", [project.items.get(position=2).pk])

    found = manager.browser().get(API).json()
    counts = [
        found[key] for key in ("items_labelled", "labels", "labels_wanted", "waiting_for_review", "days_left")
    ]
    assert counts == [3, 5, 12, 1, 5]
    assert found["by_day"][-3:] == [1, 0, 4]
    assert [(each["name"], each["labels"], each["skips"]) for each in found["people"]] == [
        ("annotator", 3, 0),
        ("colleague", 2, 1),
        ("manager", 0, 0),
    ]
    assert (found["people"][0]["median_seconds"], found["people"][0]["timed"]) == (3, 3)
    assert found["label_counts"] == {"sentiment": {"neg": 3, "pos": 1}}


def test_a_large_project_is_counted_by_a_worker(manager, annotator, project, monkeypatch):
    monkeypatch.setattr(ProgressReport, "instant_size", 1)
    client = manager.browser()
    annotator.label({"sentiment": "pos"}, limit=2)
    assert client.get(API).status_code == 202
    assert "Counting the labels" in text(client.get(PAGE))
    jobs.drain(project)
    annotator.label({"sentiment": "pos"}, limit=1)
    labels.rename(manager.actor, project.schemes.get(), "pos", "good")
    assert client.get(API).json()["label_counts"] == {"sentiment": {"good": 2}}
    assert client.get(API).json()["current"] is False
    jobs.drain(project)
    assert client.get(API).json()["labels"] == 3


def test_an_item_with_several_schemes_is_timed_once(manager):
    schemes.add(manager.actor, name="words", type="text")
    manager.label({"sentiment": "pos", "words": "fine"}, limit=2)
    assert manager.browser().get(API).json()["people"][0]["timed"] == 2


def test_answers_to_an_earlier_meaning_are_not_added_to_the_present_ones(manager, annotator, project):
    annotator.label({"sentiment": "pos"}, limit=3)
    assert "All 3 labels given so far" in text(manager.browser().get(PAGE))
    edit_scheme(project.schemes.get(), meaning_changed=True, description="Did the writer dislike it?")
    assert "All 3 labels" not in text(manager.browser().get(PAGE))
    join(project, "later").label({"sentiment": "neg"}, limit=2)
    assert "All 2 labels given so far" in text(manager.browser().get(PAGE))
