"""Krippendorff's unitizing alpha (1995; Content Analysis, 2004), over characters.

The documents are laid end to end as one continuum. Documents may differ in who labelled them: as in
ordinary alpha, the disagreement in a document with m annotators is divided by m - 1.
One person's overlapping spans of one label are merged first, since units may not overlap.
"""

from array import array
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from labelstats.agreement.documents import Document
from labelstats.agreement.intervals import ONE_UNIT, jackknife_variance, t_value
from labelstats.agreement.ratings import NO_OVERLAP, Floats, Ints
from labelstats.agreement.span_f1 import NO_SPANS
from labelstats.estimate import Estimate
from labelstats.span_matching import Span, overlapping_pairs

_METHOD = "Krippendorff's unitizing alpha"
_JACKKNIFE_GROUPS = 30


class Unitizer:
    def __init__(self) -> None:
        self._lengths, self._annotators = array("i"), array("i")
        self._units: dict[Any, array[int]] = defaultdict(lambda: array("i"))
        self._observed: dict[Any, dict[int, float]] = defaultdict(dict)

    def add(self, document: Document) -> None:
        number, seats = len(self._lengths), len(document.spans)
        self._lengths.append(len(document.text))
        self._annotators.append(seats)
        by_label: dict[Any, list[list[Span]]] = defaultdict(lambda: [[] for _ in range(seats)])
        for seat, spans in enumerate(document.spans.values()):
            for start, end, label in sorted(spans, key=lambda span: span[0]):
                _merge_into(by_label[label][seat], (start, end, label))
        for label, tracks in by_label.items():
            apart = sum(_squared_differences(a, b) for a, b in combinations(tracks, 2))
            self._observed[label][number] = 2 * apart / (seats - 1)
            for seat, units in enumerate(tracks):
                self._units[label].extend(
                    part for start, end, _ in units for part in (seat, number, start, end)
                )

    def alphas(self, level: float) -> tuple[Estimate, dict[Any, Estimate]]:
        """The joint alpha and each label's, with a jackknife over groups of documents."""
        n = len(self._lengths)
        if not self._units:
            return Estimate.undefined(NO_SPANS if n else NO_OVERLAP, n=n, level=level, method=_METHOD), {}
        group = np.arange(n) % _JACKKNIFE_GROUPS
        samples = [group >= 0] + [group != left_out for left_out in range(min(n, _JACKKNIFE_GROUPS)) if n > 1]
        parts = {
            label: np.array([self._disagreement(label, kept) for kept in samples]) for label in self._units
        }
        joint = _alpha(np.sum(list(parts.values()), axis=0), n, level)
        return joint, {label: _alpha(part, n, level) for label, part in parts.items()}

    def _disagreement(self, label: Any, kept: Any) -> tuple[float, float]:
        """Observed and expected disagreement on the kept documents, both times the continuum's length."""
        lengths, annotators = np.asarray(self._lengths, dtype=np.int64) * kept, np.asarray(self._annotators)
        units = np.asarray(self._units[label]).reshape(-1, 4)
        units = units[kept[units[:, 1]]]
        if not len(units):
            return 0.0, 0.0
        total, observed = float(lengths @ annotators), self._observed[label]
        apart = np.fromiter(observed.values(), float) @ kept[np.fromiter(observed, int)]
        sizes = (units[:, 3] - units[:, 2]).astype(float)
        return apart / total, _expected(sizes, _gaps(units, lengths, annotators), total)


def _merge_into(units: list[Span], span: Span) -> None:
    if units and span[0] < units[-1][1]:
        units[-1] = (units[-1][0], max(span[1], units[-1][1]), span[2])
    else:
        units.append(span)


def _squared_differences(a: list[Span], b: list[Span]) -> int:
    """Overlapping units differ by their ends; a unit that overlaps none differs by its whole length."""
    pairs = overlapping_pairs(a, b)
    total = sum((a[i][0] - b[j][0]) ** 2 + (a[i][1] - b[j][1]) ** 2 for i, j in pairs)
    for side, units in enumerate((a, b)):
        met = {pair[side] for pair in pairs}
        total += sum((end - start) ** 2 for i, (start, end, _) in enumerate(units) if i not in met)
    return total


def _gaps(units: Ints, lengths: Ints, annotators: Ints) -> Floats:
    """The lengths of the unmarked stretches, on one track for each seat (first annotator, second, ...)."""
    gaps = []
    for seat in range(annotators.max()):
        present = lengths * (annotators > seat)
        mine = units[units[:, 0] == seat]
        edges = mine[:, 2:] + (present.cumsum() - present)[mine[:, 1], None]
        gaps.append(np.diff(edges.ravel(), prepend=0, append=present.sum())[::2])
    return np.sort(np.concatenate(gaps)).astype(float)


def _expected(sizes: Floats, gaps: Floats, total: float) -> float:
    first_fitting = np.searchsorted(gaps, sizes)
    room = np.append(gaps[::-1].cumsum()[::-1], 0)[first_fitting] - (len(gaps) - first_fitting) * (sizes - 1)
    overlaps = (len(sizes) - 1) / 3 * (2 * sizes**3 - 3 * sizes**2 + sizes)
    return float(2 * (overlaps + sizes**2 * room).sum() / (total * (total - 1) - sizes @ (sizes - 1)))


def _alpha(parts: Floats, n: int, level: float) -> Estimate:
    """From (observed, expected) for all documents, then for each jackknife sample."""
    observed, expected = parts.T
    if expected[0] == 0:
        return Estimate.undefined(
            "The spans leave no room for disagreement by chance.", n=n, level=level, method=_METHOD
        )
    value = float(1 - observed[0] / expected[0])
    if n < 2 or not expected.all():
        reason = ONE_UNIT if n < 2 else "Too few items hold such spans for an interval."
        return Estimate(value, None, None, level, n, _METHOD, reason)
    ratio, left_out = 1 - value, observed[1:] / expected[1:]
    reach = t_value(level, len(left_out) - 1) * jackknife_variance(left_out) ** 0.5
    # A few long spans carry most of the disagreement, so a sample more often flatters than not: the lower
    # bound takes the variance to grow with the disagreement, and allows for documents labelled at random.
    unseen = -np.log((1 - level) / 2) / n
    worst = max(ratio + reach * (1 + reach / max(2 * ratio, reach, 1e-12)), unseen if ratio < unseen else 0)
    return Estimate(
        value, float(min(value, max(-1.0, 1 - worst))), min(1.0, value + reach), level, n, _METHOD
    )
