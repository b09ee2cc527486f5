import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_from_the_figures_to_the_disputed_item_and_the_chart(visit, axe, manager, annotator, colleague):
    for person, negative in ((annotator, "012"), (colleague, "01")):
        person.label(lambda task, ids=negative: {"sentiment": "neg" if task["item"]["id"] in ids else "pos"})
    page = visit(manager, "/p/reviews/agreement")
    expect(page.locator(".matrix")).to_contain_text("0.67")
    axe(page)
    page.get_by_role("link", name="See the most disputed items").click()
    expect(page.locator("[data-row]")).to_contain_text("text 2")
    page.get_by_role("link", name="Rubber-stamping").click()
    expect(page.locator("plotly-chart .scatterlayer .point")).to_have_count(6)
