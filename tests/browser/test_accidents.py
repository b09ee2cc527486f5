"""A manager puts accidents right on the pages, and the certificate says so."""

import pytest
from playwright.sync_api import expect

from projects import jobs
from tests.cast import join
from tests.certification.studies import Lab, reviews

pytestmark = pytest.mark.browser


def test_work_is_rejected_and_items_are_withdrawn_brought_back_and_erased(visit):
    lab = Lab.of(reviews(200), people=("careful", "careless"))
    lab.contract("ppi", items=20)
    lab.work(careless := lab.people.pop(), limit=4)
    lab.finish()
    home = f"/p/{lab.project.slug}"
    page = visit(join(lab.project, "manager", "manager"), f"{home}/members/{careless.member.pk}/reject")
    page.get_by_role("button", name="Reject all their work").click()
    expect(page.get_by_text("The work of careless is rejected.")).to_be_visible()
    lab.advance()
    lab.finish()

    for button, said in (("Withdraw", "Withdrew 2 items."), ("Bring back", "Brought back 2 items.")):
        page.goto(f"{home}/items/removed")
        page.get_by_label("Ids").fill("r1\nr2")
        page.get_by_role("button", name=f"{button}…").click()
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.get_by_text(said)).to_be_visible()
    page.get_by_label("Ids").fill("r1\nr2")
    page.get_by_role("button", name="Erase…").click()
    page.get_by_label("Erase the ids too").check()
    expect(page.get_by_role("button", name="Erase for good")).to_be_hidden()
    page.get_by_role("button", name="Show what will change").click()
    expect(page.get_by_text("So will 2 earlier versions")).to_be_visible()
    with page.expect_navigation():
        page.get_by_role("button", name="Erase for good, with the ids").click()
    jobs.drain(lab.project)
    assert not lab.project.items.filter(external_id="r1").exists()
    lab.finish()

    lab.advance()
    page.goto(f"{home}/contracts/certificate")
    expect(page.get_by_role("heading", name="What managers took out")).to_be_visible()
