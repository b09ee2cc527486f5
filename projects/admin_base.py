"""The base of every admin page: managers see their own projects' rows and nothing else.

Managing a project is the only permission, so Django's groups and permissions play no part.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import get_fields_from_path, unquote
from django.core.paginator import Paginator
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from projects.access import Actor, actor_for, projects_of
from projects.errors import NeedsConfirmation, Refusal
from projects.models import Project, Role, User

COUNTED = 10_000


@cache
def path_to_project(model: type[models.Model]) -> tuple[str, ...] | None:
    """The shortest chain of foreign keys from this model to its project."""
    paths: list[tuple[Any, tuple[str, ...]]] = [(model, ())]
    for reached, path in paths:
        if reached is Project:
            return path
        links = (field for field in reached._meta.concrete_fields if field.is_relation)
        known = {each for each, _ in paths}
        paths += [
            (link.related_model, (*path, link.name)) for link in links if link.related_model not in known
        ]
    return None


def project_of(row: Any) -> Project:
    for name in path_to_project(row._meta.model) or ():
        row = getattr(row, name)
    return row


def managed(request: HttpRequest, rows: models.QuerySet[Any]) -> models.QuerySet[Any]:
    """Those of `rows` that belong to a project which the user manages."""
    user, path = cast(User, request.user), path_to_project(rows.model)
    if user.is_superuser:
        return rows
    if path is None:
        return rows.none()
    return rows.filter(**{"__".join([*path, "pk__in"]): projects_of(user, Role.MANAGER).values("pk")})


class ManagedFilter(admin.RelatedFieldListFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[tuple[Any, str]]:
        return [(row.pk, str(row)) for row in managed(request, field.related_model._default_manager.all())]

    def has_output(self) -> bool:
        return True  # Django ignores the value of a filter that it does not show


class BoundedPaginator(Paginator):  # type: ignore[type-arg]
    """Pages through the first rows only, so that no list counts a big table."""

    @cached_property
    def count(self) -> int:
        return cast(Any, self.object_list).order_by()[:COUNTED].count()


class ManagedAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """For any model that leads to a project by foreign keys.

    Call the plain functions from `save_model` and `delete_model`, with `self.actor(request, obj)`.
    A `Refusal` that they raise undoes the change and shows on the form. Link to a project's list with
    `?project__id__exact=ID` (needs "project" in `list_filter`), and to its add page with `?project=ID`.
    """

    paginator = BoundedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions = None
    view_on_site = False
    logs_changes = True  # False where the plain functions write the project's log themselves

    def actor(self, request: HttpRequest, row: Any) -> Actor:
        return actor_for(cast(User, request.user), project_of(row).slug, Role.MANAGER)

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Any]:
        return managed(request, super().get_queryset(request))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and cast(User, request.user).is_staff

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)  # every row comes through `get_queryset`

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        def scoped(entry: Any) -> Any:
            related = isinstance(entry, str) and get_fields_from_path(self.model, entry)[-1].is_relation
            return (entry, ManagedFilter) if related else entry

        return [scoped(entry) for entry in self.list_filter]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Only the listed filters. Django allows any column, so a secret could be read a letter at a time."""
        for entry in self.list_filter:
            name = entry[0] if isinstance(entry, tuple) else getattr(entry, "parameter_name", entry)
            if lookup in [f"{name}{ending}" for ending in ("", "__exact", "__id__exact", "__isnull")]:
                return True
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        """A row never moves to another project."""
        owner = (path_to_project(self.model) or ())[:1] if obj else ()
        return list(dict.fromkeys([*super().get_readonly_fields(request, obj), *owner]))

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_dbfield(db_field, request, **kwargs)
        if isinstance(field, forms.ModelChoiceField):
            field.queryset = managed(request, cast(Any, field.queryset))
            for link in ("add", "change", "delete", "view"):
                setattr(field.widget, f"can_{link}_related", False)
        return field

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        class Form(super().get_form(request, obj, change, **kwargs)):  # type: ignore[misc]
            def clean(self) -> Any:
                if refusal := getattr(request, "refusal", ""):
                    raise forms.ValidationError(refusal)
                if len(_projects_among([obj, *self.cleaned_data.values()])) > 1:
                    raise forms.ValidationError("These choices belong to different projects.")
                return super().clean()

        return Form

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except NeedsConfirmation:
            raise
        except Refusal as refusal:
            request.refusal = str(refusal)  # type: ignore[attr-defined]
            return super().changeform_view(request, *args, **kwargs)  # the form again, with what was typed

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural)
        context = {"title": title[0].upper() + title[1:], **(extra_context or {})}
        return _told(super().changelist_view, request, context)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return _told(super().delete_view, request, object_id, extra_context)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> tuple[Any, Any, Any, Any]:
        """Django would load and show every row that goes with them, answers too."""
        return [str(row) for row in objs], {}, set(), []

    def row(self, request: HttpRequest, object_id: str) -> Any:
        found = self.get_object(request, unquote(object_id))
        if found is None:
            raise Http404
        return found

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        project = project_of(self.row(request, object_id))
        return redirect(reverse("admin:projects_event_changelist", query={"project__id__exact": project.pk}))

    # Changes go in the project's own log, which its managers can read and which is deleted with it.

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._log(request, obj, "added")

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._log(request, obj, "changed")

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            self._log(request, row, "removed")

    def _log(self, request: HttpRequest, row: Any, verb: str) -> None:
        if self.logs_changes:
            summary = f'{verb.capitalize()} the {self.opts.verbose_name} "{row}".'
            self.actor(request, row).log(f"{self.opts.model_name}.{verb}", summary)


def _projects_among(values: list[Any]) -> set[Project]:
    rows = [row for value in values for row in (value if isinstance(value, models.QuerySet) else [value])]
    owned = (
        row for row in rows if isinstance(row, models.Model) and path_to_project(row._meta.model) is not None
    )
    return set(map(project_of, owned))


def _told(view: Callable[..., HttpResponse], request: HttpRequest, *args: Any) -> HttpResponse:
    try:
        return view(request, *args)
    except NeedsConfirmation:
        raise
    except Refusal as refusal:
        if request.method != "POST":
            raise
        messages.error(request, str(refusal))
        return redirect(request.get_full_path())
