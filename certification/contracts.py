"""Making, changing and removing contracts, and what a manager may tell the engine."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from pydantic import ValidationError

from annotation.options import Assignment
from annotation.setup.columns import sampled_columns
from certification.engine.waking import wake
from certification.kinds import Kind, kind_named
from certification.kinds.base import Names
from certification.models import Contract, Draw, Study
from certification.options import Engine
from judging import labellers
from judging.models import Labeller
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import Project, Scheme
from projects.option_fields import refusal_of
from projects.schemes import Question
from projects.words import free_name

MOST_CONTRACTS = 100
MOST_TIERS = 10
LONGEST_NAME = 150
ITEMS_READ = 1000  # for a column that only some items have


def checked_options(kind: Kind, question: Question, options: Mapping[str, Any]) -> dict[str, Any]:
    try:
        checked = kind.Options.model_validate(options)
    except ValidationError as error:
        raise refusal_of(error, "options") from error
    kind.check(question, checked)
    return dict(checked.model_dump(mode="json", exclude_defaults=True))


def options_of(contract: Contract) -> Any:
    return kind_named(contract.kind).Options.model_validate(contract.options)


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
) -> Contract:
    """Change `contract`, or the one of this name, or make one. A new one turns the engine on.

    `cascade` names labellers, the cheapest first. Without it the contract follows the project's cascade.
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
    contract.options = checked_options(kind_named(kind), scheme.question, options)
    _check_labellers(contract)
    for column in Names.COLUMN.among(options_of(contract)).values():
        _check_column(project, column)
    _share_cascade(contract, others.filter(scheme=scheme, kind=kind))
    verb = "Changed" if contract.pk else "Made"
    if turn_on and not contract.pk:
        Engine.of(project).model_copy(update={"enabled": True}).save(project)
    contract.save()
    actor.log("contract.saved", f'{verb} the contract "{contract}": {promise_of(contract)}')
    wake(project)
    return contract


def _check_labellers(contract: Contract) -> None:
    check_cascade(contract.project, contract.cascade)
    for name in [*contract.cascade, *Names.LABELLER.among(options_of(contract)).values()]:
        labeller = contract.project.labellers.filter(name=name).first()
        if labeller is None or contract.scheme not in labellers.schemes_of(labeller):
            raise Invalid(f"There is no labeller {name!r} that labels {contract.scheme.name}.")


def _check_column(project: Project, column: str) -> None:
    """A misspelt one would show only once the whole sample was labelled."""
    if not project.item_count or column in (known := sampled_columns(project)):
        return
    if not any(column in fields for fields in project.corpus().values_list("fields", flat=True)[:ITEMS_READ]):
        raise Invalid(f"The items have no column {column!r}. Their columns: {', '.join(known)}.")


def _share_cascade(contract: Contract, alike: QuerySet[Contract]) -> None:
    """Contracts that are tested as one have one cascade. A new one takes theirs, and a change moves them all."""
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
    """Its looks stay counted, and its certificates stay on record."""
    actor.log("contract.removed", f'Removed the contract "{contract}".')
    contract.delete()
    wake(actor.project)


def unused_name(project: Project, wanted: str) -> str:
    return free_name(wanted, project.contracts.values_list("name", flat=True))


def hand_out_only_requests(project: Project) -> None:
    """From now on people get what the engine asks for, and no other item."""
    Assignment.of(project).model_copy(update={"order": "engine"}).save(project)


def promise_of(contract: Contract) -> str:
    kind, question = kind_named(contract.kind), contract.scheme.question
    return kind.promise(question, kind.terms(question, [options_of(contract)]))


def default_cascade(project: Project, scheme: Scheme) -> list[Labeller]:
    """Those of the project's cascade that label this scheme, or else its first labeller that does."""
    able = {each.name: each for each in project.labellers.all() if scheme in labellers.schemes_of(each)}
    return [able[name] for name in Engine.of(project).cascade if name in able] or list(able.values())[:1]


def cascade_of(contract: Contract) -> list[str]:
    """The names of the labellers that the contract is about."""
    names = contract.cascade or [each.name for each in default_cascade(contract.project, contract.scheme)]
    return kind_named(contract.kind).tiers(names, options_of(contract))


def keeping(scheme: Scheme, labeller: Labeller) -> list[Contract]:
    """The contracts that keep this labeller's labels. One that certifies comes first."""
    accepting = (each for each in scheme.contracts.all() if kind_named(each.kind).accepts)
    own = (each for each in accepting if labeller.name in cascade_of(each))
    return sorted(own, key=lambda each: kind_named(each.kind).order)


def study_key(contract: Contract) -> str:
    """Contracts with one key are one piece of work. It holds no name, so a new name finds the old record."""
    if kind_named(contract.kind).accepts:
        return contract.kind
    return f"{contract.kind}:{digest([contract.options, contract.cascade])[:16]}"


def studies_of(contracts: Iterable[Contract]) -> QuerySet[Study]:
    found = Study.objects.none()
    for contract in contracts:
        found |= Study.objects.filter(scheme=contract.scheme_id, key=study_key(contract))
    return found


@transaction.atomic
def retest(actor: Actor, contracts: Sequence[Contract]) -> None:
    """Ask for a new look wherever these contracts are stale, violated or infeasible. One that is met stays."""
    studies_of(contracts).update(retests=F("retests") + 1)
    actor.log("contract.retest", f"Asked to certify again: {', '.join(map(str, contracts))}.")
    wake(actor.project)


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
    wake(actor.project)
