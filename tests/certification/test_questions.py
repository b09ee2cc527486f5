"""The contracts for groups, differences and regressions, from the form to a bundle that verifies."""

import json
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pytest

from annotation.options import Assignment
from certification import contracts
from certification.engine.looks import record_of
from certification.kinds import KINDS
from certification.kinds.questions.difference import verdict_of
from certification.models import Certificate
from certification.options import LabelBudget
from certification.questions.columns import period_of
from certification.questions.posing import compared
from potato_site.project_file import loading
from projects.errors import Invalid
from tests.cast import SENTIMENT, join
from tests.certification.studies import OTHER, Lab
from tests.certification.test_kinds import SHAPES, verifies

pytestmark = pytest.mark.django_db
B_AND_A = {"by": "version", "group": "B", "baseline": "A", "label": "pos"}


def outputs(tasks, versions="AB", *, shares=(0.3, 0.8), start=0):
    """Each version's output for each task. The machine flatters version A."""
    rng, rows = np.random.default_rng(start), []
    for task in range(tasks):
        lot = rng.random()
        for version in versions:
            truth = "pos" if lot < shares[version != "A"] else "neg"
            guess = "pos" if version == "A" and task % 3 == 0 else OTHER[truth] if task % 20 == 1 else truth
            rows.append(
                {
                    "id": f"r{start + len(rows)}",
                    "text": f"output {start + len(rows)}",
                    "truth": truth,
                    "guess": {"label": guess, "confidence": round(rng.random(), 2)},
                    "version": version,
                    "task": f"task-{task}",
                    "length": task % 7 or "",
                    "day": f"{date(2025, 1, 1) + timedelta(task)}T10:00:00Z",
                }
            )
    return rows


def share(rows, **where):
    return np.mean([row["truth"] == "pos" for row in rows if where.items() <= row.items()])


def test_a_paired_difference_is_forecast_drawn_in_pairs_and_told_in_a_sentence(tmp_path):
    lab = Lab.of(rows := outputs(60, "ABC"))
    lab.contract("difference", **B_AND_A, paired="task", better="higher", items=50)
    waiting = lab.status()
    assert "difference" not in waiting and waiting["notes"][0].startswith(
        "Forecast: with 50 labels, expect a width"
    )
    drawn = [lab.rows[name] for name in lab.ids(lab.draws()[0])]
    assert {row["version"] for row in drawn} == {"A", "B"} and len({row["task"] for row in drawn}) == 25
    assert sum(first["task"] == second["task"] for first, second in pairwise(drawn)) < 5
    found = lab.finish()
    answer, truth = found["difference"], share(rows, version="B") - share(rows, version="A")
    assert (found["status"], answer["verdict"], answer["more_labels"]) == ("met", "better", None)
    assert answer["machine_only"] < truth and 0 < answer["lo"] < truth < answer["hi"]
    assert found["headline"].startswith("“B” is better than “A” by ")
    assert "the project's 180 items and more like them. The question concerns 120 of" in found["headline"]
    verifies(lab, tmp_path)
    assert "task-1" not in (tmp_path / "evidence.jsonl").read_text()
    certificate = Certificate.objects.get()
    record = record_of(certificate.look, certificate.answers, {})
    assert KINDS["difference"].faults(replace(record, seed=record.seed + 1))


def test_more_labels_reuse_the_first_sample_and_are_held_to_a_stricter_level():
    lab = Lab.of(outputs(150, shares=(0.45, 0.65)))
    lab.contract("difference", **B_AND_A, about="items", items=20)
    first = lab.finish()
    more = first["difference"]["more_labels"]
    assert (
        first["difference"]["verdict"] == "unknown"
        and f"About {more} more labels would tell" in first["headline"]
    )
    assert f"sample {20 + more} items" in first["next_step"]
    lab.contract("difference", **B_AND_A, about="items", items=20, better="higher", margin=0.5)
    again = lab.status()
    assert (again["difference"]["verdict"], again["reading"], lab.open("certify").count()) == (
        "no_worse",
        1,
        0,
    )
    lab.contract("difference", **B_AND_A, about="items", items=80)
    assert 60 <= lab.open("certify").count() <= 64
    second = lab.finish()
    assert (second["reading"], round(second["difference"]["level"], 3)) == (2, 0.97)


