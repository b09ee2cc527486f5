"""Every figure is about the items that it names, however they arrived."""

import json

import numpy as np
import pytest

from annotation import gate
from annotation.models import Answer
from certification import contracts
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.documents import issuing, rendering
from certification.engine import passes
from certification.engine.jobs import pass_now
from certification.models import Look, Study
from certification.options import Humans, LabelBudget
from judging import labellers
from judging.kinds.static import store_file
from projects import jobs
from tests.cast import add_items, edit_scheme, join
from tests.certification.studies import EVERYTHING, Lab, reviews

pytestmark = pytest.mark.django_db


def share(lab, label="pos"):
    return np.mean([row["truth"] == label for row in lab.rows.values()])


def holds(found, truth):
    return found["lo"] <= truth <= found["hi"]


def test_after_a_second_import_every_surface_gives_one_figure_for_the_project(tmp_path):
    lab = Lab.of(reviews(150, error=0.01, positive=0.05), sections=[Humans(audit_rate=0)])
    contract = lab.contract("ppi", "share")
    lab.contract(name="accuracy", error=0.2)
    lab.finish(purposes=EVERYTHING)
    add_items(lab.host.project, later := reviews(450, positive=0.5, seed=1, start=150))
    lab.rows |= {row["id"]: row for row in later}

    unread = lab.status("share")  # no pass has seen the new items
    assert (unread["status"], unread["estimates"]["pos"]["estimate"]) == ("insufficient", None)
    assert holds(unread["estimates"]["pos"], share(lab))
    assert "Report it" not in unread["next_step"]

    lab.advance()
    lab.finish()
    found, kept = lab.status("share"), lab.status("accuracy")
    assert (found["status"], found["estimates"]["pos"]["N"]) == ("met", 600)
    assert holds(found["estimates"]["pos"], share(lab))
    assert found["estimates"]["pos"]["hi"] - found["estimates"]["pos"]["lo"] < 0.15
    assert "the project's 600 items" in found["headline"]

    written = write_bundle(lab.host.project, tmp_path)["schemes"]["sentiment"]
    assert kept["accepted"] == written["delivered"]["auto:accepted"] == round(600 * kept["coverage"])
    assert "2 tests of different items" in kept["headline"] and "at least 80%" in kept["headline"]
    assert [written["contracts"][name]["statement"] for name in ("share", "accuracy")] == [
        found["headline"],
        kept["headline"],
    ]
    browser = join(lab.project, "manager", "manager").browser()
    for address in (contract.get_absolute_url(), "/p/reviews/contracts", "/p/reviews/contracts/certificate"):
        assert found["headline"].replace("'", "&#x27;") in browser.get(address).text
    assert check(tmp_path).problems == []


def test_a_new_cohort_is_planned_from_earlier_labels_and_needs_no_pilot(met):
    met.add(reviews(120, error=0, seed=1, start=120))
    assert [(draw.purpose, draw.start) for draw in met.draws(ended_at=None)] == [("certify", 120)]
    assert met.finish()["cohorts"][1]["tested"]["result"]["borrowed"] > 20


def test_files_that_arrive_before_anybody_labels_cost_what_one_file_does():
    rows, spent = reviews(500, error=0.02), []
    for size in (500, 50):
        lab = Lab.of(rows[:size])
        lab.contract("ppi", "share")
        lab.contract(name="accuracy", error=0.1)
        for start in range(size, 500, size):
            lab.add(rows[start : start + size])
        assert lab.finish(purposes=EVERYTHING)["status"] == lab.status("accuracy")["status"] == "met"
        assert lab.project.studies.count() == 2
        spent.append(Answer.objects.filter(scheme=lab.scheme).count())
        lab.project.delete()
    assert spent[1] <= 1.25 * spent[0]


def test_items_that_arrive_during_a_look_wait_for_it_and_form_one_cohort(lab, look):
    for start in (120, 160, 200):
        lab.add(reviews(40, error=0, seed=start, start=start))
    assert Look.objects.count() == 1
    assert "Items 121 to 240: Their sample comes after" in lab.status()["headline"]
    found = lab.finish()
    assert [(each["population"]["stop"], each["status"]) for each in found["cohorts"]] == [
        (120, "met"),
        (240, "met"),
    ]


