import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation import answers, labelling, progress, qualifying
from annotation.accidents import withdrawals
from annotation.answers import Submission
from annotation.codebook import labels
from annotation.export.walk import walk
from annotation.gold import actions, grading
from annotation.labels import final
from annotation.models import Answer, Dispute, Request
from annotation.options import Assignment, GoldQuestions, PreAnnotation, Suggestions
from potato_site.project_file.loading import as_yaml, load
from projects import jobs
from projects.accounts import keys
from projects.errors import Conflict
from tests.cast import SENTIMENT, join, make_project, with_key
from tests.forms import send, submit, text

pytestmark = pytest.mark.django_db
API = "/api/v1/projects/reviews"
POS, NEG = {"sentiment": "pos"}, {"sentiment": "neg"}


def with_gold(count, items=12, **options):
    """The manager of a project whose last items are gold, with "pos" right."""
    project = make_project(items=items, sections=[Assignment(labels_per_item=1), GoldQuestions(**options)])
    manager = join(project, "organiser", "manager")
    actions.make_gold(
        manager.actor, [(item, POS) for item in project.corpus().filter(position__gte=items - count)]
    )
    return manager, manager.actor.project


def scores(manager):
    return {row["name"]: row for row in manager.browser().get(f"{API}/gold/scores").json()["results"]}


def test_the_round_comes_first_and_shuts_out_whoever_fails():
    manager, project = with_gold(5, share=0, qualifying_items=5)
    coder1, coder2 = join(project, "coder1"), join(project, "coder2")
    given = iter([POS, POS, NEG, POS, POS, NEG])
    tasks = coder1.label(lambda task: next(given), limit=6)
    assert sorted(int(task["item"]["id"]) for task in tasks[:5]) == [7, 8, 9, 10, 11]
    assert tasks[5]["item"]["id"] == "0"
    assert tasks[0].keys() == tasks[5].keys() and "gold" not in str(tasks) and "pos" not in str(tasks)

    labelling.skip(coder2.actor, coder2.next()["request"], "too hard")
    given = iter([POS, POS, POS, NEG])
    assert len(coder2.label(lambda task: next(given))) == 4
    with pytest.raises(Conflict, match="did not pass"):
        coder2.next()
    found = scores(manager)
    assert [(row["round"], row["share_right"]["value"]) for row in found.values()] == [
        ("passed", 0.8),
        ("failed", 0.6),
    ]
    # R: prop.test(4, 5, correct = FALSE)$conf.int
    assert [found["coder1"]["share_right"][end] for end in ("lo", "hi")] == pytest.approx(
        [0.3755346, 0.9637759]
    )
    assert "Did not pass" in text(manager.browser().get("/p/reviews/items/gold/scores"))
    manager.browser().post(f"/p/reviews/items/gold/scores/{coder2.member.pk}/waive")
    assert coder2.next()
    assert Answer.objects.evidence().count() == 1
    assert (
        Answer.objects.labels().filter(member=coder1.member).count() == Answer.objects.labels().count() == 6
    )


def test_a_round_ends_with_the_gold_and_a_pass_is_not_taken_back():
    manager, project = with_gold(2, share=0, qualifying_items=10)
    coder1 = join(project, "coder1")
    coder1.label(POS, limit=2)
    actions.make_gold(manager.actor, [(project.corpus().get(position=5), NEG)])
    assert [task["item"]["id"] for task in coder1.label(POS, limit=2)] == ["0", "1"]
    assert join(project, "adjudicator", "reviewer").next()["item"]["id"] == "3"


def test_gold_is_slipped_in_at_about_its_rate_and_a_reload_changes_nothing():
    manager, project = with_gold(40, items=120, share=0.25)
    coder1 = join(project, "coder1")
    tasks = coder1.label(lambda task: POS if coder1.next() == task else None, limit=80)
    slipped = Answer.objects.filter(purpose="gold").count()
    assert 9 <= slipped <= 31  # 20 expected, 3 deviations either way
    assert scores(manager)["coder1"]["share_right"]["n"] == slipped
    assert len({task["item"]["id"] for task in tasks}) == 80


