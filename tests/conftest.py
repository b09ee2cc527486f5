import os
import socket

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker, django_db_modify_db_settings):
    """The database is made as a new site's is, which is ten seconds quicker than running every migration."""
    from django.db import connection

    from potato_site import database

    name = connection.settings_dict["NAME"]
    with django_db_blocker.unblock():
        test_name = connection.creation._create_test_db(verbosity=0, autoclobber=True)
        connection.close()
        connection.settings_dict["NAME"] = test_name
        database.prepare()
    yield
    with django_db_blocker.unblock():
        connection.creation.destroy_test_db(name, verbosity=0)


@pytest.fixture(autouse=True)
def _hooks_run_at_once(request, monkeypatch):
    """A test's own transaction never commits, so what waits for a commit would never run."""
    marker = request.node.get_closest_marker("django_db")
    commits = {"transactional_db", "live_server"} & set(request.fixturenames) or (
        marker and marker.kwargs.get("transaction")
    )
    if not commits:
        monkeypatch.setattr("django.db.transaction.on_commit", lambda function, *_, **__: function())


@pytest.fixture(autouse=True)
def _webhooks_stay_on_this_machine(monkeypatch):
    def resolve(host):
        if host != "127.0.0.1":
            raise socket.gaierror
        return [host]

    monkeypatch.setattr("projects.webhooks.resolve", resolve)


@pytest.fixture
def project(db):
    from tests.cast import make_project

    return make_project()


def _person(name, role):
    @pytest.fixture(name=name)
    def person(project):
        from tests.cast import join

        return join(project, name, role)

    return person


manager = _person("manager", "manager")
reviewer = _person("reviewer", "reviewer")
annotator = _person("annotator", "annotator")
colleague = _person("colleague", "annotator")


@pytest.fixture
def outsider(db):
    """The manager of another project."""
    from tests.cast import join, make_project

    return join(make_project("other"), "outsider", "manager")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    needs_a_program = item.get_closest_marker("browser") or item.get_closest_marker("services")
    if report.skipped and needs_a_program and os.environ.get("POTATO_TESTS_NEED_SERVICES"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped here: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption(
        "--database-tests-only", action="store_true", help="for a second run, on the other database"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-tests-only"):
        items[:] = [item for item in items if _uses_database(item) and not item.get_closest_marker("browser")]


def _uses_database(item):
    return {"db", "transactional_db", "live_server"} & set(item.fixturenames) or item.get_closest_marker(
        "django_db"
    )