def test_one_new_item_widens_the_interval_and_joins_the_next_ones():
    lab = Lab.of(reviews(200))
    lab.contract("ppi", items=40)
    before = lab.finish()["estimates"]["pos"]
    lab.add(reviews(1, start=200))
    found = lab.status()
    after = found["estimates"]["pos"]
    assert (found["status"], after["N"], lab.open("certify").count()) == ("met", 201, 0)
    assert (after["lo"], after["hi"]) == pytest.approx(
        (before["lo"] * 200 / 201, (before["hi"] * 200 + 1) / 201)
    )
    lab.add(reviews(49, start=201))
    found = lab.finish()
    assert [each["population"]["start"] for each in found["cohorts"]] == [0, 200]
    assert (found["status"], found["left_out"], found["n_cert"]) == ("met", 0, 48)


def test_another_estimate_reuses_the_samples_of_every_cohort():
    lab = Lab.of(reviews(100))
    lab.contract("ppi", "first", items=20)
    lab.finish()
    lab.add(reviews(100, seed=1, start=100))
    lab.finish()
    lab.contract("ppi", "second", items=20, confidence=0.95)
    assert (lab.status("second")["status"], lab.project.requests.count()) == ("met", 30)


def test_an_estimate_covers_the_items_that_were_shown_with_the_machines_answer(tmp_path):
    rows = reviews(400, error=0, positive=0.1)
    for row in rows[:150]:  # hard ones, which the machine may not keep
        row |= {"truth": "pos", "guess": {"label": "neg", "confidence": 0.3}}
    # With a budget, people are not asked for the hard ones before the test.
    lab = Lab.of(rows, sections=[Humans(audit_rate=0), LabelBudget(human_labels=399)])
    lab.contract(name="accuracy", error=0.1, own_labels=True)
    lab.finish(purposes=EVERYTHING)
    rest = list(
        Answer.objects.filter(purpose__in=["verify", "control"]).values_list(
            "purpose", "visibility", "evidence"
        )
    )
    assert set(rest) == {("verify", "shown", False), ("control", "blind", True)}

    lab.set(LabelBudget())
    lab.contract("ppi", "share")
    lab.finish()
    found = lab.status("share")
    assert (found["status"], found["left_out"]) == ("met", 0)
    assert holds(found["estimates"]["pos"], share(lab))
    assert found["widest"] < 0.2
    write_bundle(lab.host.project, tmp_path)
    assert check(tmp_path).problems == []


def test_items_that_nobody_can_label_blind_widen_the_interval_until_somebody_can():
    rows = [row | {"truth": "pos"} for row in reviews(30)] + reviews(90, positive=0.1, start=30)
    lab = Lab.of(rows)
    gate.reveal(lab.people[0].actor, lab.project.items.filter(position__lt=30), "item browser")
    lab.contract("ppi", items=60)
    found = lab.finish()
    assert (found["status"], found["estimates"]["pos"]["estimate"], found["can_retest"]) == (
        "insufficient",
        None,
        True,
    )
    assert holds(found["estimates"]["pos"], share(lab))
    assert "No sample covers 30 items" in found["headline"]
    lab.people = [join(lab.project, "fresh")]
    lab.retest()
    found = lab.finish()
    assert (found["status"], found["left_out"]) == ("met", 0)


def test_a_group_with_too_few_labels_has_no_figure_and_rows_keep_their_order():
    rows = [row | {"month": f"m{number % 27:02}"} for number, row in enumerate(reviews(540))]
    for row in rows[:200]:
        row["month"] = "big"
    lab = Lab.of(rows)
    lab.contract("ppi", by="month", items=120)
    found = lab.finish()
    with_figure = [name for name, group in found["by"].items() if group["pos"]["lo"] is not None]
    assert with_figure == ["big"]
    assert (found["status"], "Report it" in found["next_step"]) == ("insufficient", False)
    assert "27 of 28 groups" in found["headline"]
    tables = [
        each["table"] for each in rendering.blocks(issuing.project_document(lab.project)) if "table" in each
    ]
    assert [row[1] for row in next(each for each in tables if each["title"] == "By group")["rows"]] == [
        "pos",
        "neg",
    ] * 28


