"""Where a stream stands, as figures and sentences for pages, the API and the certificate."""

from datetime import date, timedelta
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import Http404
from django.urls import reverse
from django.utils import timezone
from typing_extensions import TypedDict

from annotation.models import ExcludedAnswer, Purpose, Request
from certification.streams import totals
from certification.streams.models import Alarm, Stream
from projects.access import Actor
from projects.models import Project, Role, Scheme
from projects.names import lazy
from projects.pages import Notice
from projects.words import count

ALARMS_LISTED = 50
ALARM_SHOWN_FOR = timedelta(days=7)
NO_STREAM = "This project has no stream. Start one under See results › Monitor, or with POST stream."
_accepting_kinds = lazy("certification.kinds.accepting")  # contracts' documents import this module
STALE = (
    "The meaning of {} has changed since this stream began, so it has stopped and its labels are not delivered. "
    "Undo the change, or end this stream and start another."
)


class StreamAlarm(TypedDict):
    """A sign that a rate has moved. `since` is the likeliest first day of the change."""

    day: date
    since: date
    kind: str
    label: str | None
    direction: Literal["up", "down"]
    sentence: str


class StreamStatus(TypedDict):
    """`waiting` items are yet to be judged. `trouble` says why the stream has stopped, if it has."""

    scheme: str
    labeller: str
    error: float
    confidence: float
    daily_budget: int
    columns: list[str]
    ended: bool
    items: int
    waiting: int
    sampled: int
    labelled: int
    released: int
    provisional: int
    wrong_at_most: int
    trouble: str | None
    sentence: str
    alarms: list[StreamAlarm]


class StreamClaim(TypedDict):
    """A standing certificate. Positions count a project's items from 0, and `stop` is after the last one judged."""

    stream: int
    schema: str
    codebook_version: int
    error: float
    confidence: float
    planned_chance: float
    start: int
    stop: int
    released_before: int
    released: int
    provisional: int
    wrong_at_most: int
    statement: str


class StreamCertificate(StreamClaim):
    """A claim with the wording that its evidence was made under, and the reveals to commands and project keys."""

    codebook: list[dict[str, Any]]
    host_reveals: list[dict[str, Any]]


def latest(project: Project) -> Stream | None:
    """The open stream, or else the last one that was ended."""
    return project.streams.select_related("scheme", "labeller").last()


def require(project: Project) -> Stream:
    if (stream := latest(project)) is None:
        raise Http404(NO_STREAM)
    return stream


def delivering(project: Project) -> list[Stream]:
    """The streams whose labels are delivered."""
    return [stream for stream in project.streams.select_related("scheme") if not _why_withheld(stream)]


def _of_its_items(stream: Stream) -> dict[str, Any]:
    return {"purpose": Purpose.STREAM, "item__position__range": (stream.start, stream.arrived - 1)}


def sampled_for(stream: Stream, *, later: bool) -> QuerySet[Request]:
    """The stream's open requests: those that people can get now, or those put off to a later day."""
    asked = stream.project.requests.filter(status=Request.Status.OPEN, **_of_its_items(stream))
    put_off = {"member": None, "free_at__gt": timezone.now()}
    return asked.filter(**put_off) if later else asked.exclude(**put_off)


def put_off_in_words(stream: Stream) -> str:
    if not (later := sampled_for(stream, later=True).count()):
        return ""
    return (
        f"The sample is larger than today’s budget of labels, which leaves {count(later, 'item')} for a later day. "
        "The interval stays wide until then."
    )


def draws_ahead(project: Project) -> bool:
    """Whether a stream has yet to draw from items that the project holds."""
    return any(stream.drawn < stream.arrived for stream in project.streams.filter(stop=None))


def _why_withheld(stream: Stream) -> str | None:
    if stream.stale:
        return "The standing certificate is stale."
    if stream.miscounted:
        return "Labels have been merged or parted, so the stream delivers none until its errors are counted again."
    # Neither promise would hold for a mixture of the two sets of labels.
    if stream.scheme.contracts.filter(kind__in=_accepting_kinds()).exists():
        return "A contract decides which machine labels this scheme delivers, so the stream delivers none."
    return None


def claim_of(stream: Stream) -> StreamClaim:
    before, released, _ = stream.released
    return {
        "stream": stream.pk,
        "schema": stream.scheme.name,
        "codebook_version": stream.codebook_version,
        "error": stream.error,
        "confidence": stream.confidence,
        "planned_chance": stream.planned_chance,
        "start": stream.start,
        "stop": stream.drawn,
        "released_before": before,
        "released": released,
        "provisional": stream.end[1] - released,
        "wrong_at_most": stream.wrong_at_most,
        "statement": promise_in_words(released, stream.wrong_at_most, stream.error, stream.confidence),
    }


