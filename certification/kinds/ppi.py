"""Shares and means of the batch: the machine's figure, corrected by its errors on a random sample."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from certification import truth
from certification.kinds import ppi_words as words
from certification.kinds.base import (
    NO_TIER,
    Chart,
    Finding,
    Kind,
    Names,
    OneTierOptions,
    Record,
    Result,
    Rule,
    Sample,
    Terms,
    Wait,
    draw_faults,
    out_of_budget,
    require_people,
)
from certification.kinds.ppi_values import Values, values_for
from certification.models import Status
from certification.options import LabelBudget
from certification.words import Table
from labelstats.estimate import Estimate
from projects.errors import Invalid
from projects.schemes import Question
from projects.tables import as_text

if TYPE_CHECKING:
    from certification.engine.case import Case

USUAL_SIZE, LEAST_SIZE = 200, 10
MOST_GROUPS, SMALLEST_GROUP = 50, 10  # the figures of a smaller group would give away its items' answers
OTHER = "(other)"
FRAME = "all items, in strata of predicted label and confidence"
MARGIN = 1.15  # an interval's width is itself random


class PrevalenceOptions(OneTierOptions):
    estimand: Literal["prevalence", "mean"] = Field(
        "prevalence", title="Estimate", description="Each label's share, or the mean."
    )
    by: Annotated[str, Names.COLUMN] = Field(
        "",
        title="Also by column",
        description="A column of the items, to give the figures for each of its values too.",
    )
    max_width: float | None = Field(
        None, gt=0, title="Widest interval", description="The widest interval that you want, such as 0.05."
    )
    items: int | None = Field(
        None, ge=LEAST_SIZE, le=100_000, title="Items to sample", description="Or the size of the sample."
    )


class Prevalence(Kind):
    name = "ppi"
    title = "How common is each label?"
    summary = (
        "Estimates each label's share, or a mean, with an interval that holds however good the model is."
    )
    Options = PrevalenceOptions
    words = {"prevalence": "Each label’s share", "mean": "The mean"}
    order = 10
    limits = (
        "Each interval holds at its level on its own, not all of them at once, and its level is approximate.",
        "It is about the whole batch, and says nothing of any one machine label. No label is accepted on it.",
    )

    def check(self, question: Question, options: PrevalenceOptions) -> None:
        values_for(question, options.estimand)
        if options.max_width and options.items:
            raise Invalid("Give max_width or items, not both.")

    def promise(self, question: Question, terms: Terms) -> str:
        return words.promise(values_for(question, terms["estimand"]).is_mean, terms)

    def plan(self, case: "Case") -> Sample | Rule:
        from certification.engine import draws, tiers
        from labelstats.prevalence import plan_draw

        found, frame = tiers.answered(case, 0), case.frame()
        require_people(case, frame)
        if frame.sum() < 2:
            raise Wait(
                "Too few of these items can be labelled blind.", "Add items or annotators.", final=True
            )
        values = values_for(case.question, case.terms["estimand"])
        predicted = values.predicted(case, found)[frame]
        size = _size(case, values, frame, predicted)
        if isinstance(size, Sample):
            return size
        # Contracts with one labeller and frame get the same keys, and so share their sample. A size that was
        # worked out from an earlier look's answers gets new ones.
        retries = case.study.looks.filter(outcome="failed").count()
        seed = case.seed("ppi", case.versions[0].digest, hashlib.sha256(frame.tobytes()).hexdigest(), retries)
        members, classes = np.flatnonzero(frame), values.classes(predicted)

        def drawn(size: int) -> tuple[Sample, np.ndarray]:
            chosen = plan_draw(classes, found.confidence[frame], size).draw(_keys(seed, frame))
            return Sample(members[chosen.positions], chosen.probabilities, frame, seed, FRAME), chosen.strata

        sample, strata = drawn(size)
        if (left := case.labels_left()) is not None and draws.cost(case, sample) > left:
            if left < (least := ceil(min(LEAST_SIZE, size) * case.humans.labels_an_item)):
                raise out_of_budget(least, left)
            sample, strata = drawn(int(left / case.humans.labels_an_item))
        groups, group_of = _groups(case, frame)
        arrays = {
            "tier": np.where(found.ok, 0, NO_TIER).astype(np.int8),
            "predicted": predicted,
            "strata": strata,
            "group": group_of,
        }
        return Rule({"groups": groups}, arrays, sample)

    def conclude(self, record: Record) -> Finding:
        from labelstats import prevalence

        values, frame = values_for(record.question, record.terms["estimand"]), record.draw["frame"]
        sample = prevalence.Sample(record.arrays["strata"], frame.cumsum()[record.draw["positions"]] - 1)

        def estimates(within: np.ndarray | None) -> dict[str, Any]:
            level = record.terms["confidence"]
            found = values.estimates(sample, record.arrays["predicted"], record.truths, level, within)
            return {name: each.as_dict() for name, each in found.items()}

        groups = enumerate(record.plan["groups"])
        result: Result = {
            "estimates": estimates(None),
            "by": {name: estimates(record.arrays["group"] == index) for index, name in groups},
            "is_mean": values.is_mean,
            "left_out": int((~frame).sum()),
        }
        widths = [each["hi"] - each["lo"] for each in result["estimates"].values() if each["lo"] is not None]
        result["widest"] = max(widths, default=None)
        enough = bool(widths) and max(widths) <= (record.terms["max_width"] or np.inf)
        return Finding(Status.MET if enough else Status.INSUFFICIENT, words.statement(record, result), result)

    def faults(self, record: Record) -> list[str]:
        from labelstats.prevalence import Design

        frame, strata = record.draw["frame"], record.arrays["strata"]
        sizes, inside = np.bincount(strata), frame.cumsum()[record.draw["positions"]] - 1
        design = Design(strata, sizes, np.bincount(strata[inside], minlength=len(sizes)))
        return draw_faults(record, np.flatnonzero(frame)[design.draw(_keys(record.seed, frame)).positions])

    def methods(self, record: Record, finding: Finding) -> str:
        return words.methods(record, finding)

    def tables(self, result: Result) -> list[Table]:
        return words.tables(result)

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        return words.charts(result)


def _keys(seed: int, frame: np.ndarray) -> np.ndarray:
    return np.random.PCG64(seed).random_raw(int(frame.sum()))


def _size(case: "Case", values: Values, frame: np.ndarray, predicted: np.ndarray) -> int | Sample:
    """The size of the draw, fixed beforehand; or the pilot from which to fix it."""
    if case.terms["max_width"]:
        return _size_for_width(case, values, frame, predicted)
    if case.terms["items"]:
        return int(case.terms["items"])
    humans, budget = case.humans, LabelBudget.of(case.project).labels
    # Beside a contract that accepts labels, this sample is its pilot, and leaves the rest to its looks.
    shared = any(other.kind.retries for other in case.siblings)
    if humans.calibration_rate:
        size = humans.calibration_rate * case.size * ((humans.dev_fraction or 0.5) if shared else 1)
    else:
        size = min(USUAL_SIZE, case.size / (5 if shared else 2))
        if budget is not None and shared:
            size = min(size, budget / humans.labels_an_item / 4)
    return max(LEAST_SIZE, int(size))


def _size_for_width(case: "Case", values: Values, frame: np.ndarray, predicted: np.ndarray) -> int | Sample:
    from labelstats import prevalence

    width, level, items = case.terms["max_width"], case.terms["confidence"], int(frame.sum())
    span, left = values.span(predicted), case.items_left()
    pilot = case.study.draws.filter(look=None, answers__isnull=False, answers_after=case.answers_after).last()
    seen: list[Estimate] = []
    if earlier := case.study.certificates.filter(status=Status.INSUFFICIENT).last():
        seen = _intervals(earlier.document["result"]["estimates"])
    elif pilot:
        inside = frame[pilot.arrays["positions"]]
        sample = prevalence.Sample.simple(frame.cumsum()[pilot.arrays["positions"][inside]] - 1, items)
        panels = truth.panels_of(case.question, [pilot.answers[place] for place in np.flatnonzero(inside)])
        truths = truth.truths(case.question, panels, case.humans.truth)
        seen = [each.estimate for each in values.estimates(sample, predicted, truths, level, None).values()]
    elif (size := prevalence.pilot_size(width, items, level=level, span=span)) and (
        left is None or left > 4 * size
    ):
        return Sample.uniform(frame, size, case.seed("ppi pilot"), "all items")
    needed = prevalence.size_for_width(width, items, level=level, span=span, pilot=seen)
    return max(LEAST_SIZE, ceil(needed * (MARGIN if seen else 1)))


def _intervals(estimates: Mapping[str, Any]) -> list[Estimate]:
    return [words.as_estimate(each) for each in estimates.values()]


def _groups(case: "Case", frame: np.ndarray) -> tuple[Sequence[str], np.ndarray]:
    """The values of the `by` column, and each item's place among them."""
    if not (column := case.terms["by"]):
        return [], np.zeros(0, dtype=np.int8)
    rows = case.items.order_by("position").values_list("fields", flat=True).iterator(2000)
    cells = [
        as_text(fields.get(column))[:200] or "(empty)"
        for fields, inside in zip(rows, frame, strict=True)
        if inside
    ]
    common = Counter(cells).most_common(MOST_GROUPS - 1)
    names = sorted(name for name, items in common if items >= SMALLEST_GROUP and name != OTHER)
    place = {name: index for index, name in enumerate(names)}
    group_of = np.array([place.get(cell, len(names)) for cell in cells], dtype=np.int8)
    return names + [OTHER] * int((group_of == len(names)).sum() >= SMALLEST_GROUP), group_of
