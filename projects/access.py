"""Who is acting in which project, what they may do there, and which project a row belongs to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import QuerySet
from django.http import Http404

from projects import raw_sql
from projects.errors import Conflict
from projects.models import Event, Member, Project, Role, Scheme, User

RANK = {role: rank for rank, role in enumerate(Role.values)}


@dataclass(frozen=True)
class Actor:
    """Who is acting: a member, or else the project key or host command that `via` names."""

    project: Project
    member: Member | None
    role: str
    via: str = ""
    key_maker_id: int | None = None  # the member who made the project key
    unasked: bool = False  # an open page is following changes, so the gate may reveal nothing new

    @classmethod
    def of(cls, member: Member) -> "Actor":
        return cls(member.project, member, member.role)

    @classmethod
    def host(cls, project: Project, via: str = "command line") -> "Actor":
        return cls(project, None, Role.MANAGER, via)

    @property
    def person(self) -> Member:
        if self.member is None:
            raise Conflict("This key belongs to the project. Labelling needs a person's own key.")
        return self.member

    @property
    def answerable_id(self) -> int | None:
        """The member on whose authority this actor makes keys, links and webhooks. None for the host."""
        return self.member.pk if self.member else self.key_maker_id

    @cached_property
    def schemes(self) -> list[Scheme]:
        return raw_sql.select(Scheme, "project_id = %s ORDER BY position, id", [self.project.pk])

    def scheme(self, name: str) -> Scheme:
        for scheme in self.schemes:
            if scheme.name == name:
                return scheme
        raise Http404("This project has no such scheme.")

    def can(self, role: str) -> bool:
        return RANK[self.role] >= RANK[role]

    def require(self, role: str) -> "Actor":
        if not self.can(role):
            raise PermissionDenied(f"This needs the {role} role.")
        return self

    def log(self, action: str, summary: str) -> None:
        """Add a line to the project's log of changes."""
        Event.objects.create(
            project=self.project, member=self.member, via=self.via, action=action, summary=summary
        )


class Detour(Conflict):
    """The person has something to do first, on the page at `address`. A browser is sent there."""

    code = "step_due"

    def __init__(self, message: str, address: str) -> None:
        super().__init__(message)
        self.address = address


# Checks that every page and API call of a project makes once it knows who is acting. Each may raise `Detour`.
PREREQUISITES: list[Callable[[Actor], None]] = []


def require_prerequisites(actor: Actor) -> None:
    for check in PREREQUISITES:
        check(actor)


def detour_for(actor: Actor) -> Detour | None:
    try:
        require_prerequisites(actor)
    except Detour as detour:
        return detour
    return None


def projects_of(user: User, role: str = Role.ANNOTATOR) -> QuerySet[Project]:
    """The projects in which the user has at least this role."""
    if user.is_superuser:
        return Project.objects.all()
    roles = Role.values[RANK[role] :]
    return Project.objects.filter(members__user=user, members__active=True, members__role__in=roles)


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
    """The project that a row belongs to, or None for a row of the whole site."""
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
