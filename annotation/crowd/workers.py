"""What managers see and do about a crowd: the table of workers, letting one back in, and payments."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from django.db import transaction
from django.db.models import Avg, Count, Max, Q, QuerySet, Sum
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone

from annotation import qualifying, turns
from annotation.crowd import arrival, participants
from annotation.crowd.models import FAILED_ROUND, Ending, Participant
from annotation.crowd.options import Crowd
from annotation.crowd.steps import as_cell
from annotation.export.writers import write_csv
from annotation.gold import grading
from annotation.models import Answer, ExcludedAnswer, MemberState, Request
from labelstats.estimate import Estimate
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Member, Project, User
from projects.pages import Notice
from projects.words import count

WORKING, REJECTED, REMOVED = "working", "rejected", "removed"
STATUSES = {WORKING: "At work", **dict(Ending.choices), REJECTED: "Rejected", REMOVED: "Removed"}
FILES = ("approve.txt", "bonuses.csv")


@dataclass(frozen=True)
class WorkerRow:
    participant: Participant
    status: str
    step: str
    items: int
    skips: int
    seconds_an_item: float | None
    gold: Estimate
    reward: Decimal
    bonus: Decimal

    @property
    def minutes(self) -> float | None:
        """From their arrival to their end, breaks included."""
        person = self.participant
        return (
            round((person.ended_at - person.arrived_at).total_seconds() / 60, 1) if person.ended_at else None
        )

    @property
    def amount(self) -> Decimal:
        return self.reward + self.bonus

    @property
    def status_in_words(self) -> str:
        return STATUSES[self.status]

    def as_dict(self) -> dict[str, Any]:
        person = self.participant
        return {
            "member": person.pk,
            "name": person.member.name,
            "platform_id": person.platform_id,
            "status": self.status,
            "step": self.step,
            "reason": person.reason,
            **{name: getattr(person, name) for name in ("arrived_at", "consented_at", "ended_at")},
            **{name: getattr(self, name) for name in ("minutes", "items", "skips", "seconds_an_item")},
            "practice_right": sum(person.practice),
            "practice_asked": len(person.practice),
            "checks_passed": sum(person.checks),
            "checks_asked": len(person.checks),
            "gold": self.gold.as_dict(),
            "reward": str(self.reward),
            "bonus": str(self.bonus),
            "payment": person.payment,
            "parameters": person.parameters,
            "answers": person.answers,
        }


def everyone(project: Project) -> QuerySet[Participant]:
    return project.participants.select_related("member").order_by("pk")


def one(project: Project, member_id: int) -> Participant:
    return get_object_or_404(everyone(project), pk=min(member_id, raw_sql.MAX_ID))


def _rejected(project: Project) -> Any:
    return project.rejections.standing().values_list("member", flat=True)


def _money(hundredths: int) -> Decimal:
    return Decimal(hundredths).scaleb(-2)


def _earned(crowd: Crowd, person: Participant, items: int) -> tuple[int, int]:
    """The reward and the bonus, in hundredths. A payment fixes them."""

    def hundredths(amount: float, times: int = 1) -> int:
        return int((Decimal(str(amount)) * times * 100).to_integral_value(ROUND_HALF_UP))

    if person.payment:
        return person.reward, person.bonus
    if person.platform_id and person.ending == Ending.COMPLETED:
        return hundredths(crowd.reward), hundredths(crowd.bonus_per_item, items)
    if person.platform_id and person.ending == Ending.SCREENED_OUT:
        return 0, hundredths(crowd.screen_out_bonus)
    return 0, 0


def rows(project: Project, people: Sequence[Participant]) -> list[WorkerRow]:
    crowd, ids, rejected = Crowd.of(project), [each.pk for each in people], set(_rejected(project))
    for person in people:
        person.project = person.member.project = project
    items = dict(MemberState.objects.filter(member__in=ids).values_list("member", "answered"))
    skipped = Request.objects.filter(member__in=ids, status=Request.Status.SKIPPED, page_id=None)
    skips = dict(skipped.values_list("member").annotate(Count("id")))
    seconds: dict[int, float | None] = {}
    for table in (ExcludedAnswer, Answer):  # a rejected worker's pace may be the reason to give them
        seconds |= dict(table.objects.filter(member__in=ids).values_list("member").annotate(Avg("seconds")))
    found = []
    for person, score in zip(people, grading.scores(project, [each.member for each in people]), strict=True):
        status = person.ending or (WORKING if person.member.active else REMOVED)
        status = REJECTED if person.pk in rejected else status
        unpaid = status == REJECTED and not person.payment
        reward, bonus = (0, 0) if unpaid else _earned(crowd, person, items.get(person.pk, 0))
        pace = seconds.get(person.pk)
        found.append(
            WorkerRow(
                person,
                status,
                step=participants.stage(person) if status == WORKING else "",
                items=items.get(person.pk, 0),
                skips=skips.get(person.pk, 0),
                seconds_an_item=pace and round(pace, 1),
                gold=score.share_right,
                reward=_money(reward),
                bonus=_money(bonus),
            )
        )
    return found


def _due(project: Project) -> list[Participant]:
    """The workers who wait for a payment, each with their amounts, which are not saved."""
    crowd = Crowd.of(project)
    endings = [Ending.COMPLETED, *[Ending.SCREENED_OUT] * bool(crowd.screen_out_bonus)]
    ended = project.participants.filter(payment=None, ending__in=endings)
    waiting = ended.exclude(platform_id="").exclude(member__in=_rejected(project))
    items = dict(waiting.values_list("pk", "member__queue_state__answered"))
    due = list(waiting.only("project", "platform_id", "ending", "payment"))
    for person in due:
        person.reward, person.bonus = _earned(crowd, person, items.get(person.pk) or 0)
    return due


def summary(project: Project) -> dict[str, Any]:
    crowd, due = Crowd.of(project), _due(project)
    return {
        "link": arrival.link(project),
        "open": crowd.open,
        "places": crowd.places,
        "places_taken": arrival.holding_places(project).count(),
        "completed": arrival.holding_places(project).filter(ending=Ending.COMPLETED).count(),
        "workers_due": len(due),
        "amount_due": str(_money(sum(each.reward + each.bonus for each in due))),
        "payments": payments(project),
    }


def payments(project: Project) -> list[dict[str, Any]]:
    """The payments so far. A later rejection changes none, since the site cannot know whether it has been paid."""
    made = project.participants.exclude(payment=None).values_list("payment").order_by("payment")
    rejected = Count("pk", filter=Q(member__in=_rejected(project)))
    totals = made.annotate(Count("pk"), Sum("reward"), Sum("bonus"), since=rejected)
    return [
        {
            "number": number,
            "workers": people,
            "rewards": str(_money(rewards)),
            "bonuses": str(_money(bonuses)),
            "rejected_since": since,
        }
        for number, people, rewards, bonuses, since in totals
    ]


@transaction.atomic
def make_payment(actor: Actor) -> int:
    """Put all who are due into the next payment, so that nobody is in two. It moves no money."""
    project = actor.project
    project.lock()
    if not (due := _due(project)):
        raise Conflict("No worker is waiting for a payment.")
    number = project.participants.aggregate(last=Max("payment", default=0))["last"] + 1
    for person in due:
        person.payment = number
    Participant.objects.bulk_update(due, ["payment", "reward", "bonus"], batch_size=200)
    actor.log("crowd.payment", f"Made payment {number}, for {count(len(due), 'worker')}.")
    return number


def payment_file(project: Project, number: int, name: str) -> HttpResponse:
    """The ids to approve, or the bonuses, as Prolific's boxes take them: a line for each worker, and no heading."""
    if name not in FILES or not project.participants.filter(payment=min(number, 2**31 - 1)).exists():
        raise Http404("There is no such payment file.")
    paid = project.participants.filter(payment=number).exclude(platform_id="").order_by("pk")
    if name == FILES[0]:
        lines = list(paid.filter(ending=Ending.COMPLETED).values_list("platform_id", flat=True))
    else:
        lines = [f"{each.platform_id},{_money(each.bonus)}" for each in paid.filter(bonus__gt=0)]
    return _download("".join(f"{line}\n" for line in lines).encode(), f"payment-{number}-{name}")


