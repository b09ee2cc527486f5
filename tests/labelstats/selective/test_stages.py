"""The test whose sample grows in stages, and the planning of it."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.frugality_studies import graded
from certification.replay import play
from labelstats.selective import (
    DevDraw,
    ErrorContract,
    Plan,
    PlanPart,
    judge,
    least_bound,
    look_level,
    plan_faults,
)
from labelstats.selective.exact import Allowance, Sampling
from labelstats.selective.stages import Stages, loosest_stages

FIRST_LOOK = look_level(0.9, 1)


def sampling_of(pool, error, level=FIRST_LOOK):
    return Sampling(pool, int(0.8 * pool), level, Allowance(error, None, pool, pool))


def plan_of(pool, error, seed):
    sampling = sampling_of(pool, error)
    stages, items = loosest_stages(sampling).earliest(sampling), np.arange(pool)
    part = PlanPart(
        None, items, 0 * items, stages.sizes[0], seed, FIRST_LOOK, stages, sampling.allowance, 0, 0
    )
    return Plan(1, FIRST_LOOK, (part,))


def last_stage(plan, wrong):
    while (verdict := judge(plan, wrong[plan.sample])).next_stage:
        plan = verdict.next_stage
    return plan, verdict


def test_one_stage_is_the_hypergeometric_test():
    found = Stages((60,), (3,)).chance_of_breach(sampling_of(300, 0.1))
    assert found == pytest.approx(stats.hypergeom.cdf(3, 300, 24 + 3 + 1, 60))


def test_the_chance_of_a_breach_is_that_of_every_order_counted_out():
    stages, pool = Stages((3, 7, 10), (0, 1, 3)), 13

    def breach(places):
        for size, seen in zip(stages.sizes, stages.seen, strict=True):
            if (found := sum(place < size for place in places)) <= seen:
                return len(places) - found > 0.4 * (pool - size) or len(places) > 0.4 * pool
        return False

    counted = [
        np.mean([breach(each) for each in combinations(range(pool), errors)]) for errors in range(pool + 1)
    ]
    assert stages.chance_of_breach(sampling_of(pool, 0.4)) == pytest.approx(max(counted))


@settings(max_examples=40)
@given(st.integers(5, 600), st.floats(0.02, 0.6), st.integers(1, 4))
def test_planned_stages_stay_within_their_level(pool, error, look):
    sampling = sampling_of(pool, error, look_level(0.9, look))
    if stages := loosest_stages(sampling):
        earlier = stages.earliest(sampling)
        assert max(each.chance_of_breach(sampling) for each in (stages, earlier)) <= sampling.level
        assert (np.array(earlier.sizes) <= stages.sizes).all()


@pytest.mark.parametrize("errors", [24, 28, 31])
def test_the_worst_pools_break_the_promise_no_more_often_than_the_level(errors):
    wrong, first, runs = np.arange(200) < errors, plan_of(200, 0.15, 0), 400
    plans = (Plan(1, FIRST_LOOK, (replace(first.parts[0], seed=seed),)) for seed in range(runs))
    verdicts = [last_stage(plan, wrong)[1] for plan in plans]
    broken = sum(each.passed and (errors > 30 or wrong[each.accepted].mean() > 0.15) for each in verdicts)
    assert 0 < broken <= stats.binom.ppf(0.99, runs, FIRST_LOOK)


def test_each_stage_begins_with_the_last_and_the_plan_can_be_checked():
    plan, verdict = last_stage(first := plan_of(200, 0.15, 1), np.arange(200) % 12 == 0)
    (part,), sizes = plan.parts, plan.stages.sizes
    assert verdict.passed and plan.size > first.size == sizes[0]
    assert plan.sample[: first.size].tolist() == first.sample.tolist()
    assert sorted([*verdict.accepted, *plan.sample]) == list(range(200))
    assert Plan.from_dict(plan.as_dict()).stages == plan.stages
    assert plan_faults(plan, ErrorContract(0.15), 200) == []
    assert plan_faults(plan.at(plan.size + 1), ErrorContract(0.15), 200)
    trial = verdict.trials[None]
    assert least_bound(part, trial, 3 * FIRST_LOOK) < least_bound(part, trial, FIRST_LOOK) <= trial.allowed


def test_a_hopeless_sample_stops_at_once():
    plan, verdict = last_stage(first := plan_of(200, 0.15, 0), np.arange(200) % 3 > 0)
    assert not verdict.passed and plan.size == first.size


@pytest.mark.parametrize(
    ("sizes", "seen"), [((9, 9), (0, 1)), ((9,), (9,)), ((9,), (-1,)), ((9, 20), (0,)), ((10**6,), (10**5,))]
)
def test_stages_that_make_no_sense_or_are_too_large_are_refused(sizes, seen):
    with pytest.raises(ValueError):
        Stages(sizes, seen)


@pytest.mark.parametrize(
    ("size", "budget", "staged"), [(500, None, True), (500, 300, False), (900, None, False)]
)
def test_stages_are_for_a_small_corpus_whose_other_items_people_label(size, budget, staged):
    table = graded(size, 0)
    steps = [step for step, _ in play(table.study(0, budget), ErrorContract(0.15), table.wrong)]
    assert bool(next(step for step in steps if isinstance(step, Plan)).stages) == staged
    assert any(isinstance(step, DevDraw) and step.probability == 1 for step in steps) == staged
