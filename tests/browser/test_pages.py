import itertools

import pytest
from playwright.sync_api import expect

from annotation.models import Answer
from projects.schemes.display_logic import Condition
from tests.browser.label_page import press, press_at
from tests.cast import join, make_project

pytestmark = pytest.mark.browser


def test_review_by_keyboard_and_the_shared_pages_are_accessible(visit, axe):
    project = make_project(items=3)
    join(project, "coder1").label({"sentiment": "pos"})
    join(project, "coder2").label({"sentiment": "neg"})
    page = visit(None, "/")
    axe(page)
    page = visit(join(project, "organiser", "manager"), "/")
    for path in ("/", "/admin/", "/no-such-page", "/p/reviews/review"):
        page.goto(path)
        axe(page)

    press(page, "j", "j", "o")
    for item, key in (("1", "2"), ("2", "ArrowRight"), ("0", "1")):
        expect(page.locator("#item")).to_have_text(f"text {item}")
        press(page, key)
    expect(page.locator("#item")).to_have_text("text 2")
    decided = {decision.item.external_id: decision.value for decision in Answer.objects.decisions()}
    assert decided == {"1": "neg", "0": "pos"}


def test_the_theme_switch_holds_across_pages_and_the_admin(visit):
    page = visit(join(make_project(), "organiser", "manager"), "/", color_scheme="light")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.goto("/admin/")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_page_and_the_server_agree_on_display_logic(visit):
    operands = {
        ("equals", "not_equals", "contains", "not_contains"): [
            "pos",
            "POS",
            "os",
            3,
            ["neg", "3.0"],
            "STRASSE",
        ],
        ("matches",): ["^p", "(?i)S$", r"\d"],
        ("empty", "not_empty"): [None],
        ("gt", "gte", "lt", "lte", "length_gt", "length_lt"): [0, 1, "3"],
        ("in_range", "not_in_range", "length_in_range"): [[0, 2], [3, 3]],
    }
    conditions = [
        Condition(schema="other", operator=operator, value=value, case_sensitive=exact)
        for operators, values in operands.items()
        for operator, value, exact in itertools.product(operators, values, (True, False))
    ]
    answers = [None, "pos", "3", 3, 0, 2.5, "Straße", "🙂", [], ["pos", "neg"], [{"label": "pos"}]]
    cases = list(itertools.product(conditions, answers))
    in_browser = visit(None, "/").evaluate(
        "async (cases) => { const { holds } = await import('/static/annotation/logic.js');"
        " return cases.map((pair) => holds(...pair)); }",
        [[condition.model_dump(), answer] for condition, answer in cases],
    )
    assert not [case for case, held in zip(cases, in_browser, strict=True) if case[0].holds(case[1]) != held]


def test_a_reviewer_is_asked_before_replacing_a_decision_and_no_doubled_enter_answers(visit):
    project = make_project(items=1)
    join(project, "coder1").label({"sentiment": "pos"})
    join(project, "coder2").label({"sentiment": "neg"})
    first = visit(join(project, "reviewer1", "reviewer"), "/p/reviews/review/next")
    second = visit(join(project, "reviewer2", "reviewer"), first.url)
    expect(second.get_by_text("has this case open")).to_be_visible()
    first.get_by_role("radio", name="Pos").wait_for()
    press(first, "1")
    expect(first.get_by_text("Nothing to review")).to_be_visible()

    second.get_by_role("radio", name="Neg").wait_for()
    second.add_init_script("performance.now = () => 0")  # no time passes on the next page
    press(second, "2")
    expect(second.get_by_text("Your decision is not saved")).to_be_visible()
    expect(second.get_by_role("radio", name="Neg")).to_be_checked()
    press(second, "Enter")
    second.evaluate("performance.now = () => 1000")
    assert Answer.objects.decisions().get().value == "pos"
    press(second, "Enter")
    expect(second.get_by_text("Nothing to review")).to_be_visible()
    assert Answer.objects.decisions().get().value == "neg"


def test_a_decision_that_never_arrived_comes_back_and_replaces_none_unasked(visit):
    project = make_project(items=1)
    join(project, "coder1").label({"sentiment": "pos"})
    join(project, "coder2").label({"sentiment": "neg"})
    page = visit(join(project, "reviewer1", "reviewer"), "/p/reviews/review/next")
    case, note, unsaved = page.url, page.get_by_label("Note, if you like"), page.locator("#unconfirmed")
    use_neg = page.get_by_role("button", name="Use the answer of coder2")
    page.get_by_role("radio", name="Neg").check()
    note.fill("Sarcasm")
    page.route(case, lambda route: route.abort(), times=1)
    with page.expect_event("load"):  # of the browser's error page
        note.press("Enter")
    page.goto("/p/reviews/review/next")
    expect(unsaved).to_contain_text("Sarcasm")

    other = join(project, "reviewer2", "reviewer")
    assert other.browser().post(case, {"value": '"pos"'}, format="multipart").status_code == 302
    unsaved.get_by_role("button", name="Send now").click()
    expect(page.get_by_text("reviewer2 decided it")).to_be_visible()
    expect(page.get_by_role("radio", name="Neg")).to_be_checked()
    use_neg.click()
    page.get_by_role("button", name="Replace their decision").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert Answer.objects.decisions().values_list("note", flat=True).latest("id") == "Sarcasm"
    page.goto(case)
    expect(page.get_by_role("radio", name="Neg")).to_be_checked()
    expect(unsaved).to_be_empty()


def test_a_bounce_decides_one_case(visit):
    project = make_project(items=2)
    join(project, "coder1").label({"sentiment": "pos"})
    join(project, "coder2").label({"sentiment": "neg"})
    page = visit(join(project, "reviewer1", "reviewer"), "/p/reviews/review/next")
    page.get_by_role("radio", name="Pos").wait_for()
    with page.expect_navigation():
        press_at(page, "1", 1000)
    page.get_by_role("radio", name="Pos").wait_for()
    press_at(page, "1", 1200)
    expect(page.get_by_role("radio", name="Pos")).not_to_be_checked()
    press_at(page, "2", 1300)
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert [each.value for each in Answer.objects.decisions().order_by("id")] == ["pos", "neg"]
