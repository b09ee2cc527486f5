"""From an empty site to an export, with no YAML and no shell."""

import json
import threading

import pytest
from playwright.sync_api import expect

from projects.accounts import invitations
from projects.jobs import worker
from tests.browser.label_page import finished, mark, press, shows
from tests.cast import PASSWORD

pytestmark = pytest.mark.browser
CSV = "key,sentence,source\na,Lina left Oslo,blog\nb,Sam met Paris,news\n"


@pytest.fixture
def background(live_server, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"
    stop = threading.Event()
    thread = threading.Thread(target=worker.work, args=(stop, 1))
    thread.start()
    yield
    stop.set()
    thread.join()


def sign_up(visit, link, name):
    page = visit(None, link)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    click(page, "Continue")
    return page


def click(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def tab(page, name):
    page.get_by_role("navigation", name="Project").get_by_role("link", name=name).click()


def invite(page, role, people):
    page.get_by_label("Role").select_option(role)
    page.get_by_label("Number of people").fill(str(people))
    click(page, "Create")
    return page.locator("#secret").inner_text()


def test_a_manager_two_annotators_and_a_reviewer(background, visit, axe):
    manager = sign_up(visit, invitations.to_first_account(), "organiser")  # the link that the server prints
    manager.get_by_label("Label with a team").check()
    manager.get_by_label("Name of the project").fill("Names")
    axe(manager)
    click(manager, "Create the project")

    click(manager, "Import a file")
    manager.get_by_label("File").set_input_files(
        {"name": "texts.csv", "mimeType": "text/csv", "buffer": CSV.encode()}
    )
    click(manager, "Upload and preview")
    manager.locator("[name=text_column]").select_option("sentence")
    manager.locator("[name=id_column]").select_option("key")
    manager.get_by_role("button", name="Import").click()
    click(manager, "Go to the next step")

    click(manager, "Write the question")
    click(manager, "Ask for another kind of answer")
    click(manager, "Span")
    manager.get_by_label("Name", exact=True).fill("names")
    manager.get_by_label("Question").fill("Mark people and places.")
    manager.get_by_label("Labels", exact=True).fill(
        "person | Somebody's name | p\nplace | A town or a country | l"
    )
    axe(manager)
    click(manager, "Save")
    click(manager, "Preview the page")
    expect(manager.get_by_text("Lina left Oslo")).to_be_visible()

    tab(manager, "Overview")
    click(manager, "See the cost")
    manager.get_by_label("People for each item").select_option("two")
    expect(manager.locator("#cost .stat-value").first).to_have_text("4")
    axe(manager)
    click(manager, "Start, and get the link")
    for_annotators = manager.locator("#secret").inner_text()
    click(manager, "Go to the next step")
    click(manager, "Invite people to help")
    for_reviewer = invite(manager, "reviewer", 1)

    for name, paris in (("coder1", "p"), ("coder2", "l")):
        page = sign_up(visit, for_annotators, name)
        click(page, "Start labelling")
        for item, marks in (("a", {"Lina": "p", "Oslo": "l"}), ("b", {"Sam": "p", "Paris": paris})):
            shows(page, item)
            for words, key in marks.items():
                mark(page, words, key)
            press(page, "Enter")
        finished(page)

    reviewer = sign_up(visit, for_reviewer, "adjudicator")
    click(reviewer, "Review")
    expect(reviewer.get_by_text("Lina left Oslo")).to_have_count(0)
    click(reviewer, "Sam met Paris")
    expect(reviewer.locator("#item")).to_contain_text("Sam met Paris")
    click(reviewer, "Use the answer of coder1")
    click(reviewer, "Decide and next")
    expect(reviewer.locator("#workspace")).to_have_count(0)

    tab(manager, "Browse")
    click(manager, "Sam met Paris")
    axe(manager)
    tab(manager, "Overview")
    expect(manager.get_by_text("1 item decided")).to_be_visible()
    axe(manager)
    click(manager, "Export")
    manager.locator("[name=format]").select_option("jsonl")
    manager.get_by_role("button", name="Export").click()
    with manager.expect_download() as download:
        click(manager, "Download")
    rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]

    def marked(spans):
        return [(span["start"], span["end"], span["text"], span["label"]) for span in spans]

    assert [(row["id"], row["origin"]["names"], marked(row["labels"]["names"])) for row in rows] == [
        ("a", "consensus", [(0, 4, "Lina", "person"), (10, 14, "Oslo", "place")]),
        ("b", "review", [(0, 3, "Sam", "person"), (8, 13, "Paris", "person")]),
    ]
    given = {each["annotator"]: each["value"][1]["label"] for each in rows[1]["answers"]["names"]}
    assert (given["coder1"], given["coder2"]) == ("person", "place")
