import pytest

from annotation import assignment, ledger
from annotation.browsing.search import Search
from annotation.crowd import checks, workers
from annotation.crowd.options import AttentionChecks, ClosingSurvey, Consent, Crowd, OpeningSurvey, Practice
from annotation.gold import actions as gold
from annotation.models import Answer, Purpose
from annotation.options import Assignment, GoldQuestions
from annotation.subsets import actions as subsets
from certification.options import Humans
from projects import jobs, panels
from projects.access import Actor, Detour
from projects.errors import Invalid
from tests.annotation.crowd.study import (
    API,
    CHECKS,
    CROWD,
    PRACTICE,
    SURVEY,
    Visitor,
    completed,
    is_check,
    make_study,
)
from tests.cast import Person, edit_scheme, join, with_key
from tests.certification.studies import Lab, reviews
from tests.forms import submit

pytestmark = pytest.mark.django_db


def test_a_worker_takes_every_step_in_order_and_gets_the_code():
    project = make_study()
    worker, seen = Visitor(project).begin(), []
    while (now := worker.step())["step"] != "end":
        seen.append(now["step"])
        assert worker.client.get("/p/reviews/step").status_code == (302 if now["step"] == "task" else 200)
        worker.label() if now["step"] == "task" else worker.take()
    assert seen == ["consent", "instructions", "survey", "practice", "task", "closing_survey"]
    assert now["end"]["url"] == "https://app.prolific.com/submissions/complete?cc=DONE1"
    assert f'content="5;url={now["end"]["url"]}"' in worker.client.get("/p/reviews/step").text
    assert worker.record.member.attributes == {"language": "Arabic", "adult": "Yes"}
    assert worker.record.consent == {"text": "We keep **your answers** for research."}
    assert Answer.objects.count() == 4 and project.item_count == 8
    revision = {"request": Answer.objects.first().request_id, "values": {"sentiment": "neg"}, "revise": True}
    assert worker.client.post(f"{API}/answers", revision).status_code == 409


def test_no_code_is_sent_before_the_end():
    worker = Visitor(make_study()).begin().go_to("closing_survey")
    assert "DONE1" not in worker.client.get("/p/reviews/step").text + str(worker.step())
    assert worker.client.post(f"{API}/step", {"version": "end"}).status_code == 409


def test_a_colleague_gets_nothing_before_consent_and_may_change_their_mind():
    project = make_study()
    colleague = join(project, "coder1")
    key, visitor = with_key(colleague.key()), Visitor(project, client=colleague.browser())
    with pytest.raises(Detour):
        colleague.next()
    for client in (key, visitor.client):
        assert client.post(f"{API}/next").json()["error"]["code"] == "step_due"
        assert client.get("/api/v1/projects").json()["results"][0]["instructions"] == ""
    assert visitor.take(agree=None).status_code == 400
    visitor.take(agree=False)
    assert visitor.step()["end"]["code"] == "" and key.post(f"{API}/next").status_code == 409
    visitor.client.post("/p/reviews/step")
    visitor.go_to("closing_survey").take()
    assert key.post(f"{API}/next").status_code == 204
    assert key.get("/api/v1/projects").json()["results"][0]["instructions"] == "Praise is Pos."
    assert join(project, "boss", "manager").next()


def test_an_edited_consent_is_asked_again_and_the_old_page_is_refused():
    project = make_study()
    working, reading = Visitor(project, "a").begin().go_to("task"), Visitor(project, "b").begin()
    old = reading.step()["version"]
    Consent(text="We also publish them.").save(project)
    assert reading.take(version=old).status_code == 409
    assert working.client.get(f"{API}/no-work").json()["go_to"] == "/p/reviews/step"
    assert working.take().json()["next"]["step"] == "task"


