"""Refuses the changes to a scheme that would leave stored answers without their meaning."""

from django.db.models import ForeignObjectRel, ProtectedError, RestrictedError

from projects.errors import Conflict
from projects.layout import Layout
from projects.models import Scheme
from projects.schemes import Question

NEW_NAME = "Put it back, and add a scheme under a new name."


def in_use(scheme: Scheme) -> bool:
    """Whether anything in any app belongs to the scheme: answers, labellers, contracts."""
    links = (
        link for link in Scheme._meta.get_fields(include_hidden=True) if isinstance(link, ForeignObjectRel)
    )
    return any(link.field.model._base_manager.filter(**{link.field.name: scheme}).exists() for link in links)


def delete_unanswered(scheme: Scheme) -> None:
    if count := scheme.answers.count():
        raise Conflict(
            f"The scheme {scheme.name} has {count:,} answer(s), so the file cannot drop or rename it."
        )
    try:
        Scheme.objects.filter(pk=scheme.pk).delete()
    except (ProtectedError, RestrictedError):
        raise Conflict(f"The scheme {scheme.name} is in use, so the file cannot drop or rename it.") from None


def keep_answers(scheme: Scheme, new: Question, dropped: set[int]) -> None:
    """`dropped` are the ids of the labels that the file no longer lists."""
    old = scheme.question
    if old.shape != new.shape and in_use(scheme):
        raise Conflict(f"The scheme {scheme.name} is in use as a {old.type}, not a {new.type}. {NEW_NAME}")
    unreadable = {
        id_
        for id_, label in old.label_set.by_id.items()
        if (same := new.label_set.by_name.get(label.name)) is None or same != new.label_set.by_id.get(id_)
    }
    if lost := {old.label_set.by_id[id_].name for id_ in dropped | unreadable}:
        for stored in scheme.answers.values_list("stored", flat=True).distinct().iterator():
            for name in lost.intersection(old.labels_in(old.read(stored))):
                raise Conflict(
                    f"The label {name!r} of {scheme.name} has answers, so the file cannot drop it. Keep it with "
                    f"`retired: true`, or rename it by giving the new label `aliases: [{name}]`."
                )
    if unreadable and in_use(scheme):
        raise Conflict(f"The scheme {scheme.name} is in use, so its scale cannot lose points. {NEW_NAME}")


def keep_span_texts(scheme: Scheme, new: Question, before: Layout, after: Layout) -> None:
    """Offsets hold only in the field that they were made in."""
    marked, to_mark = _field(scheme.question, before), _field(new, after)
    if new.shape == "spans" and marked != to_mark and scheme.answers.exists():
        raise Conflict(
            f"The spans of {scheme.name} lie in the field {marked!r}, so it must go on marking that."
        )


def _field(question: Question, layout: Layout) -> str:
    return question.text_of({field.key: field.key for field in layout.displayed})
