"""Changes to members, invitations and keys that the pages and the API share."""

import re
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext, gettext_noop

from projects import signals
from projects.access import RANK, Actor
from projects.accounts import keys, members
from projects.errors import Conflict, Invalid
from projects.models import ApiKey, Event, Invitation, Member, Project, Role

MAX_USES = 1000
ROLE_NAMES: dict[str, str] = {
    Role.ANNOTATOR: gettext_noop("Annotator"),
    Role.REVIEWER: gettext_noop("Reviewer"),
    Role.MANAGER: gettext_noop("Manager"),
}
MAX_ATTRIBUTES = 50


@transaction.atomic
def change_member(
    actor: Actor, member: Member, *, role: str | None = None, attributes: Any = None, hand_over: bool = False
) -> Member:
    actor.project.lock()
    member = actor.project.members.get(pk=member.pk)
    if role not in (None, member.role):
        if member.user is None:
            raise Conflict(f"{member.name} has no account, and so no role to change.")
        member = members.enrol(actor, member.user, role, hand_over=hand_over)
    if attributes not in (None, member.attributes):
        if not _is_flat(attributes):
            raise Invalid(
                f'Attributes are up to {MAX_ATTRIBUTES} names with a text or number each: {{"language": "Arabic"}}.'
            )
        member.attributes = attributes
        member.save(update_fields=["attributes"])
        actor.log("member.changed", f"Changed the attributes of member {member.pk}.")
        signals.team_changed.send(Project, project=actor.project)
    return member


def _is_flat(attributes: Any) -> bool:
    if not isinstance(attributes, dict) or len(attributes) > MAX_ATTRIBUTES:
        return False
    return all(isinstance(value, str | int | float) for value in attributes.values())


@transaction.atomic
def revoke_invitation(actor: Actor, invitation: Invitation) -> None:
    actor.log("invitation.revoked", f"Revoked an invitation link with the {invitation.role} role.")
    invitation.delete()


@transaction.atomic
def make_key(
    actor: Actor,
    name: str,
    *,
    for_project: bool = False,
    role: str | None = None,
    read_only: bool = False,
    traces_only: bool = False,
) -> tuple[ApiKey, str]:
    """Make the actor's own key, or the project's. It never acts as somebody else, or does more than they may."""
    if traces_only:
        if read_only or role not in (None, Role.MANAGER):
            raise Invalid("A key that may only send traces takes no other limit.")
        return keys.create(actor.require(Role.MANAGER), name, member=None, traces_only=True)
    actor.require(Role.MANAGER if for_project or not actor.member else role or Role.ANNOTATOR)
    member = None if for_project else actor.member
    return keys.create(actor, name, member=member, role=role or actor.role, read_only=read_only)


def roles_up_to(role: str) -> list[tuple[str, Any]]:
    return [(each, gettext(ROLE_NAMES[each])) for each in Role.values[: RANK[role] + 1][::-1]]


def keys_of(actor: Actor) -> QuerySet[ApiKey]:
    """The keys that this actor may see and revoke."""
    found = actor.project.keys.select_related("member", "maker").order_by("-id")
    if actor.can(Role.MANAGER):
        return found
    return found.filter(member=actor.member) if actor.member else found.none()


def in_words(event: Event) -> str:
    """A log entry's summary with members' present names. The log holds ids, so that a pseudonym covers the past."""

    def name(found: re.Match[str]) -> str:
        return str(Member.objects.filter(project=event.project_id, pk=found[1]).first() or found[0])

    return (
        re.sub(r"member (\d{1,18})", name, event.summary)
        if event.action.startswith("member.")
        else event.summary
    )