def test_a_budget_that_is_short_still_makes_the_second_sample_larger_than_the_first():
    lab = Lab.of(outputs(100), sections=[LabelBudget(human_labels=60)])
    lab.contract("difference", **B_AND_A, items=40)
    lab.finish()
    lab.contract("difference", **B_AND_A, items=150)
    assert lab.finish()["difference"]["n"] == 52 and lab.project.requests.filter(status="done").count() <= 60
    lab.contract("groups", by="day", period="week", items=100)
    assert lab.status()["status"] == "infeasible" and "the budget has" in lab.status()["headline"]


def test_a_version_that_arrives_later_is_waited_for_and_every_cohort_joins_the_answer(tmp_path):
    lab = Lab.of(outputs(30, "A"))
    lab.contract("difference", **B_AND_A, paired="task", items=30)
    assert lab.status()["headline"] == "No item has “B” in the column “version”. Its values: A."
    lab.add(outputs(30, "B", start=30))
    assert lab.finish()["groups"][0]["N"] == 30
    lab.add(outputs(20, "B", start=60))
    waiting = lab.status()
    assert (waiting["status"], "difference" in waiting) == ("insufficient", False)
    assert "the 60 items whose sample is in" in waiting["headline"]
    lab.finish()
    lab.add(outputs(1, "C", start=80))
    found = lab.status()
    assert (found["status"], [each["N"] for each in found["groups"]], len(found["cohorts"])) == (
        "met",
        [50, 30],
        3,
    )
    verifies(lab, tmp_path)
    assert (
        join(lab.project, "organiser", "manager")
        .browser()
        .get("/p/reviews/contracts/certificate")
        .status_code
        == 200
    )


def test_the_next_version_is_compared_with_the_last_on_the_labels_that_the_last_has(tmp_path):
    lab = Lab.of(outputs(30))
    lab.contract("difference", "B", **B_AND_A, items=24)
    lab.finish()
    lab.contract("difference", "C", **B_AND_A | {"group": "C", "baseline": "B"}, items=24)
    assert lab.status("C")["headline"].startswith("No item has “C”")
    lab.add(outputs(30, "C", start=60))
    lab.finish()
    found = lab.status("C")
    assert (found["status"], found["reading"], found["difference"]["n"]) == ("met", 1, 24)
    assert lab.project.requests.filter(status="done").count() <= 38
    verifies(lab, tmp_path)


@pytest.mark.parametrize(
    ("better", "margin", "lo", "hi", "verdict"),
    [
        ("neither", 0, 0.01, 0.2, "higher"),
        ("neither", 0, -0.2, -0.01, "lower"),
        ("higher", 0, -0.01, 0.2, "unknown"),
        ("higher", 0.02, -0.01, 0.2, "no_worse"),
        ("higher", 0.02, -0.1, -0.01, "unknown"),
        ("higher", 0.02, -0.1, -0.03, "worse"),
        ("lower", 0.02, -0.1, -0.03, "better"),
        ("lower", 0.02, -0.1, 0.01, "no_worse"),
        ("lower", 0, 0.01, 0.1, "worse"),
    ],
)
def test_the_verdict_follows_the_interval(better, margin, lo, hi, verdict):
    assert verdict_of({"better": better, "margin": margin}, lo, hi) == verdict


