import sys
from pathlib import Path

import click

from annotation import gate
from annotation.export.formats import FORMATS, Export, Written, format_of
from potato_site.commands.arguments import resolve
from potato_site.commands.output import json_option, print_json, progress_bar, warn
from projects.access import Actor
from projects.files import whole_file, writing
from projects.words import count


@click.command("export")
@click.argument("project")
@click.option(
    "--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]"
)
@click.option(
    "--format", "kind", type=click.Choice(list(FORMATS)), help="[default: by --out's ending, or jsonl]"
)
@click.option(
    "--per", type=click.Choice(["item", "answer"]), default="item", show_default=True, help="What a row is."
)
@click.option("--scheme", default="", help="For CoNLL, where the project has several span schemes.")
@click.option("--labelled-only", is_flag=True, help="Leave out items that nobody has answered.")
@click.option("--history", is_flag=True, help="With --per answer, add answers that were later revised.")
@json_option
def command(project: str, out: Path | None, kind: str | None, as_json: bool, **options: str) -> None:
    """Write the labels of PROJECT, a slug or a YAML file. The file appears only once it is complete."""
    if as_json and not out:
        raise click.UsageError("--json prints a summary, so the export needs --out.")
    export = Export.model_validate({"format": kind or format_of(out), **options})
    actor = Actor.host(resolve(project))
    export.check(actor.project)
    gate.reveal_all(actor, "export")
    written = _to_file(export, actor, out) if out else export.write(actor.project, sys.stdout.buffer)
    warn(written.warnings)
    if as_json:
        print_json({"path": str(out), "rows": written.rows, "warnings": written.warnings})
    elif out:
        click.echo(f"Wrote {count(written.rows, 'row')} to {out}.")


def _to_file(export: Export, actor: Actor, out: Path) -> Written:
    with writing(out), progress_bar("Export") as progress:
        out.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(out) as file:
            return export.write(actor.project, file, progress)
