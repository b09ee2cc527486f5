"""Pairs as people see them: the random order of their sides, and the sides without the names of their systems."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

from annotation import display
from projects.access import Actor
from projects.errors import Invalid
from projects.models import Item, Project, Scheme
from projects.options import Layout
from projects.schemes import Fields, Question
from projects.schemes.pairwise import Pairwise, pairs_among
from projects.schemes.per_step import PerStep
from projects.traces import steps_text

ITEMS_TRIED = 20


def is_swapped(actor: Actor, item: Item) -> bool | None:
    """Whether this person gets the item's second side first, or None where the project has no pairs.

    It follows from the project's secret seed, so it is the same at every visit. A page has one order.
    """
    questions = [scheme.question for scheme in actor.schemes]
    if not (pairs := [each for each in questions if each.pair or each.step_pair]):
        return None
    lot = blake2b(f"sides:{actor.project.seed}:{actor.person.pk}:{item.position}".encode(), digest_size=1)
    return (
        all(each.options.shuffle_sides and (each.step_pair or each.pair.sides(item.fields)) for each in pairs)
        and lot.digest()[0] < 128
    )


def shown_item(layout: Layout, item: Item, schemes: Iterable[Scheme]) -> dict[str, Any]:
    """The item as the browser gets it, with its `pairs`. Spans count into the fields as they were imported."""
    questions = [scheme.question for scheme in schemes]
    about = {"about": display.about_item(layout, item, questions)}
    pairs, fields = pairs_among(questions), dict(item.fields)
    marked = {each.text_key(layout.displayed_keys) for each in questions if each.marks_text}
    for question in () if marked else pairs:
        if sides := question.sides(item.fields):
            values = sides if question.options.second_key else [list(sides)]
            fields |= dict(zip(question.side_keys, values, strict=True))
    shown = display.shown_item(layout, Item(external_id=item.external_id, fields=fields))
    if by_step := [each for each in questions if isinstance(each, PerStep) and each.further_keys]:
        _keep_to_steps(layout, shown, by_step, marked)
    return shown | about | ({"pairs": shown_pairs(layout, item.fields, pairs)} if pairs else {})


def _keep_to_steps(layout: Layout, shown: dict[str, Any], questions: list[PerStep], marked: set[str]) -> None:
    """Take what is shown under each step out of the fields, where it would give away its order and its systems."""
    before = left = shown["fields"].copy()
    for question in questions:
        left = question.apart(left)
    for field in layout.displayed:
        if (key := field.key) in marked:
            continue
        if key not in left:
            for part in ("fields", "html", "texts"):
                shown[part].pop(key, None)
        elif left[key] is not before[key]:
            shown["html"][key] = display.render_steps(field, left[key])
            shown["fields"][key] = shown["texts"][key] = steps_text(left[key])


def shown_pairs(layout: Layout, fields: Fields, questions: Sequence[Pairwise]) -> list[dict[str, Any]]:
    """Each pair once: the `keys` of its fields, its `captions`, and its `sides` as HTML in the item's own order."""
    displayed, found = {field.key: field for field in layout.displayed}, {}
    for question in questions:
        keys, sides = question.side_keys, question.sides(fields)
        if sides and keys[0] not in found and question.text_key(displayed):
            own = zip((keys[0], keys[-1]), sides, strict=True)
            found[keys[0]] = {
                "keys": keys,
                "captions": question.options.captions if question.options.show_labels else ("", ""),
                "sides": [display.render_field(layout, displayed[key], side) for key, side in own],
            }
    return list(found.values())


def pairwise_questions(project: Project) -> list[Pairwise]:
    """The project's pairwise questions. They are kept on the instance, since a page asks for each of its items."""
    if "pairwise_questions" not in vars(project):
        schemes = project.schemes.filter(type=Pairwise.type)
        vars(project)["pairwise_questions"] = pairs_among(scheme.question for scheme in schemes)
    return list(vars(project)["pairwise_questions"])


def require_sides(project: Project, question: Question) -> None:
    """Refuse a pairwise question whose sides people would not see, or that the first item does not have."""
    if isinstance(question, PerStep) and question.further_keys:
        _require_supplied(project, question)
    if not (pair := question.pair):
        return
    displayed = Layout.of(project).displayed_keys
    if not question.text_key(displayed):
        raise Invalid(
            f"{question.name}: the sides must be in displayed fields, which are {', '.join(displayed)}. Name the "
            "sides’ columns here, and list them under Settings, Display."
        )
    first = project.corpus().order_by("position").values_list("fields", flat=True).first()
    if first is not None and not pair.sides(first):
        raise Invalid(f"{question.name} does not fit the project’s first item. {pair.not_a_pair()}")


def _require_supplied(project: Project, question: Question) -> None:
    """Refuse a question about each step if no step of the first items has what it needs."""
    layout = Layout.of(project)
    first = list(project.corpus().order_by("position").values_list("fields", flat=True)[:ITEMS_TRIED])
    shown = [layout.visible(fields) for fields in first]
    wanted = next(filter(None, map(question.lacks, shown)), "")
    if not wanted or any(map(question.on_item, shown)):
        return
    unshown = [key for key in question.further_keys if key in first[0] and key not in shown[0]]
    raise Invalid(
        f"{question.name} needs {wanted}, and the project’s first items have none. "
        + (
            f"The column {unshown[0]!r} must be a displayed field: list it under Settings, Display."
            if unshown
            else "Give it as a key of each step, or as a displayed column that lists a value for every step."
        )
    )
