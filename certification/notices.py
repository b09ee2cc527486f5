"""Telling people that a contract's status has changed."""

from collections.abc import Sequence

from django.conf import settings
from django.core.mail import send_mass_mail
from django.urls import reverse

from certification import signals
from certification.engine.waking import was_set_up
from certification.kinds import accepting
from certification.models import Contract, Status, Study
from projects import jobs
from projects.access import Actor
from projects.models import Role
from projects.pages import Notice

ON_OVERVIEW = 3
LAPSES: dict[str, tuple[str, str]] = {
    Status.VIOLATED: ("bad", "An audit found too many errors, so the machine labels for {} are withdrawn."),
    Status.STALE: ("warn", "The certificate for {} is stale, so its machine labels are withheld."),
}


def announce(study: Study, contracts: Sequence[Contract], previous: str | None) -> None:
    """Call in the transaction that stores the new status, so that each change is told once."""
    project, report = study.project, study.report
    for contract in contracts:
        summary = f'The contract "{contract}" is now {study.status}. {report["headline"]}'
        Actor.host(project, "the engine").log(f"contract.{study.status}", summary)
        payload = {
            "schema": study.scheme.name,
            "contract": contract.name,
            "kind": contract.kind,
            "batch": study.batch.name,
            "status": str(study.status),
            "previous_status": previous,
            "accepted": study.certificate.accepted if study.certificate and study.status == Status.MET else 0,
            "certificate_id": report["certificate_id"],
            "headline": report["headline"],
        }
        signals.contract_changed.send(Contract, project=project, payload=payload)
    if (
        settings.SENDS_MAIL
        and study.status == Status.VIOLATED
        and study.certificate
        and study.certificate.withdrawn_at
    ):
        mail_managers.enqueue(project, text=f"{report['headline']}\n\n{report['next_step']}")


def lapses(actor: Actor) -> list[Notice]:
    """For managers, on every page: machine labels that are no longer delivered."""
    if not (actor.can(Role.MANAGER) and was_set_up(actor.project)):
        return []
    lapsed = actor.project.studies.filter(active=True, kind__in=accepting(), status__in=list(LAPSES))
    url = reverse("contracts", args=[actor.project.slug])
    found = dict.fromkeys(lapsed.values_list("status", "scheme__name"))
    return [Notice(LAPSES[status][0], LAPSES[status][1].format(scheme), url) for status, scheme in found]


def standing(actor: Actor) -> list[Notice]:
    """For the overview: where the latest work under contracts stands. Lapses are told on every page."""
    studies = actor.project.studies.filter(active=True).exclude(status__in=list(LAPSES)).order_by("-pk")
    url = reverse("contracts", args=[actor.project.slug])
    return [
        Notice("good" if status == Status.MET else "info", f"Contract on {scheme}: {report['headline']}", url)
        for status, scheme, report in studies.values_list("status", "scheme__name", "report")[:ON_OVERVIEW]
        if report.get("headline")
    ]


@jobs.job("Tell the managers of a breach")
def mail_managers(run: jobs.Run, text: str) -> dict[str, int]:
    project = run.project
    managers = project.members.filter(role=Role.MANAGER, active=True, user__is_active=True).exclude(
        user__email=""
    )
    subject = " ".join(f"{project.name}: machine labels were withdrawn".split())
    body = f"{text}\n\n{settings.SITE_URL}{reverse('contracts', args=[project.slug])}\n"
    addresses = managers.values_list("user__email", flat=True)
    return {"sent": send_mass_mail([(subject, body, None, [address]) for address in addresses])}
