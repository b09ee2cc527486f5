"""The standing bound, the pace, window estimates and the alarm."""

import math

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from scipy import stats

from labelstats.streams.alarm import likeliest_change
from labelstats.streams.bound import Mark, Miss, Promise
from labelstats.streams.pacing import Pace
from labelstats.streams.replay import replay_stream
from labelstats.streams.windows import MOST_UNSEEN_FOR_ERROR, Part, Sampled, difference, masked_rate, rate
from tests.labelstats.streams.made_up import answers_of, days_of_traffic, hostile_run, parts_of


def times(n, chance):
    return Sampled().plus(Sampled.one(chance), n)


@pytest.mark.parametrize("chance", [0.001, 0.05, 0.5, 1])
def test_each_bet_is_fair_or_has_ended(chance):
    promise = Promise(0.1, 0.9, 0.05)
    alive = np.isfinite(promise.stakes(chance))
    mean = (1 - chance) * np.exp(promise.bets) + chance * np.exp(-promise.costs(chance))
    assert alive.any() and mean[alive] == pytest.approx(1) and (mean[~alive] > 1).all()
    assert np.exp(promise.stakes(1)).sum() <= 0.1


@pytest.mark.parametrize("errors", [0, 5, 40])
def test_the_bound_lies_a_little_above_the_exact_one_for_a_single_reading(errors):
    """With one chance, the unsampled errors before the next sampled one are negative binomial."""
    exact = stats.nbinom.ppf(0.9, errors + 1, 0.05)
    found = Promise(0.1, 0.9, 0.05).wrong_at_most([Miss(Mark(), 0.05)] * errors, Mark(10**5, 10**5, 0.05))
    assert exact < found < 1.15 * exact + 100


def test_the_bound_is_ever_crossed_in_under_a_tenth_of_streams_of_errors():
    promise = Promise(0.1, 0.9, 0.1)
    limits = [promise.wrong_at_most([Miss(Mark(), 0.1)] * n, Mark(1, 10**6, 0.1)) for n in range(300)]
    unsampled = np.random.default_rng(0).geometric(0.1, (4000, 300)).cumsum(axis=1) - np.arange(1, 301)
    crossed = (unsampled > limits).any(axis=1).mean()
    assert 0.04 < crossed <= 0.1


@pytest.mark.parametrize("risk", ["just over the promise", "turns bad at once"])
@pytest.mark.parametrize("people", ["prompt", "skip the errors"])
def test_streams_built_to_break_the_promise_seldom_do(risk, people):
    broken = sum(not hostile_run(risk, people, run, 2000, 300, 250).kept_promise for run in range(30))
    assert broken <= stats.binom.ppf(0.95, 30, 0.1)


@seed(0)
@settings(max_examples=40, deadline=None)
@given(
    rows=st.lists(
        st.tuples(st.sampled_from([np.nan, -np.inf, 0, 0.5, 0.9, 7]), st.booleans()), min_size=1, max_size=80
    ),
    post=st.integers(5, 90),
    budget=st.integers(1, 100),
    error=st.sampled_from([0.01, 0.5, 0.9]),
)
def test_any_stream_stays_within_its_budget_and_its_bound(rows, post, budget, error):
    confidence, wrong = map(np.array, zip(*rows, strict=True))
    run = replay_stream(
        confidence, wrong, error=error, level=0.8, post=post, budget=budget, rng=np.random.default_rng(0)
    )
    assert run.human_labels <= budget and run.wrong_at_most <= error * run.accepted + 1e-9
    assert run.accepted + run.provisional <= (~np.isnan(confidence)).sum()


def test_a_day_spends_nearly_all_of_its_budget_at_nearly_one_chance():
    pace, rng, chances = Pace(100, 5000), np.random.default_rng(0), []
    for _ in range(5000):
        chances.append(pace.chance())
        pace.count(rng.random() < chances[-1])
    assert 85 <= pace.spent <= 100 and min(chances) >= 0.012 and max(chances) <= 0.04


