"""The stream's machine labels in exports, and its verdicts for scripts. People see them only through the gate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from annotation.export import walk
from annotation.labels import Final
from certification.streams import jobs, posting, status
from certification.streams.models import Stream
from judging.models import Version
from projects import raw_sql, web_slots
from projects.errors import Conflict
from projects.models import Item, Project

ITEMS_AT_ONCE = 500


def add_labels(project: Project, items: Iterator[walk.Labelled]) -> Iterator[walk.Labelled]:
    """The items of a walk, each with the label that a stream kept."""
    streams = status.delivering(project)
    if not streams:
        yield from items
        return
    for some in raw_sql.batched(items, ITEMS_AT_ONCE):
        yield from with_labels(streams, some)


def with_labels(streams: Sequence[Stream], items: Sequence[walk.Labelled]) -> list[walk.Labelled]:
    """Items in order of position, each with the label that one of these streams kept."""
    found = {
        at: label for stream in streams for at, label in _kept(stream, items[0].position, items[-1].position)
    }
    return [item._replace(machine={**item.machine, **found.get(item.position, {})}) for item in items]


def _kept(stream: Stream, first: int, last: int) -> Iterator[tuple[int, dict[str, Final]]]:
    scheme = stream.scheme
    kept = stream.arrivals.filter(position__range=(first, last), position__lt=stream.drawn, accepted=True)
    for position, verdict, sampled in kept.values_list("position", "verdict", "sampled"):
        if not sampled:
            origin = walk.CERTIFIED if position < stream.released[0] else walk.PROVISIONAL
            yield position, {scheme.name: Final(scheme.question.read(verdict), origin, [])}


def released_among(version: Version, items: Sequence[Item]) -> dict[int, str]:
    """By item id, the name of the standing certificate that covers this version's label."""
    found: dict[int, str] = {}
    for stream in status.delivering(version.labeller.project):
        positions = [item.position for item in items if item.position < stream.released[0]]
        kept = stream.arrivals.filter(position__in=positions, accepted=True, sampled=False)
        found |= {
            item: f"stream-{stream.pk}"
            for item, own in kept.values_list("item", "version")
            if own == version.pk
        }
    return found


def join(version: Version, items: Sequence[Mapping[str, Any]], patience: float) -> list[str]:
    """Post items that a script wants verdicts on, wait a while for the stream to judge them, and return their ids."""
    from judging import labellers  # it loads numpy, which an export does not need

    project = Project.objects.get(pk=version.labeller.project_id)
    stream = project.streams.filter(stop=None, scheme=version.scheme_id, labeller=version.labeller_id).first()
    if stream is None or stream.stale or labellers.last_chosen(version.labeller, version.scheme) != version:
        raise Conflict(
            "Items can join a stream only if it is running, and this is its labeller's current version."
        )
    ids = posting.post(project, items).ids
    positions = project.items.filter(external_id__in=ids).values_list("position", flat=True)
    last = max(positions)
    if last >= stream.drawn:
        jobs.queue_pass(project, 0)
        mine = Stream.objects.filter(pk=stream.pk).values_list("end", flat=True)
        web_slots.wait_until(project, lambda: mine.get()[0] > last, patience)
    return ids
