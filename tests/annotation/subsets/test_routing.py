"""Labelling a subset first, pausing it, sending it to people, and routing by a column."""

import random
from unittest.mock import patch

import numpy as np
import pytest
from click.testing import CliRunner
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from annotation import ledger, progress
from annotation.accidents import versions
from annotation.models import Answer, Purpose
from annotation.options import Assignment
from certification.models import Draw
from potato_site.commands.label import label_command
from projects import jobs
from tests.cast import add_items, join, make_project
from tests.certification.streams.traffic import Traffic

API = "/api/v1/projects/reviews/"
LANGUAGES = ["Arabic", "english", "", "Welsh"]
POS = {"sentiment": "pos"}


def rows(size):
    return [
        {"text": f"text {n}", "language": LANGUAGES[n % 4], "n": n, "guess": ["pos", "neg"][n % 3 == 0]}
        for n in range(size)
    ]


@pytest.fixture
def project(db):
    return make_project(items=rows(12), sections=[Assignment(labels_per_item=1)])


def call(manager, method, address, body=None):
    reply = getattr(manager.browser(), method)(API + address, body)
    assert reply.status_code < 300, reply.text
    jobs.drain(manager.actor.project)
    return reply.json() if reply.content else None


def subset(manager, name, search, **changes):
    address = f"subsets/{call(manager, 'post', 'subsets', {'name': name, **search})['id']}"
    call(manager, "patch", address, changes)
    return address


def speaks(manager, person, languages):
    call(manager, "patch", f"members/{person.member.pk}", {"attributes": {"language": languages}})


def route(manager):
    call(manager, "patch", "settings", {"assignment": {"route_column": "language"}})


def labelled(person, limit=None):
    return [int(task["item"]["id"]) for task in person.label(POS, limit)]


def test_a_subset_comes_first_in_its_own_order_and_a_paused_one_waits(manager, annotator):
    assert labelled(annotator, 1) == [0]
    subset(manager, "late", {"where": ["n:at_least:9"], "sort": "column:n", "descending": True}, first=True)
    paused = subset(manager, "arabic", {"where": ["language:is:arabic"]}, paused=True)
    assert labelled(annotator) == [1, 11, 10, 9, 2, 3, 5, 6, 7]  # 1 was on the screen
    assert "paused" in progress.why_no_work(annotator.actor)
    call(manager, "delete", paused)
    assert labelled(annotator) == [4, 8]


def test_later_items_join_a_subset_on_columns_before_anybody_gets_them(project, manager, annotator):
    paused = subset(manager, "arabic", {"where": ["language:is:arabic"]}, paused=True)
    subset(manager, "late", {"where": ["n:at_least:14"], "sort": "column:n", "descending": True}, first=True)
    idle, kept = subset(manager, "n", {"q": "text 1"}), subset(manager, "to do", {"state": "unlabelled"})
    project.refresh_from_db()
    add_items(project, rows(18)[12:])
    ledger.ask(project, Purpose.CERTIFY, [project.items.get(position=12).pk])
    assert project.listings.get(subset__name="arabic").size == 5  # before any job has run
    jobs.drain(project)
    assert labelled(annotator) == [17, 15, 14, 1, 2, 3, 5, 6, 7, 9, 10, 11, 13]
    assert [call(manager, "get", each)["size"] for each in (idle, kept)] == [9, 12]
    call(manager, "delete", paused)
    assert labelled(annotator) == [12, 16, 0, 4, 8]


def test_a_corrected_item_stays_in_its_subset(project, manager, annotator, colleague):
    subset(manager, "for one", {"where": ["n:at_most:1"]}, people=["colleague"])
    versions.correct(manager.actor, project.items.get(position=0), {"text": "mended"})
    assert labelled(annotator) == list(range(2, 12)) and labelled(colleague) == [1, 0]


def test_items_go_to_people_by_attribute_unless_they_are_sent_by_name(manager, annotator, colleague):
    route(manager)
    speaks(manager, annotator, "arabic, English")
    subset(manager, "for one", {"where": ["n:at_least:7", "n:at_most:8"]}, people=["colleague"])
    assert labelled(annotator) == [0, 1, 2, 4, 5, 6, 9, 10]
    assert labelled(colleague) == [7, 8]
    assert call(manager, "get", "routing")["values"] == [{"value": "welsh", "people": []}]
    add_items(manager.actor.project, [{"text": "new", "language": "Welsh"}])
    speaks(manager, colleague, "Welsh")
    assert labelled(colleague) == [3, 11, 12]


