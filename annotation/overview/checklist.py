"""What a new project's manager should do next."""

from dataclasses import dataclass

from django.urls import reverse

from annotation.options import Assignment
from projects.access import Actor


@dataclass(frozen=True)
class Step:
    title: str
    about: str
    done: bool
    links: list[tuple[str, str]]  # the first is the thing to do


def steps(actor: Actor) -> list[Step]:
    project, within = actor.project, {"project": actor.project.pk}
    sharing = _sharing(Assignment.of(project))
    start = ("Start labelling", reverse("annotate", args=[project.slug]))
    preview = ("Preview the page", reverse("preview", args=[project.slug]))
    assignment = (
        "Change the assignment",
        reverse("admin:projects_project_panel", args=[project.pk, "assignment"]),
    )
    return [
        Step(
            "Add items",
            "Upload a spreadsheet or a JSON file, check the preview and pick the column to label.",
            project.item_count > 0,
            [("Import a file", reverse("import", args=[project.slug]))],
        ),
        Step(
            "Define a scheme",
            "Say what annotators are asked about each item: a choice of labels, spans, a rating, a number or text.",
            bool(actor.schemes),
            [("Add a scheme", reverse("admin:projects_scheme_add", query=within))],
        ),
        Step(
            "Invite people",
            f"Send a link to your annotators and reviewers, or do the work yourself. {sharing}",
            project.members.filter(active=True)[1:2].exists() or project.invitations.exists(),
            [
                ("Invite by link", reverse("admin:projects_invitation_add", query=within)),
                assignment,
                preview,
                start,
            ],
        ),
        Step(
            "Label",
            f"All is ready, and progress shows here from the first label. {sharing}",
            False,
            [
                start,
                assignment,
                ("Write instructions", reverse("admin:projects_project_change", args=[project.pk])),
            ],
        ),
    ]


def _sharing(options: Assignment) -> str:
    if options.order == "engine":
        return "People get only the items that contracts ask for."
    if options.labels_per_item == 1:
        return "Each item goes to one person."
    which = "Each item" if options.overlap_share == 1 else "A share of the items"
    return (
        f"{which} goes to {f'{options.labels_per_item} people' if options.labels_per_item else 'everyone'}."
    )
