import click
from django.conf import settings

from potato_site import server


@click.command("worker")
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=server.JOB_THREADS,
    show_default=True,
    help="Jobs at once.",
)
def command(concurrency: int) -> None:
    """Run background jobs: on Celery if REDIS_URL is set, and otherwise straight from the database."""
    source = "on Celery" if settings.REDIS_URL else "from the database"
    click.echo(f"Running up to {concurrency} jobs at once, {source}. Ctrl+C stops it.")
    server.work(concurrency)
