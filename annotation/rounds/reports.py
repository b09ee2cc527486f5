"""A round's progress and its agreement, and the change from another round."""

from collections.abc import Iterable
from typing import Any, Self

from django.db.models import Count, Q

from annotation import gate, ledger, round_tasks
from annotation.models import Request
from annotation.round_models import Round
from annotation.rounds import reading
from projects.access import Actor
from projects.models import Scheme
from projects.reports import Parts, StoredReport, count_and_last

EDITION = 2
STILL_LABELLING = "You are in this round, so its figures appear for you once everyone has finished."
TOO_FEW = "These figures would give away answers to items that are blind for you."
SELECTED = (
    "The items of round {} were chosen by earlier answers, so some change is to be expected even if nothing has "
    "improved, and the interval does not allow for that."
)
NOT_BLIND = (
    "Some answers in round {} were given by people who had seen other answers, which raises agreement."
)
OTHER_PEOPLE = (
    "The two rounds have different people, so the change may be due to them and not to the codebook."
)
SAME_ITEMS = "People who label an item again may remember it. Confirm a gain on new items."


def progress(round_: Round) -> list[dict[str, Any]]:
    counts = {status: Count("id", filter=Q(request__status=status)) for status in ("done", "skipped")}
    rows = (
        round_tasks.live(round_)
        .values("member__name", "member__active")
        .annotate(items=Count("id"), **counts)
    )
    return [
        {"name": row.pop("member__name"), "active": row.pop("member__active"), **row}
        for row in rows.order_by("member__name")
    ]


class RoundReport(StoredReport[Round]):
    kind = "round"
    instant_size = 1500
    withheld = ""  # why the reader may not see it

    def facts(self) -> tuple[Any, int]:
        round_, project = self.subject, self.project
        answers = [count_and_last(each) for each in reading.stored(round_)]
        schemes = list(project.schemes.values_list("pk", "type", "meaning", "options", "labels"))
        done = round_.tasks.exclude(request=None).exclude(request__status=Request.Status.OPEN).count()
        state = [
            str(round_.ended_at),
            done,
            ledger.present(project).filter(pk__in=round_.people.all()).count(),
            project.exclusions,
        ]
        return [EDITION, answers, schemes, state, count_and_last(project.seals.all())], sum(
            n for n, _ in answers
        )

    def build(self) -> Parts:
        from annotation.rounds.statistics import build

        return build(self.subject)

    def for_reader(self, actor: Actor) -> Self:
        """`latest`, through the gate. How far a few answers agree tells somebody who knows one of them the others."""
        round_ = self.latest().subject
        if (
            round_tasks.round_of(actor.project, actor.member) == round_
            and round_tasks.waiting(round_, actor.schemes).exists()
        ):
            self.withheld = STILL_LABELLING
        elif few := (self.part() or {}).get("few"):
            items = actor.project.items_among(few)
            shown = gate.reveal(actor, items, "totals", machine=False)
            self.withheld = TOO_FEW * (len(shown) < len(few))
        return self

    def figures(self, scheme: Scheme) -> dict[str, Any] | None:
        """The scheme's figures, or None where the round did not ask it, or they are withheld or not worked out."""
        return None if self.withheld else (self.part() or {}).get("schemes", {}).get(str(scheme.pk))


def comparison(before: RoundReport, after: RoundReport, scheme: Scheme) -> dict[str, Any] | None:
    """The change in each measure from one round to the other, with what to bear in mind. Both need `for_reader`."""
    from annotation.rounds.statistics import changes

    both = [(each.subject, each.figures(scheme)) for each in (before, after)]
    if not all(figures for _, figures in both):
        return None
    moved = [each.part(f"influence.{scheme.pk}") or {} for each in (before, after)]
    found = changes([figures or {} for _, figures in both], moved)
    shared = len(moved[0].get("raw_agreement", {}).keys() & moved[1].get("raw_agreement", {}).keys())
    notes = [SELECTED.format(each.number) for each, _ in both if each.selected]
    notes += [NOT_BLIND.format(each.number) for each, figures in both if figures and figures["not_blind"]]
    notes += [OTHER_PEOPLE] * (set(before.subject.people.all()) != set(after.subject.people.all()))
    return found | {
        "before": before.subject.number,
        "after": after.subject.number,
        "shared_items": shared,
        "verdict": _verdict(found["alpha"] or found["raw_agreement"]),
        "notes": notes + [SAME_ITEMS] * bool(shared),
    }


def _verdict(change: dict[str, Any]) -> str:
    if change["lo"] is None:
        return "The rounds cannot be compared yet."
    if change["lo"] <= 0 <= change["hi"]:
        return "No change is shown: the interval includes zero."
    return "Agreement rose." if change["lo"] > 0 else "Agreement fell."


def by_round(actor: Actor, scheme: Scheme, rounds: Iterable[Round]) -> list[dict[str, Any]]:
    """A row for each of the rounds that asked the scheme, with the change from the row before."""
    reports = [RoundReport(each).for_reader(actor) for each in rounds if str(scheme.pk) in each.codebook]
    return [
        {
            "round": report.subject,
            "version": report.subject.codebook[str(scheme.pk)][0],
            "report": report,
            "figures": report.figures(scheme),
            "change": comparison(reports[place - 1], report, scheme) if place else None,
        }
        for place, report in enumerate(reports)
    ]
