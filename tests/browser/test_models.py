import pytest
from playwright.sync_api import expect

from projects import jobs
from tests.cast import join, make_project
from tests.fake_model import FakeModel, verdict
from tests.judging.helpers import connect

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def test_a_manager_adds_a_model_runs_it_and_reads_its_failures(visit, axe):
    project = make_project(items=30)
    with FakeModel(lambda call: "<b>maybe</b>" if call.item == "text 3" else verdict("pos")) as model:
        connect(project, model, input_price=2.5, output_price=10)
        page = visit(join(project, "maria", "manager"), "/p/reviews/models/connections")
        page.get_by_role("button", name="Test this connection").click()
        expect(page.get_by_text("Testing")).to_be_visible()
        jobs.drain(project)
        expect(page.get_by_text("Works")).to_be_visible()
        page.get_by_role("link", name="Labellers").click()
        page.get_by_role("link", name="Add a labeller").click()
        page.get_by_text("Language model", exact=True).click()
        page.get_by_label("Name", exact=True).fill("first try")
        page.get_by_label("Instructions").fill("Sarcasm is negative.")
        axe(page)
        page.get_by_role("button", name="Add labeller").click()
        expect(page.get_by_text("would take 30 calls")).to_be_visible()
        page.get_by_role("button", name="Label 30 items").click()
        expect(page.get_by_role("button", name="Pause")).to_be_visible()
        jobs.drain(project)
    expect(page.get_by_role("link", name="See why they failed")).to_be_visible()
    axe(page)
    page.get_by_role("link", name="See why they failed").click()
    expect(page.locator("pre")).to_have_text("<b>maybe</b>")


def test_the_form_fits_a_phone_with_its_tab_in_sight(visit):
    project = make_project()
    with FakeModel() as model:
        connect(project, model)
    phone = {"width": 390, "height": 800}
    page = visit(join(project, "maria", "manager"), "/p/reviews/models/add/llm", viewport=phone)
    expect(page.get_by_role("link", name="Use a model", exact=True)).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") == phone["width"]
