"""Improving a rubric in rounds: each builds on the best, the budget holds, and the held-out part is read once."""

import json
import random
import re

import pytest

from judging.alignment import improving, judges
from projects import jobs
from tests.fake_model import Fail, FakeModel, verdict
from tests.forms import send, text
from tests.judging.alignment.bench import OTHER, Bench, number_in, truth
from tests.judging.alignment.criteria import GridBench, both

WRITES = "You write rubrics"


def by_rules(revise):
    """The judge is wrong on items of the kinds 0 to 2, of 5, unless its rubric has that kind's rule."""

    def answer(call):
        if WRITES in call.prompt:
            return revise(re.search(r"<rubric>\n(.*?)\n</rubric>", call.prompt, re.S)[1], call)
        number = number_in(call)
        right = number % 5 > 2 or f"rule{number % 5}" in call.prompt
        return verdict(truth(number) if right else OTHER[truth(number)])

    return answer


def one_rule(rubric, call):
    first = re.search(r"Item: text (\d+)", call.prompt)[1]
    return f"{rubric} rule{int(first) % 5}"


def improved(bench, **budget):
    job = jobs.run_now(improving.start(bench.host, bench.judge, **budget))
    assert job.status == "done", job.message
    return job.result


def test_each_round_builds_on_the_last_and_the_held_out_part_is_read_once(db):
    with FakeModel(by_rules(one_rule)) as model:
        bench = Bench.make(model, 60)
        result = improved(bench)
        assert [each["outcome"] for each in result["rounds"]] == ["kept"] * 3
        assert (result["stopped"], result["calls"]) == ("no_mistakes", len(model.calls))
        held_out = bench.held_out()
        judged = [call for call in model.calls if WRITES not in call.prompt]
        read = [call for call in judged if number_in(call) in held_out]
        assert read == judged[-2 * len(held_out) :]
        assert {call.prompt.count("rule") for call in read} == {0, 3}
        found = result["comparisons"]["sentiment"]["parts"]["held_out"]
        assert (found["finding"], found["n"], found["after"]["value"]) == ("better", len(held_out), 1)

        # Labels that arrive afterwards do not move the result.
        bench.answer("second", {n: OTHER[truth(n)] for n in range(30)})
        page = bench.manager.browser().get(bench.page("/rubric"))
        assert page.context["checked"][0][2] == found and "Use this rubric" in text(page)


@pytest.mark.parametrize("seed", range(2))
def test_the_budget_holds_whatever_is_written(db, seed):
    rng = random.Random(seed)
    with FakeModel(by_rules(lambda rubric, _: f"{rubric} rule{rng.randrange(5)}")) as model:
        bench = Bench.make(model, 44)
        judges.revise(bench.host, bench.judge, settings={"swap_order": bool(seed)})
        least = improving.plan_for(bench.judge, bench.version).calls_for(1)
        refused = bench.own_key().post(bench.api("/improvements"), {"max_calls": least - 1})
        assert f"can take {least} calls" in refused.json()["error"]["message"]
        budget = least + rng.randrange(60)
        result = improved(bench, rounds=20, max_calls=budget)
        assert result["stopped"] == "budget" and len(model.calls) == result["calls"] <= budget


def test_a_restart_pays_for_nothing_twice_and_a_failing_writer_loses_nothing(db, monkeypatch):
    replies = iter([one_rule, lambda *_: Fail(401, "The key was revoked.")])
    with FakeModel(by_rules(lambda *given: next(replies)(*given))) as model:
        bench, save = Bench.make(model, 44), improving.Improvement._save

        def save_and_leave(self, **changes):
            save(self, **changes)
            self.run.later(0)

        monkeypatch.setattr(improving.Improvement, "_save", save_and_leave)
        result = improved(bench)
        assert (result["stopped"], result["calls"]) == ("writer", len(model.calls)) and result["best"]
        assert "The key was revoked." in text(bench.manager.browser().get(bench.page("/rubric")))


def test_a_case_shows_each_criterion_that_was_missed_and_a_gain_that_costs_more_is_dropped(db):
    written = iter(["Be careful, and harsh.", "Be careful."])

    def answer(call):
        if WRITES in call.prompt:
            return next(written)
        return json.dumps(json.loads(both(call)) | ({"q.polite": "1"} if "harsh" in call.prompt else {}))

    with FakeModel(answer) as model:
        bench = GridBench.make(model, 44)
        result = improved(bench)
        assert [each["outcome"] for each in result["rounds"]] == ["no_better", "kept"]
        asked = next(call.prompt for call in model.calls if WRITES in call.prompt)
        assert "Criterion: q.solved\nPeople said" in asked and "Criterion: q.polite\nPeople said" not in asked
        assert {
            name: each["parts"]["held_out"]["finding"] for name, each in result["comparisons"].items()
        } == {
            "q.solved": "better",
            "q.polite": "unclear",
        }
        assert "Use this rubric" in text(bench.manager.browser().get(bench.page("/rubric?scheme=q.polite")))


def test_a_proposal_that_fails_on_held_out_items_is_not_called_better_and_replaces_no_newer_version(db):
    failing, usual = set(), by_rules(one_rule)

    def answer(call):
        proposed = WRITES not in call.prompt and "rule" in call.prompt
        return "garbage" if proposed and number_in(call) in failing else usual(call)

    with FakeModel(answer) as model:
        bench = Bench.make(model, 60)
        failing.update(sorted(bench.held_out())[::3])
        result = improved(bench)
    found = result["comparisons"]["sentiment"]["parts"]["held_out"]
    assert (found["finding"], found["failed_alone"]) == ("incomplete", {"before": 0, "after": len(failing)})
    client = bench.manager.browser()
    page = client.get(bench.page("/rubric"))
    assert f"The proposal gave no answer on {len(failing)} more" in text(page)

    newer = judges.revise(bench.host, bench.judge, rubric="A colleague's.")
    refused = send(client, bench.page("/choose"), page, version=result["best"])
    assert "another version became the current one" in text(refused) and bench.version == newer
    assert "The last improvement proposed version" in text(client.get(bench.page("/rubric")))
    assert (
        send(
            client, bench.page("/choose"), client.get(bench.page("/versions")), version=result["best"]
        ).status_code
        == 302
    )
