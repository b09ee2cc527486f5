from rest_framework.pagination import CursorPagination


class Pages(CursorPagination):
    """Oldest first, or in the order of the view's `ordering`. Nothing is counted, so size does not matter."""

    ordering = "id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_ordering(self, request: object, queryset: object, view: object) -> tuple[str, ...]:
        return (getattr(view, "ordering", None) or "id",)
