"""Filtering and sorting the items, what that reveals, and saving a search."""

import json
import random

import pytest

from annotation import gate, ledger
from annotation.browsing import listings
from annotation.browsing.models import Listing
from annotation.models import Exposure, Purpose
from annotation.options import PreAnnotation
from projects import jobs
from tests.cast import join, make_project

API = "/api/v1/projects/reviews/"
ROWS = [
    {"text": "zero", "score": "10", "lang": "Arabic", "day": "2026-03-01"},
    {"text": "one", "score": 9.5, "lang": "english", "day": "2026-01-15"},
    {"text": "two", "score": None, "lang": "Français", "day": "2025-12-31"},
    {"text": "three", "score": -1, "lang": " arabic"},
    {"text": "four", "score": "unknown", "lang": "FRANÇAIS", "flagged by": True},
    {"text": "five", "score": 10.0, "lang": ""},
]


@pytest.fixture
def project(db):
    return make_project(items=ROWS)


def ids(person, **query):
    client, found = person.browser(), []
    reply = client.get(API + "items", query)
    for _ in range(100):
        assert reply.status_code == 200, reply.text
        found += [int(each["id"]) for each in reply.json()["results"]]
        if reply.json()["next"] is None:
            return found
        jobs.drain(person.actor.project)
        reply = client.get(reply.json()["next"])
    raise AssertionError("The list never ends.")


def answers(labels):
    return lambda task: {"sentiment": labels[int(task["item"]["id"])]}


def test_a_column_is_found_whatever_its_letters_fold_to(db):
    cells = ["cy", " CY ", "policy", "Straße", "ẙ", "ﬁt", ["cy", "en"]]
    manager = join(
        make_project(items=[{"text": "cy", 'a "b"': cell} for cell in cells]), "manager", "manager"
    )
    for test, wanted in {
        "is:cy": [0, 1],
        "is:STRASSE": [3],
        "is:ẙ": [4],
        "is:fit": [5],
        "contains:cy": [0, 1, 2, 6],
    }.items():
        assert ids(manager, where=f'a "b":{test}') == wanted, test


def test_columns_are_tested_as_numbers_or_as_text_without_case(manager):
    for where, wanted in {
        ("lang:is:ARABIC",): [0, 3],
        ("lang:is:français",): [2, 4],
        ("lang:is_not:arabic",): [1, 2, 4, 5],
        ("lang:contains:ANÇ",): [2, 4],
        ("score:is:10",): [0, 5],
        ("score:at_least:9",): [0, 1, 5],
        ("score:at_most:9.5", "lang:is:arabic"): [3],
        ("day:at_least:2026-01-01",): [0, 1],
        ("flagged by:is:true",): [4],
        ("lang:empty",): [5],
        ("day:filled",): [0, 1, 2],
    }.items():
        assert ids(manager, where=where) == wanted, where


def test_a_bad_search_is_refused_with_its_cause(manager):
    for query, cause in [
        ({"where": "lang=ar"}, "COLUMN:TEST:VALUE"),
        ({"where": "lang:is"}, "needs a value"),
        ({"where": "tongue:is:ar"}, "no column 'tongue'"),
        ({"sort": "score"}, "column:NAME"),
        ({"sort": "label:tone"}, "no scheme 'tone'"),
        ({"subset": "none"}, "no subset"),
    ]:
        reply = manager.browser().get(API + "items", query)
        assert reply.status_code == 400 and cause in reply.text, reply.text


def test_sorts_put_empty_values_last_and_keep_ties_as_imported(manager, annotator, colleague):
    assert ids(manager, sort="column:score", limit=2) == [3, 1, 0, 5, 4, 2]
    assert ids(manager, sort="column:score", descending=True) == [4, 0, 5, 1, 3, 2]
    annotator.label(answers(["neg", "pos", "pos", "neg"]), 4)
    colleague.label(answers(["neg", "pos", "neg"]), 3)
    assert ids(manager, sort="disagreement", descending=True) == [2, 0, 1, 3, 4, 5]
    assert ids(manager, state="disagreement") == [2]
    assert ids(manager, sort="label:sentiment") == [1, 0, 3, 2, 4, 5]
    assert ids(manager, sort="labels") == [4, 5, 3, 0, 1, 2]
    assert ids(manager, sort="state") == [4, 5, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("query", "machine"),
    [
        ({"sort": "column:score"}, True),
        ({"where": "text:filled", "sort": "label:sentiment"}, False),
        ({"state": "disagreement"}, False),
    ],
)
def test_a_filter_or_an_order_on_answers_passes_the_gate(
    project, manager, annotator, colleague, query, machine
):
    annotator.label({"sentiment": "pos"})
    colleague.label({"sentiment": "neg"})
    items = list(project.items.order_by("position"))
    ledger.ask(project, Purpose.CERTIFY, [items[0].pk])
    gate.seal(project, "a look", [items[1].pk])
    assert manager.next()["item"]["id"] == "0"
    assert ids(manager, sort="column:text") == [5, 4, 1, 3, 2, 0]
    assert not Exposure.objects.exists()
    assert sorted(ids(manager, **query, limit=1)) == [2, 3, 4, 5]
    assert set(Exposure.objects.values_list("item__position", "machine")) == {
        (n, machine) for n in (2, 3, 4, 5)
    }


