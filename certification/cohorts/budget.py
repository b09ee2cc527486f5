"""The budget of human labels. Evidence is paid for first, then audits, and verifying takes what is left."""

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.ledger import requests_for
from annotation.models import Purpose, Request
from certification.options import LabelBudget
from projects.models import Project

EVIDENCE = (Purpose.CALIBRATE, Purpose.CERTIFY, Purpose.AUDIT)
REST = (Purpose.VERIFY, Purpose.CONTROL)  # the items that the machine may not keep, and their blind share
PURPOSES = (*EVIDENCE, *REST)


def waiting_to_verify(project: Project) -> QuerySet[Request]:
    return requests_for(project, REST, Request.Status.OPEN).filter(free_at__lte=timezone.now())


def unskipped(requests: QuerySet[Request]) -> QuerySet[Request]:
    """These requests, less those on an item that somebody has skipped, which may wait for ever."""
    return requests.filter(
        ~Exists(Request.objects.filter(item=OuterRef("item"), status=Request.Status.SKIPPED))
    )


def labels_spent(project: Project) -> int:
    """Labels given or asked for. A skip costs nothing."""
    return requests_for(project, PURPOSES, Request.Status.OPEN, Request.Status.DONE).count()


def left_for_evidence(project: Project) -> int | None:
    """The labels left in the budget once untaken verify requests are withdrawn, or None where there is no limit."""
    limit = LabelBudget.of(project).labels
    return (
        None if limit is None else max(0, limit - labels_spent(project) + waiting_to_verify(project).count())
    )
