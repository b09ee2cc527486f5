"""What the pages of a project share: the access check, notices, form checks and pagination."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from http import HTTPStatus
from typing import Any, TypeVar, cast

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from projects.access import Actor, require_prerequisites
from projects.accounts.members import actor_for
from projects.errors import Invalid, Unasked
from projects.models import Role, User, Worker
from projects.tabs import pages_for

View = Callable[..., HttpResponseBase]
Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Notice:
    """A message that is shown whichever tab a person has open. `tone` is warn or bad."""

    tone: str
    text: str
    url: str


NOTICES: list[Callable[[Actor], list[Notice]]] = []
OVERVIEW_NOTICES: list[Callable[[Actor], list[Notice]]] = []  # for the Overview tab alone
# Higher apps' pages in the Settings menu: the name of each address, with its order, title and description.
MENU_PAGES: dict[str, tuple[int, str, str]] = {}


def project_page(role: str = Role.MANAGER, *, before_steps: bool = False) -> Callable[[View], View]:
    """Turn `view(request, actor, ...)` into a page under /p/SLUG/ for this role and those above it.

    Only a page that is `before_steps` opens for an annotator who has yet to consent, or to take another step.
    """

    def decorate(view: View) -> View:
        @never_cache
        @login_required
        @wraps(view)
        def page(request: HttpRequest, slug: str, **parts: Any) -> HttpResponseBase:
            actor = actor_for(cast(User, request.user), slug, role)
            if not before_steps:
                require_prerequisites(actor)
            if request.method == "GET" and request.headers.get("X-Following") == "unasked":
                actor = replace(actor, unasked=True)
            request.actor = actor  # type: ignore[attr-defined]
            try:
                return view(request, actor, **parts)
            except Unasked:
                return HttpResponse(status=HTTPStatus.NO_CONTENT)

        page.role = role  # type: ignore[attr-defined]
        return page

    return decorate


def project_context(request: HttpRequest) -> dict[str, Any]:
    actor: Actor | None = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {
        "actor": actor,
        "project": actor.project,
        "member": actor.member,
        "notices": [each for source in NOTICES for each in source(actor) if each.url != request.path],
        "no_worker": actor.can(Role.MANAGER) and not Worker.live().exists(),
    }


@project_page(Role.ANNOTATOR)
def first_tab(request: HttpRequest, actor: Actor) -> HttpResponse:
    return redirect(next(iter(pages_for(actor).values())))


def confirmed(request: HttpRequest) -> bool:
    """Whether this form was sent again from the page that `NeedsConfirmation` brings up."""
    return request.POST.get("confirm") == "true"


def checked(form: forms.Form) -> dict[str, Any]:
    """The values of a form that has no page to show its faults on, or a refusal that names them."""
    if not form.is_valid():
        faults = [
            *form.non_field_errors(),
            *(f"{each.label}: {text}" for each in form for text in each.errors),
        ]
        raise Invalid(" ".join(map(str, faults)))
    return form.cleaned_data


def paginate(request: HttpRequest, rows: Any, size: int) -> Page:
    """The page that `?page=` names, for `{% pagination %}`. The rows are counted, so they must be few."""
    return Paginator(rows, size).get_page(request.GET.get("page"))


def page_after(
    rows: QuerySet[Row], order: str, cursor: int | None, size: int
) -> tuple[list[Row], int | None]:
    """The page after this cursor, and the cursor for the next. Nothing is counted, so size does not matter."""
    column = order.lstrip("-")
    if cursor is not None:
        rows = rows.filter(**{f"{column}__{'gt' if order == column else 'lt'}": cursor})
    found = list(rows.order_by(order)[: size + 1])
    return found[:size], getattr(found[size - 1], column) if len(found) > size else None
