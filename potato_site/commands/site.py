"""The commands that look after a site: `user`, `backup`, `restore` and `validate`."""

import os
from dataclasses import asdict
from pathlib import Path

import click
from django.conf import settings
from django.db import transaction

from potato_site import backup
from potato_site.commands.common import json_option, print_json, resolve
from projects.access import Actor
from projects.accounts import invitations, keys, members
from projects.models import Role
from projects.words import count

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
ADDRESS_FILE = settings.POTATO_HOME / "address"


def site_address() -> str:
    """The scheme and host at which people reach the site: as the operator set it, or else where it was last served."""
    last = ADDRESS_FILE.read_text() if ADDRESS_FILE.exists() else f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
    return settings.SITE_URL or last


@click.group("user")
def user_command() -> None:
    """Create people, and enrol them in projects."""


@user_command.command()
@click.argument("name")
@click.option("--project", "which", metavar="PROJECT", help="A project's slug, or its YAML file.")
@click.option(
    "--role", type=click.Choice(Role.values, case_sensitive=False), help="[default: theirs, or annotator]"
)
@click.option("--operator", is_flag=True, help="Let them run the whole site, with its model connections.")
@click.option("--api-key", is_flag=True, help="Print a key for the project in place of a link.")
def add(name: str, which: str | None, role: str | None, operator: bool, api_key: bool) -> None:
    """Create or enrol NAME. The last line printed is a link that sets their password, or their key."""
    if not which and (role or api_key):
        raise click.UsageError("--role and --api-key need --project.")
    project = resolve(which) if which else None
    with transaction.atomic():
        user = members.account(name)
        if operator:
            user.is_superuser = user.is_staff = True
            user.save()
        if project:
            actor, held = Actor.host(project), project.members.filter(user=user).first()
            member = members.enrol(actor, user, role or (held.role if held else Role.ANNOTATOR))
            click.echo(f"{user.username} has the {member.role} role in {project.name}.")
        if api_key:
            click.echo("Send this key as X-API-Key. It is not shown again:")
            click.echo(keys.create(actor, "made on the command line", member=member)[1])
        else:
            click.echo("This link sets their password. It works once, for two weeks:")
            click.echo(site_address() + invitations.to_account(user, project))


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup_command(file: Path) -> None:
    """Write the whole site to FILE, as it is at one moment. The site can keep running."""
    rows = backup.write(file)
    click.echo(f"Wrote {rows:,} rows to {file}. It holds the site's secrets, so keep it private.")


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore_command(file: Path) -> None:
    """Fill an empty site from the backup FILE. It may have been made on the other kind of database."""
    click.echo(f"Restored {backup.restore(file):,} rows. Start the site with `potato serve`.")


@click.command("validate")
@click.argument("config", type=click.Path(path_type=Path, readable=False))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def validate_command(config: Path, strict: bool, as_json: bool) -> None:
    """Check a project file and its data files, and report every error. Nothing is stored."""
    from potato_site.project_file.loading import check

    file = check(config, os.environ, data=True)
    ok = not (file.errors or (strict and file.warnings))
    if as_json:
        errors, warnings = ([asdict(each) for each in found] for found in (file.errors, file.warnings))
        print_json({"file": str(config), "ok": ok, "errors": errors, "warnings": warnings})
    else:
        for word, colour, found in (("Error", "red", file.errors), ("Warning", "yellow", file.warnings)):
            for problem in found:
                click.echo(f"{click.style(word, fg=colour, bold=True)}: {problem}")
        verdict = "is valid" if ok else "is not valid"
        click.echo(
            f"{config} {verdict}: {count(len(file.errors), 'error')}, {count(len(file.warnings), 'warning')}."
        )
    if not ok:
        raise SystemExit(1)
