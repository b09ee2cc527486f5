"""Figures say what they cover once items are withdrawn, and withdrawing helps no test to pass."""

import pytest

from annotation.accidents import versions, withdrawals
from certification import ledger_rows
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.cohorts.look_count import looks_on
from certification.documents.rendering import DELIVERED, delivered_table
from certification.figures import Figure, Part, Population
from certification.kinds import KINDS
from certification.models import Look, Phase
from certification.options import Humans
from projects import jobs
from tests.cast import add_items
from tests.certification.studies import Lab, reviews

pytestmark = pytest.mark.django_db


def withdraw(lab, ids):
    withdrawals.withdraw(lab.host, list(ids))
    lab.advance()
    return lab.status()


def undo(lab, batch):
    withdrawals.undo_import(lab.host, batch)
    jobs.drain(lab.project)
    lab.advance()


def verifies(lab, folder):
    write_bundle(lab.host.project, folder)
    return check(folder).problems == [] or pytest.fail(str(check(folder).problems))


def outlets(rows):
    return [row | {"outlet": "ab"[number % 2]} for number, row in enumerate(rows)]


def test_an_estimate_widens_for_a_few_withdrawn_items_and_goes_stale_for_many(tmp_path):
    lab = Lab.of(outlets(reviews(200)))
    lab.contract("ppi", items=60, by="outlet")
    before = lab.finish()
    sampled = lab.ids(lab.draws()[0])
    after = withdraw(lab, sampled[:2])
    then, now = before["estimates"]["pos"], after["estimates"]["pos"]
    assert (after["status"], now["N"], now["estimate"]) == ("met", 198, then["estimate"])
    assert (now["lo"] * 198, now["hi"] * 198) == pytest.approx((then["lo"] * 200 - 2, then["hi"] * 200))
    assert sum(group["pos"]["N"] for group in after["by"].values()) == 198
    assert "the project's 198 items" in after["headline"] and verifies(lab, tmp_path)

    positive = [name for name, row in lab.rows.items() if row["truth"] == "pos" and name not in sampled[:2]]
    assert withdraw(lab, positive[:78])["status"] == "stale" and verifies(lab, tmp_path)
    lab.retest()
    now, left = lab.finish(), [lab.rows[item.external_id] for item in lab.host.project.corpus()]
    found, truth = now["estimates"]["pos"], sum(row["truth"] == "pos" for row in left) / 120
    assert (now["status"], found["N"], now["left_out"]) == ("met", 120, 0) and found["lo"] < truth < found[
        "hi"
    ] < 0.5
    assert sum(group["pos"]["N"] for group in now["by"].values()) == 120
    first, second = (ledger_rows.look_row(look) for look in ledger_rows.looks(lab.project).order_by("pk"))
    assert (first["population"]["since"], second["items"]) == (80, "the project's 120 items")
    assert "the project's 120 items" in now["headline"] and verifies(lab, tmp_path)


@pytest.mark.parametrize(("kind", "options"), [("ppi", {}), ("groups", {"by": "outlet", "label": "pos"})])
def test_undoing_a_second_import_gives_the_first_figure_again(kind, options, tmp_path):
    lab = Lab.of(outlets(reviews(80)))
    lab.contract(kind, items=30, **options)
    before = lab.finish()
    lab.add(outlets(reviews(60, start=80, positive=0.1)))
    assert lab.finish()["headline"] != before["headline"]
    undo(lab, lab.project.batches.last())
    assert (lab.status()["status"], lab.status()["headline"]) == ("met", before["headline"])
    assert verifies(lab, tmp_path)


def test_a_question_is_drawn_for_the_items_that_are_left(tmp_path):
    lab = Lab.of(outlets(reviews(100)))
    withdrawals.withdraw(lab.host, [f"r{number}" for number in range(0, 40, 2)])
    lab.contract("groups", by="outlet", label="pos", items=30)
    now = lab.finish()
    assert [group["N"] for group in now["groups"]] == [30, 50] and (now["covered"], now["left_out"]) == (
        80,
        0,
    )
    assert verifies(lab, tmp_path)


def test_a_sampled_item_that_is_withdrawn_counts_against_its_open_look(lab, look):
    withdraw(lab, lab.ids(look.draw)[:1])
    lab.finish()
    look.refresh_from_db()
    assert (look.result["sample_errors"], look.result["unsettled"]) == (1, 1)


def test_withdrawing_accepted_labels_can_only_weaken_a_certificate(met, tmp_path):
    accepted = [f"r{at}" for at in (met.project.studies.get().certificate.arrays["tier"] >= 0).nonzero()[0]]
    sampled = met.ids(met.draws()[-1])
    assert withdraw(met, sampled[:3])["status"] == "met" and verifies(met, tmp_path)
    stale = withdraw(met, [name for name in accepted if name not in sampled][5:])
    assert (stale["status"], stale["accepted"]) == ("stale", 0) and verifies(met, tmp_path)


def test_a_corrected_item_goes_to_people_and_keeps_the_bundle_true(met, tmp_path):
    versions.correct(
        met.host, met.project.items.get(external_id=met.ids(met.draws()[-1])[0]), {"text": "mended"}
    )
    met.advance()
    for now in (met.status(), met.finish(purposes=("verify", "control"))):
        assert [each["phase"] for each in now["cohorts"]] == ["finished", "deferred"]
        assert (now["status"], now["can_retest"]) == ("met", False)
        assert now["headline"].endswith("Item 121: Left to people, as too few for a test.")
    assert met.project.items.get(position=120).answers.exists() and verifies(met, tmp_path)


