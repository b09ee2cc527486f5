"""Model connections: saving and checking them, their encrypted keys, and their rate limits.

Callers make sure that only the operator writes a connection.
"""

import base64
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.formats import date_format

from judging.labellers import last_chosen, latest_choice, schemes_of
from judging.models import Connection, Labeller, ModelRun
from judging.options import Embeddings
from judging.providers import PROVIDERS, provider_named
from judging.providers.base import Endpoint
from projects import jobs
from projects.errors import Conflict, Invalid
from projects.jobs import Run
from projects.models import Job, Project
from projects.words import free_name

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

    from judging.providers.client import Client

A_MOMENT = 60  # seconds
IDLE_WAITS, ROUTINE_IDLE_WAITS = 10, 2  # in a row, with no item done in between
RESERVED_FIELDS = ("messages", "model", "stream", "truncate_prompt_tokens", "truncate", "shift", "options")
CALL_FIELDS = ("model", "extra_body", "omit")
FIXABLE_HOLDS = (ModelRun.Hold.BUDGET, ModelRun.Hold.UNREACHABLE)


def close_for_rate_limit(connection: Connection, until: float) -> None:
    """Keep the wait on the connection, so that all workers obey it."""
    Connection.objects.filter(pk=connection.pk, closed_until__lt=until).update(closed_until=until)


def reopen(connection: Connection) -> None:
    """End the rate limit, and resume the runs that were waiting for it."""
    Connection.objects.filter(pk=connection.pk).update(closed_until=0)
    for waiting in Job.objects.filter(Job.waits(), model_run__version__connection=connection):
        jobs.hurry(waiting)


def closed_until(run: Run | None, connection: Connection) -> float:
    """When the rate limit ends, for a job about to call. A job that was resumed early lifts the limit."""
    if run and run.state.pop("rate_limited_until", 0) > time.time():
        reopen(connection)
    return Connection.objects.values_list("closed_until", flat=True).get(pk=connection.pk)


def wait_for_rate_limit(run: Run | None, connection: Connection, seconds: float, cause: str) -> NoReturn:
    """Requeue the job for after the wait. A routine job fails rather than wait long, as a person needs it now."""
    done, idle = run.state.pop("idle_waits_at", (None, 0)) if run else (None, 0)
    idle = idle + 1 if run and done == run.job.done else 1
    if run and run.job.routine and idle > ROUTINE_IDLE_WAITS:
        seconds = max(seconds, 2 * A_MOMENT)  # so that the next routine job fails at once too
    until = time.time() + seconds
    close_for_rate_limit(connection, until)
    end = date_format(timezone.localtime(datetime.fromtimestamp(until, UTC)), "H:i T, j F")
    when = f"until {end}" if seconds > A_MOMENT else "for a moment"
    message = f"A rate limit or a failing server holds calls back {when}. {cause}".strip()
    if run is None or (run.job.routine and seconds > A_MOMENT):
        raise Conflict(message)
    if idle > IDLE_WAITS:
        run.pause(f"The provider keeps refusing calls. {cause}")
    run.state |= {"rate_limited_until": until, "idle_waits_at": (run.job.done, idle)}
    run.later(seconds, message)


def usable_by(project: Project) -> QuerySet[Connection]:
    return Connection.objects.filter(Q(project=project) | Q(project=None))


def language_models(project: Project) -> QuerySet[Connection]:
    """The usable connections to a language model, which can follow a rubric or write one."""
    return usable_by(project).filter(provider__in=[name for name, each in PROVIDERS.items() if each.chats])


def named(project: Project, name: str) -> Connection:
    """The connection of this name: the project's own, or else a shared one."""
    found = usable_by(project).filter(name=name)
    if connection := found.filter(project=project).first() or found.first():
        return connection
    raise Invalid(f"There is no connection {name!r} that this project may use.")


@transaction.atomic
def save_connection(
    project: Project | None, name: str, *, api_key: str | None = None, **fields: Any
) -> Connection:
    """Create or change the connection of this name. With no `api_key`, the stored one stays."""
    connection = Connection.objects.filter(project=project, name=name).first()
    connection = connection or Connection(project=project, name=name)
    for field, value in fields.items():
        setattr(connection, field, value)
    try:
        connection.full_clean()
    except ValidationError as error:
        faults = (f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items())
        raise Invalid(" ".join(faults)) from None
    store(connection, api_key, keep_omit="omit" in fields)
    return connection


def store(connection: Connection, api_key: str | None, *, keep_omit: bool = False) -> None:
    check(connection.provider, connection.model, connection.base_url, connection.extra_body, api_key or "")
    before = Connection.objects.filter(pk=connection.pk).first() or connection
    moved = _server(before) != _server(connection)
    if moved or before.model != connection.model:
        connection.tested_at, connection.test_passed, connection.test_report = None, False, ""
        connection.omit = connection.omit if keep_omit else []
    same_calls = not moved and all(getattr(before, name) == getattr(connection, name) for name in CALL_FIELDS)
    connection.learnt = before.learnt if same_calls else {}
    if moved and api_key is None:
        api_key = ""  # a key never follows its connection to another server
    if api_key is not None:
        connection.sealed_key = (
            _cipher().encrypt(api_key.strip().encode()).decode() if api_key.strip() else ""
        )
    connection.save()
    reopen(connection)
    # A run that paused for want of a price or a server pauses again if that still holds.
    held = Job.objects.filter(model_run__version__connection=connection, model_run__hold__in=FIXABLE_HOLDS)
    for job in held.filter(status=Job.Status.PAUSED):
        jobs.hurry(job)