def test_a_large_project_is_sorted_by_a_job_to_the_same_order(db, monkeypatch):
    rng = random.Random(1)
    rows = [{"text": "t", "n": rng.choice([None, rng.randrange(20), rng.random()])} for _ in range(120)]
    manager = join(make_project(items=rows), "manager", "manager")
    for name, value in {"INSTANT_ITEMS": 10, "STRETCH": 7, "MOST_SORTED": 100}.items():
        monkeypatch.setattr(listings, name, value)
    wanted = sorted(range(120), key=lambda n: (rows[n]["n"] is None, rows[n]["n"] or 0))
    assert "Sorting the items" in manager.browser().get("/p/reviews/items?sort=column:n").text
    assert ids(manager, sort="column:n", limit=33) == wanted[:100]
    assert Listing.objects.count() == 1
    saved = manager.browser().post(API + "subsets", {"name": "all", "sort": "column:n"}).json()
    assert (saved["size"], saved["found_at"]) == (None, None)
    assert manager.browser().get(API + "items?subset=all").status_code == 409
    jobs.drain(manager.actor.project)
    assert ids(manager, subset="all") == wanted


def test_a_subset_keeps_its_items_until_it_searches_again_and_can_be_exported(project, manager, annotator):
    client = manager.browser()
    page = client.post(
        "/p/reviews/items/subsets?state=unlabelled&column1=text&test1=contains&value1=o",
        {"name": "To do"},
        format="multipart",
        follow=True,
    )
    assert "Items that are unlabelled, whose text contains “o”" in page.text
    [subset] = client.get(API + "subsets").json()["results"]
    annotator.label({"sentiment": "pos"}, 2)
    assert (subset["size"], ids(manager, subset="To do")) == (4, [0, 1, 2, 4])
    assert client.post(API + f"subsets/{subset['id']}/refresh").json()["size"] == 2
    assert client.post(API + "subsets", {"name": "To  do"}).status_code == 409
    assert client.post(API + "exports", {"subset": "To do", "format": "card"}).status_code == 400
    job = client.post(API + "exports", {"subset": "To do"}).json()
    jobs.drain(project)
    lines = client.get(API + f"exports/{job['id']}/file").getvalue().splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["2", "4"]
    assert Listing.objects.count() == 1


def test_the_sizes_of_two_subsets_cannot_tell_one_hidden_value(db):
    rows = [{"text": f"text {n}", "guess": "pos", "outlet": "a"} for n in range(12)]
    project = make_project(items=rows, sections=[PreAnnotation(enabled=True, field="guess")])
    manager = join(project, "manager", "manager")

    def size(*where):
        body = {"name": " ".join(where), "where": where, "sort": "column:guess"}
        return manager.browser().post(API + "subsets", body).json()["size"]

    assert size("guess:is:pos") is size("outlet:is:a", "text:is_not:text 3") is None
    assert (size("outlet:is:a"), size("text:is:text 3")) == (12, 1)
    gate.reveal_all(manager.actor, "export", confirmed=True)
    assert size("guess:is:pos", "text:is_not:text 3") == 11


def test_the_size_of_a_small_subset_does_not_give_an_answer_away(manager, annotator):
    annotator.label({"sentiment": "pos"})
    for label in ("pos", "neg"):
        saved = manager.browser().post(API + "subsets", {"name": label, "q": "three", "label": label}).json()
        assert saved["size"] is None and saved["found_at"]
    assert not Exposure.objects.exists()
