"""The rules of evidence, case by case."""

import numpy as np
import pytest

from annotation import answers, gate, labelling
from annotation.models import Answer, Exposure, Request
from certification import contracts
from certification.documents import issuing
from certification.engine import draws
from certification.engine.jobs import pass_now
from certification.models import Certificate, Draw, Look
from certification.options import Engine, Humans, LabelBudget
from judging import actions
from projects.errors import Conflict, NeedsConfirmation
from tests.cast import edit_scheme, join
from tests.certification.studies import OTHER, Lab, reviews

pytestmark = pytest.mark.django_db


def ended(look):
    return Look.objects.get(pk=look.pk)


def revise(lab, task, person=None):
    (person or lab.people[0]).answer(task, {"sentiment": OTHER[lab.truth(task)["sentiment"]]}, revise=True)


def change_labels(lab, **changes):
    first, *others = lab.scheme.labels
    edit_scheme(lab.scheme, labels=[first | changes, *others])
    lab.advance()


def test_a_look_is_frozen_counted_and_sealed_before_anyone_answers(lab):
    lab.set(
        LabelBudget(human_labels=100)
    )  # so that its sample has one size. test_stages.py has the other kind
    lab.contract(error=0.3)
    look = lab.until_look()
    draw = look.draw
    assert (look.number, look.outcome, len(look.machine)) == (1, "", draw.size)
    assert draw.arrays["frame"][draw.arrays["positions"]].all()
    assert draw.arrays["probabilities"].tolist() == [draw.size / draw.frame_size] * draw.size
    assert set(lab.project.seals.values_list("item", flat=True)) == set(draw.arrays["items"].tolist())
    assert {(each.blind, each.machine) for each in lab.open("certify")} == {(True, None)}
    assert not lab.open("verify").exists()


def test_no_test_runs_and_no_figure_moves_until_the_whole_sample_is_settled(lab, look):
    before = lab.project.studies.get().diagnostics
    lab.work(answer=lambda task: {"sentiment": OTHER[lab.truth(task)["sentiment"]]}, limit=look.draw.size - 1)
    lab.advance()
    assert (ended(look).outcome, lab.status()["labels_needed"]) == ("", 1)
    assert lab.project.studies.get().diagnostics == before


def test_a_skipped_item_goes_to_someone_else_and_is_never_drawn_again(lab, look):
    hard, colleague = lab.ids(look.draw)[0], join(lab.project, "colleague")
    lab.work(skip=lambda task: task["item"]["id"] == hard)
    lab.advance()
    assert ended(look).outcome == ""
    assert [task["item"]["id"] for task in lab.work(colleague)] == [hard]
    lab.advance()
    assert (ended(look).result["sample_errors"], ended(look).result["unsettled"]) == (0, 0)


def test_an_item_that_is_skipped_after_its_sample_has_ended_is_not_asked_for_again(lab, look):
    person = lab.people[0]
    task = person.next()
    contracts.stop_waiting(lab.host, lab.project.contracts.get())
    lab.advance()
    assert ended(look).outcome
    labelling.skip(person.actor, task["request"], "unclear")
    lab.advance()
    assert not lab.open("certify").filter(item__external_id=task["item"]["id"]).exists()


@pytest.mark.parametrize("team", [1, 4])
def test_an_item_skipped_by_everyone_or_by_three_counts_as_an_error(lab, look, team):
    hard = lab.ids(look.draw)[0]
    lab.people += [join(lab.project, f"p{number}") for number in range(1, team)]
    for person in lab.people[:3]:
        lab.work(person, skip=lambda task: task["item"]["id"] == hard)
    lab.advance()
    lab.finish()
    assert (ended(look).result["sample_errors"], ended(look).result["unsettled"]) == (1, 1)


def test_an_item_spoiled_after_its_draw_counts_as_an_error(lab, look):
    item = int(look.draw.arrays["items"][-1])
    Exposure.objects.create(
        project=lab.project, member=lab.people[0].member, item_id=item, channel="elsewhere"
    )
    lab.work()
    lab.advance()
    lab.finish()
    assert ended(look).result["unsettled"] == 1
    assert not Request.objects.filter(item=item, status="open", purpose="certify").exists()


def test_a_tied_item_counts_as_an_error(lab):
    lab.people.append(join(lab.project, "colleague"))
    lab.set(Humans(overlap=1, overlap_k=2, audit_rate=0))
    lab.contract(error=0.3)
    look = lab.until_look()
    lab.work()
    revise(lab, lab.work(lab.people[1])[0], lab.people[1])
    lab.advance()
    lab.finish()
    assert look.draw.labels == 2 * look.draw.size
    assert (ended(look).result["sample_errors"], ended(look).result["unsettled"]) == (1, 1)


