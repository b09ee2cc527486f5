"""The `potato` command. A command's module is loaded only when it runs, and any other name goes to Django."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any, Literal, NamedTuple

import click

from projects.errors import Refusal


class ListedCommand(NamedTuple):
    module: str  # of `commands`, which has the function NAME_command
    summary: str
    needs: Literal["nothing", "django", "database"] = "database"


COMMANDS = {
    "start": ListedCommand("serving", "Load a project file, then serve the site."),
    "serve": ListedCommand("serving", "Serve the site."),
    "worker": ListedCommand("serving", "Run background jobs."),
    "demo": ListedCommand("serving", "Serve a demo that needs no key and no network."),
    "validate": ListedCommand("site", "Check a project file and report every error.", "django"),
    "user": ListedCommand("site", "Create people, and enrol them in projects."),
    "import": ListedCommand("data", "Add items to a project."),
    "export": ListedCommand("data", "Write a project's labels to a file."),
    "export-judge": ListedCommand("data", "Write a judge's request, to run it without the site."),
    "reject": ListedCommand("accidents", "Reject a person's work, or restore it."),
    "withdraw": ListedCommand("accidents", "Take items out of a project, or bring them back."),
    "erase": ListedCommand("accidents", "Erase items or a person's identity for good."),
    "label": ListedCommand("label", "Run labellers, certify their labels and export them.", "django"),
    "replay": ListedCommand("replay", "Try a contract on a fully labelled table.", "nothing"),
    "agreement": ListedCommand("agreement", "Measure agreement in a file of labels or spans.", "nothing"),
    "alt-test": ListedCommand("alt_test", "Test whether a model can stand in for an annotator.", "nothing"),
    "pair-bias": ListedCommand("pair_bias", "Measure how order and length sway a judge of pairs.", "nothing"),
    "backup": ListedCommand("site", "Write the whole site to one file.", "django"),
    "restore": ListedCommand("site", "Fill an empty site from a backup.", "django"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = COMMANDS.get(cmd_name)
        if entry is None:
            return django_command(cmd_name)
        if entry.needs != "nothing":
            import_module("django").setup()
        module = import_module(f"potato_site.commands.{entry.module}")
        return getattr(module, f"{cmd_name.replace('-', '_')}_command")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException(str(refusal)) from refusal


def django_command(name: str) -> click.Command | None:
    from django.core.management import execute_from_command_line, get_commands

    import_module("django").setup()
    if name not in get_commands():
        return None

    @click.command(name, context_settings={"ignore_unknown_options": True}, add_help_option=False)
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def command(arguments: tuple[str, ...]) -> None:
        execute_from_command_line(["potato", name, *arguments])

    return command


@click.group(cls=Commands, epilog="Django's own commands, such as check and changepassword, work too.")
@click.version_option(package_name="potato-site")
@click.pass_context
def potato(ctx: click.Context) -> None:
    """Label text as a team, and learn how far a language model's labels can be trusted."""
    if not gc.isenabled():  # the command's modules are loaded by now, and stay to the end
        gc.freeze()
        gc.enable()
    entry = COMMANDS.get(ctx.invoked_subcommand or "")
    if (entry is None or entry.needs == "database") and "--help" not in sys.argv:
        from potato_site.database import prepare

        prepare()


def main() -> None:
    # Another Django project's variable, left in the shell, must not redirect this command.
    os.environ["DJANGO_SETTINGS_MODULE"] = "potato_site.settings"
    gc.disable()  # a tenth of start-up would go to collections that free nothing
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # and another tenth to those at exit
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are small, and its idle threads spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every installed package for them
    for stream in (sys.stdout, sys.stderr):  # a pipe on Windows would refuse most of the world's letters
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    potato(prog_name="potato")