def copy_to(project: Project, connection: Connection) -> Connection:
    """Give the project its own copy of another project's connection, with its key and what its test found."""
    copy = Connection.objects.get(pk=connection.pk)
    copy.pk, copy.project = None, project
    copy.name = free_name(connection.name[:110], usable_by(project).values_list("name", flat=True))
    copy.save(force_insert=True)
    return copy


def _server(connection: Connection) -> tuple[str, str]:
    """The provider and the address that is called, the same with or without `/v1` or a final slash."""
    protocol = connection.protocol
    address = (connection.base_url or protocol.default_url).rstrip("/")
    return connection.provider, protocol.url(address) if address and protocol.answers_live else address


def unchanged(connection: Connection) -> QuerySet[Connection]:
    """The connection's row, unless it has been edited since: what a call found out would no longer hold."""
    same = ("pk", "provider", "base_url", "sealed_key", "model")
    return Connection.objects.filter(**{name: getattr(connection, name) for name in same})


def remember(connection: Connection, learnt: dict[str, list[str]]) -> None:
    """Save the adjustments that calls have learnt since the connection was read."""
    found = {shape: names for shape, names in learnt.copy().items() if connection.learnt.get(shape) != names}
    if not found:
        return
    with transaction.atomic():
        for stored in unchanged(connection).select_for_update(no_key=True).values_list("learnt", flat=True):
            unchanged(connection).update(learnt=stored | found)
    connection.learnt = connection.learnt | found


@transaction.atomic
def delete(connection: Connection) -> None:
    """Delete a connection, unless a current version calls it. Earlier versions keep their answers."""
    for labeller in Labeller.objects.filter(
        Q(connection=connection) | Q(versions__connection=connection)
    ).distinct():
        latest = latest_choice(labeller)
        current = [latest, *(last_chosen(labeller, scheme) for scheme in schemes_of(labeller))]
        if any(each and each.connection_id == connection.pk for each in current):
            raise Conflict(f"The labeller {labeller.name!r} uses this connection. Give it another one first.")
        connection.labellers.filter(pk=labeller.pk).update(connection=latest.connection)
    users = Project.objects.filter(settings__embeddings__connection=connection.name)
    if any(Embeddings.chosen(project) == connection for project in users):
        raise Conflict(
            "A project takes its embeddings from this connection. Choose another under Settings first."
        )
    connection.versions.update(connection=None)
    connection.delete()


def check(provider: str, model: str, base_url: str, extra_body: Any, api_key: str) -> None:
    """Raise `Invalid` for a faulty connection, without repeating its address or key."""
    protocol = provider_named(provider)
    if (protocol.chats or protocol.embeds) and not model:
        raise Invalid("Name the model to call.")
    if protocol.needs_address and not (base_url or protocol.default_url):
        raise Invalid("Give the server's address, such as http://localhost:8000/v1.")
    if base_url:
        _check_address(base_url)
    if fault := protocol.address_fault(base_url):
        raise Invalid(fault)
    if not (api_key.strip().isascii() and api_key.strip().isprintable()):
        raise Invalid("The key holds a line break or another character that cannot be sent.")
    if not isinstance(extra_body, dict) or extra_body.keys() & RESERVED_FIELDS:
        raise Invalid(f"The further fields must be a mapping, and cannot set {', '.join(RESERVED_FIELDS)}.")


def _check_address(address: str) -> None:
    try:
        parts = urlsplit(address)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or any(character.isspace() for character in address):
        raise Invalid("The address must look like http://localhost:8000/v1 or https://example.org/v1.")
    if parts.username or parts.password or parts.fragment:
        raise Invalid("The address cannot hold a password or a query. Give the key on its own.")


def client_for(connection: Connection) -> "Client":
    from judging.providers.client import Client  # most commands call no model, and need no HTTP library

    return Client(endpoint_of(connection))


def endpoint_of(connection: Connection) -> Endpoint:
    return Endpoint(
        provider=connection.provider,
        model=connection.model,
        base_url=connection.base_url,
        api_key=_key_of(connection),
        timeout=connection.timeout,
        context_tokens=connection.context_tokens,
        omit=frozenset(connection.omit),
        extra_body=connection.extra_body,
    )


def _key_of(connection: Connection) -> str:
    if not connection.sealed_key:
        return ""
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(connection.sealed_key).decode()
    except InvalidToken:
        raise Conflict(
            f"The key of the connection {connection.name!r} was stored under another secret key of this site. "
            "Give every worker the same secret key, or have the operator enter the connection's key again."
        ) from None


def _cipher() -> "MultiFernet":
    """Keys are encrypted, so that a copy of the database alone does not hold them."""
    from cryptography.fernet import Fernet, MultiFernet

    secrets = (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    keys = (salted_hmac("model connection", "", secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
