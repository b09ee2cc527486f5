from pathlib import Path

import pytest
from playwright.sync_api import expect

from annotation.crowd.options import AttentionChecks, Briefing, ClosingSurvey, OpeningSurvey, Practice
from annotation.models import Answer
from tests.annotation.crowd.study import CHECKS, link_for, make_study
from tests.cast import join

pytestmark = pytest.mark.browser
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}
READY = "#workspace[aria-busy=false]:visible"

# A worker who presses the pages' own controls from within them, for far less CPU than Playwright's clicks take.
SIMULATED = """
const find = (selector) => document.querySelector(selector);
const choices = () => [...document.querySelectorAll("#questions label")];
let last;
const timer = setInterval(() => {
  const button = find("[name=ticket] ~ .actions button, [data-take=agree]:enabled");
  const text = find("#workspace[aria-busy=false] #item")?.innerText;
  if (button || find("#code")) {
    clearInterval(timer);
    button ? button.click() : console.info(`code ${find("#code").innerText}`);
  } else if (text && text !== last) {
    last = text;
    choices().find((each) => each.innerText.includes(text.startsWith("Check") ? "Neg" : "Pos")).click();
    find("[data-action=save]").click();
  }
}, 30);
"""


def click(page, name):
    page.get_by_role("button", name=name).click()


def label(page, pages, check="Neg", item="Pos"):
    text = page.locator("#item")
    for left in reversed(range(pages)):
        page.wait_for_selector(READY)
        shown = text.inner_text()
        page.get_by_label(check if shown.startswith("Check") else item).check()
        page.locator("[data-action=save]").click()
        if left:
            expect(text).not_to_have_text(shown)


def test_a_worker_on_a_phone_takes_every_step_and_is_sent_back(visit, live_server, axe):
    project = make_study(quota=2, return_url=f"{live_server.url}/healthz?cc={{code}}", redirect_seconds=1)

    def at(step):
        page.wait_for_selector(f"[data-step-name={step}] button:enabled")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

    first = visit(None, link_for(project, "w1"), **PHONE)
    click(first, "Begin")
    click(first, "I agree to take part")
    expect(first.get_by_text("Praise is Pos.")).to_be_visible()
    page = visit(None, link_for(project, "w1"), **PHONE)
    page.get_by_label("Return code").fill(first.locator("#own-return-code").inner_text())
    click(page, "Go on")
    at("instructions")
    click(page, "Continue")
    at("survey")
    click(page, "Continue")
    expect(page.get_by_text("This needs an answer.")).to_have_count(2)
    page.get_by_label("Arabic").tap()
    page.get_by_label("Yes").tap()
    click(page, "Continue")
    at("practice")
    page.get_by_label("Neg").tap()
    click(page, "Check my answer")
    expect(page.locator("#feedback")).to_contain_text("That is not right.The right answer:PosIt is praise.")
    axe(page)
    click(page, "Continue")
    label(page, 4)
    at("closing_survey")
    click(page, "Continue")
    page.wait_for_url("**/healthz?cc=DONE1")
    assert project.participants.get().checks == [True, True]


def test_thirty_workers_go_from_the_link_to_the_payment_files(visit):
    one_check = AttentionChecks(items=CHECKS.items[:1])
    without = (Briefing(), OpeningSurvey(), Practice(), ClosingSurvey())
    project = make_study(one_check, *without, items=29, quota=1, places=29, redirect_seconds=None)

    phone = visit(None, link_for(project, "careless"), reduced_motion="reduce", **PHONE)
    click(phone, "Begin")
    click(phone, "I agree to take part")
    label(phone, 2, check="Pos", item="Neg")
    expect(phone.locator("#code")).to_have_text("DONE1")
    phone.add_init_script(SIMULATED)

    def arrive(name):
        phone.context.clear_cookies()  # a new browser would cost more than all of a worker's pages
        phone.goto(link_for(project, name), wait_until="commit")

    def work(name):
        with phone.expect_console_message(lambda said: said.text.startswith("code")) as last_page:
            arrive(name)
        assert last_page.value.text == "code DONE1"

    def turned_away(name):
        arrive(name)
        return phone.get_by_role("alert")

    honest = [f"{number:024x}" for number in range(29)]
    for name in honest[:-1]:
        work(name)
    expect(turned_away(honest[-1])).to_contain_text("All places")

    page = visit(join(project, "boss", "manager"), "/p/reviews/settings/workers")
    expect(page.get_by_role("row", name="careless")).to_contain_text("0 of 1")
    page.get_by_role("link", name="careless").click()
    page.get_by_role("link", name="Reject their work").click()
    click(page, "Reject all their work")
    expect(page.get_by_text("is rejected.")).to_be_visible()
    expect(turned_away("careless")).to_contain_text("can no longer take part")
    work(honest[-1])
    labels = Answer.objects.labels()
    assert [each.value for each in labels] == ["pos"] * 29 and len({each.item_id for each in labels}) == 29

    page.reload()
    click(page, "Make a payment for 29 workers")
    for words, line in (("Ids to approve", "{}"), ("Bonuses to pay", "{},0.04")):
        with page.expect_download() as download:
            page.get_by_role("link", name=words).click()
        assert Path(download.value.path()).read_text().splitlines() == [line.format(name) for name in honest]


def test_a_survey_that_another_tab_has_answered_says_so_and_keeps_what_was_entered(visit):
    first = visit(None, link_for(make_study(Briefing()), "w1"))
    click(first, "Begin")
    click(first, "I agree to take part")
    expect(first.get_by_label("Arabic")).to_be_visible()
    second = first.context.new_page()
    second.goto(first.url)
    for page, language in ((first, "Arabic"), (second, "English")):
        page.get_by_label(language).check()
        page.get_by_label("Yes").check()
        with page.expect_response("**/api/**/step"):
            click(page, "Continue")
    expect(second.locator("#banner")).to_contain_text("Nothing was saved")
    expect(second.get_by_label("English")).to_be_checked()
    second.locator("#banner").get_by_role("button", name="Continue").click()
    expect(second.locator("[data-step-name=practice]")).to_be_visible()
