"""A project's questions as one page: keyboard keys, display logic, and checking a page's answers."""

import reprlib
import string
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from django.utils.translation import gettext

from projects.errors import Invalid
from projects.schemes.display_logic import Condition
from projects.schemes.pairwise import overlapping_pairs
from projects.schemes.question import NAMING_LABELS, Fields, Question, Value

KEYBOARD_ROWS = ("1234567890", "qwertyuiop", "asdfghjkl")

Described = dict[str, Any]


def assign_keys(page: list[Described]) -> None:
    """Give keyboard keys to the labels of a page. A label's own key always wins. A grid's criteria share theirs."""
    taken = {label["key"] for question in page for label in question["labels"]}
    longest = {each.get("grid"): each for each in sorted(page, key=lambda each: len(each["labels"]))}
    following = [each for each in page if each.get("grid") and each is not longest[each["grid"]]]
    labelled = [
        each for each in page if each["labels"] and not each.get("own_keys") and each not in following
    ]
    rows = iter(KEYBOARD_ROWS)
    for question in labelled:
        strategy = _key_strategy(question, alone=len(labelled) == 1)
        # A long list runs on into the next row.
        row = "".join(_rows_for(len(question["labels"]), rows)) if strategy == "sequential" else ""
        for place, label in enumerate(question["labels"]):
            if label["key"] or strategy == "none":
                continue
            choices = row[place:] if strategy == "sequential" else _mnemonics(label["name"])
            label["key"] = next((key for key in choices if key not in taken), "")
            taken.add(label["key"])
    for question in following:
        own = {label["key"] for label in question["labels"]}
        for label, leading in zip(question["labels"], longest[question["grid"]]["labels"], strict=False):
            if not label["key"] and leading["key"] not in own:
                label["key"] = leading["key"]


def _key_strategy(question: Described, alone: bool) -> str:
    if question["keybinding_strategy"]:
        return str(question["keybinding_strategy"])
    by_default = (alone or question.get("grid")) and len(question["labels"]) <= len(KEYBOARD_ROWS[0])
    return "sequential" if question["sequential_key_binding"] or by_default else "none"


def _rows_for(count: int, rows: Iterable[str]) -> Iterable[str]:
    for row in rows:
        yield row
        if (count := count - len(row)) <= 0:
            return


def _mnemonics(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter.isalnum()) + string.ascii_lowercase


def clean_answers(questions: Sequence[Question], values: object, fields: Fields) -> dict[str, Value]:
    """Check one person's answers to a page, and give those that count, in the page's order.

    None or blank text is no answer. An empty list is one ("none here"), unless the question is `required`.
    Answers to questions that display logic hides are dropped.
    """
    by_name = {question.name: question for question in questions}
    if not isinstance(values, Mapping):
        raise Invalid("The answers must map each scheme's name to its value.")
    if unknown := [name for name in values if name not in by_name]:
        raise Invalid(
            f"There is no scheme {reprlib.repr(unknown[0])}. The schemes are: {', '.join(by_name)}."
        )
    answers: dict[str, Value] = {}
    faults = []
    for question in _dependencies_first(by_name):
        if not _shown(question, by_name, answers):
            continue
        value = values.get(question.name)
        blank = value is None or (isinstance(value, str) and not value.strip())
        needed = len(questions) == 1 or question.options.required
        if (blank and needed) or (value == [] and not question.allows_empty):
            faults.append(gettext("%(question)s: an answer is required.") % {"question": question.name})
        elif not blank:
            try:
                answers[question.name] = question.clean(value, fields)
                question.check_on_page(answers[question.name], answers, by_name)
            except Invalid as error:
                faults.append(str(error))
    if faults or not answers:
        raise Invalid(" ".join(faults) or gettext("Answer at least one question, or skip the item."))
    return {name: answers[name] for name in by_name if name in answers}


