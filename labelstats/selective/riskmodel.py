"""A Bayesian logistic model of where one tier is wrong. It guides plans; no guarantee rests on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MOST_CLASSES = 24
"""Only the classes with the most dev labels get terms of their own."""
_LEAST_SLOPE = 0.05
_KNOTS = np.array([-3.0, -1.5, 0.0, 1.5])
# Terms: intercept, doubt, agreement with the tier before, then a bend at each knot.
_PRIOR_MEAN = np.array([-1.8, 0.8, -0.5, *[0.0] * len(_KNOTS)])
_PRIOR_SD = np.array([1.5, 0.5, 0.5, *[0.3] * len(_KNOTS)])
# Classes may differ hardly, somewhat or greatly: (sd of offsets, sd of slopes, prior weight).
_CLASS_SPREADS = ((0.15, 0.05, 0.45), (0.6, 0.2, 0.45), (2.0, 0.4, 0.1))


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)


@dataclass(frozen=True, eq=False)
class Signals:
    """What is known of each item without a person."""

    doubt: np.ndarray
    """The logit of the item's rank, from the most confident to the least. Ties share their mean rank."""
    classes: np.ndarray
    agreement: np.ndarray
    """1 where the tier before gave the same class, -1 where it gave another, 0 where there is no telling."""

    def __getitem__(self, rows: np.ndarray) -> "Signals":
        return Signals(self.doubt[rows], self.classes[rows], self.agreement[rows])


def doubt(confidence: np.ndarray) -> np.ndarray:
    _, value, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    rank = np.clip((np.cumsum(counts) - counts / 2) / len(confidence), 1e-7, 1 - 1e-7)
    return np.log(rank / (1 - rank))[value]


@dataclass(frozen=True, eq=False)
class _Fit:
    mean: np.ndarray
    precision: np.ndarray
    log_evidence: float


@dataclass(frozen=True, eq=False)
class RiskModel:
    """Laplace approximations under each spread of the classes, weighted by their evidence."""

    known: np.ndarray
    fits: tuple[_Fit, ...]

    @classmethod
    def fit(cls, signals: Signals, wrong: np.ndarray) -> "RiskModel":
        classes, counts = np.unique(signals.classes, return_counts=True)
        known = np.sort(classes[np.argsort(-counts, kind="stable")[:MOST_CLASSES]])
        terms = _terms(signals, known)
        mean = np.append(_PRIOR_MEAN, np.zeros(2 * len(known)))
        fits = [
            _laplace(terms, wrong, mean, np.append(_PRIOR_SD, np.repeat([offsets, slopes], len(known))))
            for offsets, slopes, _ in _CLASS_SPREADS
        ]
        return cls(known, tuple(fits))

    @cached_property
    def _weights(self) -> np.ndarray:
        evidence = np.array([fit.log_evidence for fit in self.fits])
        weights = np.exp(evidence - evidence.max()) * [spread[2] for spread in _CLASS_SPREADS]
        return weights / weights.sum()

    def logit(self, signals: Signals) -> np.ndarray:
        """The score to rank by. It omits the bends, so that within a class more confidence is always safer."""
        mean = self._weights @ [fit.mean for fit in self.fits]
        offsets, slopes = np.pad(mean[len(_PRIOR_MEAN) :].reshape(2, -1), ((0, 0), (0, 1)))
        place = np.searchsorted(self.known, signals.classes)
        place[np.append(self.known, -2)[place] != signals.classes] = len(self.known)
        slope = np.maximum(mean[1] + slopes, _LEAST_SLOPE)[place]
        return mean[0] + offsets[place] + slope * signals.doubt + mean[2] * signals.agreement

    def draws(self, signals: Signals, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each item's chance of being wrong (columns) under `count` draws from the posterior (rows)."""
        noise = rng.standard_normal((len(self.fits[0].mean), count))
        spread = np.searchsorted(np.cumsum(self._weights)[:-1], rng.random(count))
        for index, fit in enumerate(self.fits):
            root, these = np.linalg.cholesky(fit.precision).T, spread == index
            noise[:, these] = fit.mean[:, None] + np.linalg.solve(root, noise[:, these])
        return sigmoid(_terms(signals, self.known) @ noise).T


def _terms(signals: Signals, known: np.ndarray) -> np.ndarray:
    member = signals.classes[:, None] == known
    doubts = signals.doubt[:, None]
    bends = np.exp(-((doubts - _KNOTS) ** 2) / 2)
    return np.hstack(
        [np.ones_like(doubts), doubts, signals.agreement[:, None], bends, member, member * doubts]
    )


def _laplace(terms: np.ndarray, wrong: np.ndarray, prior: np.ndarray, sd: np.ndarray) -> _Fit:
    def log_posterior(mean: np.ndarray) -> float:
        logit = terms @ mean
        return float(wrong @ logit - np.logaddexp(0, logit).sum() - (((mean - prior) / sd) ** 2).sum() / 2)

    mean, height = prior, log_posterior(prior)
    for _ in range(50):
        risk = sigmoid(terms @ mean)
        precision = (terms.T * (risk * (1 - risk))) @ terms + np.diag(sd**-2)
        step = np.linalg.solve(precision, terms.T @ (wrong - risk) - (mean - prior) / sd**2)
        if np.abs(step).max() < 1e-3:
            break
        while (reached := log_posterior(mean + step)) < height:  # Newton's step can overshoot
            step /= 2
        mean, height = mean + step, reached
    return _Fit(mean, precision, height - np.log(sd).sum() - np.linalg.slogdet(precision)[1] / 2)
