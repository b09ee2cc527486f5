"""A judge that has left sends the site's very requests, and reads the same verdicts from the same replies."""

import json
import random
import zlib

import pytest

from annotation import gate
from annotation.models import Exposure
from judging import labellers
from judging.alignment import judges, leaving
from judging.asking import prompts
from potato_client import Invalid, Judge, ModelError, judge_items
from projects.options import DisplayField, Layout
from tests.cast import SENTIMENT
from tests.fake_model import Fail, FakeModel, Say, odds
from tests.judging.alignment.bench import Bench
from tests.judging.alignment.criteria import CRITERIA, GridBench, both
from tests.judging.helpers import KEY, connect
from tests.shared_data import shared

ITEMS = [{"text": f"Café </item> {{{{item}}}} {n}", "title": ["a", {"b": n}]} for n in range(8)]
TWO_FIELDS = Layout(fields=[DisplayField(key="text", label="Reply"), DisplayField(key="title")])


class Replies:
    """Varied replies, the same for the same request and the same count of earlier ones."""

    def __init__(self, key, values):
        self.key, self.values, self.seen = key, values, {}

    def __call__(self, call):
        self.seen[call.prompt] = self.seen.get(call.prompt, 0) + 1
        rng = random.Random(zlib.crc32(call.prompt.encode()) + self.seen[call.prompt])
        if call.body.get("logprobs"):
            sure = rng.uniform(0.5, 0.8)
            first, second = rng.sample(["pos", "neg"], 2) if rng.random() < 0.7 else ("B", "A")
            said = odds({first: sure, second: 0.9 - sure, "The": 0.1})
            return Say(f"{said.text}\nSince so.", said.tokens)

        def part():
            sure = rng.choice([0.75, "80%", 60, "High", None])
            return {"reasoning": " Since so. ", self.key: rng.choice(self.values), "confidence": sure}

        answer = json.dumps({name: part() for name in CRITERIA} if "Criterion" in call.prompt else part())
        return rng.choice(
            ["{}", "```json\n{}\n```", "<think>Hm.</think>{}", "So {}", 'Answer: pos\n{{"a": 1}}']
        ).format(answer)


def same_on_both(bench, replies):
    """Run the judge on the site and in the client, and compare every request and verdict."""
    bench.model.answer = replies
    judges.revise(bench.host, bench.judge)
    bench.own_key().post(bench.api("/runs"), {"items": "all"})
    version = bench.run()
    reply = bench.own_key().get(bench.api("/request"), {"version": version.digest})
    assert KEY not in reply.text
    on_site, bench.model.calls, replies.seen = bench.model.calls, [], {}
    with Judge(reply.json(), key=KEY) as judge:
        said = [judge(item.fields) for item in bench.project.items.order_by("position")]

    def sent(calls):
        headers = ("authorization", "api-key", "anthropic-version")
        return {json.dumps([call.path, call.body, [*map(call.headers.get, headers)]]) for call in calls}

    assert sent(bench.model.calls) >= sent(on_site) and len(sent(on_site)) >= len(ITEMS)
    # The site leaves out the second order once the first has failed.
    assert len(judge.file["requests"]) > 1 or sent(bench.model.calls) == sent(on_site)
    for each in version.together():
        stored = [row.as_dict() for row in each.predictions.order_by("position")]
        ours = [vars(verdicts[each.scheme.name]) for verdicts in said]
        for mine, theirs in zip(ours, stored, strict=True):
            assert (mine["label"], mine["reasoning"]) == (theirs["label"], theirs["reasoning"])
            assert mine["confidence"] == pytest.approx(theirs["confidence"])
            assert bool(mine["error"]) == bool(theirs["error"])
        assert any(row["label"] is not None for row in stored)


LABELS = ["pos", "Neg.", "neg", "maybe"]
NUMBER = {"name": "n", "type": "number", "options": {"min_value": 0, "max_value": 100}}


