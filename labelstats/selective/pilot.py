"""How many dev labels to ask for before a look is planned."""

from dataclasses import dataclass

from labelstats.selective.study import Contract, Study

_PINNED_LABELS = 200
"""What Potato aims at when only `dev_fraction` is given."""
PILOT = 0.3
LEAST = 20


@dataclass(frozen=True)
class Pinned:
    dev: int
    test: int


def _whole_budget(study: Study) -> int:
    return study.size if study.budget is None else study.budget + int(study.dev.sum())


def pinned_sizes(study: Study, contract: Contract) -> Pinned | None:
    if contract.calibration_rate is not None:
        labels = min(round(contract.calibration_rate * study.size), _whole_budget(study))
    elif contract.dev_fraction is not None:
        labels = min(_PINNED_LABELS, study.size // 2, int(0.8 * _whole_budget(study)))
    else:
        return None
    dev = int(labels * (contract.dev_fraction or 0.5))
    return Pinned(dev, max(1, labels - dev))


def pilot_size(study: Study, contract: Contract) -> int:
    if pinned := pinned_sizes(study, contract):
        return pinned.dev
    return int(min(max(LEAST, PILOT * study.size ** (2 / 3)), _whole_budget(study) / 4))