def table_file(project: Project) -> HttpResponse:
    """The whole table, with a column for each parameter and survey question."""
    flat = []
    for people in raw_sql.batched(everyone(project), 500):
        for row in map(WorkerRow.as_dict, rows(project, list(people))):
            gold, parameters, answers = row.pop("gold"), row.pop("parameters"), row.pop("answers")
            row |= {f"gold.{name}": gold[name] for name in ("value", "lo", "hi", "n")}
            for prefix, given in {"link": parameters, **answers}.items():
                row |= {f"{prefix}.{name}": as_cell(value) for name, value in given.items()}
            flat.append(row)
    file = io.BytesIO()
    write_csv(file, dict.fromkeys(name for row in flat for name in row) or ["member"], flat)
    return _download(file.getvalue(), "workers.csv")


def _download(content: bytes, name: str) -> HttpResponse:
    kind = "text/csv" if name.endswith(".csv") else "text/plain"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(content, f"{kind}; charset=utf-8", headers=headers)


def _lock_unpaid(actor: Actor, person: Participant) -> None:
    turns.lock_state(person.member)
    actor.project.lock()
    person.refresh_from_db()
    if person.payment:
        raise Conflict(f"This worker is in payment {person.payment}, and cannot be paid twice.")


@transaction.atomic
def complete(actor: Actor, person: Participant) -> None:
    """Give the completion code and the pay to a worker who could not finish, such as one who found no item."""
    _lock_unpaid(actor, person)
    if not person.may_be_completed:
        raise Conflict("Only a worker who is at work, timed out or screened out can be counted as completed.")
    person.ending = ""
    person.save(update_fields=["ending"])
    participants.end(person, Ending.COMPLETED, "Counted as completed by a manager")
    actor.log("member.completed", f"Counted member {person.pk} as completed.")


