"""Opens every page, empty and full, narrow and wide, light and dark. It takes minutes, so it runs only by name:

    SWEEP_SHOTS=shots .venv/bin/pytest tests/browser/sweep.py -s

It fails on a serious finding of axe-core, a page or stacked table that is too wide, or a script error. SWEEP_SHOTS
names a folder for screenshots, and SWEEP_ONLY is a regular expression that an address must match.
"""

import os
import re
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from annotation.accidents import rejections, versions, withdrawals
from certification.options import Humans
from projects.models import User
from tests.annotation.crowd.study import Visitor, make_study
from tests.browser.conftest import AXE_OPTIONS
from tests.cast import join, make_project
from tests.certification.streams.traffic import Traffic
from tests.certification.studies import Lab
from tests.certification.test_correction import one_answer
from tests.crawling import crawl, kind_of
from tests.fake_model import FakeModel
from tests.whole_site.addresses import ADDRESSES
from tests.whole_site.callers import assert_none
from tests.whole_site.world import BUSY, SLUG, build, model_says

pytestmark = pytest.mark.browser

HOME = f"/p/{SLUG}/"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
COLOURS = {"runOnly": ["color-contrast", "link-in-text-block"]}
# Every rule runs where tables scroll, and the colours again in the other theme.
VIEWS = (
    ("narrow-light", NARROW, "light", {}),
    ("narrow-dark", NARROW, "dark", None),
    ("wide-dark", WIDE, "dark", COLOURS),
    ("wide-light", WIDE, "light", None),
)
OPEN_PAGES = ("/invite/", "/join/", "/crowd/", "/accounts/login/", "/accounts/signup/", "/accounts/password/")
SETTLED = """!document.querySelector(
  "plotly-chart:not([data-drawn]), #workspace[aria-busy=true], body:has(#workspace[hidden]) #no-work[hidden]")"""
OVERFLOW = """Math.max(...[...document.querySelectorAll(innerWidth < 640 ? "html, :has(> [data-stacked])" : "html")]
  .map((each) => each.scrollWidth - each.clientWidth))"""
FINDINGS = """async (options) => (await axe.run(options)).violations
  .filter((each) => ["serious", "critical"].includes(each.impact))
  .map((each) => `${each.id}: ${each.nodes[0].html.slice(0, 150)}`)"""


def listed(ids, roles=None):
    """The pages of `addresses.py` that these ids are enough for."""
    return [
        each.url(ids)
        for each in ADDRESSES
        if each.method == "GET" and not each.api and each.names() <= ids.keys()
        if each.role not in ("nobody", "library") and (roles is None or each.role in roles)
    ]


def pages_from(client, starts, within=""):
    """Those of the starts that are pages, and one page of each other kind that their links lead to."""
    found = {}
    for visit in crawl(client.get, starts, visits_a_kind=1):
        is_page = visit.status == 200 and visit.text.lstrip().lower().startswith("<!doctype html")
        if is_page and "format=html" not in visit.url and re.search(within, visit.url):
            found.setdefault(visit.url if visit.url in starts else kind_of(visit.url)[0], visit.url)
    own = {kind_of(url)[0] for url in found.values() if url in starts}
    return [url for key, url in found.items() if url in starts or key not in own]


def faults_of(page, name, axe_script):
    page.wait_for_function(f"() => {SETTLED}")
    page.evaluate("document.querySelectorAll('details.fold').forEach((fold) => (fold.open = true))")
    page.evaluate(axe_script)
    for view, size, theme, rules in VIEWS:
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        if page.locator("plotly-chart").count():
            page.wait_for_timeout(400)  # plotly.js puts off drawing for a new size
        if (extra := page.evaluate(OVERFLOW)) > 0:
            yield f"{name}, {view}: {extra} px too wide"
        if rules is not None:
            yield from (f"{name}, {view}: {each}" for each in page.evaluate(FINDINGS, AXE_OPTIONS | rules))
        if folder := os.environ.get("SWEEP_SHOTS"):
            page.screenshot(path=Path(folder, view, f"{name}.png"), full_page=True)


