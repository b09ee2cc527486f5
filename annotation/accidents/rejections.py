"""Rejecting a person's work, wholly or from a date, and undoing that."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotation import exclusion, queue
from annotation.crowd import arrival, workers
from annotation.models import Answer, ExcludedAnswer, NonAnswer, Request
from projects.access import Actor
from projects.accounts import members
from projects.errors import Conflict, Invalid
from projects.models import Invitation, Member, Rejection, Role
from projects.options import Enrolment
from projects.words import count

MAX_REASON = 2000
LINK_ENDS = (
    "The invitation link that they joined by will stop working, since they could use it under another name."
)
ANYONE_MAY_JOIN = (
    "Anyone may join this project, so they could come back with a new account. To prevent that, turn off "
    "“Anyone may join” under Manage › Settings."
)


def _work(model: Any, member: Member, since: datetime | None) -> Any:
    """The member's rows on each item that they finished or revised since then.

    Going by items means that no earlier answer of theirs is left to stand in for a rejected revision.
    """
    rows = model.objects.filter(member=member)
    if model in (Answer, ExcludedAnswer):  # a gold question keeps its right answer, whoever gave it
        rows = rows.exclude(pk__in=rows.filter(request=None, item__gold__schemes=F("scheme")).values("pk"))
    if since is None:
        return rows
    touched = Q(item__in=member.requests.filter(closed_at__gte=since).values("item"))
    for table in (Answer, ExcludedAnswer):
        touched |= Q(item__in=table.objects.filter(member=member, created_at__gte=since).values("item"))
    return rows.filter(touched)


def _shared_link(member: Member) -> QuerySet[Invitation]:
    return Invitation.objects.live().filter(pk=member.invitation_id or 0, user=None)


def _check(actor: Actor, member: Member, since: datetime | None) -> None:
    queue.require_open(actor.require(Role.MANAGER).project)
    if member.rejected:
        raise Conflict("This person's work is rejected already. To choose another date, undo that first.")
    if member.role == Role.MANAGER and member.active:
        raise Conflict("A manager's work cannot be rejected. Give them a lower role first.")
    if since and since > timezone.now():
        raise Invalid("That date is in the future.")


def preview(actor: Actor, member: Member, since: datetime | None = None) -> list[str]:
    """What `reject` would change, as sentences."""
    _check(actor, member, since)
    answers = _work(Answer, member, since)
    given, items = answers.filter(current=True).count(), answers.values("item").distinct().count()
    kept = member.answers.filter(current=True).count() - given
    return [
        f"{count(given, 'answer')} to {count(items, 'item')} will leave the labels, agreement, exports and evidence.",
        *[f"Their other {count(kept, 'answer')} will stay."] * bool(kept),
        *["Those items will go to other people, where they need a label."] * bool(items),
        *exclusion.at_stake(exclusion.Loss(actor.project, answers)),
        "They will lose their access, and no invitation or link will let their account back in.",
        *[LINK_ENDS] * _shared_link(member).exists(),
        *[ANYONE_MAY_JOIN] * (Enrolment.of(actor.project).open and member.user_id is not None),
        *workers.preview_rejection(member),
        "The project's certificate will list the rejection, also if you undo it.",
    ]


@transaction.atomic
def reject(actor: Actor, member: Member, *, since: datetime | None = None, reason: str = "") -> Rejection:
    """Exclude the member's work, or with `since` the part from then on, and shut them out."""
    if len(reason) > MAX_REASON:
        raise Invalid(f"A reason can have at most {MAX_REASON:,} characters.")
    members.lock(actor, member)
    _check(actor, member, since)
    answers = _work(Answer, member, since)
    rejection = actor.project.rejections.create(
        member=member,
        since=since,
        reason=reason,
        was_active=member.active,
        answers=answers.filter(current=True).count(),
    )
    for twin in exclusion.TWINS.values():  # they must stay out when their other cause ends
        _work(twin, member, since).update(rejection=rejection)
    items = exclusion.move_out(_work(NonAnswer, member, since), rejection=rejection)
    items |= exclusion.move_out(answers, rejection=rejection)
    done = member.requests.filter(status=Request.Status.DONE)
    for twin in exclusion.TWINS.values():
        theirs = twin.objects.filter(rejection=rejection).values("request")
        done.filter(pk__in=theirs).update(status=Request.Status.REJECTED)
    members.set_active(actor, member, False)
    _shared_link(member).delete()
    when = f" from {timezone.localtime(since):%Y-%m-%d %H:%M} on" if since else ""
    actor.log("member.rejected", f"Rejected the work of member {member.pk}{when}.")
    exclusion.settle(actor.project, items)
    return rejection


def _standing(member: Member) -> Rejection:
    if (rejection := member.rejections.standing().first()) is None:
        raise Conflict("This person's work is not rejected.")
    return rejection


def preview_undo(member: Member) -> list[str]:
    rejection = _standing(member)
    back = rejection.was_active and member.user_id is not None
    return [
        f"{count(rejection.answers, 'answer')} will count again, beside any that others have given since.",
        *["They will have their access again."] * back,
        "A certificate that rested on their answers returns, unless a later look has taken its place. "
        "Every look that was drawn meanwhile stays counted.",
        "A later certificate can go stale, if these answers replace many of the machine labels that it accepted.",
        "A judge whose verdict these answers would change gets a fresh sample, at a stricter level.",
    ]


@transaction.atomic
def undo(actor: Actor, member: Member) -> Rejection:
    queue.require_open(actor.require(Role.MANAGER).project)
    members.lock(actor, member)
    rejection = _standing(member)
    rejection.undone_at = timezone.now()
    rejection.save(update_fields=["undone_at"])
    items = exclusion.move_back(actor.project, Q(rejection=rejection), rejection=None)
    member.requests.filter(status=Request.Status.REJECTED).update(status=Request.Status.DONE)
    if rejection.was_active and member.user_id:
        members.set_active(actor, member, True)
        arrival.take_place_back(member)
    actor.log("member.restored", f"Undid the rejection of the work of member {member.pk}.")
    exclusion.settle(actor.project, items)
    return rejection