def test_a_scheme_left_empty_counts_as_an_error_and_is_not_asked_again(lab, look):
    lab.project.schemes.create(name="note", type="text", position=1)
    lab.open("certify").update(schemes=None)  # a page can leave a scheme empty only if it asks another too
    lab.work(answer=lambda task: {"note": "no opinion"}, limit=1)
    lab.work()
    lab.advance()
    lab.finish()
    assert ended(look).result["unsettled"] == 1


def test_items_that_nobody_can_label_blind_are_in_neither_frame_nor_certificate(lab):
    gate.reveal(lab.people[0].actor, lab.project.items.filter(position__lt=30), "item browser")
    lab.contract(error=0.3)
    assert lab.finish()["status"] == "met"
    assert not any(draw.arrays["frame"][:30].any() for draw in lab.draws())
    assert (Certificate.objects.get().arrays["tier"][:30] == -1).all()
    assert lab.open("verify").filter(item__position__lt=30).count() == 30


def test_nor_do_they_add_to_the_errors_that_the_whole_dataset_may_hold(lab):
    gate.reveal(lab.people[0].actor, lab.project.items.filter(position__lt=30), "item browser")
    lab.contract(error=0.1, scope="dataset")
    assert lab.finish()["status"] == "met"
    (test,) = Certificate.objects.get().document["result"]["tests"]
    assert test["allowed"] == (lab.project.item_count - 30) // 10


def test_a_team_that_joins_after_the_draw_labels_the_same_sample():
    lab = Lab.of(reviews(120, error=0), people=())
    lab.contract(error=0.3)
    (pilot,) = lab.draws()
    assert "Invite" in lab.status()["next_step"]
    lab.people = [join(lab.project, "late")]
    assert [task["item"]["id"] for task in lab.work()] == lab.ids(pilot)


def test_a_look_outlives_its_whole_team_seeing_the_answers(lab, look):
    with pytest.raises(NeedsConfirmation):
        gate.reveal_all(lab.people[0].actor, "export")
    gate.reveal_all(lab.people[0].actor, "export", confirmed=True)
    lab.advance()
    assert (ended(look).outcome, lab.people[0].next()) == ("", None)
    lab.people = [join(lab.project, "fresh")]
    assert (lab.finish()["status"], lab.status()["look"]) == ("met", 1)


def test_a_contract_waits_for_somebody_who_has_not_seen_the_answers(lab):
    gate.reveal_all(lab.people[0].actor, "export", confirmed=True)
    lab.contract(error=0.3)
    assert (lab.status()["status"], lab.draws()) == ("insufficient", [])
    lab.people = [join(lab.project, "fresh")]
    lab.advance()
    assert not lab.open("verify").exists()
    assert lab.finish()["status"] == "met"


def test_stopping_early_counts_the_unanswered_against_the_machine(lab, look):
    lab.work(limit=look.draw.size - 2)
    contracts.stop_waiting(lab.host, lab.project.contracts.get())
    lab.advance()
    assert ended(look).result["sample_errors"] == 2


def test_a_revision_before_the_look_ends_is_the_evidence(lab, look):
    revise(lab, lab.work()[0])
    lab.advance()
    lab.finish()
    assert (ended(look).result["sample_errors"], ended(look).result["unsettled"]) == (1, 0)


def test_a_blind_revision_afterwards_makes_it_stale_and_rewrites_nothing(lab):
    lab.set(Humans(audit_rate=0, calibration_rate=0.5))
    lab.contract(error=0.4)
    look = lab.until_look()
    tasks = lab.work()
    lab.advance()
    first = Certificate.objects.get()
    lab.people[0].answer(tasks[1], lab.truth(tasks[1]), notes={"sentiment": "only a note"}, revise=True)
    lab.advance()
    assert lab.status()["status"] == "met"

    revise(lab, tasks[0])
    lab.advance()
    assert (lab.status()["status"], lab.status()["accepted"]) == ("stale", 0)
    lab.retest()
    assert (lab.status()["status"], lab.status()["look"], lab.status()["sample_errors"]) == ("met", 1, 1)
    assert lab.status()["accepted"] <= first.accepted
    assert Certificate.objects.get(pk=first.pk).document == first.document
    assert Draw.objects.get(look=look).answers == first.answers


def test_a_revision_after_seeing_the_answer_and_a_review_are_not_evidence(met, look):
    request = Request.objects.filter(purpose="certify").first()
    task = {"request": request.pk, "item": {"id": request.item.external_id}}
    gate.reveal(met.people[0].actor, [request.item], "item browser")
    revise(met, task)
    answers.decide(join(met.project, "rev", "reviewer").actor, request.item, met.scheme, "neg")
    met.advance()
    assert met.status()["status"] == "met"