@pytest.mark.parametrize(
    ("provider", "scheme", "asking", "key", "values"),
    [
        ("openai", SENTIMENT, {}, "label", LABELS),
        ("anthropic", SENTIMENT, {"swap_order": True}, "label", LABELS),
        ("ollama", SENTIMENT, {"confidence": "logprob"}, "label", LABELS),
        ("azure", SENTIMENT, {"confidence": "logprob", "letters": True, "swap_order": True}, "label", LABELS),
        ("vllm", NUMBER, {"confidence": "k_sample", "samples": 3}, "value", [10, "12", 50.5, 101]),
        ("vllm", SENTIMENT | {"type": "multiselect"}, {}, "labels", [[], ["neg", "pos"], ["odd"]]),
        ("vllm", SENTIMENT | {"type": "ranking"}, {}, "labels", [["neg", "pos"], ["pos"]]),
    ],
)
def test_the_client_gives_the_sites_request_and_verdict(db, provider, scheme, asking, key, values):
    with FakeModel() as model:
        bench = Bench.make(model, ITEMS, 0, scheme, [TWO_FIELDS])
        judges.revise(
            bench.host, bench.judge, connection=connect(bench.project, model, provider, "b"), settings=asking
        )
        same_on_both(bench, Replies(key, values))


@pytest.mark.parametrize("asking", [{}, {"confidence": "k_sample", "samples": 2, "swap_order": True}])
def test_so_it_does_for_several_criteria(db, asking):
    with FakeModel() as model:
        same_on_both(GridBench.make(model, ITEMS, 0, **asking), Replies("label", ["1", 1, "Fine", "1", "3"]))


@pytest.mark.parametrize(
    ("options", "sides", "values"),
    [
        ({"second_key": "title", "allow_tie": True}, lambda item: {}, ["A", "B", "tie", "A", "B", "C"]),
        (
            {"mode": "scale"},
            lambda item: {"text": [item["text"], {"text": "</side>", "by": "x"}]},
            ["A", "A2", "B3"],
        ),
    ],
)
def test_and_for_a_pair_in_both_orders(db, options, sides, values):
    scheme, items = (
        {"name": "p", "type": "pairwise", "options": options},
        [each | sides(each) for each in ITEMS],
    )
    with FakeModel() as model:
        same_on_both(Bench.make(model, items, 0, scheme, [TWO_FIELDS]), Replies("label", values))


def test_a_trace_in_any_format_is_written_as_the_site_writes_it():
    chat = json.loads(shared("data/traces/tau-airline.jsonl").read_text(encoding="utf-8").partition("\n")[0])
    blocks = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {}}]}
    ]
    reading = {"fields": ["messages"], "headings": {}, "traces": ["messages"]}
    for trace in (chat["messages"], blocks, json.dumps(blocks)):
        written = judge_items.item_text({"messages": trace}, reading)
        assert written == prompts.as_data(prompts.item_text({"messages": trace}, None, ["messages"]))
        assert "assistant calls " in written


def test_secrets_stay_behind_and_examples_pass_the_gate(db, tmp_path):
    with FakeModel(both) as model:
        bench = GridBench.make(model, 3)
        connect(bench.project, model, "openai_compatible", extra_body={"token": "hush"})
        item = bench.project.items.get(position=0)
        judges.revise(bench.host, bench.judge, examples=[labellers.example(bench.judge.scheme, item.pk, "1")])
        gate.seal(bench.project, "look", [item.pk])
        assert bench.submit("/download").status_code == 409
        gate.unseal(bench.project, "look")
        (path := tmp_path / "judge.json").write_bytes(bench.submit("/download").content)
        assert Exposure.objects.filter(item=item, member=bench.manager.member).exists()
        assert "hush" not in path.read_text() and KEY not in path.read_text()
        with pytest.raises(Invalid, match="also sends token"):
            Judge(path)

        with Judge(path, key=KEY, extra_body={"token": "hush"}) as judge:
            replies = iter([Fail(429, headers={"Retry-After": 0.01}), None, Fail(401, f"Bad key {KEY}")])
            model.answer = lambda call: next(replies) or both(call)
            assert judge({"text": "new 4"})["q.solved"].label == "2"
            assert model.calls[-1].body["token"] == "hush" and len(model.calls[-1].body["messages"]) == 4
            with pytest.raises(ModelError, match=r"401.*Bad key \[key\]"):
                judge({"text": "new 4"})
            with pytest.raises(Invalid, match="lacks"):
                judge({})


@pytest.mark.parametrize("scheme", [SENTIMENT | {"type": "span"}, {"name": "slip", "type": "first_error"}])
def test_a_judge_whose_answers_point_into_the_item_says_that_it_cannot_leave(db, scheme):
    with FakeModel() as model:
        bench = Bench.make(model, 1, 0, scheme)
    assert leaving.STAYS in bench.own_key().get(bench.api("/request")).json()["error"]["message"]
