"""Machine labels and the certificate for exports, each after a pass that reads the latest answers."""

from collections.abc import Iterator
from typing import Any

from annotation.export.walk import Labelled, Progress
from certification.engine.jobs import pass_now
from certification.options import was_set_up
from projects.models import Project


def add_delivered(project: Project, items: Iterator[Labelled]) -> Iterator[Labelled]:
    if not project.studies.exists():
        yield from items
        return
    from certification import delivered  # it loads numpy and every kind of contract

    if was_set_up(project):  # no worker may have seen the latest changes
        pass_now(project, drawing=False)
    yield from delivered.with_machine_labels(project, items)


def latest_document(project: Project, progress: Progress | None = None) -> dict[str, Any]:
    """The project's certificate, up to date. Only for commands and jobs: the first call hashes the corpus."""
    from certification.documents import fingerprints, issuing

    pass_now(project, drawing=False)
    fingerprints.fingerprint_of(project, 0, project.item_count, progress)
    return issuing.project_document(project)
