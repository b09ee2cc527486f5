"""Potato's keys for its further scheme types."""

import json
from collections import Counter
from io import BytesIO

import pytest
from click.testing import CliRunner

from annotation.crowd.options import ClosingSurvey, OpeningSurvey, Practice
from annotation.export.formats import Export
from annotation.models import Answer
from annotation.ready_made import CellReader
from potato_site.cli import potato
from potato_site.models import LoadedFile
from potato_site.project_file import loading
from potato_site.project_file.tuples import TupleKeys
from projects.errors import Conflict, Invalid
from projects.options import Layout
from tests.cast import edit_scheme, join


def entry(type, name=None, **keys):
    return {"annotation_type": type, "name": name or type, "description": "?", **keys}


def span(start, end, label):
    return {"start": start, "end": end, "label": label}


EMPLOYS = {"name": "employs", "directed": True, "allowed_source_labels": ["team"]}
EVERY = [
    entry("pure_display", labels=["Read it twice."]),
    entry("triage", reject_label="Bin", reject_key="b"),
    entry("confidence", target_schema="triage", scale_points=3),
    entry("confidence", "sure", scale_type="slider", left_label="Unsure"),
    entry(
        "hierarchical_multiselect",
        taxonomy={"Art": ["Music", {"Film": ["Noir"]}], "Sport": None},
        tooltips={"Noir": "Dark"},
    ),
    entry("semantic_differential", pairs=[["weak", "strong"]], scale_points=5),
    entry("vas", left_label="None", precision=2),
    entry("range_slider", max_value=10, show_values=False),
    entry("soft_label", labels=["a", "b"]),
    entry("constant_sum", labels=["a", "b"], total_points=10, min_per_item=1),
    entry("extractive_qa", passage_field="text", highlight_color="gold"),
    entry(
        "error_span",
        error_types=[{"name": "Fluency", "subtypes": ["Grammar"]}, "Style"],
        severities=[{"name": "Bad", "weight": -2}],
    ),
    entry("text_edit", source_field="draft"),
    entry("span", labels=["person", "team"]),
    entry("span_link", span_schema="span", link_types=[EMPLOYS, {"name": "knows"}]),
    entry("process_reward"),
    entry("process_reward", "reward", mode="per_step"),
    entry(
        "likert",
        size=3,
        turn_level=True,
        turn_binding={"field": "steps", "agents": ["Bot"], "turn_range": [1, 5]},
    ),
    entry("pure_display", "thanks"),
]
ROW = {
    "id": "n0",
    "text": "Lina joined Acme",
    "question": "Who?",
    "draft": "He go",
    "steps": ["Me: hi", "Bot: no"],
}


@pytest.fixture
def project(db, folder):
    folder.rows("items.jsonl", [ROW])
    assert [*map(str, folder.check(annotation_schemes=EVERY).warnings)] == []
    return folder.load(annotation_schemes=EVERY)


def test_potatos_keys_become_labels_options_and_displayed_fields(project, folder):
    asked = {scheme.name: scheme.question for scheme in project.schemes.all()}
    assert Layout.of(project).displayed_keys == ["text", "question", "draft", "steps"]
    assert (asked["triage"].options.text_above, asked["likert"].options.text_below) == (
        "?\nRead it twice.",
        "?",
    )
    assert [(each.display, each.key) for each in asked["triage"].labels][:2] == [("Keep", ""), ("Bin", "b")]
    assert asked["confidence"].categories == ["1", "2", "3"] and asked["confidence"].options.display_logic
    assert (asked["sure"].type, asked["sure"].options.min_label, asked["vas"].options.step) == (
        "slider",
        "Unsure",
        0.01,
    )
    assert asked["hierarchical_multiselect"].clean(["noir", "Sport"], {}) == ["Art > Film > Noir", "Sport"]
    assert asked["semantic_differential.weak__strong"].options.max_label == "strong"
    assert [each.name for each in asked["error_span"].labels] == ["Fluency > Grammar", "Style"]
    assert [step["number"] for step in asked["likert"].on_item(ROW)] == [2]
    with pytest.raises(Invalid, match="at least 1"):
        asked["constant_sum"].clean({"a": 10}, {})
    for cell in ('{"a": 0.25, "b": 0.75}', {"soft_label": {"label": {"a": 25, "b": 75}, "confidence": 1}}):
        assert CellReader(asked["soft_label"], Layout.of(project)).read(cell, ROW).value == {"a": 25, "b": 75}

    before = list(project.schemes.values("name", "type", "options", "meaning"))
    folder.path.write_text(loading.as_yaml(project))
    loading.load(folder.path, tell=folder.told.append)
    assert list(project.schemes.values("name", "type", "options", "meaning")) == before


