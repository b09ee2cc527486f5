"""Creating, changing, archiving and deleting a project."""

import secrets
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import IntegrityError, models, transaction
from django.utils.text import slugify

from projects import raw_sql, signals, storage
from projects.access import Actor, links_to
from projects.accounts import members
from projects.edits import Declared
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job
from projects.models import Item, Job, Project, Role, User
from projects.options import Section

CHUNK = 1000
TURN_SECONDS = 60

# The settings of a project made on the site, where they differ from a project file's defaults.
STARTING_SETTINGS: list[Section] = []
CHANGES = {"name": "Renamed the project.", "instructions": "Changed the instructions."}


@job("Delete the project")
def erase_project(run: Run) -> None:
    """Erase a project a few rows at a time. It follows the foreign keys, so a new table needs no mention here."""
    project, began = run.project, time.monotonic()
    signals.project_deleting.send(Project, run=run)
    try:
        for model, count in _erase_rows(run):
            run.progress(run.job.done + count * (model is Item), project.item_count)
            raw_sql.let_others_write()
            if time.monotonic() - began > TURN_SECONDS:
                run.later(0)
        storage.remove_all(project.pk)
        storage.discard(Path(default_storage.path(f"projects/{project.pk}")))
        Project.objects.filter(pk=project.pk).delete()  # and this job with it
    except IntegrityError:
        run.later(1)  # a cancelled job was still writing


def _erase_rows(run: Run) -> Iterator[tuple[type[models.Model], int]]:
    # With items late, few rows are left that point at them.
    for link in sorted(links_to(Project), key=lambda link: link.model is Item):
        rows = link.model._base_manager.filter(**{link.name: run.project})
        yield from _erase(rows.exclude(pk=run.job.pk) if link.model is Job else rows)


def _erase(rows: models.QuerySet[Any]) -> Iterator[tuple[type[models.Model], int]]:
    """Delete these rows, each after all that point at it. Yields after every transaction."""
    model, links = rows.model, [link for link in links_to(rows.model) if link.db_constraint]
    while ids := list(rows.order_by().values_list("pk", flat=True)[:CHUNK]):
        for link in links:
            pointing = link.model._base_manager.filter(**{f"{link.name}__in": ids})
            if link.remote_field.on_delete is models.SET_NULL or link.model is model:
                pointing.update(**{link.name: None})
            else:
                yield from _erase(pointing)
        with transaction.atomic():
            raw_sql.execute(
                f"DELETE FROM {model._meta.db_table} WHERE {model._meta.pk.column} IN ({raw_sql.placeholders(ids)})",
                ids,
            )
        yield model, len(ids)


def remove_old_files(project: Project, **_: Any) -> None:
    storage.remove_old(project.pk)


def remove_files(instance: Project, **_: Any) -> None:
    transaction.on_commit(partial(storage.remove_all, instance.pk))


def slug_of(name: str) -> str:
    return slugify(name, allow_unicode=True)[:100]


@transaction.atomic
def create(user: User, *, name: str, instructions: str = "", slug: str = "") -> Actor:
    """A new project, with this user as its manager."""
    project = _insert(Project(name=name, instructions=instructions), slug)
    for section in STARTING_SETTINGS:
        section.save(project)
    actor = Actor.of(members.enrol(Actor.host(project, "new project"), user, Role.MANAGER))
    actor.log("project.created", "Created the project.")
    return actor


def _insert(project: Project, chosen: str) -> Project:
    project.slug = chosen or slug_of(project.name) or "project"
    while True:
        try:
            with transaction.atomic():
                project.save()
        except IntegrityError:
            if chosen:
                raise Conflict(f'Another project has the slug "{chosen}".') from None
            project.slug = f"{slug_of(project.name)[:90] or 'project'}-{secrets.token_hex(2)}"
        else:
            return project


@transaction.atomic
def change(actor: Actor, *, meaning_changed: Declared = None, **values: Any) -> Project:
    """Set the `name`, the `instructions` or whether it is `archived`. The slug stays, so that links hold."""
    project = actor.project
    project.lock()
    if project.being_deleted:
        raise Conflict("This project is being deleted.")
    changed = {name: value for name, value in values.items() if getattr(project, name) != value}
    for name, value in changed.items():
        setattr(project, name, value)
        actor.log(
            "project.changed",
            CHANGES.get(name, "Archived the project." if value else "Reopened the project."),
        )
    project.save(update_fields=list(changed))
    if "instructions" in changed:
        signals.instructions_changed.send(Project, actor=actor, meaning_changed=meaning_changed)
    if changed.get("archived") is False:
        signals.upkeep.send(Project, project=project)
    return project


@transaction.atomic
def delete(actor: Actor, *, typed_slug: str) -> Job:
    """Shut everyone out now, free the slug, and leave the erasing to a worker."""
    project = actor.project
    if typed_slug != project.slug:
        raise Invalid(
            f'Nothing was deleted. To delete this project for good, give its slug, "{project.slug}".'
        )
    project.lock()
    project.members.update(active=False)
    for rows in (project.keys, project.invitations, project.webhooks):
        rows.all().delete()
    project.jobs.exclude(status__in=Job.ENDED).update(status=Job.Status.CANCELLED, token="")
    project.store(
        being_deleted=True, archived=True, slug=f"deleted-{secrets.token_hex(8)}", name="(being deleted)"
    )
    return erase_project.enqueue(project)
