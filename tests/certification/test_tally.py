"""Refreshing the engine's counts may be put off, like any large report, but never once an outcome has changed."""

import pytest

from certification import status
from certification.engine.counts import EngineCounts
from tests.certification.studies import Lab, reviews

pytestmark = pytest.mark.django_db


def refresh(project, *, exact=False):
    """The rest that is left, and the number of open requests in the stored counts."""
    rest = EngineCounts(status.state_of(project)).refresh(exact=exact)
    return rest, sum(each.get("open", 0) for each in status.state_of(project).tally["requests"].values())


@pytest.mark.parametrize("cause", ["an exact pass", "a new outcome"])
def test_slow_counts_are_put_off_until_there_is_cause(cause):
    lab = Lab.of(reviews(200))
    lab.contract(error=0.15)
    project, waiting = lab.project, lab.project.requests.filter(status="open").count()
    project.report_parts.update(seconds=30)
    assert refresh(project) == (0, waiting)

    lab.people[0].label(lab.truth, limit=1)
    rest, counted = refresh(project)
    assert rest > 500 and counted == waiting

    if cause == "a new outcome":
        project.studies.update(active=False)
    assert refresh(project, exact=cause == "an exact pass") == (0, waiting - 1)


def test_a_label_in_one_project_makes_no_other_count_again(monkeypatch):
    idle, busy = (Lab.of(reviews(100), slug=slug, people=[slug]) for slug in ("idle", "busy"))
    for lab in (idle, busy):
        lab.contract(error=0.15)
        lab.advance()
    counted, build = [], EngineCounts.build
    monkeypatch.setattr(EngineCounts, "build", lambda self: counted.append(self.project.slug) or build(self))
    busy.people[0].label(busy.truth, limit=1)
    for lab in (idle, busy):
        lab.advance()
    assert set(counted) == {"busy"}


def test_a_tie_is_not_among_the_items_that_people_are_asked_for():
    lab = Lab.of(reviews(100))
    lab.contract(error=0.15)
    said = status._about_pending(status.state_of(lab.project), {"delivered": {"none:pending": 10}, "tied": 3})
    assert said.startswith("7 items have no label") and said.endswith("Decide the ties under Label › Review.")
