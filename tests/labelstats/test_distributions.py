import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import jensenshannon

from labelstats.agreement.alpha import krippendorff_alpha
from labelstats.agreement.ratings import Ratings
from labelstats.distributions import bootstrap_mean, compare, js_distance
from tests.shared_data import shared

FIELDS = {
    "accuracy_vs_majority": "accuracy",
    "mean_total_variation": "total_variation",
    "mean_js_distance_nats": "distance_nats",
    "mean_js_divergence_bits": "divergence_bits",
    "mean_kl_human_model_nats": "kl_nats",
    "mean_human_entropy_bits": "human_entropy_bits",
}


def reference(name):
    expected = json.loads(shared("data/distributions/expected.json").read_text())[name]
    return pd.read_csv(shared(f"data/distributions/{name}.csv")), expected


@pytest.mark.parametrize("name", ["chaosnli-snli", "chaosnli-mnli"])
def test_reference_values_are_reproduced(name):
    table, expected = reference(name)
    found = compare(table.filter(like="count_"), table.filter(like="prob_"), np.random.default_rng(0))
    assert found.distance.n == expected["items"]
    for key, field in FIELDS.items():
        assert getattr(found, field).value == pytest.approx(expected[key], abs=1e-6)
    assert found.ceiling.gap.lo > 0


def test_experts_against_a_crowd():
    table, expected = reference("dices350")
    votes = table.filter(like="count_")
    expert = ("count_" + table["expert"]).to_numpy()[:, None] == votes.columns.to_numpy()
    found = compare(votes, expert, np.random.default_rng(0))
    assert found.human_entropy_bits.value == pytest.approx(expected["mean_human_entropy_bits"], abs=1e-6)
    assert found.strict_accuracy.value == pytest.approx(expected["majority_equals_expert"], abs=1e-6)
    assert found.kl_nats.value is None
    assert "infinite" in found.kl_nats.reason

    ballots = (np.repeat(range(3), counts).tolist() for counts in votes.to_numpy())
    rows = ((item, rater, vote) for item, cast in enumerate(ballots) for rater, vote in enumerate(cast))
    alpha = krippendorff_alpha(Ratings.from_rows(rows))
    assert alpha.value == pytest.approx(expected["alpha_nominal"], abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(int, (2, 4), elements=st.integers(0, 9)).filter(lambda rows: rows.any(axis=1).all()))
def test_the_distance_matches_scipy(rows):
    first, second = rows / rows.sum(axis=1, keepdims=True)
    assert js_distance(first[None], second[None])[0] == pytest.approx(jensenshannon(*rows, base=2), abs=1e-7)


def test_the_ceiling_is_the_mean_over_ways_to_halve_the_votes():
    # Two votes each way: of six halves, two are pure and opposite to the rest, and four are even.
    found = compare([[2, 2]] * 300, [[1, 1]] * 300, np.random.default_rng(0))
    assert found.distance.value == 0
    assert found.ceiling.humans.value == pytest.approx(1 / 3, abs=0.02)
    assert found.ceiling.gap.hi < 0


def test_the_interval_covers_on_twenty_skewed_items():
    rng = np.random.default_rng(0)
    found = [bootstrap_mean(rng.beta(1, 3, 20), rng, 0.9) for _ in range(1000)]
    assert np.mean([each.lo <= 0.25 <= each.hi for each in found]) >= 0.87


@pytest.mark.parametrize("items", [0, 1, 3])
def test_too_little_data_gives_reasons_and_no_nan(items):
    found = compare(np.tile([1, 0], (items, 1)), np.ones((items, 2)), np.random.default_rng(0))
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["ceiling"]["humans"]["reason"]


@pytest.mark.parametrize("probabilities", [[[0, 0]], [[-1, 2]], [[np.nan, 1]], [[1, 1, 1]], [1, 1]])
def test_bad_tables_are_refused(probabilities):
    with pytest.raises(ValueError, match="probabilities"):
        compare([[1, 2]], probabilities, np.random.default_rng(0))
