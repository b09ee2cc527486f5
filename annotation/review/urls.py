from django.urls import path

from annotation.review import api as endpoints
from annotation.review import views
from projects.models import Role
from projects.pages import TABS, Tab

TABS.append(Tab("Review", "review", 30, Role.REVIEWER))

pages = [
    path("review", views.waiting, name="review"),
    path("review/next", views.next_case, name="review-next"),
    path("review/items/<int:item_id>", views.case_page, name="review-item"),
    path("review/items/<int:item_id>/<int:scheme_id>", views.case_page, name="review-item"),
    path("review/decided", views.decided, name="review-decided"),
    path("review/flags", views.flagged, name="review-flags"),
    path("review/flags/<int:flag_id>/resolve", views.resolve_flag, name="review-resolve-flag"),
    path("review/skips", views.skipped, name="review-skips"),
    path("review/names", views.set_names, name="review-names"),
]
api = [
    path("review", endpoints.Queue.as_view(), name="api-review"),
    path("review/decisions", endpoints.Decisions.as_view(), name="api-review-decisions"),
    path("review/flags", endpoints.OpenFlags.as_view(), name="api-review-flags"),
    path(
        "review/flags/<int:flag_id>/resolve", endpoints.ResolveFlag.as_view(), name="api-review-resolve-flag"
    ),
    path("review/skips", endpoints.Skipped.as_view(), name="api-review-skips"),
    path("review/options", endpoints.Options.as_view(), name="api-review-options"),
]
