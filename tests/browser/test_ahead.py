"""The next item is on screen while the last answer is on its way."""

import pytest
from playwright.sync_api import expect

from annotation.accidents import versions
from annotation.codebook import schemes
from annotation.models import Answer, Exposure
from annotation.options import Assignment, PreAnnotation, Suggestions
from projects.access import Actor
from tests.browser.label_page import close_offline, finished, press, saved, shows, start_labelling
from tests.cast import join

pytestmark = pytest.mark.browser


def hold_answers(page):
    """Returns a function that lets the oldest answer through."""
    held = []
    page.route("**/answers", lambda route: held.append(route))
    page.reload()  # Chromium applies a new route to an open page only after a moment
    shows(page, 0)

    def release():
        while not held:
            page.wait_for_timeout(10)
        held.pop(0).continue_()

    return release


def shows_ahead(page, item_id):
    expect(page.locator("#workspace[aria-busy=true]")).to_have_attribute("data-item", str(item_id))


def test_the_item_ahead_takes_an_answer_and_gives_way_to_a_refusal_or_a_colleague(visit):
    person, page = start_labelling(visit, items=5, sections=[Assignment(labels_per_item=1)])
    release = hold_answers(page)
    press(page, "1")
    shows_ahead(page, 1)
    press(page, "2", "1")  # the second press is for an item that is not on screen yet
    assert not saved()
    expect(page.locator("#answered")).to_have_text("0")
    release()
    shows_ahead(page, 2)
    release()
    shows(page, 2)
    assert saved() == [("0", "sentiment", "pos"), ("1", "sentiment", "neg")]

    person.answer(person.next(), {"sentiment": "pos"})  # in another tab
    press(page, "2")
    shows_ahead(page, 3)
    release()
    expect(page.locator("#resolution")).to_contain_text("You have already answered this item")
    expect(page.locator("#workspace")).to_have_attribute("data-item", "2")
    page.get_by_role("button", name="Keep the saved answer").click(delay=550)
    shows(page, 3)

    press(page, "1")
    shows_ahead(page, 4)
    press(page, "2")
    assert join(person.member.project, "coder2").next()["item"]["id"] == "4"
    release()
    finished(page)
    expect(page.locator("#banner")).to_contain_text("no longer yours")
    assert [(item, value) for item, _, value in saved()][2:] == [("2", "pos"), ("3", "pos")]


def test_a_suggestion_comes_only_with_the_reply_and_what_was_entered_outlives_a_reload(visit):
    rows = [{"text": f"text {n}", "predictions": "pos"} for n in range(3)]
    sections = [PreAnnotation(enabled=True), Suggestions(display="before_label")]
    _, page = start_labelling(visit, items=rows, sections=sections)
    release, negative = hold_answers(page), page.get_by_role("radio", name="Neg")
    press(page, "1")
    shows_ahead(page, 1)
    expect(page.locator(".suggestion")).to_have_count(0)
    assert Exposure.objects.count() == 1
    press(page, "2")
    release()
    expect(page.locator("#banner")).to_contain_text("has just arrived")
    expect(page.locator(".suggestion")).to_be_visible()
    expect(negative).to_be_checked()
    assert (Exposure.objects.count(), Answer.objects.count()) == (2, 1)

    press(page, "Enter")
    shows_ahead(page, 2)
    page.locator("#questions").get_by_text("Neg").click()
    page.unroute_all(behavior="ignoreErrors")
    page.reload()
    shows(page, 2)
    expect(negative).to_be_checked()
    assert [value for *_, value in saved()] == ["pos", "neg"]


def test_the_item_ahead_is_asked_for_only_while_replies_are_slow(visit):
    person, page = start_labelling(visit, items=8)
    task, asked, held = person.next(), [], []

    def reply(route):  # in place of the server, whose pace a test cannot set
        route.fulfill(json={"next": task | {"item": task["item"] | {"id": str(len(asked))}}})

    page.clock.install()
    page.route(
        "**/answers", lambda route: (asked.append(route.request.post_data_json["ahead"]), held.append(route))
    )
    page.reload()
    shows(page, 0)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)
    for number, slow in enumerate([False, False, False, True, False], 1):
        page.keyboard.press("1")
        while not held:
            page.wait_for_timeout(10)
        page.clock.run_for(100 * slow)
        reply(held.pop())
        while page.evaluate("Object.keys(localStorage).some((key) => key.includes('answers:'))"):
            page.wait_for_timeout(10)
        page.clock.run_for(1000)
        expect(page.locator("#workspace[aria-busy=false]")).to_have_attribute("data-item", str(number))
        page.clock.run_for(1000)
    assert asked == [True, True, True, False, True]


