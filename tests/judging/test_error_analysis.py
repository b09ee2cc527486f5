"""From notes to failure categories to a question with a judge, with a stand-in for the model."""

import json
import re

import pytest

from annotation import answers, gate, ledger, queue
from annotation.accidents import erasure
from annotation.models import Purpose
from annotation.options import Assignment
from judging.alignment import judges
from judging.alignment.scoring import Assessor
from judging.connections import save_connection
from judging.error_analysis import notes
from judging.models import Connection
from projects import jobs, lifecycle
from projects.access import Actor
from projects.accounts import keys
from projects.models import Project
from tests.cast import SENTIMENT, add_items, join, make_project, with_key
from tests.fake_model import Fail, FakeModel, Say

pytestmark = pytest.mark.django_db
API, PAGES = "/api/v1/projects/reviews/", "/p/reviews/judge/"
CRITIQUE = {"name": "critique", "type": "text", "options": {"required": False}}
WRITTEN = ["It was RUDE.", "Far too slow.", "Rude and slow.", "Fine."]
PROPOSED = [{"name": "Rude", "description": "It insults."}, {"name": "Slow", "description": "It dawdles."}]


def stand_in(call):
    """Proposes two categories, and files a note under each whose name it has."""
    if '"categories": [' in call.prompt:
        return Say(f"Here you are:\n```json\n{json.dumps({'categories': PROPOSED})}\n```")
    names, lines = (
        re.findall(r"^(\d+)\. (.*)", re.search(f"<{tag}>(.*)</{tag}>", call.prompt, re.S)[1], re.M)
        for tag in ("categories", "notes")
    )
    found = {
        n: [int(k) for k, name in names if name.split(":")[0].lower() in text.lower()] for n, text in lines
    }
    return Say(json.dumps(found))


class Team:
    def __init__(self, model, items=8, writer="ann"):
        self.project, self.model = make_project(items=items, schemes=[SENTIMENT, CRITIQUE]), model
        self.project.seed = "notes"  # which decides the held-out items
        self.project.save(update_fields=["seed"])
        self.boss = join(self.project, "boss", "manager")
        self.writer = self.boss if writer == "boss" else join(self.project, writer)
        self.client = with_key(keys.create(Actor.host(self.project), "script", member=None)[1])
        save_connection(self.project, "fake", provider="vllm", model="fake", base_url=model.url)
        texts = iter(WRITTEN * items)
        self.tasks = self.writer.label(lambda task: {"sentiment": "neg", "critique": next(texts)})
        self.ids = [task["item"]["id"] for task in self.tasks]

    def send(self, method, address, body=None):
        return getattr(self.client, method)(API + address, body, format="json")

    def call(self, method, address, body=None):
        reply = self.send(method, address, body)
        assert reply.status_code < 300, reply.text
        return reply.json() if reply.content else None

    def analyse(self, **options):
        started = self.call("post", "categories/analyses", {"connection": "fake", **options})
        jobs.drain(self.project)
        return self.call("get", f"jobs/{started['id']}")

    def counts(self):
        return {each["name"]: each["items"] for each in self.call("get", "categories")["categories"]}

    def address(self, name):
        return f"categories/{self.project.categories.get(name=name).pk}"

    def item(self, place):
        return self.project.items.get(external_id=self.ids[place])


@pytest.fixture
def model():
    with FakeModel(stand_in) as server:
        yield server


@pytest.fixture
def team(model):
    return Team(model)


def test_notes_of_every_kind_are_listed_and_searched_together(team, monkeypatch):
    scheme = team.project.schemes.get(name="sentiment")
    queue.flag(team.writer.actor, team.tasks[3]["request"], "Größe is garbled")
    answers.decide(team.boss.actor, team.item(3), scheme, "pos", "Polite enough")
    team.writer.answer(team.tasks[7], {"sentiment": "neg"}, notes={"sentiment": "Curt"}, revise=True)
    team.call("post", "judges", {"scheme": "sentiment", "connection": "fake"})
    team.project.judges.get().marks.create(item=team.item(3), note="It missed the irony")

    def found(query):
        return [each["id"] for each in team.call("get", f"notes?{query}")["results"]]

    (row,) = team.call("get", "notes?search=GRÖSSE irony")["results"]
    assert [each["kind"] for each in row["notes"]] == ["verdict", "text", "flag", "review"]
    assert found("search=rude slow") == [team.ids[6], team.ids[2]] and found("by=boss") == [team.ids[3]]
    assert found("kind=note") == found("limit=1") == [team.ids[7]] and found("search=fine") == [team.ids[3]]
    round_ = team.project.rounds.create(number=1, pilot=False, discussed=True, codebook={})
    round_.comments.create(item=team.item(0), member=team.writer.member, text="Is that sarcasm?")
    assert found("kind=comment") == found("search=sarcasm") == [team.ids[0]]
    monkeypatch.setattr(notes, "MOST_NOTES", 2)
    assert team.call("get", "notes")["older_notes_left_out"]