def status_of(stream: Stream) -> StreamStatus:
    claim, withheld, names = claim_of(stream), _why_withheld(stream), totals.names_of(stream)
    return {
        "scheme": stream.scheme.name,
        "labeller": stream.labeller.name,
        "error": stream.error,
        "confidence": stream.confidence,
        "daily_budget": stream.daily_budget,
        "columns": stream.columns,
        "ended": stream.stop is not None,
        "items": stream.arrived - stream.start,
        "waiting": max(stream.arrived - stream.drawn, 0),
        "sampled": stream.sampled,
        "labelled": stream.labelled,
        "released": 0 if withheld else claim["released"],
        "provisional": 0 if withheld else claim["provisional"],
        "wrong_at_most": 0 if withheld else stream.wrong_at_most,
        "trouble": trouble_of(stream),
        "sentence": withheld or claim["statement"],
        "alarms": [described(alarm, names) for alarm in stream.alarms.reverse()[:ALARMS_LISTED]],
    }


def trouble_of(stream: Stream) -> str | None:
    if stream.stale:
        return STALE.format(stream.scheme.name)
    return f"The stream is waiting for its judge. {stream.trouble}" if stream.trouble else None


def promise_in_words(released: int, wrong_at_most: int, error: float, confidence: float) -> str:
    limit, sure = f"{error * 100:g}%", f"{confidence * 100:g}% confidence"
    if not released:
        return f"No machine label is released yet. That takes {sure} that at most {limit} of them are wrong."
    return (
        f"At most {wrong_at_most:,} of the {count(released, 'released machine label')} are wrong, which is within "
        f"the promised {limit}. This holds with {sure} for all releases together."
    )


def described(alarm: Alarm, names: totals.Names) -> StreamAlarm:
    label = None if alarm.label is None else names[alarm.label]
    what = "The judge’s error" if label is None else f"The rate of “{label}”"
    doubt = (
        " Answers that came before the alarm have since been rejected, so it may be false."
        * _is_in_doubt(alarm)
    )
    return {
        "day": alarm.day,
        "since": alarm.since,
        "kind": alarm.kind,
        "label": label,
        "direction": "up" if alarm.up else "down",
        "sentence": f"{what} has {'risen' if alarm.up else 'fallen'}, most likely on {alarm.since}.{doubt}",
    }


def _is_in_doubt(alarm: Alarm) -> bool:
    stream, at = alarm.stream, alarm.created_at
    rejected = ExcludedAnswer.objects.filter(
        rejection__project=stream.project_id,
        rejection__created_at__gte=at,
        created_at__lte=at,
        **_of_its_items(stream),
    )
    return bool(stream.project.exclusions) and rejected.exists()


def at_stake(scheme: Scheme) -> list[str]:
    """What a change of the scheme's meaning would do to its streams."""
    if not scheme.streams.filter(meaning=scheme.meaning).exists():
        return []
    return ["The stream will stop, and its machine labels will no longer be exported."]


def displaced_by_contract(scheme: Scheme) -> str:
    """What the scheme's streams would lose to a contract that accepts machine labels, or "" for nothing."""
    if scheme.contracts.filter(kind__in=_accepting_kinds()).exists():
        return ""
    streams = scheme.streams.filter(meaning=scheme.meaning)
    released = sum(stream.released[1] for stream in streams)
    if not (released or streams.filter(stop=None).exists()):
        return ""
    lost = f"the stream’s {count(released, 'released label')}" if released else "the stream’s labels"
    return (
        f"While {scheme.name} has a contract that accepts machine labels, exports give only that contract’s. "
        f"This withholds {lost} until the contract is deleted."
    )


def notices(actor: Actor) -> list[Notice]:
    """For the Overview tab: why the stream has stopped, and its alarms of the last week."""
    if not actor.can(Role.MANAGER) or (stream := latest(actor.project)) is None or stream.stop is not None:
        return []
    recent, names = (
        stream.alarms.filter(created_at__gt=timezone.now() - ALARM_SHOWN_FOR),
        totals.names_of(stream),
    )
    texts = [trouble_of(stream), *(described(alarm, names)["sentence"] for alarm in recent)]
    return [Notice("warn", text, reverse("monitor", args=[actor.project.slug])) for text in texts if text]
