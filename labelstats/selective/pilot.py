"""Which dev labels to ask for before the first look is planned."""

from dataclasses import dataclass

import numpy as np

from labelstats.selective.study import Contract, Study, draw

_PINNED_LABELS = 200
"""What Potato aims at when only `dev_fraction` is given."""
_LEAST_PILOT = 20
_SPARE_FROM = 1000
"""In a smaller corpus, a better order is not worth the longer wait for a certificate."""
_MOST_SPARE = 500


@dataclass(frozen=True, eq=False)
class Draw:
    """Get blind dev labels for these items, a simple random sample of `population`. It costs no look."""

    items: np.ndarray
    population: np.ndarray
    description: str

    @property
    def frame(self) -> int:
        return len(self.population)

    @property
    def probability(self) -> float:
        return len(self.items) / self.frame


@dataclass(frozen=True)
class Pinned:
    dev: int
    test: int


def _corpus(study: Study) -> int:
    """This and `_whole_budget` stay the same as dev labels arrive."""
    return int((study.dev | study.eligible).sum())


def _whole_budget(study: Study) -> int:
    return (
        _corpus(study) if study.budget is None else min(_corpus(study), study.budget + int(study.dev.sum()))
    )


def pinned_sizes(study: Study, contract: Contract) -> Pinned | None:
    if contract.calibration_rate is not None:
        labels = min(round(contract.calibration_rate * _corpus(study)), _whole_budget(study))
    elif contract.dev_fraction is not None:
        labels = min(_PINNED_LABELS, _corpus(study) // 2, int(0.8 * _whole_budget(study)))
    else:
        return None
    dev = int(labels * (contract.dev_fraction or 0.5))
    return Pinned(dev, max(1, labels - dev))


def pilot_to_go(study: Study, contract: Contract) -> int:
    """How many dev labels the pilot still lacks. It is negative where there are more."""
    usual = min(max(_LEAST_PILOT, 0.3 * _corpus(study) ** (2 / 3)), _whole_budget(study) / 4)
    pinned = pinned_sizes(study, contract)
    return (pinned.dev if pinned else int(usual)) - int(study.dev.sum())


def pilot_draw(study: Study, contract: Contract) -> Draw | None:
    population, description = study.unlabelled, "all unlabelled items"
    if study.tiers == 1:
        population, description = population & study.answered(0), f"{description} that the model answered"
    size = min(pilot_to_go(study, contract), int(population.sum()))
    return _draw(study, np.flatnonzero(population), size, description) if size > 0 else None


def spare_draw(study: Study, contract: Contract, rejected: np.ndarray) -> Draw | None:
    """Dev labels on the safest of the items that will probably go to people, so that they cost nothing extra.

    They show which classes the model gets wrong, which a small pilot cannot.
    """
    corpus = _corpus(study)
    if study.looks or corpus < _SPARE_FROM or _whole_budget(study) < corpus or pinned_sizes(study, contract):
        return None
    wanted = min(_MOST_SPARE, int(1.2 * corpus ** (2 / 3)))
    population = rejected[: corpus // 3]
    size = min(wanted + pilot_to_go(study, contract), len(population))
    return (
        _draw(study, population, size, "items that will probably go to people") if 2 * size > wanted else None
    )


def _draw(study: Study, population: np.ndarray, size: int, description: str) -> Draw:
    seed = study.secret("pilot", int(study.dev.sum()))
    return Draw(population[draw(len(population), size, seed)], population, description)
