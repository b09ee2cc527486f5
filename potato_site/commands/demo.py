import click

from potato_site.commands import serving
from potato_site.demo import site


@click.command("demo")
@serving.serving_options
def command(port: int | None, host: str | None, processes: int | None, no_worker: bool) -> None:
    """Serve five example projects that need no key, network or model. The site must be empty, or the demo's."""
    visitor = site.prepare()
    if visitor.check_password(site.password()):
        login = f"Sign in as {visitor.username} with the password {site.password()}"
    else:
        reset = f"`potato changepassword {visitor.username}` with the same POTATO_HOME"
        login = f"Sign in as {visitor.username} with the password that you set. To set another, run {reset}."
    serving.serve(host, port, processes, no_worker, login)
