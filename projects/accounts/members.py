"""Joining, changing role and leaving a project."""

import secrets

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q

from projects import signals
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import Member, Project, Role, User


def account(name: str) -> User:
    """The account of this name, in any letter case. A new one has no password until it follows a link."""
    user = User.objects.filter(username__iexact=name).first()
    if user is None:
        user = User(username=name)
        user.set_unusable_password()
        try:
            user.full_clean()
        except ValidationError as error:
            raise Invalid(f'"{name}" cannot be a user name. {" ".join(error.messages)}') from None
        user.save()
    return user


@transaction.atomic
def enrol(actor: Actor, user: User, role: str) -> Member:
    """Make the user an active member with this role.

    Somebody who was removed comes back under their pseudonym, with all that they had seen and labelled.
    As a new member they would count as blind, and as a second person.
    """
    project = actor.project
    project.lock()
    member = project.members.filter(Q(user=user) | Q(trace=_trace(project, user))).first()
    if member is None:
        # An imported annotator of the same name may be somebody else.
        taken = project.members.filter(name=user.username).exists()
        name = f"{user.username[:140]}-{secrets.token_hex(2)}" if taken else user.username
        member = project.members.create(user=user, name=name, role=role)
    elif member.active and member.role == role:
        return member
    if role != Role.MANAGER:
        _keep_a_manager(actor, member)
    member.user, member.trace, member.role, member.active = user, "", role, True
    member.save()
    actor.log("member.enrolled", f"Gave member {member.pk} the {role} role.")
    _changed(project, user)
    return member


@transaction.atomic
def remove(actor: Actor, member: Member) -> None:
    """Take the person out of the project. Their answers stay, under a pseudonym."""
    actor.project.lock()
    _keep_a_manager(actor, member)
    user = member.user
    member.keys.all().delete()
    if user:
        member.trace = _trace(actor.project, user)
    member.user, member.active, member.attributes = None, False, {}
    member.name = f"former-member-{secrets.token_hex(3)}"
    member.save()
    actor.log("member.removed", f"Removed member {member.pk}.")
    _changed(actor.project, user)


def _trace(project: Project, user: User) -> str:
    return digest(["former member", project.seed, user.pk])


def _keep_a_manager(actor: Actor, leaving: Member) -> None:
    others = actor.project.members.filter(role=Role.MANAGER, active=True).exclude(pk=leaving.pk)
    if actor.member and leaving.role == Role.MANAGER and leaving.active and not others.exists():
        raise Conflict("A project needs a manager. Make somebody else one first.")


def _changed(project: Project, user: User | None) -> None:
    if user:
        user.is_staff = user.is_superuser or user.memberships.filter(role=Role.MANAGER, active=True).exists()
        user.save(update_fields=["is_staff"])
    signals.team_changed.send(Project, project=project)
