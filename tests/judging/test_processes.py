"""Runs in real processes."""

import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from benchmarks.model_runs import shared_run, start_run, write_project
from tests import services
from tests.fake_model import FakeModel
from tests.site import kill, running


def test_after_kill_9_a_run_goes_on_and_pays_for_no_stored_answer(tmp_path):
    with (
        FakeModel(lambda call: "positive", latency=0.05) as model,
        running(tmp_path, POTATO_JOB_LEASE_SECONDS="2") as site,
    ):
        api, run = start_run(site, write_project(tmp_path, 300, model=model), workers=1)
        services.wait_until(lambda: api.get(run).json()["answered"] >= 20)
        kill(site.processes[-1])
        with closing(sqlite3.connect(next((tmp_path / "home").glob("*.sqlite3")))) as database:
            stored = {
                str(position) for (position,) in database.execute("SELECT position FROM judging_prediction")
            }
        site.spawn("worker")
        services.wait_until(lambda: api.get(run).json()["ended_at"])
        ended = api.get(run).json()
    asked = Counter(call.item.split()[0] for call in model.calls)
    assert (ended["status"], ended["answered"], len(asked)) == ("done", 300, 300)
    assert 20 <= len(stored) < 300 and {asked[item] for item in stored} == {1}


@pytest.mark.services
@pytest.mark.skipif(not services.postgres_programs(), reason="PostgreSQL is not installed")
@pytest.mark.skipif(not shutil.which("redis-server"), reason="Redis is not installed")
def test_celery_workers_share_a_run_and_ask_about_each_item_once():
    with services.postgres() as postgres, services.redis_server() as redis:
        found = shared_run(postgres.new_database(), redis.url, 2, items=200, latency=0.25)
    assert (found["calls"], found["stored"]) == (200, 200)
    assert found["most_in_flight"] > 8  # one worker's limit
