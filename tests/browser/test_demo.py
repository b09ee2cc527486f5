"""`potato demo` in real processes, from its printed login to a certificate and its bundle."""

import re
import time

import pytest
from playwright.sync_api import expect

from potato_site.demo.showcases import OUTINGS
from tests.browser.label_page import press
from tests.site import running

pytestmark = pytest.mark.browser
KEYS = {"positive": "1", "negative": "2"}
PATIENCE = 180


def label_until_met(page, api):
    """Press a key for each item that comes, as the engine moves on by itself."""
    labels, last, deadline = OUTINGS.labels(), None, time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        item = page.evaluate("document.querySelector('#workspace[aria-busy=false]')?.dataset.item")
        if item and item != last:
            press(page, KEYS[labels[last := item]])
        elif page.get_by_text("Nothing to label right now").is_visible():
            status = page.request.get(api).json()
            contract = status["schemes"]["sentiment"]["contracts"]["accuracy"]
            if contract["status"] != "insufficient" and not status["budgets"]["human_labels_waiting"]:
                return
            page.wait_for_timeout(200)


def test_from_the_login_to_a_certificate(visit, tmp_path):
    with running(tmp_path) as site:
        site.serve("demo")
        name, password = re.search(r"Sign in as (\S+) with the password (\S+)", site.log()).groups()
        page = visit(None, site.url)
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Start labelling").first.click()
        label_until_met(page, f"{site.url}/api/v1/projects/outings/engine/status")

        page.get_by_role("navigation", name="Project").get_by_role("link", name="See results").click()
        page.get_by_role("link", name="accuracy").click()
        page.get_by_role("link", name="See the certificate").click()
        expect(page.get_by_text("at most 15% of the accepted machine labels are wrong").first).to_be_visible()
        page.get_by_role("navigation", name="Contracts").get_by_role("link", name="Export").click()
        page.get_by_role("button", name="Write the bundle").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        download.value.save_as(tmp_path / "bundle.zip")
        assert "verifies" in site.run("label", "verify", "bundle.zip")
        page.context.close()
