import click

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
    server.work(concurrency)