def test_a_cohort_that_is_not_tested_cannot_meet_a_contract():
    parts = [
        Part(population=Population(start=start, stop=stop, items=100), phase=phase)
        for start, stop, phase in ((0, 99, Phase.INFEASIBLE), (99, 100, Phase.DEFERRED))
    ]
    figure = Figure(kind="selective_risk", terms={}, population=Population.project(100), parts=parts)
    assert KINDS[figure.kind].status(figure) == "infeasible"


def test_undoing_an_import_and_making_it_again_does_not_restart_the_count(met, tmp_path):
    undo(met, met.project.batches.get())
    assert met.status()["status"] != "met"
    met.add(reviews(120, error=0))
    assert met.finish()["status"] == "met"
    assert (
        "Items 1 to 120: These were all withdrawn or replaced after 1 look at them." in met.status()["notes"]
    )
    assert list(Look.objects.values_list("number", flat=True)) == [1, 2] and verifies(met, tmp_path)


def test_an_audit_keeps_what_it_found_on_a_withdrawn_item(met):
    met.set(Humans(audit_rate=0.1))
    wrong = met.work(purposes=["audit"], answer=lambda task: {"sentiment": "pos"})
    met.advance()
    before = met.status()["audit"]["result"]
    assert (
        before["wrong"] and withdraw(met, {task["item"]["id"] for task in wrong})["audit"]["result"] == before
    )


def test_the_certificates_shares_leave_withdrawn_items_out():
    (block,) = delivered_table({"none:withdrawn": 100, **dict.fromkeys(list(DELIVERED)[:1], 50)})
    assert "100%" in str(block) and "33" not in str(block)


def test_withdrawing_every_case_of_a_rare_label_leaves_the_intervals_true():
    rows = outlets(reviews(200, positive=0, error=0))
    lab = Lab.of([row | {"truth": "pos"} if row["id"] in ("r0", "r2") else row for row in rows])
    lab.contract("ppi", items=200, by="outlet")
    assert lab.finish()["estimates"]["pos"]["lo"] == pytest.approx(0.01)
    now = withdraw(lab, ["r0", "r2"])
    assert [each["pos"]["lo"] for each in (now["estimates"], now["by"]["a"])] == pytest.approx([0, 0])


@pytest.mark.parametrize(
    ("kind", "options"), [("groups", {}), ("difference", {"group": "a", "baseline": "b", "about": "items"})]
)
def test_a_small_group_widens_for_the_few_items_that_it_lost(kind, options, tmp_path):
    rows = [row | {"outlet": "ab"[n >= 10]} for n, row in enumerate(reviews(200, positive=0, error=0))]
    lab = Lab.of([row | {"truth": "pos"} if row["id"] in ("r0", "r1") else row for row in rows])
    lab.contract(kind, by="outlet", label="pos", items=200, **options)
    assert lab.finish()["groups"][0]["lo"] == pytest.approx(0.2)
    now = withdraw(lab, ["r0", "r1"])
    found = [(each["N"], each["lo"], each["hi"]) for each in now["groups"]]
    assert found == [pytest.approx((8, 0, 0.25)), pytest.approx((190, 0, 0))]
    assert now.get("difference", {"lo": 0})["lo"] == pytest.approx(0)
    assert "the project's 198 items" in now["headline"] and verifies(lab, tmp_path)


def test_undoing_an_earlier_import_that_did_not_pass_costs_the_one_that_did_a_look(
    lab, tmp_path, monkeypatch
):
    monkeypatch.setattr("labelstats.selective.planner._SMALL", 0)  # plan as for large imports
    lab.contract(error=0.3)
    lab.until_look()
    lab.finish(answer=lambda task: {"sentiment": "neg"}, purposes=["certify"])
    lab.add(reviews(120, start=120, error=0))
    lab.finish()
    batch = lab.project.batches.first()
    assert "later items' certificates go stale" in " ".join(withdrawals.preview_undo(lab.host, batch))
    undo(lab, batch)
    assert lab.status()["status"] == "stale" and "kept for its luck" in lab.status()["headline"]
    lab.retest()
    assert lab.finish()["status"] == "met" and verifies(lab, tmp_path)
    assert list(Look.objects.order_by("id").values_list("number", flat=True)) == [1, 2, 1, 3]


def test_a_question_names_the_withdrawn_items_that_it_still_counts(tmp_path):
    lab = Lab.of(outlets(reviews(100)))
    lab.contract("regression", predictors=["outlet"], label="pos", items=30)
    lab.finish()
    assert "the project's 99 items and the 1 withdrawn or replaced since" in withdraw(lab, ["r0"])["headline"]
    assert verifies(lab, tmp_path)


@pytest.mark.parametrize("gone", [120, 50])
def test_importing_the_copy_before_withdrawing_does_not_restart_the_count(met, gone):
    names = list(met.rows)[:gone]
    add_items(met.host.project, gone)
    withdrawals.withdraw(met.host, names)
    end = met.host.project.item_count
    assert [look.number for look in looks_on(met.scheme, end - gone, end)] == [1]


def test_advice_on_an_infeasible_cohort_is_a_note_beside_a_met_contract(met):
    met.add(reviews(30, start=120, error=1))
    now = met.finish()
    assert (now["status"], now["cohorts"][1]["phase"]) == ("met", "infeasible")
    assert now["headline"].endswith("Items 121 to 150: No machine label is accepted.")
    assert f"Items 121 to 150: {now['cohorts'][1]['reason']}" in now["notes"]
