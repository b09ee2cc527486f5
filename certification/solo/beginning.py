"""Setting solo mode up from its page or the API, in one step."""

from django.db import transaction

from certification.solo import hooks, rubric, study
from certification.solo.options import Solo
from judging.models import Connection
from projects.access import Actor
from projects.models import Scheme
from projects.preferences import panels


@transaction.atomic
def begin(
    actor: Actor,
    scheme: Scheme,
    connection: Connection,
    *,
    description: str = "",
    display: str | None = None,
    target: float | None = None,
) -> None:
    """With a description and no rubric yet, the model is asked to draft one."""
    before = study.find(actor.project)
    if before and (before.scheme, before.version.connection) != (scheme, connection):
        before.require_labelling()
    started = study.start(actor, scheme, connection)
    if (
        before is None or before.scheme != scheme
    ):  # what was close enough for another scheme means nothing here
        started.options.model_copy(update={"distance": None}).save(actor.project)
    if display is not None:
        panels.change(actor, "suggestions", {"display": display})
    if target is not None:
        panels.change(actor, "solo", {"target": target})
    writing = rubric.last_writing(started)
    if description.strip() and not started.version.rubric and (writing is None or writing.ended):
        rubric.ask_for_draft(actor, description)
    elif description.strip():
        Solo.of(actor.project).model_copy(update={"description": description.strip()}).save(actor.project)
    hooks.wake(actor.project)