def test_gold_whose_item_has_its_labels_is_only_marked_and_never_comes_twice_running():
    _, project = with_gold(6, share=1, qualifying_items=6)
    join(project, "coder1").label(POS, limit=6)
    GoldQuestions(share=1).save(project)
    coder2 = join(project, "coder2")
    purposes = "".join(Request.objects.get(pk=task["request"]).purpose[0] for task in coder2.label(POS))
    assert purposes == "ga" * 5 + "g"  # the sixth ordinary item is on coder1's screen
    assert Answer.objects.labels().count() == 11


def test_gold_met_in_the_ordinary_order_counts_and_follows_corrections():
    manager, project = with_gold(6, items=6, share=0)
    join(project, "coder1").label(NEG)
    assert (scores(manager)["coder1"]["share_right"]["value"], scores(manager)["coder1"]["low"]) == (0, True)
    scheme = project.schemes.get()
    manager.browser().post("/p/reviews/items/0/gold", {f"scheme-{scheme.pk}": "neg"}, format="multipart")
    jobs.drain(project)
    assert scores(manager)["coder1"]["share_right"]["value"] == pytest.approx(1 / 6)
    assert "1 of 1" in text(manager.browser().get("/p/reviews/items/gold"))
    with pytest.raises(Conflict, match="Gold questions have"):
        labels.retire(manager.actor, scheme, "neg")
    labels.merge(manager.actor, scheme, "neg", "pos")
    jobs.drain(project)
    assert scores(manager)["coder1"]["share_right"]["value"] == 1


def test_a_project_without_gold_pays_no_query(annotator, project, monkeypatch):
    GoldQuestions(share=1, qualifying_items=3).save(project)

    def queries():
        task, actor = annotator.next(), annotator.actor
        with CaptureQueriesContext(connection) as run:
            labelling.submit(actor, Submission(task["request"], POS))
        return [query["sql"] for query in run]

    with_picker = queries()
    monkeypatch.setattr(qualifying, "pick", lambda actor, state: None)
    assert len(with_picker) == len(queries())
    assert not [sql for sql in with_picker if "annotation_gold" in sql]


def test_a_column_gives_all_of_its_gold_or_none():
    cells = [("POS", "pos"), ("", "so-so"), ("neg", None)]
    project = make_project(items=[{"text": "t", "known": good, "faulty": bad} for good, bad in cells])
    client = join(project, "organiser", "manager").browser()
    assert client.post(f"{API}/gold/column", {"scheme": "sentiment", "column": "text"}).status_code == 400
    failing = client.post(f"{API}/gold/column", {"scheme": "sentiment", "column": "faulty"}).json()["id"]
    jobs.drain(project)
    assert "Item 1: sentiment" in project.jobs.get(pk=failing).message and not project.gold.exists()
    for _ in range(2):
        submit(client, "/p/reviews/items/gold", column="known")
        jobs.drain(project)
    assert project.gold.count() == Answer.objects.count() == 2
    assert [final(project.schemes.get().question, item.answers).value for item in walk(project)] == [
        "pos",
        None,
        "neg",
    ]


def test_a_column_passes_over_withdrawn_items_and_counts_the_decisions_that_it_replaces():
    project = make_project(items=[{"text": "t", "known": "pos"}] * 4)
    boss, scheme = join(project, "organiser", "manager"), project.schemes.get()
    items = list(project.items.order_by("position"))
    for item, value in zip(items, ("pos", "neg"), strict=False):
        answers.decide(boss.actor, item, scheme, value)
    withdrawals.withdraw(boss.actor, ["3"])
    with pytest.raises(Conflict, match="withdrawn"):
        answers.decide(boss.actor, items[3], scheme, "pos")
    job = actions.start_from_column(boss.actor, scheme, "known")
    jobs.drain(project)
    job.refresh_from_db()
    assert job.message.startswith("3 items are gold questions. The column replaced 1 decision.")
    assert boss.browser().get(f"{API}/progress").json()["items_labelled"] == project.gold.count() == 3


