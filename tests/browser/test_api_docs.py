import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_api_can_be_browsed_and_tried_under_the_content_security_policy(visit, manager):
    page = visit(manager, "/api/v1/docs")
    page.locator('[data-tag="labelling"]').click()
    call = page.locator(".opblock-post", has=page.locator('[data-path="/api/v1/projects/{slug}/next"]'))
    call.locator(".opblock-summary-control").click()
    call.get_by_role("button", name="Try it out").click()
    call.get_by_placeholder("slug").fill("reviews")
    call.get_by_role("button", name="Execute").click()
    expect(call.locator(".live-responses-table")).to_contain_text("text 0")
    page.get_by_role("button", name="Authorize", exact=True).click()
    expect(page.locator(".modal-ux")).to_contain_text("X-API-Key")
