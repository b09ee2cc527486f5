"""A stream's corrected rates: over a window, by day, and by a column's values. All come from the daily totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from django.db.models import Exists, OuterRef
from django.utils import timezone
from typing_extensions import TypedDict

from annotation import gate, ledger
from annotation.models import Purpose, Request
from certification.questions import columns
from certification.streams import totals
from certification.streams.models import RatesRead, Stream
from certification.streams.totals import OTHERS, Stored, Sum
from judging.models import Version
from labelstats.estimate import Estimate
from labelstats.streams import windows
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.models import Item
from projects.words import count, listed

USUAL_DAYS, MOST_DAYS = 30, 731
OTHERS_NAME = "(other values)"
WITHHELD = f"A figure from fewer than {gate.FEW} verdicts would give them away."
JUST_ADDED = "These figures would give away verdicts on a few new items, which are in a sample."
STALE = (
    "The meaning of the question has changed since the stream began, so its rates are about another question."
)
LUMPED = (
    f"On some days the column had over {totals.VALUES_A_DAY} values, and this one may be among the others."
)


class Limits(TypedDict):
    """A figure with its interval. What cannot be worked out is null, with the reason."""

    estimate: float | None
    lo: float | None
    hi: float | None
    reason: str | None


class Rate(Limits):
    """The share of `items` that people would give the label. `raw` is the judge's share of its verdicts."""

    raw: float | None
    items: int
    no_verdict: int
    labelled: int
    unanswered: int


class JudgeError(Limits):
    """The share of the judge's verdicts that people would overrule. They have checked `labelled` of them."""

    labelled: int


class DayRate(Rate):
    """One day's rate, with the error of the judges that measured it."""

    day: date
    judges: list[str]
    judge_error: JudgeError


class ValueRate(Rate):
    value: str


class WindowRate(TypedDict):
    """`difference` is `rate` less `against`. The figures are final once `settled`, and `stale` after a new meaning."""

    label: str
    since: date
    until: date
    confidence: float
    settled: bool
    stale: bool
    rate: Rate
    against: Rate | None
    difference: Limits | None
    sentence: str


def today() -> date:
    return timezone.localdate(timezone=timezone.get_default_timezone())


def days_between(since: date | None, until: date | None, days: int | None) -> tuple[date, date]:
    """The first and last day of a window. By default it is the last 30, with today."""
    if since and days:
        raise Invalid("Give either `since` or `days`.")
    until = until or today()
    since = since or until - timedelta(days=min((days or USUAL_DAYS) - 1, (until - date.min).days))
    if not 0 <= (until - since).days < MOST_DAYS:
        raise Invalid(
            f"A window runs forwards, for at most {MOST_DAYS} days. This one is from {since} to {until}."
        )
    return since, until


def _limits(found: Estimate) -> Limits:
    return {"estimate": found.value, "lo": found.lo, "hi": found.hi, "reason": found.reason}


def as_estimate(figure: Limits, n: int, level: float) -> Estimate:
    return Estimate(
        figure["estimate"], figure["lo"], figure["hi"], level, n, windows.METHOD, figure["reason"]
    )


