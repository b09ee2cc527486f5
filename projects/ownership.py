"""Every row leads to one project."""

from typing import Any

from django.db import models

from projects.models import Project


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


def project_of(row: Any) -> Any:
    """None for a row that belongs to the whole site."""
    path = path_to_project(row._meta.model)
    for name in path or ():
        row = row and getattr(row, name)
    return None if path is None else row


def links_to(model: type[models.Model]) -> list[Any]:
    """The foreign keys, in any app, that point at this model."""
    fields = model._meta.get_fields(include_hidden=True)
    return [
        each.remote_field for each in fields if each.auto_created and (each.one_to_many or each.one_to_one)
    ]
