"""A long list, a page at a time."""

from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest

Row = TypeVar("Row", bound=Model)


def numbered(request: HttpRequest, rows: Any, size: int) -> Page:
    """The page that `?page=` names, for `{% pagination %}`. The rows are counted, so they must be few."""
    return Paginator(rows, size).get_page(request.GET.get("page"))


def past(rows: QuerySet[Row], order: str, cursor: int | None, size: int) -> tuple[list[Row], int | None]:
    """The page after this cursor, and the cursor for the next. Nothing is counted, so size does not matter."""
    column = order.lstrip("-")
    if cursor is not None:
        rows = rows.filter(**{f"{column}__{'gt' if order == column else 'lt'}": cursor})
    found = list(rows.order_by(order)[: size + 1])
    return found[:size], getattr(found[size - 1], column) if len(found) > size else None
