"""Arriving by link: the link itself, taking a place, and coming back to it."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext, gettext_noop

from annotation import assignment, routing
from annotation.crowd import participants, prolific
from annotation.crowd.models import Ending, Participant
from annotation.crowd.options import Crowd
from annotation.models import IN_A_ROUND, Request
from annotation.options import Assignment
from projects.access import Actor
from projects.accounts import members
from projects.accounts.invitations import NotInvited
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import Member, Project, Role, User

# It cannot begin a spreadsheet's formula, or part the cells of a payment file.
PLATFORM_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+=-]{0,99}")
MAX_PARAMETER = 200
CODE_LETTERS = "ABCDEFGHJKMNPQRSTVWXYZ23456789"
CODE_LENGTH = 12
CLOSED = gettext_noop("This study takes no new workers now. Please return it on your platform.")
FULL = gettext_noop("All places in this study are taken. Please return it on your platform.")
NO_WORK = gettext_noop("This study has no work left. Please return it on your platform.")
BARRED = gettext_noop("You can no longer take part in this study.")


@dataclass(frozen=True)
class Visitor:
    """Whom a link names. Only a signed one proves it."""

    platform_id: str
    parameters: dict[str, str]
    signed: bool


def link_secret(project: Project) -> str:
    return digest(["crowd link", project.seed, *filter(None, [project.crowd_links_replaced])])[:24]


@transaction.atomic
def replace_link(actor: Actor) -> None:
    """Give the link a new secret. Workers who are signed in go on, and the others need the new link."""
    project = actor.project
    project.lock()
    project.store(crowd_links_replaced=project.crowd_links_replaced + 1)
    actor.log("crowd.link_replaced", "Replaced the crowd’s link.")


def link(project: Project) -> str:
    """The path to give the platform, with its placeholders."""
    crowd = Crowd.of(project)
    path = reverse("crowd-link", args=[project.slug, link_secret(project)])
    if crowd.platform != "prolific":
        return f"{path}?{crowd.id_parameter}="
    return (
        f"{path}?{crowd.id_parameter}="
        + "{{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
    )


def visitor_of(project: Project, query: Mapping[str, str], host: str) -> Visitor:
    crowd = Crowd.of(project)
    if crowd.signed_for:
        query = prolific.signed_parameters(crowd, query.get(prolific.TOKEN, ""), host)
    platform_id = query.get(crowd.id_parameter, "").strip()
    if not PLATFORM_ID.fullmatch(platform_id):
        raise Invalid(
            gettext(
                "This link has no worker’s id in its parameter “%(name)s”. Open the study from your platform."
            )
            % {"name": crowd.id_parameter}
        )
    kept = {name: query[name][:MAX_PARAMETER] for name in crowd.kept_parameters if name in query}
    return Visitor(platform_id, kept, signed=bool(crowd.signed_for))


def _id_digest(project: Project, platform_id: str) -> str:
    return digest(["crowd worker", project.seed, platform_id.casefold()])


def known(project: Project, visitor: Visitor) -> Participant | None:
    """The visitor's record, if they have been here. Refuses one who was rejected or removed."""
    theirs = project.participants.filter(id_digest=_id_digest(project, visitor.platform_id))
    found = theirs.select_related("member__user").first()
    if found and not (found.member.active and found.member.user and found.member.user.is_active):
        raise NotInvited(gettext(BARRED))
    return found


def holding_places(project: Project) -> QuerySet[Participant]:
    """The workers who are at work, and those who completed and were not rejected."""
    rejected = project.rejections.standing().values("member")
    holding = Q(ending="", member__active=True) | Q(ending=Ending.COMPLETED)
    return project.participants.filter(holding).exclude(id_digest="").exclude(member__in=rejected)


def _overdue(project: Project) -> QuerySet[Participant]:
    since = timezone.now() - timedelta(minutes=Crowd.of(project).minutes)
    late = holding_places(project).filter(ending="", arrived_at__lt=since)
    return late.exclude(readmitted_at__gte=since).order_by("arrived_at")


def expects_more(project: Project) -> bool:
    """Whether a newcomer would get a place now."""
    crowd = Crowd.of(project)
    return crowd.open and holding_places(project).count() - _overdue(project).count() < crowd.places


def require_room(project: Project) -> None:
    if not Crowd.of(project).open or project.archived:
        raise Conflict(gettext(CLOSED))
    if not expects_more(project):
        raise Conflict(gettext(FULL))
    if not _has_work(project):
        raise Conflict(gettext(NO_WORK))  # before they spend time on the steps


def _has_work(project: Project) -> bool:
    """Whether a newcomer may get an item. One that somebody holds may yet come back to the queue."""
    asked = project.requests.filter(status=Request.Status.OPEN).exclude(purpose__in=IN_A_ROUND)
    pending = Assignment.of(project).order != "engine" and routing.waits_for_newcomers(project)
    return pending or assignment.behind(project) or asked.exists()


def free_a_place(project: Project) -> None:
    """See that a place is free, by ending the longest overdue if need be. Needs the project's lock."""
    if (over := holding_places(project).count() + 1 - Crowd.of(project).places) <= 0:
        return
    # One who is saving at this moment may be waiting for the project's lock.
    overdue = list(_overdue(project).select_for_update(skip_locked=True, of=["self"])[:over])
    if len(overdue) < over:
        raise Conflict(gettext(FULL))
    for each in overdue:
        participants.end(each, Ending.TIMED_OUT)


def take_place_back(member: Member) -> None:
    """Time out a worker who is at work again, as when a rejection is undone, if their place has gone."""
    project = member.project
    back = holding_places(project).filter(member=member, ending="").first()
    if back and holding_places(project).count() > Crowd.of(project).places:
        participants.end(back, Ending.TIMED_OUT)


def new_return_code() -> str:
    letters = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
    return "-".join(re.findall("....", letters))


@transaction.atomic
def enter(project: Project, visitor: Visitor, return_code: str = "") -> User:
    """The account of a newcomer, who takes a place, or of a worker who proves that they have been here."""
    project.lock()
    if participant := known(project, visitor):
        typed = re.sub(r"[\s-]", "", return_code).upper()
        stored = participant.return_code.replace("-", "")
        if not visitor.signed and not (stored and constant_time_compare(typed, stored)):
            raise NotInvited(gettext("That is not the return code of this id."))
        assert participant.member.user is not None
        return participant.member.user
    require_room(project)
    free_a_place(project)
    user = User(username=f"worker-{secrets.token_hex(6)}", crowd_worker=True)
    user.set_unusable_password()
    user.save()
    Participant.objects.create(
        member=members.enrol(Actor.host(project, "crowd link"), user, Role.ANNOTATOR),
        project=project,
        platform_id=visitor.platform_id,
        id_digest=_id_digest(project, visitor.platform_id),
        parameters=visitor.parameters,
        return_code=new_return_code(),
    )
    return user
