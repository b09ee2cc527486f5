"""What a status is called on pages and in commands."""

from certification import notices
from certification.badges import badge, status_word
from certification.kinds import KINDS
from tests.cast import join


def test_only_a_promise_that_was_tested_is_green():
    green = {name for name in KINDS if badge(name, "met").tone == "good"}
    assert green == {"selective_risk", "no_worse_than_human", "distributional"}
    assert [status_word(name, "met") for name in ("selective_risk", "ppi", "stream")] == [
        "met",
        "ready",
        "met",
    ]


def test_an_estimate_is_ready_everywhere_but_in_the_api(lab):
    contract = lab.contract("ppi", items=30)
    assert lab.finish()["status"] == "met"
    manager = join(lab.project, "organiser", "manager")
    for address in (contract.get_absolute_url(), "/p/reviews/contracts", "/p/reviews/contracts/certificate"):
        page = manager.browser().get(address).text
        assert ">Ready" in page and ">Met" not in page and ' good"' not in page, address
    assert [notice.tone for notice in notices.standing(manager.actor)] == ["info"]
