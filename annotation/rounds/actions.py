"""Starting a round, ending it, and deciding whether its answers count."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, F, Max, OuterRef, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from annotation import exclusion, gate, ledger, pilots, queue, round_tasks, routing, suggestions, turns
from annotation.browsing import listings
from annotation.browsing.models import ListingRow, Subset
from annotation.browsing.search import COLUMNS, columns_of, on_answers, revealed_by
from annotation.models import Answer, ExcludedAnswer, MemberState, NonAnswer, Purpose, Request
from annotation.round_models import Round, RoundTask
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict, Invalid, NeedsConfirmation
from projects.models import Member, Project, Role, Scheme
from projects.words import count

MOST_TASKS = 20_000  # they are dealt inside the request
MOST_ANSWERS_READ = 50_000  # to find the items that have a label
USUAL_SIZE = 50


@dataclass(frozen=True)
class RoundPlan:
    """What a manager asks for. With no `again`, `subset` or `label`, the items are new ones, drawn at random."""

    people: Sequence[Member]
    size: int | None = None  # at most this many items, at random
    again: Round | None = None  # the items of this round
    subset: Subset | None = None
    label: str = ""  # of `scheme`: the items to which anybody has given it
    scheme: Scheme | None = None  # the only one to ask
    own_items: bool = False  # each item goes only to those of the people who labelled it before
    pilot: bool = True
    discussed: bool = True


def candidates(project: Project) -> QuerySet[Member]:
    """Who can be in a round. A crowd worker could not discuss it, and would not be paid for a pilot."""
    return ledger.present(project).filter(user__crowd_worker=False).order_by("name")


@transaction.atomic
def start(actor: Actor, plan: RoundPlan, *, confirmed: bool = False) -> Round:
    """Start the next round under the present codebook, and end the open one."""
    project = actor.project
    queue.require_open(project)
    project.lock()
    if not actor.schemes or not plan.people:
        raise Invalid("A round needs at least one person, and the project at least one scheme.")
    if outside := set(plan.people) - set(candidates(project)):
        raise Invalid(
            f"{min(each.name for each in outside)} cannot be in a round, which is not for crowd workers "
            "or for people whose part has ended."
        )
    if sum(map(bool, (plan.again, plan.subset, plan.label))) > 1:
        raise Invalid("Take the items from only one of an earlier round, a subset and a label.")
    number = project.rounds.aggregate(last=Max("number", default=0))["last"] + 1
    items, source = _choose(project, plan, random.Random(f"{project.seed}:round:{number}"))
    schemes = turns.with_conditions(actor.schemes, [plan.scheme.pk] if plan.scheme else None)
    earlier = _earlier_labellers(items, schemes)
    if not (dealt := list(_deal(project, plan, items, earlier))):
        raise Conflict(
            "There is no item for this round. Gold questions and items in an open sample are left out."
        )
    if current := project.rounds.filter(pk=project.open_round or 0).first():
        end(actor, current, confirmed=confirmed)
    round_ = project.rounds.create(
        number=number,
        pilot=plan.pilot,
        discussed=plan.discussed,
        codebook={str(each.pk): [each.codebook_version, each.meaning] for each in schemes},
        source=source,
        selected=_is_selected(project, plan),
        size=len({item for item, _ in dealt}),
    )
    round_.people.set(plan.people)
    raw_sql.insert_rows(
        RoundTask, ("item_id", "member_id", "round_id"), ((*each, round_.pk) for each in dealt)
    )
    _note_what_people_know(project, plan, dealt, earlier)
    _note_what_size_tells(actor, plan, items)
    project.store(open_round=round_.pk)
    actor.log("round.started", f"Started round {number}, with {count(round_.size or 0, 'item')}.")
    return round_


def _choose(project: Project, plan: RoundPlan, rng: random.Random) -> tuple[list[int], str]:
    """The ids of the round's items in a random order, and where they come from, in words."""
    left_out = gate.sealed(project) | set(project.gold.values_list("item", flat=True))
    rows: Any = project.corpus()
    size, column, item = plan.size, "pk", "pk"
    keys: Sequence[int]
    if plan.again:
        keys = sorted(set(plan.again.tasks.values_list("item", flat=True)))
        source = f"The items of round {plan.again.number}"
    elif plan.label and plan.scheme:
        keys, source = _labelled(plan.scheme, plan.label), f"Items labelled “{plan.label}”"
    elif plan.subset and plan.subset.listing:
        rows = ListingRow.objects.filter(listing=plan.subset.listing, item__withdrawal=None)
        keys, source = range(plan.subset.listing.size or 0), f"The subset “{plan.subset}”"
        column, item = "place", "item"
    else:
        left_out |= set(
            RoundTask.objects.filter(round__project=project).values_list("item", flat=True).distinct()
        )
        keys, source = range(project.item_count), "New items"
        size, column = size or USUAL_SIZE, "position"
    wanted = min(size or len(keys), len(keys))
    if wanted * (1 if plan.own_items else len(plan.people)) > MOST_TASKS:
        raise Invalid(f"A round can ask for at most {MOST_TASKS:,} labels. Take fewer items or people.")

    def shuffled() -> Iterator[int]:
        enough = min(len(keys), wanted + len(left_out) + project.withdrawn_count)
        for some in raw_sql.batched(rng.sample(keys, enough)):
            found = dict(rows.filter(**{f"{column}__in": some}).values_list(column, item))
            yield from (found[key] for key in some if key in found and found[key] not in left_out)

    return list(islice(shuffled(), wanted)), source + ", drawn at random" * (wanted < len(keys))


