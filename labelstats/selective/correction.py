"""The corrector: it learns people's labels from a model's answers, the earlier tiers' and the text.

It is a multinomial logistic regression whose prior is that the model is right as often as its confidence suggests.
It learns from dev labels alone, and each dev item is answered as if left out, so the planner can treat it as any
other labeller. No guarantee rests on it: its labels are frozen in the plan, and the sample tests those.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from labelstats.selective.clues import Clues
from labelstats.selective.risk_model import doubt
from labelstats.selective.study import StudyData
from labelstats.selective.text_model import MOST_TAUGHT

LEAST_TAUGHT = 15
_MOST_PAIRED = 6
"""With up to this many labels, each pair of a model's and a person's label has terms of its own."""
_KNOTS = np.array([-2.0, -0.7, 0.7, 2.0])
_SCALES = (1, 5)
"""The wider prior suits a model whose confidence parts the labels sharply. The evidence chooses."""
_TEXT_VARIANCE = 1.5
_ROWS = 5000
_CLEAR, _LARGE = 1.0, 0.15
"""The corrector wins by this many standard errors, or by any margin if it would save this share of the loss."""
_MENDS = 2.0
"""One that knows no more than the planner can gain only by changing labels. Those that it mends must outnumber those
that it spoils by this many standard errors, since a lucky win only disturbs the plan."""


@dataclass(frozen=True)
class Comparison:
    """One tier and its corrector on the `n` dev labels, each left out in turn: their errors, and who won.

    `gain` is how many standard errors the corrector's loss is below the model's.
    """

    tier: int
    n: int
    model_errors: int
    corrected_errors: int
    gain: float
    wins: bool


@dataclass(frozen=True, eq=False)
class Correction:
    """A `study` in which each tier that its corrector beat has the corrector's labels and confidences."""

    study: StudyData
    comparisons: tuple[Comparison, ...] = ()

    @property
    def tiers(self) -> list[int]:
        return list(self.study.corrected)

    @property
    def last_labels(self) -> np.ndarray:
        """Each item's corrected label from the last tier that answered it, and -1 where that tier is not corrected."""
        study, labels = self.study, np.full(self.study.size, -1)
        for tier in range(study.tiers):
            answered = study.answered(tier)
            labels[answered] = study.classes[tier, answered] if tier in study.corrected else -1
        return labels


def correct(study: StudyData) -> Correction:
    """Try a corrector for each tier that has answered the dev items. Without `clues`, the study stays as it is."""
    if study.clues is None or study.truth is None:
        return Correction(study)
    classes, confidence, wrong = study.classes.copy(), study.confidence.copy(), study.wrong.copy()
    comparisons, oddness = [], study.oddness
    for tier in range(study.tiers):
        answered = study.answered(tier) & (study.classes[tier] >= 0)
        taught = np.flatnonzero(study.dev & answered & (study.truth >= 0))
        if len(taught) < LEAST_TAUGHT or not study.called[: tier + 1, study.dev].all():
            break
        taught = np.sort(np.random.default_rng(0).permutation(taught)[:MOST_TAUGHT])
        items = np.flatnonzero(answered)
        comparison, labels, risk = _try(study, study.clues, study.truth, tier, items, taught)
        comparisons.append(comparison)
        if comparison.wins:
            classes[tier, items], confidence[tier, items] = labels, 1 - risk
            wrong[tier, items] = (study.truth[items] < 0) | ~study.clues.agrees[labels, study.truth[items]]
            oddness = oddness if tier else None  # the corrector has read the words already
    won = tuple(each.tier for each in comparisons if each.wins)
    changed = replace(
        study, classes=classes, confidence=confidence, wrong=wrong, oddness=oddness, corrected=won
    )
    return Correction(changed, tuple(comparisons))