def test_each_way_to_stop_has_its_code_and_can_be_undone():
    agreeing = {"name": "sure", "description": "Sure?", "labels": ["Yes", "No"], "accept": ["Yes"]}
    project = make_study(PRACTICE.model_copy(update={"mistakes_allowed": 0}), items=20, places=9)
    young, wrong, careless = (Visitor(project, name).begin() for name in "abc")
    young.go_to("survey").take({"language": "English", "adult": "No"})
    feedback = wrong.go_to("practice").take({"sentiment": "neg"}).json()["feedback"]
    assert feedback == {"right": False, "answers": {"sentiment": "pos"}, "explanation": "It is praise."}
    careless.go_to("task").label(check="pos")
    for worker in (young, wrong, careless):
        assert worker.step()["end"]["code"] == "OUT1" and worker.client.post(f"{API}/next").status_code == 409
        workers.readmit(Actor.host(project), worker.record)
    assert [each.step()["step"] for each in (young, wrong, careless)] == ["practice", "task", "task"]

    Consent(questions=[agreeing]).save(project)
    unsure = Visitor(project, "d").begin()
    assert unsure.take({"sure": "No"}).json()["next"]["end"]["code"] == "NO1"
    assert unsure.record.answers == {} and unsure.record.consented_at is None


def test_failing_the_qualifying_round_screens_a_worker_out():
    project = make_study(GoldQuestions(qualifying_items=1, share=0))
    gold.make_gold(Actor.host(project), [(project.items.first(), {"sentiment": "neg"})])
    worker = Visitor(project).begin().go_to("end")
    assert worker.record.reason == "Did not pass the qualifying round"


@pytest.mark.parametrize(("items", "quota"), [(8, 4), (1, 4), (3, None), (8, 1)])
def test_everybody_gets_the_same_number_of_checks_even_if_work_runs_out(items, quota):
    worker = Visitor(make_study(items=items, quota=quota)).begin().go_to("task")
    tasks = worker.label()
    assert len({task["item"]["fields"]["text"] for task in tasks if is_check(task)}) == 2
    assert len(tasks) == 2 + min(items, quota or items) and worker.record.checks == [True, True]
    assert len({frozenset(task) for task in tasks}) == 1


def test_checks_fall_once_in_each_stretch_at_places_that_differ():
    project = make_study(items=20, quota=20)
    plans = [[place for place, _ in checks._plan(join(project, f"c{n}").actor)] for n in range(20)]
    assert all(1 <= first < 10 <= second < 20 for first, second in plans)
    assert len(set(map(tuple, plans))) > 10


def test_only_the_first_answer_to_a_check_counts_and_a_skip_fails_it():
    worker = Visitor(make_study(CHECKS.model_copy(update={"mistakes_allowed": None}), items=1)).begin()
    worker.go_to("task").label(limit=1)
    first, again = (worker.client.post(f"{API}/next").json() for _ in range(2))
    assert first == again and is_check(first)
    about = {"request": first["request"]}
    assert worker.client.post(f"{API}/answers", about | {"values": {"sentiment": "?"}}).status_code == 400
    assert worker.client.post(f"{API}/flags", about).status_code == 204
    for label in ("pos", "neg"):
        second = worker.client.post(f"{API}/answers", about | {"values": {"sentiment": label}}).json()["next"]
    assert worker.client.post(f"{API}/skips", {"request": second["request"]}).json()["next"] is None
    assert worker.record.checks == [False, False]


def test_a_worker_who_finds_no_item_does_not_complete():
    project = make_study(items=4)
    late = Visitor(project, "b").begin().go_to("task")
    completed(project, "a")
    assert late.client.post(f"{API}/next").status_code == 204 and late.record.ending == ""
    Crowd(open=True).save(project)
    assert "no work left" in Visitor(project, "c").open().text


def test_a_worker_waits_while_the_queue_is_rebuilt(monkeypatch):
    project = make_study(AttentionChecks(), ClosingSurvey())
    worker = Visitor(project).begin().go_to("task")
    task = worker.client.post(f"{API}/next").json()
    monkeypatch.setattr(assignment, "CHUNKS_IN_A_REQUEST", 0)  # as in a large corpus
    assignment.reset(project)
    worker.client.post(f"{API}/answers", {"request": task["request"], "values": {"sentiment": "pos"}})
    assert worker.record.ending == ""
    jobs.drain(project)
    assert len(worker.label()) == 3 and worker.record.ending == "completed"


def test_a_newcomer_is_turned_away_while_every_item_is_paused():
    project = make_study()
    host = Actor.host(project)
    subsets.change(host, subsets.save(host, "All", Search()), paused=True)
    jobs.drain(project)
    assert "no work left" in Visitor(project).open().text


