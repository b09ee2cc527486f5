"""A stream after somebody's work is rejected."""

from annotation.accidents import rejections
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from tests.cast import join


def test_a_release_waits_for_other_people_and_an_error_that_was_found_stays(traffic, tmp_path):
    traffic.post(200, days_ago=1, error=0.08)
    done, first = traffic.label(), traffic.person
    before, errors = traffic.call("get", "stream"), traffic.stream.arrivals.filter(against=True).count()
    assert before["released"] and errors

    manager, traffic.person = traffic.manager(), join(traffic.project, "other")
    assert f"{len(done)} sampled items" in " ".join(rejections.preview(manager.actor, first.member))
    rejections.reject(manager.actor, first.member)
    traffic.work()
    assert [traffic.call("get", "stream")[key] for key in ("released", "labelled")] == [0, 0]

    assert len(traffic.label()) == len(done) - errors
    after = traffic.call("get", "stream")
    assert (after["released"], after["wrong_at_most"]) == (before["released"], before["wrong_at_most"])
    assert write_bundle(traffic.project, tmp_path)["rejections"][0]["answers"] == len(done)
    assert check(tmp_path).problems == []
    assert "Rejected work" in (tmp_path / "certificate.md").read_text()


def test_an_alarm_is_in_doubt_while_answers_that_came_before_it_are_rejected(traffic):
    traffic.post(20, days_ago=1)
    traffic.label()
    traffic.stream.alarms.create(kind="error", up=True, since=traffic.stream.day, day=traffic.stream.day)
    manager = traffic.manager()
    for action, doubted in ((rejections.reject, True), (rejections.undo, False)):
        action(manager.actor, traffic.person.member)
        assert ("may be false" in traffic.call("get", "stream")["alarms"][0]["sentence"]) == doubted
