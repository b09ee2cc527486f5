"""The manual as the site serves it, and the pages' links to it."""

import re

import pytest
from django.contrib.staticfiles import finders

from potato_site import manual
from tests.site import ROOT


def resolves(client, link):
    address, _, anchor = link.partition("#")
    if address.startswith("/static/"):
        return bool(finders.find(address.removeprefix("/static/")))
    reply = client.get(address)
    return reply.status_code == 200 and (not anchor or f'id="{anchor}"' in reply.text)


def test_every_link_and_picture_leads_somewhere_without_signing_in(client):
    links = {
        link
        for page in map(manual.load, manual.names())
        for link in re.findall(r'<(?:a href|img src)="(?!https://)([^"]+)', page.html)
    }
    assert len(links) > 100
    assert [link for link in sorted(links) if not resolves(client, link)] == []


def test_the_first_page_lists_every_page():
    listed = manual.load("index").html.partition('id="all-pages"')[2]
    assert [name for name in manual.names() if f'"{manual.load(name).url}"' not in listed] == []


def test_the_templates_link_to_parts_that_exist(client):
    source = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("templates/**/*.html"))
    named = re.findall(r"""url ['"]manual-page['"] ['"](.+?)['"] %}(#[\w-]+)?""", source)
    links = {f"/manual/{name}/{anchor}" for name, anchor in named}
    assert links and [link for link in sorted(links) if not resolves(client, link)] == []


def test_a_page_has_no_inline_style_for_the_browser_to_refuse():
    assert [name for name in manual.names() if re.search(r"<[^>]+ style=", manual.load(name).html)] == []


@pytest.mark.parametrize(
    ("query", "address"), [("GOLD question", "/manual/gold/"), ("DATABASE_URL", "/manual/deployment/")]
)
def test_search_puts_the_page_on_the_subject_near_the_top(client, query, address):
    results = re.findall(r'class="result"><a href="([^"#]+)', client.get("/manual/", {"q": query}).text)
    assert address in results[:3]


def test_a_search_that_finds_nothing_says_so_and_stays_text(client):
    text = client.get("/manual/", {"q": '"><b>( gold'}).text
    assert "No part of the manual" in text and "<b>" not in text


@pytest.mark.parametrize("name", ["nothing", "../README", "images"])
def test_only_the_manuals_pages_are_served(client, name):
    assert client.get(f"/manual/{name}/").status_code == 404