def test_cells_of_json_are_imported_as_labels(project, folder):
    given = {
        "soft_label": {"a": 60, "b": 40},
        "range_slider": {"low": 1, "high": 2},
        "error_span": [span(0, 4, "Style") | {"severity": "Bad"}],
        "process_reward": 0,
        "reward": [{"step": 2, "value": "incorrect"}],
    }
    folder.rows("old.jsonl", [ROW | {name: json.dumps(value) for name, value in given.items()}])
    labels = [f"--label={name}" for name in given]
    CliRunner().invoke(
        potato, ["import", project.slug, str(folder.root / "old.jsonl"), "--annotator=old", *labels]
    )
    assert {each.scheme.name: each.value for each in Answer.objects.all()} == given


def test_a_link_joins_marked_spans_that_its_label_allows(project):
    person, marked = join(project, "coder"), [span(0, 4, "person"), span(12, 16, "team")]
    task, ends = person.next(), [{"start": 0, "end": 4}, {"start": 12, "end": 16}]

    def link(label, source, target):
        return {"label": label, "source": source, "target": target}

    for wrong in (link("employs", *ends), link("knows", ends[0], {"start": 5, "end": 11})):
        with pytest.raises(Invalid, match="must join two spans of span that it allows"):
            person.answer(task, {"span": marked, "span_link": [wrong]})
    person.answer(
        task, {"span": marked, "span_link": [link(each, *ends[::-1]) for each in ("employs", "knows")]}
    )
    assert Answer.objects.get(scheme__name="span_link").value == [
        link("knows", *ends),
        link("employs", *ends[::-1]),
    ]


