"""Keeps a crowd worker's session to the few addresses that their work needs."""

from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

# Any other address is closed to workers, so a new one needs no thought about them.
OPEN_TO_WORKERS = {
    *("crowd-link", "step", "annotate", "sample-progress", "account_logout"),
    *("choose-language", "language-catalog"),
    *("api-step", "api-next", "api-answers", "api-skips", "api-flags", "api-hints"),
    *("api-history", "api-request", "api-no-work"),
}
REFUSAL = "You came by a study’s link, which opens that study and nothing else."


class CrowdMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        user: Any = request.user
        if settings.SESSION_COOKIE_NAME not in request.COOKIES or not getattr(user, "crowd_worker", False):
            return None
        name = request.resolver_match.view_name  # type: ignore[union-attr]
        if name in OPEN_TO_WORKERS:
            return None
        if name == "home" and (member := user.memberships.filter(active=True).first()):
            return redirect("step", member.project.slug)
        if hasattr(view, "cls"):
            return JsonResponse({"error": {"code": "permission_denied", "message": REFUSAL}}, status=403)
        raise PermissionDenied(REFUSAL)
