"""Every acknowledged answer survives what happens to the server, its database and its disk."""

import resource

import httpx
import pytest

from tests.faults import study
from tests.services import wait_until
from tests.site import gone

ONE_LABEL = {"num_annotators_per_item": 1}


def test_kill_9_under_load(site):
    study.write_project(site, 3000, **ONE_LABEL)
    server = site.serve("start", "config.yaml", "--no-worker")
    with study.crowd(site) as people:
        children = server.children(recursive=True)
        server.kill()
        wait_until(lambda: all(map(gone, children)))
        site.serve("start", "config.yaml", "--no-worker")
        people.wait_for_more()
    assert set(people.refusals) == {None}
    study.assert_nothing_lost_or_doubled(site, people)


@pytest.mark.services
def test_postgresql_restarts(cluster, postgres):
    study.write_project(cluster, 3000, **ONE_LABEL)
    cluster.serve("start", "config.yaml")
    with study.crowd(cluster) as people:
        postgres.stop()
        wait_until(lambda: people.refusals)
        ready = httpx.get(f"{cluster.url}/readyz", trust_env=False).status_code
        postgres.start()
        people.wait_for_more()
    assert (ready, set(people.refusals)) == (503, {503})
    assert study.finished(cluster, study.upload(cluster, 3000, 3010))["status"] == "done"
    study.assert_nothing_lost_or_doubled(cluster, people)


@pytest.mark.services
def test_redis_goes_down_and_comes_back_empty(cluster, redis):
    study.write_project(cluster, 3000, **ONE_LABEL)
    cluster.serve("start", "config.yaml")
    with study.crowd(cluster) as people:
        redis.stop()
        job = study.upload(cluster, 3000, 3010)
        people.wait_for_more()
        redis.start()
    assert people.refusals == []
    assert study.finished(cluster, job)["result"]["added"] == 10


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to stop files from growing")
def test_a_full_disk(laptop):
    study.write_project(laptop, 3000, **ONE_LABEL)
    server = laptop.serve("start", "config.yaml")

    def limit_files_to(size):
        for process in [server, *server.children(recursive=True)]:
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with study.crowd(laptop) as people:
        limit_files_to(1)
        wait_until(lambda: len(people.refusals) > 10)
        limit_files_to(resource.RLIM_INFINITY)
        people.wait_for_more()
    assert set(people.refusals) == {503}
    assert study.finished(laptop, study.upload(laptop, 3000, 3010))["status"] == "done"
    study.assert_nothing_lost_or_doubled(laptop, people)


def test_a_second_server_does_not_share_the_port(laptop):
    laptop.serve("serve", "--no-worker")
    assert "Cannot listen" in laptop.run("serve", "-p", laptop.port, code=1)
