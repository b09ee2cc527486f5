"""The manual names every command and option, names nothing that is gone, and its links lead somewhere."""

import re
import shlex
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from potato_site.cli import potato
from tests.site import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
MARKDOWN = MarkdownIt("js-default")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read(path):
    return path.read_text(encoding="utf-8")


def commands(group=potato, words=("potato",)):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


def options(command):
    names = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return {name for name in names if name.startswith("--")}


def test_the_page_of_commands_has_each_one_with_exactly_its_options():
    rows = re.findall(
        r"^\| `(potato[a-z -]+?)(?: [A-Z].*?)?` \|.*\|(.*)\|$", read(ROOT / "docs/commands.md"), re.M
    )
    listed = {name: set(re.findall(r"--[\w-]+", cell)) for name, cell in rows}
    assert listed == {name: options(command) for name, command in commands()}


@each_page
def test_every_example_uses_options_that_its_command_has(page):
    lines = re.findall(r"^(?:\$ )?(?:\w+=\S+ )*(potato .*)", read(page).replace("\\\n", " "), re.M)
    for name, command in commands():
        for line in filter(lambda line: f"{line} ".startswith(f"{name} "), lines):
            used = {
                word.partition("=")[0] for word in shlex.split(line, comments=True) if word.startswith("--")
            }
            assert used <= options(command) | {"--help"}, line


def links(page):
    parts = [part for token in MARKDOWN.parse(read(page)) for part in token.children or ()]
    return [
        part.attrs.get("href") or part.attrs["src"] for part in parts if part.type in ("link_open", "image")
    ]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = MARKDOWN.parse(read(page))
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (not link.fragment or unquote(link.fragment) in anchors(target))


@each_page
def test_every_link_resolves(page):
    local = [link for link in map(urlsplit, links(page)) if not link.scheme]
    assert [link.geturl() for link in local if not resolves(page, link)] == []


def test_the_tutorials_name_buttons_and_headings_as_the_pages_do():
    apps = ("templates", "projects", "annotation", "judging", "certification")
    files = [
        path for app in apps for path in (ROOT / app).rglob("*") if path.suffix in (".html", ".py", ".js")
    ]
    source = "\n".join(map(read, files))
    tutorials = "\n".join(map(read, ROOT.glob("docs/tutorials/*.md")))
    named = {name for path in re.findall(r"\*\*(.+?)\*\*", tutorials) for name in path.split(" › ")}
    assert named and [name for name in sorted(named) if name not in source] == []
