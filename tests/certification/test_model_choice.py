"""The pilot that compares labellers before the long run."""

import numpy as np
import pytest

from certification.models import Look
from judging import labellers
from labelstats import model_choice, selective
from tests.cast import join
from tests.certification.studies import OTHER, Lab, reviews
from tests.certification.test_correction import one_answer
from tests.fake_model import FakeModel, verdict
from tests.judging.helpers import connect
from tests.wording import internal_names

ERRORS = [0.2, 0.03, 0.45]


def simulated(seed, size=4000):
    """Three models that err where they are least sure. The first 150 items are dev."""
    rng = np.random.default_rng(seed)
    doubt, dev = rng.random((3, size)), np.arange(size) < 150
    wrong = rng.random((3, size)) < np.array(ERRORS)[:, None] * np.array(
        [4 * doubt[0] ** 3, 2 * doubt[1], 1 + 0 * doubt[2]]
    )
    return doubt, wrong, dev


def study_of(doubt, wrong, dev, seed):
    return selective.StudyData(
        np.zeros(doubt.shape, int), 1 - doubt, np.ones(doubt.shape, bool), wrong, dev, ~dev, seed
    )


def test_the_forecast_is_near_what_the_engine_then_certifies():
    contract, forecast, got = selective.ErrorContract(0.1), np.zeros(3), np.zeros(3)
    for seed in range(4):
        doubt, wrong, dev = simulated(seed)
        sample = study_of(doubt[:, :350], wrong[:, :350] & dev[:350], dev[:350], seed)
        found = {each.tiers: each for each in model_choice.compare(sample, contract, 3850, [0, 0, 0], 0.1)}
        for tier in range(3):
            study = study_of(doubt[[tier]], wrong[[tier]], dev.copy(), seed)
            while isinstance(step := selective.next_step(study, contract), selective.DevDraw):
                study.dev[step.items] = True
            if isinstance(step, selective.Plan):
                got[tier] += len(selective.judge(step, wrong[tier, step.sample]).accepted) / 4
            forecast[tier] += found[tier,].accepted / 4
    assert forecast == pytest.approx(got, abs=0.15 * 3850)
    assert forecast[2] == 0


@pytest.mark.parametrize(
    ("prices", "best"),
    [
        ([0.001, 0.001, 0], (1,)),
        ([0.0001, 0.03, 0], (0, 1)),
        ([0.001, 1, 0], (0,)),
        ([1, 1, 1], ()),
        ([0, None, 0], (0,)),
    ],
)
def test_the_best_choice_follows_the_prices(prices, best):
    doubt, wrong, dev = simulated(0, 350)
    found = model_choice.compare(
        study_of(doubt, wrong, dev, 0), selective.ErrorContract(0.1), 50_000, prices, 0.1
    )
    assert found[0].tiers == best
    assert found[0].total_usd == pytest.approx(found[0].model_usd + 0.1 * (50_000 - found[0].accepted))


@pytest.mark.django_db
def test_every_labeller_is_tried_on_a_sample_only_and_no_look_is_spent():
    lab = Lab.of(reviews(1000, error=0.03), sources=())

    def answer(call):
        row = lab.rows[f"r{call.item.split()[-1]}"]
        flipped = call.body["model"] == "poor" and int(row["id"][1:]) % 2
        return verdict(OTHER[row["truth"]] if flipped else row["guess"]["label"], row["guess"]["confidence"])

    with FakeModel(answer) as model:
        for name, price in (("poor", 1), ("good", 10)):
            connection = connect(lab.project, model, name=name, model=name, input_price=price, output_price=0)
            labellers.define(lab.host.project, name, "llm", settings={}, connection=connection)
        contract = lab.contract("model_choice", error=0.15)
        assert not model.calls
        found = lab.finish()
    assert len(model.calls) == 2 * (60 + 200)
    assert "the least cost is expected from good: " in found["headline"]
    best = Look.objects.get(alpha=None).plan["choices"][0]
    assert best["model_usd"] == pytest.approx(740 * 100 * 10 / 1e6)
    page = join(lab.project, "manager", "manager").browser().get(contract.get_absolute_url()).text
    assert ("people alone" in page, list(internal_names(page))) == (True, [])


@pytest.mark.django_db
def test_a_model_that_correction_rescues_is_forecast_with_it():
    lab = Lab.of(one_answer(400))
    lab.contract("model_choice", error=0.1)
    assert "the least cost is expected from guess (corrected): " in lab.finish()["headline"]
    assert Look.objects.get().plan["choices"][0]["accepted"] > 200  # only 170 of its own labels are right
