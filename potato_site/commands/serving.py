"""The commands that run the site: `serve`, `start`, `demo` and `worker`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from django.conf import settings
from django.urls import reverse

from potato_site import server
from potato_site.commands.common import progress_bars
from potato_site.commands.site import ADDRESS_FILE, DEFAULT_HOST, DEFAULT_PORT, site_address
from potato_site.demo import site
from potato_site.project_file import loading
from potato_site.project_file.blocks.project import ProjectKeys
from projects.accounts import invitations
from projects.errors import Conflict
from projects.models import Project, User
from projects.options import Enrolment


def serving_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--no-worker", is_flag=True, help="Leave background jobs to `potato worker`."),
        click.option("--processes", type=click.IntRange(1), help="Web processes.  [default: one a core]"),
        click.option("--host", help=f"The address to listen on.  [default: {DEFAULT_HOST}]"),
        click.option("-p", "--port", type=click.IntRange(1, 65535), help=f"[default: {DEFAULT_PORT}]"),
    ):
        command = option(command)
    return command


def serve(host: str | None, port: int | None, processes: int | None, no_worker: bool, *notes: str) -> None:
    host, port = host or DEFAULT_HOST, port or DEFAULT_PORT
    server.require_free(host, port)
    reachable = {"0.0.0.0": DEFAULT_HOST, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    settings.ALLOWED_HOSTS.append(reachable)  # for web processes that are forked
    os.environ["POTATO_ALLOWED_HOSTS"] = ",".join(settings.ALLOWED_HOSTS)  # for those that start afresh
    server.preload()  # the slow part of starting, so that the address works when it is printed
    ADDRESS_FILE.write_text(f"http://{reachable}:{port}")
    click.echo(
        f"Serving at {site_address()}{reverse('home')} (data in {settings.POTATO_HOME}). Ctrl+C stops it."
    )
    if reachable != host and not settings.SITE_URL:
        click.echo("Set POTATO_URL to the address that other machines use, or they will be refused.")
    for project in Project.objects.filter(archived=False, settings__has_key=Enrolment.section):
        if Enrolment.of(project) != Enrolment():
            click.echo(f"Annotators join {project} at {site_address()}{reverse('join', args=[project.slug])}")
    for note in notes:
        click.echo(note)
    if not User.objects.exists():
        click.echo(
            f"Create the first account with this one-time link:\n{site_address()}{invitations.to_first_account()}"
        )
    server.serve(host, port, processes=processes, with_worker=not no_worker)


@click.command("serve")
@serving_options
def serve_command(port: int | None, host: str | None, processes: int | None, no_worker: bool) -> None:
    """Serve the site, with a worker for background jobs."""
    serve(host, port, processes, no_worker)


@click.command("start")
@click.argument("config", type=click.Path(path_type=Path))
@serving_options
def start_command(
    config: Path, port: int | None, host: str | None, processes: int | None, no_worker: bool
) -> None:
    """Load the project file CONFIG, then serve the site with its worker."""
    file = loading.read(config)
    keys = file.block(ProjectKeys)
    assert keys is not None
    with progress_bars() as watch:
        project = loading.load_file(file, watch=watch)
    click.echo(f"{project.name} ({project.slug}) has {project.item_count:,} items.")
    note = "The project is loaded: if this site is already being served, it is there now."
    try:
        serve(host or keys.host, port or keys.port, processes, no_worker)
    except Conflict as taken:
        raise Conflict(f"{taken} {note}") from None


@click.command("demo")
@serving_options
def demo_command(port: int | None, host: str | None, processes: int | None, no_worker: bool) -> None:
    """Serve example projects that need no key, network or model. The site must be empty, or the demo's."""
    visitor = site.prepare()
    if visitor.check_password(site.password()):
        login = f"Sign in as {visitor.username} with the password {site.password()}"
    else:
        reset = f"`potato changepassword {visitor.username}` with the same POTATO_HOME"
        login = f"Sign in as {visitor.username} with the password that you set. To set another, run {reset}."
    serve(host, port, processes, no_worker, login)


@click.command("worker")
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=server.JOB_THREADS,
    show_default=True,
    help="Jobs at once.",
)
def worker_command(concurrency: int) -> None:
    """Run background jobs: on Celery if REDIS_URL is set, and otherwise straight from the database."""
    source = "on Celery" if settings.REDIS_URL else "from the database"
    click.echo(f"Running up to {concurrency} jobs at once, {source}. Ctrl+C stops it.")
    server.work(concurrency)
