import pytest

from projects.tabs import pages_for, tab_bar
from tests.cast import join, make_project

pytestmark = pytest.mark.django_db


def titles(links):
    return [f"*{link.title}" if link.current else link.title for link in links]


@pytest.mark.parametrize(
    ("role", "path", "tabs", "pages"),
    [
        ("annotator", "annotate", ["*Label", "Settings"], []),
        ("reviewer", "review/flags", ["*Label", "Settings"], ["Label", "*Review"]),
        (
            "manager",
            "agreement/rounds/1",
            ["Overview", "Label", "Browse", "Use a model", "*See results", "Manage"],
            ["Contracts", "*Agreement", "Monitor"],
        ),
    ],
)
def test_a_person_sees_only_what_their_role_may_open(role, path, tabs, pages):
    bar = tab_bar(join(make_project(), "someone", role).actor, f"/p/reviews/{path}")
    assert (titles(bar.tabs), titles(bar.pages)) == (tabs, pages)


def test_every_page_is_marked_when_it_is_open():
    manager = join(make_project(), "organiser", "manager")
    browser = manager.browser()
    named = {page.title: url for page, url in pages_for(manager.actor).items()}
    assert len(named) == 12
    for url, marked in [*((url, url) for url in named.values()), ("/p/reviews/export", named["Items"])]:
        assert f'<a href="{marked}" aria-current="page">' in browser.get(url, follow=True).text, url
