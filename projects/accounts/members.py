"""Joining a project, changing role and leaving it.

A manager's grants are the project keys, invitation links and webhooks that they made. Each lets somebody in, or
sends news out, on its maker's authority, so it ends when they stop managing.
"""

import secrets

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext

from projects import raw_sql, signals
from projects.access import RANK, Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import ApiKey, Invitation, Member, Project, Role, User, Webhook

REJECTED = (
    "This person's work in the project was rejected, so they cannot join it unless a manager undoes that."
)


def _grants(member: Member) -> tuple[QuerySet[ApiKey], QuerySet[Invitation], QuerySet[Webhook]]:
    return (
        ApiKey.objects.filter(maker=member, member=None, revoked_at=None),
        Invitation.objects.live().filter(maker=member),
        Webhook.objects.filter(maker=member),
    )


def _promoting_link(member: Member, role: str) -> QuerySet[Invitation]:
    """The link that gave the member more than `role`. They could open it again under another name."""
    return Invitation.objects.live().filter(
        pk=member.invitation_id or 0, role__in=Role.values[RANK[role] + 1 :]
    )


def grants_of(member: Member) -> list[str]:
    """The member's grants, in words."""
    keys, links, webhooks = _grants(member)
    return [
        *(f"the project key “{key.name}”" for key in keys),
        *(f"an invitation link for the {link.role} role" for link in links),
        *(f"webhook {webhook.pk}" for webhook in webhooks),
    ]


def _end_grants(actor: Actor, member: Member, role: str, *, hand_over: bool) -> None:
    """End the grants of a member who was lowered to `role`, or with `hand_over` make them the actor's."""
    _promoting_link(member, role).delete()
    if not (made := grants_of(member)):
        return
    keys, links, webhooks = _grants(member)
    if hand_over:
        if actor.answerable_id == member.pk:
            raise Conflict("Only another manager can take over what you made. Ask them to make this change.")
        for rows in (keys, links, webhooks):
            rows.update(maker=actor.answerable_id)
    else:
        keys.update(revoked_at=timezone.now())
        links.delete()
        webhooks.delete()
    verb = "Took over" if hand_over else "Ended"
    actor.log("member.changed", f"{verb} what member {member.pk} had made: {', '.join(made)}.")


def actor_for(user: User, slug: str, role: str = Role.ANNOTATOR) -> Actor:
    """The user as an actor in this project. A missing project and a forbidden one look alike."""
    project = raw_sql.first(Project, "slug = %s", [slug])
    member = None
    if project:
        member = raw_sql.first(Member, "project_id = %s AND user_id = %s AND active", [project.pk, user.pk])
    if project and user.is_superuser and (member is None or member.role != Role.MANAGER):
        # The operator may enter any project, and does so as a member, so that what they see is recorded.
        member = enrol_operator(project, user)
    if project is None or member is None:
        raise Http404(gettext("There is no such project, or you are not in it."))
    member.project = project
    return Actor.of(member).require(role)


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


def known(project: Project, user: User) -> Member | None:
    """The user's membership of the project, even if they were removed from it."""
    return project.members.filter(Q(user=user) | Q(trace=_trace(project, user))).first()


def named(project: Project, name: str) -> Member | None:
    """The member whom a file means by this name, also if they were removed since."""
    if member := project.members.filter(name=name).first():
        return member
    user = User.objects.filter(username__iexact=name).first()
    return (user and known(project, user)) or project.members.filter(trace=_name_trace(project, name)).first()


def _without_account(project: Project, name: str) -> Member | None:
    """The annotator of this name, in any letter case, whose labels were imported."""
    theirs = Q(name__iexact=name, trace="") | Q(trace=_name_trace(project, name))
    return project.members.filter(theirs, user=None).order_by("id").first()


@transaction.atomic
def enrol(actor: Actor, user: User, role: str, *, hand_over: bool = False) -> Member:
    """Make the user an active member with this role. For `hand_over`, see `_end_grants`.

    Somebody who was removed comes back under their pseudonym, with all that they had seen and labelled, and
    labels that were imported under the user's name become theirs. As a new member they would count as blind,
    and as a second person.
    """
    project = actor.project
    project.lock()
    if user.crowd_worker and (role != Role.ANNOTATOR or user.memberships.exclude(project=project).exists()):
        raise Conflict("A crowd worker can only be an annotator, in the project whose link they came by.")
    member = known(project, user) or _without_account(project, user.username)
    if member and not member.active and member.rejected:
        raise Conflict(REJECTED)
    if not (member and member.active) and not user.is_superuser:
        require_open(project)
    if member is None:
        # Somebody whose account has since been renamed may hold the name.
        taken = project.members.filter(name=user.username).exists()
        name = f"{user.username[:140]}-{secrets.token_hex(2)}" if taken else user.username
        member = project.members.create(user=user, name=name, role=role)
    elif member.active and member.role == role:
        if member.own_role is not None:
            member.own_role = None
            member.save(update_fields=["own_role"])
        return member
    elif member.active and RANK[role] < RANK[member.role]:
        _lower(actor, member, role, hand_over=hand_over)
    elif member.user_id is None and not member.trace:
        actor.log(
            "member.matched",
            f"The labels imported for member {member.pk} now belong to the account of that name.",
        )
    member.user, member.trace, member.role, member.active, member.own_role = user, "", role, True, None
    member.save()
    actor.log("member.enrolled", f"Gave member {member.pk} the {role} role.")
    _team_changed(project, user)
    return member


