import numpy as np
import pytest
from scipy.stats import spearmanr

from labelstats.rubber_stamping import pace

rng = np.random.default_rng(9)
LENGTHS = rng.integers(40, 900, 100)
READING = (1 + LENGTHS / 25 * rng.lognormal(0, 0.3, 100)).round()
EVERY = np.ones(100, dtype=bool)


def test_a_reader_who_keeps_every_suggestion_is_not_flagged():
    found = pace(READING, LENGTHS, EVERY, EVERY)
    assert (found.flagged, found.instant_accepts.value, found.longest_run) == (False, 0, 0)
    assert found.time_with_length.value == pytest.approx(spearmanr(READING, LENGTHS).statistic)
    # The exact 95% interval for the median of 100 values runs from the 40th to the 61st.
    assert [found.median_seconds.lo, found.median_seconds.hi] == np.sort(READING)[[39, 60]].tolist()


def test_a_run_of_instant_accepts_is_flagged_across_blind_items():
    seconds, shown = READING.copy(), EVERY.copy()
    seconds[20:33], shown[25] = 0.4, False
    found = pace(seconds, LENGTHS, shown, EVERY)
    assert (found.flagged, found.longest_run, found.long_runs, found.instant_accepts.n) == (True, 12, 1, 99)


def test_a_quick_change_is_no_accept():
    assert not pace(np.full(100, 0.4), LENGTHS, EVERY, ~EVERY).flagged


def test_no_answers():
    found = pace([], [], [], [])
    assert (found.flagged, found.median_seconds.value, found.time_with_length.value) == (False, None, None)