def _try(
    study: StudyData, clues: Clues, truth: np.ndarray, tier: int, items: np.ndarray, taught: np.ndarray
) -> tuple[Comparison, np.ndarray, np.ndarray]:
    """The comparison, and for each of the `items` the corrector's label and its chance of being wrong."""
    terms, people, places = _Terms.of(study, clues, tier), truth[taught], np.searchsorted(items, taught)
    plain = _chances(terms, items, taught, people)
    informed = terms.informed(study, clues, tier)
    if (texts := clues.telling_texts) is not None:
        before = _chances(informed, taught, taught, people, left_out=False)
        # One Newton step of a Gaussian process classifier, from the fit that knows no label's text.
        weight = ((1 - (before**2).sum(axis=1)) / (clues.labels - 1)).clip(0.3 / clues.labels)
        residuals = (np.eye(clues.labels)[people] - before) / weight[:, None]
        informed = informed.plus(texts.scores(taught, residuals, 1 / (_TEXT_VARIANCE * weight)), 0.6, 0.4)
    risks = 1 - _chances(informed, items, taught, people) @ clues.agrees.T
    rows, own = np.arange(len(items)), study.classes[tier, items]
    labels = np.where(risks.min(axis=1) < risks[rows, own], risks.argmin(axis=1), own)
    risk, own_risk = risks[rows, labels], 1 - (plain * clues.agrees[own]).sum(axis=1)

    wrong, own_wrong = (~clues.agrees[each[places], people] for each in (labels, own))
    saved = _loss(own_risk[places], own_wrong) - _loss(risk[places], wrong)
    gain = float(saved.sum() / max(np.sqrt((saved**2).sum()), 1e-9))
    # Later tiers are judged on the dev items, so that the calls which follow cannot change the verdict.
    among = places if tier else rows
    share = 1 - _loss(risk, risk)[among].sum() / _loss(own_risk, risks[rows, own])[among].sum()
    knows_more = tier or clues.texts_tell or any(each is not None for each in clues.probabilities[:1])
    mends = own_wrong.sum() - wrong.sum() > _MENDS * np.sqrt((own_wrong != wrong).sum())
    wins = bool((knows_more or mends) and gain > (0 if share > _LARGE else _CLEAR))
    return Comparison(tier, len(taught), int(own_wrong.sum()), int(wrong.sum()), gain, wins), labels, risk


