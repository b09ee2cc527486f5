"""A project's six tabs, and the pages that the apps put under them."""

from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import unquote

from django.urls import reverse
from django.utils.translation import gettext_noop

from projects.access import Actor
from projects.models import Role


class Tab(StrEnum):
    """What a person comes to do, in the order of the bar."""

    OVERVIEW = gettext_noop("Overview")
    LABEL = gettext_noop("Label")
    BROWSE = gettext_noop("Browse")
    USE_A_MODEL = gettext_noop("Use a model")
    SEE_RESULTS = gettext_noop("See results")
    MANAGE = gettext_noop("Manage")


@dataclass(frozen=True)
class TabPage:
    """A page of a tab, placed in it by `order`. Every address that begins with its own lies under it."""

    tab: Tab
    title: str
    url_name: str
    order: int
    role: str = Role.MANAGER


@dataclass(frozen=True)
class Link:
    title: str
    url: str
    current: bool


@dataclass(frozen=True)
class TabBar:
    """The tabs, and in a second row the pages of the open one, if it has several."""

    tabs: list[Link]
    pages: list[Link]


TAB_PAGES: list[TabPage] = []
# The bar of a translated page can show these pages' titles too.
TRANSLATED_TITLES = (gettext_noop("Review"), gettext_noop("Solo"), gettext_noop("Settings"))


def pages_for(actor: Actor) -> dict[TabPage, str]:
    """The address of each page that this person may open, in the order of the bar."""
    pages = sorted(TAB_PAGES, key=lambda page: (list(Tab).index(page.tab), page.order))
    return {page: reverse(page.url_name, args=[actor.project.slug]) for page in pages if actor.can(page.role)}


def tab_bar(actor: Actor, path: str, under: str = "") -> TabBar:
    """The bar at this address. One that lies under no page's address gives that page's title as `under`."""
    urls = pages_for(actor)
    above = (page for page, url in urls.items() if path.startswith(unquote(url)))
    here = next(above, None) or next((page for page in urls if page.title == under), None)
    tabs, second_row = [], []
    for tab in Tab:
        links = [Link(page.title, url, page == here) for page, url in urls.items() if page.tab == tab]
        if not links:
            continue
        current = any(link.current for link in links)
        # "Manage" would promise an annotator more than their one page there.
        title = links[0].title if len(links) == 1 and not actor.can(Role.MANAGER) else tab
        tabs.append(Link(title, links[0].url, current))
        if current and len(links) > 1:
            second_row = links
    return TabBar(tabs, second_row)
