"""Work that the server does not have yet is kept, and shown on every page."""

import pytest
from playwright.sync_api import expect

from annotation.models import Flag, Request
from tests.browser.label_page import close_offline, finished, press, saved, shows, start_labelling
from tests.cast import PASSWORD, SENTIMENT, join

pytestmark = pytest.mark.browser

KEPT = "not saved yet, but it is kept in this browser"
COMMENT = {"name": "comment", "type": "text"}


def sign_in(context, name):
    context.clear_cookies(name="sessionid")
    page = context.new_page()
    page.goto("/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Enter")
    expect(page.get_by_role("heading", name="Your projects")).to_be_visible()
    return page


def two_tabs_on_a_saved_answer(visit):
    person, first = start_labelling(visit, schemes=[SENTIMENT, COMMENT])
    person.label({"sentiment": "pos"}, limit=1)
    first.reload()
    second = first.context.new_page()
    second.goto(first.url)
    for page in (first, second):
        shows(page, 1)
        press(page, "ArrowLeft")
        shows(page, 0)
    return first, second


def test_an_unsaved_change_is_marked_everywhere_until_it_is_saved_or_undone(visit, axe):
    person, page = start_labelling(visit, items=2)
    person.label({"sentiment": "pos"})
    page.reload()
    finished(page)
    outbox, badge = page.locator("#outbox"), page.get_by_text("Changed, not saved")
    press(page, "ArrowLeft")
    shows(page, 1)
    page.get_by_text("Neg").click()
    expect(badge).to_be_visible()
    page.get_by_text("Pos", exact=True).click()
    expect(badge).to_be_hidden()
    page.get_by_text("Neg").click()

    page.get_by_role("button", name="Back").click()
    shows(page, 0)
    expect(outbox).to_contain_text("Your answer to item 1 in Reviews is not saved")
    press(page, "ArrowRight")
    expect(badge).to_be_visible()
    shows(page, 1)
    press(page, "ArrowRight")
    finished(page)
    expect(outbox).to_contain_text("did not save the change")
    page.goto("/")
    expect(outbox).to_contain_text("sentiment: neg")
    axe(page)
    assert [value for *_, value in saved()] == ["pos", "pos"]

    outbox.get_by_role("link", name="Open").click()
    shows(page, 1)
    press(page, "Enter")
    finished(page)
    expect(outbox).to_be_empty()
    assert [value for *_, value in saved()] == ["pos", "neg"]


def test_a_flag_and_a_skip_outlive_a_closed_tab_and_are_sent_from_any_page(visit):
    _, page = start_labelling(visit)
    context = page.context
    context.set_offline(True)
    press(page, "f")
    page.keyboard.type("odd\n")
    expect(page.locator("#outbox")).to_contain_text("Your flag on item 0 in Reviews is not saved")
    press(page, "s")
    page.keyboard.type("cut off\n")
    expect(page.get_by_text(f"Your skip is {KEPT}")).to_be_visible()
    close_offline(page)

    context.set_offline(False)
    page = context.new_page()
    with page.expect_response("**/skips"):
        page.goto("/")
    expect(page.locator("#outbox")).to_be_empty()
    assert Flag.objects.get().comment == "odd"
    assert Request.objects.get(status="skipped").reason == "cut off"


def test_a_hanging_server_is_reported_within_seconds(visit):
    _, page = start_labelling(visit)
    hanging = []
    page.route("**/answers", lambda route: hanging.append(route))
    page.reload()  # Chromium applies a new route to an open page only after a moment
    shows(page, 0)
    press(page, "1")
    expect(page.locator("#banner")).to_contain_text(f"slow to answer. Your answer is {KEPT}", timeout=8000)
    hanging[0].continue_()
    shows(page, 1)
    expect(page.locator("#banner")).to_be_empty()


def test_unsent_work_waits_for_its_owner_while_somebody_else_is_signed_in(visit):
    person, page = start_labelling(visit)
    colleague = join(person.member.project, "coder2")
    theirs = sign_in(page.context, "coder2")
    press(page, "2")
    expect(page.locator("#banner")).to_contain_text("Somebody else has signed in")
    page.close()
    expect(theirs.locator("#outbox")).to_contain_text("unsaved work of another account")
    assert not saved() and not colleague.member.requests.exists()

    page = sign_in(theirs.context, "coder1")
    page.goto("/p/reviews/annotate")
    shows(page, 1)
    assert [answer.value for answer in person.member.answers.all()] == ["neg"]