def _loss(risk: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The cost of an item that goes to a person if that is cheaper than its risk, over all prices from 0 to 1."""
    return risk**2 / 2 + (1 - risk) * wrong


@dataclass(frozen=True, eq=False)
class _Terms:
    """The regression's terms for each item and label. Each of `scores` has a mean and deviation for its weight."""

    labels: int
    classes: np.ndarray
    doubt: np.ndarray
    scores: tuple[tuple[np.ndarray, float, float], ...] = ()

    @classmethod
    def of(cls, study: StudyData, clues: Clues, tier: int) -> "_Terms":
        return cls(clues.labels, study.classes[tier], _doubt(study, tier))

    def plus(self, scores: np.ndarray, mean: float, deviation: float) -> "_Terms":
        return replace(self, scores=(*self.scores, (scores, mean, deviation)))

    def informed(self, study: StudyData, clues: Clues, tier: int) -> "_Terms":
        """These terms, with the earlier tiers' answers, the probabilities and what the model says of like texts."""
        terms = self.plus(clues.echo, 0.2, 0.25) if clues.texts is not None else self
        for earlier in range(tier):
            said = (study.classes[earlier, :, None] == np.arange(self.labels)) & study.answered(earlier)[
                :, None
            ]
            terms = terms.plus(said, 0.5, 0.5).plus(said * _doubt(study, earlier)[:, None], -0.2, 0.3)
        for given in clues.probabilities[: tier + 1]:
            if given is not None:
                terms = terms.plus(np.log(given.clip(1e-3)), 0.1, 0.3)
        return terms

    def blocks(self, items: np.ndarray) -> list[tuple[np.ndarray, float, float]]:
        """Arrays by item, label and term, each with the prior of its terms."""
        eye, doubts = np.eye(self.labels), self.doubt[items, None, None]
        said = eye[self.classes[items]]
        kept, each = said[:, :, None], np.broadcast_to(eye, (len(items), *eye.shape))
        pairs = kept * said[:, None]
        if self.labels <= _MOST_PAIRED:
            pairs = (each[..., None] * said[:, None, None]).reshape(len(items), self.labels, -1)
        return [
            (kept, 1.5 + log(self.labels - 1), 1.2),
            (kept * doubts, -0.9, 0.6),
            (kept * np.exp(-((doubts - _KNOTS) ** 2) / 2), 0, 0.4),
            (each, 0, 0.5),
            (pairs, 0, 0.5),
            (pairs * doubts, 0, 0.3),
            *((scores[items, :, None], mean, deviation) for scores, mean, deviation in self.scores),
        ]

    def design(self, items: np.ndarray) -> np.ndarray:
        return np.concatenate([block for block, _, _ in self.blocks(items)], axis=2)

    def widened(self, scale: float) -> np.ndarray:
        """A factor for each term's deviation, which loosens only the two that say when the model is right."""
        return np.where(np.arange(self.prior().shape[1]) < 2, scale, 1)

    def prior(self) -> np.ndarray:
        """The mean and the deviation of each term."""
        blocks = self.blocks(np.zeros(1, dtype=int))
        return np.array([(mean, deviation) for block, mean, deviation in blocks for _ in block[0, 0]]).T


def _doubt(study: StudyData, tier: int) -> np.ndarray:
    """`doubt` for every item. A later tier's is measured on the dev items, since its other calls are yet to come."""
    confidence, answered = study.confidence[tier], study.answered(tier)
    known = np.sort(confidence[answered & study.dev if tier else answered])
    return np.interp(np.nan_to_num(confidence), known, doubt(known)) if len(known) else np.zeros(study.size)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _chances(
    terms: _Terms, items: np.ndarray, taught: np.ndarray, people: np.ndarray, *, left_out: bool = True
) -> np.ndarray:
    """Each item's chance of each label. A taught item's are from the fit without it, to one Newton step."""
    design, eye = terms.design(taught), np.eye(terms.labels)
    mean, deviation = terms.prior()
    weights, precision, _ = max(
        (_fit(design, people, mean, deviation * terms.widened(scale)) for scale in _SCALES),
        key=lambda fit: fit[2],
    )
    logits = np.concatenate(
        [terms.design(items[at : at + _ROWS]) @ weights for at in range(0, len(items), _ROWS)]
    )
    if left_out:
        fitted = _softmax(design @ weights)
        spread = design @ np.linalg.inv(precision) @ design.transpose(0, 2, 1)
        curvature = fitted[:, :, None] * (eye - fitted[:, None])
        pull = np.linalg.solve(eye - spread @ curvature, spread @ (eye[people] - fitted)[:, :, None])
        logits[np.searchsorted(items, taught)] -= pull[:, :, 0]
    return _softmax(logits)


def _fit(
    design: np.ndarray, people: np.ndarray, prior: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The posterior's mode by Newton's method, its precision there, and the log of the evidence for this prior."""
    rows = np.arange(len(people))

    def log_posterior(weights: np.ndarray) -> float:
        chances = _softmax(design @ weights)[rows, people].clip(1e-300)
        return float(np.log(chances).sum() - (((weights - prior) / sd) ** 2).sum() / 2)

    weights, height = prior, log_posterior(prior)
    for _ in range(50):
        chances = _softmax(design @ weights)
        centred = design - chances[:, None] @ design
        scaled = (centred * np.sqrt(chances)[:, :, None]).reshape(-1, len(prior))
        precision = scaled.T @ scaled + np.diag(sd**-2)
        step = np.linalg.solve(precision, centred[rows, people].sum(axis=0) - (weights - prior) / sd**2)
        if np.abs(step).max() < 1e-3:
            break
        while (reached := log_posterior(weights + step)) < height:  # Newton's step can overshoot
            step /= 2
        weights, height = weights + step, reached
    return weights, precision, height - np.log(sd).sum() - np.linalg.slogdet(precision)[1] / 2
