import pytest
from playwright.sync_api import expect

from annotation import qualifying
from tests.annotation.gold.test_gold import with_gold
from tests.browser.label_page import finished, press, shows
from tests.cast import join

pytestmark = pytest.mark.browser


def take_round(visit, person, key):
    page = visit(person, "/p/reviews/annotate")
    for number in (1, 2):
        expect(page.locator("#round")).to_contain_text(f"question {number} of 2")
        expect(page.locator("#workspace[aria-busy=false]")).to_be_visible()
        press(page, key)
    return page


def test_the_round_explains_itself_and_its_result(visit):
    manager, project = with_gold(2, share=0, qualifying_items=2)
    page = take_round(visit, join(project, "coder1"), "1")
    expect(page.locator("#banner")).to_contain_text("you are in")
    expect(page.locator("#round")).to_be_hidden()
    expect(page.locator("#answered")).to_have_text("2")

    careless = join(project, "coder2")
    page = take_round(visit, careless, "2")
    finished(page)
    page.reload()
    expect(page.locator("#no-work")).to_contain_text("You did not pass")
    qualifying.waive(manager.actor, careless.member)
    shows(page, 2)  # item 1 has been sent ahead to coder1
    assert "did not pass" not in page.content()
