"""Which model, or cascade of two, labels a corpus for the least money: a forecast from dev labels and a small sample.

It runs the planner of `labelstats.selective` on a corpus made up by resampling the sample. It certifies nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from labelstats.selective import Call, Clues, ErrorContract, StudyData
from labelstats.selective.correction import correct
from labelstats.selective.planner import design_look, groups_of
from labelstats.selective.ranking import rank

MOST_ITEMS = 20_000  # a larger corpus is forecast at this size, and scaled up
LEAST_SAVING = 0.05  # by which a cascade must beat one model to come first
MOST_IN_CASCADES = 4  # only the models with the fewest errors, and the cheapest, are tried in pairs


@dataclass(frozen=True)
class Choice:
    """The forecast for one look. A look that fails counts as accepting nothing, and people label all the rest."""

    tiers: tuple[int, ...]  # rows of the study, the cheaper first
    accepted: int
    chance: float
    human_labels: int
    model_usd: float | None  # None where a price is unknown
    total_usd: float | None
    corrected: bool = False


def compare(
    sample: StudyData,
    contract: ErrorContract,
    items: int,
    usd_an_item: Sequence[float | None],
    usd_a_label: float,
) -> list[Choice]:
    """The choices for `items` unlabelled items, the least total cost first, and those with no price last.

    `sample` has a row for each model. Its items are the dev items and a simple random sample of the unlabelled
    ones, and every model has been asked about all of them. Labelling by people alone is the choice with no tiers.
    If it has clues, each model is taken with its corrector where that wins.
    """
    size, sample = min(items, MOST_ITEMS), _each_corrected(sample)
    drawn = np.flatnonzero(sample.unlabelled)
    columns = np.concatenate([np.flatnonzero(sample.dev), drawn[np.arange(size) % len(drawn)]])
    choices = [Choice((), 0, 1.0, items, 0.0, items * usd_a_label)]
    for tiers in [*((tier,) for tier in range(sample.tiers)), *_cascades(sample, usd_an_item)]:
        accepted, chance, asked = _forecast(_part(sample, tiers, columns), contract)
        labels = items - round(accepted * items / size)
        if len(tiers) > 1:  # a small pilot cannot show that two models certify more than the better one
            labels = max(labels, min(choices[1 + tier].human_labels for tier in tiers))
        prices = [usd_an_item[tier] for tier in tiers]
        known = [
            price * calls * items / size
            for price, calls in zip(prices, asked, strict=True)
            if price is not None
        ]
        usd = sum(known) if len(known) == len(tiers) else None
        total = None if usd is None else usd + labels * usd_a_label
        corrected = any(tier in sample.corrected for tier in tiers)
        choices.append(Choice(tiers, items - labels, chance, labels, usd, total, corrected))
    return sorted(choices, key=_merit)


def _each_corrected(sample: StudyData) -> StudyData:
    """The sample with each model's row corrected as if it were the only one."""
    if sample.clues is None:
        return sample
    rows = []
    for tier in range(sample.tiers):
        alone = _part(sample, (tier,), np.arange(sample.size))
        clues = Clues(sample.clues.agrees, alone.classes[0], alone.confidence[0])
        rows.append(
            correct(replace(alone, called=sample.called[[tier]], clues=clues, truth=sample.truth)).study
        )
    return replace(
        sample,
        classes=np.vstack([row.classes for row in rows]),
        confidence=np.vstack([row.confidence for row in rows]),
        wrong=np.vstack([row.wrong for row in rows]),
        corrected=tuple(tier for tier, row in enumerate(rows) if row.corrected),
    )


def _merit(choice: Choice) -> tuple[bool, float, int]:
    handicap = 1 + LEAST_SAVING * (len(choice.tiers) > 1)
    return choice.total_usd is None, (choice.total_usd or 0) * handicap, choice.human_labels


def _cascades(sample: StudyData, prices: Sequence[float | None]) -> list[tuple[int, ...]]:
    """Pairs whose second model costs more and errs less. A cascade saves by sparing that one."""
    errors = sample.wrong[:, sample.dev].sum(axis=1)
    priced = {tier: price for tier, price in enumerate(prices) if price is not None}
    tried = {
        *sorted(priced, key=errors.__getitem__)[:MOST_IN_CASCADES],
        *sorted(priced, key=priced.__getitem__)[:1],
    }
    pairs = combinations(sorted(tried, key=priced.__getitem__), 2)
    return [
        (first, then)
        for first, then in pairs
        if priced[first] < priced[then] and errors[then] < errors[first]
    ]


def _part(sample: StudyData, tiers: tuple[int, ...], columns: np.ndarray) -> StudyData:
    cells, dev = np.ix_(np.array(tiers), columns), sample.dev[columns]
    return StudyData(
        classes=sample.classes[cells],
        confidence=sample.confidence[cells],
        called=np.tile(dev, (len(tiers), 1)),
        wrong=sample.wrong[cells],
        dev=dev,
        eligible=~dev,
        seed=sample.seed,
        looks=sample.looks,
        corrected=tuple(place for place, tier in enumerate(tiers) if tier in sample.corrected),
    )


def _forecast(study: StudyData, contract: ErrorContract) -> tuple[float, float, list[int]]:
    """The labels expected from one look, its chance of passing, and the items that each tier is asked about."""
    asked = [0] * study.tiers
    while isinstance(ranking := rank(study, contract), Call):
        study.called[ranking.tier, ranking.items] = True
        asked[ranking.tier] += len(ranking.items)
    designs = [design for _, design in design_look(study, contract, groups_of(study, contract, ranking))]
    return sum(each.expected for each in designs), max((each.chance for each in designs), default=0.0), asked