def test_a_regression_codes_text_leaves_out_gaps_and_survives_a_renamed_label(tmp_path):
    lab = Lab.of(outputs(70))
    contract = lab.contract(
        "regression", label="pos", predictors=["version", "length"], cluster="task", items=70
    )
    found = lab.finish()
    version, length = found["coefficients"]
    assert (version["name"], version["against"], length["name"], found["used"]) == (
        "version=B",
        "A",
        "length",
        120,
    )
    assert 0 < version["lo"] < 2.2 < version["hi"] and length["lo"] < 0 < length["hi"]
    manager = join(lab.project, "organiser", "manager")
    assert "Odds ratio" in manager.browser().get(contract.get_absolute_url()).text
    change = {"changes": [{"action": "rename", "name": "pos", "to": "good"}], "meaning_changed": False}
    reply = manager.browser().post("/api/v1/projects/reviews/schemes/sentiment/labels", change, format="json")
    assert reply.status_code == 200, reply.text
    lab.advance()
    assert (lab.status()["label"], lab.status()["coefficients"]) == ("good", found["coefficients"])
    verifies(lab, tmp_path)


def test_shares_by_month_and_a_second_column_sample_every_group(tmp_path):
    lab = Lab.of(rows := outputs(62))
    lab.contract("groups", by="day", period="month", and_by="version", items=48)
    found = lab.finish()
    figures = [each for each in found["groups"] if each["label"] == "pos"]
    assert [each["name"] for each in figures] == ["2025-01, A", "2025-01, B", "2025-02, A", "2025-02, B"]
    assert min(each["n"] for each in figures) >= 10 and "leaves out 6 items" in found["headline"]
    assert figures[0]["lo"] <= share(rows[:62], version="A") <= figures[0]["hi"]
    verifies(lab, tmp_path)


@pytest.mark.parametrize(
    ("cell", "period", "expected"),
    [
        ("2025-01-01T23:30:00-05:00", "day", "2025-01-01"),
        ("2025/01/01", "week", "2024-12-30"),
        ("2025-01", "month", "2025-01"),
        ("2025/3", "month", "2025-03"),
        ("2025-3-5 10:00", "day", "2025-03-05"),
        ("20250305T1000", "day", "2025-03-05"),
        ("2025-03", "day", "(no date)"),
        ("2025-02-30", "month", "(no date)"),
        ("1701011200", "month", "(no date)"),
        ("1/2/2025", "month", "(no date)"),
    ],
)
def test_a_date_is_read_as_it_is_written(cell, period, expected):
    assert period_of(cell, period) == expected


def test_a_mean_is_compared_and_regressed_on_a_scale(tmp_path):
    rows = [
        row | {"truth": "4" if row["version"] == "B" else "2", "guess": {"label": "3", "confidence": 0.5}}
        for row in outputs(20)
    ]
    lab = Lab.of(rows, scheme={"name": "q", "type": "likert", "options": {"size": 5}})
    lab.contract("difference", "d", by="version", group="B", baseline="A", items=30)
    lab.contract("regression", "r", predictors=["version"], items=30)
    lab.finish()
    assert lab.status("d")["difference"]["estimate"] == pytest.approx(2)
    assert lab.status("r")["coefficients"][0]["estimate"] == pytest.approx(2)
    verifies(lab, tmp_path)


@pytest.mark.parametrize("shape", ["multiselect", "span", "number"])
def test_other_shapes_of_answer_give_shares_or_a_mean(shape, tmp_path):
    scheme, truth, guess, _ = SHAPES[shape]
    rows = [row | {"truth": truth, "guess": {"label": guess, "confidence": 0.5}} for row in outputs(12)]
    lab = Lab.of([rows[0] | {"guess": None}, *rows[1:]], scheme={"name": "q", **scheme})
    lab.contract("groups", by="version", items=24)
    found = {each["label"]: (each["estimate"], each["machine_only"]) for each in lab.finish()["groups"]}
    wanted = {"multiselect": {"x": (1, 1), "y": (1, 0), "z": (0, 0)}, "span": {"x": (1, 1), "y": (1, 0)}}
    assert found == {key: pytest.approx(both) for key, both in wanted.get(shape, {None: (4, 5)}).items()}
    verifies(lab, tmp_path)


def test_a_sample_that_everybody_skips_gives_no_figure_and_can_be_drawn_again():
    lab = Lab.of(outputs(30))
    contract = lab.contract("difference", **B_AND_A, items=10)
    found = lab.finish(skip=lambda task: True)
    assert (found["status"], found["can_retest"], "difference" in found) == ("insufficient", True, False)
    assert (
        "no settled answer"
        in join(lab.project, "organiser", "manager").browser().get(contract.get_absolute_url()).text
    )
    lab.retest()
    assert lab.finish()["difference"]["lo"] is not None


