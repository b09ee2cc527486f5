import shutil

import pytest

from tests import services
from tests.site import running

QUICK = {"POTATO_JOB_LEASE_SECONDS": "2"}


@pytest.fixture(scope="session")
def postgres():
    if not services.postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with services.postgres() as server:
        yield server


@pytest.fixture
def redis():
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    with services.redis_server() as server:
        yield server


@pytest.fixture
def laptop(tmp_path):
    """SQLite and the built-in worker."""
    with running(tmp_path / "laptop", **QUICK) as site:
        yield site


@pytest.fixture
def cluster(tmp_path, postgres, redis):
    """PostgreSQL, and Celery on Redis."""
    with running(
        tmp_path / "cluster", DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url, **QUICK
    ) as site:
        yield site


@pytest.fixture(params=["laptop", pytest.param("cluster", marks=pytest.mark.services)])
def site(request):
    return request.getfixturevalue(request.param)
