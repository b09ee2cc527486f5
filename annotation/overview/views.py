"""The Overview tab."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation import totals
from annotation.overview import checklist, figures
from projects import charts
from projects.access import Actor
from projects.pages import OVERVIEW_NOTICES, project_page

PEOPLE_SHOWN = 100
LABELS_SHOWN = 12


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    progress = figures.progress(actor)
    news = [notice for source in OVERVIEW_NOTICES for notice in source(actor)]
    if progress and not progress["labels"]:
        steps = checklist.steps(actor)
        return render(
            request,
            "annotation/overview/start.html",
            {"news": news, "steps": steps, "now": next(each for each in steps if not each.done)},
        )
    return render(
        request,
        "annotation/overview/progress.html",
        {"news": news, "progress": progress, **(_laid_out(progress) if progress else {})},
    )


def _laid_out(progress: dict[str, Any]) -> dict[str, Any]:
    people = [
        {**person, "week": person["by_day"][-figures.WEEK :]} for person in progress["people"][:PEOPLE_SHOWN]
    ]
    bars = charts.bars("Labels", [day.isoformat() for day in progress["days"]], progress["by_day"])
    return {
        "people": people,
        "week": progress["days"][-figures.WEEK :],
        "week_labels": sum(progress["by_day"][-figures.WEEK :]),
        "busiest": max((count for person in people for count in person["week"]), default=0),
        "chart": any(progress["by_day"])
        and charts.figure([bars], xaxis={"tickformat": "%-d %b"}, yaxis=charts.axis("Labels")),
        "why_withheld": totals.TOO_FEW,
        "schemes": [
            (name, sum(counts.values()), list(counts.items())[:LABELS_SHOWN], len(counts) > LABELS_SHOWN)
            for name, counts in progress["label_counts"].items()
        ],
    }
