"""The demo builds without a network, and its projects work."""

import socket
from html import escape

import pytest
from click.testing import CliRunner
from django.db import transaction

from annotation.export.card import dataset_card
from certification import status
from certification.documents import issuing
from certification.engine.jobs import pass_now
from certification.solo import handoff
from judging import labellers, runs
from judging.alignment import judges
from judging.alignment.store import JudgeScores
from potato_site.commands import serving
from potato_site.demo import building, site
from potato_site.demo.showcases import FEEDBACK, MODEL, OUTINGS, REPLIES, SHOWCASES
from projects import jobs
from projects.errors import Conflict
from projects.models import Member, Project, User
from projects.tabs import pages_for
from tests.cast import Person, make_project


@pytest.fixture(scope="class")
def built(django_db_setup, django_db_blocker):
    """One demo for a class of tests, built with every socket refused, and rolled back after them."""
    with django_db_blocker.unblock(), transaction.atomic():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The demo used the network."))
            patch.setattr(Project._meta.get_field("seed"), "_get_default", lambda: "the same draws")
            site.prepare()
        yield
        transaction.set_rollback(True)


def visitor_in(slug):
    return Person(Member.objects.get(project__slug=slug, user__username=site.VISITOR))


def contracts_of(slug):
    (scheme,) = status.of_project(Project.objects.get(slug=slug))["schemes"].values()
    return scheme["contracts"]


def label_until_met(showcase, scheme):
    visitor, labels = visitor_in(showcase.name), showcase.labels()
    project = visitor.actor.project
    pass_now(project)
    while any(each["status"] == "insufficient" for each in contracts_of(showcase.name).values()):
        assert visitor.label(lambda task: {scheme: labels[task["item"]["id"]]})
        pass_now(project)
    return list(contracts_of(showcase.name).values())


@pytest.mark.usefixtures("built")
@pytest.mark.django_db
class TestTheBuiltDemo:
    @pytest.mark.parametrize("showcase", SHOWCASES, ids=lambda each: each.name)
    def test_every_tab_opens_and_says_where_the_data_came_from(self, showcase):
        visitor = visitor_in(showcase.name)
        browser = visitor.browser()
        for tab, url in pages_for(visitor.actor).items():
            page = browser.get(url, follow=True)
            assert page.status_code == 200, tab
            if not page.request["PATH_INFO"].startswith("/admin/"):
                assert escape(building.WRITTEN) in page.text, tab
                assert (f"recorded from {MODEL}" in page.text) == bool(showcase.prompts), tab

    def test_the_finished_study_is_met_and_does_not_pass_for_human_work(self):
        project = Project.objects.get(slug="questions")
        contracts = contracts_of("questions")
        assert {each["status"] for each in contracts.values()} == {"met"}
        assert contracts["accuracy"]["accepted"] > 0
        assert not project.requests.filter(status="open")
        assert "simulated annotators" in str(issuing.project_document(project))
        assert "are not people" in dataset_card(project)

    def test_the_stream_has_an_alarm_for_the_release_that_its_judge_misses(self):
        page = visitor_in("support").browser().get("/p/support/monitor").context
        rates = {each["value"]: each for each in page["values"]}
        assert {(each["kind"], each["direction"]) for each in page["stream"]["alarms"]} >= {("error", "up")}
        assert rates["B"]["hi"] < rates["A"]["lo"] < rates["B"]["raw"] and page["stream"]["released"] > 0

    def test_the_agent_has_a_leaderboard_judges_of_its_steps_and_rubric_and_work_for_the_visitor(self):
        project, visitor = Project.objects.get(slug="agent"), visitor_in("agent")
        assert status.of_project(project)["schemes"]["better"]["contracts"]["leaderboard"]["status"] == "met"
        answered = {
            each.scheme.name: judges.versions_of(each)[0].answered for each in judges.judges_of(project)
        }
        assert answered == dict.fromkeys(["first_error", "quality.policy", "quality.honesty"], 60)
        assert "scorecard?scheme=quality.policy" in visitor.browser().get("/p/agent/judge").text
        found = visitor.browser().get("/api/v1/projects/agent/categories").json()
        assert [len(each["examples"]) for each in found["categories"]] == [2, 2, 2] and not found["unsorted"]
        task = visitor.next()
        assert len(task["schemes"]) == 5 and 'data-step="4"' in task["item"]["html"]["trace"]

    def test_a_careful_visitor_earns_a_certificate(self):
        (contract,) = label_until_met(OUTINGS, "sentiment")
        assert contract["status"] == "met"
        assert "simulated annotators" not in str(
            issuing.project_document(Project.objects.get(slug="outings"))
        )

    def test_the_judge_has_two_scored_versions_and_no_held_out_example(self):
        judge = judges.judges_of(Project.objects.get(slug="replies")).get()
        stored, (first, second) = JudgeScores(judge).up_to_date(), judges.versions_of(judge)
        assert [first.rubric, second.rubric] == [prompt.rubric for prompt in REPLIES.prompts]
        assert all(stored.figures(each)["held_out"]["score"]["n"] for each in (first, second))
        held_out = set(stored.labelled["item"][stored.labelled["reserved"]].tolist())
        assert held_out.isdisjoint(example["item"] for example in second.examples)

    def test_a_solo_visitor_earns_a_certified_handoff(self):
        visitor, labels = visitor_in("feedback"), FEEDBACK.labels()
        visitor.label(lambda task: {"kind": labels[task["item"]["id"]]}, limit=20)
        handoff.hand_over(visitor.actor, certified=True)
        (contract,) = label_until_met(FEEDBACK, "kind")
        assert contract["status"] == "met"

    def test_a_new_rubric_is_told_that_no_model_is_running(self):
        judge = judges.judges_of(Project.objects.get(slug="replies")).get()
        version = labellers.revise(judge.labeller, judge.scheme, rubric="Something new.")
        assert "recorded earlier" in jobs.run_now(runs.start(version).job).message
        assert not version.predictions.exists()

    def test_a_second_start_adds_nothing_and_lets_the_visitor_in(self, client, monkeypatch):
        notes = []
        monkeypatch.setattr(serving, "serve", lambda *arguments: notes.append(arguments[-1]))
        before = Project.objects.count(), Member.objects.count()
        CliRunner().invoke(serving.demo_command, catch_exceptions=False)
        assert (Project.objects.count(), Member.objects.count()) == before
        assert client.login(username=site.VISITOR, password=notes[0].split()[-1])

        visitor = User.objects.get()
        visitor.set_password("one of their own")
        visitor.save()
        CliRunner().invoke(serving.demo_command, catch_exceptions=False)
        assert "changepassword" in notes[1]
        assert client.login(username=site.VISITOR, password="one of their own")


@pytest.mark.parametrize(
    "fill",
    [lambda: make_project("outings"), lambda: User.objects.create_user(site.VISITOR)],
    ids=["project", "user"],
)
def test_it_stays_out_of_a_site_with_other_data(db, fill):
    fill()
    with pytest.raises(Conflict, match="has other data"):
        site.prepare()
    assert not User.objects.filter(is_superuser=True)


def test_an_interrupted_build_leaves_nothing(db, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(building, "SET_UPS", [(OUTINGS, interrupt)])
    with pytest.raises(KeyboardInterrupt):
        site.prepare()
    assert not Project.objects.exists() and not User.objects.exists()


def test_each_site_has_its_own_password(settings):
    first = site.password()
    settings.SECRET_KEY = "another site's key"
    assert site.password() != first
