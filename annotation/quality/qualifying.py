"""Who gets a gold question next, and who has passed the qualifying round."""

from dataclasses import dataclass

from django.db import transaction

from annotation import seats
from annotation.models import Purpose, Seat
from annotation.models.quality import Clearance
from annotation.quality.options import GoldQuestions, GoldStock
from projects import bulk
from projects.access import Actor
from projects.digests import toss
from projects.errors import Conflict
from projects.models import Member, Role

NOT_NEEDED, TAKING, PASSED, FAILED, WAIVED = "not_needed", "taking", "passed", "failed", "waived"
TURNED_AWAY = "You did not pass this project’s qualifying round. Its manager can still let you in."

# An item that waits for a blind sample is left to that sample.
_UNSEEN = f"""SELECT item_id FROM annotation_gold gold WHERE project_id = %(project)s
AND NOT EXISTS (SELECT 1 FROM annotation_request WHERE item_id = gold.item_id AND member_id = %(member)s)
AND NOT EXISTS (SELECT 1 FROM annotation_answer WHERE item_id = gold.item_id AND member_id = %(member)s)
AND NOT {seats.seen("gold.item_id")}
AND NOT EXISTS (SELECT 1 FROM annotation_seal WHERE item_id = gold.item_id)
ORDER BY shuffle LIMIT 1"""


@dataclass(frozen=True)
class Standing:
    state: str
    right: int = 0
    asked: int = 0


def standing(member: Member) -> Standing:
    """The round is a person's first gold questions. It ends early if the project runs out of them."""
    options = GoldQuestions.of(member.project)
    if not options.qualifying_items or member.role != Role.ANNOTATOR or not GoldStock.of(member.project).any:
        return Standing(NOT_NEEDED)
    if cleared := bulk.fetch("SELECT waived FROM annotation_clearance WHERE member_id = %s", [member.pk]):
        return Standing(WAIVED if cleared[0][0] else PASSED)
    marks = list(member.grades.order_by("id").values_list("right", flat=True)[: options.qualifying_items])
    right, asked = sum(marks), len(marks)
    if asked < options.qualifying_items and (_unseen(member) or _holds_gold(member)):
        return Standing(TAKING, right, asked)
    if not asked:
        return Standing(NOT_NEEDED)
    return Standing(PASSED if right / asked >= options.pass_mark else FAILED, right, asked)


def _unseen(member: Member) -> int | None:
    seat = Seat.objects.filter(member=member).first() or Seat(member=member)
    found = bulk.fetch(_UNSEEN, seats.sight(seat) | {"project": member.project_id})
    return found[0][0] if found else None


def _holds_gold(member: Member) -> bool:
    return member.requests.filter(closed_at=None, purpose=Purpose.GOLD).exists()


def pick(actor: Actor, seat: Seat) -> int | None:
    """For the queue. Reviewers and managers can look the answers up, so only annotators are tested."""
    member = actor.person
    if member.role != Role.ANNOTATOR or not GoldStock.of(actor.project).any:
        return None
    now = standing(member)
    if now.state == FAILED:
        raise Conflict(TURNED_AWAY)
    if now.state == PASSED and now.asked:
        Clearance.objects.get_or_create(member=member)
    if now.state == TAKING or (_coin(actor, seat) and not _just_had_gold(member)):
        return _unseen(member)
    return None


def _coin(actor: Actor, seat: Seat) -> bool:
    """Tossed from the project's secret, once for each item labelled, so that nobody can count or reload."""
    return toss(f"gold:{actor.project.seed}:{seat.pk}:{seat.answered}", GoldQuestions.of(actor.project).share)


def _just_had_gold(member: Member) -> bool:
    closed = member.requests.filter(closed_at__isnull=False).order_by("-closed_at")
    return closed.values_list("purpose", flat=True).first() == Purpose.GOLD


@transaction.atomic
def waive(actor: Actor, member: Member) -> None:
    if Clearance.objects.get_or_create(member=member, defaults={"waived": True})[1]:
        actor.log("member.waived", f"Let member {member.pk} in without passing the qualifying round.")
