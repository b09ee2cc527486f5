"""The corrector and its text model, and the limit that a chain keeps for a clean sample."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import chi2
from sklearn.kernel_ridge import KernelRidge

from benchmarks.correction import DATASET, HOSTILE, beyond_help
from certification.replay import Labelled, play, replay
from labelstats.selective import DevDraw, ErrorContract, Plan, PlanPart, TextVectors, least_bound
from labelstats.selective.correction import correct
from labelstats.selective.exact import Allowance, Chain, Counts, Limit, Sampling


def worded(size, seed=0):
    """A model that is right on 70%, and texts in which one word of twenty gives the label away."""
    rng = np.random.default_rng(seed)
    word = rng.integers(20, size=size)
    human, texts = word % 2, [f"about {chr(97 + each) * 3} w{rng.integers(50)}" for each in word]
    return Labelled(
        [], ["model"], human, (human ^ (rng.random(size) < 0.3))[None], rng.random((1, size)), texts
    )


def taught(table, count):
    study, dev = table.study(0, corrected=True), np.arange(len(table.human)) < count
    return replace(
        study, called=~study.called, dev=dev, truth=np.where(dev, table.human, -1), wrong=table.wrong & dev
    )


def test_text_scores_are_scikit_learns_kernel_ridge_without_the_text_itself():
    rng = np.random.default_rng(0)
    vectors, targets = TextVectors.of(worded(40).texts, rng.normal(size=(40, 3))), rng.normal(size=(30, 2))
    scores, x = vectors.scores(np.arange(30), targets, np.full(30, 0.7)), vectors.terms.toarray()
    x = np.hstack([x, vectors.embeddings])
    assert scores[30:] == pytest.approx(KernelRidge(alpha=0.7).fit(x[:30], targets).predict(x[30:]), abs=1e-4)
    assert scores[:1] == pytest.approx(
        KernelRidge(alpha=0.7).fit(x[1:30], targets[1:]).predict(x[:1]), abs=1e-4
    )


def test_terms_are_weighted_by_one_plus_their_chi_squared():
    uses = np.random.default_rng(0).random((200, 3)) < 0.3
    labels = stats.rankdata(uses[:, 0], "ordinal") > 100  # half, and all that use term 0
    vectors = TextVectors(sparse.csr_matrix(np.float32(uses)), np.zeros((200, 0)))
    weights = (
        vectors.weighted(np.arange(200), np.eye(2)[labels * 1] - 0.5).terms.max(axis=0).toarray()[0] ** 2
    )
    expected = 1 + chi2(uses, labels)[0]
    assert weights / weights.sum() == pytest.approx(expected / expected.sum(), rel=1e-4)
    assert weights @ uses.sum(axis=0) == pytest.approx(uses.sum(), rel=1e-4)


def test_twenty_labels_find_the_cut_of_a_model_that_gives_one_answer():
    errors = []
    for seed in range(10):
        human = (rng := np.random.default_rng(seed)).integers(2, size=400)
        table = Labelled([], ["model"], human, 0 * human[None], rng.normal(0.8 - 0.2 * human, 0.03)[None])
        errors.append((correct(taught(table, 20)).study.classes[0] != human).mean())
    assert np.mean(errors) < 0.06


def test_a_corrector_with_nothing_to_add_seldom_wins_by_luck():
    tables = (beyond_help(60, "", seed) for seed in range(60))
    assert sum(bool(correct(taught(table, 60)).tiers) for table in tables) <= 3


@pytest.mark.parametrize("text", ["", "同じ文です"])
def test_texts_that_say_nothing_do_no_harm(text):
    table = replace(worded(200), texts=[text] * 200)
    assert not table.clues.texts_tell
    assert np.isfinite(correct(taught(table, 50)).study.confidence).all()


def test_a_corrector_learns_from_words_and_reads_no_label_outside_the_dev_set():
    table = worded(600)
    study = taught(table, 120)
    found = correct(study)
    assert found.tiers == [0] and (found.study.classes[0] != table.human).mean() < 0.05
    other = correct(replace(study, truth=np.where(study.dev, table.human, 1 - table.human)))
    assert np.array_equal(other.study.confidence, found.study.confidence)


def test_a_later_tier_is_corrected_by_the_one_before():
    human = np.arange(300) % 2
    machine = np.array([human, np.random.default_rng(0).integers(2, size=300)])
    found = correct(taught(Labelled([], ["a", "b"], human, machine, np.ones((2, 300))), 60))
    assert 1 in found.tiers and (found.study.classes[1] == human).all()


def test_scope_dataset_gets_a_test_that_cannot_fail():
    for seed in range(6):
        table = beyond_help(1000, "that repeat the model", seed)
        played = play(table.study(seed, corrected=True), DATASET, table.wrong, table.human)
        (plan,) = (step for step, _ in played if isinstance(step, Plan))
        assert isinstance(plan.parts[0].test, Limit)


def test_lessons_stay_within_a_budget_and_save_labels():
    table, contract = worded(600), ErrorContract(0.1)
    steps = [step for step, _ in play(table.study(0, corrected=True), contract, table.wrong, table.human)]
    assert any("least sure" in step.description for step in steps if isinstance(step, DevDraw))
    runs = [replay(table, contract, seed=seed, budget=250, corrected=True) for seed in range(5)]
    assert max(run.human_labels for run in runs) <= 250
    assert np.median([run.accepted for run in runs]) > 300
    assert not replay(table, contract, seed=0, budget=250).accepted


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_studies_rarely_break_the_promise(name):
    assert sum(not HOSTILE[name](seed).kept_promise for seed in range(8)) <= stats.binom.ppf(0.99, 8, 0.1)


def test_a_clean_sample_is_accepted_where_the_ceilings_are_too_high_to_use():
    sampling = Sampling(600, 100, 0.06, Allowance(0.1, None, 600, 600))
    places = np.arange(0, 600, 6)
    counts = Counts.of(600, places, places >= 560)
    chain = Chain(((400, 45.0), (600, 60.0)))
    assert not chain.run(sampling, counts, 0.5).passed
    trial = chain.with_clean(sampling).run(sampling, counts, 0.5)
    assert (trial.passed, trial.k, trial.x) == (True, 564, 0)
    assert trial.level == pytest.approx(stats.hypergeom.pmf(0, 600, trial.bound + 1, 100))
    assert trial.level <= 0.05 * sampling.level


def test_a_short_clean_start_does_not_stand_in_for_a_chain_that_failed():
    sampling, places = Sampling(600, 100, 0.06, Allowance(None, 0.1, 600, 600)), np.arange(0, 600, 6)
    chain = Chain.starting_at(400, sampling).with_clean(sampling)
    assert chain.clean == 60 and not chain.run(sampling, Counts.of(600, places, places >= 30), 0.5).passed


def test_a_clean_limit_takes_only_its_share_of_a_margin():
    sampling, items = Sampling(600, 100, 0.06, Allowance(0.1, None, 600, 600)), np.arange(600)
    chain, places = Chain(((400, 45.0), (600, 60.0))).with_clean(sampling), items[::6]
    trial = chain.run(sampling, Counts.of(600, places, places >= 560), 0.5)
    part = PlanPart(None, items, items * 0, 100, 0, sampling.level, chain, sampling.allowance, 0.5, 0.0)
    bound = least_bound(part, trial, 1.25 * sampling.level)
    assert stats.hypergeom.pmf(0, 600, bound + 1, 100) <= 1.25 * trial.level
