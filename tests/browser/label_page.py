"""Driving the annotation page."""

import time

from playwright.sync_api import expect

from annotation.models import Answer
from tests.cast import join, make_project

BOUNCE_SECONDS = 0.26
# Where a stretch of the text is on screen. Python has counted its UTF-16 units.
BOX = """(body, [start, end]) => {
  const range = new Range(), nodes = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  for (let seen = 0, node; seen < end && (node = nodes.nextNode()); seen += node.length) {
    if (seen <= start) range.setStart(node, Math.min(start - seen, node.length));
    range.setEnd(node, Math.min(end - seen, node.length));
  }
  return range.getBoundingClientRect().toJSON();
}"""


def start_labelling(visit, *, browser=None, **project):
    """A new project's annotator, with its first item on screen."""
    person = join(make_project(**project), "coder1")
    page = visit(person, "/p/reviews/annotate", **(browser or {}))
    expect(page.locator("#workspace[aria-busy=false]")).to_be_visible()
    return person, page


def shows(page, item_id):
    expect(page.locator("#workspace[aria-busy=false]")).to_have_attribute("data-item", str(item_id))


def finished(page):
    expect(page.get_by_text("Nothing to label right now")).to_be_visible()


def close_offline(page):
    """Chromium stops playing offline while a tab closes, which would let a last retry reach the server."""
    page.evaluate("() => { window.fetch = () => new Promise(() => {}); }")
    page.close()


def saved():
    """Current answers in the order given, as (item, scheme, value)."""
    answers = Answer.objects.filter(current=True).order_by("id")
    return [(answer.item.external_id, answer.scheme.name, answer.value) for answer in answers]


def box_of(text_element, words):
    text = text_element.text_content()
    start = len(text[: text.index(words)].encode("utf-16-le")) // 2
    return text_element.evaluate(BOX, [start, start + len(words.encode("utf-16-le")) // 2])


def drag_over(page, words):
    box = box_of(page.locator(".span-text").first, words)
    middle = box["top"] + box["height"] / 2
    page.mouse.move(box["left"] + 1, middle)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, middle, steps=2)
    page.mouse.up()


def mark(page, words, key):
    drag_over(page, words)
    page.keyboard.press(key)


def tap(page, words):
    box = box_of(page.locator(".span-text"), words)
    page.touchscreen.tap(box["left"] + box["width"] / 2, box["top"] + box["height"] / 2)


def press(page, *keys):
    """As a person would, who leaves a moment before the same character again."""
    for key in keys:
        last = vars(page).setdefault("pressed", {})
        if len(key) == 1 and key in last:
            page.wait_for_timeout(max(0, BOUNCE_SECONDS - (time.monotonic() - last[key])) * 1000)
        page.keyboard.press(key)
        if len(key) == 1:
            page.pressed = {key: time.monotonic()}


def press_at(page, key, milliseconds):
    """A press with its own time, however slow this machine is."""
    page.evaluate(
        """([key, at]) => {
          const event = new KeyboardEvent("keydown", { key, bubbles: true });
          Object.defineProperty(event, "timeStamp", { value: at - performance.timeOrigin });
          document.body.dispatchEvent(event);
        }""",
        [key, milliseconds],
    )
