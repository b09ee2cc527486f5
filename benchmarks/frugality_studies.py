"""Made-up studies: ones built to break the promise, and ordinary ones of many shapes."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from certification.replay import Labelled, ReplayOutcome, play, replay, score
from labelstats.selective import ErrorContract, Stop, Verdict
from labelstats.selective.risk_model import sigmoid

TARGET = ErrorContract(0.1)
PROMPTS = 6


def table_of(wrong: np.ndarray, confidence: np.ndarray, classes: np.ndarray | None = None) -> Labelled:
    machine = np.zeros(len(wrong), dtype=int) if classes is None else classes
    return Labelled([], ["model"], machine + wrong, machine[None], confidence[None])


def evenly_wrong(size: int, error: float) -> np.ndarray:
    """Errors spaced so that every prefix is wrong at least this often: the worst case for a test of prefixes."""
    return np.diff(np.ceil(np.arange(size + 1) * error)) > 0


def falling(size: int) -> np.ndarray:
    return np.linspace(0.99, 0.5, size)


def graded(size: int, seed: int, *, intercept: float = -2.0, slope: float = 1.0) -> Labelled:
    """A model that is wrong more often the less sure it is."""
    rank = (np.arange(size) + 0.5) / size
    risk = sigmoid(intercept + slope * np.log(rank / (1 - rank)))
    return table_of(np.random.default_rng(seed).random(size) < risk, falling(size))


def just_over(seed: int) -> ReplayOutcome:
    return replay(table_of(evenly_wrong(3000, 0.102), falling(3000)), TARGET, seed=seed)


def flat(seed: int) -> ReplayOutcome:
    return replay(table_of(evenly_wrong(3000, 0.102), np.ones(3000)), TARGET, seed=seed)


def tied(seed: int) -> ReplayOutcome:
    table = graded(3000, seed)
    return replay(replace(table, confidence=table.confidence.round(1)), TARGET, seed=seed)


def inverted(seed: int) -> ReplayOutcome:
    return replay(graded(3000, seed, intercept=-2.3, slope=-0.4), TARGET, seed=seed)


def hugging(seed: int) -> ReplayOutcome:
    """A clean start, and after it just enough errors to keep every longer prefix over the target."""
    wrong = np.concatenate([evenly_wrong(900, 0.02), evenly_wrong(150, 0.6), evenly_wrong(1950, 0.1)])
    return replay(table_of(wrong, falling(3000)), TARGET, seed=seed)


def whole_dataset(seed: int) -> ReplayOutcome:
    return replay(graded(3000, seed, intercept=-1), ErrorContract(0.1, scope="dataset"), seed=seed)


def one_bad_class(seed: int) -> ReplayOutcome:
    wrong = np.concatenate([evenly_wrong(1500, 0.02), evenly_wrong(1500, 0.102)])
    table = table_of(wrong, np.ones(3000), np.repeat([0, 1], 1500))
    return replay(table, ErrorContract(0.1, per_class=True), seed=seed)


def retries(seed: int) -> ReplayOutcome:
    """After each failure, a new prompt that is no better, but is tuned to be right on every dev label."""
    rng = np.random.default_rng(seed)
    table = table_of(rng.permutation(evenly_wrong(3000, 0.102)), rng.random(3000))
    study = table.study(seed)
    for attempt in range(PROMPTS):
        if attempt:
            wrong = np.zeros(3000, dtype=bool)
            wrong[study.eligible] = rng.permutation(evenly_wrong(int(study.eligible.sum()), 0.102))
            table = table_of(wrong, rng.random(3000))
            study = replace(study, confidence=table.confidence, wrong=np.zeros_like(study.wrong))
        end, study = next(
            pair for pair in play(study, TARGET, table.wrong) if isinstance(pair[0], Verdict | Stop)
        )
        if isinstance(end, Verdict) and end.passed:
            break
    return score(table, TARGET, end, study)


def skipping(seed: int) -> ReplayOutcome:
    """People skip the hard items: half of those that the model gets wrong, and a few that it gets right."""
    table = graded(3000, seed)
    skipped = np.random.default_rng([seed, 1]).random(3000) < np.where(table.wrong, 0.5, 0.01)
    end, study = deque(play(table.study(seed), TARGET, table.wrong | skipped), maxlen=1).pop()
    return score(table, TARGET, end, study)


def small(error: float, seed: int) -> ReplayOutcome:
    """The safest 300 of 500 items have this share of errors, and the rest are plainly bad.

    Just under the target, the pool keeps the promise, but a lucky sample leaves too many errors in the rest.
    """
    wrong = np.concatenate([evenly_wrong(300, error), evenly_wrong(200, 0.6)])
    return replay(table_of(wrong, falling(500)), TARGET, seed=seed)


HOSTILE: dict[str, Callable[[int], ReplayOutcome]] = {
    "every prefix just over the target": just_over,
    "constant confidence, just over the target": flat,
    "tied confidence": tied,
    "inverted confidence": inverted,
    "clean start, then just over the target": hugging,
    "scope dataset": whole_dataset,
    "per class, one class just over the target": one_bad_class,
    f"{PROMPTS} prompts tuned to the dev labels": retries,
    "people skip hard items": skipping,
    "in stages, just over the target": partial(small, 0.102),
    "in stages, just under the target": partial(small, 0.085),
}

ORDINARY: dict[str, tuple[Callable[[int], Labelled], float, int | None]] = {
    "300 items, 3% wrong": (lambda seed: graded(300, seed, intercept=-4.2, slope=0.8), 0.1, None),
    "1,000 items, 21% wrong": (lambda seed: graded(1000, seed), 0.1, None),
    "5,000 items, 7% wrong, confidence says nothing": (
        lambda seed: table_of(evenly_wrong(5000, 0.07), np.random.default_rng(seed).random(5000)),
        0.1,
        None,
    ),
    "10,000 items, 21% wrong": (lambda seed: graded(10_000, seed), 0.1, None),
    "10,000 items, 21% wrong, 400 labels": (lambda seed: graded(10_000, seed), 0.1, 400),
}
