"""Agreement and Review, before any item has two labels."""

import pytest

from annotation.options import Assignment
from tests.cast import join, make_project


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("assignment", "advice"),
    [
        (Assignment(labels_per_item=1), "Ask for two or more labels"),
        (Assignment(labels_per_item=2), "already gives items to several people"),
        (Assignment(order="engine"), "/settings/humans/"),
    ],
)
def test_they_advise_only_what_is_not_yet_set(assignment, advice):
    browser = join(make_project(sections=[assignment]), "organiser", "manager").browser()
    for name in ("agreement", "review"):
        page = browser.get(f"/p/reviews/{name}").text
        assert advice in page and ("Change the assignment" in page) == (assignment.labels_per_item == 1)
