"""Questions about steps, from their answers to a judge's score and the export."""

import json
import re
from io import BytesIO

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from annotation.agreement.reports import whole_report
from annotation.codebook import schemes
from annotation.export.formats import Export
from judging.alignment import judges
from judging.alignment.measures import OUTCOME, measure_for
from projects.errors import Conflict, Invalid
from tests.cast import join, make_project
from tests.fake_model import FakeModel
from tests.forms import submit, text
from tests.judging.alignment.bench import Bench
from tests.judging.helpers import connect
from tests.projects.schemes.test_types import make

CALL = {"id": "c", "type": "function", "function": {"name": "book", "arguments": '{"to": "Graz"}'}}
TRACE = [
    {"role": "user", "content": "Book Oslo"},
    {"role": "assistant", "content": "I will book Graz"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "done"},
    {"role": "assistant", "content": "Booked"},
]
ITEM = {"text": TRACE}
EACH = {
    "name": "q",
    "type": "radio",
    "labels": ["ok", "bad"],
    "options": {"turn_level": True, "turn_speakers": ["assistant"]},
}
FIRST = {"name": "first", "type": "first_error"}


def steps(*values, start=2):
    return [{"step": step, "value": value} for step, value in enumerate(values, start) if value is not None]


def each(type="radio", labels=("ok", "bad"), **options):
    return make(type, labels, **{"turn_level": True, "turn_speakers": ["Assistant"]} | options)


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ({}, [2, 3, 4]),
        ({"turn_kinds": ["message"]}, [2, 4]),
        ({"turn_tools": ["book"]}, [3]),
        ({"turn_first": 3, "turn_last": 3}, [3]),
    ],
)
def test_a_step_is_asked_about_if_it_passes_every_test(options, asked):
    assert [step["number"] for step in each(**options).on_item(ITEM)] == asked


def test_a_dialogue_tells_kinds_and_tools_by_its_speakers():
    item = {"text": ["Agent (Thought): hm", "Agent (Action): search(q)", "Environment: none", "Agent: sorry"]}
    tests = [
        *({"turn_kinds": [kind]} for kind in ("reasoning", "call", "result", "message")),
        {"turn_tools": ["search"]},
    ]
    assert [list(each(turn_speakers=[], **test).steps_in(item)) for test in tests] == [
        [1],
        [2],
        [3],
        [4],
        [2],
    ]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"1": "ok"}, r"'1' is not one of the steps that it asks about \(2, 3, 4\)"),
        ({"2": "fine"}, "q: step 2: 'fine' is not one of its labels"),
        (steps("ok") * 2, "only one answer"),
        ("ok", "must be a list"),
        (steps("ok", None, "ok"), "these have none: 3"),
        ([], "these have none: 2, 3, 4"),
    ],
)
def test_a_bad_answer_names_its_step(value, cause):
    with pytest.raises(Invalid, match=cause):
        each(required=True).clean(value, ITEM)


def test_each_shape_can_be_asked_of_a_step():
    assert each("multiselect").clean({3: "bad"}, ITEM) == steps([], ["bad"], [])
    assert each("number", ()).clean({"4": 0, "2": "1.5"}, ITEM) == steps(1.5, None, 0)
    assert (
        each("text", ()).words(each("text", ()).clean({2: "wrong city", 3: " "}, ITEM))
        == "Step 2: wrong city"
    )
    spans = each("span")
    found = spans.from_reply(steps([{"text": "Graz", "label": "bad"}], [], []), ITEM)
    assert spans.export(found, ITEM)[0]["value"] == [{"start": 12, "end": 16, "label": "bad", "text": "Graz"}]


def test_each_step_is_settled_among_those_who_answered_it():
    given = [steps("ok", "bad"), steps("bad", "bad"), steps("ok", None, "ok")]
    assert each().consensus(given) == steps("ok", "bad", "ok")
    assert each().consensus(given[:2]) is None
    assert each().distance(given[0], given[2]) == pytest.approx(2 / 3)
    assert each().summary(steps("ok", "ok", "bad", "ok")) == "Steps 2–3, 5: ok; Step 4: bad"


def test_a_model_must_answer_every_step_and_may_answer_more():
    assert each().from_reply(steps("ok", "ok", "bad", "ok", start=1), ITEM) == steps("ok", "bad", "ok")
    with pytest.raises(Invalid, match="these have none: 4"):
        each().from_reply(steps("ok", "bad"), ITEM)