def test_colleagues_notes_pass_the_gate_and_a_sealed_one_reaches_no_model(team):
    team.writer.answer(team.tasks[0], {"sentiment": "neg", "critique": "Rude secret"}, revise=True)
    gate.seal(team.project, "a look", [team.item(0).pk])
    ledger.ask(team.project, Purpose.REFERENCE, [team.item(1).pk])
    team.boss.next()
    team.analyse()
    browser = team.boss.browser()
    assert browser.get(f"{API}notes?search=secret").json()["count"] == 0
    assert not any("secret" in call.prompt for call in team.model.calls)
    pages = browser.get(f"{PAGES}notes").text + browser.get(f"{PAGES}categories").text
    assert "secret" not in pages and "Rude and slow." in pages
    exposed = set(team.boss.member.exposures.values_list("item__external_id", flat=True))
    assert exposed == set(team.ids[2:]) and browser.get(f"{API}categories").json()["items"] == 6
    assert (
        browser.post(f"{API}{team.address('Slow')}/items", {"id": team.ids[1]}, format="json").status_code
        == 404
    )


def test_the_model_proposes_and_sorts_and_a_managers_edits_last(team):
    assert team.analyse()["result"] == {"proposed": 2, "sorted": 8, "unsorted": 0, "cost_usd": 0}
    found = team.call("get", "categories")
    assert (team.counts(), found["in_no_category"], found["unsorted"]) == ({"Rude": 4, "Slow": 4}, 2, 0)
    assert all("rude" in each["notes"][0]["text"].lower() for each in found["categories"][0]["examples"])
    calls = len(team.model.calls)
    team.analyse(propose=False)
    assert len(team.model.calls) == calls == 2 and "review" not in team.model.calls[0].prompt

    team.call("post", f"{team.address('Rude')}/items", {"id": team.ids[0], "belongs": False})
    team.call("post", f"{team.address('Slow')}/items", {"id": team.ids[3]})
    team.call("post", "categories", {"name": "Fine"})
    assert team.send("patch", team.address("Fine"), {"name": " rude "}).status_code == 409
    assert team.call("get", "categories")["unsorted"] == 8
    assert team.analyse()["message"] == "The model found no new category."
    assert team.counts() == {"Slow": 5, "Rude": 3, "Fine": 2}
    into = team.project.categories.get(name="Rude").pk
    team.call("patch", team.address("Slow"), {"description": "x" * 480})
    assert "too long" in team.send("post", f"{team.address('Slow')}/merge", {"into": into}).text
    team.call("patch", team.address("Slow"), {"description": "It dawdles."})
    merged = team.call("post", f"{team.address('Slow')}/merge", {"into": into})
    assert (merged["items"], merged["description"]) == (6, "It insults. It also covers Slow: It dawdles.")
    team.call("delete", team.address("Fine"))
    team.writer.answer(team.tasks[1], {"sentiment": "neg"}, revise=True)
    assert team.counts() == {"Rude": 5}


