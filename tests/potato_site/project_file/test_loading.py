"""Loading a project file, and loading it again after a change."""

import json
import shutil

import pytest

from annotation.options import Assignment, Suggestions
from potato_site.commands.common import resolve
from potato_site.project_file.blocks.data import DataFiles
from potato_site.project_file.loading import as_yaml, load
from projects.accounts import keys
from projects.errors import Conflict, Invalid
from projects.models import Project
from projects.options import Enrolment, Layout
from tests.cast import join, with_key
from tests.shared_data import shared

pytestmark = pytest.mark.django_db


def tone(project):
    return project.schemes.get(name="tone")


def names(project):
    return [label.name for label in tone(project).question.labels]


def answer(project, value):
    join(project, "coder1").label({"tone": value}, limit=1)


def rename(project, old, new):
    scheme = tone(project)
    scheme.labels = [
        each | {"name": new, "aliases": [old]} if each["name"] == old else each for each in scheme.labels
    ]
    scheme.save()


def test_a_file_becomes_a_project_that_people_can_label(folder):
    project = folder.load(annotation_instructions="Read.", user_config={"users": ["coder1"]})
    assert (project.slug, project.instructions, project.item_count) == ("notes", "Read.", 3)
    assert Enrolment.of(project) == Enrolment(open=False, names=("coder1",))
    assert len(join(project, "coder1").label({"tone": "pos"})) == 3
    assert resolve("notes") == resolve(str(folder.path)) == project
    with pytest.raises(Invalid, match="The projects: notes"):
        resolve("other")


def test_loading_an_unchanged_file_only_looks(folder, django_assert_num_queries):
    folder.load()
    with django_assert_num_queries(2):
        folder.load("# a new comment\n")


def test_a_data_file_is_imported_again_only_when_it_has_changed(folder):
    folder.load()
    assert (
        folder.load(annotation_instructions="Read it twice.").jobs.filter(kind="import_project_files").count()
        == 1
    )
    folder.rows("items.jsonl", [{"id": "new", "text": "a new note"}])
    assert folder.load().jobs.filter(kind="import_project_files").count() == 2


def test_what_a_manager_changed_stays_until_the_file_says_otherwise(folder):
    project = folder.load(max_annotations_per_user=5, num_annotators_per_item=2)
    answer(project, "neg")
    rename(project, "neg", "negative")
    project.schemes.update(description="Edited", options={"horizontal": True})
    project.schemes.create(name="added", type="text", position=1)
    Project.objects.update(instructions="Edited")
    Assignment(labels_per_item=3, items_per_person=7, order="random").save(project)

    labels = ["pos", {"name": "neg", "tooltip": "Unkind"}, "mixed"]
    project = folder.load(num_annotators_per_item=2, **folder.tone(labels=labels, required=True))
    scheme = tone(project)
    assert names(project) == ["pos", "negative", "mixed"] and scheme.question.labels[1].tooltip == "Unkind"
    assert (scheme.description, scheme.options) == ("Edited", {"horizontal": True, "required": True})
    assert scheme.answers.get().value == "negative"
    assert project.instructions == "Edited" and project.schemes.count() == 2
    assert Assignment.of(project) == Assignment(labels_per_item=3, order="random")


def test_the_file_can_catch_up_with_a_rename_or_make_one(folder):
    project = folder.load()
    answer(project, "neg")
    rename(project, "neg", "negative")
    folder.load(**folder.tone(labels=["negative", "pos"]))
    assert names(project) == ["negative", "pos"]
    folder.load(**folder.tone(labels=[{"name": "bad", "aliases": ["negative"]}, "pos"]))
    assert names(project) == ["bad", "pos"] and tone(project).answers.get().value == "bad"


def test_a_label_without_answers_can_go_and_come_back(folder):
    project = folder.load(**folder.tone(labels=["pos", "ngt"]))
    folder.load()
    assert tone(project).question.categories == ["pos", "neg"]
    answer(project, "pos")
    folder.load(**folder.tone(labels=["pos"]))
    assert names(project) == ["pos"]
    folder.load()
    assert names(project) == ["pos", "neg"]


def test_a_scheme_without_answers_can_change_in_any_way(folder):
    project = folder.load()
    folder.load(**folder.tone(annotation_type="likert", labels=None, size=3))
    assert names(project) == ["1", "2", "3"]
    folder.load(**folder.tone(annotation_type="number", labels=None))
    assert tone(project).question.shape == "number"
    folder.load(**folder.tone(annotation_type="multiselect"))
    assert names(project) == ["pos", "neg"]
    folder.load(**folder.tone(name="mood"))
    assert [scheme.name for scheme in project.schemes.all()] == ["mood"]


