"""Middleware for pages: how a refusal is shown, and how a form that is sent twice is carried out once."""

import logging
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext
from django.views import defaults

from projects.access import Detour
from projects.digests import digest
from projects.errors import Invalid, NeedsConfirmation, Refusal

logger = logging.getLogger(__name__)

UNDER_WAY = ""
UNDER_WAY_SECONDS = 60  # so that a form whose server died can be sent again
REMEMBERED_SECONDS = 24 * 3600
TOKEN_FIELDS = ("resends", "csrfmiddlewaretoken")


class ServiceDown(Refusal):
    status = 503


class TooLarge(Refusal, RequestDataTooBig):
    code = "too_large"
    status = 413


def refuse_nul(path: str, *sent: QueryDict) -> None:
    """Refuse a NUL character, which PostgreSQL can neither store nor search for."""
    if "\0" in path or any("\0" in "".join(values) for each in sent for _, values in each.lists()):
        raise Invalid("The request holds a NUL character, which cannot be stored or searched for.")


class RefusalMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        if getattr(view, "csrf_exempt", False):
            return None  # the API checks for itself, and reads no body before it knows the caller
        try:
            refuse_nul(request.path, request.GET, request.POST)
        except Refusal as refusal:
            return _refusal_page(request, refusal)
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, Detour):
            return redirect(exception.address)
        # Errors of smtplib and of requests are OSErrors, and allauth lets both through.
        if isinstance(exception, OSError) and request.path.startswith(f"{settings.SITE_PATH}/accounts/"):
            logger.error("The mail server or the sign-on service failed", exc_info=exception)
            exception = ServiceDown(
                gettext(
                    "The mail server or the sign-on service did not work. Try later, or tell the site’s operator."
                )
            )
        return _refusal_page(request, exception) if isinstance(exception, Refusal) else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The handler for status 400. An upload is refused while its CSRF token is looked for, before any view."""
    if isinstance(exception, Refusal):
        return _refusal_page(request, exception)
    return defaults.bad_request(request, exception)


def _refusal_page(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    asking = isinstance(refusal, NeedsConfirmation)
    context = {
        "base": "projects/project_base.html" if hasattr(request, "actor") else "base.html",
        "message": str(refusal),
        "can_confirm": asking,
        "sent": [(name, value) for name, values in request.POST.lists() for value in values]
        if asking
        else [],
    }
    response = render(request, "projects/refusal.html", context, status=refusal.status)
    response.drops_the_form = not asking  # type: ignore[attr-defined]
    return response


def carried_out(request: HttpRequest, then: str) -> None:
    """Record that the form was carried out, in a view that does not redirect. A repeat is sent to `then`."""
    request.after_repeat = then  # type: ignore[attr-defined]


class RepeatMiddleware(MiddlewareMixin):
    """Carries out a form once, though a double click or a reload sends it twice.

    Django masks the CSRF token anew for each page, so two requests with the same token and the same values are
    one submission. A view has carried a form out if it redirects, or if it calls `carried_out`.

    The browser keeps a sent form while a cookie named for its token stands (`unconfirmed_forms.js`). It sends
    the form again with a new token, and the first one as `resends`.
    """

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        if getattr(view, "csrf_exempt", False) or "csrfmiddlewaretoken" not in request.POST:
            return None
        if not request.user.is_authenticated:
            return None  # signing in changes the token, and a name can be taken only once
        key = _key(request)
        if cache.add(key, UNDER_WAY, UNDER_WAY_SECONDS) or (then := cache.get(key)) is None:
            request.submission = key  # type: ignore[attr-defined]
            return None
        if then:
            messages.info(request, gettext("That form was sent twice. It was carried out once."))
            return _confirmed(request, redirect(then))
        messages.info(
            request,
            gettext(
                "That form was sent twice, and the first try has not reported back. Try again in a minute."
            ),
        )
        return redirect("home")  # not confirmed, since the first one's server may have died

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if key := getattr(request, "submission", None):
            if then := response.get("Location") or getattr(request, "after_repeat", None):
                cache.set(key, request.build_absolute_uri(then), REMEMBERED_SECONDS)
            else:
                cache.delete(key)
            if not _drops_the_form(response):
                return _confirmed(request, response)
        return response


def _drops_the_form(response: HttpResponse) -> bool:
    """Whether an error page takes the form's place. A view that shows the form again answers 200, 400 or 409."""
    return getattr(
        response, "drops_the_form", response.status_code >= 400 and response.status_code not in (400, 409)
    )


def _confirmed(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    prefix = f"unconfirmed_{_first_token(request)}_"
    for name, path in request.COOKIES.items():
        # The browser's path was encoded already, and is encoded again to fit a cookie.
        if (
            name.startswith(prefix)
            and re.fullmatch(r"\w+", name, re.ASCII)
            and unquote(unquote(path)) == request.path
        ):
            response.delete_cookie(name, samesite="Lax")
    return response


def _first_token(request: HttpRequest) -> str:
    return request.POST.get("resends") or request.POST.get("csrfmiddlewaretoken", "")


def _key(request: HttpRequest) -> str:
    files = [(name, each.name, each.size) for name, sent in request.FILES.lists() for each in sent]
    values = [(name, sent) for name, sent in request.POST.lists() if name not in TOKEN_FIELDS]
    return "form:" + digest([request.user.pk, request.get_full_path(), _first_token(request), values, files])