@pytest.mark.parametrize("by_contract", [False, True])
def test_a_pause_in_mid_study_makes_workers_wait_and_an_earlier_one_does_not(by_contract):
    project = make_study(Assignment(labels_per_item=1, order="engine" if by_contract else "fixed"), items=4)
    host = Actor.host(project)
    subsets.change(host, subsets.save(host, "Junk", Search(words="text 3")), paused=True)
    if by_contract:
        ledger.ask(project, Purpose.ASSIGNED, list(project.items.values_list("pk", flat=True)))
    worker = Visitor(project).begin().go_to("task")
    worker.label(limit=1)
    everything = subsets.change(host, subsets.save(host, "All", Search()), paused=True)
    jobs.drain(project)
    worker.label()
    assert worker.step()["step"] == "task" and project.requests.filter(status="done").count() < 3
    subsets.change(host, everything, paused=False)
    assert worker.go_to("end").record.ending == "completed"
    assert project.requests.filter(status="done").count() == 3


def test_a_contract_compares_the_groups_that_a_survey_makes():
    even = {"label": "pos", "probabilities": {"pos": 0.5, "neg": 0.5}}
    crowd = [CROWD.model_copy(update={"places": 4}), SURVEY, Humans(distribution_k=4)]
    lab = Lab.of([row | {"guess": even} for row in reviews(20)], people=(), sections=crowd)
    lab.contract("distributional", items=20, groups_by="language")
    for number, (language, label) in enumerate([("Arabic", "pos"), ("English", "neg")] * 2):
        worker = Visitor(lab.project, f"w{number}").begin()
        worker.take({"language": language, "adult": "Yes"})
        assert len(Person(worker.record.member).label({"sentiment": label})) == 20
        lab.advance()
    groups = {name: found["value"] for name, found in lab.status()["groups"].items()}
    # scipy.spatial.distance.jensenshannon([1, 0], [0.5, 0.5], base=2)
    assert groups == pytest.approx({"Arabic": 0.5579230452841438, "English": 0.5579230452841438})


def test_edits_in_the_middle_of_a_study_strand_and_fail_nobody():
    project = make_study()
    waiting = Visitor(project, "a").begin().go_to("closing_survey")
    ClosingSurvey().save(project)
    assert waiting.step()["end"]["code"] == "DONE1"
    working, scheme = Visitor(project, "b").begin().go_to("task"), project.schemes.get()
    edit_scheme(scheme, labels=[scheme.labels[0], scheme.labels[1] | {"retired": True}])
    working.label(check="pos")
    assert working.record.ending == "completed"


def test_a_survey_leaves_a_managers_attribute_alone():
    project = make_study()
    worker = Visitor(project).begin()
    project.members.update(attributes={"language": "French"})
    assert worker.go_to("task").record.member.attributes == {"language": "French", "adult": "Yes"}


def test_another_platform_has_its_own_parameter_and_return_address():
    address = "https://panel.example/done?r={worker_id}&b={batch}&c={code}"
    project = make_study(
        platform="other", id_parameter="rid", other_parameters=("batch",), return_url=address
    )
    worker = Visitor(project, "r7")
    worker.open(workers.summary(project)["link"] + "r7&batch=a%26b")
    assert worker.go_to("end").step()["end"]["url"] == "https://panel.example/done?r=r7&b=a%26b&c=DONE1"


@pytest.mark.parametrize(
    ("section", "values", "words"),
    [
        ("survey", {"questions": [{"name": "a", "description": "A?"}]}, "at least one label"),
        (
            "survey",
            {"questions": [{"name": "a", "description": "A?", "labels": ["x"], "accept": ["y"]}]},
            "'y'",
        ),
        ("survey", {"questions": [{"name": "a", "description": "A?", "type": "text"}] * 2}, "Two questions"),
        ("practice", {"items": [{"fields": {"text": "t"}, "answers": {"sentiment": "?"}}]}, "Item 1"),
        ("practice", {"items": [{"fields": {"body": "t"}, "answers": {"sentiment": "pos"}}]}, "displayed"),
        (
            "practice",
            {"items": [{"fields": {"text": "t" * 10**5}, "answers": {"sentiment": "pos"}}]},
            "bytes",
        ),
        ("attention_checks", {"count": 4}, "as many items"),
        ("crowd", {"return_url": "javascript:alert(1)"}, "https://"),
        ("crowd", {"platform": "other", "signed_for": ["s"]}, "Signed links"),
    ],
)
def test_settings_that_cannot_work_are_refused(section, values, words):
    with pytest.raises(Invalid, match=words):
        panels.change(Actor.host(make_study()), section, values)


