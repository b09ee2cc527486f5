"""The ways to reach PostgreSQL and Redis that hosted services offer."""

import pytest

from tests import proxies
from tests.services import free_port

pytestmark = pytest.mark.services
READ_IN_CHUNKS = """
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction

def read():
    rows = ContentType.objects.iterator(2)
    next(rows)
    with connection.cursor() as cursor:
        cursor.execute("SELECT COUNT(*) FROM pg_cursors")
        return cursor.fetchone()[0], len(list(rows))

ContentType.objects.all().delete()
ContentType.objects.bulk_create(ContentType(app_label="test", model=str(n)) for n in range(7))
print(read(), transaction.atomic(read)())
"""
PREPARE = """
from django.db import transaction
from projects import raw_sql

names = {raw_sql.first(User, "username = %s", ["operator"]).username for _ in range(3)}
with transaction.atomic(), transaction.atomic():  # as in finding the item ahead
    User.objects.update(first_name="undone")
    transaction.set_rollback(True)
assert not User.objects.get().first_name
print(names, raw_sql.fetch("SELECT COUNT(*) FROM pg_prepared_statements"))
with transaction.atomic():
    raw_sql.keep_plans()
    assert raw_sql.fetch("SHOW plan_cache_mode") == [("force_generic_plan",)]
assert raw_sql.fetch("SHOW plan_cache_mode") == [("auto",)]  # or the checks of foreign keys would scan
"""
CONNECT = """
from kombu.exceptions import OperationalError
from potato_site.celery import app

try:
    app.connection_for_write().ensure_connection(max_retries=0)
    print("connected")
except OperationalError as error:
    print(error)
"""


def test_rows_are_read_in_chunks_and_statements_prepared_wherever_a_pooler_allows_it(laptop, postgres):
    """Each pair is the cursors that were open on the server, and the rows that followed the first."""
    with proxies.pgbouncer(postgres) as pooled:
        for address, expected in ((pooled, "(0, 6) (1, 6)"), (postgres.new_database(), "(1, 6) (1, 6)")):
            laptop.environment["DATABASE_URL"] = address
            laptop.run("user", "add", "operator")
            assert expected in laptop.run("shell", "-c", READ_IN_CHUNKS)
            prepared = int(address != pooled)  # a pooler may hand the next transaction to another connection
            assert f"{{'operator'}} [({prepared},)]" in laptop.run("shell", "-c", PREPARE)


@pytest.mark.parametrize(
    ("name", "trusted", "outcome"),
    [
        ("127.0.0.1", True, "connected"),
        ("127.0.0.1", False, "verify failed"),
        ("other.example", True, "mismatch"),
    ],
)
def test_redis_over_tls_must_prove_who_it_is(laptop, tmp_path, name, trusted, outcome):
    port, pem = free_port(), tmp_path / "server.pem"
    proxies.certify(tmp_path, name)
    tls = ["--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    command = [proxies.program("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", "", *tls]
    with proxies.listening(command, port):
        authority = f"?ssl_ca_certs={tmp_path}/authority.pem" * trusted
        laptop.environment["REDIS_URL"] = f"rediss://127.0.0.1:{port}/0{authority}"
        assert outcome in laptop.run("shell", "-c", CONNECT)