def predictions_file(lab, folder, rows):
    path = folder / f"{len(rows)}-{rows[0]['guess']['confidence']}.jsonl"
    path.write_text("".join(json.dumps({"id": row["id"], **row["guess"]}) + "\n" for row in rows))
    labellers.define(lab.host.project, "file", "static", settings={"file": store_file(lab.project, path)})
    lab.advance()


def test_a_longer_file_of_predictions_leaves_earlier_certificates_standing(tmp_path):
    rows = reviews(240, error=0)
    lab = Lab.of(rows[:120], sources=(), sections=[Humans(audit_rate=0)])
    predictions_file(lab, tmp_path, rows[:120])
    lab.contract(error=0.3)
    first = lab.finish()
    lab.add(rows[120:])
    waiting = lab.status()
    assert (waiting["status"], waiting["accepted"]) == ("insufficient", first["accepted"])
    assert "no predictions for the last 120 items" in waiting["headline"]
    assert not lab.open("verify").filter(item__position__gte=120).exists()

    predictions_file(lab, tmp_path, rows)
    found = lab.finish()
    assert (found["status"], found["cohorts"][0]["certificate_id"]) == ("met", first["certificate_id"])

    rows[0]["guess"] = rows[0]["guess"] | {"confidence": 0.1}
    predictions_file(lab, tmp_path, rows)
    assert [each["status"] for each in lab.status()["cohorts"]] == ["stale", "met"]


def test_certifying_again_takes_one_look_at_all_the_stale_cohorts(met, tmp_path):
    met.add(reviews(120, error=0, seed=1, start=120))
    met.finish()
    edit_scheme(met.scheme, description="Is it the other way round?")
    met.advance()
    assert [each["status"] for each in met.status()["cohorts"]] == ["stale", "stale"]
    met.retest()
    found = met.finish()
    assert (found["status"], len(found["cohorts"]), found["look"]) == ("met", 1, 2)
    write_bundle(met.host.project, tmp_path)
    assert check(tmp_path).problems == []


def test_a_closed_contract_keeps_its_labels_beside_uncertified_ones(met, tmp_path):
    certified = met.status()["accepted"]
    met.add(reviews(60, error=0, seed=1, start=120))
    contracts.close(met.host, met.project.contracts.get())
    met.contract("threshold_legacy", "rest", threshold=0)
    delivered = write_bundle(met.host.project, tmp_path)["schemes"]["sentiment"]["delivered"]
    assert (delivered["auto:accepted"], delivered["auto:accepted_uncertified"]) == (certified, 60)
    assert (met.project.seals.count(), check(tmp_path).problems) == (0, [])


def test_a_pass_visits_only_the_cohorts_that_changed(met, monkeypatch):
    met.add(reviews(120, error=0, seed=1, start=120))
    met.finish(purposes=EVERYTHING)
    visited, real = [], passes.advance
    monkeypatch.setattr(passes, "advance", lambda work: visited.append(work.start) or real(work))
    pass_now(met.host.project)
    assert visited == []
    met.decide(met.project.items.get(position=200), "pos")
    pass_now(met.host.project)
    assert visited == [120]


def test_many_imports_are_one_pass_and_cost_the_queries_of_one(lab, django_assert_max_num_queries):
    lab.contract(error=0.3)
    for start in range(120, 320, 2):
        add_items(lab.host.project, reviews(2, start=start))
    assert lab.project.jobs.filter(status="queued").count() == 1
    with django_assert_max_num_queries(500):
        jobs.drain(lab.project)
    assert list(Study.objects.values_list("start", "stop")) == [(0, 320)]


def test_a_large_team_costs_a_pass_no_more_queries(lab, django_assert_max_num_queries):
    from projects.models import Member, User

    users = User.objects.bulk_create(User(username=f"annotator-{number}") for number in range(1200))
    Member.objects.bulk_create(
        Member(project=lab.project, user=user, name=user.username, role="annotator") for user in users
    )
    with django_assert_max_num_queries(500):
        lab.contract(error=0.3)
    assert lab.open("calibrate").exists()