def _labelled(scheme: Scheme, label: str) -> list[int]:
    question, standing = scheme.question, scheme.answers.standing()
    if standing[MOST_ANSWERS_READ:].exists():
        raise Conflict(
            "This scheme has too many answers to search here. Save the label's items as a subset first."
        )
    rows = standing.values_list("item", "stored")
    return sorted({item for item, stored in rows if label in question.labels_in(question.read(stored))})


def _earlier_labellers(items: Sequence[int], schemes: Sequence[Scheme]) -> dict[int, set[int]]:
    found, wanted = defaultdict(set), set(turns.ids(schemes))
    for some in raw_sql.batched(items):
        for item, scheme, member in (
            Answer.objects.labels().filter(item__in=some).values_list("item", "scheme", "member")
        ):
            if scheme in wanted:
                found[item].add(member)
    return found


def _deal(
    project: Project, plan: RoundPlan, items: Sequence[int], earlier: dict[int, set[int]]
) -> Iterator[tuple[int, int]]:
    """Each task, as the ids of an item and a member. The routing column applies, and subsets' rules do not."""
    routes = routing.by_column(project, items)
    readable = {member.pk: set(routing.open_to(project, member)) for member in plan.people}
    for place, item in enumerate(items):
        able = [member for member, own in readable.items() if routes.get(item, routing.ANYONE) in own]
        if plan.own_items and able:
            able = [member for member in able if member in earlier[item]] or [able[place % len(able)]]
        yield from ((item, member) for member in able)


def _by_machine(project: Project, plan: RoundPlan) -> bool:
    return bool(plan.subset and suggestions.answer_columns(project) & set(columns_of(plan.subset.search)))


def _is_selected(project: Project, plan: RoundPlan) -> bool:
    if plan.subset:
        return on_answers(plan.subset.search) or _by_machine(project, plan)
    return bool(plan.label or (plan.again and plan.again.selected))


def _note_what_people_know(
    project: Project, plan: RoundPlan, dealt: Sequence[tuple[int, int]], earlier: dict[int, set[int]]
) -> None:
    """Record the exposures that the choice of items makes.

    A manager can read what the items were chosen by. And a repeat that a model's answer prompted must not take the
    place of the first answer as evidence about that model.
    """
    revealed = revealed_by(project, plan.subset.search) if plan.subset else plan.label
    prompted = _by_machine(project, plan)
    for member in plan.people if revealed else ():
        knows_all = member.role == Role.MANAGER
        own = (item for item, who in dealt if who == member.pk)
        known = [item for item in own if knows_all or (prompted and member.pk in earlier[item])]
        for some in raw_sql.batched(known):
            gate.note_known(
                Actor.of(member), set(some), "round", machine=not plan.label and revealed == COLUMNS
            )


