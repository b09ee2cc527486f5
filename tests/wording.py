"""Finds the names in a page's visible text that were meant for programs."""

import re
from html.parser import HTMLParser

INTERNAL = re.compile(
    r"""\b[a-z][a-z0-9]*_[a-z0-9_]+\b    # snake_case, and so a version's id
    | \b(?:None|NaN|nan|True|False|null|undefined)\b
    | \b(?:judge|solo|ppi)[-:][a-z]+\b     # a name that the program made up
    | \b\w+\ object\ \(\d+\) | \b\w+\ administration\b | \bslug\b    # Django's own words
    | \{[{%'] | \[' | <[A-Z]\w+[:.]        # a template's tag, or a Python value
    """,
    re.VERBOSE,
)
NOT_PROSE = {"script", "code", "pre", "textarea"}  # for typing or pasting, where exact names belong
SPOKEN = ("aria-label", "title", "alt", "placeholder")


class _Prose(HTMLParser):
    def __init__(self):
        super().__init__()
        self.parts, self.skipping = [], 0

    def handle_starttag(self, tag, attributes):
        self.skipping += tag in NOT_PROSE
        self.parts += [value for name, value in attributes if name in SPOKEN and value]

    def handle_endtag(self, tag):
        self.skipping -= tag in NOT_PROSE

    def handle_data(self, text):
        if not self.skipping:
            self.parts.append(text)


def internal_names(html):
    prose = _Prose()
    prose.feed(html)
    return {name for part in prose.parts for name in INTERNAL.findall(part)}
