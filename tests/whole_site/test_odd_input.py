"""Odd values in an address, its query or a page's form get a refusal, never a fault in the server."""

import base64
import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from tests.crawling import crawl
from tests.whole_site.addresses import ADDRESSES, Address
from tests.whole_site.callers import assert_none, caller

ODD = ["\0", "9" * 30, "-1", "²", "NaN", "[{}]", ""]
FIELD = re.compile(r'<(?:input|select|textarea|button)[^>]* name="(?!csrf)([^"]+)"')
# What pages read from their query besides what their links and forms show.
PAGING = ["page", "p", "o", "after", "before", "past", "start", "scheme", "version", "project", "batch"]


def faults_among(knocking, addresses):
    outcomes = ((address, knocking.ask(address)) for address in addresses)
    return (f"{str(each)!r} {each.body}: {got.text[:200]}" for each, got in outcomes if got.status >= 500)


def literal(text):
    return text.replace("$", "$$")


def test_odd_parts_of_an_address(world):
    operator, tried = caller(world, "operator"), {}
    for address in ADDRESSES:
        path = urlsplit(address.path).path
        for part in re.finditer(r"\$\w+|sentiment|reviews|wrong|static|layout|cancel|pause", path):
            for odd in ["9" * 30, "\0"] if part[0] != "$slug" else ["\0"] * address.path.endswith("settings"):
                changed = path[: part.start()] + quote(odd) + address.path[part.end() :]
                tried[address.method, changed] = replace(address, path=changed)
    assert len(tried) > 300
    assert_none(faults_among(operator, tried.values()))


def test_odd_queries_and_forms_on_every_page(world):

    operator, queries, forms = caller(world, "operator"), {}, {}
    starts = [each.url(operator.ids) for each in ADDRESSES if each.method == "GET" and not each.api]
    for visit in crawl(operator.client.get, starts, visits_a_kind=0):
        parts, names = urlsplit(visit.url), FIELD.findall(visit.text)
        linked = re.findall(r'[?;](\w+)=[^"]*?(?=["&])', visit.text)
        queries.setdefault(parts.path, (dict(parse_qsl(parts.query)), {*linked, *PAGING}))
        forms[visit.url] = names
    tried = []
    for path, (query, names) in queries.items():
        for odd in ODD[1:5]:
            tried.append(Address("GET", literal(f"{path}?{urlencode(dict.fromkeys(names, odd))}"), ""))
        for name in query:
            tried += [
                Address("GET", literal(f"{path}?{urlencode(query | {name: odd})}"), "") for odd in ODD[:2]
            ]
        tried.append(
            Address("GET", literal(f"{path}?{urlencode(query | dict.fromkeys(PAGING[:7], ODD[1]))}"), "")
        )
    for address in ADDRESSES:
        if address.method == "POST" and not address.api:
            sent = address.sent(operator.ids)
            names = {*sent, *forms.get(address.url(operator.ids), ())}
            bodies = [dict.fromkeys(names, odd) for odd in ODD[:2]] if names else []
            bodies += [sent | {name: odd} for name in sent for odd in ODD]
            tried += [replace(address, body=literal(json.dumps(body))) for body in bodies]
    assert_none(faults_among(operator, tried))


def test_a_forged_cursor_is_refused(world):
    manager = caller(world, "manager")
    for forged in ("p=text", f"p={'9' * 30}", "p=%00", "o=-1", "p=1.5&r=1"):
        cursor = base64.b64encode(forged.encode()).decode()
        for path in ("jobs", "events", "gold", "answers/all"):
            outcome = manager.ask(Address("GET", f"/api/v1/projects/$slug/{path}?cursor={quote(cursor)}", ""))
            assert outcome.status == 404 and "cursor" in outcome.text, (forged, path, outcome.text)
