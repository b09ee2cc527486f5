"""Before the handoff: the rubric, suggestions ahead of the expert, disagreements, and models that fail."""

import json

import pytest

from annotation.accidents import withdrawals
from annotation.agreement.anchoring import anchoring_card
from annotation.models import Answer, Exposure
from annotation.options import Assignment
from certification.solo import rubric
from certification.solo.options import Model, Solo
from judging.alignment.store import JudgeScores
from judging.models.alignment import Judge
from judging.options import Runtime
from projects import jobs, signals
from tests.cast import join, make_project
from tests.certification.solo.helpers import API, OTHER, WRITTEN, reply, said, text_of, texts, truth
from tests.fake_model import Fail, FakeModel
from tests.forms import send, text
from tests.judging.helpers import connect

PAGE = "/p/reviews/solo"


def test_the_tab_leads_from_nothing_to_a_first_rubric(db, model):
    project = make_project(items=texts(30))
    client = join(project, "expert", "manager").browser()
    assert b"Connect a model first" in client.get(PAGE).content
    form = {
        "scheme": project.schemes.get().pk,
        "connection": connect(project, model).pk,
        "display": "after_label",
    }
    assert b"required" in client.post(PAGE, form | {"target": 85}, format="multipart").content
    page = client.post(
        PAGE, form | {"target": 85, "description": "Find <praise>."}, follow=True, format="multipart"
    )
    assert b"is writing a rubric" in page.content
    jobs.drain(project)
    assert "Find <praise>." in model.calls[0].prompt
    assert client.get(f"{API}/rubric").json()["rubric"] == WRITTEN
    assert (Assignment.of(project).order, Solo.of(project).target) == ("random", 0.85)
    assert len(model.calls) == 1 + Solo().ahead, "nothing is labelled under the empty rubric"


def test_suggestions_are_ready_before_the_expert_gets_there(bench, model):
    solo = bench(60, blind_rate=0.3)
    tasks = solo.label(35)
    shown = [task for task in tasks if task["suggestions"]]
    assert 15 < len(shown) < 33 and not any(task["awaiting_suggestions"] for task in tasks)
    assert solo.now.offer.agreement.n == len(tasks) - len(shown)
    assert len(model.calls) == len({call.item for call in model.calls}) == 35 + 1 + Solo().ahead


def test_answers_that_beat_the_model_count_once_it_answers_but_not_in_the_gap(bench):
    solo = bench(40, accuracy=0.8, with_rubric=False, blind_rate=0.5)
    solo.expert.label(truth)
    assert not Answer.objects.exclude(machine=None).exists()
    solo.work()
    card, now = anchoring_card(solo.study.scheme), solo.now
    hidden = [
        item.fields["text"] for item in solo.project.items.all() if now.display.hides(solo.project, item)
    ]
    right = sum("easy" in text for text in hidden) / len(hidden)
    for found in (card["blind"], now.offer.agreement.as_dict()):
        assert (found["n"], found["value"]) == (len(hidden), pytest.approx(right))
    assert [card["blind"][end] for end in ("lo", "hi")] == pytest.approx([found["lo"], found["hi"]])
    assert card["outside_sample"]["blind"]["n"] == 40 - len(hidden)
    assert (card["gap"]["value"], card["early"]) == (None, len(hidden))


def test_a_rubric_written_after_an_answer_is_not_held_against_it_on_the_card(bench):
    solo = bench(10, with_rubric=False, display="after_label")
    solo.expert.label(truth)
    rubric.save(solo.expert.actor, "Written with those ten in mind.")
    solo.work()
    assert solo.study.version.answered == 10 and anchoring_card(solo.study.scheme)["blind"]["n"] == 0


def test_a_verdict_that_lands_between_serving_and_saving_is_compared(bench):
    solo = bench(3, with_rubric=False, display="before_label")
    task = solo.expert.next()
    assert task["awaiting_suggestions"]
    solo.work()
    solo.expert.answer(task, truth(task))
    assert Answer.objects.values_list("visibility", "randomised").get(machine__isnull=False) == (
        "blind",
        False,
    )


