"""The rows of an export: nested for JSONL, and flat, with typed columns, for CSV and Parquet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
from django.db.models import F

from annotation.export.walk import Labelled, label_reader, stretches
from annotation.export.writers import Columns, ColumnType
from annotation.models import CodebookVersion
from projects.errors import Invalid
from projects.models import Project, Scheme
from projects.options import Layout
from projects.tables.limits import COLUMNS

Row = dict[str, Any]

ANSWER_COLUMNS: Columns = {
    "id": "text",
    "schema": "text",
    "annotator": "text",
    "value": "text",
    "purpose": "text",
    "visibility": "text",
    "inclusion_probability": "number",
    "evidence": "flag",
    "current": "flag",
    "note": "text",
    "seconds": "number",
    "created_at": "text",
    "text": "text",
    "codebook_version": "integer",
    "earlier_meaning": "flag",
    "shown_order": "text",
}
ORDERS = {None: None, False: "AB", True: "BA"}  # in which a pair's sides were shown, by `Answer.swapped`
VERDICT_COLUMNS: Columns = {"confidence": "number", "reasoning": "text", "error": "text", "version": "text"}
KINDS: dict[frozenset[type], ColumnType] = {
    frozenset({int}): "integer",
    frozenset({float}): "number",
    frozenset({bool}): "flag",
}


def answer_rows(project: Project, items: Iterable[Labelled]) -> Iterator[Row]:
    """One row an answer, with `ANSWER_COLUMNS`. `text` is the text that span offsets count into."""
    layout = Layout.of(project)
    questions = {each.name: each.question for each in project.schemes.all()}
    for item in items:
        shown = layout.visible(item.fields)
        for answer in item.answers:
            question = questions[answer.scheme]
            yield {
                "id": item.id,
                "schema": answer.scheme,
                "annotator": answer.annotator,
                "value": question.export(answer.value, shown),
                "purpose": answer.purpose,
                "visibility": answer.visibility,
                "inclusion_probability": answer.inclusion_probability,
                "evidence": bool(answer.evidence),
                "current": answer.current,
                "note": answer.note,
                "seconds": answer.seconds,
                "created_at": answer.created_at,
                "text": question.text_of(shown),
                "codebook_version": answer.codebook_version,
                "earlier_meaning": not answer.present,
                "shown_order": ORDERS[answer.swapped],
            }


def changed_meanings(project: Project) -> list[str]:
    """The names of the schemes that have had another meaning, whose labels therefore need a mark."""
    earlier = CodebookVersion.objects.filter(scheme__project=project).exclude(meaning=F("scheme__meaning"))
    names = set(earlier.values_list("scheme__name", flat=True))
    return [
        each.name
        for each in project.schemes.all()
        if each.name in names
        or each.answers.filter(codebook_version=0).exclude(meaning=each.meaning).exists()
    ]


def item_rows(project: Project, items: Iterable[Labelled]) -> Iterator[Row]:
    """One row an item: its fields, and for each scheme its label, the label's origin and each answer."""
    keys = Layout.of(project).displayed_keys
    questions = [scheme.question for scheme in project.schemes.all()]
    labels_of, changed = label_reader(project), changed_meanings(project)
    for item in items:
        found = labels_of(item)
        shown = {key: item.fields.get(key, "") for key in keys}
        labels, origins, answers = {}, {}, {}
        for question in questions:
            name = question.name
            value, origins[name], _ = found[name]
            labels[name] = None if value is None else question.export(value, shown)
            answers[name] = [
                {
                    "annotator": vote.annotator,
                    "value": question.export(vote.value, shown),
                    "visibility": vote.visibility,
                    "codebook_version": vote.codebook_version,
                    **({} if vote.present else {"earlier_meaning": True}),
                    **({} if vote.swapped is None else {"shown_order": ORDERS[vote.swapped]}),
                    **({"note": vote.note} if vote.note else {}),
                }
                for vote in item.answers_to(name)
            ]
        row = {"id": item.id, "fields": item.fields, "labels": labels, "origin": origins, "answers": answers}
        if changed:
            row["earlier_meaning"] = {name: item.of_earlier_meaning(name, found[name]) for name in changed}
        yield row


def flat_items(
    project: Project, rows: Iterable[Row], judged: Iterable[Scheme] = ()
) -> tuple[Columns, Iterator[Row]]:
    """`item_rows` as a table: a column a field, then SCHEME, SCHEME.origin and SCHEME.answers.

    A scheme whose meaning has changed also has SCHEME.earlier_meaning.
    The verdicts on the `judged` schemes follow, as SCHEME.judge, SCHEME.judge_confidence and so on.
    """
    labels: Columns = {}
    schemes, marks, changed = [], {}, changed_meanings(project)
    for scheme in project.schemes.all():
        names = [_unique_name(scheme.name + part, {"id", *labels}) for part in ("", ".origin", ".answers")]
        labels |= dict(zip(names, (scheme.question.column, "text", "text"), strict=True))
        schemes.append((scheme.name, *names))
        if scheme.name in changed:
            marks[scheme.name] = _unique_name(f"{scheme.name}.earlier_meaning", {"id", *labels})
            labels[marks[scheme.name]] = "flag"
    verdicts = {}
    for scheme in judged:
        for key, kind in ({"label": scheme.question.column} | VERDICT_COLUMNS).items():
            column = _unique_name(f"{scheme.name}.judge" + f"_{key}" * (key != "label"), {"id", *labels})
            labels[column], verdicts[column] = kind, (scheme.name, key)
    fields = field_columns(project, {"id", *labels})
    columns: Columns = {"id": "text", **dict(fields.values())}

    def flatten(row: Row) -> Row:
        flat = {column: row["fields"].get(key) for key, (column, _) in fields.items()}
        flat["id"] = row["id"]
        for name, label, origin, answers in schemes:
            flat[label], flat[origin] = row["labels"][name], row["origin"][name]
            flat[answers] = row["answers"][name]
        for name, column in marks.items():
            flat[column] = row["earlier_meaning"][name]
        for column, (name, key) in verdicts.items():
            flat[column] = (row["verdicts"][name] or {}).get(key)
        return flat

    return columns | labels, map(flatten, rows)


def field_columns(project: Project, taken: set[str]) -> dict[str, tuple[str, ColumnType]]:
    """The name and type of each item field's column. A field whose name is `taken` becomes item.NAME."""
    found, taken = {}, set(taken)
    for key, kind in _field_kinds(project).items():
        found[key] = _unique_name(key, taken), kind
        taken.add(found[key][0])
    return found


def _unique_name(name: str, taken: set[str]) -> str:
    return _unique_name(f"item.{name}", taken) if name in taken else name


def _field_kinds(project: Project) -> Columns:
    """The type of each item field. It reads every item, since their fields may differ and a header comes first."""
    layout = Layout.of(project)
    types: dict[str, set[type]] = defaultdict(set, {field.key: set() for field in layout.displayed})
    for _, _, items in stretches(project):
        for _, _, item_id, fields in items:
            for key, value in orjson.loads(fields).items():
                if value is not None and (key != "id" or value != item_id):
                    types[key].add(type(value))
        if len(types) > COLUMNS:
            raise Invalid(f"The items have over {COLUMNS:,} different fields. Export them as JSONL.")
    return {key: KINDS.get(frozenset(seen), "text") for key, seen in types.items()}
