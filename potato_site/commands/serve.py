import click

from potato_site.commands import serving


@click.command("serve")
@serving.serving_options
def command(port: int | None, host: str | None, processes: int | None, no_worker: bool) -> None:
    """Serve the site, with a worker for background jobs."""
    serving.serve(host, port, processes, no_worker)
