"""What a corrector reads besides the models' labels and confidences. None of it comes from people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelstats.selective.risk_model import doubt
from labelstats.selective.text_model import MOST_TAUGHT, TextVectors

MOST_LABELS = 30
"""A scheme with more labels is not corrected: the dev labels are too few for each."""
_NOISE = 1.0
_TELLING = 0.15
"""The least correlation with the model's answers at which the texts are taken to bear on the question."""


@dataclass(frozen=True, eq=False)
class Clues:
    """The corrector's inputs for one study. The texts are read when they are first needed, and once."""

    agrees: np.ndarray
    """Whether a machine's label (row) counts as right for a person's (column)."""
    classes: np.ndarray
    confidence: np.ndarray
    """These two are the first tier's, as in `StudyData`."""
    read_texts: Callable[[], TextVectors | None] = lambda: None
    probabilities: Sequence[np.ndarray | None] = ()
    """For each tier that gives them, each item's probability of each label, or zeros."""

    @property
    def labels(self) -> int:
        return len(self.agrees)

    @cached_property
    def texts(self) -> TextVectors | None:
        return self.read_texts()

    @cached_property
    def _answered(self) -> np.ndarray:
        return np.flatnonzero((self.classes >= 0) & np.isfinite(self.confidence))

    @cached_property
    def _answers(self) -> np.ndarray:
        """The first tier's answers as scores for each label, higher where it is surer."""
        at = self._answered
        scores = np.eye(self.labels)[self.classes[at]] * (1 - doubt(self.confidence[at]) / 4)[:, None]
        scores -= scores.mean(axis=1, keepdims=True)
        scores -= scores.mean(axis=0)
        return scores / max(scores.std(), 1e-9)

    @cached_property
    def echo(self) -> np.ndarray:
        """What the model says of other texts like each one. It evens out the model's slips, at no cost in labels."""
        if self.texts is None or not len(self._answered):
            return np.zeros((len(self.classes), self.labels))
        some = np.sort(np.random.default_rng(0).permutation(len(self._answered))[:MOST_TAUGHT])
        return self.texts.scores(self._answered[some], self._answers[some], np.full(len(some), _NOISE))

    @cached_property
    def telling_texts(self) -> TextVectors | None:
        """The texts, weighted towards the terms that sway the model. People's few labels go further on those."""
        return self.texts and self.texts.weighted(self._answered, self._answers)

    @cached_property
    def texts_tell(self) -> bool:
        """Whether the texts foretell the model's answers. If so, enough labels may show that they foretell people's."""
        echo = self.echo[self._answered]
        if not echo.any():
            return False
        least = max(_TELLING, 4 / np.sqrt(len(echo)))
        return bool((echo * self._answers).mean() > least * echo.std())
