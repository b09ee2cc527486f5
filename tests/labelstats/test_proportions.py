import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from labelstats.proportions import clopper_pearson, wilson

BOTH = pytest.mark.parametrize("interval", [wilson, clopper_pearson])


@pytest.mark.parametrize(("interval", "method"), [(wilson, "wilson"), (clopper_pearson, "exact")])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(share=st.floats(0, 1), n=st.integers(1, 2000), level=st.floats(0.5, 0.999))
def test_limits_match_scipy(interval, method, share, n, level):
    successes = round(share * n)
    expected = binomtest(successes, n).proportion_ci(level, method)
    found = interval(successes, n, level)
    assert (found.lo, found.hi) == pytest.approx(tuple(expected), abs=1e-8)
    assert 0 <= found.lo <= found.value <= found.hi <= 1


def test_the_exact_interval_never_covers_less_than_its_level():
    intervals = [clopper_pearson(x, 30, 0.9) for x in range(31)]
    for p in np.linspace(0.005, 0.995, 50):
        assert binom.pmf(range(31), 30, p) @ [each.lo <= p <= each.hi for each in intervals] >= 0.9


@BOTH
def test_no_data_gives_a_reason(interval):
    found = interval(0, 0)
    assert found.value is None
    assert found.reason


@BOTH
def test_numpy_counts_give_plain_json(interval):
    assert json.loads(json.dumps(interval(np.int64(3), np.int64(4)).as_dict()))["value"] == 0.75


@BOTH
@pytest.mark.parametrize("arguments", [(5, 4), (-1, 4), (1, 4, 90)])
def test_impossible_arguments_are_refused(interval, arguments):
    with pytest.raises(ValueError):
        interval(*arguments)
