import pytest
from playwright.sync_api import expect

from annotation import progress, suggestions
from annotation.models import Answer, Flag, Request
from annotation.options import Assignment, PreAnnotation, Suggestions
from annotation.suggestions import Suggestion, SuggestionSource
from tests.browser.label_page import close_offline, finished, press, press_at, saved, shows, start_labelling
from tests.cast import PASSWORD, join, make_project

pytestmark = pytest.mark.browser

SHOWN = Suggestions(display="before_label")


def test_one_key_labels_and_the_rest_of_the_keys_work(visit, axe):
    _, page = start_labelling(visit, items=4)
    page.evaluate("window.samePage = true")
    axe(page)
    press(page, "1")
    shows(page, 1)
    press(page, "2")
    shows(page, 2)

    for item in (1, 0):
        press(page, "ArrowLeft")
        shows(page, item)
    expect(page.get_by_role("radio", name="Pos")).to_be_checked()
    press(page, "2")
    shows(page, 1)
    press(page, "ArrowRight")
    shows(page, 2)

    press(page, "f")
    page.keyboard.type("1 typo\n")
    expect(page.get_by_text("Flagged")).to_be_visible()
    press(page, "s")
    page.keyboard.type("cut off\n")
    shows(page, 3)
    press(page, "?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    press(page, "2", "Escape", "1")
    finished(page)

    expect(page.get_by_role("heading", level=1)).to_have_text("3 of 4 labelled by you")
    assert [(item, value) for item, _, value in saved()] == [("1", "neg"), ("0", "neg"), ("3", "pos")]
    assert Flag.objects.get().comment == "1 typo"
    assert Request.objects.get(status="skipped").reason == "cut off"
    assert page.evaluate("window.samePage")


def test_q2_a_stale_tab_is_shown_its_conflict(visit):
    _, first = start_labelling(visit)
    stale = first.context.new_page()
    stale.goto(first.url)
    shows(stale, 0)
    press(first, "1")
    shows(first, 1)

    press(stale, "2")
    expect(stale.get_by_text("You have already answered this item")).to_be_visible()
    assert saved() == [("0", "sentiment", "pos")]
    stale.get_by_role("button", name="Replace it").click()
    shows(stale, 1)
    assert saved() == [("0", "sentiment", "neg")]
    assert Answer.objects.count() == 2


def test_q3_reloads_keep_the_item_and_its_draft(visit):
    person, page = start_labelling(visit)
    page.get_by_text("Neg").click()
    for _ in range(5):
        page.reload()
        shows(page, 0)
    expect(page.get_by_role("radio", name="Neg")).to_be_checked()
    assert Request.objects.count() == 1
    assert len(person.label({"sentiment": "pos"})) == 6


def test_q4_doubled_and_held_keys_label_one_item(visit):
    _, page = start_labelling(visit)
    page.evaluate("""() => {
      const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
      press();
      setTimeout(press, 20);
    }""")
    shows(page, 1)
    page.keyboard.down("2")
    shows(page, 2)
    for _ in range(10):
        page.keyboard.down("2")  # sent as repeats
    page.keyboard.up("2")
    shows(page, 2)
    assert [(item, value) for item, _, value in saved()] == [("0", "pos"), ("1", "neg")]
    expect(page.locator("#answered")).to_have_text("2")


def test_q5_a_late_answer_is_refused_in_plain_sight(visit):
    person, page = start_labelling(
        visit, items=1, sections=[Assignment(labels_per_item=1, hold_minutes=1e-6)]
    )
    join(person.member.project, "coder2").label({"sentiment": "neg"})
    press(page, "1")
    expect(page.locator("#banner")).to_contain_text("was not saved. This item is not yours")
    finished(page)
    assert saved() == [("0", "sentiment", "neg")]
    page.goto("/")
    expect(page.locator("#outbox")).to_contain_text("sentiment: pos")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Discard").click()
    expect(page.locator("#outbox")).to_be_empty()


def test_q6_a_changed_choice_keeps_the_last(visit):
    scale = {"name": "stars", "type": "likert", "options": {"size": 5}}
    _, page = start_labelling(visit, schemes=[scale])
    for point in "254":
        page.get_by_role("radio", name=point).click()
    press(page, "Enter")
    shows(page, 1)
    page.get_by_label("Save on a click").check()
    page.get_by_role("radio", name="3").dblclick()
    shows(page, 2)
    assert saved() == [("0", "stars", "4"), ("1", "stars", "3")]


def test_an_answer_outlives_a_dropped_connection_a_closed_tab_and_a_lost_session(visit):
    _, page = start_labelling(visit)
    context, unsaved = page.context, "not saved yet, but it is kept in this browser"
    context.set_offline(True)
    press(page, "1")
    expect(page.get_by_text(unsaved)).to_be_visible()
    context.set_offline(False)
    shows(page, 1)
    expect(page.locator("#banner")).to_be_empty()

    context.set_offline(True)
    press(page, "2")
    expect(page.get_by_text(unsaved)).to_be_visible()
    close_offline(page)
    context.set_offline(False)
    page = context.new_page()
    page.goto("/p/reviews/annotate")
    shows(page, 2)

    context.clear_cookies(name="sessionid")
    press(page, "1")
    page.get_by_role("link", name="Sign in").click()
    page.get_by_label("Username").fill("coder1")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Enter")
    shows(page, 3)
    assert [value for *_, value in saved()] == ["pos", "neg", "pos"]


BY_INITIAL = {"keybinding_strategy": "mnemonic"}
EVERY_TYPE = [
    {"name": "mood", "type": "radio", "labels": ["pos", "neg"], "options": {"required": True, "free_response": "Why?"}},
    {"name": "topic", "type": "select", "labels": ["food", "price"]},
    {"name": "stars", "type": "likert", "options": {"size": 5, "min_label": "Poor", "max_label": "Fine"}},
    {"name": "about", "type": "multiselect", "labels": ["staff", "noise"], "options": BY_INITIAL},
    {"name": "names", "type": "span", "labels": ["place"]},
    {"name": "guests", "type": "number", "options": {"min_value": 1, "max_value": 9}},
    {"name": "sure", "type": "slider", "options": {"min_value": 0, "max_value": 10, "starting_value": 5}},
    {
        "name": "fault",
        "type": "text",
        "options": {
            "min_chars": 3,
            "required": True,
            "display_logic": {"show_when": [{"schema": "mood", "operator": "equals", "value": "neg"}]},
        },
    },
]  # fmt: skip
EVERY_VALUE = {
    "mood": "neg",
    "topic": "price",
    "stars": "2",
    "about": ["staff", "noise"],
    "names": [{"start": 0, "end": 4, "label": "place"}],
    "guests": 3,
    "sure": 6,
    "fault": "cold soup",
}


def test_every_type_on_one_page(visit, axe):
    _, page = start_labelling(visit, schemes=EVERY_TYPE)
    fault = page.locator("[data-scheme=fault]")
    expect(fault).to_be_hidden()
    press(page, "Enter")
    expect(page.locator("[data-scheme=mood]")).to_contain_text("This needs an answer")

    page.get_by_text("Neg", exact=True).click()
    press(page, "s", "n", "t")  # a label has taken Skip's letter
    page.locator(".span-menu").get_by_text("Place").click()
    page.get_by_role("combobox").select_option("price")
    page.get_by_role("radio", name="2").click()
    page.get_by_role("slider").press("ArrowRight")
    page.get_by_role("spinbutton").fill("30")
    page.get_by_label("Why?").fill("said so")
    fault.get_by_role("textbox").fill("co")
    press(page, "Enter")
    expect(fault).to_contain_text("at least 3 characters; this has 2")
    expect(page.locator("[data-scheme=guests] [role=alert]")).to_contain_text("9")
    axe(page)

    page.get_by_role("spinbutton").fill("3")
    fault.get_by_role("textbox").fill("cold soup")
    page.reload()
    shows(page, 0)
    press(page, "Enter")
    shows(page, 1)
    assert {scheme: value for _, scheme, value in saved()} == EVERY_VALUE
    assert Answer.objects.get(scheme__name="mood").note == "said so"


def test_every_type_takes_a_pre_annotation(visit):
    items = [{"text": "text", "predictions": EVERY_VALUE}]
    _, page = start_labelling(
        visit, items=items, schemes=EVERY_TYPE, sections=[PreAnnotation(enabled=True), SHOWN]
    )
    expect(page.get_by_text("Filled in by a model")).to_have_count(len(EVERY_TYPE))
    press(page, "Enter")
    finished(page)
    assert {scheme: value for _, scheme, value in saved()} == EVERY_VALUE
    assert set(Answer.objects.values_list("visibility", "accepted")) == {("shown", False)}


class SlowModel(SuggestionSource):
    ready = False

    def enabled(self, project):
        return True

    def lookup(self, project, schemes, items):
        offer = Suggestion("neg", 0.83, "It <b>complains</b>.", "Kappa 0.7")
        return {item.pk: {"sentiment": offer} for item in items if self.ready}

    def prepare(self, project, item, offers):
        return not offers


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(suggestions, "SOURCES", [SlowModel()])
    return suggestions.SOURCES[0]


def test_a_suggestion_arrives_late_and_is_accepted_by_key(visit, model):
    _, page = start_labelling(visit, sections=[SHOWN])
    expect(page.get_by_text("still reading")).to_be_visible()
    model.ready = True
    expect(page.locator(".suggestion")).to_contain_text("83% confident")
    page.get_by_text("Reasoning").click()
    expect(page.get_by_text("It <b>complains</b>.")).to_be_visible()
    press(page, "a")
    shows(page, 1)
    answer = Answer.objects.get()
    assert (answer.value, answer.accepted, answer.visibility) == ("neg", True, "shown")


def test_after_label_opens_a_disagreement_and_keeps_the_blind_answer(visit, axe, model):
    model.ready = True
    _, page = start_labelling(visit, sections=[Suggestions(display="after_label")])
    assert "complains" not in page.content()
    for key, item in (("Enter", 1), ("a", 2)):
        press(page, "1")
        expect(page.locator("#resolution")).to_contain_text("complains")
        if item == 1:
            axe(page)
        press(page, key)
        shows(page, item)
    assert [value for *_, value in saved()] == ["pos", "neg"]
    assert [answer.value for answer in Answer.objects.evidence()] == ["pos", "pos"]


def test_the_preview_shows_tooltips_and_saves_nothing(visit):
    project = make_project()
    project.schemes.update(labels=[{"id": 1, "name": "pos", "tooltip": "<b>Glad</b><br>or content"}])
    page = visit(join(project, "organiser", "manager"), "/p/reviews/preview")
    expect(page.get_by_text("Glad or content")).to_be_visible()
    press(page, "1")
    expect(page.get_by_text("A preview saves nothing")).to_be_visible()
    assert not Request.objects.exists()


def test_a_hint_is_awaited_without_holding_up_the_page(visit, model, monkeypatch):
    monkeypatch.setattr(model, "gives_hints", lambda project, request: True)
    model.ready = True
    _, page = start_labelling(visit, sections=[SHOWN])
    replies = iter([{"hint": None, "pending": True}, {"hint": "Mind the <last> word.", "pending": False}])
    page.route("**/hints", lambda route: route.fulfill(json=next(replies)))
    press(page, "h")
    expect(page.locator("#hint-text")).to_have_text("Mind the <last> word.")
    press(page, "1")
    shows(page, 1)
    expect(page.locator("#hint-text")).to_be_hidden()


def test_a_locked_pre_annotation_cannot_be_changed(visit):
    locked = PreAnnotation(enabled=True, allow_modification=False)
    _, page = start_labelling(visit, items=[{"text": "text", "predictions": "neg"}], sections=[locked, SHOWN])
    press(page, "1", "Enter")
    finished(page)
    assert saved() == [("0", "sentiment", "neg")]


def test_the_empty_page_follows_the_reason_for_no_work(visit, monkeypatch):
    monkeypatch.setattr(progress, "NO_WORK_REASONS", [lambda actor: "A sample is being drawn."])
    _, page = start_labelling(visit, items=1)
    press(page, "1")
    expect(page.locator("#no-work")).to_contain_text("A sample is being drawn.")
    progress.NO_WORK_REASONS[0] = lambda actor: "The budget is spent."
    expect(page.locator("#no-work-reason")).to_have_text("The budget is spent.")


def test_a_doubled_enter_does_not_save_the_next_item_unread(visit):
    _, page = start_labelling(visit, schemes=[{"name": "names", "type": "span", "labels": ["person"]}])
    page.evaluate("""() => {
      const enter = () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
      const workspace = document.getElementById("workspace");
      const again = new MutationObserver(() => workspace.dataset.item === "1" && setTimeout(enter, 80));
      again.observe(workspace, { attributeFilter: ["data-item"] });
      enter();
    }""")
    expect(page.locator("#banner")).to_contain_text("only just appeared")
    assert saved() == [("0", "names", [])]
    page.wait_for_timeout(500)
    press(page, "Enter")
    shows(page, 2)


def test_a_bounce_labels_one_item_and_quick_deliberate_keys_label_each(visit):
    _, page = start_labelling(visit)
    press_at(page, "1", 1000)
    shows(page, 1)
    press_at(page, "1", 1200)
    press_at(page, "2", 1300)
    shows(page, 2)
    press_at(page, "2", 1560)
    shows(page, 3)
    assert [(item, value) for item, _, value in saved()] == [("0", "pos"), ("1", "neg"), ("2", "neg")]


def test_a_cancelled_reason_is_forgotten_and_a_note_asks_for_its_answer(visit):
    schemes = [EVERY_TYPE[0] | {"options": {"free_response": "Why?"}}, EVERY_TYPE[1]]
    _, page = start_labelling(visit, schemes=schemes)
    press(page, "s")
    page.keyboard.type("never mind")
    press(page, "Escape")
    page.locator("#toolbar").get_by_role("button", name="Skip").click()
    expect(page.get_by_label("Reason")).to_be_empty()
    press(page, "Escape")
    page.get_by_role("combobox").select_option("food")
    page.get_by_label("Why?").fill("unsure")
    press(page, "Enter")
    expect(page.locator("[data-scheme=mood]")).to_contain_text("Choose an answer to go with what you wrote")
