"""Changing a scheme's labels. Answers and verdicts hold a label's id, so none of this rewrites them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from annotation.codebook import orphans, schemes
from projects import words
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.models import Scheme
from projects.schemes.labels import MAX_LABELS, Label

Stored = dict[str, Any]


class Labels(list[Stored]):
    def named(self, name: str) -> Stored:
        for label in self:
            if label["name"] == name:
                return label
        raise Invalid(f"The scheme has no label {name!r}.")

    def require_free(self, name: str, own: Stored | None = None) -> None:
        """A former name stays taken, since files, prompts and conditions may still use it."""
        for label in self:
            if label is not own and name in (label["name"], *label.get("aliases", ())):
                taken = (
                    "is already a label"
                    if name == label["name"]
                    else f"is a former name of {label['name']!r}"
                )
                raise Conflict(f"{name!r} {taken}." + " To make the two one label, merge them." * bool(own))


@contextmanager
def _editing(actor: Actor, scheme: Scheme, action: str, summary: str) -> Iterator[Labels]:
    with schemes.editing(actor, scheme, f"label.{action}", f"{scheme.name}: {summary}.") as draft:
        labels = Labels(schemes.stored_labels(draft))
        before = _tidy(labels)
        yield labels
        if _tidy(labels) != before:
            draft.labels = _tidy(labels)


def _tidy(labels: Labels) -> list[Stored]:
    return [{key: value for key, value in label.items() if value or key == "name"} for label in labels]


def add(actor: Actor, scheme: Scheme, new: Sequence[Mapping[str, Any]]) -> None:
    names = words.listed((f'"{label["name"]}"' for label in new), 10)
    with _editing(actor, scheme, "added", f"added {names}") as labels:
        if len(labels) + len(new) > MAX_LABELS:
            raise Invalid(f"A scheme can have at most {MAX_LABELS:,} labels.")
        for label in new:
            labels.require_free(label["name"])
        first = max((label["id"] for label in labels), default=0) + 1
        labels += [{"id": number, **label} for number, label in enumerate(new, first)]


def rename(actor: Actor, scheme: Scheme, name: str, to: str) -> None:
    with _editing(actor, scheme, "renamed", f'renamed "{name}" to "{to}"') as labels:
        label = labels.named(name)
        labels.require_free(to, label)
        label["aliases"] = [former for former in (*label.get("aliases", ()), name) if former != to]
        label["name"] = to


def describe(actor: Actor, scheme: Scheme, name: str, *, place: int | None = None, **details: str) -> None:
    """Set its `display`, `tooltip`, `key` or `color`, or move it to a `place` in the list, from 1."""
    with _editing(actor, scheme, "changed", f'changed the label "{name}"') as labels:
        label = labels.named(name)
        label.update(details)
        if place is not None:
            labels.remove(label)
            labels.insert(place - 1, label)


def retire(actor: Actor, scheme: Scheme, name: str) -> None:
    """Stop offering the label. Answers that have it keep it."""
    with _editing(actor, scheme, "retired", f'retired "{name}"') as labels:
        labels.named(name)["retired"] = True


def merge(actor: Actor, scheme: Scheme, name: str, to: str) -> None:
    """From now on, every answer that has this label reads as `to`."""
    with _editing(actor, scheme, "merged", f'merged "{name}" into "{to}"') as labels:
        label, kept = labels.named(name), labels.named(to)
        if kept is label or kept.get("retired") or kept.get("merged_into"):
            raise Conflict(f"{name!r} can only be merged into another label that is still offered.")
        label.update(merged_into=kept["id"], key="")


def restore(actor: Actor, scheme: Scheme, name: str) -> None:
    """Undo a retirement or a merge. Answers given before the merge get their label back."""
    with _editing(actor, scheme, "restored", f'restored "{name}"') as labels:
        labels.named(name).update(retired=False, merged_into=None)


def remove(actor: Actor, scheme: Scheme, name: str) -> None:
    with _editing(actor, scheme, "removed", f'removed "{name}"') as labels:
        orphans.require_unused(scheme, "its labels cannot be deleted. Retire or merge this one.")
        labels.remove(labels.named(name))


ACTIONS: dict[str, Callable[..., None]] = {
    "add": lambda actor, scheme, name, **details: add(actor, scheme, [{"name": name, **details}]),
    **{action.__name__: action for action in (describe, rename, merge, retire, restore, remove)},
}


def listed(scheme: Scheme) -> list[tuple[Label, str | None]]:
    """Every label that the scheme has had, with the name that it reads as if it was merged."""
    found = [Label.of(stored, number) for number, stored in enumerate(schemes.stored_labels(scheme), 1)]
    reads_as = scheme.question.label_set.by_id
    return [(label, reads_as[label.id].name if label.merged_into else None) for label in found]
