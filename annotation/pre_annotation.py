"""Suggestions that came with the data, in a column or a file of their own."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from annotation.models import StoredSuggestion
from annotation.options import PreAnnotation
from annotation.suggestions import Offers, Source, Suggestion
from projects.errors import Invalid
from projects.layout import Layout
from projects.models import Item, Project, Scheme
from projects.tables import unpacked


class PreAnnotations(Source):
    def enabled(self, project: Project) -> bool:
        return PreAnnotation.of(project).enabled

    def lookup(self, project: Project, schemes: Sequence[Scheme], items: Sequence[Item]) -> dict[int, Offers]:
        options, layout = PreAnnotation.of(project), Layout.of(project)
        filed = dict(StoredSuggestion.objects.filter(item__in=items).values_list("item", "values"))
        found = {}
        for item in items:
            given = filed.get(item.pk, {}) | by_scheme(item.fields.get(options.field), schemes)
            found[item.pk] = dict(_offers(given, schemes, layout.visible(item.fields), options))
        return found


def by_scheme(cell: Any, schemes: Sequence[Scheme]) -> dict[str, Any]:
    """A column's machine answers by scheme name. A lone scheme's may be bare."""
    cell = unpacked(cell, "{[")
    if isinstance(cell, dict) and any(scheme.name in cell for scheme in schemes):
        return cell
    return {schemes[0].name: cell} if len(schemes) == 1 and cell not in (None, "") else {}


def _offers(
    given: dict[str, Any], schemes: Sequence[Scheme], fields: dict[str, Any], options: PreAnnotation
) -> Iterator[tuple[str, Suggestion]]:
    for scheme in schemes:
        value, confidence = given.get(scheme.name), None
        if isinstance(value, dict):
            confidence = value.get("confidence")
            value = value.get("label", value.get("value"))
        if not (options.show_confidence and isinstance(confidence, int | float)):
            confidence = None
        with suppress(Invalid):  # what does not fit the scheme is no suggestion
            if value is not None:
                yield (
                    scheme.name,
                    Suggestion(
                        scheme.question.clean(value, fields),
                        confidence,
                        prefill=True,
                        locked=not options.allow_modification,
                        uncertain=confidence is not None and confidence < options.highlight_low_confidence,
                    ),
                )