def require_open(project: Project) -> None:
    if project.archived:
        raise Conflict(
            gettext("This project is archived, and takes no new members until a manager reopens it.")
        )


@transaction.atomic
def enrol_operator(project: Project, user: User) -> Member:
    """Make the site's operator a manager, for as long as they are an operator."""
    project.lock()
    own = project.members.filter(user=user, active=True).first()
    if own and own.role == Role.MANAGER:
        return own
    member = enrol(Actor.host(project, "site operator"), user, Role.MANAGER)
    member.own_role = own.role if own else ""
    member.save(update_fields=["own_role"])
    return member


def dismiss_operator(user: User) -> None:
    """Take back the roles that somebody had only as the site's operator."""
    for member in user.memberships.filter(active=True).exclude(own_role=None).order_by("project_id"):
        actor = Actor.host(member.project, "site operator")
        if member.own_role:
            enrol(actor, user, member.own_role)
        else:
            remove(actor, member)


def lock(actor: Actor, member: Member) -> None:
    """Lock the member against their own saves and other managers, and read them afresh.

    The locks come in the order in which a labelling person takes them, or the two would deadlock: their
    place in the queue, the project, their requests, and last their own row, which a new name locks whole.
    """
    signals.member_leaving.send(Member, member=member)
    actor.project.lock()
    member.refresh_from_db()


def set_active(actor: Actor, member: Member, active: bool) -> None:
    """Shut a member out, or let them back in, with their name, role and keys as they were. Needs `lock`."""
    member.active = active
    member.save(update_fields=["active"])
    _team_changed(actor.project, member.user)


@transaction.atomic
def remove(actor: Actor, member: Member, *, hand_over: bool = False) -> None:
    """Take the person out of the project. Their answers stay, under a pseudonym."""
    lock(actor, member)
    _lower(actor, member, Role.ANNOTATOR, hand_over=hand_over)
    member.keys.all().delete()
    actor.log("member.removed", f"Removed member {member.pk}.")
    set_active(actor, member, False)
    if member.user:
        member.trace = _trace(actor.project, member.user)
    elif not member.trace:
        member.trace = _name_trace(actor.project, member.name)
    member.user, member.attributes, member.own_role = None, {}, None
    member.name = f"former-member-{secrets.token_hex(3)}"
    member.save()


def account_of(member: Member) -> User | None:
    """The member's account, also if they have been removed."""
    if member.user or not member.trace:
        return member.user
    accounts = User.objects.only("pk").iterator()
    return next(
        (User.objects.get(pk=each.pk) for each in accounts if _trace(member.project, each) == member.trace),
        None,
    )


def delete_account(member: Member, user: User) -> None:
    """Delete a removed member's account. Files that name it are still recognised, by a keyed hash of the name."""
    member.trace = _name_trace(member.project, user.username)
    member.save(update_fields=["trace"])
    LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(User), object_id=user.pk).delete()
    user.delete()


def _lower(actor: Actor, member: Member, role: str, *, hand_over: bool) -> None:
    _require_another_manager(actor, member)
    _end_grants(actor, member, role, hand_over=hand_over)
    member.lowered_at, member.invitation = timezone.now(), None


def _trace(project: Project, user: User) -> str:
    return digest(["former member", project.seed, user.pk])


def _name_trace(project: Project, name: str) -> str:
    return digest(["former name", project.seed, name.casefold()])


def _require_another_manager(actor: Actor, leaving: Member) -> None:
    others = actor.project.members.filter(role=Role.MANAGER, active=True).exclude(pk=leaving.pk)
    if actor.answerable_id and leaving.role == Role.MANAGER and leaving.active and not others.exists():
        raise Conflict("A project needs a manager. Make somebody else one first.")


def _team_changed(project: Project, user: User | None) -> None:
    if user:
        user.is_staff = user.is_superuser or user.memberships.filter(role=Role.MANAGER, active=True).exists()
        user.save(update_fields=["is_staff"])
    signals.team_changed.send(Project, project=project)
