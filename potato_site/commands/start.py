from pathlib import Path

import click

from potato_site.commands import serving
from potato_site.commands.output import progress_bars
from potato_site.project_file import loading
from potato_site.project_file.blocks.project import ProjectKeys
from projects.errors import Conflict


@click.command("start")
@click.argument("config", type=click.Path(path_type=Path))
@serving.serving_options
def command(config: Path, port: int | None, host: str | None, processes: int | None, no_worker: bool) -> None:
    """Load the project file CONFIG, then serve the site with its worker."""
    file = loading.read(config)
    keys = file.block(ProjectKeys)
    assert keys is not None
    with progress_bars() as watch:
        project = loading.load_file(file, watch=watch)
    click.echo(f"{project.name} ({project.slug}) has {project.item_count:,} items.")
    note = "The project is loaded: if this site is already being served, it is there now."
    try:
        serving.serve(host or keys.host, port or keys.port, processes, no_worker)
    except Conflict as taken:
        raise Conflict(f"{taken} {note}") from None
