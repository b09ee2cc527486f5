import click
from django.db import transaction

from potato_site.commands.arguments import resolve
from potato_site.commands.serving import site_address
from projects.access import Actor
from projects.accounts import invitations, keys, members
from projects.models import Role


@click.group("user")
def command() -> None:
    """Create people, and enrol them in projects."""


@command.command()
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
