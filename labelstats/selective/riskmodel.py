"""A Bayesian logistic model of where one tier is wrong. It guides plans; no guarantee rests on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MOST_CLASSES = 24
"""Only the classes with the most dev labels get terms of their own."""
_OTHER = -2
_EDGE = 0.05
"""Ranks stop this far short of 0 and 1: people slip too, so errors level off among the surest items."""
_GRID = np.linspace(-3, 3, 25)
_LEAST_RISE = 0.01  # from one point of the grid to the next
_KNOTS = np.array([-2.5, -1.0, 0.5, 2.0])
# The intercept, the slope on doubt, and agreement with the tier before.
_PRIOR_MEAN = np.array([-1.8, 0.9, -0.5])
_PRIOR_SD = np.array([1.5, 0.6, 0.5])


class _Spread(NamedTuple):
    """How far the truth may depart from one straight line for all classes, as prior deviations."""

    bends: float
    class_offsets: float
    class_slopes: float
    weight: float


_SPREADS = (
    _Spread(0.2, 0.15, 0.05, weight=0.3),
    _Spread(0.2, 0.6, 0.2, weight=0.3),
    _Spread(0.8, 0.15, 0.05, weight=0.15),
    _Spread(0.8, 0.6, 0.2, weight=0.15),
    _Spread(0.4, 2.0, 0.4, weight=0.1),
)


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
    rank = _EDGE + (1 - 2 * _EDGE) * (np.cumsum(counts) - counts / 2) / len(confidence)
    return np.log(rank / (1 - rank))[value]


@dataclass(frozen=True, eq=False)
class _Fit:
    mean: np.ndarray
    precision: np.ndarray
    log_evidence: float


@dataclass(frozen=True, eq=False)
class RiskModel:
    """Laplace approximations under each prior spread, weighted by their evidence."""

    known: np.ndarray
    fits: tuple[_Fit, ...]

    @classmethod
    def fit(cls, signals: Signals, wrong: np.ndarray) -> "RiskModel":
        classes, counts = np.unique(signals.classes, return_counts=True)
        known = np.sort(classes[np.argsort(-counts, kind="stable")[:MOST_CLASSES]])
        terms, counts = _terms(signals, known), np.array([len(_KNOTS), len(known), len(known)])
        mean = np.append(_PRIOR_MEAN, np.zeros(counts.sum()))
        fits = [
            _laplace(terms, wrong, mean, np.append(_PRIOR_SD, np.repeat(each[:3], counts)))
            for each in _SPREADS
        ]
        return cls(known, tuple(fits))

    @cached_property
    def _weights(self) -> np.ndarray:
        evidence = np.array([fit.log_evidence for fit in self.fits])
        weights = np.exp(evidence - evidence.max()) * [spread.weight for spread in _SPREADS]
        return weights / weights.sum()

    def logit(self, signals: Signals) -> np.ndarray:
        """The score to rank by: the posterior mean, mended so that in a class surer is always safer."""
        mean = self._weights @ [fit.mean for fit in self.fits]
        logit = mean[2] * signals.agreement
        place = np.searchsorted(self.known, signals.classes)
        place[np.append(self.known, _OTHER)[place] != signals.classes] = len(self.known)
        for index, label in enumerate([*self.known, _OTHER]):
            curve = (
                _terms(Signals(_GRID, np.full(len(_GRID), label), np.zeros(len(_GRID))), self.known) @ mean
            )
            rising = np.cumsum(np.maximum(np.diff(curve, prepend=curve[0]), _LEAST_RISE))
            these = place == index
            logit[these] += np.interp(signals.doubt[these], _GRID, rising + (curve - rising).mean())
        return logit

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
    # The posterior is skewed: move from its mode towards its mean, or rare errors would be overstated.
    variance = np.einsum("ij,ji->i", terms, np.linalg.solve(precision, terms.T))
    mean = mean - np.linalg.solve(precision, terms.T @ (risk * (1 - risk) * (1 - 2 * risk) * variance / 2))
    return _Fit(mean, precision, height - np.log(sd).sum() - np.linalg.slogdet(precision)[1] / 2)
