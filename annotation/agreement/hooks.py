from typing import Any

from django.dispatch import receiver

from annotation.agreement.reports import AgreementReport, AnchoringReport
from projects import signals
from projects.models import Project


@receiver(signals.upkeep)
def update_reports(project: Project, **_: Any) -> None:
    for scheme in project.schemes.all():
        AgreementReport(scheme).keep_current()
        AnchoringReport(scheme).keep_current()
