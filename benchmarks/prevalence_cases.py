"""Made-up corpora on which prevalence intervals are tried, by the benchmark and the tests."""

from dataclasses import dataclass

import numpy as np

from labelstats.prevalence import MISSING, plan_draw, replay_share

# A model's chance of finding a true case, its false alarms as a multiple of the prevalence, how its
# confidence moves when it is wrong, and its chance of failing on a true case.
MODELS = {
    "good": (0.8, 0.2, -0.4, 0),
    "nearly perfect": (0.97, 0.03, 0, 0),
    "misses half": (0.5, 0, 0, 0),
    "surest when wrong": (0.7, 0.5, 0.7, 0),
    "never flags": (0, 0, 0, 0),
    "fails on true cases": (0.8, 0.2, -0.4, 0.4),
}


@dataclass(frozen=True)
class Corpus:
    truth: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray

    def measure(self, label: int, size: int, runs: int, *, favour: int | None = None) -> tuple[float, float]:
        """The coverage and the mean width of a label's 90% interval."""
        rng = np.random.default_rng([size, int((self.truth == label).sum())])
        design = plan_draw(self.predicted, self.confidence, size, favour=favour)
        keys = (rng.random(len(self.truth)) for _ in range(runs))
        found = replay_share(design, self.predicted, self.truth, label, keys)
        return coverage_and_width(found, float((self.truth == label).mean()))


def coverage_and_width(estimates: list, truth: float) -> tuple[float, float]:
    lo, hi = np.array([(each.lo, each.hi) for each in estimates]).T
    return float(((lo <= truth) & (truth <= hi)).mean()), float((hi - lo).mean())


def made_up(prevalence: float, model: str, items: int = 5000) -> Corpus:
    """Label 1 has exactly this prevalence."""
    found, false_alarms, confidence_when_wrong, failures = MODELS[model]
    rng = np.random.default_rng(987_654_321)  # no seed of any keys: a design must not depend on them
    truth = (np.arange(items) < round(prevalence * items)).astype(np.int64)
    predicted = (rng.random(items) < np.where(truth, found, false_alarms * prevalence)).astype(np.int64)
    confidence = rng.random(items) + confidence_when_wrong * (predicted != truth)
    predicted[rng.random(items) < failures * truth] = MISSING
    return Corpus(truth, predicted, confidence)


def from_table(path, label: str, model: str = "") -> tuple[Corpus, int]:
    """A table with the columns human, machine and confidence, and the code of one of its labels."""
    import pandas as pd

    table = pd.read_csv(path, dtype=str).rename(columns=lambda name: name.removesuffix(f"_{model}"))
    names, codes = np.unique(table[["human", "machine"]].to_numpy(dtype=str), return_inverse=True)
    truth, predicted = codes.reshape(-1, 2).T
    return Corpus(truth, predicted, table["confidence"].to_numpy(float)), list(names).index(label)