def test_gold_in_the_api(manager, project):
    script = with_key(keys.create(manager.actor, "script", member=None)[1])
    good = {"item": "1", "values": NEG}
    for bad in ({"item": "9", "values": POS}, {"item": "2", "values": {"mood": "pos"}}, {"item": "2"}):
        assert script.post(f"{API}/gold", {"set": [good, bad]}).status_code == 400
    assert not Answer.objects.exists()
    assert script.post(f"{API}/gold", {"set": [good, {"item": "0", "values": POS}]}).status_code == 204
    assert [row["values"] for row in script.get(f"{API}/gold").json()["results"]] == [POS, NEG]
    manager.next()  # item 0 is now blind for them
    assert [row["values"] for row in manager.browser().get(f"{API}/gold").json()["results"]] == [{}, NEG]
    script.post(f"{API}/gold", {"remove": ["0", "1"]})
    assert not project.gold.exists()


def test_the_settings_survive_a_download_and_potatos_block_gets_a_warning(project, tmp_path):
    GoldQuestions(share=0.1, tolerance=0.25).save(project)
    (tmp_path / "items.jsonl").write_text('{"id": "1", "text": "a"}')
    file = yaml.safe_load(as_yaml(project)) | {"annotation_task_name": "Copy", "data_files": ["items.jsonl"]}
    (path := tmp_path / "config.yaml").write_text(
        yaml.safe_dump(file | {"gold_standards": {"enabled": True}})
    )
    told = []
    assert GoldQuestions.of(load(path, tell=told.append)) == GoldQuestions.of(project)
    assert any("gold_questions" in line for line in told)


@pytest.mark.parametrize(
    ("order", "display", "expected"),
    [
        ("fixed", "before_label", "suggestions"),
        ("fixed", "after_label", "feedback"),
        ("engine", "before_label", None),
    ],
)
def test_a_gold_question_has_a_suggestion_where_the_work_around_it_does(order, display, expected):
    sections = [
        Assignment(order=order),
        GoldQuestions(qualifying_items=1),
        PreAnnotation(enabled=True),
        Suggestions(display=display),
    ]
    project = make_project(items=[{"text": "a", "predictions": "neg"}] * 2, sections=sections)
    manager, annotator = join(project, "manager", "manager"), join(project, "annotator")
    actions.make_gold(manager.actor, [(project.corpus().get(position=1), POS)])
    task = annotator.next()
    seen = task | annotator.answer(task, POS)
    assert task["item"]["id"] == "1"
    assert [key for key in ("suggestions", "feedback") if seen.get(key)] == [expected] * bool(expected)
    assert scores(manager)["annotator"]["share_right"]["value"] == 1
    assert not Answer.objects.evidence().exists()


TOPIC = {"name": "topic", "type": "radio", "labels": ["food", "price"]}
CAREFUL = POS | {"topic": "food"}


def with_two_schemes(assignment=None, **options):
    """The manager of a project whose last two items of four are gold for sentiment alone."""
    sections = [assignment or Assignment(labels_per_item=2), GoldQuestions(**options)]
    project = make_project(items=4, schemes=[SENTIMENT, TOPIC], sections=sections)
    manager = join(project, "organiser", "manager")
    actions.make_gold(manager.actor, [(item, POS) for item in project.corpus().filter(position__gte=2)])
    return manager, manager.actor.project