def test_skipped_items_and_gold_questions_follow_the_routing(manager, annotator, colleague):
    route(manager)
    speaks(manager, annotator, "Arabic")
    call(manager, "post", "gold", {"set": [{"item": item, "values": POS} for item in ("3", "6")]})
    call(annotator, "post", "skips", {"request": annotator.next()["request"]})
    call(manager, "patch", "settings", {"gold": {"share": 1}})
    assert {n % 4 for n in labelled(colleague)} == {2}


def test_a_manager_who_knows_why_an_item_comes_first_is_not_blind_to_it(manager, annotator):
    subset(manager, "the model says no", {"where": ["guess:is:neg"]}, first=True)
    assert labelled(manager, 1) == [0] and labelled(annotator, 2) == [6, 9]
    assert labelled(manager, 2) == [3, 2]
    seen = dict(Answer.objects.values_list("item__position", "visibility"))
    assert seen == {0: "shown", 3: "shown", 6: "blind", 9: "blind", 2: "blind"}


@pytest.mark.parametrize("seed", range(3))
def test_every_item_gets_its_labels_from_people_who_may_take_it(db, seed):
    rng, order = random.Random(seed), ["fixed", "random", "least_annotated"][seed]
    project = make_project(items=rows(24), sections=[Assignment(labels_per_item=2, order=order)])
    manager, people = join(project, "manager", "manager"), [join(project, f"p{n}") for n in range(4)]
    spoken = [{"arabic", "welsh"}, {"arabic", "english"}, {"english", "welsh"}, set()]
    route(manager)
    for person, languages in zip(people, spoken, strict=True):
        speaks(manager, person, ", ".join(languages))
    subset(manager, "sent", {"where": ["n:at_most:3"]}, people=["p0", "p3"])
    moved = subset(manager, "moved", {"where": ["n:at_least:15"]})
    for _ in range(6):
        call(manager, "patch", moved, {"first": rng.random() < 0.5, "paused": rng.random() < 0.5})
        labelled(rng.choice(people), rng.randrange(1, 6))
    call(manager, "patch", moved, {"paused": False})
    for person in people:
        labelled(person)
    for n in range(24):
        names = set(Answer.objects.filter(item__position=n).values_list("member__name", flat=True))
        able = {f"p{p}" for p in range(4) if LANGUAGES[n % 4].lower() in spoken[p] | {""}}
        assert len(names) == 2 and names <= ({"p0", "p3"} if n <= 3 else able), n


def test_handing_out_takes_the_same_queries_at_any_size_and_sorts_nothing(manager, annotator):
    route(manager)
    speaks(manager, annotator, "Welsh")
    subset(manager, "first", {"where": ["n:at_least:3"]}, first=True)
    counts = []
    for more in (0, 2000):
        add_items(manager.actor.project, rows(more))
        jobs.drain(manager.actor.project)
        task = annotator.next()
        with CaptureQueriesContext(connection) as queries:
            annotator.answer(task, POS)
        counts.append(len(queries))
    assert counts[0] == counts[1]
    taking = [each["sql"] for each in queries if "FROM annotation_pendingitem pending" in each["sql"]]
    with connection.cursor() as cursor:
        for sql in taking:
            cursor.execute(f"EXPLAIN {'QUERY PLAN' * (connection.vendor == 'sqlite')} {sql}")
            plan = str(cursor.fetchall())
            assert "pending_order" in plan and "Sort" not in plan and "TEMP B-TREE" not in plan, plan
    assert len(taking) == 2


def sample_of(project, manager):
    labeller = {"name": "model", "kind": "static", "settings": {"field": "guess"}, "schemes": ["sentiment"]}
    call(manager, "post", "labellers", labeller)
    terms = {"name": "share", "schema": "sentiment", "kind": "ppi", "options": {"items": 40}}
    call(manager, "post", "contracts", terms)
    return Draw.objects.defer(None).get(study__project=project)