def test_imported_answers_are_never_part_of_a_test(lab):
    member = lab.project.members.create(name="elsewhere")
    for item in lab.project.items.all():
        request = lab.project.requests.create(item=item, purpose="imported", member=member, status="done")
        blind = {"visibility": "blind", "evidence": True, "purpose": "imported"}
        Answer.objects.create(item=item, scheme=lab.scheme, member=member, request=request, stored=1, **blind)
    lab.contract("ppi", items=12)
    assert lab.status()["labels_needed"] == 12
    lab.finish()
    assert {answer[1] for given in Certificate.objects.get().answers for answer in given} == {
        lab.people[0].member.pk
    }


def test_a_failed_look_becomes_dev_and_the_next_is_stricter_on_fresh_items():
    lab = Lab.of(reviews(250, error=0), sections=[Humans(calibration_rate=0.4, dev_fraction=0.8)])
    lab.contract(error=0.3)
    first = lab.until_look()
    hard = set(lab.ids(first.draw)[: first.draw.size - 5])
    lab.work(skip=lambda task: task["item"]["id"] in hard)
    lab.advance()
    second = lab.until_look()
    assert (ended(first).outcome, second.number) == ("failed", 2)
    assert second.alpha == pytest.approx(first.alpha / 4)
    assert second.plan["n_dev"] >= first.plan["n_dev"] + first.draw.size
    assert not set(lab.ids(first.draw)) & set(lab.ids(second.draw))


@pytest.mark.parametrize("retry", ["new prompt", "new target", "new name"])
def test_no_retry_starts_the_count_of_looks_again(lab, look, retry):
    if retry == "new prompt":
        lab.source("guess", default_confidence=0.4)
        lab.advance()
        assert ended(look).outcome == ""  # it goes on under the version that it pinned
        lab.retest()
    elif retry == "new target":
        lab.contract(error=0.25)
    else:
        contracts.remove(lab.host, lab.project.contracts.get())
        lab.advance()
        assert not lab.project.seals.exists() and not lab.open("certify").exists()
        lab.contract(name="another", error=0.3)
    found = lab.finish()
    assert (ended(look).outcome, found["status"], found["look"]) == ("abandoned", "met", 2)
    assert found["alpha"] == pytest.approx(look.alpha / 4)
    assert [each["outcome"] for each in Certificate.objects.get().document["earlier_looks"]] == ["abandoned"]


def test_a_switch_of_version_makes_it_stale_until_it_is_undone(met):
    issued, asked = met.status()["certificate_id"], met.open("verify").count()
    met.set(Engine(enabled=False))
    met.source("guess", default_confidence=0.4)
    met.advance()
    assert (met.status()["status"], met.status()["accepted"], Look.objects.count()) == ("stale", 0, 1)
    met.set(Engine(enabled=True))
    assert (Look.objects.count(), met.open("verify").count()) == (1, asked)
    met.source("guess")
    met.advance()
    assert (met.status()["status"], met.status()["certificate_id"]) == ("met", issued)


def test_a_rename_changes_nothing_and_a_new_meaning_voids_the_evidence(met):
    change_labels(met, name="positive", aliases=["pos"])
    assert met.status()["status"] == "met"
    assert "positive" in met.status()["acceptance"]["guess"]

    change_labels(met, tooltip="Now it includes the lukewarm ones.")
    assert met.status()["status"] == "stale"
    met.retest()
    assert met.draws()[-1].purpose == "calibrate"


def test_reordering_labels_keeps_the_answers_as_evidence(met):
    edit_scheme(met.scheme, labels=met.scheme.labels[::-1])
    met.advance()
    assert (met.status()["status"], "their order" in met.status()["headline"]) == ("stale", True)
    met.retest()
    assert met.draws()[-1].purpose == "certify"


def test_the_labeller_of_a_look_cannot_be_deleted(lab, look):
    with pytest.raises(Conflict):
        actions.remove_labeller(lab.project.labellers.get())


def test_a_host_reveal_during_a_look_is_on_the_certificate(lab, look):
    gate.reveal_all(lab.host, "export bundle")
    lab.finish()
    gate.reveal_all(lab.host, "export bundle")
    (reveal,) = Certificate.objects.get().document["host_reveals"]
    assert (reveal["via"], reveal["channel"], reveal["times"]) == ("command line", "export bundle", 1)


def test_items_added_later_get_their_own_look_and_the_first_certificate_stands(met):
    first, later = met.status(), reviews(120, error=0, seed=1, start=120)
    met.add(later)
    assert [batch["status"] for batch in met.status()["cohorts"]] == ["met", "insufficient"]
    assert met.status()["accepted"] == first["accepted"]
    old, new = met.finish()["cohorts"]
    assert (old["certificate_id"], new["status"], new["look"]) == (first["certificate_id"], "met", 1)
    assert (
        len(issuing.project_document(met.project)["schemes"]["sentiment"]["contracts"]["c"]["cohorts"]) == 2
    )


