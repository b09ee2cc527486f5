"""What every form gets from the page's script."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from projects.models import Project
from tests.cast import PASSWORD, join

pytestmark = pytest.mark.browser


def test_a_double_click_makes_one_key_and_shows_it(visit, manager, project):
    page = visit(manager, "/p/reviews/settings/keys")
    page.get_by_label("Name").fill("script")
    page.get_by_role("button", name="Create").dblclick(delay=20)
    expect(page.locator("#secret")).to_contain_text("potato_")
    page.reload()
    expect(page.get_by_text("That form was sent twice")).to_be_visible()
    assert project.keys.count() == 1


def test_an_edit_is_not_lost_to_a_link_or_a_colleague(visit, axe, manager, project):
    page, asked = visit(manager, f"/admin/projects/project/{project.pk}/change/"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.get_by_label("Instructions").click()
    page.keyboard.type("Mine")
    page.get_by_role("link", name="Projects").first.click(no_wait_after=True)
    expect(page.get_by_label("Instructions")).to_have_value("Mine")

    Project.objects.update(instructions="Theirs")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("It now says: Theirs")).to_be_visible()
    expect(page.get_by_label("Instructions")).to_have_value("Mine")
    axe(page)
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/settings")
    assert (asked, Project.objects.get().instructions) == (["beforeunload"], "Mine")


def test_sending_one_form_asks_before_it_empties_its_neighbour(visit, manager):
    manager.key()
    page, asked = visit(manager, "/p/reviews/settings/keys"), []
    page.on(
        "dialog",
        lambda box: (asked.append(box.type), box.accept() if box.type == "confirm" else box.dismiss()),
    )
    page.get_by_label("Name").click()
    page.keyboard.type("script")
    with page.expect_event("dialog", lambda box: box.type == "beforeunload"):
        page.get_by_role("button", name="Revoke").click(no_wait_after=True)
    expect(page.get_by_label("Name")).to_have_value("script")
    assert asked[-1] == "beforeunload"


def send_to_a_failing_server(page, button, fail):
    page.route("**/*", fail, times=1)
    with page.expect_event("load"):  # of an error page
        page.get_by_role("button", name=button).click()


@pytest.mark.parametrize(
    "fail", [lambda route: route.abort(), lambda route: route.fulfill(status=502, body="Bad Gateway")]
)
def test_a_form_that_never_arrived_is_kept_and_sent_again(visit, axe, manager, project, fail):
    page = visit(manager, f"/admin/projects/project/{project.pk}/change/")
    address, kept = page.url, page.locator("#unconfirmed")
    page.get_by_label("Instructions").fill("<b>Mine</b>\nand more")
    send_to_a_failing_server(page, "Save", fail)

    page.goto(address)
    expect(kept).to_contain_text("may not be saved")
    expect(kept).to_contain_text("<b>Mine</b>")
    axe(page)
    kept.get_by_role("button", name="Send now").click()
    page.wait_for_url("**/settings")
    expect(kept).to_be_empty()
    assert Project.objects.get().instructions.splitlines() == ["<b>Mine</b>", "and more"]


def test_a_form_whose_reply_was_lost_is_carried_out_once(visit, manager, project):
    page = visit(manager, "/p/reviews/settings/keys")
    address = page.url
    page.get_by_label("Name").fill("script")

    def lose_the_reply(route):
        cookies = page.context.cookies()
        route.fetch()
        page.context.add_cookies(cookies)  # Playwright has applied the reply's
        route.abort()

    send_to_a_failing_server(page, "Create", lose_the_reply)
    assert project.keys.count() == 1

    page.goto(address)
    page.get_by_role("button", name="Send now").click()
    expect(page.get_by_text("It was carried out once")).to_be_visible()
    expect(page.locator("#unconfirmed")).to_be_empty()
    assert project.keys.count() == 1


def test_a_form_sent_while_signed_out_is_offered_after_signing_in(visit, manager, project):
    page = visit(manager, f"/admin/projects/project/{project.pk}/change/")
    page.get_by_label("Instructions").fill("Mine")
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    page.get_by_role("button", name="Save").click()
    page.locator("[name=login]").fill(manager.user.username)
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Send now").click()
    page.wait_for_url("**/settings")
    assert Project.objects.get().instructions == "Mine"


def test_a_kept_form_outlasts_another_save_and_a_refusal_keeps_its_text(visit, manager, project):
    page = visit(manager, f"/admin/projects/project/{project.pk}/change/")
    address, kept = page.url, page.locator("#unconfirmed")
    page.get_by_label("Instructions").fill("Mine")
    send_to_a_failing_server(page, "Save", lambda route: route.abort())
    page.goto(address)
    page.get_by_label("Name").first.fill("Renamed")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/settings")
    expect(kept).to_contain_text("Mine")

    join(project, "coder1").label({"sentiment": "pos"}, limit=1)
    page.goto(f"/p/reviews/review/items/{project.items.first().pk}")
    page.get_by_role("radio", name="Neg").check()
    page.get_by_label("Note, if you like").fill("Sarcasm")
    Project.objects.update(archived=True)
    page.get_by_label("Note, if you like").press("Enter")
    expect(page.get_by_text("That did not work")).to_be_visible()
    expect(kept).to_contain_text("Sarcasm")


def test_signing_in_returns_a_manager_to_the_admins_page(visit, manager, project):
    page = visit(None, address := f"/admin/projects/project/{project.pk}/change/")
    page.locator("[name=login]").fill(manager.user.username)
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**{address}")
    expect(page.get_by_label("Instructions")).to_be_visible()


def test_a_form_that_came_back_with_a_question_asks_before_it_is_left(visit, manager, project):
    join(project, "coder1").label({"sentiment": "pos"}, limit=1)
    page, asked = visit(manager, f"/admin/projects/project/{project.pk}/change/"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.get_by_label("Instructions").fill("Mine")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Nothing was saved yet")).to_be_visible()
    page.wait_for_load_state()
    page.get_by_role("link", name="Overview").click(no_wait_after=True)
    expect(page.get_by_label("Instructions")).to_have_value("Mine")
    assert asked == ["beforeunload"]