@transaction.atomic
def readmit(actor: Actor, person: Participant) -> None:
    """Let somebody go on who was screened out, timed out or declined by mistake. A worker needs a free place."""
    _lock_unpaid(actor, person)
    if person.ending in ("", Ending.COMPLETED) or not person.member.active:
        raise Conflict("Only somebody who was screened out, timed out or did not consent can be let back in.")
    if person.by_link:
        try:
            arrival.free_a_place(actor.project)
        except Conflict:
            raise Conflict("All places are taken. Add one in the crowd’s settings first.") from None
    person.ending, person.reason, person.ended_at, person.readmitted_at = "", "", None, timezone.now()
    person.save(update_fields=["readmitted_at", "ending", "reason", "ended_at"])
    if qualifying.standing(person.member).state == qualifying.FAILED:
        qualifying.waive(actor, person.member)
    actor.log("member.readmitted", f"Let member {person.pk} back in.")


def follow_waiver(actor: Actor, member: Member, **_: Any) -> None:
    """Let a worker go on whose part was ended by the qualifying round that is now waived."""
    if person := Participant.objects.filter(
        member=member, reason=FAILED_ROUND, ending=Ending.SCREENED_OUT
    ).first():
        readmit(actor, person)


@transaction.atomic
def renew_return_code(actor: Actor, person: Participant) -> str:
    """A new return code to send to the worker. The old one stops working, and their sessions end."""
    user = person.member.user
    if not (person.by_link and person.member.active and user):
        raise Conflict("Only a worker who came by link, and is still a member, has a return code.")
    person.return_code = arrival.new_return_code()
    person.save(update_fields=["return_code"])
    user.set_unusable_password()  # a new random one, to which no session is tied
    user.save(update_fields=["password"])
    actor.log("member.return_code", f"Made a new return code for member {person.pk}.")
    return person.return_code


def preview_rejection(member: Member) -> list[str]:
    paid = Participant.objects.filter(member=member).exclude(payment=None).values_list("payment", flat=True)
    return [
        f"They stay in payment {number}. If you have not paid it yet, take their lines out of its files."
        for number in paid
    ]


def forget(member: Member, **_: Any) -> None:
    """Erase all that says who a person is. That they consented, and to what, is kept."""
    Participant.objects.filter(member=member).update(
        platform_id="", parameters={}, return_code="", answers={}, reason=""
    )


def remove_unused_accounts(**_: Any) -> None:
    User.objects.filter(crowd_worker=True, memberships=None).delete()


def payment_notice(actor: Actor) -> list[Notice]:
    due = len(_due(actor.project)) if Crowd.section in actor.project.settings else 0
    text = f"{count(due, 'crowd worker waits', 'crowd workers wait')} for a payment."
    return [Notice("warn", text, reverse("workers", args=[actor.project.slug]))] if due else []
