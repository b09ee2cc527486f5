from pathlib import Path

import click

from potato_site.operations import backup


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write the whole site to FILE, as it is at one moment. The site can keep running."""
    rows = backup.write(file)
    click.echo(f"Wrote {rows:,} rows to {file}. It holds the site's secrets, so keep it private.")
