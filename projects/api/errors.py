"""The API's one error format: {"error": {"code", "message", "fields"?}}."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.db import OperationalError
from django.http import Http404
from django.utils.translation import gettext
from rest_framework import exceptions
from rest_framework.response import Response

from projects.errors import Refusal


def error(
    status: int, code: str, message: str, headers: dict[str, str] | None = None, **more: Any
) -> Response:
    return Response({"error": {"code": code, "message": message, **more}}, status=status, headers=headers)


def handle(exception: Exception, context: dict[str, Any]) -> Response | None:
    match exception:
        case Refusal():
            return error(exception.status, exception.code, str(exception))
        case Http404():
            return error(404, "not_found", str(exception) or "Not found.")
        case PermissionDenied():
            return error(403, "permission_denied", str(exception) or "You may not do this.")
        case RequestDataTooBig():
            return error(413, "too_large", "The request is over the limit of 32 MB. Upload a file instead.")
        case OperationalError():
            message = gettext("The database is not available, and nothing was saved. Send the request again.")
            return error(503, "unavailable", message, {"Retry-After": "2"})
        case exceptions.ValidationError():
            fields = dict(_flatten(exception.detail, ""))
            message = " ".join(f"{name}: {text}" if name else text for name, text in fields.items())
            return error(400, "invalid", message, fields=fields)
        case exceptions.APIException():
            headers = {}
            if challenge := getattr(exception, "auth_header", None):
                headers["WWW-Authenticate"] = challenge
            if wait := getattr(exception, "wait", None):
                headers["Retry-After"] = str(wait)
            return error(exception.status_code, exception.default_code, str(exception.detail), headers)
    return None


def _flatten(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, list) and all(isinstance(part, str) for part in detail):
        if detail:
            yield path, " ".join(detail)
    elif isinstance(detail, dict | list):
        for name, part in detail.items() if isinstance(detail, dict) else enumerate(detail):
            yield from _flatten(part, path if name == "non_field_errors" else f"{path}.{name}".lstrip("."))
    else:
        yield path, str(detail)
