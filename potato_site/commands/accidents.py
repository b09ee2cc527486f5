"""The commands that put accidents right: `reject`, `withdraw` and `erase`. Each says first what will change."""

from collections.abc import Sequence
from datetime import datetime
from typing import IO

import click
from django.utils import timezone

from annotation.accidents import erasure, rejections, versions, withdrawals
from potato_site.commands.common import progress_bars, resolve
from projects import jobs
from projects.access import Actor
from projects.accounts import members
from projects.errors import Invalid
from projects.models import Job, Member
from projects.words import count

yes_option = click.option("--yes", is_flag=True, help="Go ahead without asking.")
file_option = click.option(
    "--ids-from", type=click.File(encoding="utf-8-sig", errors="replace"), help="A file with one id a line."
)


def _confirm(changes: Sequence[str], yes: bool) -> None:
    click.echo("\n".join(changes))
    if not yes:
        click.confirm("Go ahead?", abort=True)


def _member(actor: Actor, name: str) -> Member:
    if (member := members.named(actor.project, name)) is None:
        raise Invalid(f"The project has no member {name!r}.")
    return member


def _ids(given: Sequence[str], file: IO[str] | None) -> list[str]:
    return [*given, *filter(None, map(str.strip, file or ()))]


@click.command("reject")
@click.argument("project")
@click.argument("name")
@click.option(
    "--since", type=click.DateTime(), help="Only their work from this time on, in the site's time zone."
)
@click.option("--reason", default="", help="For managers. The certificate leaves it out.")
@click.option("--undo", is_flag=True, help="Restore their work and their access.")
@yes_option
def reject_command(
    project: str, name: str, since: datetime | None, reason: str, undo: bool, yes: bool
) -> None:
    """Reject the work of the member NAME, and shut them out."""
    actor = Actor.host(resolve(project))
    member, since = _member(actor, name), since and timezone.make_aware(since)
    if undo:
        _confirm(rejections.preview_undo(member), yes)
        rejections.undo(actor, member)
    else:
        _confirm(rejections.preview(actor, member, since), yes)
        rejections.reject(actor, member, since=since, reason=reason)
    click.echo(f"The work of {member.name} {'counts again' if undo else 'is rejected'}.")


@click.command("withdraw")
@click.argument("project")
@click.argument("ids", nargs=-1)
@file_option
@click.option("--undo", is_flag=True, help="Bring them back, as new items with no label.")
@yes_option
def withdraw_command(
    project: str, ids: Sequence[str], ids_from: IO[str] | None, undo: bool, yes: bool
) -> None:
    """Take the items with these IDS out of the project."""
    actor, ids = Actor.host(resolve(project)), _ids(ids, ids_from)
    if undo:
        _confirm(versions.preview_return(actor, ids), yes)
        click.echo(f"Brought back {count(len(versions.bring_back(actor, ids)), 'item')}.")
    else:
        _confirm(withdrawals.preview(actor, ids), yes)
        click.echo(f"Withdrew {count(withdrawals.withdraw(actor, ids).size, 'item')}.")


@click.command("erase")
@click.argument("project")
@click.argument("ids", nargs=-1)
@file_option
@click.option(
    "--with-ids", is_flag=True, help="Erase the ids too, which ends the certificates that cover them."
)
@click.option("--member", "name", help="Erase who this member is, in place of items.")
@yes_option
def erase_command(
    project: str, ids: Sequence[str], ids_from: IO[str] | None, with_ids: bool, name: str | None, yes: bool
) -> None:
    """Erase the content of the items with these IDS, or a member's identity, for good."""
    actor, ids = Actor.host(resolve(project)), _ids(ids, ids_from)
    if bool(ids) == bool(name):
        raise click.UsageError("Give either ids or --member.")
    if name:
        _confirm(erasure.preview_identity(actor, member := _member(actor, name)), yes)
        job = erasure.erase_identity(actor, member)
    else:
        _confirm(erasure.preview(actor, ids, with_ids=with_ids), yes)
        job = erasure.erase(actor, ids, with_ids=with_ids)
    with progress_bars() as watch:
        job = jobs.run_now(job, watch)
    if job.status != Job.Status.DONE:
        raise Invalid(f"The erasure is not complete. {job.message}")
    click.echo(f"Erased. {job.message}".strip())
