import pytest

from judging.alignment import running
from projects import jobs, reports
from tests.fake_model import FakeModel
from tests.judging.alignment.bench import Bench, wrong_on_fifths


@pytest.fixture(autouse=True)
def _small_schemes_are_always_instant(monkeypatch):
    monkeypatch.setattr(reports, "INSTANT_SECONDS", 60)


@pytest.fixture
def model():
    with FakeModel(wrong_on_fifths) as server:
        yield server


@pytest.fixture
def bench(db, model):
    return Bench.make(model)


@pytest.fixture
def worker(monkeypatch):
    """Jobs that a request waits for are done while it waits."""

    def wait_for(waited):
        for job in waited:
            jobs.run_now(job)
        return True

    monkeypatch.setattr(running, "wait_for", wait_for)