def test_a_sample_is_drawn_alike_under_routing_and_waits_in_plain_sight_for_what_nobody_may_take(db):

    project = make_project(items=rows(160), sections=[Assignment(order="engine")])
    manager, annotator = join(project, "manager", "manager"), join(project, "annotator")
    with transaction.atomic():
        plain = sample_of(project, manager)
        transaction.set_rollback(True)
    route(manager)
    speaks(manager, annotator, "Arabic, English")
    subset(manager, "first", {"where": ["n:at_most:30"]}, first=True)
    paused = subset(manager, "Late", {"where": ["n:at_least:120"]}, paused=True)
    draw = sample_of(project, manager)
    drawn = draw.arrays["positions"].tolist()
    assert draw.frame_size == plain.frame_size == 160
    assert draw.arrays["probabilities"].tolist() == plain.arrays["probabilities"].tolist()
    assert drawn == plain.arrays["positions"].tolist()

    late, welsh = [n for n in drawn if n >= 120], [n for n in drawn if n < 120 and n % 4 == 3]
    assert late and welsh and labelled(annotator) == [n for n in drawn if n not in late + welsh]
    said = {each["sentence"] for each in call(manager, "get", "routing")["stranded"]}
    assert said == {
        f"Nobody may take {len(late)} sampled items: the subset “Late” is paused. They stay in their sample, "
        "which waits.",
        f"Nobody may take {len(welsh)} sampled items: only people whose language is “welsh” may, and nobody on the "
        "team is among them. They stay in their sample, which waits.",
    }
    assert all(each in manager.browser().get("/p/reviews/contracts").text for each in said)
    with patch("potato_site.database.prepare"):
        assert set(CliRunner().invoke(label_command, ["status", "reviews"]).stderr.splitlines()) == said
    assert Draw.objects.get().ended_at is None
    assert "waits for a manager" in progress.why_no_work(annotator.actor)
    status = call(manager, "get", "engine/status")["schemes"]["sentiment"]["contracts"]["share"]
    assert f"Nobody may take {len(late + welsh)} sampled items" in status["headline"]
    assert "“Late” is paused" in status["next_step"] and "“welsh”" in status["next_step"]

    call(manager, "patch", paused, {"paused": False})
    speaks(manager, annotator, "Arabic, English, Welsh")
    assert sorted(labelled(annotator)) == sorted(late + welsh)
    assert call(manager, "get", "routing")["stranded"] == []
    status = call(manager, "get", "engine/status")["schemes"]["sentiment"]["contracts"]["share"]
    assert (status["status"], status["left_out"], Draw.objects.count()) == ("met", 0, 1)
    assert status["headline"] == status["statement"]


def test_a_manager_who_pauses_what_the_model_calls_negative_is_blind_to_no_other_item(db):
    project = make_project(items=rows(160), sections=[Assignment(labels_per_item=1)])
    manager, annotator = join(project, "manager", "manager"), join(project, "annotator")
    sample_of(project, manager)
    paused = subset(manager, "No", {"where": ["guess:is:neg"]}, paused=True)
    labelled(manager, 1), labelled(annotator, 1)
    call(manager, "patch", "settings", {"assignment": {"order": "engine"}})
    labelled(manager)
    assert "kept from you" in progress.why_no_work(manager.actor)
    given = set(Answer.objects.values_list("member__name", "purpose", "visibility"))
    assert given == {("manager", "assigned", "shown"), ("annotator", "certify", "blind")}
    call(manager, "delete", paused)
    subset(manager, "Welsh", {"where": ["language:is:welsh"]}, paused=True)
    assert labelled(manager, 1) and Answer.objects.latest("pk").visibility == "blind"


def test_a_sampled_item_that_its_only_reader_has_skipped_is_named(db):
    project = make_project(items=rows(160), sections=[Assignment(order="engine")])
    manager, annotator, _ = (
        join(project, "manager", "manager"),
        join(project, "annotator"),
        join(project, "other"),
    )
    subset(manager, "Sent", {}, people=["annotator"])
    sample_of(project, manager)
    assert call(manager, "get", "routing")["stranded"] == []
    call(annotator, "post", "skips", {"request": annotator.next()["request"]})
    [stranded] = call(manager, "get", "routing")["stranded"]
    assert stranded["items"] == 1 and "each of them has had it" in stranded["sentence"]


def test_a_streams_sample_is_drawn_alike_under_routing_and_its_window_stays_open_for_the_rest(db):
    traffic = Traffic()
    manager = traffic.manager()

    def sample():
        traffic.truth, traffic.rng = {}, np.random.default_rng(0)
        for language in ("Arabic", "Welsh"):
            traffic.post(40, days_ago=1, language=language)
        return list(traffic.stream.arrivals.order_by("position").values_list("chance", "sampled"))

    with transaction.atomic():
        plain = sample()
        transaction.set_rollback(True)
    route(manager)
    speaks(manager, traffic.person, "Arabic")
    assert sample() == plain
    arabic, welsh = (sum(sampled for _, sampled in part) for part in (plain[:40], plain[40:]))
    assert len(traffic.label()) == arabic and welsh
    assert f"Nobody may take {welsh} sampled items" in manager.browser().get("/p/reviews/monitor").text
    assert not traffic.call("get", "stream/rate?label=pos")["settled"]
    speaks(manager, traffic.person, "Welsh")
    assert len(traffic.label()) == welsh and call(manager, "get", "routing")["stranded"] == []
