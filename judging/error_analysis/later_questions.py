"""Putting a new question to the items that are already labelled, where people get only what is asked for."""

from typing import Any

from annotation import ledger, turns
from annotation.models import Purpose, Request
from annotation.options import Assignment
from projects.access import Actor
from projects.models import Scheme
from projects.words import count

MOST_ASKED = 1000


def ask_for_critiques(actor: Actor, scheme: Scheme, **_: Any) -> None:
    """A judge's sample asks for free text as it goes, so only the items before it need asking."""
    if scheme.question.free_text and actor.project.judges.filter(active=True).exists():
        ask_of_labelled(actor, scheme)


def ask_of_labelled(actor: Actor, scheme: Scheme) -> None:
    project = actor.project
    if Assignment.of(project).order != "engine":
        return  # ordinary assignment brings them round
    asked = project.requests.filter(turns.asks(scheme), status=Request.Status.OPEN)
    done = project.requests.filter(status=Request.Status.DONE, item__withdrawal=None).exclude(
        purpose=Purpose.GOLD
    )
    latest = done.exclude(item__in=asked.values("item")).order_by("-id").values_list("item", flat=True)
    if ids := list(dict.fromkeys(latest[: 10 * MOST_ASKED]))[:MOST_ASKED]:
        ledger.ask(project, Purpose.ASSIGNED, ids, schemes=dict.fromkeys(ids, (scheme.pk,)), blind=False)
        actor.log("items.requested", f"Asked {scheme.name} of {count(len(ids), 'labelled item')}.")
