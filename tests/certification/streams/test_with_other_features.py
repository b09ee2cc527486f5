"""A stream's figures stay true beside skips, decisions, contracts, imports and a judge that fails."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotation import answers, gate, labelling
from annotation.codebook import labels, schemes
from certification.bundle.checking import check
from certification.bundle.writing import write_bundle
from certification.cohorts import budget
from certification.streams import rates
from judging import labellers
from judging.connections import save_connection
from projects.access import Actor
from projects.errors import NeedsConfirmation
from projects.importing import ItemSource, load_files
from projects.models import Project
from projects.signals import upkeep
from tests.cast import edit_scheme
from tests.fake_model import Fail, FakeModel, verdict
from tests.forms import send


def host(traffic):
    traffic.project.refresh_from_db()
    return Actor.host(traffic.project)


def test_the_status_counts_labels_as_the_bundle_does(traffic, tmp_path):
    traffic.post(200, days_ago=1)
    traffic.label()
    (tmp_path / "more.csv").write_text("id,text,guess,sure\n" + "".join(f"i{n},a,pos,1\n" for n in range(20)))
    load_files(traffic.project, [ItemSource(path=str(tmp_path / "more.csv"))])
    traffic.post(100)
    kept = traffic.stream.arrivals.filter(accepted=True, sampled=False).earliest("position")
    answers.decide(traffic.manager().actor, kept.item, traffic.stream.scheme, "neg")
    with labels.editing(host(traffic), traffic.stream.scheme, False) as draft:
        draft.rename("pos", "good")
    traffic.work()

    live, counts = traffic.call("get", "stream"), traffic.call("get", "engine/status")["schemes"]["sentiment"]
    assert (live["items"], live["waiting"]) == (320, 0)
    assert counts["delivered"]["auto:released"] == live["released"] - 1 > 0
    assert counts["delivered"]["auto:provisional"] == live["provisional"] > 0
    written = write_bundle(traffic.project, tmp_path / "bundle")
    assert counts["delivered"] == written["schemes"]["sentiment"]["delivered"]
    assert check(tmp_path / "bundle").problems == []


def test_a_contract_neither_cancels_nor_pays_for_the_streams_sample(traffic):
    traffic.post(100)
    traffic.call("post", "contracts", {"name": "share", "schema": "sentiment", "kind": "ppi"})
    traffic.work()
    own = traffic.project.requests.filter(purpose="stream")
    assert own.filter(status="open").count() == traffic.stream.sampled > 0
    assert budget.labels_spent(traffic.project) == traffic.project.requests.count() - own.count() > 0


def test_a_window_settles_once_the_whole_team_has_skipped_what_is_left(traffic):
    address = "stream/rate?label=pos&until=" + str(rates.today() - timedelta(days=1))
    traffic.post(60, days_ago=1)
    labelling.skip(traffic.person.actor, traffic.person.next()["request"], "")
    assert not traffic.call("get", address)["settled"]
    traffic.label()
    found = traffic.call("get", address)
    assert found["settled"] and found["rate"]["unanswered"] == 1


def test_a_person_learns_no_verdict_from_a_small_slice_that_was_not_sampled(traffic):
    items = [each | {"version": each["id"]} for each in traffic.items(20)]
    traffic.call("post", "stream/items", {"items": items})
    traffic.work()
    reply = traffic.manager().browser().get("/api/v1/projects/reviews/stream/values?label=pos&column=version")
    assert traffic.stream.sampled < 20
    assert {(each["raw"], each["reason"]) for each in reply.json()["values"]} == {(None, rates.WITHHELD)}


def test_a_bulk_reveal_asks_first_while_items_wait_for_their_draw(traffic):
    boss = traffic.manager()
    traffic.call("post", "stream/items", {"items": traffic.items(5)})
    with pytest.raises(NeedsConfirmation):
        gate.reveal_all(boss.actor, "export")


def test_the_judges_figures_say_which_items_they_are_about(traffic):
    traffic.post(60, guess="pos")
    traffic.post(40, guess="")
    traffic.label()
    found = traffic.call("get", "stream/rate?label=pos")
    assert found["sentence"].endswith("no verdict on 40 of them. The judge gives it to 100.0% of the others.")
    (day,) = traffic.call("get", "stream/days?label=pos")["days"]
    checked = traffic.stream.arrivals.filter(sampled=True, position__lt=60).count()
    assert day["judge_error"]["labelled"] == checked < day["labelled"]


def test_a_single_item_waits_out_an_outage_but_one_that_fails_by_itself_does_not(traffic, monkeypatch):
    def verdicts():
        return list(traffic.stream.arrivals.order_by("position").values_list("verdict", flat=True))

    monkeypatch.setattr("judging.asking.caller.FIRST_BACKOFF", 0.001)
    with FakeModel(lambda call: Fail(500) if "poison" in call.prompt else verdict("pos")) as model:
        save_connection(traffic.project, "fake", provider="vllm", model="fake", base_url=model.url)
        body = {"scheme": "sentiment", "connection": "fake", "rubric": "Be fair."}
        traffic.call("patch", "stream", {"labeller": traffic.call("post", "judges", body)["labeller"]})
        traffic.post(1)
        traffic.post(1, text="poison")
        assert verdicts() == [1, None]

        working, model.answer = model.answer, lambda call: Fail(503)
        traffic.post(1)
        traffic.post(1)
        found = traffic.call("get", "stream")
        assert found["waiting"] == 2 and "Every call is failing" in found["trouble"]

        model.answer = working
        upkeep.send(Project, project=traffic.project)
        traffic.work()
        assert verdicts() == [1, None, 1, 1] and traffic.call("get", "stream")["trouble"] is None


def test_an_item_whose_tries_ran_out_just_before_an_outage_ended_gets_its_verdict(traffic, monkeypatch):
    def answer(call):  # the outage ends with the test of whether the server is up
        down.append(down[-1] and "unlucky" in call.prompt)
        return Fail(500) if down[-1] else verdict("pos")

    monkeypatch.setattr("judging.asking.caller.FIRST_BACKOFF", 0.001)
    down = [False]
    with FakeModel(answer) as model:
        save_connection(traffic.project, "fake", provider="vllm", model="fake", base_url=model.url)
        body = {"scheme": "sentiment", "connection": "fake", "rubric": "Be fair."}
        traffic.call("patch", "stream", {"labeller": traffic.call("post", "judges", body)["labeller"]})
        traffic.post(1)
        down[:] = [True]
        traffic.post(1, text="unlucky")
    assert sum(down) > 2 and list(traffic.stream.arrivals.values_list("verdict", flat=True)) == [1, 1]


def test_ending_a_stale_stream_leaves_an_earlier_ones_sample_open(traffic):
    traffic.post(60)
    first = traffic.stream
    traffic.call("delete", "stream")
    tone = schemes.add(host(traffic), name="tone", type="radio", labels=[{"name": "pos"}, {"name": "neg"}])
    labellers.define(traffic.project, "second", "static", settings={"field": "guess"})
    traffic.call("post", "stream", {"scheme": "tone", "labeller": "second", "daily_items": 60})
    traffic.post(20)
    edit_scheme(tone, True, description="Something else")
    traffic.call("delete", "stream")
    assert traffic.project.requests.filter(status="open").count() == first.sampled > 0
    assert traffic.project.requests.filter(status="cancelled").count() == traffic.stream.sampled > 0


def test_a_new_stream_has_neither_the_backlog_nor_the_open_pages_of_the_last(traffic):
    traffic.post(600)
    traffic.project.requests.update(free_at=timezone.now() + timedelta(days=1))
    browser, url = traffic.manager().browser(), "/p/reviews/monitor"
    page = browser.get(url)
    assert "for a later day" in page.text
    traffic.call("delete", "stream")
    traffic.call("post", "stream", {"scheme": "sentiment", "labeller": "model", "daily_budget": 40})
    assert "for a later day" not in browser.get(url).text
    for action in ("end", "change"):
        assert "another stream was started" in send(browser, f"{url}/{action}", page, confirm="true").text
    assert traffic.stream.stop is None
