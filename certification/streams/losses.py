"""What rejected work does to a stream. Its promise is read at every release, so no error that was found goes away."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from annotation import ledger
from annotation.exclusion import DISOWNED, Loss
from annotation.models import ExcludedAnswer, Purpose, Request
from certification.cohorts import people
from certification.streams import totals
from certification.streams.models import Arrival, Stream
from projects import raw_sql
from projects.models import Project
from projects.words import count


def lost_and_contested(stream: Stream, arrivals: Sequence[Arrival]) -> tuple[set[int], set[int]]:
    """The ids of the items that have lost a blind answer, and of those where it contradicted an accepted label.

    The second kind stay unanswered. Asking again would give the judge a second chance at each of its errors.
    """
    if not stream.project.exclusions:
        return set(), set()
    rows = ExcludedAnswer.objects.filter(
        DISOWNED, item__in=[each.item_id for each in arrivals], evidence=True
    )
    given = list(
        rows.exclude(purpose=Purpose.IMPORTED).filter(scheme=stream.scheme).values_list("item", "stored")
    )
    names, kept = totals.names_of(stream), {each.item_id: each.verdict for each in arrivals if each.accepted}
    contested = {
        item for item, stored in given if (verdict := kept.get(item)) and names[stored] != names[verdict]
    }
    return {item for item, _ in given}, contested


def follow_exclusion(project: Project, items: Collection[int], **_: Any) -> None:
    """Have the streams read these items again, and ask other people about the sampled ones that need it."""
    for stream in project.streams.select_related("scheme"):
        arrivals = [
            each for each in stream.arrivals.filter(sampled=True).only("item") if each.item_id in items
        ]
        for some in raw_sql.batched(each.pk for each in arrivals):
            own = Arrival.objects.filter(pk__in=some)
            own.update(unread=True)
            _ask_again(stream, list(own.order_by("position")))


def _ask_again(stream: Stream, arrivals: list[Arrival]) -> None:
    lost, contested = lost_and_contested(stream, arrivals)
    asked = Request.objects.filter(item__in=lost, purpose=Purpose.STREAM, status=Request.Status.OPEN)
    lacking = (
        lost - contested - {*people.outcomes(stream.scheme, lost), *asked.values_list("item", flat=True)}
    )
    lacking -= stream.project.withdrawn_among(lacking)
    if again := {each.item_id: each.chance for each in arrivals if each.item_id in lacking}:
        schemes = dict.fromkeys(again, (stream.scheme_id,))
        ledger.ask(
            stream.project, Purpose.STREAM, list(again), schemes=schemes, probabilities=list(again.values())
        )


def at_stake(loss: Loss) -> Iterator[str]:
    for stream in loss.project.streams.select_related("scheme"):
        if loss.items is not None:
            if loss.items.filter(position__gte=stream.start, position__lt=stream.arrived).exists():
                yield "The stream's promise and rates go on counting these items, as they do all that ever arrived."
            continue
        theirs = loss.answers.evidence().filter(scheme=stream.scheme).values("item")
        if sampled := stream.arrivals.filter(sampled=True, item__in=theirs).count():
            yield (
                f"The stream loses its answers to {count(sampled, 'sampled item')}, and may take released labels back "
                "until others have answered. Where an answer contradicted an accepted label, that goes on counting "
                "against the promise. If many did, end the stream and start another."
                + " Its alarms so far will be marked as in doubt."
                * stream.alarms.exists()
            )