def test_steps_have_agreement_review_and_an_export_by_number(db):
    project = make_project(items=[ITEM] * 12, schemes=[EACH, FIRST])
    join(project, "one").label({"q": steps("ok", "bad", "ok"), "first": 3})
    join(project, "two").label({"q": steps("ok", "bad", "bad"), "first": 3})
    manager = join(project, "manager", "manager")
    report = whole_report(manager.actor, project.schemes.get(name="q"))["unaided"]
    assert (report["raw_agreement"]["value"], report["alpha"]["n"]) == (pytest.approx(2 / 3), 12)
    assert [(row["step"], row["agreement"]["value"]) for row in report["by_step"]] == [(2, 1), (3, 1), (4, 0)]
    client = manager.browser()
    for page in (
        "agreement/people",
        "agreement/pairs",
        "agreement?scheme=first",
        "agreement/anchoring",
        "items",
        "export",
    ):
        assert client.get(f"/p/reviews/{page}", follow=True).status_code == 200
    assert "By step" in text(client.get("/p/reviews/agreement"))
    assert "Steps 3–4: bad" in text(client.get("/p/reviews/agreement/disputed"))
    decision = {"item": "0", "scheme": "q", "value": {"2": "ok", "3": "bad", "4": "bad"}}
    client.post("/api/v1/projects/reviews/review/decisions", {"decisions": [decision]})

    Export(per="step").write(project, file := BytesIO())
    rows = [json.loads(line) for line in file.getvalue().splitlines()]
    assert [(row["schema"], row["step"], row["label"]) for row in rows if row["id"] == "0"] == [
        *(("q", 2, "ok"), ("q", 3, "bad"), ("q", 4, "bad")),
        *(("first", 1, "correct"), ("first", 2, "correct"), ("first", 3, "first_error")),
    ]
    assert rows[1]["text"] == 'book({"to": "Graz"})\ndone'
    assert rows[8]["origin"] == "tie" and [each["value"] for each in rows[8]["answers"]] == ["ok", "bad"]
    for export in (
        Export(per="step", format="parquet"),
        Export(per="answer", format="csv"),
        Export(format="card"),
    ):
        assert export.write(project, BytesIO()).rows


def test_answers_keep_a_scheme_to_its_steps(db):
    project = make_project(items=[ITEM], schemes=[EACH])
    manager, scheme = join(project, "manager", "manager"), project.schemes.get()
    manager.label({"q": steps("ok")})
    assert submit(manager.browser(), f"/admin/projects/scheme/{scheme.pk}/change/").status_code == 302
    assert project.schemes.get().options == scheme.options
    with pytest.raises(Conflict, match="in use as a question about each step"):
        schemes.change(manager.actor, scheme, options={})
    narrower = schemes.change(manager.actor, scheme, options=scheme.options | {"turn_first": 3})
    assert narrower.meaning != scheme.meaning
    with pytest.raises(Invalid, match="needs a bws scheme"):
        Export(per="score").check(project)


@pytest.mark.parametrize("scheme", [EACH, FIRST])
def test_a_judge_reads_numbered_steps_and_gets_a_kappa(db, scheme):
    rng = np.random.default_rng(1)
    people = rng.random((30, 3)) < 0.3
    said = people ^ (rng.random((30, 3)) < 0.15)

    def value(row):
        return (
            steps(*np.where(row, "bad", "ok").tolist())
            if scheme is EACH
            else int(row.argmax() + 2) * bool(row.any())
        )

    def reply(call):
        return json.dumps(
            {"answer": value(said[int(re.search(r"trip (\d+)", call.prompt)[1])]), "confidence": 0.8}
        )

    items = [{"text": [{"role": "user", "content": f"trip {n}"}, *TRACE[1:]]} for n in range(30)]
    with FakeModel(reply) as model:
        project = make_project("quiz", items, [scheme])
        bench = Bench(project.slug, model)
        judges.create(bench.host, project.schemes.get(), connect(project, model), "Judge.", reference_size=0)
        bench.answer("annotator", dict(enumerate(map(value, people))))
        version = bench.run()
    assert "[3] assistant calls book" in model.calls[0].prompt
    assert ("by number: 2, 3, 4." if scheme is EACH else "by number: 1, 2, 3, 4.") in model.calls[0].prompt
    columns = [each.ravel() if scheme is EACH else [*map(value, each)] for each in (people, said)]
    found = bench.report()["parts"]["all"]["score"]
    assert (found["value"], found["n"]) == (pytest.approx(cohen_kappa_score(*columns)), 30)
    client = join(project, "manager", "manager").browser()
    assert ("Steps that agree" in text(client.get(bench.page()))) == (scheme is EACH)
    assert "Step" in text(client.get(bench.page("/items"), {"version": version.digest}, follow=True))


def test_a_judge_that_calls_every_step_right_scores_nothing_and_unknown_items_widen_the_interval():
    measure, truths = measure_for(each()), [steps("ok", "ok", "bad" if n % 4 else "ok") for n in range(40)]

    def scored(verdicts):
        table = np.zeros(len(truths), OUTCOME)
        table["item"] = range(len(truths))
        measure.complete(table, dict(enumerate(zip(truths, verdicts, strict=True))))
        return table

    assert measure.score(scored([steps("ok", "ok", "ok")] * 40)).value == pytest.approx(0)
    perfect = scored(truths)
    worst = cohen_kappa_score([0, 0, 1] * 33 + [0] * 30, [0, 0, 1] * 30 + [1, 1, 0] * 3 + [0] * 30)
    assert measure.bounded(perfect, [(truths[1], None)] * 3, 0.95).lo < worst < measure.score(perfect).lo


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ({"turn_kinds": ["reasoning"]}, [1]),
        ({"turn_kinds": ["call"]}, [2]),
        ({"turn_kinds": ["result"]}, [3]),
        ({"turn_tools": ["search"]}, [2]),
        ({"turn_speakers": ["planner"]}, [1]),
    ],
)
def test_a_turns_own_keys_give_its_kind_tool_and_agent(options, asked):
    turns = [
        {"speaker": "Bot", "text": "Hm", "step_type": "thought", "agent_id": "planner"},
        {"speaker": "Bot", "text": "Looking it up", "tool": "search"},
        {"speaker": "Bot", "text": "Found", "type": "observation", "tool": "search"},
    ]
    question = each(**{"turn_speakers": []} | options)
    assert [step["number"] for step in question.on_item({"text": turns})] == asked
