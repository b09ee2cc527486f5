"""A version's report on position and length. It serves judges, other models and stored predictions alike."""

from collections.abc import Iterator
from datetime import datetime
from random import Random
from typing import Any

import numpy as np
from django.db.models import Q
from typing_extensions import TypedDict

from annotation import gate
from annotation.agreement.reading import by_item
from annotation.agreement.reports import scheme_facts
from annotation.models import EVIDENCE
from judging import predictions
from judging.alignment import judges
from judging.alignment.pair_concerns import concerns_of
from judging.models import Version
from labelstats.pair_bias import PairBias, pair_bias
from projects import raw_sql
from projects.access import Actor
from projects.options import Layout
from projects.reports import SUMMARY, Parts, StoredReport
from projects.schemes import Fields
from projects.schemes.pairwise import share_of_a
from projects.schemes.per_step import PerStep

ALONE = "alone"  # the part that rests on no person's answer
SEALED = "sealed"


class PairReply(TypedDict):
    """`figures` is null until the version has answered ten pairs, and while a worker counts them for the first time."""

    current: bool
    computed_at: datetime | None
    sealed: int  # answered pairs that are left out while a contract's sample is open
    figures: PairBias | None
    concerns: list[str]


class PairReport(StoredReport[Version]):
    kind = "pair_bias"
    instant_size = 1000

    def facts(self) -> tuple[Any, int]:
        version = self.subject
        facts, answers = scheme_facts(version.scheme)
        return [facts, predictions.change_count(version)], max(answers, version.covered)

    def build(self) -> Parts:
        answered = self.subject.predictions.filter(Q(status=predictions.OK) | Q(orders__isnull=False))
        ids = set(answered.filter(item__withdrawal=None).values_list("item", flat=True))
        sealed = ids & gate.sealed(self.project)
        rows = np.fromiter(self._rows(sorted(ids - sealed)), (float, 4))
        as_given, swapped, people, longer = rows.reshape(-1, 4).T
        return {
            SUMMARY: pair_bias(as_given, swapped, people, longer).as_dict(),
            ALONE: pair_bias(as_given, swapped, np.full(len(people), np.nan), longer).as_dict(),
            SEALED: {"items": len(sealed)},
        }

    def _rows(self, ids: list[int]) -> Iterator[tuple[float, ...]]:
        """The arguments of `pair_bias`, an item at a time."""
        version, question = self.subject, self.subject.scheme.question
        pair, layout = question.pair or question.step_pair, Layout.of(self.project)
        people = {
            each.item: [answer.stored for answer in each.answers]
            for each in by_item(version.scheme, EVIDENCE, "stored")
        }
        for some in raw_sql.batched(ids):
            rows = version.predictions.filter(item__in=some).values_list("item", "stored", "orders")
            said = {item: orders or [stored, None] for item, stored, orders in rows}
            fields: Fields
            for item, fields in raw_sql.fields_of(said):
                given = [each and question.read(each) for each in (*said[item], *people.get(item, ()))]
                if isinstance(question, PerStep):  # an item's steps are alike, so one stands for it
                    if not (steps := question.steps_in(layout.visible(dict(fields)))):
                        continue
                    number, fields = Random(item).choice([*steps.items()])
                    given = [each and question.by_step(each, {}).get(number) for each in given]
                answers = [*given[:2], pair.consensus([each for each in given[2:] if each])]
                yield *(share_of_a(each) if each else np.nan for each in answers), pair.longer(fields)


def report(actor: Actor, version: Version, *, read_held_out: bool = False) -> dict[str, Any] | None:
    """A `PairReply`, or None if the version's scheme is not pairwise.

    A judge's agreement with people covers its held-out part, so only a caller that counts the read gets it.
    """
    if not (version.scheme.question.pair or version.scheme.question.step_pair):
        return None
    stored = PairReport(version).latest()
    figures = stored.part()
    status = stored.status() | {"sealed": stored.part(SEALED)["items"] if figures else 0}
    if not figures or figures["pairs"] < gate.FEW:
        return {**status, "figures": None, "concerns": []}
    withheld = not gate.open_totals(actor, version.scheme, stored)
    if withheld:
        figures = stored.part(ALONE)
    elif not read_held_out and judges.owning(version):
        figures |= {key: stored.part(ALONE)[key] for key in ("right", "counts")}
    return {
        **status,
        "figures": figures,
        "concerns": [*concerns_of(figures), *[gate.TOO_FEW] * withheld],
    }
