"""Telling other programs what happened: signed, and tried again for about a day."""

import hashlib
import hmac
import json
import secrets
import time
from typing import Any, Literal

from django.utils import timezone

from projects.errors import Invalid
from projects.jobs import Run, job
from projects.models import Project, Webhook
from projects.webhooks.addresses import checked_address

WAITS = (10, 60, 600, 3600, 4 * 3600, 18 * 3600)
TIMEOUT_SECONDS = 10
TRANSPORT: Any = None  # httpx's own


def announce(
    project: Project, event: Literal["job_finished", "contract_changed"], data: dict[str, Any]
) -> None:
    for webhook in project.webhooks.filter(**{f"on_{event}": True}):
        body = {
            "id": secrets.token_hex(12),
            "event": event,
            "project": project.slug,
            "time": timezone.now(),
            "data": data,
        }
        deliver.enqueue(project, webhook_id=webhook.pk, body=json.dumps(body, default=str))


def signature(secret: str, timestamp: str, body: str) -> str:
    return "sha256=" + hmac.new(secret.encode(), f"{timestamp}.{body}".encode(), hashlib.sha256).hexdigest()


@job("Deliver a webhook", routine=True)
def deliver(run: Run, webhook_id: int, body: str) -> None:
    import httpx2

    registered = run.project.webhooks.filter(pk=webhook_id)
    if not (webhook := registered.first()):
        return
    tries = run.state["tries"] = run.state.get("tries", 0) + 1
    try:
        status = _post(webhook, body)
        outcome, delivered = f"Answered {status}.", 200 <= status < 300
    except (Invalid, httpx2.InvalidURL, UnicodeError) as refusal:
        outcome, delivered, tries = str(refusal), False, len(WAITS) + 1
    except (httpx2.HTTPError, OSError) as error:
        outcome, delivered = f"Not reached ({type(error).__name__}).", False
    registered.update(last_outcome=f"{timezone.localtime():%Y-%m-%d %H:%M}: {outcome}"[:300])
    if not delivered:
        if tries > len(WAITS):
            raise Invalid(f"A webhook was not delivered. {outcome}")
        run.later(WAITS[tries - 1], outcome)


def _post(webhook: Webhook, body: str) -> int:
    import httpx2

    url, timestamp = httpx2.URL(webhook.url), str(int(time.time()))
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "X-Potato-Timestamp": timestamp,
        "X-Potato-Signature": signature(webhook.secret, timestamp, body),
    }
    pinned, named = url.copy_with(host=checked_address(url)), {"sni_hostname": url.raw_host.decode()}
    # No redirect is followed and no proxy is used, and the reply's body is never read.
    with (
        httpx2.Client(transport=TRANSPORT, timeout=TIMEOUT_SECONDS, trust_env=False) as client,
        client.stream("POST", pinned, content=body, headers=headers, extensions=named) as reply,
    ):
        return reply.status_code