@dataclass(frozen=True)
class Window:
    """Some days of a stream, as one reader may see them."""

    actor: Actor
    stream: Stream
    label: str
    since: date
    until: date
    level: float = 0.9
    column: str = ""

    def __post_init__(self) -> None:
        if self.label not in self.names.values():
            known = listed(iter(dict.fromkeys(self.names.values())))
            raise Invalid(
                f"The scheme {self.stream.scheme.name} has no label {self.label!r}. It has: {known}."
            )
        if self.column and self.column not in self.stream.columns:
            known = listed(self.stream.columns) or "none"
            raise Invalid(f"The stream keeps no totals by {self.column!r}. Its columns: {known}.")
        if self.column and self.column not in self.stream.ready_columns:
            raise Conflict(f"The totals by {self.column!r} are still being counted. Ask again in a moment.")

    @cached_property
    def names(self) -> totals.Names:
        return totals.names_of(self.stream)

    @cached_property
    def rows(self) -> list[Stored]:
        return totals.read(self.stream, self.since, self.until, self.column)

    @cached_property
    def _masked(self) -> bool:
        """Whether the reader may yet be asked one of these days' sampled items."""
        return bool(self.actor.member and ledger.on_team(self.actor.member) and not self.is_settled())

    @cached_property
    def _shows_new_items(self) -> bool:
        """Whether the reader may see totals with the items since their last reading. If few, it exposes them.

        Sampled items that still wait are not among them, since `_masked` figures say nothing of those.
        """
        stream, member = self.stream, self.actor.member
        if member is None:
            return True
        last = stream.readings.filter(member=member).values_list("drawn", flat=True).first()
        if last is not None and last >= stream.drawn:
            return True
        if last is not None and stream.drawn - last < gate.FEW:
            new = stream.arrivals.filter(position__gte=last, position__lt=stream.drawn)
            told = new.exclude(sampled=True, answer=None) if ledger.on_team(member) else new
            items = list(Item.objects.filter(pk__in=told.values("item")))
            if len(gate.reveal(self.actor, items, "stream rates")) < len(items):
                return False
        RatesRead.objects.bulk_create(
            [RatesRead(stream=stream, member=member, drawn=stream.drawn)],
            update_conflicts=True,
            update_fields=["drawn"],
            unique_fields=["stream", "member"],
        )
        return True

    @cached_property
    def _lumped_days(self) -> set[date]:
        return {row.day for row in self.rows if row.value == OTHERS}

    def _of_value(self, value: str | None) -> list[Stored]:
        if bool(self.column) != (value is not None):
            raise Invalid("Give `column` and `value` together.")
        return [row for row in self.rows if row.value == (value or "")]

    def _undefined(self, reason: str) -> Limits:
        return {"estimate": None, "lo": None, "hi": None, "reason": reason}

    def _rate(self, total: Sum, reason: str | None = None) -> Rate:
        parts = total.of_label(self.names, self.label)
        items, unanswered = sum(part.items for part in parts), sum(part.unanswered.n for part in parts)
        verdicts = sum(part.items for part in parts if part.guess in (1, 0))
        shown = windows.answered_only(parts) if self._masked else parts
        yes, no = (sum(part.items for part in shown if part.guess == guess) for guess in (1, 0))
        raw = yes / (yes + no) if yes + no else None
        # Whether sampled or not, an item may yet be asked blind, by a contract or for a judge.
        if self.actor.member and verdicts and yes + no < gate.FEW:
            reason = WITHHELD
        elif not self._shows_new_items:
            reason = JUST_ADDED
        measure = windows.masked_rate if self._masked else windows.rate
        limits = self._undefined(reason) if reason else _limits(measure(parts, self.level))
        labelled = sum(part.answered for part in parts)
        return {
            **limits,
            "raw": None if reason else raw,
            "items": items,
            "no_verdict": items - verdicts,
            "labelled": labelled,
            "unanswered": unanswered,
        }

    def _rate_of(self, rows: Sequence[Stored]) -> Rate:
        """The rate of one value's totals, if they hold all of its items."""
        whole = self._lumped_days <= {row.day for row in rows}
        return self._rate(Sum.of(rows), None if whole else LUMPED)

    def by_day(self, value: str | None = None) -> list[DayRate]:
        days = totals.by(self._of_value(value), lambda row: row.day)
        used = Version.objects.filter(pk__in={pk for total in days.values() for pk in total.versions})
        judges = {
            pk: f"{name}, version {n}" for pk, name, n in used.values_list("pk", "labeller__name", "number")
        }
        found: list[DayRate] = []
        for day, total in days.items():
            rate = self._rate(total)
            wrong = windows.rate(total.of_error(self.names), self.level, windows.MOST_UNSEEN_FOR_ERROR)
            error = self._undefined(WITHHELD) if rate["reason"] == WITHHELD else _limits(wrong)
            found.append(
                {
                    **rate,
                    "day": day,
                    "judges": [judges[pk] for pk in sorted(total.versions)],
                    "judge_error": {**error, "labelled": wrong.n},
                }
            )
        return found

    def by_value(self) -> list[ValueRate]:
        """The column's values, those with most items first."""
        groups: dict[str, list[Stored]] = {}
        for row in self.rows:
            groups.setdefault(row.value, []).append(row)
        found: list[ValueRate] = [
            {**self._rate_of(rows), "value": OTHERS_NAME if value == OTHERS else value}
            for value, rows in groups.items()
        ]
        return sorted(found, key=lambda each: (-each["items"], each["value"]))

    def whole(self, value: str | None = None, against: str | None = None) -> WindowRate:
        """The rate over the window, and perhaps its difference from that of another value of the column."""
        rate, other, gap = self._rate_of(self._of_value(value)), None, None
        if against is not None:
            if against == value:
                raise Invalid("`against` must be another value than `value`.")
            other = self._rate_of(self._of_value(against))
            gap = _limits(windows.difference(*(as_estimate(each, 0, self.level) for each in (rate, other))))
        return {
            "label": self.label,
            "since": self.since,
            "until": self.until,
            "confidence": self.level,
            "settled": self.is_settled(),
            "stale": self.stream.stale,
            "rate": rate,
            "against": other,
            "difference": gap,
            "sentence": " ".join(
                [self._sentence(rate, value, against, gap), *self._warnings(value, against)]
            ),
        }

    def is_settled(self) -> bool:
        """Whether the window is over, and its items and their answers are all counted."""
        stream = self.stream
        passed = stream.day is not None and stream.day > self.until
        over = self.until < today() or stream.stop is not None
        if not (passed or (over and stream.drawn >= stream.arrived)):
            return False
        own = stream.arrivals.filter(day__gte=self.since, day__lte=self.until)
        asked = stream.project.requests.filter(purpose=Purpose.STREAM, status=Request.Status.OPEN)
        waiting = asked.filter(Exists(own.filter(position=OuterRef("item__position"))))
        # An item that the whole team has skipped or seen keeps its request, for whoever may join.
        items = Item.objects.filter(pk__in=waiting.values("item"))
        lost = ledger.out_of_reach(stream.project, items, stream.scheme)
        awaited = waiting.exists() and waiting.exclude(item__in=lost).exists()
        return not (awaited or own.filter(unread=True).exists())

    def _warnings(self, *asked: str | None) -> list[str]:
        values = {row.value for row in self.rows}.union(each for each in asked if each is not None)
        alike = (each for each in columns.look_alikes(values) if set(each) & set(asked))
        return [STALE] * self.stream.stale + [columns.told_apart(self.column, each) for each in alike]

    def _sentence(self, rate: Rate, value: str | None, against: str | None, gap: Limits | None) -> str:
        where = f" where {self.column} is “{value}”" if self.column else ""
        first = min(
            (row.day for row in self.rows), default=self.since
        )  # a young stream fills few of the days
        when = f"of {first}" if first == self.until else f"from {first} to {self.until}"
        items = f"{count(rate['items'], 'item')}{where} {when}"
        unjudged = f" The judge has no verdict on {rate['no_verdict']:,} of them." * bool(rate["no_verdict"])
        if rate["estimate"] is None:
            return f"There is no rate of “{self.label}” for the {items}.{unjudged} {rate['reason']}"
        text = (
            f"People would give “{self.label}” to {rate['estimate']:.1%} of the {items} "
            f"({self.level * 100:g}% interval {rate['lo']:.1%} to {rate['hi']:.1%}, n = {rate['labelled']:,})."
        ) + unjudged
        if rate["raw"] is not None:
            text += f" The judge gives it to {rate['raw']:.1%}{' of the others' * bool(rate['no_verdict'])}."
        if self._masked and rate["unanswered"]:
            text += " These figures leave out its verdicts on the items that you may still be asked."
        if gap and gap["estimate"] is not None:
            size, lo, hi = (100 * (gap[key] or 0) for key in ("estimate", "lo", "hi"))
            text += f" The difference from “{against}” is {size:+.1f} points ({lo:+.1f} to {hi:+.1f})."
        return text