def test_failed_and_unsure_predictions_are_never_accepted():
    rows = reviews(150, error=0)
    for row in rows[:10]:
        row["guess"] = "no such label"
    for row in rows[10:20]:
        row["guess"] = row["truth"]
    lab = Lab.of(rows, sources=())
    lab.source("guess", default_confidence=None)
    lab.contract(error=0.3)
    assert lab.finish()["status"] == "met"
    assert (Certificate.objects.get().arrays["tier"][:20] == -1).all()


def test_evidence_is_paid_for_first_then_audits_and_the_budget_is_never_passed():
    lab = Lab.of(reviews(300, error=0.2), sections=[LabelBudget(human_labels=110), Humans(audit_rate=0.05)])
    lab.contract(error=0.25)
    lab.until_look()
    assert not lab.open("verify").exists()
    assert lab.finish(purposes=("calibrate", "certify", "audit", "verify", "control"))["status"] == "met"
    assert lab.status()["audit"]["due"] == 0
    assert lab.project.requests.filter(status__in=["open", "done"]).count() <= 110


def test_a_budget_that_is_too_small_is_infeasible_until_it_is_raised():
    lab = Lab.of(reviews(300, error=0), sections=[LabelBudget(human_labels=12)])
    lab.contract(error=0.1)
    assert lab.finish()["status"] == "infeasible"
    assert "budget" in lab.status()["headline"]
    assert lab.open("verify").count() == 12 - lab.project.requests.filter(status="done").count()
    lab.set(LabelBudget(human_labels=200))
    assert not lab.open("verify").exists()
    assert lab.finish()["status"] == "met"


@pytest.mark.parametrize(
    ("scope", "visibility", "blind"),
    [("accepted", "shown", False), ("accepted", "blind", True), ("dataset", "shown", True)],
)
def test_the_rest_goes_to_people_with_or_without_the_machines_answer(scope, visibility, blind):
    rows = reviews(130, error=0)
    for row in rows[:10]:
        row["guess"] = row["truth"]
    lab = Lab.of(
        rows, sources=(), sections=[Humans(verify_visibility=visibility, audit_rate=0, blind_share=0)]
    )
    lab.source("guess", default_confidence=None)
    lab.contract(error=0.3, scope=scope)
    assert lab.finish()["cohorts"][0]["phase"] in ("finished", "completing")
    (task,) = lab.work(purposes=("verify", "control"), limit=1)
    answer = Answer.objects.get(purpose="verify")
    assert (bool(task["suggestions"]), answer.visibility) == (not blind, "blind" if blind else "shown")
    assert (answer.machine is not None, answer.evidence) == (True, False)


def test_verify_requests_come_in_pages_until_every_item_is_labelled(monkeypatch):
    monkeypatch.setattr("certification.engine.verify_requests.PAGE", 7)
    monkeypatch.setattr("certification.engine.verify_requests.LOW_WATER", 3)
    lab = Lab.of(reviews(40))
    lab.contract("threshold_legacy", threshold=0.8)
    assert lab.open("verify").count() == 7
    lab.finish(purposes=("verify", "control"))
    unsure = {name for name, row in lab.rows.items() if row["guess"]["confidence"] < 0.8}
    assert sorted(Answer.objects.values_list("item__external_id", flat=True)) == sorted(unsure)
    assert (lab.status()["accepted"], lab.status()["certified"]) == (40 - len(unsure), False)


@pytest.mark.parametrize("dies_in", ["record", "end"])
def test_a_pass_that_dies_leaves_nothing_half_done_and_the_next_draws_the_same(lab, monkeypatch, dies_in):
    lab.contract(error=0.3)
    lab.work()
    real, planned = getattr(draws, dies_in), []

    def die(*arguments):
        real(*arguments)
        planned.append(arguments[1].arrays["positions"].tolist())
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(Conflict):
        patch.setattr(draws, dies_in, die)
        pass_now(lab.host.project)
    assert len(lab.draws()) == 1
    assert lab.project.seals.exists() == (dies_in == "end")
    lab.advance()
    assert planned[0] in [draw.arrays["positions"].tolist() for draw in lab.draws()]
    assert lab.finish()["status"] == "met"
    drawn = np.concatenate([draw.arrays["positions"] for draw in lab.draws()])
    assert len(set(drawn)) == len(drawn) == labelling.Request.objects.filter(status="done").count()


def test_the_table_of_errors_follows_each_revision_that_makes_a_certificate_stale(lab, look):
    tasks, tables = lab.work(), []
    lab.advance()
    for task in tasks[:2]:
        revise(lab, task)
        lab.advance()
        tables.append(lab.project.studies.get().diagnostics["tables"])
    assert lab.status()["status"] == "stale" and tables[0] != tables[1]
