import pytest

from annotation import totals
from annotation.models import Answer, Exposure
from annotation.options import Assignment
from tests.cast import add_items
from tests.forms import text

API, POS, NEG = "/api/v1/projects/reviews", {"sentiment": "pos"}, {"sentiment": "neg"}


def counts(person):
    return person.browser().get(f"{API}/progress").json()["label_counts"].get("sentiment")


def agreement(person):
    return person.browser().get(f"{API}/agreement").json()["schemes"]["sentiment"]["unaided"]


def test_a_manager_who_labels_gets_no_totals_over_a_few_items_that_may_come_to_them(
    manager, annotator, colleague
):
    task = manager.next()
    for person in (annotator, colleague):
        person.label(NEG, limit=1)
    assert counts(manager) is agreement(manager) is None
    for path in ("overview", "agreement", "agreement/people"):
        assert "would give away" in text(manager.browser().get(f"/p/reviews/{path}"))
    assert not manager.browser().get("/admin/iaa").json()["schemas"]["sentiment"]["metrics"]

    manager.answer(task, POS)
    assert counts(manager) == {"neg": 2, "pos": 1} and agreement(manager)["people"] == 3
    assert Answer.objects.get(member=manager.member).evidence


def test_totals_over_enough_items_are_shown_and_spoil_nothing(manager, annotator, colleague, project):
    add_items(project, totals.FEW)
    manager.next()
    annotator.label(NEG, limit=totals.FEW)
    colleague.label(NEG, limit=1)
    assert counts(manager) == {"neg": totals.FEW + 1}
    assert agreement(manager) is None  # it rests on one item
    assert not Exposure.objects.exists()


@pytest.mark.parametrize("started", [False, True])
def test_totals_over_a_few_other_items_count_as_seeing_them(manager, annotator, project, started):
    if started:
        Assignment(labels_per_item=1).save(project)
    first, _ = annotator.label(NEG, limit=1), started and manager.next()
    assert counts(manager) == {"neg": 1}
    seen = Exposure.objects.get(member=manager.member)
    assert (seen.item.external_id, seen.machine) == (first[0]["item"]["id"], False)
