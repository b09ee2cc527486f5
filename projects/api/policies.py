"""The REST framework's policies: authentication, throttling, parsers and pagination."""

import json
import re
import time
from typing import Any

import orjson
from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.core.cache import caches
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.utils.translation import gettext
from rest_framework import parsers
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotFound, ParseError, Throttled
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from projects.accounts import keys
from projects.middleware import TooLarge
from projects.models import ApiKey

WRONG_KEYS_A_MINUTE = 60
MOST_VALUES = 2_000_000

ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")
# Escaped backslashes and whole pairs are matched too, so that only a lone surrogate is in the group.
SURROGATES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


class KeyAuthentication(BaseAuthentication):
    """Sets `request.auth` to the keys with this secret: project files may give two projects the same one."""

    def authenticate(self, request: Request) -> tuple[Any, list[ApiKey]] | None:
        secret = request.META.get("HTTP_X_API_KEY")
        if not secret:
            return None
        # A key from a project file may be a mere word, so guessing is limited. The site's own cannot be guessed.
        guesser = f"guesses:{request.META.get('REMOTE_ADDR')}"
        if (
            not keys.looks_generated(secret)
            and caches["local"].get(_this_minute(guesser), 0) >= WRONG_KEYS_A_MINUTE
        ):
            raise Throttled(_rest_of_minute())
        found = keys.find(secret)
        if not found:
            if not keys.looks_generated(secret):
                _count(guesser)
            raise AuthenticationFailed("This API key is not known, or was revoked.")
        return AnonymousUser(), found

    def authenticate_header(self, request: Request) -> str:
        return "X-API-Key"


class SignedIn(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        # A page names the person it was made for, since a browser's tabs share one session.
        if request.user.pk and request.headers.get("X-Page-User") not in (None, str(request.user.pk)):
            raise AuthenticationFailed(gettext("Somebody else has signed in on this browser."))
        found: Any = request.auth or ()
        if any(key.traces_only for key in found) and not getattr(view, "takes_traces", False):
            raise PermissionDenied("This key may only send traces.")
        return bool(request.auth) or request.user.is_authenticated


class CallerThrottle(BaseThrottle):
    """Counts each caller's requests by the minute, in each server process, at no cost to the database."""

    def allow_request(self, request: Request, view: Any) -> bool:
        found: Any = request.auth
        caller = f"key{found[0].pk}" if found else f"user{request.user.pk}"
        return _count(caller) <= settings.API_REQUESTS_PER_MINUTE

    def wait(self) -> float:
        return _rest_of_minute()


def _count(name: str) -> int:
    counter, cache = _this_minute(name), caches["local"]
    cache.add(counter, 0, timeout=120)
    return cache.incr(counter)


def _this_minute(name: str) -> str:
    return f"{name}:{int(time.time() // 60)}"


def _rest_of_minute() -> float:
    return 60 - time.time() % 60


class JSONParser(parsers.JSONParser):
    """Refuses what no database could store: NaN, half a surrogate pair, a NUL, or endless nesting."""

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        # Parsing a value costs many times its bytes. Commas in strings count too, but no real text has so many.
        if len(body) > MOST_VALUES and sum(map(body.count, b",[{")) > MOST_VALUES:
            raise TooLarge(f"The request is over the limit of {MOST_VALUES:,} values. Upload a file instead.")
        if b"\\u0000" in body and ESCAPED_NUL.search(body):
            raise ParseError("The JSON holds a NUL character, which cannot be stored.")
        return self.decode(body)

    def decode(self, body: bytes) -> Any:
        try:
            document = orjson.loads(body)
            orjson.dumps(document)  # refuses nesting past 254 levels, well short of Python's own limit
        except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
            raise ParseError(f"The body is not usable JSON: {error}") from None
        return document


class ItemsParser(JSONParser):
    """Lets half an emoji through in `items`, where the import replaces it and warns of it."""

    def decode(self, body: bytes) -> Any:
        try:
            return super().decode(body)
        except ParseError:
            document = super().decode(
                SURROGATES.sub(lambda found: b"\\ufffd" if found[1] else found[0], body)
            )
        if isinstance(document, dict) and "items" in document:
            document["items"] = json.loads(body)["items"]
        return document


class Pages(CursorPagination):
    """Cursor pagination, oldest first or by the view's `ordering`. Nothing is counted, so size does not matter."""

    ordering = "id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_ordering(self, request: object, queryset: object, view: object) -> tuple[str, ...]:
        return (getattr(view, "ordering", None) or "id",)

    def decode_cursor(self, request: Request) -> Cursor | None:
        """Refuse a cursor that holds no id, which DRF would hand to the database as it is."""
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch(r"[0-9]{1,18}", str(cursor.position)):
            raise NotFound(self.invalid_cursor_message)
        return cursor