LIKERT = {"annotation_type": "likert", "labels": None, "size": 5}
SPANS = {"annotation_type": "span"}
ONE_SPAN = [{"start": 0, "end": 4, "label": "neg"}]


@pytest.mark.parametrize(
    ("first", "value", "scheme", "more", "cause"),
    [
        ({}, "neg", {"labels": ["pos", "negative"]}, {}, "'neg' of tone has answers"),
        ({}, "neg", {"name": "mood"}, {}, "tone has 1 answer"),
        ({}, "neg", {"annotation_type": "multiselect"}, {}, "in use as a radio"),
        ({}, "pos", LIKERT, {}, "'pos' of tone has answers"),
        (LIKERT, "5", LIKERT | {"size": 4}, {}, "'5' of tone has answers"),
        (LIKERT, "1", {}, {}, "'1' of tone has answers"),
        (SPANS, ONE_SPAN, SPANS | {"labels": ["pos"]}, {}, "'neg' of tone has answers"),
        (
            SPANS,
            ONE_SPAN,
            SPANS,
            {"item_properties": {"id_key": "id", "text_key": "title"}},
            "lie in the field",
        ),
        ({}, "neg", {}, {"item_properties": {"id_key": "title", "text_key": "text"}}, "items never change"),
    ],
)
def test_a_change_that_would_orphan_answers_changes_nothing(folder, first, value, scheme, more, cause):
    project = folder.load(**folder.tone(**first))
    answer(project, value)
    before = as_yaml(Project.objects.get())
    folder.rows("more.jsonl", [{"id": "new", "text": "x", "title": "U"}])
    with pytest.raises(Conflict, match=cause):
        folder.load(data_files=["more.jsonl"], annotation_instructions="New", **folder.tone(**scheme), **more)
    project.refresh_from_db()
    assert (as_yaml(project), project.item_count) == (before, 3)


def test_harmless_changes_to_an_answered_scheme(folder):
    project = folder.load()
    answer(project, "neg")
    folder.load(**folder.tone(annotation_type="select", labels=[{"name": "neg", "retired": True}, "pos"]))
    assert names(project) == ["pos"] and tone(project).answers.get().value == "neg"


def test_a_bad_row_leaves_no_project_and_no_change(folder):
    folder.rows("bad.jsonl", [{"id": "new", "text": "x"}, {"text": "no id"}])
    broken = {"data_files": ["items.jsonl", "bad.jsonl"], "annotation_instructions": "New"}
    with pytest.raises(Invalid, match="Line 2 has no id"):
        folder.load(**broken)
    assert not Project.objects.exists()
    project = folder.load()
    with pytest.raises(Invalid, match="Line 2 has no id"):
        folder.load(**broken)
    project.refresh_from_db()
    assert (project.instructions, project.item_count) == ("", 3)


def test_rows_added_to_a_data_file_become_a_batch(folder):
    folder.load()
    folder.rows("items.jsonl", [{"id": "n0", "text": "changed"}, {"id": "new", "text": "x"}])
    project = folder.load()
    assert (project.item_count, project.batches.count()) == (4, 2)
    assert "'n0' is already in the project" in folder.told[-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("automatic_assignment: {on: yes, instance_per_annotator: 9, labels_per_instance: 2}", (2, 1, 9)),
        ("automatic_assignment: {true: true, labels_per_instance: 2}", (2, 1, None)),
        ("automatic_assignment: {on: off, labels_per_instance: 2}", (None, 1, None)),
        ("num_annotators_per_item: {default: 1, overlap_sample: {fraction: 0.1, count: 3}}", (3, 0.1, None)),
        ("max_annotations_per_item: -1\nper_annotator_quota: {default: 4}", (None, 1, 4)),
    ],
)
def test_assignment(folder, text, expected):
    found = Assignment.of(folder.load(text))
    assert (found.labels_per_item, found.overlap_share, found.items_per_person) == expected


def test_the_admin_key_follows_the_file(folder, monkeypatch):
    folder.load(admin_api_key="first")
    project = folder.load(admin_api_key="second")
    assert not keys.find("first") and keys.find("second")[0].project == project
    assert "second" not in json.dumps([*Project.objects.values("settings", "loadedfile__memory")])
    folder.load()
    assert not keys.find("second")
    monkeypatch.setenv("POTATO_ADMIN_API_KEY", "third")
    folder.load()
    monkeypatch.delenv("POTATO_ADMIN_API_KEY")
    folder.load()
    assert keys.find("third")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("by-id.json", '{"n0": {"tone": "neg"}, "gone": {"tone": "pos"}}'),
        ("list.json", '[{"id": "n0", "predictions": {"tone": "neg"}}]'),
        ("lines.jsonl", '{"predictions": {"tone": "neg"}, "instance_id": "n0"}'),
        ("table.csv", 'id,predictions\nn0,"{""tone"": ""neg""}"\n'),
    ],
)
def test_pre_annotations_from_a_file(folder, name, content):
    (folder.root / name).write_text(content, encoding="utf-8-sig")
    shown = {"suggestions": {"display": "before_label"}}
    project = folder.load(pre_annotation={"enabled": True, "predictions_file": name}, **shown)
    coder1 = join(project, "coder1")
    assert coder1.next()["suggestions"]["tone"]["label"] == "neg"
    folder.load(pre_annotation={"enabled": True}, **shown)
    assert coder1.next()["suggestions"] == {}


