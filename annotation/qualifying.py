"""Serving gold questions to annotators, and the qualifying round."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext, gettext_noop

from annotation import assignment, routing, signals, turns
from annotation.models import Answer, Clearance, MemberState, PendingItem, Purpose, Request
from annotation.options import Assignment, GoldQuestions
from projects import raw_sql
from projects.access import Actor
from projects.digests import toss
from projects.errors import Conflict
from projects.models import Member, Role

NOT_NEEDED, TAKING, PASSED, FAILED, WAIVED = "not_needed", "taking", "passed", "failed", "waived"
FAILED_MESSAGE = gettext_noop(
    "You did not pass this project’s qualifying round. Its manager can still let you in."
)

# An item that waits for a blind sample is left to that sample.
_UNSEEN = f"""SELECT item_id FROM annotation_gold gold WHERE project_id = %(project)s
AND NOT EXISTS (SELECT 1 FROM annotation_request WHERE item_id = gold.item_id AND member_id = %(member)s)
AND NOT EXISTS (SELECT 1 FROM annotation_answer WHERE item_id = gold.item_id AND member_id = %(member)s)
AND NOT {turns.seen("gold.item_id")}
AND NOT EXISTS (SELECT 1 FROM annotation_seal WHERE item_id = gold.item_id)"""


@dataclass(frozen=True)
class Qualification:
    state: str
    right: int = 0
    asked: int = 0


def standing(member: Member) -> Qualification:
    """A person's result in the qualifying round, which is their first gold questions. It ends if those run out."""
    options = GoldQuestions.of(member.project)
    if not options.qualifying_items or member.role != Role.ANNOTATOR or not member.project.has_gold:
        return Qualification(NOT_NEEDED)
    if cleared := raw_sql.fetch("SELECT waived FROM annotation_clearance WHERE member_id = %s", [member.pk]):
        return Qualification(WAIVED if cleared[0][0] else PASSED)
    marks = list(member.grades.order_by("id").values_list("right", flat=True)[: options.qualifying_items])
    right, asked = sum(marks), len(marks)
    if asked < options.qualifying_items and (_unseen(member) or _holds_gold(member)):
        return Qualification(TAKING, right, asked)
    if not asked:
        return Qualification(NOT_NEEDED)
    return Qualification(PASSED if right / asked >= options.pass_mark else FAILED, right, asked)


def place_in_round(member: Member) -> dict[str, int] | None:
    """The number of the gold question on screen, the round's length and how many must be right. None outside it."""
    now, options = standing(member), GoldQuestions.of(member.project)
    if now.state != TAKING:
        return None
    number = now.asked + 1
    length = number + len(_unseen(member, options.qualifying_items - number))
    needed = next(right for right in range(length + 1) if right / length >= options.pass_mark)
    return {"number": number, "length": length, "needed": needed}


def count_answers(actor: Actor, state: MemberState) -> None:
    """Count gold answers as labels, but not during or after a failed round, so that whoever fails leaves no label."""
    if standing(actor.person).state not in (TAKING, FAILED):
        _count_as_labels(actor, state)


def _unseen(member: Member, most: int = 1) -> list[int]:
    state = MemberState.objects.filter(member=member).first() or MemberState(member=member)
    allowed, routes = routing.allows(member.project, member, "gold.item_id")
    found = raw_sql.fetch(
        f"{_UNSEEN} AND {allowed} ORDER BY shuffle LIMIT %(most)s",
        turns.seen_params(state) | routes | {"project": member.project_id, "most": most},
    )
    return [item_id for (item_id,) in found]


def _holds_gold(member: Member) -> bool:
    return member.requests.filter(closed_at=None, purpose=Purpose.GOLD).exists()


def pick(actor: Actor, state: MemberState) -> int | None:
    """The id of a gold item to serve now, if any. Only annotators are tested: the others can look the answers up."""
    member = actor.person
    if member.role != Role.ANNOTATOR or not actor.project.has_gold:
        return None
    now = standing(member)
    if now.state == FAILED:
        raise Conflict(gettext(FAILED_MESSAGE))
    if now.state == PASSED and now.asked:
        Clearance.objects.get_or_create(member=member)
        _count_as_labels(actor, state)
    if now.state == TAKING or (_gold_is_due(actor, state) and not _just_had_gold(member)):
        return next(iter(_unseen(member)), None)
    return None


def _gold_is_due(actor: Actor, state: MemberState) -> bool:
    """A draw from the project's secret seed, once for each item labelled, so that counting or reloading is no help."""
    return toss(
        f"gold:{actor.project.seed}:{state.pk}:{state.answered}", GoldQuestions.of(actor.project).share
    )


def _just_had_gold(member: Member) -> bool:
    closed = member.requests.filter(closed_at__isnull=False).order_by("-closed_at")
    return closed.values_list("purpose", flat=True).first() == Purpose.GOLD


@transaction.atomic
def waive(actor: Actor, member: Member) -> None:
    state = turns.lock_state(member)
    if Clearance.objects.get_or_create(member=member, defaults={"waived": True})[1]:
        actor.log("member.waived", f"Let member {member.pk} in without passing the qualifying round.")
        _count_as_labels(Actor(actor.project, member, member.role), state)
        turns.save_state(state)
        signals.waived.send(Clearance, actor=actor, member=member)


def _count_as_labels(actor: Actor, state: MemberState) -> None:
    """Count those of this person's gold answers whose items need a label, since nobody gets an item twice.

    Needs the `MemberState` lock.
    """
    project = actor.project
    quota = Assignment.of(project).quota(actor.person)
    answered = actor.person.requests.filter(purpose=Purpose.GOLD, status=Request.Status.DONE).annotate(
        labelled=Exists(Answer.objects.labels().filter(item=OuterRef("item"))),
        pending=Exists(PendingItem.objects.filter(item=OuterRef("item"))),
    )
    if not assignment.behind(project):
        answered = answered.exclude(labelled=True, pending=False)
    for request in answered.order_by("item"):
        if quota is not None and state.answered >= quota:
            break
        request.item = turns.lock_item(request.item_id)
        if assignment.take_item(project, request.item_id, actor.schemes) or not request.labelled:
            _make_ordinary(actor, request)
            state.answered += 1


def _make_ordinary(actor: Actor, request: Request) -> None:
    """Copy a request's gold answers as ordinary labels. They are no evidence, since a manager chose the item."""
    others = list(Answer.objects.labels().filter(item=request.item_id))
    answers = list(request.answers.filter(current=True))
    request.answers.update(current=False)
    request.purpose = Purpose.ASSIGNED
    request.save(update_fields=["purpose"])
    for answer in answers:
        answer.pk, answer.purpose = None, Purpose.ASSIGNED
        answer.save(force_insert=True)
    signals.answered.send(Answer, actor=actor, request=request, answers=answers, others=others)
