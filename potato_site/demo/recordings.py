"""A model's answers, kept in files so that the demo needs no server."""

from dataclasses import asdict
from pathlib import Path

import orjson

from judging import labellers, predictions, runs
from judging.asking.verdict import Verdict
from judging.models import Labeller, Version
from potato_site.demo.showcases import Showcase
from projects import jobs

BLANK = asdict(Verdict())


def path_of(showcase: Showcase, number: int) -> Path:
    return showcase.folder / f"recorded-{number + 1}.jsonl"


def version_of(showcase: Showcase, number: int, labeller: Labeller) -> Version:
    """Make the showcase's prompt of this number the labeller's current version."""
    project, prompt, labels = labeller.project, showcase.prompts[number], showcase.labels()
    scheme, items = project.schemes.get(), dict(project.items.values_list("external_id", "pk"))
    examples = [
        labellers.example(scheme, items[each], labels[each], why) for each, why in prompt.examples.items()
    ]
    return labellers.revise(
        labeller, scheme, rubric=prompt.rubric, examples=examples, settings=showcase.settings
    )


def write(version: Version, path: Path) -> None:
    """Every result as it came, failures too."""
    with path.open("wb") as file:
        for each in version.predictions.select_related("item").order_by("position"):
            verdict = Verdict(
                each.value, each.confidence, each.reasoning, each.error, each.raw, each.distribution
            )
            given = {key: value for key, value in asdict(verdict).items() if value != BLANK[key]}
            file.write(orjson.dumps({"id": each.item.external_id, **given}, option=orjson.OPT_APPEND_NEWLINE))


def play(path: Path, version: Version) -> None:
    """Store a recording as the version's answers, in a run that makes no call."""
    rows = {row.pop("id"): row for row in map(orjson.loads, path.read_bytes().splitlines())}
    items = version.labeller.project.items.values_list("pk", "position", "external_id")
    run = runs.start(version)
    assert run is not None
    predictions.save(run, [(pk, position, Verdict(**rows[name])) for pk, position, name in items])
    jobs.run_now(run.job)
