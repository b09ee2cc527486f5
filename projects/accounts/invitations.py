"""Invitation and password links. Only a link's hash is stored."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop

from projects.access import RANK, Actor
from projects.accounts import keys, members
from projects.digests import digest
from projects.errors import Conflict, Refusal
from projects.models import Invitation, Project, Role, User

LIFETIME = timedelta(days=14)
SPENT = gettext_noop("This link has been used up, has expired or was revoked. Ask for a new one.")


class NotInvited(Refusal):
    status = 403


def to_project(actor: Actor, role: str, *, uses: int = 1) -> str:
    """The path of a link by which `uses` people can join the project."""
    members.require_open(actor.project)
    actor.log("invitation.created", f"Made an invitation link for {uses} with the {role} role.")
    return _create(project=actor.project, maker_id=actor.answerable_id, role=role, uses_left=uses)


def to_account(user: User, project: Project | None = None) -> str:
    """The path of a link that sets this account's password. Only the host may make one."""
    return _create(user=user, project=project, account_digest=_account_digest(user))


def to_first_account() -> str:
    Invitation.objects.filter(project=None, user=None).delete()
    return _create()


def _create(**fields: object) -> str:
    token = secrets.token_urlsafe(24)
    Invitation.objects.create(digest=keys.hash_secret(token), expires_at=timezone.now() + LIFETIME, **fields)
    return reverse("invitation", args=[token])


def _account_digest(user: User) -> str:
    return digest([user.password, user.email])


def find(token: str) -> Invitation:
    invitation = Invitation.objects.live().filter(digest=keys.hash_secret(token)).first()
    if invitation is None:
        raise Conflict(gettext(SPENT))
    if (user := invitation.user) and not (
        user.is_active and invitation.account_digest == _account_digest(user)
    ):
        raise Conflict(gettext("The account has changed since this link was made. Ask for a new one."))
    return invitation


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Admit this saved account. That spends one use of the link, unless the account already had its role."""
    if invitation.project and not invitation.user_id and not join(invitation.project, user, invitation):
        return
    if not Invitation.objects.live().filter(pk=invitation.pk).update(uses_left=F("uses_left") - 1):
        raise Conflict(gettext(SPENT))
    if invitation.user_id:
        Invitation.objects.filter(user=user).update(uses_left=0)
    elif not invitation.project:
        user.is_superuser = user.is_staff = True
        user.save(update_fields=["is_superuser", "is_staff"])


@transaction.atomic
def join(project: Project, user: User, invitation: Invitation | None = None) -> bool:
    """Enrol the user by this link, or with none as an annotator. False if they had that role or a higher one."""
    project.lock()
    if not gives_a_role(project, user, invitation):
        return False
    role = invitation.role if invitation else Role.ANNOTATOR
    member = members.enrol(Actor.host(project, "invitation"), user, role)
    project.members.filter(pk=member.pk).update(invitation=invitation)
    return True


def gives_a_role(project: Project, user: User, invitation: Invitation | None) -> bool:
    """Whether joining would give the user more than they have. Refuses a link from before their role was taken."""
    role, member = invitation.role if invitation else Role.ANNOTATOR, members.known(project, user)
    if member and member.active and RANK[member.role] >= RANK[role]:
        return False
    if member and member.lowered_at and not (invitation and invitation.created_at > member.lowered_at):
        raise NotInvited(
            gettext(
                "Your role in this project was taken away, and only a new invitation gives it back. Ask a manager."
            )
        )
    return True
