"""Scoring one version against the reference: each item's outcome, each part's figures, and whether to trust it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from django.db.models import Q, QuerySet

from annotation.exclusion import MOST_WITHDRAWN
from judging.alignment.measures import OUTCOME, Figures, Measure, Pair, measure_for
from judging.alignment.reference import (
    LABELLED,
    Reference,
    Table,
    is_reserved,
    sample_of,
    sample_progress,
    with_reference,
)
from judging.asking.prompts import item_text
from judging.models import Version
from judging.models.alignment import FEWEST_FOR_A_VERDICT, Judge, ReferenceSample, Score
from judging.predictions import ABSTAIN, ERROR, OK
from labelstats.agreement.kappa import landis_koch
from labelstats.calibration import reliability
from labelstats.estimate import NO_DATA, wilson
from projects import raw_sql
from projects.options import Layout
from projects.schemes import Value
from projects.words import project_items

PARTS = {"all": "All blind labels", "tuning": "Tuning part", "held_out": "Held-out part"}
SAMPLE = "sample"  # the part that is a random sample of the project, which `Assessor` adds
ENOUGH_HELD_OUT = 10

TRUSTED = 0.6  # where Landis and Koch's "substantial" begins
USELESS = 0.4
NO_VERDICT = "insufficient_data"
FINDINGS = {
    "trustworthy": "agrees well with people on {covers}: the whole interval of its {measure} lies above 0.6",
    "uncertain": "is not shown to agree well with people on {covers}: its {measure} could be under 0.6",
    "unreliable": "agrees poorly with people on {covers}: the whole interval of its {measure} lies below 0.4",
}


@dataclass(frozen=True)
class Scored:
    table: Table  # in the reference's order
    figures: dict[str, Figures]  # by part; with too few references to split, only "all"


def score(version: Version, reference: Reference) -> Scored:
    measure = measure_for(version.scheme.question)
    pairs: dict[int, Pair] = {}
    table = np.fromiter(_outcomes(version, reference, measure, pairs), OUTCOME)
    measure.complete(table, pairs)
    table = table[np.argsort(_places(reference.table["item"], table["item"]))]
    parts = PARTS if reference.split else ["all"]
    sizes = {part: reference.counts["gold" if part == "all" else part] for part in parts}
    return Scored(
        table, {part: _figures(measure, in_part(table, part), pairs, sizes[part]) for part in parts}
    )


def _outcomes(
    version: Version, reference: Reference, measure: Measure, pairs: dict[int, Pair]
) -> Iterator[tuple[Any, ...]]:
    """Rows of `OUTCOME`, a few thousand items at a time. A measure that needs them gets its `pairs` filled."""
    question, rows = measure.question, with_reference(reference.table)[["item", "reserved", "length"]]
    rows = rows[np.argsort(rows["item"])]
    for start in range(0, len(rows), raw_sql.IDS_A_QUERY):
        some = {item: rest for item, *rest in rows[start : start + raw_sql.IDS_A_QUERY].tolist()}
        verdicts = version.predictions.filter(item__in=some).values_list(
            "item", "status", "stored", "confidence"
        )
        for item, status, stored, confidence in verdicts:
            (reserved, length), agrees, code = some[item], False, (0.0, 0.0, 0.0)
            if status == OK:
                pair = reference.values[item], question.read(stored)
                agrees, code = question.agrees(*pair), measure.code(*pair)
                if measure.needs_pairs:
                    pairs[item] = pair
            confidence = np.nan if confidence is None else confidence
            yield item, reserved and reference.split, status, agrees, confidence, *code, length


def _places(order: Table, items: Table) -> Table:
    by_id = np.argsort(order)
    return by_id[np.searchsorted(order, items, sorter=by_id)]


def in_part(table: Table, part: str) -> Table:
    return table if part == "all" else table[table["held_out"] == (part == "held_out")]


def answered(table: Table) -> Table:
    """A failure is no label, so it neither agrees nor disagrees."""
    return table[table["status"] == OK]


def _figures(measure: Measure, asked: Table, pairs: dict[int, Pair], size: int) -> Figures:
    rows = answered(asked)
    found, agreeing = measure.score(rows), int(rows["agrees"].sum())
    if not len(rows):  # a kappa's own reason speaks of two people's labels
        found = replace(found, reason=NO_DATA)
    counts = {
        "n": len(rows),
        "agreeing": agreeing,
        "asked": len(asked),
        "failed": int((asked["status"] == ERROR).sum()),
        "abstained": int((asked["status"] == ABSTAIN).sum()),
        "not_run": size - len(asked),
    }
    return {
        **counts,
        "summary": _summary(counts),
        "score": found.as_dict(),
        "interpretation": landis_koch(found.as_dict()) if measure.is_kappa else None,
        "agreement": wilson(agreeing, len(rows)).as_dict(),
        "calibration": reliability(rows["confidence"], rows["agrees"]).as_dict(),
        "by_length": _by_length(rows),
        **measure.details(rows, [pairs[item] for item in rows["item"].tolist()] if pairs else []),
    }


def _summary(counts: dict[str, int]) -> str:
    others = (
        f"{counts[name]:,} of {counts['asked']:,} {name}" for name in ("failed", "abstained") if counts[name]
    )
    return "; ".join([f"{counts['agreeing']:,} of {counts['n']:,} agree", *others])


def _by_length(rows: Table) -> dict[str, Any]:
    halves = np.array_split(rows["agrees"][np.argsort(rows["length"], kind="stable")], 2)
    shorter, longer = (wilson(int(half.sum()), len(half)).as_dict() for half in halves)
    return {"shorter": shorter, "longer": longer}


def leading_part(figures: dict[str, Figures], *, revised: bool) -> str:
    """The part to quote: the settled sample; else, for a revised rubric, the held-out part, which nobody saw."""
    if figures.get(SAMPLE, {}).get("n"):
        return SAMPLE
    return "held_out" if revised and figures.get("held_out", {}).get("n", 0) >= ENOUGH_HELD_OUT else "all"


@dataclass(frozen=True)
class Trust:
    """Whether a version can be trusted, said once its random sample is settled. Pages and replies quote this."""

    population: int  # the project's items
    measure: str = "kappa"
    conditional: bool = False  # display logic asks the question of only some of them
    number: int = 0  # of the sample, and 0 before one is drawn
    held_out: bool = False  # only the sample's held-out half counts
    size: int = 0
    waiting: int = 0  # for people
    not_run: int = 0  # labelled, and not yet judged
    not_asked: int = 0
    unlabelled: int = 0  # skipped, tied, or seen by everybody: they could hold anything
    failed: int = 0  # so could these
    seen: int = 0  # and these, whose verdicts were read before this version was written
    score: dict[str, Any] | None = None
    withdrawn: int = 0  # of the population, before the sample was drawn
    withdrawn_since: int = 0

    @classmethod
    def restored(cls, fields: dict[str, Any], item_count: int) -> Self:
        """Load saved fields. Items added since had no chance of being sampled, so the verdict waits for them."""
        found = cls(**fields)
        if found.population == item_count:
            return found
        return replace(found, population=item_count, waiting=max(found.waiting, 1), score=None)

    @property
    def outgrown(self) -> bool:
        """Whether so many items have gone since the draw that those left may differ from the sample."""
        return self.withdrawn_since > MOST_WITHDRAWN * (self.population - self.withdrawn)

    @property
    def verdict(self) -> str:
        if self.outgrown:
            return NO_VERDICT
        if not self.score or self.score["lo"] is None or self.score["n"] < FEWEST_FOR_A_VERDICT:
            return NO_VERDICT
        if self.score["hi"] < USELESS:
            return "unreliable"
        return "trustworthy" if self.score["lo"] > TRUSTED else "uncertain"

    @property
    def covers(self) -> str:
        whole = project_items(self.population - self.withdrawn - self.withdrawn_since, self.withdrawn_since)
        return f"those of {whole} that are asked this question" if self.conditional else whole

    @property
    def statement(self) -> str:
        if self.verdict == NO_VERDICT:
            return f"There is no verdict yet. {self._what_is_missing()}"
        return f"This judge {FINDINGS[self.verdict].format(covers=self.covers, measure=self.measure)}."

    @property
    def finding(self) -> str:
        """The statement of a verdict, without the reason that follows its colon."""
        return self.statement.rpartition(": ")[0]

    def _what_is_missing(self) -> str:
        if self.population < FEWEST_FOR_A_VERDICT:
            return f"It takes {FEWEST_FOR_A_VERDICT} items, and the project has {self.population}."
        if not self.number:
            return "It takes a random sample of the project, and none has been drawn."
        if self.waiting:
            mixed = " That counts its held-out half, whose items come mixed with the others." * self.held_out
            return f"People have {self.waiting:,} more of the random sample's items to label.{mixed}"
        if self.outgrown:
            gone = f"{self.withdrawn_since:,} of the items"
            return f"Since the sample was drawn, {gone} went from the project. Draw a fresh sample."
        if self.not_run:
            return f"Run this version: it lacks {self.not_run:,} of the random sample's items."
        if self.score and self.score["n"] >= FEWEST_FOR_A_VERDICT:
            return str(self.score["reason"])
        compared = self.score["n"] if self.score else 0
        return (
            f"It takes {FEWEST_FOR_A_VERDICT} compared items of the random sample, and there are {compared}."
        )

    @property
    def gaps(self) -> list[str]:
        """Why the interval is wider than the compared items alone would make it."""
        causes = (
            (self.unlabelled, "skipped, tied, or seen or verified by everybody, and so without a reference"),
            (self.failed, "on which the judge failed or abstained"),
            (self.seen, "whose answer from the judge was read before this version was written"),
        )
        return [
            f"Sampled items {cause}: {count:,} of {self.size:,}. The interval allows for any answer on them."
            for count, cause in causes
            if count and self.score
        ]

    def as_dict(self) -> dict[str, Any]:
        chance = self.size / (self.population - self.withdrawn) if self.size else None
        said = {"verdict": self.verdict, "statement": self.statement, "inclusion_probability": chance}
        return asdict(self) | said


def level_of(sample: ReferenceSample) -> float:
    """Sample k may miss on each side 2.5% / k² of the time, so all of them together flatter under 5% of the time."""
    return 1 - 0.05 / sample.number**2


class Assessor:
    """Works out `Trust` for any number of versions, reading the sample once."""

    def __init__(self, judge: Judge) -> None:
        self.judge, self.measure = judge, measure_for(judge.scheme.question)
        self.sample = sample_of(judge)
        self.progress = self.sample and sample_progress(judge, self.sample)
        items = judge.project.items_among(self.sample.items if self.sample else [])
        layout = Layout.of(judge.project)
        self.places = {
            pk: (position, len(item_text(layout.visible(fields))))
            for pk, position, fields in items.values_list("id", "position", "fields").iterator(100)
        }

    @property
    def labelled_positions(self) -> list[int]:
        return [self.places[item][0] for item in self.progress.values] if self.progress else []

    def assess(self, version: Version | None = None) -> tuple[Trust, Figures | None]:
        """The verdict, and the sample's figures once it is settled. With no version, as for one that has not run."""
        judge, sample, progress = self.judge, self.sample, self.progress
        found = Trust(judge.project.item_count, "kappa" if self.measure.is_kappa else self.measure.title)
        if not (sample and progress):
            return found, None
        held_out = version is not None and _may_be_tuned(version)
        part = {
            item
            for item in sample.items
            if not held_out or is_reserved(judge.project.seed, self.places[item][0])
        }
        asked, seen = part - progress.not_asked, self._seen(version, part) if version and held_out else set()
        values = {item: progress.values[item] for item in asked - seen if item in progress.values}
        said = dict(self._verdicts(version, asked - seen)) if version else {}
        found = replace(
            found,
            population=sample.population,
            withdrawn=(before := sample.left_out().count()),
            withdrawn_since=judge.project.withdrawn().filter(position__lt=sample.population).count() - before,
            conditional=bool(judge.scheme.question.options.display_logic),
            number=sample.number,
            held_out=held_out,
            size=len(part),
            waiting=len(part.intersection(progress.waiting)),
            not_run=len(values.keys() - said.keys()),
            not_asked=len(part - asked),
            unlabelled=len(asked - seen - values.keys() - set(progress.waiting)),
            failed=sum(item in said and said[item] is None for item in values),
            seen=len(asked & seen),
        )
        if version is None or found.waiting or found.not_run:
            return found, None
        pairs = [(values.get(item), said.get(item)) for item in sorted(asked)]
        figures = self._figures(version, values, [pair for pair in pairs if None in pair], level_of(sample))
        return replace(found, score=figures["score"]), figures

    def _seen(self, version: Version, part: set[int]) -> set[int]:
        """Items read before the version was written. Tuning before the draw counts only if it covers most items."""
        seen = {int(item) for item, latest in self.judge.verdicts_seen.items() if version.pk > latest}
        earlier = part & {*self.judge.opened, *(each["item"] for each in version.examples)}
        return seen | earlier if 2 * len(earlier - seen) > len(part) else seen

    def _verdicts(self, version: Version, items: set[int]) -> Iterator[tuple[int, Value | None]]:
        rows = version.predictions.filter(item__in=items).values_list("item", "status", "stored")
        for item, status, stored in rows:
            yield item, self.measure.question.read(stored) if status == OK else None

    def _figures(
        self, version: Version, values: dict[int, Value], unknown: list[Any], level: float
    ) -> Figures:
        table = np.zeros(len(values), LABELLED)
        table["item"], table["length"] = list(values), [self.places[item][1] for item in values]
        scored = score(version, Reference(table, values, {"gold": len(values)}, split=False))
        figures, rows = scored.figures["all"], answered(scored.table)
        if not len(rows):
            return figures
        bounded = self.measure.bounded(rows, unknown, level)
        agreeing, every = figures["agreeing"], len(rows) + len(unknown)
        ends = {"lo": wilson(agreeing, every).lo, "hi": wilson(agreeing + len(unknown), every).hi}
        return figures | {"score": bounded.as_dict(), "agreement": figures["agreement"] | ends}


def _may_be_tuned(version: Version) -> bool:
    """Whether a version may be fitted to the tuning half, by its examples, earlier results or people's notes."""
    earlier = with_results(version).filter(pk__lt=version.pk)
    return bool(version.examples) or earlier.exists() or came_from_notes(version)


def came_from_notes(version: Version) -> bool:
    """Whether the version's question was made from a failure category."""
    return Judge.objects.filter(scheme=version.scheme_id, from_notes=True).exists()


def with_results(version: Version) -> QuerySet[Version]:
    """The other versions on its scheme that have had results: its labeller's, and those of an earlier judge."""
    judged = Score.objects.filter(judge__scheme=version.scheme_id).values("version")
    related = Q(labeller=version.labeller_id) | Q(pk__in=judged)
    return Version.objects.filter(related, scheme=version.scheme_id, answered__gt=0).exclude(pk=version.pk)
