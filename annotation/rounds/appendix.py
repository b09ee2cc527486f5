"""The codebook as Markdown for a paper's appendix: its wording, its rounds and its changes. It names nobody."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from annotation.codebook import history
from annotation.export.card import escaped, quoted
from annotation.models import ExcludedAnswer
from annotation.round_models import Round
from annotation.rounds import reports
from projects.access import Actor
from projects.models import Scheme
from projects.templatetags.ui import estimate
from projects.words import count

METHOD = (
    "Figures come with their 95% interval and n, the number of items that two or more people labelled. "
    "People are those whose answers count. Each person's "
    "last blind answer in the round is used, or else their first. The intervals take the items to be a random sample "
    "and the people to be fixed. The interval for a change joins the two rounds' intervals, and allows for the items "
    "that they share. A pilot's answers are not among the project's labels."
)


def download(actor: Actor) -> HttpResponse:
    disposition = content_disposition_header(True, f"{actor.project.slug[:50]}-codebook.md") or ""
    return HttpResponse(
        markdown(actor),
        content_type="text/markdown; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def markdown(actor: Actor) -> str:
    project = actor.project
    parts = [f"# Codebook: {escaped(project.name)}"]
    if project.instructions:
        parts += ["## Instructions", quoted(project.instructions)]
    for scheme in project.schemes.all():
        parts += [*_wording(scheme), *_rounds(actor, scheme), *_changes(scheme)]
    return "\n\n".join([*parts, *["## Method", METHOD] * project.rounds.exists()]) + "\n"


def _table(heads: list[str], rows: list[list[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (heads, ["---"] * len(heads), *rows))


def _wording(scheme: Scheme) -> Iterator[str]:
    yield f"## {escaped(scheme.name)}"
    if latest := scheme.codebook.last():
        wording = latest.wording
        yield f"Version {latest.number}, of {latest.created_at:%Y-%m-%d}."
        yield quoted("\n\n".join([wording["description"] or scheme.name, *history.option_lines(wording)]))
        if labels := wording["labels"]:
            named = ([history.label_line(each | {"tooltip": ""}), each["tooltip"]] for each in labels)
            yield _table(["Label", "Definition"], [list(map(escaped, each)) for each in named])


def _rounds(actor: Actor, scheme: Scheme) -> Iterator[str]:
    rows, notes = [], []
    for row in reports.by_round(actor, scheme, scheme.project.rounds.all()):
        round_, figures, change = row["round"], row["figures"] or {}, row["change"] or {}
        rows.append(
            [
                f"{round_.number}{' (pilot)' * round_.pilot}{' (open)' * (not round_.ended_at)}",
                row["version"],
                f"{round_.size:,}: {escaped(round_.source)}",
                figures.get("people", "–"),
                estimate(figures.get("alpha")),
                estimate(figures.get("raw_agreement"), "percent"),
                estimate(change.get("alpha") or change.get("raw_agreement")),
            ]
        )
        notes += [*_left_out(round_), *change.get("notes", [])]
        notes += [reports.NOT_BLIND.format(round_.number)] * bool(figures.get("not_blind"))
        if not row["report"].current or row["report"].withheld:
            notes.append(
                f"The figures of round {round_.number} are missing or out of date. Download this again later."
            )
    if rows:
        yield "### Rounds"
        raw = "Mean F1" if scheme.question.marks_text else "Raw agreement"
        heads = [
            "Round",
            "Version",
            "Items",
            "People",
            "Krippendorff's alpha",
            raw,
            "Change from the round before",
        ]
        yield _table(heads, rows)
        yield from dict.fromkeys(notes)


def _left_out(round_: Round) -> Iterator[str]:
    rejected = ExcludedAnswer.objects.filter(
        request__in=round_.tasks.values("request"), rejection__isnull=False
    )
    if people := rejected.values("member").distinct().count():
        yield f"Round {round_.number} leaves out the rejected work of {count(people, 'person', 'people')}."
    if items := (round_.size or 0) - round_.tasks.values("item").distinct().count():
        yield f"Round {round_.number} leaves out {count(items, 'withdrawn item')}."


def _changes(scheme: Scheme) -> Iterator[str]:
    later = history.revisions(scheme, list(scheme.codebook.all()))[1:]
    if later:
        yield "### Changes"
    for each in later:
        yield f"Version {each.version.number}, of {each.version.created_at:%Y-%m-%d}. {each.kind}."
        yield "\n".join(
            f"- {'Added' if line[0] == '+' else 'Removed'}: {escaped(line[2:])}" for line in each.diff
        )
