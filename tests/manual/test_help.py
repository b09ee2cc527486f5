"""Each page's Help link."""

from collections import defaultdict

import pytest

from potato_site.help import HELP, OF_A_PANEL, OF_A_PROJECT, help_url, url_of
from projects.panels import PANELS
from tests.cast import join, make_project
from tests.manual.test_served import resolves
from tests.whole_site.addresses import ADDRESSES


def test_every_link_leads_to_a_heading_of_the_manual(client):
    assert [part for part in sorted(set(HELP.values())) if not resolves(client, url_of(part))] == []


def test_every_entry_is_about_a_page_that_exists():
    paths = [each.url(defaultdict(lambda: "N")) for each in ADDRESSES if each.method == "GET"]
    unused = [start for start in OF_A_PROJECT if not any(path.startswith(f"/p/N/{start}") for path in paths)]
    assert unused == [] and OF_A_PANEL.keys() <= PANELS.keys()


@pytest.mark.parametrize(
    ("path", "link"),
    [
        ("/", "/manual/"),
        ("/p/items/contracts/7", "/manual/certification/"),
        ("/p/2024/items/12/correct", "/manual/accidents/#correcting-an-item"),
        ("/admin/projects/project/3/settings/consent/", "/manual/crowd/#steps"),
    ],
)
def test_a_page_gets_the_nearest_part(path, link):
    assert help_url(path) == link


@pytest.mark.django_db
def test_the_header_has_the_link():
    page = join(make_project(), "organiser", "manager").browser().get("/p/reviews/items/gold")
    assert '<a href="/manual/gold/">Help</a>' in page.text
