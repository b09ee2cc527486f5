"""The Label page in Arabic, right to left, with an Arabic keyboard."""

import pytest
from playwright.sync_api import expect

from annotation.models import Request
from tests.browser.label_page import press, saved, shows, start_labelling

pytestmark = pytest.mark.browser

SCHEMES = [
    {"name": "stars", "type": "likert", "options": {"size": 5, "min_label": "سيئ", "max_label": "ممتاز"}},
    {"name": "level", "type": "slider", "options": {"min_value": 0, "max_value": 1, "step": 0.5}},
    {"name": "why", "type": "text", "options": {"min_chars": 3}},
]


def press_place(page, key, code):
    page.locator("body").dispatch_event("keydown", {"key": key, "code": code})


def test_the_page_runs_from_the_right_and_stores_the_same_values(visit, axe):
    _, page = start_labelling(visit, schemes=SCHEMES, browser={"locale": "ar-EG"})
    expect(page.get_by_text("3 أحرف على الأقل.")).to_be_visible()
    lowest, highest = (page.locator(".scale .choice").nth(place).bounding_box()["x"] for place in (0, 4))
    bad, good = (page.get_by_text(words).bounding_box()["x"] for words in ("سيئ", "ممتاز"))
    assert lowest > highest and bad > good
    axe(page)
    page.locator(".scale .choice").first.click()
    page.get_by_role("slider").press("ArrowLeft")
    page.get_by_role("button", name="حفظ ومتابعة").click()
    shows(page, 1)
    assert saved() == [("0", "stars", "1"), ("0", "level", 0.5)]

    press(page, "ArrowRight")
    shows(page, 0)
    press(page, "ArrowLeft")
    shows(page, 1)
    press_place(page, "س", "KeyS")
    page.get_by_role("button", name="غير واضح").click()
    shows(page, 2)
    assert Request.objects.get(status="skipped").reason == "Unclear"

    page.get_by_role("button", name="Русский").click()
    expect(page.get_by_text("Минимум 3 символа.")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("dir", "ltr")
