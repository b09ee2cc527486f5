"""Long random histories that once failed a check. `play` makes every check."""

import pytest

from annotation.models import Answer
from tests.histories.history import play
from tests.histories.openings import NORTH_AND_SOUTH

pytestmark = pytest.mark.django_db(transaction=True)


def test_drawing_a_sample_does_not_excuse_labels_that_somebody_chose_to_replace():
    steps = [
        ("import_items", {"size": 150, "share": 0.3, "error": 0.12, "ranked": True}),
        ("keep_machine_labels", {"scheme": "toxic", "options": {"error": 0.2, "scope": "accepted"}}),
        ("keep_machine_labels", {"scheme": "spam", "options": {"error": 0.2, "scope": "accepted"}}),
        ("finish", {"what": "samples", "skips": "nothing"}),
        ("review", {"scheme": "toxic", "items": "answered", "size": 15, "overrule": False}),
        ("import_labels", {"scheme": "toxic", "items": "any", "size": 40, "blind": False}),
        ("estimate_shares", {"scheme": "toxic", "options": {}}),
    ]
    replaced, drawn = (next(iter(each.values())) for each in play(52, steps)[-2:])
    assert "24 accepted labels have been replaced" in replaced["headline"]
    assert drawn["headline"] == replaced["headline"]


def test_a_sample_is_counted_again_when_a_workers_part_ends():
    steps = [
        ("import_items", {"size": 150, "share": 0.3, "error": 0.2, "ranked": True}),
        ("keep_machine_labels", {"scheme": "toxic", "options": {"error": 0.1, "scope": "dataset"}}),
        ("finish", {"what": "samples", "skips": "nothing"}),
        ("import_items", {"size": 60, "share": 0.05, "error": 0.22, "ranked": True}),
        ("label", {"pages": 2, "skips": "nothing"}),
        ("finish", {"what": "samples", "skips": "hard items"}),
        ("change_the_audit", {"rate": 0.15}),
        ("finish", {"what": "everything", "skips": "nothing"}),
        ("reject_a_person", {"recent": True}),
        ("compare_groups", {"scheme": "spam", "options": NORTH_AND_SOUTH | {"items": 40}}),
        ("route_by_outlet", {"covered": "north"}),
        ("label", {"pages": 10, "skips": "hard items"}),
        ("a_worker_takes_part", {"share": 25, "ending": "completed"}),
    ]
    *_, sampling = play(174, steps)[-1].values()
    assert "needs 30 more labels" in sampling["headline"]


def test_a_promise_that_needs_no_more_labels_is_met_in_the_same_pass():
    steps = [
        ("start_a_stream", {"scheme": "toxic", "budget": 50, "error": 0.3}),
        ("post_items", {"size": 120, "error": 0.01, "days_ago": 1}),
        ("finish", {"what": "everything", "skips": "nothing"}),
        ("post_items", {"size": 40, "error": 0.01, "days_ago": 0}),
        ("finish", {"what": "everything", "skips": "one in five"}),
        ("import_items", {"size": 2, "share": 0.05, "error": 0.01, "ranked": True}),
        ("keep_machine_labels", {"scheme": "toxic", "options": {"error": 0.1, "scope": "dataset"}}),
        ("change_the_budget", {"more": 20}),
        ("export", {}),
        ("run_a_round", {"scheme": "spam", "pilot": True, "again": True, "discuss": False}),
        ("post_items", {"size": 80, "error": 0.01}),
        ("correct_an_item", {"which": "any"}),
        ("reject_a_person", {"recent": False}),
        ("finish", {"what": "samples", "skips": "nothing"}),
    ]
    [standing] = play(313, steps)[-1].values()
    assert standing["accepted"] == 73


def test_an_ended_samples_item_is_not_passed_on_when_its_holder_is_rejected(monkeypatch):
    monkeypatch.setattr("labelstats.selective.planner._SMALL", 0)  # this history needs a look of one size
    steps = [
        ("import_items", {"size": 160, "share": 0.3, "error": 0.2, "ranked": True}),
        ("keep_machine_labels", {"scheme": "toxic", "options": {"error": 0.2, "scope": "accepted"}}),
        ("finish", {"what": "everything", "skips": "nothing"}),
        ("estimate_shares", {"scheme": "toxic", "options": {"items": 60}}),
        ("compare_groups", {"scheme": "toxic", "options": NORTH_AND_SOUTH | {"items": 40}}),
        ("run_a_round", {"scheme": "toxic", "pilot": False, "again": True, "discuss": True}),
        ("stop_waiting", {"name": "c4"}),
        ("run_a_round", {"scheme": "spam", "pilot": False, "again": False, "discuss": True}),
        ("edit_a_contract", {"name": "c3", "by": 3}),
        ("ask_about_steps", {"size": 40}),
        ("edit_a_contract", {"name": "c4", "by": 2}),
        ("reject_a_person", {"recent": False}),
        ("finish", {"what": "everything", "skips": "nothing"}),
    ]
    play(331, steps)
    assert not Answer.objects.filter(
        item__external_id="i22", scheme__name="toxic", purpose="certify"
    ).exists()
