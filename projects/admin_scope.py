"""In the admin, managers see their own projects' rows and nothing else.

Managing a project is the only permission, so Django's groups and permissions play no part.
"""

from functools import cached_property
from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import get_fields_from_path, unquote
from django.core.paginator import Paginator
from django.db import models
from django.http import Http404, HttpRequest

from projects.access import projects_of
from projects.models import Project, Role, User
from projects.ownership import path_to_project, project_of

COUNTED = 10_000


def managed(request: HttpRequest, rows: models.QuerySet[Any]) -> models.QuerySet[Any]:
    """Those of `rows` that belong to a project which the user manages."""
    user, way = cast(User, request.user), path_to_project(rows.model)
    if user.is_superuser:
        return rows
    if way is None:
        return rows.none()
    return rows.filter(**{"__".join([*way, "pk__in"]): projects_of(user, Role.MANAGER).values("pk")})


class ManagedFilter(admin.RelatedFieldListFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return [(row.pk, str(row)) for row in managed(request, field.related_model._default_manager.all())]

    def has_output(self) -> bool:
        return True  # Django ignores the value of a filter that it does not show


class BoundedPaginator(Paginator):
    """Pages through the first rows only, so that no list counts a big table."""

    @cached_property
    def count(self) -> int:
        return cast(Any, self.object_list).order_by()[:COUNTED].count()


class ScopedAdmin(admin.ModelAdmin):
    paginator = BoundedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions = None
    view_on_site = False
    allowed: tuple[str, ...] = ("add", "change", "delete")

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Any]:
        return managed(request, super().get_queryset(request))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and cast(User, request.user).is_staff

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" in self.allowed and self.has_module_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)  # every row comes through `get_queryset`

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "change" in self.allowed and self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "delete" in self.allowed and self.has_module_permission(request)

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
                if len(_projects_among([obj, *self.cleaned_data.values()])) > 1:
                    raise forms.ValidationError("These choices belong to different projects.")
                return super().clean()

        return Form

    def row(self, request: HttpRequest, object_id: str) -> Any:
        found = self.get_object(request, unquote(object_id))
        if found is None or not self.has_view_permission(request, found):
            raise Http404
        return found


def _projects_among(values: list[Any]) -> set[Project]:
    rows = [row for value in values for row in (value if isinstance(value, models.QuerySet) else [value])]
    return {project_of(row) for row in rows if isinstance(row, models.Model)} - {None}
