"""Chromium against a live server. Any script error or breach of the content security policy fails the test."""

import shutil

import pytest
from django.conf import settings
from django.db import connections

# Refusals and dropped connections are what some tests are about; a missing asset is caught by its reply.
EXPECTED_ON_CONSOLE = "Failed to load resource"
# Preloading copies imported style sheets into the page, which the policy forbids.
AXE_OPTIONS = {"resultTypes": ["violations"], "preload": False}


@pytest.fixture(scope="module")
def chromium(django_db_setup):
    """One browser a module: Playwright keeps an event loop running, which other tests must not find."""
    from playwright.sync_api import Error, sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        try:
            browser = playwright.chromium.launch(executable_path=program)
        except Error:
            if program:
                raise
            pytest.skip("Chromium is not installed: put it on PATH, or run `playwright install chromium`")
        yield browser
        browser.close()
        connections.close_all()


@pytest.fixture
def visit(chromium, live_server):
    """`visit(person, path)` opens a page in a browser of its own, signed in unless `person` is None.

    Keywords go to Playwright's `new_context`: `color_scheme`, `has_touch`, `viewport`.
    """
    contexts, faults = [], []

    def on_console(message):
        if message.type == "error" and not message.text.startswith(EXPECTED_ON_CONSOLE):
            faults.append(message.text)

    def on_response(response):
        if response.status == 500 or (response.status == 404 and settings.STATIC_URL in response.url):
            faults.append(f"{response.status} from {response.url}")

    def open_page(person, path, **options):
        context = chromium.new_context(base_url=live_server.url, **options)
        contexts.append(context)
        context.set_default_timeout(20_000)
        context.on("console", on_console)
        context.on("response", on_response)
        context.on("weberror", lambda error: faults.append(error.error.stack or str(error.error)))
        if person:
            session = person.browser().cookies[settings.SESSION_COOKIE_NAME]
            context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page = context.new_page()
        page.goto(path)
        return page

    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def axe():
    """`axe(page)` fails on any serious or critical finding, in the light theme or the dark."""
    from axe_playwright_python.sync_playwright import Axe

    def check(page):
        findings = []
        # Only colours differ between the themes.
        for theme, options in (
            ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}),
            ("light", {}),
        ):
            page.emulate_media(color_scheme=theme, reduced_motion="reduce")
            violations = Axe().run(page, options={**AXE_OPTIONS, **options}).response["violations"]
            findings += [
                (theme, violation["id"], node["html"][:150], node["failureSummary"])
                for violation in violations
                if violation["impact"] in ("serious", "critical")
                for node in violation["nodes"]
            ]
        assert not findings, f"{page.url}: {findings}"

    return check
