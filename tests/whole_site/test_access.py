"""Every address, tried by everybody."""

from collections import defaultdict
from dataclasses import replace
from html import unescape
from urllib.parse import urlsplit

import pytest
from django.urls import get_resolver, resolve

from annotation.accidents import rejections, versions, withdrawals
from projects.accounts import members
from tests.crawling import crawl
from tests.whole_site.addresses import ADDRESSES, Address
from tests.whole_site.callers import assert_none, caller
from tests.whole_site.world import markers_in
from tests.wording import internal_names

ANYONE = {"anyone"}
SIGNED_IN = ANYONE | {"signed-in"}
ANNOTATOR = SIGNED_IN | {"annotator", "labeller"}
REVIEWER = ANNOTATOR | {"reviewer", "decider"}
MANAGER = REVIEWER | {"manager", "settler", "founder"}
PEOPLE_ONLY = {"labeller", "decider", "settler"}
MAY = {
    "anonymous": ANYONE,
    "outsider": SIGNED_IN | {"founder"},
    "outsider's key": SIGNED_IN | {"founder"},
    "annotator": ANNOTATOR,
    "reviewer": REVIEWER,
    "manager": MANAGER,
    "read-only key": MANAGER,
    "lowered key": ANNOTATOR,
    "project key": MANAGER - PEOPLE_ONLY - {"founder"},
}
OF_THE_PROJECT = ("review 1", "entities", "fourth", "hooks.example/in", "Reviews", "/reviews/", "spare")
LOCAL = {"slug", "confirm", "other"}


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + (str(pattern.pattern).removeprefix("^") if prefix else str(pattern.pattern))
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, route)
        else:
            yield route, pattern.callback


def test_every_address_and_method_is_in_the_table():
    listed, ids = defaultdict(set), defaultdict(lambda: 1, upload="0" * 32)
    for address in ADDRESSES:
        listed[resolve(urlsplit(address.url(ids)).path).route].add(address.method)
    missing = []
    for route, view in routes(get_resolver().url_patterns):
        served = {each for each in ("GET", "POST", "PUT", "PATCH", "DELETE") if _serves(view, each)}
        if not listed[route] or served - listed[route]:
            missing.append((route, served - listed[route]))
    assert not missing, "Add these to tests/whole_site/addresses.py"


def _serves(view, method):
    return hasattr(getattr(view, "cls", None), method.lower())


def may(name, address):
    if name.endswith("key") and not address.api:
        return address.role == "anyone"
    return address.role in MAY[name] and not (name == "read-only key" and address.method != "GET")


def fault_in_refusal(address, outcome, also=()):
    if not (outcome.turned_away or outcome.status in also):
        return f"{address}: let in with {outcome.status} {outcome.text[:200]}"
    if outcome.writes:
        return f"{address}: refused, but wrote {outcome.writes[0]}"
    return markers_in(outcome.text) and f"{address}: the refusal holds an answer"


def fault_in_welcome(address, outcome):
    fine = outcome.status == address.refusal if address.refusal else outcome.status < 400
    if not fine or (outcome.turned_away and address.role != "anyone"):
        return f"{address}: {outcome.status} {outcome.location} {outcome.text[-300:]}"
    return None


@pytest.mark.parametrize("name", MAY)
def test_each_caller_gets_in_where_the_table_says_and_nowhere_else(world, name):
    knocking, faults = caller(world, name), []
    for address in ADDRESSES:
        if name.endswith("key") and name != "project key" and not address.api:
            continue  # the project's key shows that pages take no key
        outcome = knocking.ask(address)
        if address.role == "library":  # steps of sign-in flows that nobody has begun
            faults.append(outcome.status >= 500 and f"{address}: {outcome.text}")
        elif may(name, address):
            faults.append(fault_in_welcome(address, outcome))
        else:
            needs_a_person = name == "project key" and address.role in PEOPLE_ONLY
            faults.append(fault_in_refusal(address, outcome, [409] * needs_a_person))
            if address.method == "GET" and address.path.startswith("/p/"):
                posted = replace(address, method="POST")
                faults.append(fault_in_refusal(posted, knocking.ask(posted)))
        if name.startswith(("outsider", "anonymous")) and address.role != "anyone":
            said = unescape(outcome.text).replace(address.url(knocking.ids), "")  # they typed the address
            told = [words for words in OF_THE_PROJECT if words in said]
            faults.append(told and f"{address}: tells {told}")
    assert_none(faults)


