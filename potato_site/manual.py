"""The manual in docs/, served by the site itself so that it needs no internet. It holds nothing of a project."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache
from html import escape, unescape
from itertools import pairwise
from urllib.parse import urlsplit

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import strip_tags
from django.views.decorators.http import require_safe

MOST_WORDS = 10
MOST_RESULTS = 30


@dataclass
class Heading:
    """A heading of a page, with each paragraph, cell or line of code under it as plain text and as HTML."""

    title: str
    anchor: str
    level: int
    lines: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ManualPage:
    url: str
    html: str
    headings: list[Heading]

    @property
    def title(self) -> str:
        return self.headings[0].title


@cache
def names() -> list[str]:
    files = sorted(settings.MANUAL.rglob("*.md"))
    return [file.relative_to(settings.MANUAL).with_suffix("").as_posix() for file in files]


def _url(name: str) -> str:
    return reverse("manual") if name == "index" else reverse("manual-page", args=[name])


def _target(name: str, link: str) -> str:
    """Where a link between the files of docs/ leads on the site."""
    parts = urlsplit(link)
    if parts.scheme:
        return link
    path = posixpath.normpath(f"{name}/../{parts.path}") if parts.path else f"{name}.md"
    url = _url(path.removesuffix(".md")) if path.endswith(".md") else static(f"manual/{path}")
    return f"{url}#{parts.fragment}" if parts.fragment else url


@cache
def load(name: str) -> ManualPage:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"html": True})
    tokens = parser.parse((settings.MANUAL / f"{name}.md").read_text(encoding="utf-8"))
    headings: list[Heading] = []
    for before, token in pairwise(tokens):
        parts = token.children or []
        for part in parts:
            for attribute in {"href", "src"} & part.attrs.keys():
                part.attrSet(attribute, _target(name, str(part.attrs[attribute])))
        if style := token.attrs.pop("style", None):  # the content security policy allows no inline style
            token.attrSet("class", "number" if "right" in str(style) else "")
        inline = parser.renderer.render(parts, parser.options, {})
        text = unescape(strip_tags(inline))
        if before.type == "heading_open":
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")  # as GitHub makes it
            before.attrSet("id", anchor)
            headings.append(Heading(text, anchor, int(before.tag[1])))
        elif token.type == "fence":
            headings[-1].lines |= {
                line: f"<code>{escape(line)}</code>" for line in token.content.splitlines()
            }
        elif text:
            headings[-1].lines[text] = inline
    html = parser.renderer.render(tokens, parser.options, {})
    html = html.replace("<table>", '<div class="table-scroll" tabindex="0"><table>')
    return ManualPage(_url(name), html.replace("</table>", "</table></div>"), headings)


def search(query: str) -> list[tuple[ManualPage, Heading, str]]:
    """The parts of pages that hold every word, each with its best line's HTML. Words in a title count for most."""
    words = [re.compile(rf"(?<![^\W_]){re.escape(word)}", re.I) for word in query.split()[:MOST_WORDS]]

    def held(text: str) -> int:
        return sum(bool(word.search(text)) for word in words)

    found = []
    for page in (load(name) for name in names() if name != "index"):
        for heading in page.headings:
            text = "\n".join([heading.title, *heading.lines])
            if words and held(text) == len(words):
                mentions = sum(len(word.findall(text)) for word in words)
                rank = (held(heading.title), held(page.title), mentions)
                best = max(heading.lines, key=held, default="")
                found.append((rank, (page, heading, heading.lines.get(best, ""))))
    found.sort(key=lambda each: each[0], reverse=True)
    return [result for _, result in found[:MOST_RESULTS]]


@require_safe
def show(request: HttpRequest, name: str = "index") -> HttpResponse:
    if name not in names():
        raise Http404
    query = request.GET.get("q", "").strip()
    context = {"query": query, "results": search(query)} if query else {"page": load(name)}
    return render(request, "potato_site/manual.html", context)
