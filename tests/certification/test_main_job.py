"""From stored predictions to certified labels."""

import json
from itertools import pairwise

import numpy as np
import pytest

from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.cohorts.cohort import secret_seed
from certification.engine.jobs import pass_now
from certification.models import Certificate, Look
from certification.options import Humans, LabelBudget
from certification.replay import Labelled, play
from labelstats import selective
from projects import jobs
from tests.certification.studies import Lab, reviews

pytestmark = pytest.mark.django_db


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_every_item_gets_a_label_and_the_promise_holds(tmp_path):
    lab = Lab.of(reviews(400, error=0.15, seed=1))
    lab.contract(error=0.15)
    assert lab.status()["status"] == "insufficient"
    assert lab.status()["labels_needed"] > 0
    assert not lab.open("verify").exists()

    found = lab.finish()
    assert (found["status"], found["certified"]) == ("met", True)
    assert found["alpha"] == pytest.approx(0.1 * 6 / np.pi**2 / found["look"] ** 2)
    lab.finish(purposes=("audit", "verify", "control"))

    write_bundle(lab.host.project, tmp_path)
    rows = lines(tmp_path / "labels.jsonl")
    machine = [row for row in rows if row["label_origin"] == "auto"]
    assert [row["status"] for row in rows] == ["accepted"] * 400
    assert len(machine) == lab.status()["accepted"] > 100
    assert sum(row["label"] != lab.rows[row["id"]]["truth"] for row in machine) <= 0.15 * len(machine)
    assert {row["contract_version"] for row in machine} == {found["certificate_id"]}
    seen = {(row["purpose"], row["visibility"]) for row in lines(tmp_path / "answers.jsonl")}
    assert seen - {("verify", "shown"), ("control", "blind")} == {
        ("calibrate", "blind"),
        ("certify", "blind"),
        ("audit", "blind"),
    }
    assert check(tmp_path).problems == []


@pytest.mark.parametrize(
    ("budget", "per_class", "error"), [(None, False, 0.15), (90, False, 0.2), (None, True, 0.2)]
)
def test_one_seed_gives_the_same_draws_and_result_in_replay_and_live(budget, per_class, error):
    rows = reviews(400, error=0.12, seed=3)
    lab = Lab.of(rows, sections=[LabelBudget(human_labels=budget), Humans(audit_rate=0)])
    lab.contract(error=error, per_class=per_class)
    lab.finish()

    table = Labelled(
        labels=["neg", "pos"],
        models=["guess"],
        human=np.array([row["truth"] == "pos" for row in rows], dtype=int),
        machine=np.array([[row["guess"]["label"] == "pos" for row in rows]], dtype=int),
        confidence=np.array([[row["guess"]["confidence"] for row in rows]]),
        texts=[row["text"] for row in rows],
    )
    study = table.study(secret_seed(lab.project, "sentiment", 0, "selective"), budget)
    steps = [
        step for step, _ in play(study, selective.ErrorContract(error, per_class=per_class), table.wrong)
    ]
    drawn = [
        step.items if isinstance(step, selective.DevDraw) else step.sample
        for step, after in pairwise(steps)  # a plan that goes on to another stage is followed by that plan
        if isinstance(step, selective.DevDraw) or isinstance(after, selective.Verdict)
    ]
    assert [draw.arrays["positions"].tolist() for draw in lab.draws()] == [each.tolist() for each in drawn]
    accepted = np.flatnonzero(Certificate.objects.get().arrays["tier"] == 0)
    assert accepted.tolist() == sorted(steps[-1].accepted.tolist())


def test_a_judge_that_is_right_80_percent_with_flat_confidence_is_infeasible_and_gets_its_interval():
    lab = Lab.of(reviews(288, error=0.2, flat=True))
    lab.contract("ppi", "share")
    lab.contract(name="accuracy", error=0.1)
    lab.finish()

    assert (lab.status("accuracy")["status"], lab.status("accuracy")["accepted"]) == ("infeasible", 0)
    share, truth = lab.status("share"), np.mean([row["truth"] == "pos" for row in lab.rows.values()])
    assert (share["status"], share["estimates"]["pos"]["level"]) == ("met", 0.9)
    assert share["estimates"]["pos"]["lo"] < truth < share["estimates"]["pos"]["hi"]
    assert lab.open("verify").count() + lab.project.requests.filter(status="done").count() == 288


@pytest.mark.parametrize("size", [200, 3000])
def test_a_pass_that_finds_nothing_new_reads_no_prediction_and_adds_nothing(
    size, django_assert_max_num_queries
):
    lab = Lab.of(reviews(size))
    lab.contract(error=0.15)
    before = (lab.project.requests.count(), len(lab.draws()), Look.objects.count())
    with django_assert_max_num_queries(70) as queries:
        pass_now(lab.project)
    assert not [query for query in queries if "judging_prediction" in query["sql"]]
    assert (lab.project.requests.count(), len(lab.draws()), Look.objects.count()) == before


def test_answers_alone_wake_the_engine_and_an_idle_page_does_not(lab):
    lab.contract(error=0.3)
    while lab.work():
        assert lab.project.jobs.filter(status="queued").count() == 1
        jobs.drain(lab.project)
    assert lab.status()["status"] == "met"
    lab.finish(purposes=("verify", "control"))
    lab.people[0].next()
    jobs.drain(lab.project)
    assert (lab.people[0].next(), lab.project.jobs.filter(status="queued").exists()) == (None, False)
