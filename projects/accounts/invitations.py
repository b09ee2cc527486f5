"""Links that let a person in. Only a link's hash is stored."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils import timezone

from projects.access import RANK, Actor
from projects.accounts import keys, members
from projects.errors import Conflict
from projects.models import Invitation, Project, Role, User

LIFETIME = timedelta(days=14)
SPENT = "This link has been used or has expired. Ask for a new one."


def to_project(actor: Actor, role: str, *, uses: int = 1) -> str:
    """The path of a link by which `uses` people can join the project."""
    actor.log("invitation.created", f"Made an invitation link for {uses} with the {role} role.")
    return _create(project=actor.project, role=role, uses_left=uses)


def to_account(user: User, project: Project | None = None) -> str:
    """The path of a link that sets this account's password. Only the host may make one."""
    return _create(user=user, project=project)


def to_first_account() -> str:
    Invitation.objects.filter(project=None, user=None).delete()
    return _create()


def _create(**fields: object) -> str:
    token = secrets.token_urlsafe(24)
    Invitation.objects.create(digest=keys.digest(token), expires_at=timezone.now() + LIFETIME, **fields)
    return reverse("invitation", args=[token])


def live() -> QuerySet[Invitation]:
    return Invitation.objects.filter(uses_left__gt=0, expires_at__gt=timezone.now())


def find(token: str) -> Invitation:
    invitation = live().filter(digest=keys.digest(token)).first()
    if invitation is None:
        raise Conflict(SPENT)
    return invitation


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Spend one use of the link on this saved account."""
    if not live().filter(pk=invitation.pk).update(uses_left=F("uses_left") - 1):
        raise Conflict(SPENT)
    if invitation.user_id:
        Invitation.objects.filter(user=user).update(uses_left=0)
    elif invitation.project:
        join(invitation.project, user, invitation.role)
    else:
        user.is_superuser = user.is_staff = True
        user.save(update_fields=["is_superuser", "is_staff"])


def join(project: Project, user: User, role: str = Role.ANNOTATOR) -> None:
    """Enrol the user, and never lower a role that they already have."""
    held = project.members.filter(user=user, active=True).values_list("role", flat=True)
    members.enrol(Actor.host(project, "invitation"), user, max([role, *held], key=RANK.__getitem__))
