"""The commands that move a project's data: `import`, `export` and `export-judge`."""

import json
import sys
from pathlib import Path
from typing import Any

import click
from django.http import Http404

from annotation import gate
from annotation.export.formats import FORMATS, Export, Written, format_of
from annotation.importing.jobs import start
from annotation.importing.origins import COUNTINGS, ORIGINS, Choices, label_targets
from potato_site.commands.common import json_option, print_json, progress_bar, progress_bars, resolve, warn
from projects.access import Actor
from projects.errors import Invalid
from projects.importing.loading import HEAD_START, run_here
from projects.storage import atomic_file, writing
from projects.tables import Dialect
from projects.words import count


@click.command("import")
@click.argument("project")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--id-column", default="", help="[default: the project's]")
@click.option("--text-column", default="", help="[default: the project's]")
@click.option("--make-ids", is_flag=True, help="Make ids from the rows' content.")
@click.option(
    "--label", "labels", multiple=True, metavar="COLUMN[=SCHEME]", help="A column of people's labels."
)
@click.option("--create-schemes", is_flag=True, help="Create a scheme for labels that have none.")
@click.option("--annotator", default="", help="Who made the labels.")
@click.option("--annotator-column", default="", help="The column that says who made each row's labels.")
@click.option("--blind", is_flag=True, help="Declare that they saw no model's or colleague's answer.")
@click.option(
    "--from", "origin", type=click.Choice(["auto", *ORIGINS]), default="auto", help="The kind of file."
)
@click.option(
    "--offsets", type=click.Choice(["auto", *COUNTINGS]), default="auto", help="What doccano's spans count."
)
@click.option("--separator", default="", help="One character, or `tab`.  [default: detected]")
@click.option("--encoding", default="", help="Such as cp1252, for a file that is not Unicode.")
@click.option("--sheet", default="", help="The sheet of a workbook.")
@click.option("--header-line", type=click.IntRange(0), default=0, help="[default: detected]")
@click.option("--quotes/--no-quotes", default=True, help="Whether quotation marks enclose cells.")
@json_option
def import_command(
    project: str, files: tuple[Path, ...], labels: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Add the items of FILES to PROJECT, a slug or a YAML file: all of them, or none."""
    separator = options.pop("separator")
    reading = {name: options.pop(name) for name in ("encoding", "sheet", "header_line", "quotes")}
    options["dialect"] = Dialect(separator="\t" if separator in ("tab", "\\t") else separator, **reading)
    chosen = [
        Choices(path=str(file.resolve()), name=file.resolve().name, labels=label_targets(labels), **options)
        for file in files
    ]
    with progress_bars() as watch:
        report = run_here(start(Actor.host(resolve(project)), chosen, delay=HEAD_START), watch)
    if as_json:
        return print_json(report.document())
    warn(report.warnings)
    return click.echo(report.summary)


@click.command("export")
@click.argument("project")
@click.option(
    "--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]"
)
@click.option(
    "--format", "kind", type=click.Choice(list(FORMATS)), help="[default: by --out's ending, or jsonl]"
)
@click.option(
    "--per",
    type=click.Choice(["item", "answer", "analysis", "step", "score"]),
    default="item",
    show_default=True,
    help="What a row is. For analysis it is an item, with models' labels and its inclusion probability.",
)
@click.option("--scheme", default="", help="For CoNLL and for analysis, where the project has several.")
@click.option("--contract", default="", help="For analysis, the contract whose sample is wanted.")
@click.option("--subset", default="", help="Only the items of the subset with this name.")
@click.option("--labelled-only", is_flag=True, help="Leave out items that nobody has answered.")
@click.option("--history", is_flag=True, help="With --per answer, add answers that were later revised.")
@click.option("--verdicts", is_flag=True, help="With --per item, add each judge's current verdict.")
@click.option("--version", default="", metavar="ID", help="Add the verdicts of this version instead.")
@json_option
def export_command(project: str, out: Path | None, kind: str | None, as_json: bool, **options: str) -> None:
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


@click.command("export-judge")
@click.argument("project")
@click.argument("scheme")
@click.option("--version", default="", metavar="ID", help="Such as v_0123456789.  [default: the current one]")
@click.option(
    "--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]"
)
def export_judge_command(project: str, scheme: str, version: str, out: Path | None) -> None:
    """Write the exact request of the judge of SCHEME, or of a grid, as JSON. It holds no key."""
    from judging.alignment import judges, leaving

    actor = Actor.host(resolve(project))
    try:
        found = leaving.version_to_take(judges.judge_of(actor, scheme), version)
    except Http404 as missing:
        raise Invalid(str(missing)) from None
    content = leaving.as_json(actor, found)
    if out is None:
        return print_json(content)
    with writing(out), atomic_file(out) as file:
        file.write(json.dumps(content, indent=2, ensure_ascii=False).encode())
    return click.echo(f"Wrote version {found.digest} to {out}.")


def _to_file(export: Export, actor: Actor, out: Path) -> Written:
    with writing(out), progress_bar("Export") as progress:
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(out) as file:
            return export.write(actor.project, file, progress)