def test_a_broken_predictions_file_loads_nothing(folder):
    (folder.root / "p.json").write_text('{"n0": {"tone": "neg"}, "n1": ')
    with pytest.raises(Invalid, match=r"predictions_file.*not valid JSON"):
        folder.load(pre_annotation={"enabled": True, "predictions_file": "p.json"})
    assert not Project.objects.exists()


def state(project):
    sections = [section.of(project) for section in (Layout, Assignment, Enrolment)]
    schemes = list(project.schemes.values("name", "type", "description", "options", "labels"))
    return project.slug, project.name, project.instructions, sections, schemes, as_yaml(project)


def test_the_download_loads_to_the_same_project(folder):
    project = folder.load(
        annotation_instructions="  Two\nlines: ${NOT_A_VARIABLE}\r\n",
        admin_api_key="s3cret",
        instance_display={
            "layout": {"direction": "horizontal"},
            "fields": [{"key": "title"}, {"key": "text"}],
        },
        num_annotators_per_item={"overlap_sample": {"fraction": 0.5, "count": 2}},
        suggestions={"display": "after_label"},
        **folder.tone(annotation_type="span", labels=["no", "1.0", {"name": "neg", "key_value": 1}]),
    )
    rename(project, "neg", "negative")
    Project.objects.update(name="Renamed")
    before = state(Project.objects.get())
    reply = with_key("s3cret").get(
        "/api/v1/projects/notes/config.yaml", headers={"Accept": "application/yaml"}
    )
    assert (
        reply.content == join(project, "organiser", "manager").browser().get("/p/notes/config.yaml").content
    )
    assert b"s3cret" not in reply.content
    assert join(project, "coder1").browser().get("/p/notes/config.yaml").status_code == 403

    folder.path.write_bytes(reply.content)
    assert state(load(folder.path)) == before
    Project.objects.update(slug="moved")
    fresh = load(folder.path)
    assert state(fresh) == before and Suggestions.of(fresh).display == "after_label"


@pytest.mark.parametrize("name", ["spans", "judge-solo", "engine-static"])
def test_potatos_samples_load_and_download(tmp_path, name):
    project = load(shared(f"potato-projects/{name}/config.yaml"))
    assert project.item_count == 30
    shutil.copytree(shared(f"potato-projects/{name}/data"), tmp_path / "data")  # a source names its file
    (tmp_path / "config.yaml").write_text(before := as_yaml(project), encoding="utf-8")
    assert as_yaml(load(tmp_path / "config.yaml")) == before


MISSPELT = [
    ("instance_display.fields[1].key", {"instance_display": {"fields": [{"key": "text"}, {"key": "titel"}]}}),
    ("pre_annotation.field", {"pre_annotation": {"enabled": True, "field": "titel"}}),
]


@pytest.mark.parametrize(("key", "keys"), MISSPELT)
def test_a_column_that_no_item_has_is_refused_by_name(folder, key, keys):
    assert [error.key for error in folder.check(**keys).errors] == [key]
    with pytest.raises(Invalid, match=r"No row has the column 'titel'.*title"):
        folder.load(**keys)
    assert not Project.objects.exists()

    folder.load()
    with pytest.raises(Invalid, match="'titel'"):
        folder.load(**keys)
    folder.rows("more.jsonl", [{"id": "new", "text": "New", "titel": "pos"}])
    assert folder.load(data_files=["items.jsonl", "more.jsonl"], **keys).item_count == 4


@pytest.mark.parametrize("keys", [keys for _, keys in MISSPELT])
def test_a_project_that_was_loaded_with_such_a_column_still_starts(folder, keys, monkeypatch):
    with monkeypatch.context() as as_in_0_1_0:
        as_in_0_1_0.setattr(DataFiles, "check_columns", lambda *_: None)
        as_in_0_1_0.setattr(DataFiles, "apply", lambda *_: None)
        folder.load(**keys)
    for words in ("One", "Two"):
        folder.told.clear()
        assert folder.load(annotation_instructions=words, **keys).item_count == 3
        assert any("no column 'titel'" in line for line in folder.told)
