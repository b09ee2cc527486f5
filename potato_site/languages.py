"""Which pages are translated, the language of each request, and the catalog that their scripts load.

Only annotators' pages and the error pages are translated. All else runs in English, so that a manager's page is
never half translated, and no program or stored record gets another language's words or decimal commas.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from django import template
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import translation
from django.utils.cache import patch_vary_headers
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.i18n import JavaScriptCatalog

from projects.digests import digest

LOCALE = Path(__file__).parent / "locale"
TRANSLATED = {
    *("home", "invitation", "join", "crowd-link", "step", "annotate", "sample-progress"),
    *("own-keys", "own-key-revoke", "codebook", "discussions", "round-disputed", "round-thread"),
}
SIGNING_IN = ("account_", "socialaccount_", "openid_connect_")  # how the names of allauth's addresses begin
PAGE_HEADER = (
    "X-Page-Language"  # a page's scripts send it with their calls; `Accept-Language` is not heeded there
)
YEAR = 365 * 24 * 3600

register = template.Library()


def _is_call(request: HttpRequest) -> bool:
    return request.path.startswith(f"{settings.SITE_PATH}/api/")


def _language_of(request: HttpRequest) -> str:
    if not _is_call(request):
        return translation.get_language_from_request(request)
    asked = request.headers.get(PAGE_HEADER, "")
    return asked if asked in dict(settings.LANGUAGES) else settings.LANGUAGE_CODE


def _activate(request: HttpRequest) -> None:
    if (language := _language_of(request)) != settings.LANGUAGE_CODE:
        translation.activate(language)


class LanguageMiddleware:
    """Begins in the person's language, for the error pages, and turns to English before any other page's view."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        request.translated = not _is_call(request)  # type: ignore[attr-defined]
        _activate(request)
        try:
            response = self.get_response(request)
        finally:
            translation.deactivate()
        if request.translated:  # type: ignore[attr-defined]
            patch_vary_headers(response, ["Accept-Language", "Cookie"])
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        name = request.resolver_match.view_name  # type: ignore[union-attr]
        if not (_is_call(request) or name in TRANSLATED or name.startswith(SIGNING_IN)):
            request.translated = False  # type: ignore[attr-defined]
            translation.deactivate()

    def process_exception(self, request: HttpRequest, exception: Exception) -> None:
        request.translated = not _is_call(request)  # type: ignore[attr-defined]
        _activate(request)


@require_safe
@cache_control(public=True, max_age=YEAR, immutable=True)
def catalog(request: HttpRequest, language: str) -> Any:
    if language not in dict(settings.LANGUAGES):
        raise Http404
    with translation.override(language):
        return JavaScriptCatalog.as_view(packages=["potato_site"])(request)


@cache
def _edition(language: str) -> str:
    compiled = LOCALE / translation.to_locale(language) / "LC_MESSAGES" / "djangojs.mo"
    return digest(compiled.read_bytes().hex())[:12]


@register.simple_tag
def catalog_url() -> str:
    """The address of this page's catalog, which changes with its content. An English page needs none."""
    language = translation.get_language()
    if language == settings.LANGUAGE_CODE:
        return ""
    return f"{reverse('language-catalog', args=[language])}?v={_edition(language)}"


@register.simple_tag
def language_choices() -> list[tuple[str, str]]:
    """Each language's code, and its name in itself."""
    return list(settings.LANGUAGES)