def _note_what_size_tells(actor: Actor, plan: RoundPlan, items: Sequence[int]) -> None:
    """A round's size can tell its subset's. If that is withheld, its starter has as good as listed its items."""
    if actor.member and plan.subset and listings.size_for(actor, plan.subset.listing) is None:
        machine = revealed_by(actor.project, plan.subset.search) == COLUMNS
        for some in raw_sql.batched(items):
            gate.note_known(actor, set(some), "round", machine=machine)


@transaction.atomic
def end(actor: Actor, round_: Round, *, confirmed: bool = False) -> None:
    """End the round, which fixes its figures and lets its people go on with other work."""
    project = actor.project
    project.lock()
    if project.open_round != round_.pk:
        return
    if not confirmed and (left := round_tasks.waiting(round_, actor.schemes).count()):
        raise NeedsConfirmation(f"{round_} still waits for {count(left, 'label')}, and would end without.")
    round_tasks.take_back(project.requests.all(), "The round has ended.")
    round_.ended_at = timezone.now()
    round_.save(update_fields=["ended_at"])
    project.store(open_round=None)
    actor.log("round.ended", f"Ended round {round_.number}.")


@transaction.atomic
def set_pilot(actor: Actor, round_: Round, pilot: bool, *, confirmed: bool = False) -> None:
    """Leave an ended round's answers out of the labels, the agreement and the exports, or count them after all."""
    project = actor.project
    queue.require_open(project)
    project.lock()
    round_.refresh_from_db()
    if round_.pilot == pilot:
        return
    if round_.ended_at is None:
        raise Conflict("End the round first.")
    served = round_.tasks.exclude(request=None).values("request")
    purpose, holder = Purpose.PILOT if pilot else Purpose.ROUND, pilots.holder(round_)
    if pilot:
        answers = Answer.objects.filter(request__in=served)
        _require_unmixed(answers)
        if not confirmed and (losses := exclusion.at_stake(exclusion.Loss(project, answers))):
            raise NeedsConfirmation(" ".join(losses))
        _count_work(round_, -1)
        exclusion.move_out(NonAnswer.objects.filter(request__in=served), holder=holder)
        exclusion.exclude(project, answers, holder=holder)
    # Those of a withdrawn item or a rejected person were already excluded, and must not return as the wrong kind.
    ExcludedAnswer.objects.filter(request__in=served).update(purpose=purpose, holder=holder)
    Request.objects.filter(pk__in=served).update(purpose=purpose)
    if not pilot:
        pilots.make_evidence(ExcludedAnswer.objects.filter(request__in=served))
        exclusion.restore(project, holder=holder)
        _count_work(round_, 1)
    round_.pilot = pilot
    round_.save(update_fields=["pilot"])
    actor.log("round.changed", f"{round_} {'is now a pilot' if pilot else 'now counts'}.")


def _others_by_the_author() -> Any:
    own = Answer.objects.filter(item=OuterRef("item"), member=OuterRef("member")).exclude(request=None)
    return own.exclude(request=OuterRef("request"))


def _require_unmixed(answers: Any) -> None:
    others = _others_by_the_author().filter(scheme=OuterRef("scheme"), pk__lt=OuterRef("pk"))
    if answers.filter(Exists(others)).exists():
        raise Conflict("Some of this round's answers replaced earlier ones, so it cannot become a pilot.")


def _count_work(round_: Round, sign: int) -> None:
    """Add the round's items to each person's count of labelled items, or take them off, unless they count already."""
    done = Answer.objects.filter(request__in=round_.tasks.values("request")).exclude(
        Exists(_others_by_the_author())
    )
    for member, items in done.values_list("member").annotate(items=Count("item", distinct=True)):
        MemberState.objects.filter(member=member).update(answered=Greatest(F("answered") + sign * items, 0))
