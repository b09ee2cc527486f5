"""Every scheme type, by the name that project files give it."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from projects.errors import Invalid
from projects.schemes.amounts import ConstantSum, RangeSlider, SoftLabel
from projects.schemes.best_worst import BestWorst
from projects.schemes.choice import Confidence, Hierarchy, Likert, Multiselect, Radio, Select, Triage
from projects.schemes.grids import GRIDS, Criterion
from projects.schemes.labels import Label
from projects.schemes.links import SpanLink
from projects.schemes.number import Number, Slider, VisualAnalogue
from projects.schemes.pairwise import Pairwise
from projects.schemes.per_step import for_each_step
from projects.schemes.question import Question
from projects.schemes.ranking import Ranking
from projects.schemes.span import AnswerSpan, ErrorSpan, Span
from projects.schemes.steps import FirstError
from projects.schemes.text import Text, TextEdit

TYPES: dict[str, type[Question]] = {
    kind.type: kind
    for kind in (
        *(Radio, Select, Likert, Multiselect, Span, Text, Number, Slider, Ranking, Pairwise, Criterion),
        *(FirstError, Triage, Confidence, Hierarchy, VisualAnalogue, RangeSlider, SoftLabel, ConstantSum),
        *(BestWorst, AnswerSpan, ErrorSpan, SpanLink, TextEdit),
    )
}


def question_type(name: str) -> type[Question]:
    if name not in TYPES:
        raise Invalid(
            f"The scheme type {name!r} is not supported. Use one of: {', '.join([*TYPES, *GRIDS])}."
        )
    return TYPES[name]


def build(
    type: str, name: str, description: str, options: Mapping[str, Any], labels: Iterable[Mapping[str, Any]]
) -> Question:
    """Make a question from its stored parts. Labels without an id are numbered from 1."""
    kind = question_type(type)
    try:
        checked = kind.Options.model_validate(options)
    except ValidationError as error:
        faults = (" ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        raise Invalid(f"{name}: {'; '.join(faults)}.") from error
    question = kind(name, description, checked, [Label.of(label, n) for n, label in enumerate(labels, 1)])
    if checked.turn_last and checked.turn_last < checked.turn_first:
        raise Invalid(f"{name}: its last step comes before its first.")
    return for_each_step(kind)(question) if checked.turn_level and not kind.about_steps else question
