"""Works out a round's figures. It loads numpy, so it is imported late."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from annotation import gate, round_tasks
from annotation.agreement.statistics import ratings_of
from annotation.models import Visibility
from annotation.review import disputes
from annotation.round_models import Round
from annotation.rounds import reading
from labelstats.agreement.change import Measured, alpha_of, change, mean_of
from labelstats.agreement.ratings import UnusableAnswers
from labelstats.estimate import Estimate
from projects.models import Scheme
from projects.options import Layout
from projects.raw_sql import fields_of
from projects.reports import SUMMARY, Parts

MEASURES = ("alpha", "raw_agreement")


def build(round_: Round) -> Parts:
    project = round_.project
    schemes = round_tasks.asked(round_, project.schemes.all())
    sealed, answers = gate.sealed(project), reading.answers_of(round_)
    unfinished = set(round_tasks.waiting(round_, schemes).values_list("item", flat=True))
    parts: Parts = {}
    figures, apart, few = {}, dict[int, float](), set[int]()
    for scheme in disputes.watched(schemes):
        given = {item: rows for (item, of), rows in answers.items() if of == scheme.pk and item not in sealed}
        shared = {item: rows for item, rows in given.items() if len(rows) > 1}
        measured = _measure(scheme, shared)
        figures[str(scheme.pk)] = {
            **{name: each and each.estimate.as_dict() for name, each in measured.items()},
            "answers": sum(map(len, given.values())),
            "people": len({row.member for rows in given.values() for row in rows}),
            "not_blind": sum(row.visibility != Visibility.BLIND for rows in given.values() for row in rows),
        }
        parts[f"influence.{scheme.pk}"] = {name: each.influence for name, each in measured.items() if each}
        few |= shared.keys() if len(shared) < gate.FEW else set()
        for item in shared.keys() - unfinished:
            pairs = _pairs(scheme, shared[item])
            if differing := sum(not scheme.question.agrees(a, b) for a, b in pairs):
                apart[item] = apart.get(item, 0) + differing / len(pairs)
    disputed = sorted(apart, key=lambda item: (-apart[item], item))
    return parts | {SUMMARY: {"schemes": figures, "few": sorted(few)}, "disputed": disputed}


def _pairs(scheme: Scheme, rows: Sequence[Any]) -> list[tuple[Any, Any]]:
    return list(combinations((scheme.question.read(row.stored) for row in rows), 2))


def _measure(scheme: Scheme, shared: dict[int, list[Any]]) -> dict[str, Measured | None]:
    question, layout = scheme.question, Layout.of(scheme.project)
    alike = {
        item: fmean(question.likeness(*pair) for pair in _pairs(scheme, rows))
        for item, rows in shared.items()
    }
    raw = mean_of(alike, method="mean F1 of an item" if question.marks_text else "raw agreement")
    if question.marks_text or not question.level:
        return {"alpha": None, "raw_agreement": raw}
    fields = fields_of(shared) if question.reads_item else ((item, {}) for item in shared)
    try:
        ratings = ratings_of(question, ((item, layout.visible(own), shared[item]) for item, own in fields))
        return {"alpha": alpha_of(ratings, question.unit_level), "raw_agreement": raw}
    except UnusableAnswers:
        return {"alpha": None, "raw_agreement": raw}


def changes(figures: Sequence[dict[str, Any]], influences: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The change in each measure, from two rounds' stored figures and influences."""
    found: dict[str, Any] = dict.fromkeys(MEASURES)
    for name in MEASURES:
        if all(each[name] for each in figures):
            pair = zip(figures, influences, strict=True)
            found[name] = change(
                *(Measured(Estimate(**own[name]), moved.get(name, {})) for own, moved in pair)
            ).as_dict()
    return found
