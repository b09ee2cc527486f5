"""Comparing pairs, watching traffic and aligning a judge, past the first result that `test_aims.py` reaches."""

import json
import shlex

import pytest

from certification.kinds import KINDS
from certification.kinds.questions.win_rates import WinRateOptions
from judging.alignment import aim
from judging.alignment.scoring import Trust
from projects.options import Layout
from tests.cast import add_items
from tests.certification.streams.traffic import Traffic
from tests.forms import submit, text
from tests.potato_site.newcomer import Newcomer, by_truth, rows

pytestmark = pytest.mark.django_db


def pairs(manager, **columns):
    new = Newcomer(manager, "compare")
    pair = {"text": "Please tell me about the weather today.", "old": "short", "new": "longer", "judge": "B"}
    add_items(new.project, [pair | {k: each[n % 2] for k, each in columns.items()} for n in range(40)])
    return new


def test_pairs_whose_columns_name_the_versions_get_win_rates(manager):
    new = pairs(manager, model_a="xy", model_b="yx")
    new.take("question")
    assert Layout.of(new.project).displayed_keys == ["text", "old", "new"]
    new.take("model")
    new.take("start")
    new.guide()
    new.person.label(lambda task: {"better": "tie"})
    assert "win rate of 50%" in new.result()
    assert "by_column" not in KINDS["win_rates"].terms(None, [WinRateOptions()])


def test_pairs_with_a_column_for_each_version_say_which_wins(manager):
    new = pairs(manager)
    assert "a different column" in text(submit(new.client, new.next_is("question"), second="old"))
    new.take("question")
    new.take("model")
    new.take("start")
    new.guide()
    new.person.label(lambda task: {"better": "B"})
    assert "“new” is the first of 2 systems, with a win rate of 100%" in new.result()


def test_new_traffic_leaves_the_result_in_view(manager):
    new = Newcomer(manager, "traffic")
    new.add_file_and_question(20)
    new.take("model")
    new.take("start")
    new.label_while("label")
    add_items(new.project, rows(30)[20:])
    guide = new.guide()
    assert guide.next is None and "needs 10 more labels today" in guide.advice.detail
    new.person.label(by_truth)
    assert f"of the 30 items of {new.project.streams.get().day}" in new.guide().advice.text


def test_a_surge_can_be_labelled_on_its_own_day():
    traffic = Traffic(daily_budget=10, daily_items=10)
    traffic.post(10)  # each is sure to be sampled, which spends the budget
    for _ in range(30):
        traffic.post(10)
        if traffic.stream.sampled > 11:
            break
    traffic.label()
    client, left = traffic.manager().browser(), traffic.stream.sampled - 10
    advice = client.get("/p/reviews/overview").context["guide"].advice
    assert f"leaves {left} items for a later day" in advice.detail
    assert "Label items" not in [each.words for each in advice.buttons]
    client.post(advice.buttons[0].url)
    traffic.label()
    assert traffic.stream.labelled == traffic.stream.sampled
    assert "a later day" not in text(client.get("/p/reviews/monitor"))


def test_the_monitors_example_can_be_posted_as_it_is():
    traffic = Traffic()
    Layout(text_key="it's a reply").save(traffic.project)
    words = shlex.split(traffic.manager().browser().get("/p/reviews/monitor").context["post_example"])
    body = json.loads(words[-1])
    assert words[1].endswith("/api/v1/projects/reviews/stream/items")
    assert list(body["items"][0]) == ["id", "it's a reply", "guess", "sure", "version"]
    assert traffic.call("post", "stream/items", body)["added"] == 1


def test_a_verdict_is_said_before_its_statistics():
    trust = Trust(600, score={"value": 0.9, "lo": 0.8, "hi": 1, "n": 150, "level": 0.95})
    assert trust.finding == "This judge agrees well with people on the project's 600 items"
    assert "between 0.80 and 1.00 (95% interval, from 150 items)" in aim._in_figures(trust)