class Conditions:
    """A page's display logic, ready to be applied to the labels of many items. False if there is none."""

    def __init__(self, questions: Sequence[Question]) -> None:
        by_name = {question.name: question for question in questions}
        self._rules = [
            (question.name, logic.logic, [_with_current_names(each, by_name) for each in logic.show_when])
            for question in _dependencies_first(by_name)
            if (logic := question.options.display_logic)
        ]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def hidden(self, labels: Mapping[str, Value | None]) -> set[str]:
        """The questions that these labels hide, and which therefore have no label.

        None stands for a question that was left empty. One that `labels` does not name is unknown, and hides nothing.
        """
        known, hidden = dict(labels), set()
        for name, logic, conditions in self._rules:
            met = (each.scheme not in known or each.holds(known[each.scheme]) for each in conditions)
            if not (all(met) if logic == "all" else any(met)):
                hidden.add(name)
                known[name] = None
        return hidden


def describe_page(questions: Sequence[Question]) -> list[dict[str, Any]]:
    """Each question's description, with keys handed out and conditions in the labels' present names."""
    by_name = {question.name: question for question in questions}
    page = [question.describe_among(by_name) for question in questions]
    for question, described in zip(questions, page, strict=True):
        described["required"] |= len(questions) == 1
        if described["display_logic"]:
            conditions = [_with_current_names(condition, by_name) for condition in _conditions(question)]
            described["display_logic"]["show_when"] = [each.model_dump(mode="json") for each in conditions]
    assign_keys(page)
    return page


def page_problems(
    questions: Sequence[Question], unchecked: Container[str] = ()
) -> Iterator[tuple[str, str, str]]:
    """What stops these questions from sharing a page, as (scheme, option, message).

    `unchecked` names further schemes, which conditions may refer to.
    """
    by_name = {question.name: question for question in questions}
    owners: dict[str, str] = {}
    for question in questions:
        for condition in _conditions(question):
            if condition.scheme not in unchecked and (fault := _condition_fault(condition, by_name)):
                yield question.name, "display_logic", fault
        if not unchecked and (misfit := question.page_fault(by_name)):
            yield question.name, *misfit
        for key in (label.key.lower() for label in question.labels if label.key):
            if owners.setdefault(key, question.grid or question.name) != (question.grid or question.name):
                yield question.name, "labels", f"The key {key!r} is already used by {owners[key]}."
    for one, other in overlapping_pairs(questions):
        yield other, "items_key", f"It must have the same sides as {one}, in the same order, or none of them."
    try:
        list(_dependencies_first(by_name))
    except CycleError as error:
        cycle = error.args[1]
        yield cycle[0], "display_logic", f"The conditions go in a circle: {' → '.join(cycle)}."


def _condition_fault(condition: Condition, by_name: Mapping[str, Question]) -> str:
    other = by_name.get(condition.scheme)
    if other is None:
        return f"There is no scheme {condition.scheme!r}. The schemes are: {', '.join(by_name)}."
    return other.condition_fault(condition)


def _conditions(question: Question) -> list[Condition]:
    logic = question.options.display_logic
    return logic.show_when if logic else []


def _dependencies_first(by_name: Mapping[str, Question]) -> Iterable[Question]:
    needs = {name: [each.scheme for each in _conditions(question)] for name, question in by_name.items()}
    order = TopologicalSorter(needs).static_order() if any(needs.values()) else needs
    return (by_name[name] for name in order if name in by_name)


def _shown(question: Question, by_name: Mapping[str, Question], answers: Mapping[str, Value]) -> bool:
    if not (logic := question.options.display_logic):
        return True
    results = (_with_current_names(each, by_name).holds(answers.get(each.scheme)) for each in logic.show_when)
    return all(results) if logic.logic == "all" else any(results)


def _with_current_names(condition: Condition, by_name: Mapping[str, Question]) -> Condition:
    """Follow the renames and merges of the labels that a condition names."""
    other = by_name.get(condition.scheme)
    if other is None or condition.test not in NAMING_LABELS:
        return condition
    names = [label.name if (label := other.label_set.find(each)) else each for each in condition.wanted]
    return condition.model_copy(update={"value": names if isinstance(condition.value, list) else names[0]})
