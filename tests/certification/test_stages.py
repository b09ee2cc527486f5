"""A look whose sample grows in stages, on the live engine."""

import pytest

from annotation.accidents import rejections
from certification import contracts
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.models import Certificate, Draw, Look
from tests.cast import join
from tests.certification.studies import OTHER


def sizes_of(look):
    return look.plan["test"]["parts"][0]["test"]["sizes"]


def with_one_error(lab):
    """The first stage allows none."""
    lab.work(answer=lambda task: {"sentiment": OTHER[lab.truth(task)["sentiment"]]}, limit=1)
    lab.work()


@pytest.fixture
def grown(lab, look):
    with_one_error(lab)
    lab.advance()
    return Draw.objects.get(look=look)


def test_every_stage_is_sealed_at_once_and_only_the_first_is_asked_for(lab, look):
    sizes = sizes_of(look)
    assert (lab.open("certify").count(), lab.project.seals.count()) == (sizes[0], sizes[-1])
    assert f"the sample grows, to at most {sizes[-1]} items" in lab.status()["headline"]


def test_a_sample_that_leaves_doubt_grows_within_its_look_and_its_bundle_verifies(lab, look, grown, tmp_path):
    first, second, *_ = sizes_of(look)
    assert (grown.size, lab.open("certify").count()) == (second, second - first)
    now = lab.finish()
    assert (now["status"], now["look"], now["n_cert"]) == ("met", 1, grown.size)
    result = Certificate.objects.get().document["result"]
    assert (result["stages"]["taken"], result["sample_errors"]) == (2, 1)
    asked = lab.project.requests.filter(purpose="certify").values_list("inclusion_probability", flat=True)
    assert {*asked, *grown.arrays["probabilities"]} == {grown.size / grown.frame_size}
    assert not lab.project.seals.exists()
    write_bundle(lab.host.project, tmp_path)
    assert check(tmp_path).problems == []


def test_rejecting_work_that_a_stage_has_tested_spends_the_look(lab, look, grown):
    manager, careless = join(lab.project, "boss", "manager"), lab.people[0].member
    assert "that look is spent" in " ".join(rejections.preview(manager.actor, careless))
    rejections.reject(manager.actor, careless)
    lab.people = [join(lab.project, "fresh")]
    lab.advance()
    assert Look.objects.get(pk=look.pk).outcome == "abandoned"
    assert lab.finish()["look"] == 2


def test_a_sample_does_not_grow_once_a_manager_has_ended_it(lab, look):
    with_one_error(lab)
    contracts.stop_waiting(lab.host, lab.project.contracts.get())
    lab.advance()
    ended = Look.objects.get(pk=look.pk)
    assert (ended.outcome, ended.draw.size) == ("failed", sizes_of(look)[0])


def test_a_look_that_was_drawn_for_a_stricter_promise_says_so(lab, grown):
    contract = lab.project.contracts.get()
    contracts.save(lab.host, lab.scheme, "selective_risk", {"error": 0.4}, name="c", contract=contract)
    lab.advance()
    assert "stricter promise that it was drawn for" in " ".join(lab.status()["notes"])