def test_disagreements_are_settled_and_teach_the_next_version(bench, model):
    solo = bench(20, accuracy=0.8, display="after_label")
    solo.label()
    first, second, *_ = listed = solo.client.get(f"{API}/disagreements").json()["results"]
    assert len(listed) == 4 and first["verdict"]["reasoning"] == f"Reason {first['id']}."
    assert first["verdict"]["reasoning"].encode() in solo.client.get(f"{PAGE}/disagreements").content
    kept = {"item": first["id"], "value": f'"{first["label"]}"', "note": "Sarcasm."}
    assert solo.client.post(f"{PAGE}/disagreements", kept, format="multipart").status_code == 302
    yielded = {"id": second["id"], "value": second["verdict"]["label"]}
    assert solo.client.post(f"{API}/disagreements", yielded, format="json").status_code == 200
    assert (solo.now.open_disagreements, solo.now.offer.agreement.value) == (2, 0.8)

    solo.client.post(f"{PAGE}/rubric/propose")
    solo.work()
    asked = model.calls[-1].prompt
    assert "Sarcasm." in asked and second["fields"]["text"] not in asked
    proposed = solo.client.get(f"{API}/rubric").json()
    assert (
        proposed["rubric"] == "Judge the tone." and b"proposes" in solo.client.get(f"{PAGE}/rubric").content
    )
    saved = solo.client.put(f"{API}/rubric", {"rubric": proposed["proposal"]}, format="json").json()
    assert saved["proposal"] is None and len(saved["history"]) == 3
    solo.work()
    assert solo.now.offer.agreement.value == 1
    assert [case["id"] for case in solo.client.get(f"{API}/disagreements").json()["results"]] == [
        second["id"]
    ]
    calls = len(model.calls)
    solo.client.post(f"{PAGE}/rubric/back", {"version": saved["history"][1]["id"]}, format="multipart")
    solo.work()
    assert (solo.now.offer.agreement.value, len(model.calls)) == (0.8, calls)


@pytest.mark.parametrize("instant", [2000, 0])
def test_the_judge_holds_out_nothing_that_the_expert_has_read(bench, monkeypatch, instant):
    solo = bench(50, accuracy=0.8, display="after_label")
    solo.label()
    assert JudgeScores(solo.study.judge).latest().counts["held_out"] > 10
    monkeypatch.setattr(JudgeScores, "instant_size", instant)
    JudgeScores(solo.study.judge).expire()
    assert solo.client.get(f"{PAGE}/disagreements").status_code == 200
    solo.work()
    assert JudgeScores(solo.study.judge).up_to_date().counts["held_out"] == 0


def test_a_disagreement_on_the_readers_own_blind_item_is_withheld(bench):
    solo = bench(2, accuracy=0, display="after_label")
    colleague = join(solo.project, "co-manager", "manager")
    held = colleague.next()["item"]["id"]
    solo.label()
    listed = colleague.browser().get(f"{API}/disagreements").json()
    assert listed["count"] == 1 and listed["results"][0]["id"] != held
    assert Exposure.objects.filter(member=colleague.member).count() == 1
    settling = colleague.browser().post(f"{API}/disagreements", {"id": held, "value": "pos"}, format="json")
    assert settling.status_code == 404


def with_stand_in(solo, server):
    Runtime(retries=0).save(solo.project)
    connections = (solo.study.version.connection, connect(solo.project, server, name="spare", model="spare"))
    models = tuple(Model(connection=each.pk, asking={"max_tokens": 77}) for each in connections)
    solo.study.options.model_copy(update={"models": models}).save(solo.project)


@pytest.mark.parametrize("status", [401, 500])
def test_the_next_model_takes_over_when_the_first_fails(db, bench, status):
    with FakeModel(lambda call: Fail(status)) as broken, FakeModel(reply) as spare:
        solo = bench.func(broken, 12, with_rubric=False, display="before_label")
        with_stand_in(solo, spare)
        rubric.ask_for_draft(solo.expert.actor, "Find praise.")
        solo.work()
        task = solo.expert.next()
        assert task["suggestions"]["sentiment"]["label"] == said(text_of(task))
        assert (solo.study.version.model, solo.study.version.rubric) == ("spare", WRITTEN)
        assert spare.calls[-1].body["max_tokens"] == 77 and not solo.study.judge.trouble


def test_a_models_own_settings_stay_behind_when_the_expert_chooses_another(bench):
    with FakeModel(reply) as server:
        solo = bench.func(server, 12)
        first, usual = solo.study.version.connection, solo.study.version.settings
        with_stand_in(solo, server)
        assert rubric.save(solo.expert.actor, "Find praise.", first).settings["max_tokens"] == 77
        other = connect(solo.project, server, name="other", model="other")
        assert rubric.save(solo.expert.actor, "Find praise.", other).settings == usual


def test_one_item_that_breaks_the_server_changes_no_model(bench):
    with (
        FakeModel(lambda call: Fail(500) if call.item.endswith(" 21") else reply(call)) as first,
        FakeModel(reply) as spare,
    ):
        solo = bench.func(first, 40)
        with_stand_in(solo, spare)
        solo.label(1)
        assert solo.study.version.failed == 1 and not spare.calls and not solo.study.judge.trouble


