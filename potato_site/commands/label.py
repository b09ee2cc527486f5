"""`potato label`: run labellers, certify their labels, and export and verify bundles."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import click

from annotation import gate, routing
from annotation.export.writers import write_jsonl
from certification import contracts, exporting, status
from certification.badges import status_word
from certification.documents import rendering
from certification.engine.foreground import ForegroundEngine
from certification.engine.jobs import pass_now
from certification.options import Engine
from certification.streams import status as streams
from judging import spending
from potato_site import database
from potato_site.commands.common import json_option, print_json, progress_bar, progress_bars, resolve
from projects.access import Actor
from projects.errors import Invalid
from projects.models import Project
from projects.storage import atomic_file, writing
from projects.words import count

UNMET = 3
project_argument = click.argument("which", metavar="PROJECT")
out_option = click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]"
)


@click.group("label")
def label_command() -> None:
    """Run labellers, certify their labels and export them. PROJECT is a project's slug, or its YAML file."""


def _open(which: str, *, or_stream: bool = False) -> Project:
    database.prepare()
    with progress_bars() as watch:
        project = resolve(which, watch=watch)
    if not (Engine.of(project).enabled or (or_stream and project.streams.exists())):
        raise Invalid(
            "The engine is off in this project. Set `labeling_engine.enabled: true`, or make a contract."
        )
    return project


@label_command.command()
@project_argument
@click.option("--until", type=click.Choice(["predicted", "met"]), default="predicted", show_default=True)
@click.option(
    "--max-items", type=click.IntRange(0), help="Label only this many more items, and draw nothing."
)
@click.option("--budget-usd", type=click.FloatRange(0), help="Spend at most this much on models in this run.")
@click.option(
    "--max-ticks", type=click.IntRange(1), default=20, show_default=True, help="The most passes to make."
)
@click.option(
    "--batch/--no-batch",
    default=None,
    help="Ask through OpenAI's or Anthropic's batch API, at half price. It can take a day or two; stop the "
    "command and run it again at any time.",
)
@json_option
def run(
    which: str,
    until: str,
    max_items: int | None,
    budget_usd: float | None,
    max_ticks: int,
    batch: bool | None,
    as_json: bool,
) -> None:
    """Run the labellers and ask people for what the contracts need.

    Exits with 1 if a labeller failed, and with 3 if `--until met` ends with a contract that is not met.
    """
    project, began = _open(which), time.monotonic()
    with progress_bars() as watch:
        engine = ForegroundEngine(project, watch, budget_usd, batch, _wants_batches)
        engine.predict(max_items)
        if max_items is None:
            engine.advance(max_ticks, until_met=until == "met")
        else:
            pass_now(project, drawing=False)
    tick = {"seconds": round(time.monotonic() - began, 3), "ticks": engine.ticks}
    found = status.of_project(project)
    for line in (*engine.stops, *engine.failures):
        click.echo(line, err=True)
    if as_json:
        print_json({"tick": tick, "failures": engine.failures, "stopped": engine.stops, "status": found})
    else:
        _print_status(found)
    states = [each["status"] for scheme in found["schemes"].values() for each in scheme["contracts"].values()]
    sys.exit(1 if engine.failures else UNMET if until == "met" and set(states) != {"met"} else 0)


def _at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _wants_batches(offer: str) -> bool:
    if _at_a_terminal():
        return click.confirm(f"{offer} Use batches?", err=True)
    click.echo(f"{offer} Pass --batch for that, or --no-batch to hide this note.", err=True)
    return False


@label_command.command("status")
@project_argument
@json_option
def show_status(which: str, as_json: bool) -> None:
    """Say where each contract stands. It draws nothing, calls no model and costs no look."""
    project = _open(which, or_stream=True)
    pass_now(project, drawing=False)
    found, stream = status.of_project(project), streams.latest(project)
    for each in routing.stranded(project):
        click.echo(each.sentence, err=True)
    if as_json:
        print_json({**found, **({"stream": streams.status_of(stream)} if stream else {})})
        return
    if project.contracts.exists() or not stream:
        _print_status(found)
    if stream:
        _print_stream(streams.status_of(stream))


@label_command.command()
@project_argument
@click.option("--retest", is_flag=True, help="Take a new look where a certificate is stale or violated.")
@json_option
def certify(which: str, retest: bool, as_json: bool) -> None:
    """Test every sample that is complete, and draw the next ones."""
    project = _open(which)
    if retest:
        contracts.retest(Actor.host(project), list(project.contracts.all()))
    pass_now(project)
    (print_json if as_json else _print_status)(status.of_project(project))


@label_command.command()
@project_argument
@out_option
@click.option("--format", "form", type=click.Choice(list(rendering.FORMATS)), default="md", show_default=True)
@json_option
def certificate(which: str, out: Path | None, form: str, as_json: bool) -> None:
    """Print what is promised, on what evidence, and what is not."""
    project = _open(which, or_stream=True)
    with progress_bar("Hash the items") as progress:
        document = exporting.latest_document(project, progress)
    text = rendering.render(document, "json" if as_json else form)
    with _output(out) as file:
        file.write(text.encode())


@label_command.command()
@project_argument
@out_option
def calls(which: str, out: Path | None) -> None:
    """Print the log of model calls, one JSON object a line. It holds no text."""
    project = _open(which, or_stream=True)
    with _output(out) as file:
        write_jsonl(file, spending.call_log(project))


