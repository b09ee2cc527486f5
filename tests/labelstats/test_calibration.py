import json

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from labelstats.calibration import reliability


def test_buckets_match_scikit_learn():
    rng = np.random.default_rng(0)
    confidence = rng.beta(4, 1, 500)
    correct = rng.random(500) < confidence**2
    accuracy, stated = calibration_curve(correct, confidence, n_bins=10)
    buckets = reliability(confidence, correct).buckets
    assert [each.accuracy.value for each in buckets] == pytest.approx(accuracy)
    assert [each.confidence for each in buckets] == pytest.approx(stated)


def test_a_worked_example():
    found = reliability([0.3, 0.3, 0.9, 1.0, 1.0, None], [True, False, True, True, False, True])
    assert [(b.start, b.stop, b.correct, b.accuracy.n) for b in found.buckets] == [
        (0.3, 0.4, 1, 2),
        (0.9, 1, 2, 3),
    ]
    assert found.ece.value == pytest.approx((2 * 0.2 + 3 * 0.3) / 5)
    assert json.loads(json.dumps(found.as_dict()))["ece"]["n"] == 5


@pytest.mark.parametrize("overconfidence", [0, 0.03, 0.25])
@pytest.mark.parametrize("n", [30, 400])
def test_the_interval_covers_even_a_calibrated_model(overconfidence, n):
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        confidence = rng.uniform(0.5, 1, n)
        ece = reliability(confidence, rng.random(n) < confidence - overconfidence).ece
        covered.append(ece.lo <= overconfidence <= ece.hi)
    assert np.mean(covered) >= 0.92


def test_no_confidences_give_a_reason_and_bad_ones_are_refused():
    assert reliability([], []).ece.reason
    with pytest.raises(ValueError, match="between 0 and 1"):
        reliability([85], [True])
