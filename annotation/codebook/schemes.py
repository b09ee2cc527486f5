"""Adding, changing and removing schemes, and refusing changes that would make stored answers unreadable."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone
from pydantic import ValidationError

from annotation import assignment, pairs, suggestions
from annotation.codebook import versions
from annotation.models import CodebookVersion, NonAnswer, Request
from projects import signals
from projects.access import Actor, links_to
from projects.edits import Declared
from projects.errors import Conflict, Invalid
from projects.models import Project, Scheme
from projects.option_fields import refusal_of
from projects.options import Layout
from projects.schemes import Question, build, page_problems
from projects.schemes.grids import GRIDS, Criterion
from projects.schemes.registry import question_type

MAX_SCHEMES = 100
NEW_NAME = "Keep it as it is, and add a scheme under a new name."

# Hooks that give a scheme's distinct stored values in a higher app. The key names their holder in a refusal.
HOLDERS: dict[str, Callable[[Scheme], Iterable[Any]]] = {}


def uses_of(scheme: Scheme) -> list[str]:
    """The names of the things that depend on the scheme, in any app: answers, labellers' versions, contracts."""
    found = [
        str(link.model._meta.verbose_name_plural)
        for link in links_to(Scheme)
        if link.model not in (CodebookVersion, NonAnswer)
        and link.model._base_manager.filter(**{link.name: scheme}).exists()
    ]
    offered = scheme.project.requests.filter(status=Request.Status.OPEN).exclude(machine=None)
    return found or ["suggestions on somebody’s screen"] * offered.exists()


def require_unused(scheme: Scheme, consequence: str) -> None:
    if found := uses_of(scheme):
        raise Conflict(f"The scheme {scheme.name} has {', '.join(found)}, so {consequence}")


def require_labels_unused(scheme: Scheme, label_ids: set[int]) -> None:
    """Refuse to delete labels that a stored value has. A merged label counts under its own id."""
    if not label_ids:
        return
    unmerged = [{**label, "merged_into": None, "key": ""} for label in scheme.labels]
    question = build(scheme.type, scheme.name, scheme.description, scheme.options, unmerged)
    going = {label.name for label in question.label_set.kept if label.id in label_ids}
    for holder, values in {"people’s answers": _answered, "suggestions": _suggested, **HOLDERS}.items():
        for stored in values(scheme):
            for name in going.intersection(question.labels_in(question.read(stored))):
                raise Conflict(
                    f"The label {name!r} is in {holder}, so it cannot be deleted. Retire or merge it."
                )


def _answered(scheme: Scheme) -> Iterator[Any]:
    return scheme.answers.values_list("stored", flat=True).distinct().iterator()


def _suggested(scheme: Scheme) -> Iterator[Any]:
    yield from scheme.answers.exclude(machine=None).values_list("machine", flat=True).distinct().iterator()
    for offer in scheme.project.requests.exclude(machine=None).values_list("machine", flat=True).distinct():
        if offer and str(scheme.pk) in offer:
            yield offer[str(scheme.pk)]


def require_answers_kept(scheme: Scheme, new: Question, dropped: set[int]) -> None:
    """Refuse a change that makes answers unreadable. `dropped` has the ids of labels that a project file omits."""
    old = scheme.question
    if old.shape != new.shape and uses_of(scheme):
        if old.type == new.type:
            asked = "each step" if old.about_steps else "the whole item"
            raise Conflict(f"The scheme {scheme.name} is in use as a question about {asked}. {NEW_NAME}")
        raise Conflict(f"The scheme {scheme.name} is in use as a {old.type}, not a {new.type}. {NEW_NAME}")
    if len({getattr(each.options, "marks_json", False) for each in (old, new)}) > 1 and uses_of(scheme):
        raise Conflict(
            f"The scheme {scheme.name} is in use, and changing marks_json would move its spans. {NEW_NAME}"
        )
    unreadable = {
        id_
        for id_, label in old.label_set.by_id.items()
        if (same := new.label_set.by_name.get(label.name)) is None or same != new.label_set.by_id.get(id_)
    }
    if lost := {old.label_set.by_id[id_].name for id_ in dropped | unreadable}:
        for stored in _answered(scheme):
            for name in lost.intersection(old.labels_in(old.read(stored))):
                raise Conflict(
                    f"The label {name!r} of {scheme.name} has answers, so it cannot be dropped. In a project file, "
                    f"keep it with `retired: true`, or rename it by giving the new label `aliases: [{name}]`."
                )
    if unreadable and uses_of(scheme):
        raise Conflict(f"The scheme {scheme.name} is in use, so its scale cannot lose points. {NEW_NAME}")


