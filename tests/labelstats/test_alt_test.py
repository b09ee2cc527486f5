import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import false_discovery_control, ttest_1samp

from labelstats.alt_test import alt_test, benjamini_yekutieli, neg_rmse


def panel(rng, items, human_error, model_error):
    def rater(error):
        return dict(enumerate((rng.random(items) < error).tolist()))

    return {name: rater(human_error) for name in "abc"}, rater(model_error)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 100).map(lambda x: x / 997), min_size=1, max_size=12))
def test_the_correction_matches_scipy(p_values):
    expected = false_discovery_control(p_values, method="by") <= 0.05
    assert benjamini_yekutieli(p_values, 0.05).tolist() == expected.tolist()


def test_p_values_match_scipy():
    humans, model = panel(np.random.default_rng(0), 80, 0.1, 0.2)
    a, b, c, m = (np.array(list(each.values())) for each in (*humans.values(), model))
    leads = np.sign((a == b) * 1 + (a == c) - (m == b) - (m == c))
    expected = ttest_1samp(leads, 0.15, alternative="less").pvalue
    assert alt_test(humans, model, 0.15).comparisons[0].p_value == pytest.approx(expected)


def test_a_model_just_too_weak_rarely_passes_and_its_advantage_is_covered():
    # Against two people who are wrong with chance 0.1, each further point of error gives a lead of 0.8.
    rng = np.random.default_rng(1)
    found = [alt_test(*panel(rng, 60, 0.1, 0.225), 0.1) for _ in range(300)]
    advantage = 1 - (0.81 * 0.9 * 0.225 + 0.01 * 0.1 * 0.775)
    assert np.mean([each.passed for each in found]) <= 0.05
    assert np.mean([each.advantage.lo <= advantage <= each.advantage.hi for each in found]) >= 0.92


def test_perfect_agreement_passes_with_no_nan():
    found = alt_test(*panel(np.random.default_rng(0), 30, 0, 0), 0.1)
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["passed"] is True
    assert 0.8 < found.advantage.lo < found.advantage.hi == 1


def test_it_waits_for_three_annotators_with_thirty_items():
    humans, model = panel(np.random.default_rng(0), 30, 0.1, 0.1)
    del humans["c"][0]
    found = alt_test(humans, model, 0.1)
    assert (found.passed, found.winning_rate, found.too_few_items) == (False, None, {"c": 29})
    assert "3 annotators" in found.advantage.reason


def test_a_tie_between_decimals_is_a_tie():
    assert neg_rmse(0.1, [0.2]) == neg_rmse(0.3, [0.2])
