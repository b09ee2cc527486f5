import json
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from benchmarks.frugality_studies import evenly_wrong
from labelstats.selective import Contract, Part, Plan, judge, look_level, plan_faults
from labelstats.selective.limits import Sampling, calibrate, chain
from labelstats.selective.plan import Allowance

LEVEL = look_level(0.9, 1)


def plan_of(kind, *, pool=2000, size=300, error=0.1, first=5, level=LEVEL):
    allowance = Allowance(error, None, pool, pool)
    sampling = Sampling(pool, size, int(allowance.errors(pool - size)), level)
    limits, opens = (
        chain(sampling, allowance, first) if kind == "chain" else (calibrate(sampling, first, 0.6), ())
    )
    items = np.arange(pool)
    return Plan(1, level, (Part(None, items, items * 0, size, 0, level, limits, opens, allowance, 0.5, 0.0),))


def changed(plan, **fields):
    return replace(plan, parts=(replace(plan.parts[0], **fields),))


def breaks_promise(plan, wrong):
    accepted = judge(plan, wrong[plan.sample]).accepted
    return wrong[accepted].sum() > plan.parts[0].allowance.of_accepted * len(accepted) + 1e-9


@pytest.mark.parametrize("kind", ["band", "chain"])
def test_over_every_possible_sample_false_certificates_are_within_the_level(kind):
    plan = plan_of(kind, pool=12, size=4, error=0.5, first=0, level=0.3)
    samples = [changed(plan) for _ in combinations(range(12), 4)]
    for each, places in zip(samples, combinations(range(12), 4), strict=True):
        vars(each.parts[0])["places"] = np.array(places)
    truths = ["101010101010", "000000111111", "001110101011", "110000011111"]
    chances = [
        np.mean([breaks_promise(each, np.array(list(truth)) == "1") for each in samples]) for truth in truths
    ]
    assert 0.1 < max(chances) <= 0.3


@pytest.mark.parametrize("kind", ["band", "chain"])
def test_a_pool_whose_every_prefix_is_just_over_the_target_rarely_passes(kind):
    plan, wrong, runs = plan_of(kind), evenly_wrong(2000, 0.1), 1000
    broken = sum(breaks_promise(changed(plan, seed=seed), wrong) for seed in range(runs))
    assert 0 < broken <= stats.binom.ppf(0.99, runs, LEVEL)


@pytest.mark.parametrize("kind", ["band", "chain"])
def test_a_clean_sample_accepts_the_rest_of_the_pool_and_a_bad_one_nothing(kind):
    plan = plan_of(kind, first=15)
    clean, bad = (judge(plan, np.full(300, outcome)) for outcome in (False, True))
    assert sorted([*clean.accepted, *plan.sample]) == list(range(2000))
    assert not bad.passed
    assert len(bad.accepted) == 0


def test_a_chain_ends_at_its_first_failure_however_clean_the_rest_is():
    plan = plan_of("chain")
    wrong = np.isin(plan.sample, np.sort(plan.sample)[:6])
    assert not judge(plan, wrong).passed
    assert judge(plan_of("band", first=15), wrong).passed


@pytest.mark.parametrize("kind", ["band", "chain"])
def test_a_reviewer_can_recompute_each_trial(kind):
    plan = plan_of(kind, first=10)
    wrong = np.concatenate([evenly_wrong(1200, 0.02), evenly_wrong(800, 0.4)])
    verdict = judge(plan, wrong[plan.sample])
    for trial in verdict.trials:
        inside = plan.sample[plan.sample < trial.k]
        assert (trial.n, trial.x) == (len(inside), wrong[inside].sum())
        assert trial.seen + (trial.k - trial.n) // 10 == trial.M - 1
        assert trial.p == pytest.approx(stats.hypergeom.cdf(trial.seen, 2000, trial.M, 300))
        assert trial.passed == (trial.p <= trial.level)
    assert len(verdict.accepted) == verdict.chosen[0].k - verdict.chosen[0].n > 1000

    stored = Plan.from_dict(json.loads(json.dumps(plan.as_dict())))
    again = judge(stored, wrong[stored.sample])
    assert json.dumps([asdict(trial) for trial in again.trials]) == json.dumps(
        [asdict(t) for t in verdict.trials]
    )
    assert plan_faults(stored, Contract(0.1)) == []


def test_a_seed_gives_the_same_sample_in_every_version():
    assert plan_of("band").sample[:5].tolist() == [855, 921, 269, 1185, 11]


@pytest.mark.parametrize("kind", ["band", "chain"])
def test_edits_to_a_plan_are_found(kind):
    plan = plan_of(kind)
    (part,) = plan.parts
    edits = [
        replace(plan, look=2),
        changed(plan, level=0.5),
        changed(plan, limits=tuple((seen, unseen - 5) for seen, unseen in part.limits)),
        changed(plan, limits=part.limits[::-1]),
        changed(plan, allowance=replace(part.allowance, of_accepted=0.2)),
        changed(plan, pool=part.pool // 2),
        changed(plan, opens=() if part.opens else (2, 1)),
    ]
    assert all(plan_faults(edit, Contract(0.1)) for edit in edits)


def test_an_unsettled_sample_is_refused():
    with pytest.raises(ValueError, match="samples 300 items, but 299"):
        judge(plan_of("band"), np.zeros(299))