def test_a_failing_server_loses_neither_answer(visit):
    _, page = start_labelling(visit)
    page.context.set_offline(True)
    press(page, "1")
    shows_ahead(page, 1)
    press(page, "2")
    expect(page.get_by_text("This waits until your last answer is saved.")).to_be_visible()
    page.get_by_role("button", name="Stop trying").click()
    shows(page, 0)
    expect(page.locator("#held-up")).to_be_hidden()
    expect(page.get_by_role("radio", name="Pos")).to_be_checked()
    page.context.set_offline(False)
    page.get_by_role("button", name="Save and next").click()
    shows(page, 1)
    expect(page.get_by_role("radio", name="Neg")).to_be_checked()
    assert saved() == [("0", "sentiment", "pos")]


def test_an_answer_to_the_item_ahead_is_saved_neither_under_a_new_wording_nor_on_a_corrected_text(visit):
    person, page = start_labelling(visit, items=3)
    release, host = hold_answers(page), Actor.host(person.member.project)
    negative = page.get_by_role("radio", name="Neg")
    press(page, "1")
    shows_ahead(page, 1)
    press(page, "2")
    schemes.change(host, host.project.schemes.get(), description="Is it polite?")
    release()
    expect(page.locator("#banner")).to_contain_text("have just been edited")
    shows(page, 1)
    expect(negative).to_be_checked()
    assert len(saved()) == 1

    press(page, "1")
    shows_ahead(page, 2)
    press(page, "2")
    versions.correct(host, host.project.items.get(position=2), {"text": "Another text."})
    release()
    expect(page.locator("#banner")).to_contain_text("nothing was saved for it")
    expect(page.locator("#item")).to_contain_text("Another text.")
    expect(negative).not_to_be_checked()
    assert [value for *_, value in saved()] == ["pos", "pos"]


@pytest.mark.parametrize("taken", [False, True])
def test_an_answer_to_the_item_ahead_outlives_a_closed_tab(visit, taken):
    person, page = start_labelling(visit, items=2, sections=[Assignment(labels_per_item=1)])
    context = page.context
    shows(page, 0)
    context.set_offline(True)
    press(page, "1")
    shows_ahead(page, 1)
    press(page, "2")
    close_offline(page)
    if taken:
        join(person.member.project, "colleague").label({"sentiment": "pos"})

    context.set_offline(False)
    page = context.new_page()
    page.goto("/")
    outbox = page.locator("#outbox")
    expect(outbox).to_contain_text("Your answer to item 1 in Reviews is not saved")
    expect(outbox).to_contain_text("sentiment: neg")
    outbox.get_by_role("link", name="Open").click()
    if taken:
        expect(page.locator("#no-work")).to_be_visible()
        expect(outbox).to_contain_text("sentiment: neg")
    else:
        shows(page, 1)
        page.get_by_role("button", name="Save and next").click()
        finished(page)
        expect(outbox).to_be_empty()
        assert saved() == [("0", "sentiment", "pos"), ("1", "sentiment", "neg")]


def test_saving_the_item_ahead_leaves_another_tabs_answer_to_it(visit):
    _, first = start_labelling(visit, items=2)
    second = first.context.new_page()
    second.goto(first.url)
    release, _ = hold_answers(first), hold_answers(second)
    for page in (first, second):
        press(page, "1")
        shows_ahead(page, 1)
    press(first, "1")
    press(second, "2")
    second.close()
    release()
    release()
    finished(first)
    assert [value for *_, value in saved()] == ["pos", "pos"]
    expect(first.locator("#outbox")).to_contain_text("sentiment: neg")


def test_an_answer_to_the_item_ahead_comes_back_after_a_scheme_is_added(visit):
    person, page = start_labelling(visit, items=2)
    release = hold_answers(page)
    press(page, "1")
    shows_ahead(page, 1)
    press(page, "2")
    schemes.add(Actor.host(person.member.project), name="comment", type="text")
    release()
    page.wait_for_url("**/annotate")
    expect(page.locator("#outbox")).to_contain_text("item 1")
    page.unroute("**/answers")
    page.reload()
    while page.locator("#workspace[aria-busy=false]").get_attribute("data-item") != "1":
        page.get_by_role("textbox").fill("Fine")
        with page.expect_response("**/answers"):
            press(page, "Control+Enter")
    expect(page.get_by_role("radio", name="Neg")).to_be_checked()
    page.get_by_role("button", name="Save and next").click()
    expect(page.locator("#outbox")).to_be_empty()
