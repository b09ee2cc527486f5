"""Walks a site by its links, visiting each kind of address a few times."""

import re
import time
from collections import Counter, deque
from dataclasses import dataclass
from html import unescape
from urllib.parse import parse_qsl, urljoin, urlsplit

LINK = re.compile(r'(?:href|data-refresh-url)="([^"#]+)')
VISITS_A_KIND = 3


@dataclass
class Visit:
    url: str
    status: int
    text: str
    seconds: float


def kind_of(url):
    parts = urlsplit(url)
    path = re.sub(r"\d+|(?<=/manual/).+", "N", parts.path)
    return path, tuple(sorted(name for name, _ in parse_qsl(parts.query)))


def text_of(reply):
    return (reply.getvalue() if hasattr(reply, "getvalue") else reply.content).decode(errors="replace")


def crawl(get, starts, visits_a_kind=VISITS_A_KIND):
    """`get(url)` is a Django or httpx client's, and follows no redirect."""
    waiting, seen, kinds = deque(starts), set(starts), Counter()
    while waiting:
        url, began = waiting.popleft(), time.perf_counter()
        reply = get(url)
        seconds = time.perf_counter() - began
        text = text_of(reply)
        yield Visit(url, reply.status_code, text, seconds)
        for link in [*map(unescape, LINK.findall(text)), reply.headers.get("Location", "")]:
            target = urljoin(url, link)
            local = target.startswith("/") and not target.startswith(("//", "/static/"))
            if local and target not in seen and kinds[kind_of(target)] < visits_a_kind:
                seen.add(target)
                kinds[kind_of(target)] += 1
                waiting.append(target)


def api_lists(get, slug):
    """Every address of the OpenAPI document that can be read with the project's slug alone."""
    paths = get("/api/v1/schema").json()["paths"]
    readable = (path.replace("{slug}", slug) for path, methods in paths.items() if "get" in methods)
    return [path for path in readable if "{" not in path]