def test_the_page_estimates_the_cost_of_a_reading(team):
    assert "fake (fake): free" in team.boss.browser().get(f"{PAGES}categories").text
    Connection.objects.update(input_price=100, output_price=100)
    shown = float(re.search(r"\): about \$([\d.]+)", team.boss.browser().get(f"{PAGES}categories").text)[1])
    team.model.answer = lambda call: Say(
        stand_in(call).text, usage=(len(call.prompt) // 4, len(stand_in(call).text) // 4)
    )
    assert shown / 5 < team.analyse()["result"]["cost_usd"] <= shown


def test_it_stops_before_its_limit_and_goes_on_without_paying_twice(team, monkeypatch):
    monkeypatch.setattr("judging.error_analysis.jobs.ITEMS_AT_ONCE", 2)
    Connection.objects.update(input_price=0, output_price=1)
    longest = Connection.objects.get().protocol.output_tokens
    team.model.answer = lambda call: Say(stand_in(call).text, usage=(100, longest))
    a_call = longest / 1e6
    assert team.analyse(max_usd=a_call / 2)["status"] == "failed" and not team.model.calls
    stopped = team.analyse(max_usd=2.5 * a_call)
    assert (
        stopped["result"]["cost_usd"] == pytest.approx(2 * a_call)
        and "6 items are left" in stopped["message"]
    )
    team.analyse(propose=False)
    assert len(team.model.calls) == 5 and team.counts() == {"Rude": 4, "Slow": 4}


@pytest.mark.parametrize("reply", [Say("I cannot."), Say('{"categories": 3}'), Fail(401)])
def test_a_bad_reply_stores_nothing(team, reply):
    team.model.answer = lambda call: reply
    assert team.analyse()["status"] == "failed" and not team.project.categories.exists()


def test_an_item_with_an_unreadable_answer_stays_unsorted(team):
    team.call("post", "categories", {"name": "Rude"})
    team.model.answer = lambda call: Say('{"1": ["rude"], "2": 1, "3": [7], "4": null, "5": []}')
    assert team.analyse(propose=False)["result"]["unsorted"] == 5 and team.counts() == {"Rude": 2}


@pytest.mark.parametrize("order", ["random", "engine"])
def test_a_category_becomes_a_question_that_its_author_answers_blind_on_labelled_items(model, order):
    team = Team(model, writer="boss")
    Assignment(order=order).save(Project.objects.get())
    browser, connection = team.boss.browser(), Connection.objects.get().pk
    browser.post(f"{PAGES}categories", {"connection": connection}, "multipart")
    jobs.drain(team.project)
    assert "4 of 8 items" in browser.get(f"{PAGES}categories").text
    assert "It was RUDE." in browser.get(f"{PAGES}notes?category=&kind=&search=rude").text
    sent = {"connection": connection, "name": "rude", "wording": "Is it rude?", "reference_size": 150}
    assert browser.post(PAGES + team.address("Rude"), sent, "multipart").url == "/p/reviews/judge?scheme=rude"
    assert "Rude: It insults." in team.project.judges.get().labeller.versions.get().rubric
    assert team.send("post", f"{team.address('Rude')}/question", {"connection": "fake"}).status_code == 409

    jobs.drain(team.project)
    tasks = team.boss.label({"rude": "yes"})
    assert sorted(task["item"]["id"] for task in tasks) == sorted(team.ids)
    assert {tuple(task["schemes"]) for task in tasks} == {("rude",)}
    assert team.project.schemes.get(name="rude").answers.evidence().count() == 8


def test_no_held_out_note_shapes_a_category_and_its_judge_is_tested_on_those_items_alone(model):
    team = Team(model, items=0, writer="boss")
    add_items(team.project, 50)
    team.boss.label(lambda task: {"sentiment": "neg", "critique": f"Rude in <{task['item']['id']}>"})
    team.analyse()
    rows = team.call("get", "notes")["results"]
    held_out = {row["id"] for row in rows if row["held_out"]}
    read = set(re.findall(r"Rude in <(\d+)>", model.calls[0].prompt))
    assert read == {row["id"] for row in team.call("get", "notes?tuning=true")["results"]}
    assert held_out and len(read | held_out) == len(read) + len(held_out) == team.counts()["Rude"] == 50
    assert {each["id"] for each in team.call("get", "categories")["categories"][0]["examples"]} < read

    team.call("post", f"{team.address('Rude')}/question", {"connection": "fake"})
    team.call("delete", team.address("Rude"))
    trust, _ = Assessor(judge := team.project.judges.get()).assess(judges.current(judge))
    assert (trust.held_out, trust.size) == (True, len(held_out))


def test_a_stale_form_does_not_undo_an_edit(team):
    team.analyse()
    browser, address = team.boss.browser(), PAGES + team.address("Rude")
    seen = re.search(r'name="seen" value="([^"]*)"', browser.get(address).text)[1].replace("&amp;", "&")
    team.call("patch", team.address("Rude"), {"description": "It swears."})
    browser.post(address, {"name": "Insults", "description": "It insults.", "seen": seen}, "multipart")
    assert team.project.categories.get(name="Insults").description == "It swears."


@pytest.mark.django_db(transaction=True)  # an erasure ends by compacting the database
def test_erasure_drops_what_a_model_wrote_and_the_project_can_be_deleted(team):
    team.analyse()
    team.call("patch", team.address("Slow"), {"description": "Over a minute."})
    team.call("post", f"{team.address('Slow')}/question", {"connection": "fake"})
    jobs.run_now(erasure.erase(Actor.host(team.project), [team.ids[0]]))
    assert team.counts() == {"Slow": 4, "Rude": 3} and team.project.sorted_items.count() == 7
    assert list(team.project.categories.values_list("description", flat=True)) == ["", "Over a minute."]
    jobs.run_now(lifecycle.delete(Actor.host(team.project), typed_slug="reviews"))
    assert not Project.objects.exists()