def test_the_operator_gets_in_where_managers_do_not(world):
    operator = caller(world, "operator")
    asked = [each for each in ADDRESSES if each.role == "operator"]
    assert_none(fault_in_welcome(each, operator.ask(each)) for each in asked)
    closed = [each for each in ADDRESSES if each.role == "nobody"]
    assert not [str(each) for each in closed if not operator.ask(each).turned_away]


def test_a_removed_manager_gets_in_nowhere(world):
    gone = caller(world, "manager")
    members.remove(world.host, world.people["manager"].actor.member)
    closed = [each for each in ADDRESSES if each.role not in (*SIGNED_IN, "library") and each.method == "GET"]
    assert_none(fault_in_refusal(each, gone.ask(each)) for each in closed)


@pytest.mark.parametrize("name", ["outsider", "outsider's key"])
def test_this_projects_ids_find_nothing_under_another_projects_slug(world, name):
    outsider, faults = caller(world, name), []
    held = world.hand("annotator", 20)["request"]
    for address in ADDRESSES:
        if "$slug" in address.path and address.names() - LOCAL and (address.api or name == "outsider"):
            outcome = outsider.ask(address, slug="other", request=held)
            if address.method == "GET" and "$" not in urlsplit(address.path.replace("$slug", "")).path:
                faults.append("review 1" in outcome.text and f"{address}: lists our items")
            else:
                faults.append(fault_in_refusal(address, outcome, [400, 302]))
    assert_none(faults)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/admin/projects/webhook/add/?project=$other", '{"project": $project, "url": "https://a.example/"}'),
        ("/admin/projects/webhook/add/", '{"project": $project, "url": "https://a.example/"}'),
        (
            "/admin/projects/apikey/add/?project=$project",
            '{"name": "k", "role": "manager", "for_project": 1}',
        ),
        ("/admin/projects/invitation/add/?project=$project", '{"role": "manager", "uses": 1}'),
        (
            "/admin/projects/scheme/add/?project=$project&type=text",
            '{"name": "more", "description": "More?"}',
        ),
        ("/admin/certification/contract/add/?project=$other&kind=ppi", '{"scheme": $scheme, "name": "c"}'),
        ("/p/other/models/add/llm", '{"name": "theirs", "connection": $connection}'),
        ("/p/other/judge", '{"connection": $connection, "confidence": "verbalized", "setting_up": ""}'),
    ],
)
def test_a_form_takes_no_choice_from_another_project(world, path, body):
    outcome = caller(world, "outsider").ask(Address("POST", path, "", body))
    assert outcome.status in (200, 400) and not outcome.writes
    assert not [words for words in OF_THE_PROJECT if words in outcome.text]


def test_no_link_leads_an_outsider_to_anything_of_this_project(world):
    visits = list(crawl(world.people["outsider"].browser().get, ["/", "/admin/"], visits_a_kind=1))
    assert len(visits) > 50
    assert not [(each.url, each.status) for each in visits if each.status >= 400]
    assert not [(each.url, words) for each in visits for words in OF_THE_PROJECT if words in each.text]


def test_a_session_cannot_write_without_its_csrf_token(world):
    manager = caller(world, "manager")
    manager.client.handler.enforce_csrf_checks = True
    writing = [each for each in ADDRESSES if each.method != "GET"]
    assert_none(fault_in_refusal(each, manager.ask(each)) for each in writing)


def test_no_page_shows_an_internal_name(world):
    """Nothing that people wrote in this world looks like one, so any that shows is ours."""
    planted = '<p title="None">v_0a1b, <code>by_hand</code> judge-tone, Event object (3)</p>'
    assert internal_names(planted) == {"None", "v_0a1b", "judge-tone", "Event object (3)"}
    operator = caller(world, "operator")
    listed = [each for each in ADDRESSES if each.method == "GET" and not each.api]
    visits = crawl(operator.client.get, [each.url(operator.ids) for each in listed], visits_a_kind=1)
    # The manual is where programs' names are explained.
    pages = [each for each in visits if "site-header" in each.text and not each.url.startswith("/manual/")]
    assert len(pages) > 150
    assert_none(f"{each.url}: {found}" for each in pages if (found := internal_names(each.text)))


def test_every_page_and_reply_still_opens_once_items_have_gone(world):
    withdrawals.withdraw(world.host, ["r0", "r1", "r3", "r239"])
    versions.correct(world.host, world.item(2), {"text": "mended"})
    rejections.reject(world.host, world.people["second"].member)
    world.work_off()
    assert not world.project.jobs.filter(routine=True, status="failed").exists()
    knocking = caller(world, "manager")
    outcomes = [(each, knocking.ask(each)) for each in ADDRESSES if each.method == "GET"]
    assert_none([found.status >= 500 and f"{each}: {found.text[-300:]}" for each, found in outcomes])