def test_labels_are_kept_while_the_only_model_is_down_and_compared_when_it_is_back(bench):
    down = [True]
    with FakeModel(lambda call: Fail(401, "bad key") if down else reply(call)) as server:
        solo = bench.func(server, 10, display="after_label")
        solo.label(5)
        assert b"bad key" in solo.client.get(PAGE).content and len(server.calls) <= 16
        down.clear()
        Judge.objects.update(trouble_at="2020-01-01T00:00Z")
        signals.upkeep.send(None, project=solo.project)
        solo.work()
        assert (solo.now.offer.agreement.n, solo.now.card["blind"]["n"], solo.study.judge.trouble) == (
            5,
            5,
            "",
        )


def test_bad_input_is_refused_with_its_cause(bench):
    solo = bench(3)
    for body, cause in (
        ({"connection": "none"}, "no connection"),
        ({"connection": "fake", "schema": "x"}, "no scheme"),
        ({"connection": "fake", "target": 90}, "target"),
        ({"connection": "fake", "display": "never"}, "display"),
    ):
        refusal = solo.client.put(API, body, format="json")
        assert refusal.status_code == 400 and cause in refusal.content.decode()
    assert solo.client.post(f"{API}/proposals", {}, format="json").status_code == 409
    (task,) = solo.label(1, lambda task: {"sentiment": OTHER[truth(task)["sentiment"]]})
    settling = {"id": task["item"]["id"], "value": "maybe"}
    assert solo.client.post(f"{API}/disagreements", settling, format="json").status_code == 400
    annotator = join(solo.project, "annotator").browser()
    for path in (PAGE, API, f"{API}/disagreements", "/solo/api/export?project=reviews"):
        assert annotator.get(path).status_code == 403


def test_turning_it_off_ends_the_suggestions_and_the_calls(bench, model):
    solo = bench(40, display="before_label")
    assert solo.client.delete(API).status_code == 204
    calls = len(model.calls)
    assert not any(task["suggestions"] for task in solo.label(3)) and len(model.calls) == calls
    assert solo.client.get(API).status_code == 404


@pytest.mark.parametrize(
    ("scheme", "mine", "its"),
    [
        ({"type": "multiselect", "labels": ["a", "b"]}, ["a"], ["a", "b"]),
        ({"type": "number"}, 0, 7),
        ({"type": "span", "labels": ["a"]}, [], [{"text": "text", "label": "a"}]),
    ],
)
def test_other_shapes_of_answer_go_the_whole_way(db, scheme, mine, its):
    with FakeModel(lambda call: json.dumps(dict.fromkeys(("labels", "value", "spans"), its))) as server:
        project = make_project(items=3, schemes=[scheme | {"name": "q"}])
        expert = join(project, "expert", "manager")
        client, setup = (
            expert.browser(),
            {"connection": connect(project, server).name, "display": "after_label"},
        )
        assert client.put(API, setup, format="json").status_code == 200
        expert.label({"q": mine}, 1)
        jobs.drain(project)
        (row,) = client.get(f"{PAGE}/disagreements").context["cases"]
        case, theirs = row["case"], row["theirs"]
        sent = {"item": case.item.external_id, "value": theirs}
        assert client.post(f"{PAGE}/disagreements", sent, format="multipart").status_code == 302
        assert Answer.objects.decisions().get().value == case.verdict.value != mine
        client.post(f"{API}/handoff?confirm=true", {"certified": False}, format="json")
        jobs.drain(project)
        assert len(client.get("/solo/api/export?confirm=true").json()["annotations"]["llm_labels"]) == 2


@pytest.mark.parametrize("meanwhile", ["own rubric", "handoff"])
def test_a_draft_that_comes_late_replaces_nothing(bench, meanwhile):
    solo = bench(5, with_rubric=False)
    assert solo.client.post(f"{API}/proposals", {"description": "Praise?"}, format="json").status_code == 202
    assert solo.client.post("/api/v1/projects/reviews/judges/sentiment/improvements").status_code == 409
    if meanwhile == "handoff":
        solo.hand_over(certified=False)
    else:
        solo.client.put(f"{API}/rubric", {"rubric": "Mine."}, format="json")
    solo.work()
    found = solo.client.get(f"{API}/rubric").json()
    assert (found["rubric"], found["proposal"]) == (
        ("", None) if meanwhile == "handoff" else ("Mine.", WRITTEN)
    )


def test_a_label_taken_from_an_earlier_version_comes_back_when_the_model_changes_its_answer(bench):
    solo = bench(10, accuracy=0.8, display="after_label")
    solo.label()

    def listed(query=""):
        return [case["id"] for case in solo.client.get(f"{API}/disagreements{query}").json()["results"]]

    cases = solo.client.get(f"{API}/disagreements").json()["results"]
    for case in cases:
        solo.client.post(
            f"{API}/disagreements", {"id": case["id"], "value": case["verdict"]["label"]}, format="json"
        )
    first, second = listed("?settled=true")
    assert listed() == []

    rubric.save(solo.expert.actor, "Mind the hard ones.")
    solo.work()
    assert (listed(), listed("?settled=true"), solo.now.open_disagreements) == ([first, second], [], 2)
    assert b"under an earlier version" in solo.client.get(f"{PAGE}/disagreements").content

    for name, value in ((first, cases[0]["label"]), (second, cases[1]["verdict"]["label"])):
        solo.client.post(f"{API}/disagreements", {"id": name, "value": value}, format="json")
    assert (listed(), listed("?settled=true")) == ([], [second]), (
        "the one that the expert upheld stays in sight"
    )


