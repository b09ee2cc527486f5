"""One version against the gold: each item's outcome, and the figures of each part."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from judging.alignment.gold import Gold, Table, with_gold
from judging.alignment.measures import OUTCOME, Figures, Measure, Pair, measure_for
from judging.models import Version
from judging.predictions import ABSTAIN, ERROR, OK
from labelstats.agreement.kappa import landis_koch
from labelstats.calibration import reliability
from labelstats.proportions import wilson

PARTS = {"all": "All gold", "tuning": "Tuning part", "held_out": "Held-out part"}
ENOUGH_HELD_OUT = 10


@dataclass(frozen=True)
class Scored:
    table: Table  # in the gold's order
    figures: dict[str, Figures]  # by part; with too little gold to split, only "all"


def score(version: Version, gold: Gold) -> Scored:
    question = version.scheme.question
    measure, verdicts = measure_for(question), _verdicts(version)
    rows, pairs = [], {}
    for item, reserved, length in with_gold(gold.table)[["item", "reserved", "length"]].tolist():
        if item not in verdicts:
            continue
        status, stored, confidence = verdicts[item]
        agrees, code = False, (0.0, 0.0, 0.0)
        if status == OK:
            pairs[item] = pair = gold.values[item], question.read(stored)
            agrees, code = question.agrees(*pair), measure.code(*pair)
        confidence = np.nan if confidence is None else confidence
        rows.append((item, reserved and gold.split, status, agrees, confidence, *code, length))
    table = np.array(rows, OUTCOME)
    sizes = {part: gold.counts["gold" if part == "all" else part] for part in PARTS}
    parts = PARTS if gold.split else ["all"]
    return Scored(
        table, {part: _figures(measure, in_part(table, part), pairs, sizes[part]) for part in parts}
    )


def _verdicts(version: Version) -> dict[int, tuple[int, Any, float | None]]:
    answered = version.scheme.answers.evidence().values("item")
    rows = version.predictions.filter(item__in=answered).values_list("item", "status", "stored", "confidence")
    return {row[0]: row[1:] for row in rows}


def in_part(table: Table, part: str) -> Table:
    return table if part == "all" else table[table["held_out"] == (part == "held_out")]


def answered(table: Table) -> Table:
    """A failure is no label, so it neither agrees nor disagrees."""
    return table[table["status"] == OK]


def _figures(measure: Measure, asked: Table, pairs: dict[int, Pair], gold: int) -> Figures:
    rows = answered(asked)
    found, agreeing = measure.score(rows), int(rows["agrees"].sum())
    counts = {
        "n": len(rows),
        "agreeing": agreeing,
        "asked": len(asked),
        "failed": int((asked["status"] == ERROR).sum()),
        "abstained": int((asked["status"] == ABSTAIN).sum()),
        "not_run": gold - len(asked),
    }
    return {
        **counts,
        "summary": _summary(counts),
        "score": found.as_dict(),
        "interpretation": landis_koch(found.value) if measure.is_kappa else None,
        "agreement": wilson(agreeing, len(rows)).as_dict(),
        "calibration": reliability(rows["confidence"], rows["agrees"]).as_dict(),
        "by_length": _by_length(rows),
        **measure.details(rows, [pairs[item] for item in rows["item"].tolist()]),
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
    """A rubric that was revised after seeing gold can be measured only on gold that nobody saw."""
    return "held_out" if revised and figures.get("held_out", {}).get("n", 0) >= ENOUGH_HELD_OUT else "all"