def test_a_judges_error_has_no_single_value_while_its_unsure_labels_are_unchecked():
    parts = [Part(0, 880, no=Sampled().plus(Sampled.one(0.05), 44)), Part(0, 120)]
    found = rate(parts, 0.9, MOST_UNSEEN_FOR_ERROR)
    assert found.value is None and found.hi > 0.12 and "No label covers 120" in found.reason


def test_one_part_gets_limits_between_wilsons_with_and_without_his_correction():
    found, test = rate([Part(1, 10**9, yes=times(45, 5e-8), no=times(5, 5e-8))]), stats.binomtest(45, 50)
    plain, corrected = (test.proportion_ci(0.9, method) for method in ("wilson", "wilsoncc"))
    assert (
        found.value == 0.9 and corrected.low < found.lo < plain.low and plain.high < found.hi < corrected.high
    )


def test_a_census_is_exact_and_what_is_unknown_widens_it_in_full():
    census = Part(1, 10, yes=times(7, 1), no=times(3, 1))
    assert (rate([census]).lo, rate([census]).hi) == pytest.approx((0.7, 0.7))
    found = rate([census, Part(0, 10, unanswered=times(2, 0.2))])
    assert (found.value, found.lo, found.hi) == (None, pytest.approx(0.35), pytest.approx(0.85))
    assert difference(found, rate([census])).reason == found.reason


@pytest.mark.parametrize("share", [0.02, 0.7])
def test_a_days_interval_holds_its_rate(share):
    days = days_of_traffic(np.random.default_rng(1), [share] * 150, size=300, budget=40)
    found = [(rate(parts), truth) for parts, truth in (parts_of([day]) for day in days)]
    assert np.mean([each.lo <= truth <= each.hi for each, truth in found]) >= 0.88


def test_the_alarms_evidence_is_the_ratio_that_scipy_gives():
    """A beta-binomial probability without its binomial coefficient is the Jeffreys marginal likelihood."""
    marginal = sum(stats.betabinom.logpmf(k, 50, 0.5, 0.5) - math.log(math.comb(50, k)) for k in (45, 30))
    best = stats.binom.logpmf(75, 100, 0.75) - math.log(math.comb(100, 75))
    assert likeliest_change([0, 1], [45, 30], [5, 20]).evidence == pytest.approx(
        math.log(1 / 11) + marginal - best
    )
    assert likeliest_change([0, 3], [4, 0], [1, 0]) is None


def test_the_alarm_is_quiet_while_nothing_moves_and_finds_the_day_of_a_fall():
    days = days_of_traffic(np.random.default_rng(2), [0.85] * 40 + [0.4] * 5, size=300, budget=60)
    yes, no = np.array([answers_of(day) for day in days]).T
    found = [likeliest_change(range(stop), yes[:stop], no[:stop]) for stop in range(2, 46)]
    assert max(each.evidence for each in found[:39]) < math.log(20) < found[-1].evidence
    assert (found[-1].day, found[-1].up) == (40, False)


def test_a_masked_rate_ignores_the_verdict_on_a_waiting_item_and_holds_the_plain_one():
    rng = np.random.default_rng(0)
    for _ in range(200):
        counts, waiting = rng.integers(3, 40, (2, 2)).tolist(), times(int(rng.integers(1, 10)), 0.1)
        found = []
        for said in (0, 1):
            parts = [
                Part(n, 10 * (yes + no), times(yes, 0.1), times(no, 0.1))
                for n, (yes, no) in enumerate(counts)
            ]
            parts[said].items, parts[said].unanswered = parts[said].items + waiting.n, waiting
            found.append(masked_rate(parts))
            plain = rate(parts)
            assert found[-1].lo <= plain.lo + 0.01 and plain.hi - 0.01 <= found[-1].hi
        assert found[0] == found[1]