def require_span_texts_kept(scheme: Scheme, new: Question, before: Layout, after: Layout) -> None:
    """Refuse to move a scheme with answers to another field, where its offsets or step numbers would not hold."""
    marked, to_mark = scheme.question.text_key(before.displayed_keys), new.text_key(after.displayed_keys)
    if new.reads_item and marked != to_mark and scheme.answers.exists():
        if not new.marks_text:
            raise Conflict(
                f"The answers to {scheme.name} point into the field {marked!r}, so it must keep to that."
            )
        raise Conflict(
            f"The spans of {scheme.name} lie in the field {marked!r}, so it must go on marking that."
        )


def require_items_kept(project: Project, before: Layout, after: Layout) -> None:
    """Refuse a layout that displays a model's answers, or that does not fit the items and their spans."""
    for columns in suggestions.ANSWER_COLUMNS:
        suggestions.require_undisplayed(after, columns(project))
    if not project.size:
        return
    if after.id_key != before.id_key:
        raise Conflict(
            f"The project's items take their ids from {before.id_key!r}, and items never change. "
            "Put id_key back, or start a new project under another name."
        )
    if after.displayed[0].key not in {*project.corpus().earliest("position").fields, before.displayed[0].key}:
        raise Conflict(f"The project's items have no column {after.displayed[0].key!r} to show.")
    for scheme in project.schemes.all():
        require_span_texts_kept(scheme, scheme.question, before, after)


@transaction.atomic
def add(
    actor: Actor,
    *,
    name: str,
    type: str,
    description: str = "",
    options: Mapping[str, Any] | None = None,
    labels: Sequence[Mapping[str, Any]] = (),
) -> Scheme:
    project = actor.project
    project.lock()
    places = list(project.schemes.values_list("position", flat=True))
    if len(places) >= MAX_SCHEMES:
        raise Conflict(f"A project can have at most {MAX_SCHEMES} schemes.")
    scheme = Scheme(project=project, name=name, type=type, description=description, options=options or {})
    scheme.labels = [{"id": number, **label} for number, label in enumerate(labels, 1)]
    scheme.position = max(places, default=-1) + 1
    _check(scheme)
    _save(actor, scheme)
    actor.log("scheme.added", f'Added the scheme "{name}".')
    signals.scheme_added.send(Scheme, actor=actor, scheme=scheme)
    return scheme


@transaction.atomic
def add_grid(
    actor: Actor,
    *,
    name: str,
    type: str,
    description: str = "",
    options: Mapping[str, Any] | None = None,
    labels: Sequence[Mapping[str, Any]] = (),
) -> list[Scheme]:
    """Add a scheme for each criterion of a grid: all of them, or none."""
    try:
        grid = GRIDS[type].model_validate(options or {})
    except ValidationError as error:
        raise refusal_of(error, "options") from error
    actor.project.lock()
    if any(name in (each.name, each.question.grid) for each in actor.project.schemes.all()):
        raise Invalid(f"Another scheme is named {name!r}.")
    return [add(actor, type=Criterion.type, **row._asdict()) for row in grid.rows(name, description, labels)]


@transaction.atomic
def change(
    actor: Actor, scheme: Scheme, *, place: int | None = None, meaning_changed: Declared = None, **values: Any
) -> Scheme:
    """Set its `name`, `type`, `description` or `options`, or move it to a `place` on the page, from 1."""
    with editing(actor, scheme, meaning_changed) as edit:
        draft = edit.draft
        before = actor.project.schemes.get(pk=scheme.pk)
        for name, value in values.items():
            setattr(draft, name, value)
        if draft.name != before.name:
            require_unused(before, "it keeps its name, by which files and models know it.")
        if draft.type != before.type:
            draft.labels = _labels_for(draft, before)
        new, layout = _check(draft), Layout.of(actor.project)
        require_answers_kept(before, new, set())
        require_span_texts_kept(before, new, layout, layout)
        if _parts(draft) != _parts(before):
            actor.log("scheme.changed", f'Changed the scheme "{scheme.name}".')
    if place is not None:
        _move(actor, draft, place)
    return actor.project.schemes.get(pk=scheme.pk)


