"""A post is stored whole or not at all, once, and at the same cost in any project."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotation.accidents import withdrawals
from projects.access import Actor
from projects.models import Item, Job
from tests.cast import add_items


def test_a_repeat_adds_nothing_and_an_item_with_no_id_gets_one_from_its_content(traffic):
    body = {"items": [{"id": 7, "text": "a", "guess": "pos", "sure": 1}, {"text": "b"}, {"text": "b"}]}
    first, again = (traffic.call("post", "stream/items", body) for _ in range(2))
    assert (first["added"], first["already_present"], again["added"]) == (2, 1, 0)
    assert first["ids"] == again["ids"] and first["ids"][0] == "7" and first["ids"][1] == first["ids"][2]
    traffic.call("post", "stream/items", {"items": [{"text": "c"}]})
    assert list(traffic.project.batches.values_list("start", "stop")) == [(0, 3)]
    assert traffic.call("get", "stream")["waiting"] == 3


@pytest.mark.parametrize(
    ("second", "more", "status", "words"),
    [
        (
            {"id": "t0", "text": "other"},
            {},
            409,
            "items.1: the id 't0' is taken by an item with a different 'text'",
        ),
        ({"id": "b"}, {}, 400, "items.1 lacks the field 'text'"),
        ({"id": [1], "text": "b"}, {}, 400, "items.1 has a list or an object for its id"),
        ({"text": "b" * 1_000_001}, {}, 400, "items.1 is larger than the limit"),
        ({"text": "b"}, {"at": "2001-01-01T00:00:00Z"}, 400, "the stream has reached"),
        ({"text": "b"}, {"at": "2999-01-01T00:00:00Z"}, 400, "in the future"),
        ({"text": "b"}, {"at": "0001-01-01T00:00:00+14:00"}, 400, "at"),
    ],
)
def test_a_bad_post_names_its_fault_and_stores_nothing(traffic, second, more, status, words):
    traffic.post(1)
    reply = traffic.send("post", "stream/items", {"items": [{"text": "fine"}, second]} | more)
    assert (reply.status_code, Item.objects.count()) == (status, 1)
    assert words in reply.json()["error"]["message"]


def test_a_post_waits_for_an_import_and_clears_what_a_cancelled_one_left(traffic):
    Item.objects.create(project=traffic.project, position=0, external_id="staged", fields={})
    job = traffic.project.jobs.create(
        kind="import",
        status="running",
        lock=f"{traffic.project.pk}:import",
        due_at=timezone.now() + timedelta(hours=1),
    )
    reply = traffic.send("post", "stream/items", {"items": [{"text": "a"}]})
    assert (reply.status_code, reply.json()["error"]["code"]) == (409, "import_under_way")
    Job.objects.filter(pk=job.pk).update(status="cancelled")
    traffic.post(1)
    assert list(Item.objects.values_list("external_id", flat=True)) == ["t0"]


def test_imported_items_join_the_stream_between_posts(traffic):
    traffic.post(5)
    traffic.call("post", "imports/items", {"items": traffic.items(7)})
    traffic.work()
    traffic.post(3)
    assert list(traffic.stream.arrivals.order_by("position").values_list("position", flat=True)) == list(
        range(15)
    )


def test_a_post_and_the_monitor_make_the_same_queries_at_any_size(traffic):
    counts, browser = [], traffic.manager().browser()
    for size in (30, 900):
        traffic.post(size)
        traffic.call("post", "stream/items", {"items": traffic.items(1)})
        with CaptureQueriesContext(connection) as queries:
            traffic.call("post", "stream/items", {"items": traffic.items(1)})
            assert browser.get("/p/reviews/monitor").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_only_an_open_stream_takes_posts_and_a_new_one_starts_after_the_old(traffic):
    traffic.post(5)
    terms = {"scheme": "sentiment", "labeller": "model"}
    assert traffic.send("post", "stream", terms).status_code == 409
    traffic.call("delete", "stream")
    assert traffic.send("post", "stream/items", {"items": [{"text": "a"}]}).status_code == 409
    add_items(traffic.project, 2)
    assert traffic.call("post", "stream", terms)["items"] == 0
    traffic.post(4)
    assert [each.arrivals.count() for each in traffic.project.streams.all()] == [5, 4]


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"scheme": "tone"}, "The project has: sentiment"),
        ({"labeller": "gpt"}, "The project has: model"),
        ({"columns": ["guess"]}, "a model's answers"),
        ({"error": "nan"}, "error"),
    ],
)
def test_a_stream_with_bad_terms_is_refused(traffic, terms, words):
    traffic.call("delete", "stream")
    reply = traffic.send("post", "stream", {"scheme": "sentiment", "labeller": "model"} | terms)
    assert reply.status_code == 400 and words in reply.json()["error"]["message"]


def test_a_withdrawn_item_is_not_called_present(traffic):
    body = {"items": [{"id": "a", "text": "a"}, {"id": "b", "text": "b"}]}
    traffic.call("post", "stream/items", body)
    traffic.project.refresh_from_db()
    withdrawals.withdraw(Actor.host(traffic.project), ["a"])
    again = traffic.call("post", "stream/items", body)
    assert (again["added"], again["already_present"], again["withdrawn"]) == (0, 1, 1)
