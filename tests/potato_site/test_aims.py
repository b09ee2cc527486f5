"""Each aim, walked as a newcomer would: by the first button on Overview, with the defaults of each form."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.accidents import rejections
from annotation.aims import short_name
from annotation.models import Exposure
from annotation.review import cases
from certification.options import LabelBudget
from certification.streams import actions as streams
from judging import labellers
from judging.alignment.store import JudgeScores
from projects import jobs
from projects.access import Actor
from projects.aims.guide import ChosenAim, Guide
from projects.models import Project, User
from tests.cast import add_items, join, make_project
from tests.fake_model import Fail, FakeModel, verdict
from tests.forms import send, submit, text
from tests.potato_site.newcomer import OVERVIEW, Newcomer, by_truth, rows, truth

pytestmark = pytest.mark.django_db


@pytest.fixture
def model():
    with FakeModel(lambda call: verdict(truth(int(re.sub(r"\D", "", call.item[:12]) or 0)))) as server:
        yield server


def test_a_team(manager):
    new = Newcomer(manager, "team")
    new.add_file_and_question(12)
    assert new.cost().labels == "About 14"
    assert submit(new.client, "/p/study/settings/copy", name="Copy").url
    assert ChosenAim.of(Project.objects.get(slug="copy")).name == "team"
    url = new.next_is("start")
    recounted = submit(new.client, url, sharing="two", recount="1")
    assert recounted.context["form"].quote().labels == "24" and not new.project.invitations.exists()
    invited = send(new.client, url, recounted)
    assert "/invite/" in invited.context["secret"] and "only on this computer" not in text(invited)
    new.person.label(by_truth)
    assert new.guide().advice.progress == (12, 24)
    join(new.project, "coder").label(
        lambda task: by_truth(task) if task["item"]["id"] != "0" else {"reply_good": "bad"}
    )
    assert new.next_is("review") == "/p/study/review"
    cases.decide(new.person.actor, new.project.items.first(), new.project.schemes.get(), "good", "", None)
    assert "See what comes next" in text(new.client.get("/p/study/review"))
    assert re.search(r"labelled the project’s 12 items. .* 91.7% of the time .* n = 12", new.result())


def test_a_corpus_with_predictions_in_the_file(manager):
    new = Newcomer(manager, "corpus")
    new.add_file_and_question(150)
    new.take("model")
    assert new.project.labellers.get().settings["confidence_field"] == "confidence"
    assert (new.cost().labels, new.cost().dollars) == ("50 to 150", "$0")
    new.take("start")
    assert LabelBudget.of(new.project).labels == 400
    assert not Exposure.objects.exists()
    new.label_while("label")
    assert "at most 10%" in new.result()


def test_a_research_question_spends_nothing_before_its_start(manager, model):
    new = Newcomer(manager, "research")
    new.add_file_and_question(40)
    new.connect(model, test=None, input_price=1000, output_price=1000)
    assert re.fullmatch(r"About \$\d+\.\d\d", new.cost().dollars)
    url = new.next_is("start")
    assert "the cost has changed" in text(submit(new.client, url, items=20))
    page = new.client.get(url)
    add_items(new.project, rows(44)[40:])
    page = send(new.client, url, page)
    assert "the cost has changed" in text(page)
    jobs.drain(new.project)
    assert not model.calls and not new.project.contracts.exists()
    second_tab = new.client.get(url)
    send(new.client, url, page)
    send(new.client, url, second_tab)
    assert new.project.contracts.count() == 1
    new.label_while("label")
    assert "good" in new.result()


@pytest.mark.parametrize(
    ("way", "values"), [("groups", {"by": "version"}), ("regression", {"predictors": "version"})]
)
def test_other_research_questions(manager, way, values):
    new = Newcomer(manager, "research")
    new.add_file_and_question(40)
    new.take("model")
    assert "predicted" not in str(
        new.client.get(f"{new.next_is('start')}?way={way}").context["form"].columns()
    )
    new.take("start", f"?way={way}", **values)
    assert new.project.contracts.get().kind == way
    new.next_is("label")


def test_whether_two_groups_differ_is_answered_without_calling_one_better(manager):
    new = Newcomer(manager, "research")
    new.add_file_and_question(60)
    new.take("model")
    new.take("start", "?way=difference", label="good")
    new.label_while("label")
    advice = new.guide().advice
    assert "“B” is higher than “A”" in advice.text and "An interval is the range" in advice.detail
    submit(new.client, f"{OVERVIEW}/aim", aim="compare")
    new.take("start", label="good")
    new.label_while("label")
    assert "“B” is better than “A”" in new.guide().advice.text
    submit(new.client, f"{OVERVIEW}/aim", aim="research")
    assert new.guide().advice.text == advice.text


def test_a_group_is_compared_only_with_another_value_of_its_column(manager):
    new = Newcomer(manager, "research")
    new.add_file_and_question(60)
    new.take("model")
    url = new.next_is("start") + "?way=difference"
    group = '["version", "A"]'
    assert "another of “version”" in text(submit(new.client, url, group=group, baseline=group))
    new.take("start", "?way=difference", group=group)
    assert new.project.contracts.get().options["baseline"] == "B"


def test_another_question_starts_from_the_same_form_and_only_once(manager):
    new = Newcomer(manager, "research")
    new.add_file_and_question(40)
    new.take("model")
    new.take("start")
    new.label_while("label")
    url = next(each.url for each in new.guide().advice.buttons if each.words == "Ask another question")
    second_tab = new.client.get(url)
    assert f"?{url.partition('?')[2]}&amp;way=groups" in second_tab.text
    submit(new.client, f"{url}&way=groups", by="version")
    send(new.client, url, second_tab)
    assert [each.kind for each in new.project.contracts.all()] == ["ppi", "groups"]


def test_an_open_question_leads_to_a_larger_sample(manager):
    new = Newcomer(manager, "research")
    new.add_file_and_question(12)
    add_items(new.project, [row | {"version": "AB"[row["id"] // 10 % 2]} for row in rows(200)[12:]])
    new.take("model")
    url = new.next_is("start") + "?way=difference"
    send(new.client, url, submit(new.client, url, items=20, recount="1"))
    new.label_while("label")
    advice = new.guide().advice
    assert "not yet known" in advice.text and "Edit the contract" in [each.words for each in advice.buttons]


def test_comparing_versions(manager):
    new = Newcomer(manager, "compare")
    new.add_file_and_question(60)
    new.take("model")
    new.take("start", label="good")
    new.label_while("label")
    assert re.search("“B” is better than “A”", new.result())


def test_comparing_pairs():
    pair = {"name": "better", "type": "pairwise"}
    battles = [
        {"text": ["one", "two"], "system_a": "xy"[n % 2], "system_b": "yx"[n % 2], "predicted": "AB"[n % 2]}
        for n in range(40)
    ]
    project = make_project("study", battles, [pair], [ChosenAim(name="compare")])
    client = join(project, "organiser", "manager").browser()
    start = submit(client, f"{OVERVIEW}/steps/model").url
    assert submit(client, start).url == OVERVIEW
    jobs.drain(project)
    assert project.contracts.get().kind == "win_rates"
    assert "A random sample needs 40 labels" in text(page := client.get(OVERVIEW))
    assert not page.context["news"]


def test_the_teams_count_leaves_out_rejected_work_wherever_it_is_shown(manager):
    new = Newcomer(manager, "team")
    new.add_file_and_question(12)
    send(new.client, url := new.next_is("start"), submit(new.client, url, sharing="two"))
    new.person.label(by_truth, limit=5)
    (coder := join(new.project, "coder")).label(by_truth, limit=4)
    for change, given in ((rejections.reject, 5), (rejections.undo, 9)):
        change(new.person.actor, coder.member)
        assert new.guide().advice.progress == (given, 24)
        assert [row.team for row in new.client.get("/").context["rows"] if row.project.slug == "study"] == [
            given
        ]
        assert new.client.get("/api/v1/projects/study/progress").json()["labels"] == given


def test_a_judge(manager, model):
    new = Newcomer(manager, "judge")
    new.add_file_and_question(50)
    new.connect(model)
    assert (new.cost().labels, new.cost().dollars, len(model.calls)) == ("50", "Not known", 1)
    new.take("start")
    new.next_is("label")
    assert "/annotate/sample" in new.client.get("/p/study/annotate").text
    assert "Up to 50 more labels" in text(new.client.get("/p/study/annotate/sample"))
    new.label_while("label")
    assert "more labels" not in text(new.client.get("/p/study/annotate/sample"))
    new.client.post(new.next_is("run"))
    assert "agrees well with people" in new.result()
    assert new.project.labellers.get().name == "Judge of reply_good"

    critique = {"name": "critique", "type": "text", "description": "What went wrong?"}
    new.client.post(f"/api/v1/projects/{new.project.slug}/schemes", critique, format="json")
    tasks = new.person.label({"critique": "It was rude."})
    assert len(tasks) == 50 and {tuple(task["schemes"]) for task in tasks} == {("critique",)}


def test_the_label_page_moves_on_while_the_judges_scores_lag(manager, model, monkeypatch):
    new = Newcomer(manager, "judge")
    new.add_file_and_question(50)
    new.connect(model)
    new.take("start")
    new.next_is("label")
    with monkeypatch.context() as slow:
        slow.setattr(JudgeScores, "latest", lambda scores: scores)
        slow.setattr(JudgeScores, "catch_up", lambda scores, **rest: 0)
        new.person.label(by_truth)
        assert "One moment" in text(new.client.get(f"{OVERVIEW}/next"))
    new.guide()
    assert "Run the judge" in text(new.client.get(f"{OVERVIEW}/next"))


def test_traffic_begins_with_the_file(manager):
    new = Newcomer(manager, "traffic")
    new.add_file_and_question(40)
    new.take("model")
    assert new.cost().labels == "About 40 a day"
    new.take("start")
    new.label_while("label")
    assert re.search("People would give “bad” to .* of the 40 items", new.result())


def test_working_alone(manager, model):
    new = Newcomer(manager, "solo")
    new.add_file_and_question(100)
    new.connect(model)
    new.take("start")
    new.label_while("beside")
    steps = [
        re.search('<ol class="steps".*?</ol>', new.client.get(url).text, re.S)[0]
        for url in (OVERVIEW, "/p/study/solo")
    ]
    assert steps[0] == steps[1]
    assert "Hand over" in text(new.client.get(f"{OVERVIEW}/next"))
    assert "of about 100" not in text(new.client.get(OVERVIEW))  # the model will label the rest
    assert not re.search("of (about )?100", text(new.client.get("/")))
    new.client.post(new.next_is("hand-over"))
    new.label_while("label")
    assert "at most 10%" in new.result()


@pytest.mark.parametrize(("words", "starts"), [(10, True), (400, False)])
def test_start_asks_again_only_if_the_dollars_have_risen_much(manager, model, words, starts):
    new = Newcomer(manager, "solo")
    new.add_file_and_question(100)
    new.connect(model, input_price=30, output_price=30)
    shown, url = new.cost().usd, new.next_is("start")
    assert (
        submit(new.client, url, description="word " * words, recount="1").context["form"].quote().usd
        > shown + 0.01
    )
    assert (submit(new.client, url, description="word " * words).status_code == 302) == starts


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("Did the writer enjoy the meal?", "writer_enjoy_meal"),
        ("Это спам?", "это_спам"),
        ("Is it?", "answer"),
    ],
)
def test_a_question_is_named_from_its_words(question, name):
    assert short_name(question) == name


def test_a_failed_test_leads_back_to_the_connection(manager, model):
    new = Newcomer(manager, "corpus")
    new.add_file_and_question(12)
    with FakeModel(lambda call: Fail(401, "wrong key")) as refusing:
        new.connect(refusing)
        assert "The test of fake failed" in new.guide().advice.text
    new.take("model", base_url=model.url)
    new.next_is("start")
    assert (new.project.connections.count(), new.project.labellers.count()) == (1, 1)


def test_the_operator_reuses_a_model_from_another_project(manager, model):
    new = Newcomer(manager, "corpus")
    new.add_file_and_question(12)
    new.connect(model, api_key="sk-mine")
    assert new.guide().outcome.startswith("“fake” answered a test call.")
    project = make_project("second", sections=[ChosenAim(name="corpus")])
    step, other = "/p/second/overview/steps/model", join(project, "colleague", "manager").browser()
    other.post(f"{step}?way=reuse", {"connection": new.project.connections.get().pk}, format="multipart")
    assert not project.connections.exists()
    assert submit(new.client, step).url == "/p/second/overview/steps/start"
    copy, first = project.labellers.get().connection, new.project.connections.get()
    assert (copy.project, copy.base_url, copy.sealed_key) == (project, model.url, first.sealed_key)
    assert [way for way, _ in new.client.get(step).context["ways"]] == ["known", "new"]


@pytest.mark.parametrize(
    ("file", "guess"),
    [
        ("Review ID,Review\n1,A fine meal\n2,A poor meal", "0"),
        ("tweetid,tweet_text\n1,A fine meal\n2,A poor meal", "0"),
        ("Review ID,Review\n1,A fine meal\n1,A poor meal", "make"),
        ("User ID,Review\n1,A fine meal\n2,A poor meal", "make"),
    ],
)
def test_the_id_column_is_guessed_from_the_name_of_the_text(file, guess):
    project = make_project(items=0, schemes=[])
    client = join(project, "organiser", "manager").browser()
    preview = submit(client, "/p/reviews/import", file=SimpleUploadedFile("a.csv", file.encode())).url
    client.get(preview)
    jobs.drain(project)
    assert client.get(preview).context["form"].initial["id_column"] == guess


def test_a_link_to_this_computer_says_that_colleagues_cannot_open_it():
    project = make_project(sections=[ChosenAim(name="team")])
    client = join(project, "organiser", "manager").browser()
    client.defaults["HTTP_HOST"] = "127.0.0.1:8000"
    assert "only on this computer" in text(submit(client, "/p/reviews/overview/steps/start"))


def test_signing_in_to_a_site_with_no_account_says_how_to_make_one(client):
    assert "no account yet" in text(client.get("/accounts/login/"))
    User.objects.create(username="operator")
    assert "no account yet" not in text(client.get("/accounts/login/"))


def test_steps_follow_the_project_and_only_the_operator_connects():
    project = make_project(items=0, schemes=[], sections=[ChosenAim(name="judge")])
    manager = join(project, "organiser", "manager")
    client, steps = manager.browser(), "/p/reviews/overview/steps"
    assert client.get(f"{steps}/start").url == "/p/reviews/overview"
    add_items(project, 3)
    client.post(
        "/api/v1/projects/reviews/schemes",
        {"name": "fine", "type": "radio", "labels": [{"name": "y"}, {"name": "n"}]},
        format="json",
    )
    assert "Connect a model" in text(client.get("/p/reviews/settings"))
    assert "Next step" not in text(join(project, "coder").browser().get("/p/reviews/settings"))
    assert "Only the site’s operator" in text(client.get("/p/reviews/overview"))
    client.post(f"{steps}/model?way=new", {"provider": "vllm", "model": "any"}, format="multipart")
    assert not project.connections.exists()
    client.delete("/api/v1/projects/reviews/schemes/fine")
    assert Guide(manager.actor).next[0].name == "question"
    submit(client, "/p/reviews/overview/aim", aim="team")
    assert Guide(manager.actor).name == "team"


def test_a_stream_draws_the_same_from_items_that_came_before_its_start():
    def draws(slug, before):
        project = make_project(
            slug, items=0, schemes=[{"name": "answer", "type": "radio", "labels": ["good", "bad"]}]
        )
        project.store(seed="the same")
        add_items(project, rows(200) * before)
        labellers.define(project, "model", "static", settings={"field": "predicted"})
        terms = {"scheme": "answer", "labeller": "model", "daily_budget": 20, "with_present": before}
        stream = streams.start(Actor.host(project), **terms)
        add_items(project, rows(200) * (not before))
        jobs.drain(project)
        return list(stream.arrivals.order_by("position").values_list("chance", "sampled", "accepted"))

    earlier = draws("before", True)
    assert len(earlier) == 200 and earlier == draws("after", False)


def test_a_spent_budget_leads_to_raising_it(manager):
    new = Newcomer(manager, "corpus")
    new.add_file_and_question(150)
    new.take("model")
    url = new.next_is("start")
    page = submit(new.client, url, labels=10, recount="1")
    assert "probably too few" in text(page)
    send(new.client, url, page)
    new.guide()
    new.person.label(by_truth)
    assert "Allow more labels" in [each.words for each in new.guide().advice.buttons], new.guide().advice
