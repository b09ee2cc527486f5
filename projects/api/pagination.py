import re

from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request


class Pages(CursorPagination):
    """Oldest first, or in the order of the view's `ordering`. Nothing is counted, so size does not matter."""

    ordering = "id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_ordering(self, request: object, queryset: object, view: object) -> tuple[str, ...]:
        return (getattr(view, "ordering", None) or "id",)

    def decode_cursor(self, request: Request) -> Cursor | None:
        """Every list is ordered by an id, and DRF would hand the database whatever the cursor holds."""
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch(r"[0-9]{1,18}", str(cursor.position)):
            raise NotFound(self.invalid_cursor_message)
        return cursor
