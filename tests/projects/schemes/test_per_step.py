"""Every scheme type, asked of each step, and spans on a whole dialogue."""

import json
from importlib import import_module
from io import BytesIO

import numpy as np
import pytest
from django.apps import apps

from annotation import labelling
from annotation.agreement.reports import whole_report
from annotation.codebook import schemes
from annotation.export.formats import Export
from annotation.models import Answer
from judging.alignment import judges, pair_report
from judging.alignment.measures import OUTCOME, measure_for
from projects.errors import Conflict, Invalid
from projects.options import DisplayField, Layout
from projects.schemes import TYPES, clean_answers
from tests.cast import join, make_project
from tests.fake_model import FakeModel
from tests.judging.alignment.bench import Bench
from tests.judging.helpers import connect
from tests.projects.schemes.test_steps import ITEM as TRACED
from tests.projects.schemes.test_steps import steps
from tests.projects.schemes.test_types import EXAMPLES, FIELDS, make, span

SIDES = [{"text": "Go by train", "system": "secret-1"}, {"text": "Fly", "system": "secret-2"}]
SUPPLIED = {"sides": SIDES, "list": FIELDS["list"], "question": "Where from?"}
FURTHER = {"pairwise": {"items_key": "sides"}, "extractive_qa": {"question_field": "question"}}
ASKED, SAID = {"role": "user", "content": "Hello"}, {"role": "assistant", "content": FIELDS["text"]}
OWN_KEYS = {"text": [ASKED, SAID | SUPPLIED, SAID | SUPPLIED]}
COLUMNS = {"text": [ASKED, SAID, SAID]} | {key: [None, each, each] for key, each in SUPPLIED.items()}
BY_NUMBER = {"text": [ASKED, SAID, SAID]} | {
    key: json.dumps({"2": each, "3": each}) for key, each in SUPPLIED.items()
}
EACH_STEP = {"turn_level": True, "turn_speakers": ["assistant"]}
SPANS = {"name": "spans", "type": "span", "labels": ["a"], "options": EACH_STEP}
MARKED = [span(3, 5), span(13, 15)]


def scheme_of(type, **more):
    question = EXAMPLES[type][0]
    options = question.options.model_dump(mode="json", exclude_defaults=True) | FURTHER.get(type, {})
    labels = [label.name for label in question.labels] * (question.takes_labels and type != "likert")
    return {"name": "q", "type": type, "labels": labels, "options": options | EACH_STEP | more}


def question_of(type, **more):
    scheme = scheme_of(type, **more)
    return make(type, scheme["labels"], **scheme["options"])


def showing(item):
    return Layout(fields=tuple(DisplayField(key=key) for key in item))


@pytest.mark.parametrize("type", [name for name, kind in TYPES.items() if not kind.about_steps])
def test_every_type_is_asked_of_each_step(db, type):
    _, one, other = EXAMPLES[type]
    other = [] if type == "error_span" else other  # alpha leaves a span's severity out
    question, given = question_of(type), [steps(one, other), steps(one, one)]
    for item in (OWN_KEYS, COLUMNS, BY_NUMBER):
        assert [step["number"] for step in question.on_item(item)] == [2, 3]
        assert question.clean(given[0], item) == given[0]
        assert (
            question.from_reply(json.loads(json.dumps(question.to_reply(given[0], item))), item) == given[0]
        )
    assert question.consensus([*given, given[0]]) == given[0]
    if not question.free_text:  # a judge that slips on one step of eight
        pairs, table = [(given[0], given[0])] * 3 + [tuple(given)], np.zeros(4, OUTCOME)
        table["item"], measure = range(4), measure_for(question)
        measure.complete(table, dict(enumerate(pairs)))
        assert measure.score(table).value == pytest.approx(0.75) and json.dumps(measure.details(table, pairs))

    beside = {"spans": steps(MARKED, MARKED)} if type == "span_link" else {}
    project = make_project(
        items=[COLUMNS] * 10, schemes=[*[SPANS] * len(beside), scheme_of(type)], sections=[showing(COLUMNS)]
    )
    for name, value in zip(("one", "two"), given, strict=True):
        join(project, name).label({"q": value} | beside, limit=2)
    report = whole_report(join(project, "manager", "manager").actor, project.schemes.get(name="q"))
    if question.level:
        assert [(row["step"], row["agreement"]["value"]) for row in report["unaided"]["by_step"]] == [
            (2, 1),
            (3, 0),
        ]
    Export(per="step").write(project, file := BytesIO())
    rows = [row for row in map(json.loads, file.getvalue().splitlines()) if row["schema"] == "q"]
    exported = question.one.export(one, FIELDS | SUPPLIED)
    assert [(row["step"], row["answers"][1]["value"]) for row in rows] == [(2, exported), (3, exported)] * 2


def judged(scheme, item, reply, people):
    with FakeModel(lambda call: json.dumps({"answer": reply(call), "confidence": 0.8})) as model:
        items = [item | {"text": [ASKED | {"content": f"Hello {n}"}, *item["text"][1:]]} for n in range(10)]
        project = make_project("quiz", items, [scheme], [showing(item)])
        bench = Bench(project.slug, model)
        judges.create(bench.host, project.schemes.get(), connect(project, model), "Judge.", reference_size=0)
        bench.answer("annotator", dict.fromkeys(range(10), people))
        return bench, bench.run(), model.calls


