from typing import NoReturn

from django.http import Http404, HttpRequest
from django.urls import path


def nowhere(request: HttpRequest, **_: str) -> NoReturn:
    raise Http404


# The admin's own "view on site" sends any manager to any row's address, and so names other people's projects.
root = [path("admin/r/<path:content_type_id>/<path:object_id>/", nowhere)]
