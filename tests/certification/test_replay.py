import pytest
from scipy import stats

from benchmarks.frugality_studies import HOSTILE

RUNS = 12


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_studies_rarely_break_the_promise(name):
    """A coarse check of the whole loop. test_verdict.py and the benchmark measure the rate closely."""
    broken = sum(not HOSTILE[name](seed).kept_promise for seed in range(RUNS))
    assert broken <= stats.binom.ppf(0.99, RUNS, 0.1)
