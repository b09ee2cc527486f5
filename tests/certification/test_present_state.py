"""The status and the Label page are true at the moment when they are read."""

import pytest

from annotation.accidents import rejections
from annotation.options import Assignment
from certification import contracts, notices, status, views
from certification.engine import verify_requests
from certification.engine.jobs import pass_now
from certification.options import Engine
from projects.aims.guide import ChosenAim, Guide
from projects.models import Job
from tests.cast import SENTIMENT, edit_scheme, join
from tests.certification.studies import OTHER, Lab, reviews

pytestmark = pytest.mark.django_db


def test_clearing_a_sampled_answer_makes_the_certificate_stale():
    rows = [row | {"truth": {"sentiment": row["truth"], "topic": "pos"}} for row in reviews(12)]
    optional = SENTIMENT | {"options": {"required": False}}
    lab = Lab.of(rows, schemes=[optional, optional | {"name": "topic"}])
    for name in ("sentiment", "topic"):
        lab.contract("ppi", name, scheme=name, items=12)
    task = lab.work()[0]
    lab.advance()
    assert lab.status()["status"] == "met"
    lab.people[0].answer(task, {"topic": "pos"}, revise=True)
    lab.advance()
    assert lab.status()["status"] == "stale"


def test_a_promise_with_no_machine_label_left_does_not_offer_any(met):
    assert views.cards(met.project)[0]["answer"] == "The accepted machine labels can be used."
    met.set(Assignment(order="fixed"))
    met.people[0].label(met.truth)
    met.advance()
    assert views.cards(met.project)[0]["answer"] == "No machine label is in use."


def test_a_certificate_is_not_shown_between_a_rejection_and_the_next_pass(met):
    rejections.reject(met.host, met.people[0].member)
    found = met.status()
    assert (found["status"], found["accepted"]) == ("insufficient", 0) and status.UNREAD in found["headline"]


def test_overview_sends_people_to_the_sample_that_another_contract_waits_for(lab):
    lab.contract("ppi", "shares", items=20)
    lab.contract(error=0.3)
    ChosenAim(name="corpus").save(lab.host.project)
    advice = Guide(join(lab.project, "boss", "manager").actor).advice
    assert "another contract's sample" in advice.text and advice.buttons[0].words == "Label items"


def test_a_stale_contract_covers_no_items(met):
    edit_scheme(met.scheme, description="Is it the other way round?")
    met.advance()
    found = met.status()
    assert (found["status"], found["accepted"], found["coverage"]) == ("stale", 0, 0)


@pytest.mark.parametrize(
    ("kind", "options", "figure"),
    [("selective_risk", {"error": 0.3}, "accepted"), ("ppi", {"items": 20}, "estimates")],
)
def test_a_contract_is_never_read_as_met_before_its_figures_are_stored(
    lab, monkeypatch, kind, options, figure
):
    read, real = [], verify_requests.top_up
    monkeypatch.setattr(verify_requests, "top_up", lambda *given: read.append(lab.status()) or real(*given))
    lab.contract(kind, **options)
    read.append(lab.finish())
    assert {bool(each[figure]) for each in read if each["status"] == "met"} == {True}


def test_the_label_page_does_not_say_that_a_stopped_model_is_labelling(lab):
    contracts.save(lab.host, lab.scheme, "ppi", {})
    pass_now(lab.host.project)
    assert "still labelling" in notices.why_no_work(lab.people[0].actor)
    Job.objects.filter(pk=lab.project.model_runs.get().job_id).update(status=Job.Status.PAUSED)
    pass_now(lab.host.project)
    assert "has stopped" in notices.why_no_work(lab.people[0].actor)


def test_a_contract_that_waits_for_the_engine_says_to_turn_it_on(lab):
    contracts.save(lab.host, lab.scheme, "ppi", {})
    lab.set(Engine(enabled=False))
    assert "Turn the engine on" in lab.status()["next_step"]


def test_annotators_are_counted_down_once_through_a_sample_that_two_estimates_share(lab):
    lab.contract("ppi", "first", items=20)
    lab.contract("ppi", "second", items=20, confidence=0.95)
    assert status.labels_to_finish_samples(lab.project) == lab.open("certify").count() == 20


def test_a_look_that_failed_under_another_meaning_is_not_said_to_plan_the_next(lab, look):
    lab.work(answer=lambda task: {"sentiment": OTHER[lab.truth(task)["sentiment"]]})
    lab.advance()
    edit_scheme(lab.scheme, description="Is it the other way round?")
    lab.advance()
    found = lab.status()
    assert (found["status"], "accepted nothing" in " ".join(found["notes"])) == ("insufficient", False)
