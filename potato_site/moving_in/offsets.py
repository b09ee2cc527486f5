"""Potato counts span offsets into the text as its page showed it. This finds them in the text as imported."""

import html
import re
from collections.abc import Iterator

# The tags that Potato's page renders. It shows anything else in angle brackets, such as <NAME>, as it is.
RENDERED_TAGS = re.compile(
    "a|abbr|audio|b|blockquote|br|caption|cite|code|dd|del|details|div|dl|dt|em|figcaption|figure|h1|h2|h3|h4|h5|h6|"
    "hr|i|img|ins|kbd|li|mark|ol|p|pre|rp|rt|ruby|s|samp|small|source|span|strong|sub|summary|sup|table|tbody|td|th|"
    "thead|tr|track|u|ul|var|video|wbr"
)
MARKUP = re.compile(r"</?(?P<tag>\w+)[^>]*>|&(?:[A-Za-z][A-Za-z0-9]*|#[0-9]+|#[xX][0-9A-Fa-f]+);")
BREAK = "<br/>"

Extent = tuple[int, int]


def shown_extents(text: str, *, highlight_linebreaks: bool = False) -> list[Extent]:
    """For each character that Potato showed, the stretch of `text` that it came from."""
    places = _tidied(text)
    tidy = "".join(text[place] for place in places)
    if highlight_linebreaks:
        places = [place for place in places for _ in range(len(BREAK) if text[place] == "\n" else 1)]
        tidy = tidy.replace("\n", BREAK)
    return [(places[start], places[end - 1] + 1) for start, end in _rendered(tidy)]


def _tidied(text: str) -> list[int]:
    """The positions left once control characters, repeated spaces and the white space at both ends are gone."""
    places: list[int] = []
    for place, char in enumerate(text):
        control = (char < " " and char != "\n") or char == "\x7f"
        surplus = (char == " " and text[places[-1]] == " ") if places else char.isspace()
        if not control and not surplus:
            places.append(place)
    while places and text[places[-1]].isspace():
        places.pop()
    return places


def _rendered(text: str) -> Iterator[Extent]:
    """A tag shows nothing, and an entity shows the character that it names."""
    done = 0
    for match in MARKUP.finditer(text):
        if match["tag"]:
            decoded = "" if RENDERED_TAGS.fullmatch(match["tag"].lower()) else match[0]
        else:
            decoded = html.unescape(match[0])
        if decoded != match[0]:
            yield from ((at, at + 1) for at in range(done, match.start()))
            yield from [match.span()] * len(decoded)
            done = match.end()
    yield from ((at, at + 1) for at in range(done, len(text)))
