"""Notices about contracts: status changes, page banners, the empty Label page and warnings before an edit."""

from collections.abc import Sequence

from django.conf import settings
from django.core.mail import send_mass_mail
from django.urls import reverse
from django.utils.translation import gettext

from annotation import routing
from certification import status, terms
from certification.badges import badge, status_word
from certification.figures import Figure
from certification.kinds import KINDS, accepting
from certification.models import Contract, Phase, Status
from certification.options import LabelBudget, is_on, was_set_up
from certification.sentences import Sentences
from certification.words import count
from judging.models import Labeller
from projects import jobs, webhooks
from projects.access import Actor
from projects.models import Role, Scheme
from projects.pages import Notice

ON_OVERVIEW = 3
LAPSES: dict[str, tuple[str, str]] = {
    Phase.VIOLATED: ("bad", "An audit found too many errors, so machine labels for {} are withdrawn."),
    Phase.STALE: ("warn", "A certificate for {} is stale, so its machine labels are withheld."),
}


def announce(contracts: Sequence[Contract], figure: Figure, previous: str) -> None:
    """Log a new status, send its webhook and mail a breach. Call it in the transaction that stores the status.

    That way each change is announced once.
    """
    project, scheme = contracts[0].project, contracts[0].scheme
    now = Sentences(figure, scheme.question)
    for contract in contracts:
        summary = f'The contract "{contract}" is now {status_word(contract.kind, now.status)}. {now.headline}'
        Actor.host(project, "the engine").log(f"contract.{now.status}", summary)
        payload = {
            "schema": scheme.name,
            "contract": contract.name,
            "kind": contract.kind,
            "population": figure.population.model_dump(),
            "status": str(now.status),
            "previous_status": str(previous),
            "accepted": figure.accepted,
            "certificate_id": figure.certificate_id,
            "headline": now.headline,
        }
        webhooks.announce(project, "contract_changed", payload)
    if settings.SENDS_MAIL and now.status == Status.VIOLATED and now.kind.accepts and now.lead:
        mail_managers.enqueue(project, text=f"{now.headline}\n\n{now.lead.advice}")


def lapses(actor: Actor) -> list[Notice]:
    """Notices for managers, on every page, of machine labels that are no longer delivered."""
    if not (actor.can(Role.MANAGER) and was_set_up(actor.project)):
        return []
    lapsed = actor.project.studies.filter(active=True, kind__in=accepting(), phase__in=list(LAPSES))
    url = reverse("contracts", args=[actor.project.slug])
    found = dict.fromkeys(lapsed.values_list("phase", "scheme__name"))
    return [Notice(LAPSES[phase][0], LAPSES[phase][1].format(scheme), url) for phase, scheme in found]


def standing(actor: Actor) -> list[Notice]:
    """The overview's notices on the latest contracts, without those that `lapses` shows."""
    project, notices = actor.project, []
    contracts = list(project.contracts.select_related("scheme").order_by("-pk")[:ON_OVERVIEW])
    if not contracts:
        return []
    state, url = status.state_of(project), reverse("contracts", args=[project.slug])
    for contract in contracts:
        now = Sentences(status.figure_of(contract, state), contract.scheme.question)
        if now.status not in LAPSES:
            tone = "good" if badge(contract.kind, now.status).tone == "good" else "info"
            notices.append(Notice(tone, f"Contract on {contract.scheme.name}: {now.headline}", url))
    return list(dict.fromkeys(notices))


def why_no_work(actor: Actor) -> str:
    """The reason that the Label page is empty. It reveals no result."""
    project = actor.project
    if not is_on(project):
        return ""
    active = project.studies.filter(active=True)
    studies = list(active.values_list("phase", "report__idle", "report__run"))
    if active.filter(report__has_key="failed_source").exists():
        return gettext("The model has stopped before its end. Items will come once it is working again.")
    if any(run for _, _, run in studies):
        return gettext("The model is still labelling. Items will come once it has finished.")
    if any(phase in (Phase.PILOT, Phase.LOOK) for phase, _, _ in studies):
        if routing.stranded(project):
            return gettext(
                "The rest of this sample waits for a manager: some items are paused, or kept for other people."
            )
        return gettext(
            "You have done your part of this sample. More items may come a few seconds after its last label."
        )
    if any(not idle for _, idle, _ in studies):
        return gettext("The next items are being chosen.")
    limit = LabelBudget.of(project).labels
    if limit is not None and status.budgets(project, status.state_of(project))["human_labels_given"] >= limit:
        return gettext("The project's budget of labels is spent.")
    return gettext("The project needs no more labels from you for now.") * bool(studies)


def at_stake(scheme: Scheme, labeller: str | None = None) -> list[str]:
    """Warnings of the certificates that a change to the scheme's meaning, or to this labeller, would make stale."""
    found, state = [], status.state_of(scheme.project)
    for contract in scheme.contracts.all():
        if not KINDS[contract.kind].certifies or (labeller and labeller not in terms.cascade_of(contract)):
            continue
        if (figure := status.figure_of(contract, state)).finished:
            withheld = (
                f", and its {count(figure.accepted, 'machine label is', 'machine labels are')} withheld"
                * bool(figure.accepted)
            )
            found.append(f"The certificate of “{contract}” goes stale{withheld}.")
    return found


def resting_on(labeller: Labeller) -> list[str]:
    schemes = labeller.project.schemes.filter(contracts__isnull=False).distinct()
    return [each for scheme in schemes for each in at_stake(scheme, labeller.name)]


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