@pytest.mark.parametrize(("type", "read"), [("bws", "[3] C: A: z"), ("extractive_qa", "[2] question: Where")])
def test_a_judge_reads_what_each_step_supplies(db, type, read):
    value = steps(*EXAMPLES[type][1:])
    said = question_of(type).to_reply(value, COLUMNS)
    bench, _, calls = judged(scheme_of(type), COLUMNS, lambda call: said, value)
    assert read in calls[0].prompt
    assert bench.report()["parts"]["all"]["score"]["value"] == pytest.approx(1)


@pytest.mark.parametrize(("allow_tie", "verdict"), [(True, steps("A", "tie")), (False, None)])
def test_a_judge_gets_the_pairs_of_steps_both_ways(db, allow_tie, verdict):
    def reply(call):
        return steps("A" if "[2] A: Go by train" in call.prompt else "B", "A")

    bench, version, calls = judged(
        scheme_of("pairwise", allow_tie=allow_tie), OWN_KEYS, reply, steps("A", "B")
    )
    assert len(calls) == 20 and not any("secret" in call.prompt for call in calls)
    prediction = version.predictions.first()
    assert prediction.value == verdict and "at these steps: 3." in prediction.reasoning
    assert prediction.in_both_orders == {"as_given": steps("A", "A"), "swapped": steps("A", "B")}
    flip_rate = pair_report.report(bench.host, version)["figures"]["flip_rate"]
    assert flip_rate["n"] == 10 and 0 < flip_rate["value"] < 1


@pytest.mark.parametrize("item", [OWN_KEYS, COLUMNS])
def test_people_get_the_sides_of_steps_in_a_drawn_order_and_without_their_systems(db, item):
    project = make_project(items=[item] * 20, schemes=[scheme_of("pairwise")], sections=[showing(item)])
    person = join(project, "one")
    task = labelling.next_task(person.actor)
    assert "secret" not in json.dumps(task)
    assert task["item"]["about"]["q"][0]["about"] == ["Go by train", "Fly"]
    person.label({"q": steps("A", "B")})
    drawn = {labelling.revisit(person.actor, each.request_id)["swapped"] for each in Answer.objects.all()}
    assert drawn == {True, False}


@pytest.mark.parametrize(
    ("type", "item", "cause"),
    [
        ("pairwise", TRACED, "needs a step with two sides in 'sides'.*a key of each step"),
        ("pairwise", COLUMNS, "The column 'sides' must be a displayed field"),
        ("bws", TRACED, "needs a step with a list of 2 to 4 texts in 'list'"),
        ("extractive_qa", TRACED, "needs a step with a question in 'question'"),
    ],
)
def test_a_scheme_is_refused_where_no_step_has_what_it_needs(db, type, item, cause):
    manager = join(make_project(items=[item]), "manager", "manager")
    with pytest.raises(Invalid, match=cause):
        schemes.add(manager.actor, **scheme_of(type) | {"labels": []})


def test_a_list_that_is_not_as_long_as_the_steps_supplies_none():
    with pytest.raises(Invalid, match="needs a step with two sides in 'sides', and the item has none"):
        question_of("pairwise").clean(steps("A"), COLUMNS | {"sides": [SIDES, SIDES]})


def test_a_step_has_no_answer_until_someone_says_that_its_text_has_none():
    assert question_of("extractive_qa").clean({3: []}, COLUMNS) == steps(None, [])
    with pytest.raises(Invalid, match="these have none: 2"):
        question_of("extractive_qa", required=True).clean({3: []}, COLUMNS)


def test_a_link_joins_spans_of_its_own_step():
    spans, links = make("span", "a", **EACH_STEP), question_of("span_link")
    spans.name, link = "spans", EXAMPLES["span_link"][1]
    with pytest.raises(Invalid, match="q: step 3: a a link must join two spans"):
        clean_answers([spans, links], {"spans": steps(MARKED, []), "q": steps(link, link)}, COLUMNS)


@pytest.mark.parametrize("value", [TRACED["text"], json.dumps(TRACED["text"]), {"messages": TRACED["text"]}])
def test_spans_on_a_trace_count_into_what_people_read(value):
    question, item = make("span", "a"), {"text": value}
    text = "\nassistant: ".join(
        ["user: Book Oslo", "I will book Graz", 'book({"to": "Graz"})\ndone', "Booked"]
    )
    assert question.on_item(item) == question.for_model(item) == {"text": text}
    assert question.from_reply([{"text": "Oslo", "label": "a"}], item) == [span(11, 15)]


def test_spans_that_were_stored_on_json_keep_their_words(db):
    scheme = {"name": "q", "type": "span", "labels": ["a"]}
    project, plain = make_project(items=[TRACED], schemes=[scheme]), make_project("plain", 2, [scheme])
    import_module("projects.migrations.0015_spans_on_json").keep_offsets(apps, None)
    assert plain.schemes.get().options == {}
    manager = join(project, "manager", "manager")
    manager.label({"q": [span(34, 38)]})
    Export(per="answer").write(project, file := BytesIO())
    assert json.loads(file.getvalue())["value"][0]["text"] == "Oslo"
    with pytest.raises(Conflict, match="would move its spans"):
        schemes.change(manager.actor, project.schemes.get(), options={})