def test_the_panels_keep_what_they_do_not_show_and_take_new_rows():
    scale = {"name": "age", "description": "Age?", "type": "number", "options": {"min_value": 18}}
    project = make_study(OpeningSurvey(questions=[scale]))
    browser, before = join(project, "boss", "manager").browser(), dict(project.settings)

    def save(name, **changes):
        address = f"/admin/projects/project/{project.pk}/settings/{name}/"
        reply = submit(browser, address, changes)
        assert reply.status_code == 302, reply.text
        project.refresh_from_db()

    for name in (
        "crowd",
        "consent",
        "instructions",
        "survey",
        "practice",
        "attention_checks",
        "closing_survey",
    ):
        save(name)
    assert project.settings == before
    row = {"description": "Where?", "name": "place", "labels": "Town | Farm", "accept": "Town"}
    save(
        "survey",
        **{"questions-0-description": "Your age?"},
        **{f"questions-1-{k}": v for k, v in row.items()},
    )
    age, place = OpeningSurvey.of(project).questions
    assert age.options == {"min_value": 18} and (place.labels, place.accept) == (("Town", "Farm"), ("Town",))
    save("practice", **{"items-1-field0": "Awful.", f"items-1-scheme{project.schemes.get().pk}": "neg"})
    assert Practice.of(project).items[1].answers == {"sentiment": "neg"}
    assert AttentionChecks.of(project) == CHECKS


def test_a_survey_from_a_second_tab_is_refused_unless_it_is_a_repeat():
    worker = Visitor(make_study()).begin().go_to("survey")
    version, answers = worker.step()["version"], {"language": "Arabic", "adult": "Yes"}
    for values, status in ((answers, 200), (answers, 200), (answers | {"language": "English"}, 409)):
        assert worker.take(values, version=version).status_code == status
    assert worker.record.answers["survey"] == answers


@pytest.mark.parametrize(("answered", "status", "ending"), [(0, 200, "no_consent"), (1, 409, "")])
def test_consent_can_be_refused_from_a_second_tab_until_an_item_is_answered(answered, status, ending):
    worker = Visitor(make_study()).begin()
    version = worker.step()["version"]
    worker.go_to("task").label(limit=answered)
    assert worker.take({}, version=version, agree=False).status_code == status
    assert (worker.record.ending, bool(worker.record.consented_at)) == (ending, not ending)


def test_a_worker_who_is_let_in_without_the_qualifying_round_can_go_on():
    project = make_study(GoldQuestions(qualifying_items=1, share=0))
    gold.make_gold(Actor.host(project), [(project.items.first(), {"sentiment": "neg"})])
    worker = Visitor(project).begin().go_to("end")
    join(project, "boss", "manager").browser().post(f"{API}/gold/scores/{worker.record.pk}/waive")
    assert worker.step()["step"] == "task"


@pytest.mark.parametrize(
    "edited", [[CHECKS.items[1].model_copy(update={"answers": {"sentiment": "pos"}})], []]
)
def test_a_check_that_was_edited_on_a_workers_screen_is_not_held_against_them(edited):
    project = make_study(AttentionChecks(items=CHECKS.items[:1], mistakes_allowed=0), items=1)
    worker = Visitor(project).begin().go_to("task")
    worker.label(limit=1)
    shown = worker.client.post(f"{API}/next").json()
    AttentionChecks(items=edited, mistakes_allowed=0).save(project)
    reply = worker.client.post(
        f"{API}/answers", {"request": shown["request"], "values": {"sentiment": "neg"}}
    )
    assert (reply.status_code, worker.record.checks, worker.record.ending) == (200, [], "")
    assert bool(reply.json()["next"]) == bool(edited)
