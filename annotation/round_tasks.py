"""A person's tasks in the open round: which one is next, and what still waits. Every label passes through here."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext

from annotation import ledger
from annotation.models import IN_A_ROUND, Request
from annotation.round_models import Round, RoundTask
from projects.access import Actor
from projects.models import Member, Project, Scheme

WAITING = Q(request=None) | Q(request__status=Request.Status.OPEN)


def round_of(project: Project, member: Member | None) -> Round | None:
    """The open round, if this person is in it. It costs no query while no round is open."""
    if project.open_round is None or member is None:
        return None
    return Round.objects.filter(pk=project.open_round, ended_at=None, people=member).first()


def asked(round_: Round, schemes: Iterable[Scheme]) -> list[Scheme]:
    return [scheme for scheme in schemes if str(scheme.pk) in round_.codebook]


def is_outdated(round_: Round, schemes: Iterable[Scheme]) -> bool:
    """Whether a scheme that it asks has changed its meaning since, or all of them are gone."""
    own = asked(round_, schemes)
    return not own or any(round_.codebook[str(each.pk)][1] != each.meaning for each in own)


def live(round_: Round) -> QuerySet[RoundTask]:
    return round_.tasks.filter(item__withdrawal=None)


def waiting(round_: Round, schemes: Iterable[Scheme]) -> QuerySet[RoundTask]:
    """The tasks that somebody is still to do."""
    if round_.ended_at or is_outdated(round_, schemes):
        return round_.tasks.none()
    return live(round_).filter(WAITING, member__in=ledger.present(round_.project))


def next_task(actor: Actor, round_: Round) -> RoundTask | None:
    if is_outdated(round_, actor.schemes):
        return None
    return live(round_).filter(member=actor.person, request=None).order_by("id").first()


def still_to_label(actor: Actor, item_ids: Iterable[int]) -> set[int]:
    """Those of the items that this person has yet to label in the open round."""
    if (round_ := round_of(actor.project, actor.member)) is None:
        return set()
    own = waiting(round_, actor.schemes).filter(member=actor.person, item__in=list(item_ids))
    return set(own.values_list("item", flat=True))


def take_back(requests: QuerySet[Request], reason: str) -> None:
    """Cancel those of the open requests that belong to a round. Nobody else may answer them."""
    ids = list(
        requests.filter(status=Request.Status.OPEN, purpose__in=IN_A_ROUND).values_list("pk", flat=True)
    )
    still_open = Request.objects.filter(pk__in=ids, status=Request.Status.OPEN)
    still_open.update(status=Request.Status.CANCELLED, member=None, reason=reason, closed_at=timezone.now())
    RoundTask.objects.filter(request__in=ids, request__status=Request.Status.CANCELLED).update(request=None)


def why_no_work(actor: Actor) -> str:
    if (round_ := round_of(actor.project, actor.member)) is None:
        return ""
    part = (
        gettext("The codebook has changed since round %(number)s began.")
        if is_outdated(round_, actor.schemes)
        else gettext("You have finished round %(number)s.")
    )
    return (
        part % {"number": round_.number}
        + " "
        + gettext("More work comes when a manager ends it or starts the next.")
    )
