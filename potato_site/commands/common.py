"""Helpers for commands: the project, JSON output, progress bars, and columns named human_NAME and machine_NAME."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from projects.errors import Invalid
from projects.schemes.labels import loosely, spelling_notes
from projects.tables import Table, fold

if TYPE_CHECKING:
    from projects.jobs.running import Watcher
    from projects.models import Job, Project

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)
Answers = dict[int, Any]  # by the row's line


def resolve(slug_or_path: str, *, watch: "Watcher | None" = None) -> "Project":
    """The project that a command's PROJECT names: by its slug, or by its file, which is loaded."""
    from projects.models import Project

    if project := Project.objects.filter(slug=os.fsencode(slug_or_path).decode(errors="replace")).first():
        return project
    if os.path.isfile(slug_or_path) or slug_or_path.lower().endswith((".yaml", ".yml")):  # noqa: PTH113
        from potato_site.project_file.loading import load

        return load(slug_or_path, watch=watch)
    slugs = ", ".join(Project.objects.values_list("slug", flat=True)[:20]) or "none yet"
    raise Invalid(f"{slug_or_path!r} is neither a project nor a project file. The projects: {slugs}.")


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False, default=str))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar for work that is not a job. Yields a function to call with the amount done and the total."""
    from projects.models import Job

    with progress_bars() as watch:
        yield lambda done, total: watch(Job(pk=0, title=title, done=done, total=total))


@contextmanager
def progress_bars() -> Iterator[Callable[["Job"], None]]:
    """Yields a watcher for `jobs.run_now` and `jobs.drain` that draws a bar for each job."""
    said: set[str] = set()

    def say_why_it_waits(job: "Job") -> None:
        if job.waiting and job.message not in said:
            said.add(job.message)
            click.echo(f"{job.title}: {job.message}", err=True)

    if not sys.stderr.isatty():
        yield say_why_it_waits
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars: dict[int, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:

        def watch(job: "Job") -> None:
            say_why_it_waits(job)
            if job.total or job.done:
                if job.pk not in bars:
                    bars[job.pk] = progress.add_task(escape(job.title))
                progress.update(bars[job.pk], completed=job.done, total=job.total)

        yield watch


def model_column(table: Table, model: str | None) -> str:
    models = table.named("machine")
    if not models:
        raise Invalid(f"{table.name} has no column of a model's answers. Name it machine or machine_NAME.")
    wanted = [column for column, name in models.items() if model in (None, name, column)] or [
        column for column, name in models.items() if fold(name) == fold(model or "")
    ]
    if len(wanted) != 1:
        raise Invalid(f"Give --model one of the models in {table.name}: {', '.join(models.values())}.")
    return wanted[0]


def as_people_spell(machine: Answers, humans: dict[str, Answers]) -> Answers:
    """The model's answers in the people's spelling, so that "Safe." becomes "safe"."""
    labels = sorted({label for given in humans.values() for label in given.values()})
    warn(spelling_notes(labels))
    spelling = {loosely(label): label for label in labels} | {label: label for label in labels}
    return {line: spelling.get(text) or spelling.get(loosely(text), text) for line, text in machine.items()}


def aligned(rows: list[list[str]]) -> list[str]:
    """The lines of a table, with its first column set left and the others right."""
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(sizes[0]), *map(str.rjust, row[1:], sizes[1:])]) for row in rows]