def test_a_stale_revision_is_asked_about_and_keeps_both_changes(visit, axe):
    first, second = two_tabs_on_a_saved_answer(visit)
    first.get_by_role("textbox", name="Which is it?").fill("a comment")
    press(first, "Enter")
    shows(first, 1)

    press(second, "2", "Enter")
    expect(second.locator("#resolution")).to_contain_text("a comment")
    axe(second)
    assert [value for *_, value in saved()] == ["pos", "a comment"]
    second.get_by_role("button", name="Save my changes").click()
    shows(second, 1)
    assert [value for *_, value in saved()] == ["neg", "a comment"]
    expect(first.locator("#outbox")).to_be_empty()


def test_an_unsent_answer_of_several_parts_can_be_read(visit):
    scheme = {"name": "q", "type": "constant_sum", "labels": ["price", "speed"]}
    _, page = start_labelling(visit, schemes=[scheme])
    page.route("**/answers", lambda route: route.abort())
    page.get_by_role("spinbutton", name="Price").fill("70")
    page.get_by_role("spinbutton", name="Speed").fill("30")
    page.get_by_role("button", name="Save and next").click()
    page.goto("/")
    expect(page.locator("#outbox")).to_contain_text("q: (price 70, speed 30)")


def test_saving_an_answer_again_puts_it_back_after_another_tab_changed_it(visit):
    person, page = start_labelling(visit, items=1)
    task = person.next()
    press(page, "1")
    finished(page)
    press(page, "ArrowLeft")
    shows(page, 0)
    person.answer(task, {"sentiment": "neg"}, revise=True)
    page.wait_for_timeout(550)  # a prefilled answer cannot be saved unread
    page.get_by_role("button", name="Save and next").click()
    page.get_by_role("button", name="Save my changes").click()
    finished(page)
    assert saved() == [("0", "sentiment", "pos")]


def test_a_page_whose_scripts_do_not_arrive_says_so(visit):
    _, page = start_labelling(visit)
    expect(page.locator("#loading")).to_have_count(0)
    page.route("**/session.js", lambda route: route.abort())
    page.reload()
    expect(page.get_by_text("This page has not finished loading")).to_be_visible()


def test_answers_from_two_tabs_are_both_kept_while_the_server_is_down(visit):
    _, first = start_labelling(visit, schemes=[SENTIMENT, COMMENT])
    second = first.context.new_page()
    second.goto(first.url)
    shows(second, 0)
    first.context.set_offline(True)
    for page, comment in ((first, "from the first"), (second, "from the second")):
        page.get_by_text("Neg").click()
        page.get_by_role("textbox", name="Which is it?").fill(comment)
        press(page, "Control+Enter")
        expect(page.get_by_text(KEPT)).to_be_visible()
    close_offline(first)
    close_offline(second)

    second.context.set_offline(False)
    page = second.context.new_page()
    page.goto("/")
    outbox = page.locator("#outbox")
    expect(outbox.get_by_role("link", name="Open")).to_be_visible()
    expect(outbox).to_contain_text("from the second")
    assert [value for *_, value in saved()] == ["neg", "from the first"]
    outbox.get_by_role("link", name="Open").click()
    expect(page.get_by_role("textbox", name="Which is it?")).to_have_value("from the second")
    expect(outbox).to_be_empty()


def test_opening_an_item_that_was_skipped_meanwhile_says_so(visit):
    person, page = start_labelling(visit)
    request = Request.objects.get().pk
    person.browser().post(
        "/api/v1/projects/reviews/skips", {"request": request, "reason": "Unclear"}, format="json"
    )
    page.goto(f"{page.url}?request={request}")
    shows(page, 1)
    expect(page.locator("#banner")).to_contain_text("That item was skipped")


def test_saving_in_one_tab_leaves_another_tabs_unsaved_change(visit):
    first, second = two_tabs_on_a_saved_answer(visit)
    first.get_by_role("textbox", name="Which is it?").fill("a comment")
    first.locator("#forward").click()
    shows(first, 1)
    press(second, "2", "Enter")
    shows(second, 1)

    first.locator("#outbox").get_by_role("link", name="Open").click()
    expect(first.get_by_role("textbox", name="Which is it?")).to_have_value("a comment")
    press(first, "Enter")
    first.get_by_role("button", name="Save my changes").click()
    shows(first, 1)
    assert [value for *_, value in saved()] == ["neg", "a comment"]
    expect(first.locator("#outbox")).to_be_empty()
