import pytest
from playwright.sync_api import expect

from annotation.models import Answer
from tests.browser.label_page import box_of, finished, mark, press, saved, shows, start_labelling
from tests.cast import edit_scheme, join
from tests.projects.schemes.test_per_step import COLUMNS, SPANS, scheme_of, showing
from tests.projects.schemes.test_steps import EACH, FIRST, ITEM, steps

pytestmark = pytest.mark.browser


def test_the_first_wrong_step_takes_one_click_or_one_key(visit, axe):
    _, page = start_labelling(visit, items=[ITEM] * 3, schemes=[FIRST])
    page.locator("#item [data-step='3']").get_by_text("Went wrong first").click()
    axe(page)
    press(page, "Enter")
    shows(page, 1)
    press(page, "j", "j", "x")
    shows(page, 2)
    press(page, "n")
    finished(page)
    assert [value for *_, value in saved()] == [3, 2, 0]


def test_each_step_is_answered_by_key_or_all_at_once_and_then_reviewed(visit, axe):
    each = EACH | {"options": EACH["options"] | {"required": True}}
    note = {
        "name": "note",
        "type": "text",
        "description": "Why?",
        "options": {"turn_level": True, "turn_kinds": ["call"]},
    }
    person, page = start_labelling(
        visit, items=[ITEM, {"text": "user: hi\nassistant: no\nassistant: go"}], schemes=[each, note, FIRST]
    )
    press(page, "1", "2", "Enter")
    expect(page.get_by_text("Step 4: This needs an answer.")).to_be_visible()
    page.get_by_role("textbox", name="Step 3: Why?").fill("wrong city")
    axe(page)
    page.locator("#questions").get_by_role("button", name="Ok").click()
    press(page, "Enter")
    shows(page, 1)
    page.locator("#questions [data-step='3']").get_by_text(
        "Bad"
    ).click()  # plain text has no place for controls
    axe(page)
    press(page, "k", "1", "Enter")
    finished(page)
    assert [value for *_, value in saved()] == [
        steps("ok", "bad", "ok"),
        steps(None, "wrong city"),
        steps("ok", "bad"),
        [],
    ]

    project = person.actor.project
    join(project, "coder2").label({"q": steps("ok", "bad", "bad")}, limit=1)
    page = visit(join(project, "reviewer1", "reviewer"), "/p/reviews/review/next")
    expect(page.get_by_text("Steps answered: 2 of 3.")).to_be_visible()
    axe(page)
    page.get_by_role("button", name="Next without an answer").click()
    with page.expect_navigation():
        press(page, "2", "Enter")
    assert Answer.objects.decisions().get().value == steps("ok", "bad", "bad")


def test_each_step_has_its_own_sides_texts_question_links_and_edit(visit, axe):
    kinds = ("pairwise", "bws", "extractive_qa", "span_link", "text_edit")
    schemes = [
        SPANS,
        *(scheme_of(type, turn_first=3) | {"name": type, "description": type} for type in kinds),
    ]
    _, page = start_labelling(visit, items=[COLUMNS] * 2, schemes=schemes, sections=[showing(COLUMNS)])
    step = page.locator("#item [data-step='3']")
    swapped = step.locator(".side").first.locator(".literal").text_content() == "Fly"
    step.get_by_role("group", name="Step 3: pairwise").get_by_role("radio").first.check()
    step.get_by_role("radio", name="Best: C").check()
    step.get_by_role("radio", name="Worst: A").check()
    expect(step.get_by_text("Where from?")).to_be_visible()
    step.get_by_text("The text has no answer").click()
    for words in ("Lina", "Oslo"):
        step.locator(".span-text").first.scroll_into_view_if_needed()
        box = box_of(step.locator(".span-text").first, words)
        page.mouse.dblclick(box["left"] + 4, box["top"] + 4)
        step.locator(".span-menu").first.get_by_role("button").first.click()
    for words in ("Lina", "Oslo"):
        step.locator(".link-ends").get_by_role("button", name=words).click()
    step.get_by_role("textbox").fill("Lina left Bergen")
    axe(page)
    press(page, "Control+Enter")
    shows(page, 1)
    link = {"label": "a", "source": {"start": 3, "end": 7}, "target": {"start": 13, "end": 17}}
    assert [value[-1]["value"] for _, scheme, value in saved() if scheme in kinds] == [
        "AB"[swapped],
        {"best": "C", "worst": "A"},
        [],
        [link],
        "Lina left Bergen",
    ]
    assert Answer.objects.first().swapped == swapped


def test_spans_on_a_trace_are_marked_in_its_transcript(visit):
    _, page = start_labelling(visit, items=[ITEM], schemes=[SPANS | {"options": {}}])
    mark(page, "Oslo", "1")
    press(page, "Enter")
    finished(page)
    assert saved() == [("0", "spans", [{"start": 11, "end": 15, "label": "a"}])]


def test_a_saved_answer_that_no_longer_fits_its_question_is_marked(visit):
    person, page = start_labelling(visit, items=[ITEM], schemes=[EACH])
    person.label({"q": steps("ok", "bad", "ok")})
    for last, marks in ((None, 0), (3, 1)):
        scheme = person.actor.project.schemes.get()
        edit_scheme(scheme, meaning_changed=False, options=scheme.options | {"turn_last": last})
        page.reload()
        finished(page)
        press(page, "ArrowLeft")
        shows(page, 0)
        expect(page.get_by_text("no longer fits")).to_have_count(marks)