@label_command.command()
@project_argument
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: OUTPUT/labeling_engine]"
)
@click.option("--without-names", is_flag=True, help="Give people numbers in place of names.")
@click.option("--without-texts", is_flag=True, help="Leave out the items' texts.")
@json_option
def export(which: str, out: Path | None, as_json: bool, **left_out: bool) -> None:
    """Write every item's label with its provenance, the certificate and its evidence to a folder."""
    from certification.bundle.writing import FILES, optional_files, write_bundle

    project = _open(which, or_stream=True)
    out = out or _output_folder(which, project) / "labeling_engine"
    gate.reveal_all(Actor.host(project), "export bundle")
    with progress_bar("Export") as progress, writing(out):
        written = write_bundle(project, out, progress, **left_out)
    counts = {name: scheme["delivered"] for name, scheme in written["schemes"].items()}
    if as_json:
        return print_json(
            {
                "out": out,
                "files": [*FILES, *optional_files(written)],
                "certificate_id": written["certificate_id"],
                "delivered": counts,
            }
        )
    for name, delivered in counts.items():
        click.echo(f"{name}: {_delivered(delivered)}")
    cited = f"certificate {written['certificate_id']}" if written["certificate_id"] else "nothing certified"
    if "streams" in written and not written["certificate_id"]:
        cited = "the stream's standing certificate"
    return click.echo(f"Wrote the bundle to {out}, with {cited}.")


@label_command.command()
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@click.option("--id", "expected", metavar="ID", help="The certificate's id, as its authors gave it.")
@click.option(
    "--items",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file that the items were imported from, to check their texts. Repeat it for several.",
)
@json_option
def verify(bundle: Path, expected: str | None, items: tuple[Path, ...], as_json: bool) -> None:
    """Work out the certificate of an exported folder or zip file again. Exits with 1 on any problem."""
    from certification.bundle.archive import opened
    from certification.bundle.checking import check

    with opened(bundle) as folder:
        checked = check(folder, expected, items)
    if as_json:
        print_json({"valid": not checked.problems, **asdict(checked)})
    elif checked.problems:
        click.echo("\n".join(["This bundle does not verify:", *(f"  {each}" for each in checked.problems)]))
    else:
        which = (
            f"Certificate {checked.certificate_id}"
            if checked.certificate_id
            else "The bundle"
            if any(each.get("kind") == "stream" for each in checked.recomputed)
            else "The bundle, which certifies nothing,"
        )
        texts = "are those of the items' file" if items else "were not checked; --items does that"
        click.echo(f"{which} verifies: each claim follows from its rows. The texts {texts}.")
        for each in checked.recomputed:
            word = status_word(each["kind"], each["status"])
            click.echo(f"  {each['schema']}, {word}: {each['statement']}")
    sys.exit(1 if checked.problems else 0)


def _output_folder(which: str, project: Project) -> Path:
    from potato_site.project_file.blocks.project import ProjectKeys
    from potato_site.project_file.loading import read

    if which == project.slug:
        return Path(project.slug)
    file = read(which, lambda _: None)
    keys = file.block(ProjectKeys)
    return (keys and keys.output(file)) or Path(project.slug)


@contextmanager
def _output(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
    else:
        with writing(path), atomic_file(path) as file:
            yield file


def _delivered(counts: dict[str, int]) -> str:
    parts = (
        f"{words.lower()}: {counts[key]:,}" for key, words in rendering.DELIVERED.items() if counts.get(key)
    )
    return "; ".join(parts) or "no items"


def _print_stream(found: streams.StreamStatus) -> None:
    counts = (
        f"{name}: {found[name]:,}" for name in ("items", "waiting", "labelled", "released", "provisional")
    )
    click.echo(f"{click.style('The stream of ' + found['scheme'], bold=True)}: {'; '.join(counts)}")
    for line in filter(
        None, (found["trouble"], found["sentence"], *(each["sentence"] for each in found["alarms"]))
    ):
        click.echo(f"  {line}")


def _print_status(found: Mapping[str, Any]) -> None:
    for name, scheme in found["schemes"].items():
        click.echo(f"{click.style(name, bold=True)}: {_delivered(scheme['delivered'])}")
        for source, each in scheme["sources"].items():
            counts = f"{each['ok']:,} answered, {each['abstain']:,} abstained, {each['error']:,} failed"
            click.echo(
                f"  {source} ({each['version']}): {counts}; {each['calls']:,} calls, ${each['cost_usd']:,.2f}"
            )
        for contract, each in scheme["contracts"].items():
            word = status_word(each["kind"], each["status"])
            click.echo(f"  {contract}: {click.style(word, bold=True)}. {each['headline']}")
            more = (
                [f"About {count(each['labels_needed'], 'more label')} in all."]
                if each["labels_needed"]
                else []
            )
            for line in (*more, *each["notes"], f"Next: {each['next_step']}"):
                click.echo(f"    {line}")
    budgets = found["budgets"]
    limit = "" if budgets["human_labels"] is None else f", of a budget of {budgets['human_labels']:,}"
    click.echo(
        f"Human labels: {budgets['human_labels_given']:,} given, {budgets['human_labels_waiting']:,} waiting{limit}."
    )