def test_only_the_schemes_that_the_manager_chose_are_tested():
    manager, project = with_two_schemes(share=1)
    item, topic = project.corpus().get(position=3), project.schemes.get(name="topic")

    def share_right():
        jobs.drain(project)
        return scores(manager)["coder1"]["share_right"]["value"]

    join(project, "coder1").label(CAREFUL)
    answers.decide(join(project, "adjudicator", "reviewer").actor, item, topic, "price")
    assert share_right() == 1
    client = manager.browser()
    assert [row["values"] for row in client.get(f"{API}/gold").json()["results"]] == [POS, POS]
    for chosen, expected in (
        ({}, 1),
        ({f"scheme-{topic.pk}": "price"}, 0.5),
        ({f"scheme-{topic.pk}": ""}, 1),
    ):
        assert (
            send(client, "/p/reviews/items/3/gold", client.get("/p/reviews/items/3"), chosen).status_code
            == 302
        )
        assert share_right() == expected


def test_a_stale_item_page_does_not_undo_a_decision():
    manager, project = with_two_schemes()
    client, item = manager.browser(), project.corpus().get(position=3)
    stale = client.get("/p/reviews/items/3")
    answers.decide(join(project, "adjudicator", "reviewer").actor, item, project.schemes.first(), "neg")
    send(client, "/p/reviews/items/3/gold", stale)
    assert item.answers.decisions().get().value == "neg"
    asked = send(client, "/p/reviews/items/3/gold", stale, {f"scheme-{project.schemes.first().pk}": ""})
    assert "It now says: neg" in text(asked)


@pytest.mark.parametrize("options", [{"share": 1}, {"share": 0, "qualifying_items": 2}])
def test_gold_answers_fill_their_items_places_and_the_project_finishes(options):
    _, project = with_two_schemes(**options)
    coder1 = join(project, "coder1")
    coder1.label(CAREFUL)
    join(project, "coder2").label(CAREFUL | {"topic": "price"})
    assert join(project, "late", "reviewer").next() is None
    (done,) = progress.of_user(coder1.user)
    assert (done.mine, done.team, done.team_goal) == (4, 8, 8)
    assert Answer.objects.labels().filter(scheme__name="topic").count() == 8
    assert Dispute.objects.count() == 4
    assert not Answer.objects.evidence().filter(item__position__gte=2).exists()


@pytest.mark.parametrize("order", ["fixed", "engine"])
def test_the_round_says_where_it_stands_and_leaves_no_label_until_the_person_is_in(order):
    manager, project = with_two_schemes(Assignment(order=order), share=0, qualifying_items=5, pass_mark=0.6)
    coder1 = join(project, "coder1")
    tasks = coder1.label(CAREFUL | NEG)
    assert [task["qualifying"] for task in tasks] == [{"number": n, "length": 2, "needed": 2} for n in (1, 2)]
    assert "did not pass" in coder1.browser().get(f"{API}/no-work").json()["reason"]
    assert not Answer.objects.labels().exists()
    manager.browser().post(f"{API}/gold/scores/{coder1.member.pk}/waive")
    assert Answer.objects.labels().filter(scheme__name="topic").count() == 2
    assert progress.of_member(coder1.member).mine == 2


def test_a_gold_answer_can_be_revised_like_any_other_but_the_first_is_marked():
    manager, project = with_gold(2, share=0, qualifying_items=2)
    coder1 = join(project, "coder1")
    task = coder1.next()
    coder1.answer(task, NEG)
    coder1.answer(task, POS, revise=True)
    assert scores(manager)["coder1"]["share_right"]["value"] == 0
    grading.regrade.ensure_queued(project)
    jobs.drain(project)
    assert scores(manager)["coder1"]["share_right"]["value"] == 0


def test_a_ranking_with_gold_questions_takes_no_label_that_they_lack():
    project = make_project(schemes=[{"name": "q", "type": "ranking", "labels": ["a", "b"]}])
    manager = join(project, "organiser", "manager")
    actions.make_gold(manager.actor, [(project.corpus().first(), {"q": ["b", "a"]})])
    reply = manager.browser().post(f"{API}/schemes/q/labels", {"changes": [{"action": "add", "name": "c"}]})
    assert "gold questions lack 'c'" in reply.json()["error"]["message"]
    assert len(project.schemes.get().question.labels) == 2