@pytest.fixture
def sweep(visit, live_server):
    """`sweep(scene, person, urls)` looks at each page. The test then fails with every fault at once."""
    from axe_playwright_python.sync_playwright import Axe

    faults, axe_script = [], Axe().axe_script

    def look(scene, person, urls):
        urls = [url for url in urls if re.search(os.environ.get("SWEEP_ONLY", ""), url)]
        page = visit(person, "/healthz")
        page.context.route(lambda url: not url.startswith(live_server.url), lambda route: route.abort())
        for url in urls:
            page.set_viewport_size(NARROW)
            page.goto(url)
            name = re.sub(r"\W+", "-", f"{scene} {url.removeprefix(HOME)}").strip("-")[:90]
            faults.extend(faults_of(page, name, axe_script))
        page.close()
        print(f"\n{scene}: {len(urls)} pages, {len(urls) * len(VIEWS)} views")

    yield look
    assert_none(faults)


def test_a_project_with_nothing_in_it(sweep):
    project = make_project(SLUG, items=0, schemes=())
    manager = join(project, "organiser", "manager")
    starts = [url for url in listed({"slug": SLUG}) if url.startswith(HOME) and not urlsplit(url).query]
    sweep("empty", manager, pages_from(manager.browser(), starts, f"^{HOME}|^/$"))


def test_a_project_with_every_feature(sweep, monkeypatch):
    monkeypatch.setattr("projects.webhooks.resolve", lambda host: ["10.0.0.1"])
    monkeypatch.setattr("judging.alignment.running.PATIENCE", 0)
    with FakeModel(model_says) as model:
        world = build(model)
        ids, people = world.ids | {"slug": SLUG}, world.people
        sweep("anyone", None, [url for url in listed(ids, ["anyone"]) if url.startswith(OPEN_PAGES)])
        sweep("lost", None, ["/no-such-page"])
        world.hand("annotator", BUSY + 20)
        sweep("annotator", people["annotator"], ["/", f"{HOME}annotate", f"{HOME}settings"])
        sweep("reviewer", people["reviewer"], [f"{HOME}review"])
        User.objects.filter(username="owner").update(is_superuser=True)
        starts = listed(ids, ["annotator", "reviewer", "manager", "founder", "operator", "signed-in"])
        starts = [url for url in starts if "&q=" not in url]
        sweep("full", people["owner"], pages_from(people["owner"].browser(), starts, "^(?!/p/other/)"))


def test_each_step_of_a_crowd_worker(sweep):
    worker = Visitor(make_study(redirect_seconds=None)).begin()
    signed_in = SimpleNamespace(browser=lambda: worker.client)
    for step in ("consent", "instructions", "survey", "practice", "task", "closing_survey", "end"):
        worker.go_to(step)
        sweep(f"crowd {step}", signed_in, [HOME + ("annotate" if step == "task" else "step")])


def test_finished_contracts_after_accidents(sweep):
    lab = Lab.of(one_answer(400), sections=[Humans(audit_rate=0)], people=("careless", "careful"))
    lab.contract(name="accuracy", error=0.2)
    lab.work(limit=5)
    rejections.reject(lab.host, lab.people.pop(0).member)
    lab.advance()
    lab.finish()
    lab.contract("ppi", name="shares", items=60)
    lab.finish()
    withdrawals.withdraw(lab.host, ["r1"])
    versions.correct(lab.host, lab.project.items.get(external_id="r2"), {"text": "mended"})
    lab.advance()
    assert {lab.status(name)["status"] for name in ("accuracy", "shares")} == {"met"}
    own = [each.get_absolute_url() for each in lab.project.contracts.all()]
    names = ("overview", "contracts", "contracts/certificate", "contracts/ledger", "items/removed")
    sweep("finished", join(lab.project, "organiser", "manager"), [*own, *(HOME + name for name in names)])


def test_a_stream_with_traffic(sweep):
    traffic = Traffic()
    for days_ago in (3, 2, 1):
        traffic.post(150, days_ago)
        traffic.label()
    sweep("stream", traffic.manager(), [f"{HOME}monitor", f"{HOME}contracts/certificate"])