def test_a_project_file_holds_each_kind_and_checks_its_columns(tmp_path):
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, outputs(10))))
    asked = [
        {"kind": "difference", "by": "length", "group": 1, "baseline": 2.0, "label": "pos"},
        {"kind": "regression", "label": "pos", "predictors": ["version", "length"]},
        {"kind": "groups", "by": "day", "period": "week"},
    ]
    keys = {
        "annotation_task_name": "Outputs",
        "data_files": ["items.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "annotation_schemes": [
            {"annotation_type": "radio", "name": "q", "description": "?", "labels": ["pos", "neg"]}
        ],
        "labeling_engine": {
            "sources": [{"id": "guess", "kind": "static", "field": "guess"}],
            "contracts": [each | {"schema": "q"} for each in asked],
        },
    }
    (path := tmp_path / "config.yaml").write_text(loading.write(keys))
    project = loading.load(path)
    assert compared(project.contracts.get(kind="difference").options) == ["1", "2"]
    path.write_text(before := loading.as_yaml(project), encoding="utf-8")
    assert loading.as_yaml(loading.load(path)) == before and "period: week" in before
    path.write_text(loading.write(keys).replace("version", "vresion"))
    with pytest.raises(Invalid, match="vresion"):
        loading.load(path)


def test_blind_labels_from_ordinary_work_are_used_and_a_budget_is_kept(tmp_path):
    lab = Lab.of(outputs(40), sections=[LabelBudget(human_labels=12)])
    Assignment(order="fixed").save(lab.host.project)
    for _ in range(30):
        task = lab.people[0].next()
        lab.people[0].answer(task, lab.truth(task))
    lab.set(Assignment(order="engine"))
    lab.contract("difference", **B_AND_A, items=60)
    assert lab.open("certify").count() == 12
    lab.people.insert(0, join(lab.project, "colleague"))  # the first still holds an ordinary item
    assert lab.finish()["difference"]["n"] == 42
    verifies(lab, tmp_path)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("difference", B_AND_A | {"label": ""}, "Name the label whose share you want. The labels: pos, neg"),
        ("difference", B_AND_A | {"group": "A"}, "two different values"),
        ("difference", B_AND_A | {"margin": 0.02}, "A margin needs"),
        ("difference", B_AND_A | {"margin": 2, "better": "higher"}, "write 0.02"),
        ("difference", B_AND_A | {"paired": "tsak"}, "no column 'tsak'"),
        ("regression", {"label": "pos", "predictors": ["version", "lenght"]}, "no column 'lenght'"),
        ("regression", {"label": "good", "predictors": ["version"]}, "no label 'good'"),
    ],
)
def test_options_that_make_no_sense_are_refused(kind, options, message):
    lab = Lab.of(outputs(2), scheme=SENTIMENT, people=())
    with pytest.raises(Invalid, match=message):
        contracts.save(lab.host, lab.scheme, kind, options)


def test_columns_that_cannot_answer_are_named_before_anybody_labels():
    lab = Lab.of([row | {"twin": row["version"]} for row in outputs(30)])
    for kind, options, message in [
        ("regression", {"predictors": ["text"]}, "has text such as “output 0”"),
        ("regression", {"predictors": ["version", "twin"]}, "follows from the others"),
        ("regression", {"predictors": ["length"], "cluster": "version"}, "5 or more values of “version”"),
        ("regression", {"predictors": ["length"], "items": 10}, "needs a sample of 20 items"),
        ("difference", B_AND_A | {"paired": "text"}, "pairs nothing"),
        ("groups", {"by": "task", "period": "week"}, "holds no dates"),
        ("groups", {"by": "text"}, "0 groups of 10 items"),
    ]:
        lab.contract(kind, **{"label": "pos"} | options)
        assert message in lab.status()["headline"] and not lab.draws()