def test_potatos_saved_answers_are_read_or_counted_as_left_out(db, folder):
    inputs = {
        "triage": {"decision": "reject"},
        "confidence": {"2": "2"},
        "hierarchical_multiselect": {"selected_labels": "Art,Noir"},
        "semantic_differential": {"weak__strong": "4"},
        "range_slider": {"range_low": "2", "range_high": "5"},
        "soft_label": {"a": "0", "b": "100"},
        "text_edit": {"text_edit": json.dumps({"edited_text": "He goes", "original_text": "He go"})},
        "error_span": {"error_span": '{"errors": [{"start": 0, "end": 4}]}'},
    }
    given = [
        [{"schema": scheme, "name": name}, value]
        for scheme, own in inputs.items()
        for name, value in own.items()
    ]
    (folder.root / "out/coder").mkdir(parents=True)
    state = {"user_id": "coder", "instance_id_to_label_to_value": {"n0": given}}
    (folder.root / "out/coder/user_state.json").write_text(json.dumps(state))
    folder.rows("items.jsonl", [ROW])
    folder.load(annotation_schemes=EVERY, output_annotation_dir="out")
    assert {answer.scheme.name: answer.value for answer in Answer.objects.all()} == {
        "triage": "reject",
        "confidence": "2",
        "hierarchical_multiselect": ["Art", "Art > Film > Noir"],
        "semantic_differential.weak__strong": "4",
        "range_slider": {"low": 2, "high": 5},
        "soft_label": {"a": 0, "b": 100},
        "text_edit": "He goes",
        "span": [],
    }
    assert "error_span" in " ".join(folder.told)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (entry("hierarchical_multiselect", taxonomy_file="tree.json"), "Write the tree out"),
        (entry("hierarchical_multiselect", taxonomy_preset="other"), "'mast'"),
        (entry("pairwise", mode="multi_dimension"), "needs a list of dimensions"),
        (entry("span_link", span_schema="none", link_types=["a"]), "There is no span scheme 'none'"),
        (
            entry(
                "span_link", span_schema="span", link_types=[EMPLOYS | {"allowed_source_labels": ["firm"]}]
            ),
            "'firm' is not a label",
        ),
        (
            entry("span_link", span_schema="span", link_types=[{"name": "a", "max_spans": 3}]),
            "A link joins two spans",
        ),
        (
            entry("span_link", span_schema="span", labels=["a"], turn_level=True),
            "must be asked of each step too",
        ),
        (entry("text", turn_binding={"field": "text"}), "no effect without `turn_level: true`"),
        (entry("text", turn_level=True, turn_binding={"field": "other"}), "must be a displayed field"),
        (entry("pure_display", display_logic={}), "does not use this key"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_named(folder, keys, said):
    file = folder.check(annotation_schemes=[entry("span", labels=["team"]), keys])
    assert said in " ".join(map(str, file.errors + file.warnings))


def test_a_codebook_that_is_a_file_draws_a_warning(folder):
    file = folder.check(annotation_codebook_url="docs/codebook.html")
    assert not file.errors and "no link is shown" in str(*file.warnings)


@pytest.mark.parametrize(("pool", "size"), [(4, 4), (5, 4), (11, 3), (23, 10)])
def test_every_text_is_in_as_many_tuples_as_any_other(pool, size):
    tuples = list(TupleKeys(tuple_size=size).drawn([*map(str, range(pool))]))
    uses = Counter(each for chosen in tuples for each in chosen).values()
    assert {len(set(chosen)) for chosen in tuples} == {size}
    assert len(uses) == pool and 2 * size <= min(uses) >= max(uses) - 1


def test_tuples_are_drawn_once_and_their_texts_are_scored(db, folder):
    folder.rows("items.jsonl", [{"id": n, "text": f"{n} stars"} for n in range(6)])
    keys = {"annotation_schemes": [entry("bws")], "bws_config": {"min_item_appearances": 4}}
    project = folder.load(**keys)
    folder.rows("items.jsonl", [{"id": n, "text": f"{n} stars"} for n in range(6)])
    assert project.item_count == folder.load(**keys).item_count == 6

    def by_stars(task):
        texts = task["item"]["about"]["bws"]
        return {"bws": {"best": max(texts, key=texts.get), "worst": min(texts.values())}}

    for name in ("one", "two"):
        join(project, name).label(by_stars)
    Export(per="score").write(project, file := BytesIO())
    rows = [json.loads(line) for line in file.getvalue().splitlines()]
    assert [(row["text"], row["score"], row["tuples"]) for row in (rows[0], rows[-1])] == [
        ("5 stars", 1, 4),
        ("0 stars", -1, 4),
    ]
    assert all(row["score"] == (row["best"] - row["worst"]) / row["answers"] for row in rows)
    assert all(-1 <= row["lo"] <= row["score"] <= row["hi"] <= 1 and row["lo"] < row["hi"] for row in rows)
    assert "only 6" in str(folder.check(**keys | {"bws_config": {"tuple_size": 7}}).errors[-1])

    edit_scheme(project.schemes.get(), meaning_changed=True, description="Which is the rudest?")
    Export(per="score").write(project, file := BytesIO())
    assert "earlier_meaning" not in rows[0]
    assert [json.loads(line)["earlier_meaning"] for line in file.getvalue().splitlines()] == [True] * 6


def test_the_mast_preset_has_three_groups_and_fourteen_modes(folder):
    file = folder.check(annotation_schemes=[entry("hierarchical_multiselect", "why", taxonomy_preset="mast")])
    assert Counter(label.name.count(" > ") for label in file.questions["why"].labels) == {0: 3, 1: 14}


def test_a_pairs_dimensions_and_justification_are_questions_of_their_own(db, folder):
    folder.rows("items.jsonl", [{"id": 1, "text": ["one", "two"]}])
    reasons = {"required": True, "reason_categories": ["Safer"], "min_rationale_chars": 5}
    dimensions = [{"name": "help", "allow_tie": True}, "safety"]
    pair = entry("pairwise", "ab", mode="multi_dimension", dimensions=dimensions, justification=reasons)
    project = folder.load(annotation_schemes=[pair])
    values = {"ab.help": "tie", "ab.safety": "B", "ab.reasons": ["Safer"], "ab.rationale": "B is safer"}
    join(project, "coder").label(values)
    assert {each.scheme.name: each.value for each in Answer.objects.all()} == values
    options = project.schemes.get(name="ab.safety").question.options
    assert not (options.allow_tie or options.shuffle_sides)


def test_a_scheme_whose_turn_level_was_once_ignored_keeps_its_answers(db, folder):
    project = folder.load()
    join(project, "coder").label({"tone": "pos"})
    by_step = folder.tone(turn_level=True, turn_binding={"speakers": ["Bot"]})
    with pytest.raises(Conflict, match="about the whole item"):
        folder.load(**by_step)

    loaded, meaning = LoadedFile.objects.get(), project.schemes.get().meaning
    del loaded.memory["schemes"]["tone"]["kept_whole"]  # as 0.1.0 left it
    loaded.save()
    for title in ("Notes", "Notes again"):
        folder.told.clear()
        scheme = folder.load(**by_step, project_slug=project.slug, annotation_task_name=title).schemes.get()
        assert (scheme.meaning, scheme.answers.first().value) == (meaning, "pos")
        assert "its turn_level has no effect" in " ".join(folder.told)


def test_a_file_from_before_the_transcript_leaves_its_spans_on_the_json(db, folder):
    spans = {"annotation_schemes": [entry("span", labels=["a"])]}
    project = folder.load(**spans)
    join(project, "coder").label({"span": [{"start": 0, "end": 4, "label": "a"}]})
    loaded = LoadedFile.objects.get()
    del loaded.memory["schemes"]["span"]["options"]["marks_json"]
    loaded.save()
    project.schemes.update(options={"marks_json": True})  # as the migration leaves it
    for title in ("Notes 2", "Notes 3"):
        again = folder.load(**spans, project_slug=project.slug, annotation_task_name=title)
        assert again.schemes.get().options == {"marks_json": True}


def test_the_steps_own_keys_serve_a_files_schemes_and_a_lack_is_told(db, folder):
    turn = {"role": "assistant", "content": "Oslo", "candidates": ["Train", "Fly"], "question": "Where?"}
    folder.rows("items.jsonl", [{"id": "1", "text": [{"role": "user", "content": "Hi"}, turn]}])
    options = {"pairwise": {"items_key": "candidates"}, "extractive_qa": {}, "bws": {"target_field": "other"}}
    project = folder.load(
        annotation_schemes=[entry(kind, turn_level=True, **own) for kind, own in options.items()]
    )
    item = join(project, "coder").next()["item"]
    assert [len(each) for each in item["about"].values()] == [1, 1, 0] and list(item["fields"]) == ["text"]
    assert "bws needs a step with a list of 2 to 4 texts in 'other'" in " ".join(folder.told)


def test_potatos_pages_load_with_questions_in_instructions_and_conditions_across_steps(db, folder):
    read = entry("radio", "read", labels=["Yes", "No"], label_requirement={"required_label": ["Yes"]})
    if_read = {"show_when": [{"schema": "read", "operator": "equals", "value": "Yes"}]}
    more = entry("text", "more", display_logic=if_read, required=True)
    (folder.root / "practice.json").write_text('[{"text": "Copy", "correct_answers": {"copy": "Copy"}}]')
    project = folder.load(
        annotation_schemes=[entry("text", "copy", labels=["box"])],
        training={"enabled": True, "data_file": "practice.json"},
        phases={
            "first": {"type": "instructions", "annotation_schemes": [read]},
            "second": {"type": "instructions", "annotation_schemes": [read, more]},
            "last": {"type": "poststudy", "annotation_schemes": [more]},
        },
    )
    first, second, follower = OpeningSurvey.of(project).questions
    assert (first.name, second.name, second.accept) == ("read", "read_2", ("Yes",))
    assert follower.options["display_logic"]["show_when"][0]["schema"] == "read_2"
    [closing] = ClosingSurvey.of(project).questions
    assert (closing.required, closing.options) == (False, {})
    assert Practice.of(project).items[0].answers == {"copy.box": "Copy"}