def test_a_proposal_stands_apart_from_the_rubric_in_use_and_can_be_discarded(bench):
    solo = bench(5, accuracy=0.8, display="after_label")
    solo.label()
    for discard in (
        lambda: solo.client.post(f"{PAGE}/rubric/propose", {"discard": 1}, format="multipart"),
        lambda: solo.client.delete(f"{API}/proposals"),
    ):
        solo.client.post(f"{PAGE}/rubric/propose")
        solo.work()
        shown = solo.client.get(f"{PAGE}/rubric").context
        assert shown["proposal"] and shown["form"]["rubric"].value() == "Judge the tone."
        discard()
        found = solo.client.get(f"{API}/rubric").json()
        assert (found["rubric"], found["proposal"]) == ("Judge the tone.", None)


def test_a_note_alone_settles_nothing_and_a_stale_page_keeps_what_was_typed(bench):
    solo = bench(5, accuracy=0.8, display="after_label")
    solo.label()
    url = f"{PAGE}/disagreements"
    page = solo.client.get(url)
    assert send(solo.client, url, page, note="Sarcasm.").status_code == 302
    assert (solo.now.open_disagreements, solo.study.judge.marks.get().note) == (1, "Sarcasm.")
    refused = text(send(solo.client, url, page, note="Irony."))
    assert 'value="Irony."' in refused and solo.study.judge.marks.get().note == "Sarcasm."
    page = solo.client.get(url)
    assert send(solo.client, url, page, value=page.context["cases"][0]["mine"]).status_code == 302
    assert solo.now.open_disagreements == 0


def test_a_refused_note_is_shown_though_its_item_has_left_the_list(bench):
    solo = bench(5, accuracy=0.8, display="after_label")
    solo.label()
    url = f"{PAGE}/disagreements"
    page = solo.client.get(url)
    send(solo.client, url, page, note="Sarcasm.", value=page.context["cases"][0]["mine"])
    refused = send(solo.client, url, page, note="Irony.")
    assert "Nothing was saved" in text(refused) and 'value="Irony."' in text(refused)
    assert send(solo.client, url, refused).status_code == 302
    assert solo.study.judge.marks.get().note == "Irony."


def test_a_page_from_before_a_handoff_cannot_replace_it(bench):
    solo = bench(5)
    page = solo.client.get(PAGE)
    solo.hand_over(certified=False)
    for action in ("hand-over", "take-back"):
        refused = send(solo.client, f"{PAGE}/{action}", page)
        assert refused.status_code == 409 and "was handed over or taken back" in text(refused)
    assert send(solo.client, f"{PAGE}/take-back", solo.client.get(PAGE)).status_code == 302
    assert not solo.study.handed_over


def test_settling_from_a_stale_page_replaces_no_decision(bench):
    solo = bench(5, accuracy=0.8, display="after_label")
    solo.label()
    url = f"{PAGE}/disagreements"
    stale = solo.client.get(url)
    (case,) = stale.context["cases"]
    send(solo.client, url, stale, value=case["mine"])
    refused = send(solo.client, url, stale, value=case["theirs"])
    assert refused.status_code == 409 and "got another decision" in text(refused)
    url += "?show=settled"
    assert send(solo.client, url, solo.client.get(url), value=case["theirs"]).status_code == 302


def test_withdrawn_items_are_not_among_those_that_the_model_has_yet_to_be_asked(bench):
    solo = bench(items=200)
    manager = join(solo.project, "boss", "manager")
    before = manager.browser().get(PAGE).context["unasked"]
    unasked = solo.project.items.exclude(pk__in=solo.study.version.predictions.values("item"))
    withdrawals.withdraw(manager.actor, [item.external_id for item in unasked[:3]])
    assert manager.browser().get(PAGE).context["unasked"] == before - 3


def test_a_rubric_from_a_stale_page_replaces_nothing_unasked(bench):
    solo = bench(3)
    page = solo.client.get(f"{PAGE}/rubric")
    rubric.save(solo.expert.actor, "From another tab.")
    sent = {"rubric": "Mine.", "seen": page.context["form"]["seen"].value()}
    assert "Mine." in text(send(solo.client, f"{PAGE}/rubric", page, sent))
    assert solo.study.version.rubric == "From another tab."
