"""A judge's labels against people's, class by class."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelstats.agreement.kappa import encode
from labelstats.estimate import Estimate
from labelstats.proportions import wilson


@dataclass(frozen=True)
class ClassScore:
    label: Any
    precision: Estimate
    recall: Estimate


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` items have the true label `labels[i]` and the predicted label `labels[j]`."""

    labels: list[Any]
    counts: list[list[int]]
    agreement: Estimate
    classes: list[ClassScore]


def confusion(
    truth: Sequence[Hashable],
    predicted: Sequence[Hashable],
    *,
    labels: Sequence[Hashable] | None = None,
    level: float = 0.95,
) -> Confusion:
    """The confusion matrix, with Wilson intervals that take the items to be a simple random sample."""
    labels, (rows, columns) = encode([truth, predicted], labels)
    size = len(labels)
    counts = np.bincount(rows * size + columns, minlength=size * size).reshape(size, size)
    classes = [
        ClassScore(label, wilson(right, said, level), wilson(right, present, level))
        for label, right, said, present in zip(
            labels, counts.diagonal(), counts.sum(0), counts.sum(1), strict=True
        )
    ]
    return Confusion(labels, counts.tolist(), wilson(counts.trace(), len(rows), level), classes)
