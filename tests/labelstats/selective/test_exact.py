from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from labelstats.selective import Contract, look_level
from labelstats.selective.exact import breach_chance, tail
from labelstats.selective.limits import Sampling, calibrate, chain
from labelstats.selective.plan import Allowance

FIRST_LOOK = look_level(0.9, 1)


def most_errors(labels, target):
    """The most errors with which a sample from a very large corpus passes the first look."""
    pool = 1_000_000
    return Sampling(pool, labels, int(target * (pool - labels)), FIRST_LOOK).most_seen()


def test_looks_spend_61_and_15_percent_and_never_more_than_all():
    assert [round(look_level(0.9, look) / 0.1, 2) for look in (1, 2)] == [0.61, 0.15]
    assert 0.0999 < sum(look_level(0.9, look) for look in range(1, 5000)) < 0.1


@pytest.mark.parametrize(("labels", "target", "errors"), [(100, 0.1, 5), (100, 0.05, 1), (200, 0.05, 4)])
def test_errors_that_pass_the_first_look(labels, target, errors):
    assert most_errors(labels, target) == errors


@pytest.mark.parametrize(("labels", "chance"), [(100, 0.29), (300, 0.56)])
def test_how_often_a_7_percent_model_passes_10_percent(labels, chance):
    assert stats.binom.cdf(most_errors(labels, 0.1), labels, 0.07) == pytest.approx(chance, abs=0.005)


@given(st.sampled_from([7, 300, 20_000, 1_000_000]), *[st.floats(0, 1)] * 3)
def test_tail_is_scipys(pool, errors, size, seen):
    errors, size = int(errors * pool), 1 + int(size * min(pool - 1, 5000))
    seen = int(seen * 2 * size * errors / pool)
    expected = stats.hypergeom.cdf(seen, pool, errors, size)
    assert tail(seen, errors=errors, pool=pool, size=size) == pytest.approx(expected, rel=1e-5, abs=1e-12)


@given(st.sets(st.integers(0, 4), min_size=1), st.sets(st.integers(0, 8), min_size=1), st.integers(1, 9))
def test_breach_chance_counts_every_sample(seen, unseen, size):
    limits = list(zip(sorted(seen), sorted(unseen), strict=False))
    samples = np.array(list(combinations(range(11), size)))
    broken = np.zeros(len(samples), dtype=bool)
    for most, bound in limits:
        if most + bound < 11:
            broken |= (samples <= most + bound).sum(axis=1) <= most
    assert breach_chance(limits, pool=11, size=size) == pytest.approx(broken.mean(), abs=1e-9)


@pytest.mark.parametrize("width", [0, 0.2, 0.6])
def test_a_band_spends_nearly_all_of_its_level_and_no_more(width):
    limits = calibrate(Sampling(5000, 600, 440, FIRST_LOOK), 25, width)
    assert 0.9 * FIRST_LOOK < breach_chance(limits, pool=5000, size=600) <= FIRST_LOOK


def test_each_limit_of_a_chain_is_the_tightest_that_holds():
    sampling = Sampling(5000, 600, 440, FIRST_LOOK)
    limits, opens = chain(sampling, Allowance(0.1, None, 5000, 5000), 10)
    seen, unseen = np.array(limits).T
    assert (stats.hypergeom.cdf(seen, 5000, seen + unseen + 1, 600) <= FIRST_LOOK).all()
    assert (stats.hypergeom.cdf(seen, 5000, seen + unseen, 600) > FIRST_LOOK).all()
    assert list(opens) == sorted(opens)
    assert opens[-1] <= 5000


@pytest.mark.parametrize(
    "keys",
    [{"error": 0}, {"error": 10}, {"error": float("nan")}, {"confidence": 1}, {"scope": "all"}, {"share": 0}],
)
def test_a_senseless_contract_is_refused_by_name(keys):
    with pytest.raises(ValueError, match=next(iter(keys))):
        Contract(**{"error": 0.1} | keys)
