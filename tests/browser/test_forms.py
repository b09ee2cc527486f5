"""What every form gets from the page's script."""

import pytest
from playwright.sync_api import expect

from projects.models import Project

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


def test_a_form_keeps_its_text_while_the_server_is_down(visit, manager, project):
    page, asked = visit(manager, f"/admin/projects/project/{project.pk}/change/"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_label("Instructions").fill("Mine")

    def two_probes(event):
        """By the end of the second, the page has read the first one's outcome."""
        for _ in range(2):
            page.wait_for_event(event, lambda each: each.url.endswith("forms.js"))

    page.context.set_offline(True)
    two_probes("requestfailed")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Instructions")).to_have_value("Mine")
    assert len(asked) == 1 and "The server is not answering" in asked[0]

    page.context.set_offline(False)
    two_probes("response")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/settings")
    assert (len(asked), Project.objects.get().instructions) == (1, "Mine")
