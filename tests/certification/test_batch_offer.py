"""Whoever starts a large run is told what it costs directly and in batches."""

import re

import pytest
from click.testing import CliRunner

from certification.options import Engine
from judging import actions
from judging.options import Runtime
from judging.runs import selection
from judging.runs.batches import waves
from potato_site.commands import label
from projects.aims.guide import ChosenAim
from tests.cast import make_project
from tests.fake_model import verdict
from tests.fake_provider import FakeProvider
from tests.forms import submit
from tests.judging.helpers import connect, version_of

pytestmark = pytest.mark.django_db


@pytest.fixture
def project():
    return make_project(items=12, sections=[Engine(enabled=True)])


@pytest.fixture(autouse=True)
def model(project, monkeypatch):
    monkeypatch.setattr(selection, "LARGE_RUN", 10)
    monkeypatch.setattr(waves, "FIRST_POLL", 0)
    monkeypatch.setattr("potato_site.database.prepare", lambda: None)
    with FakeProvider(lambda _: verdict("pos"), prompt=True) as server:
        version_of(
            project, connection=connect(project, server, "openai", input_price=1000, output_price=5000)
        )
        yield server


def assert_both_prices(text):
    direct, batch = re.search(r"about \$([\d.]+)\. In batches it costs about \$([\d.]+),", text).groups()
    assert float(batch) == pytest.approx(float(direct) / 2, abs=0.01)


@pytest.mark.parametrize("choice", ["batches", "directly"])
def test_the_contract_form_asks_before_the_run_starts(project, manager, choice):
    address = f"/admin/certification/contract/add/?project={project.pk}&kind=ppi"
    browser = manager.browser()
    assert_both_prices(submit(browser, address).text)
    assert not project.contracts.exists()
    assert submit(browser, address, asking=choice).status_code == 302
    project.refresh_from_db()
    assert Runtime.of(project).use_batches == (choice == "batches")


def test_the_start_of_an_aim_has_both_prices_and_a_box_to_tick(project, manager):
    ChosenAim(name="corpus").save(project)
    address, browser = "/p/reviews/overview/steps/start", manager.browser()
    assert_both_prices(browser.get(address).text)
    assert submit(browser, address, batches="on").status_code == 302
    project.refresh_from_db()
    assert Runtime.of(project).use_batches and project.contracts.exists()


def test_a_project_that_uses_batches_is_not_asked(project, manager):
    actions.use_batches(manager.actor, True)
    assert selection.estimate(manager.actor.project.labellers.get().versions.get()).batches == "chosen"
    assert "In batches" not in CliRunner().invoke(label.run, ["reviews"], catch_exceptions=False).output


@pytest.mark.parametrize(("typed", "direct"), [(None, 12), ("y", 0), ("n", 12)])
def test_the_command_asks_a_person_and_tells_a_script(model, typed, direct, monkeypatch):
    monkeypatch.setattr(label, "_at_a_terminal", lambda: typed is not None)
    done = CliRunner().invoke(label.run, ["reviews"], input=typed, catch_exceptions=False)
    assert_both_prices(done.stderr)
    assert (len(model.paid), len(model.direct)) == (12, direct)
