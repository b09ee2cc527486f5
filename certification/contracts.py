"""A manager's actions on contracts: save, close, remove, retest, end a sample early, and put a judge under one."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import F, Max, QuerySet
from pydantic import ValidationError

from annotation import queue
from annotation.columns import require_columns
from annotation.options import Assignment
from certification import status
from certification.engine.jobs import queue_pass
from certification.kinds import ContractKind, kind_named, title_of
from certification.kinds.base import Names
from certification.models import Certificate, Contract, Draw, Phase
from certification.options import Engine, is_on
from certification.streams.status import displaced_by_contract
from certification.terms import cascade_of, options_of, promise_of, studies_of, terms_of
from judging import labellers
from judging.models.alignment import Judge
from projects import jobs
from projects.access import Actor
from projects.errors import Conflict, Invalid, NeedsConfirmation
from projects.models import Project, Scheme
from projects.option_fields import refusal_of
from projects.schemes import Question
from projects.words import free_name

MOST_CONTRACTS = 100
MOST_TIERS = 10
LONGEST_NAME = 150


def checked_options(kind: ContractKind, question: Question, options: Mapping[str, Any]) -> dict[str, Any]:
    try:
        checked = kind.Options.model_validate(options)
    except ValidationError as error:
        raise refusal_of(error, "options") from error
    kind.check(question, checked)
    return dict(checked.model_dump(mode="json", exclude_defaults=True))


@transaction.atomic
def save(
    actor: Actor,
    scheme: Scheme,
    kind: str,
    options: Mapping[str, Any],
    *,
    name: str = "",
    cascade: Sequence[str] = (),
    contract: Contract | None = None,
    turn_on: bool = True,
    confirmed: bool = False,
) -> Contract:
    """Change `contract`, or the one of this name, or make one. A new one turns the engine on.

    `cascade` names labellers, the cheapest first. Without it the contract follows the project's cascade.
    One that would withhold a stream's labels must be `confirmed`.
    """
    project, name = actor.project, name.strip() or f"{kind}:{scheme.name}"
    project.lock()
    contract = contract or project.contracts.filter(name=name).first() or Contract(project=project)
    others = project.contracts.exclude(pk=contract.pk)
    if len(name) > LONGEST_NAME:
        raise Invalid(f"A contract's name can have at most {LONGEST_NAME} characters.")
    if others.filter(name=name).exists():
        raise Conflict(f"There is already a contract called {name!r}.")
    if others.count() >= MOST_CONTRACTS:
        raise Invalid(f"A project can have at most {MOST_CONTRACTS} contracts.")
    contract.name, contract.scheme, contract.kind, contract.cascade = name, scheme, kind, list(cascade)
    contract.title, contract.closed = title_of(name, kind_named(kind).name), False
    contract.options = checked_options(kind_named(kind), scheme.question, options)
    _check_labellers(contract)
    # A misspelt column would show only once the whole sample was labelled.
    require_columns(project, Names.COLUMN.among(options_of(contract)).values())
    _share_cascade(contract, others.filter(scheme=scheme, kind=kind))
    if kind_named(kind).accepts and not confirmed and (lost := displaced_by_contract(scheme)):
        raise NeedsConfirmation(lost)
    verb = "Changed" if contract.pk else "Made"
    if turn_on and not contract.pk:
        Engine.of(project).model_copy(update={"enabled": True}).save(project)
    contract.save()
    actor.log("contract.saved", f'{verb} the contract "{contract}": {promise_of(contract)}')
    queue_pass(project)
    return contract


def _check_labellers(contract: Contract) -> None:
    check_cascade(contract.project, contract.cascade)
    for name in [*contract.cascade, *Names.LABELLER.among(options_of(contract)).values()]:
        labeller = contract.project.labellers.filter(name=name).first()
        if labeller is None or contract.scheme not in labellers.schemes_of(labeller):
            raise Invalid(f"There is no labeller {name!r} that labels {contract.scheme.name}.")


def _share_cascade(contract: Contract, alike: QuerySet[Contract]) -> None:
    """Keep one cascade for contracts that are tested as one. A new one takes theirs, and a change applies to all."""
    other = alike.first()
    if other is None or not kind_named(contract.kind).accepts:
        return
    if contract.pk:
        alike.update(cascade=contract.cascade)
    elif contract.cascade in ([], cascade_of(other)):
        contract.cascade = other.cascade
    else:
        raise Invalid(f'"{other}" uses other labellers for this scheme, and the two are tested as one.')


def check_cascade(project: Project, names: Sequence[str]) -> None:
    if len(names) > MOST_TIERS or len(set(names)) < len(names):
        raise Invalid(f"A cascade names at most {MOST_TIERS} labellers, and each of them once.")
    known = list(project.labellers.values_list("name", flat=True))
    for name in names:
        if name not in known:
            raise Invalid(f"There is no labeller {name!r}. The labellers: {', '.join(known) or 'none yet'}.")


@transaction.atomic
def remove(actor: Actor, contract: Contract) -> None:
    """Delete the contract. Its looks stay counted, and its certificates stay on record."""
    actor.log("contract.removed", f'Removed the contract "{contract}".')
    contract.delete()
    queue_pass(actor.project)


def unused_name(project: Project, wanted: str) -> str:
    return free_name(wanted, project.contracts.values_list("name", flat=True))


def hand_out_only_requests(project: Project) -> None:
    """Give annotators only the items that the engine asks for."""
    Assignment.of(project).model_copy(update={"order": "engine"}).save(project)


def withdrawn_by(
    contract: Contract, options: Mapping[str, Any], cascade: Sequence[str], scheme: Scheme
) -> int:
    """How many certified labels would be withheld if the contract, new or not, were saved like this."""
    kind, state = kind_named(contract.kind), status.state_of(contract.project)
    stored = Contract.objects.filter(pk=contract.pk).first()
    others = list(scheme.contracts.filter(kind=contract.kind).exclude(pk=contract.pk))
    if not (kind.accepts and kind.certifies) or not (serving := stored or next(iter(others), None)):
        return 0
    figure = status.figure_of(serving, state)
    after = Contract(
        project=contract.project, scheme=scheme, kind=contract.kind, options=options, cascade=list(cascade)
    )
    if stored and (stored.scheme != scheme or cascade_of(after) != cascade_of(stored)):
        return figure.accepted
    wanted = terms_of([after, *others])
    return sum(
        part.accepted
        for part in figure.finished
        if part.tested and not kind.implies(part.tested.terms, wanted)
    )


@transaction.atomic
def close(actor: Actor, contract: Contract) -> None:
    """Stop the contract from testing more items. Its certificates that are in force stay so."""
    Contract.objects.filter(pk=contract.pk).update(closed=True)
    actor.log("contract.closed", f'Closed the contract "{contract}". Its certified labels stay.')
    queue_pass(actor.project)


@transaction.atomic
def retest(actor: Actor, contracts: Sequence[Contract], *, anew: bool = False) -> None:
    """Ask for a new look wherever these contracts are stale, violated, infeasible or fall short.

    A certificate that is in force stays, unless it is to be tested `anew`.
    """
    state = status.state_of(actor.project)
    for contract in contracts:
        studies, figure = studies_of([contract]), status.figure_of(contract, state)
        renewable = [
            part.population.start
            for part in figure.parts
            if status.falls_short(figure) or (anew and status.may_renew(figure, part))
        ]
        last = Certificate.objects.filter(study__in=studies).aggregate(last=Max("id", default=0))["last"]
        studies.filter(start__in=renewable).update(given_up=last)
        studies.update(retests=F("retests") + 1)
    actor.log("contract.retest", f"Asked to certify again: {', '.join(map(str, contracts))}.")
    queue_pass(actor.project)


@transaction.atomic
def stop_waiting(actor: Actor, contract: Contract, sample: int | None = None) -> None:
    """End one open sample as it is: the one with this id, or the oldest that is no audit.

    In a look or an audit its unanswered items count against the machine, so no other sample may end with it.
    """
    draws = Draw.objects.filter(study__in=studies_of([contract]), ended_at=None, team=1)
    draw = (draws.filter(certificate=None) if sample is None else draws.filter(pk=sample)).first()
    if draw is None:
        raise Conflict("That sample has ended already, or is not one that can end early.")
    draws.filter(pk=draw.pk).update(closing=True)
    actor.log("contract.stop_waiting", f'Stopped waiting for the sample of "{contract}".')
    queue_pass(actor.project)


def draws_ahead(project: Project) -> bool:
    """Whether a contract may yet ask for blind labels: for a look, or for an audit."""
    if not (is_on(project) and project.contracts.exists()):
        return False
    states = project.studies.filter(active=True).values_list("phase", "report__idle", "report__audit__due")
    return not states or any(
        not idle or phase in (Phase.STALE, Phase.VIOLATED) or due for phase, idle, due in states
    )


@transaction.atomic
def put_under_contract(
    actor: Actor,
    judge: Judge,
    kind: str,
    terms: Mapping[str, Any],
    *,
    name: str,
    only_requests: bool,
    confirmed: bool = False,
) -> Contract:
    """Make a contract on the judge's own labeller, so that its stored verdicts are not paid for again."""
    from judging.alignment import examples, rubrics  # slow to load, and no command needs them

    queue.require_open(actor.project)
    # More examples, or a draft that arrived now, would be a new version, and the certificate would go stale.
    examples.stop_picking(judge)
    if writing := rubrics.proposal_under_way(judge):
        jobs.cancel(writing)
    name = unused_name(actor.project, name)
    contract = save(
        actor, judge.scheme, kind, terms, name=name, cascade=[judge.labeller.name], confirmed=confirmed
    )
    if only_requests:
        hand_out_only_requests(actor.project)
    if studies_of([contract]).exists():  # an earlier contract may have left a stale certificate
        retest(actor, [contract])
    return contract