def _labels_for(draft: Scheme, before: Scheme) -> list[dict[str, Any]]:
    if not question_type(draft.type).takes_labels:
        return []
    return draft.labels or stored_labels(before)


def stored_labels(scheme: Scheme) -> list[dict[str, Any]]:
    """The scheme's labels as stored. A scale's points are not stored, so they are built with the ids in answers."""
    return scheme.labels or [{"id": point.id, "name": point.name} for point in scheme.question.labels]


def _move(actor: Actor, scheme: Scheme, place: int) -> None:
    before = list(actor.project.schemes.values_list("pk", flat=True))
    order = [pk for pk in before if pk != scheme.pk]
    order.insert(place - 1, scheme.pk)
    if order != before:
        Scheme.objects.bulk_update([Scheme(pk=pk, position=n) for n, pk in enumerate(order)], ["position"])
        actor.log("scheme.moved", f'Moved the scheme "{scheme.name}" to place {order.index(scheme.pk) + 1}.')


@transaction.atomic
def remove(actor: Actor, scheme: Scheme) -> None:
    actor.project.lock()
    require_unused(scheme, "it cannot be deleted.")
    _require_sound_page([each.question for each in actor.project.schemes.exclude(pk=scheme.pk)])
    delete(scheme)
    actor.log("scheme.removed", f'Removed the scheme "{scheme.name}".')


def delete(scheme: Scheme) -> None:
    """Delete the scheme, and cancel the open requests that ask nothing else."""
    only_this = scheme.project.requests.filter(status=Request.Status.OPEN, schemes=[scheme.pk])
    only_this.update(
        status=Request.Status.CANCELLED,
        member=None,
        reason="Its scheme was removed.",
        closed_at=timezone.now(),
    )
    Scheme.objects.filter(pk=scheme.pk).delete()
    assignment.reset(scheme.project)


@dataclass
class Edit:
    draft: Scheme
    meaning_changed: Declared


@contextmanager
def editing(actor: Actor, scheme: Scheme, meaning_changed: Declared) -> Iterator[Edit]:
    """Yield a fresh draft of the scheme under the project's lock, then check it and save it if it changed."""
    with transaction.atomic():
        actor.project.lock()
        before, draft = (get_object_or_404(actor.project.schemes, pk=scheme.pk) for _ in range(2))
        edit = Edit(draft, meaning_changed)
        yield edit
        _check(draft)
        if _parts(draft) != _parts(before):
            _save(actor, draft, edit.meaning_changed)


def _parts(scheme: Scheme) -> tuple[str, str, str, Any, Any]:
    return scheme.type, scheme.name, scheme.description, scheme.options, scheme.labels


def _check(scheme: Scheme) -> Question:
    """Build the scheme's question and check that it fits the page. Also drops options that are at their default."""
    question = scheme.__dict__["question"] = build(*_parts(scheme))
    scheme.options = question.options.model_dump(mode="json", exclude_defaults=True)
    others = [each.question for each in scheme.project.schemes.exclude(pk=scheme.pk)]
    if any(other.name == scheme.name for other in others):
        raise Invalid(f"Another scheme is named {scheme.name!r}.")
    _require_sound_page([*others, question])
    pairs.require_sides(scheme.project, question)
    layout = Layout.of(scheme.project)
    if not question.text_key(layout.displayed_keys):
        shown = ", ".join(layout.displayed_keys)
        raise Invalid(f"{scheme.name} must mark one of the displayed fields: {shown}.")
    return question


def _require_sound_page(questions: Sequence[Question]) -> None:
    for name, _, message in page_problems(questions):
        raise Invalid(f"That would break the scheme {name}. {message}")


def _save(actor: Actor, scheme: Scheme, meaning_changed: Declared = None) -> None:
    scheme.save()
    versions.record(actor, scheme, meaning_changed)
    actor.__dict__.pop("schemes", None)
    signals.scheme_changed.send(Scheme, scheme=scheme)
