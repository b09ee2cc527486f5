"""Pairwise F1 on spans, with intervals that take the documents to be a random sample."""

from array import array
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from labelstats.agreement.breakdown import Dispute
from labelstats.agreement.documents import Document
from labelstats.agreement.intervals import clustered_share, jackknife_variance, share_from_variance
from labelstats.agreement.ratings import NO_OVERLAP, Floats, Ints, groups
from labelstats.estimate import Estimate
from labelstats.span_matching import EXACT, MatchRule, match_among, overlapping_pairs

NO_SPANS = "Nobody has marked a span in an item that two people labelled."


def rules_for(overlap: MatchRule) -> dict[str, MatchRule]:
    """The four rules of a report, by name."""
    return {
        "exact": EXACT,
        "overlap": overlap,
        "exact_untyped": replace(EXACT, typed=False),
        "overlap_untyped": replace(overlap, typed=False),
    }


@dataclass(frozen=True)
class SpanPair:
    a: Any
    b: Any
    documents: int
    spans_a: int
    spans_b: int
    matches: dict[str, int]
    f1: dict[str, Estimate]


@dataclass(frozen=True)
class Comparisons:
    """One row for each document and two people who labelled it. `matches` has a column for each rule."""

    document: Ints
    a: Ints
    b: Ints
    spans_a: Ints
    spans_b: Ints
    matches: dict[str, Ints]
    level: float

    def where(self, rows: Ints) -> "Comparisons":
        columns = (column[rows] for column in (self.document, self.a, self.b, self.spans_a, self.spans_b))
        document, a, b, spans_a, spans_b = columns
        matches = {name: column[rows] for name, column in self.matches.items()}
        return Comparisons(document, a, b, spans_a, spans_b, matches, self.level)

    @property
    def pair(self) -> Ints:
        return self.a.astype(np.int64) << 32 | self.b

    def pooled(self, rule: str) -> Estimate:
        """F1 of the counts summed over all rows."""
        hits, spans = self._by_document(2 * self.matches[rule], self.spans_a + self.spans_b)
        if not spans.any():
            return self._undefined("pooled F1")
        # A matched pair of spans is one trial, not two.
        return clustered_share(hits / 2, spans / 2, level=self.level, method="pooled F1")

    def mean_over_pairs(self, rule: str) -> Estimate:
        """The mean F1 of the pairs who marked anything, with a jackknife over documents."""
        method, spans = "mean F1 over pairs", self.spans_a + self.spans_b
        marked = spans > 0
        if not marked.any():
            return self._undefined(method)
        pair, document = (
            np.unique(key[marked], return_inverse=True)[1] for key in (self.pair, self.document)
        )
        hits, spans = 2 * self.matches[rule][marked], spans[marked]
        pair_hits, pair_spans = np.bincount(pair, hits), np.bincount(pair, spans)
        scores, rest = pair_hits / pair_spans, pair_spans[pair] - spans
        without = (pair_hits[pair] - hits) / np.maximum(rest, 1)
        pairs_left = len(scores) - np.bincount(document, rest == 0)
        left_out = (scores.sum() + np.bincount(document, without - scores[pair])) / np.maximum(pairs_left, 1)
        return share_from_variance(
            scores.mean(),
            jackknife_variance(left_out),
            clusters=len(left_out),
            trials=spans.sum() / 2,
            level=self.level,
            method=method,
        )

    def by_pair(self, people: list[Any]) -> list[SpanPair]:
        parts = (self.where(rows) for _, rows in groups(self.pair))
        return [
            SpanPair(
                people[part.a[0]],
                people[part.b[0]],
                len(part.document),
                int(part.spans_a.sum()),
                int(part.spans_b.sum()),
                {rule: int(column.sum()) for rule, column in part.matches.items()},
                {rule: part.pooled(rule) for rule in part.matches},
            )
            for part in parts
        ]

    def by_person(self) -> dict[int, "Comparisons"]:
        return {who: self.where(rows % len(self.a)) for who, rows in groups(np.concatenate([self.a, self.b]))}

    def most_disputed(self, ids: list[Any], answers: list[int], limit: int) -> list[Dispute]:
        """The documents with the lowest exact F1, and among those the ones with the most spans."""
        hits = np.bincount(self.document, 2 * self.matches["exact"], len(ids))
        spans = np.bincount(self.document, self.spans_a + self.spans_b, len(ids))
        unmatched = (spans - hits) / np.maximum(spans, 1)
        worst = np.lexsort((-spans, -unmatched))[:limit]
        return [Dispute(ids[i], answers[i], float(unmatched[i])) for i in worst if unmatched[i] > 0]

    def _by_document(self, *amounts: Ints) -> list[Floats]:
        document = np.unique(self.document, return_inverse=True)[1]
        return [np.bincount(document, amount).astype(float) for amount in amounts]

    def _undefined(self, method: str) -> Estimate:
        n = len(np.unique(self.document))
        return Estimate.undefined(NO_SPANS if n else NO_OVERLAP, n=n, level=self.level, method=method)


class SpanComparer:
    """Matches each document's spans as it arrives, and keeps only the counts."""

    def __init__(self, rules: dict[str, MatchRule]) -> None:
        self.rules = rules
        self.people: dict[Any, int] = {}
        self._rows = array("i")
        self._label_rows: dict[Any, array[int]] = {}

    def add(self, number: int, document: Document) -> None:
        seats = sorted(
            (self.people.setdefault(who, len(self.people)), spans) for who, spans in document.spans.items()
        )
        for (a, mine), (b, theirs) in combinations(seats, 2):
            candidates = overlapping_pairs(mine, theirs)
            found = {name: match_among(mine, theirs, candidates, rule) for name, rule in self.rules.items()}
            self._rows.extend([number, a, b, len(mine), len(theirs), *map(len, found.values())])
            marked = Counter(span[2] for span in mine), Counter(span[2] for span in theirs)
            matched = [Counter(mine[i][2] for i, _ in found[name]) for name in ("exact", "overlap")]
            for label in marked[0] | marked[1]:
                row = [number, a, b, *(counts[label] for counts in (*marked, *matched))]
                self._label_rows.setdefault(label, array("i")).extend(row)

    def overall(self, level: float) -> Comparisons:
        return _comparisons(self._rows, list(self.rules), level)

    def by_label(self, level: float) -> dict[Any, Comparisons]:
        return {
            label: _comparisons(rows, ["exact", "overlap"], level) for label, rows in self._label_rows.items()
        }


def _comparisons(rows: "array[int]", rules: list[str], level: float) -> Comparisons:
    document, a, b, spans_a, spans_b, *matches = (
        np.frombuffer(rows, dtype=np.intc).reshape(-1, 5 + len(rules)).T
    )
    return Comparisons(document, a, b, spans_a, spans_b, dict(zip(rules, matches, strict=True)), level)
