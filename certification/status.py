"""The status of a project's contracts.

All of it comes from what passes have stored: reading it draws nothing and costs no look.
"""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import Any, cast

from annotation import ledger, routing
from annotation.models import Request
from annotation.options import Assignment
from certification import delivered, pins, replies, terms
from certification.figures import Figure, Part, Population
from certification.kinds import KINDS, ContractKind
from certification.models import Contract, Draw, EngineState, Phase, Status, Study, Summary
from certification.options import Engine, LabelBudget
from certification.sentences import STARTS, Sentences
from certification.words import count
from judging import labellers, runs, spending
from judging.models import Labeller
from judging.options import ModelBudget
from projects.models import Project, Scheme

COUNTDOWN_STEP = 10
UNREAD = "The engine has yet to read the latest change."
CLOSED = "This contract is closed, so it does not test them."
# Every contract has these keys, whatever its kind and state.
EMPTY = dict.fromkeys(("coverage", "acceptance", "estimates", "alt_test", "projection"))
FROM_LEAD = set(replies.FromLead.__annotations__)


def state_of(project: Project) -> EngineState:
    state = EngineState.objects.filter(project=project).first() or EngineState()
    state.project = project
    return state


def scheme_tally(state: EngineState, scheme: Scheme) -> dict[str, Any]:
    """The scheme's label counts from the last pass. Items added since then count as pending."""
    counts = {"items": 0, "multi_rater_items": 0, "tied": 0, "earlier_meaning": 0}
    tally: dict[str, Any] = counts | {
        key: {} for key in ("delivered", "accepted_by_study", "accepted_by_source_version")
    }
    tally |= state.tally.get("schemes", {}).get(str(scheme.pk), {})
    if (since := state.project.item_count - tally["items"]) > 0:
        pending = f"none:{delivered.PENDING}"
        tally["delivered"] = tally["delivered"] | {pending: tally["delivered"].get(pending, 0) + since}
    return tally


def tested_with(contract: Contract) -> list[Contract]:
    """The contracts that are tested as one with this contract, itself included."""
    alike = contract.scheme.contracts.filter(kind=contract.kind)
    return [each for each in alike if terms.study_key(each) == terms.study_key(contract)]


def figure_of(contract: Contract, state: EngineState) -> Figure:
    studies = terms.studies_of([contract]).filter(active=True).defer("memory", "diagnostics")
    summary = Summary.objects.filter(scheme=contract.scheme_id, key=terms.study_key(contract)).first()
    return figure_from(tested_with(contract), list(studies), summary, state)


def figure_from(
    together: Sequence[Contract], studies: Sequence[Study], summary: Summary | None, state: EngineState
) -> Figure:
    """The `Figure` of contracts tested as one. Items with no study are a part too, so that none is overlooked."""
    scheme, kind, items = together[0].scheme, KINDS[together[0].kind], state.project.item_count
    wanted = terms.terms_of(together)
    accepted = scheme_tally(state, scheme)["accepted_by_study"]
    parts = []
    end = 0

    def unreached(start: int, stop: int) -> list[Part]:
        gone = state.project.withdrawn().filter(position__gte=start, position__lt=stop).count()
        population = Population(start=start, stop=stop, items=items, withdrawn=gone)
        if all(contract.closed for contract in together):
            return [
                Part(population=population, phase=Phase.INFEASIBLE, reason=CLOSED, idle=True, labels_needed=0)
            ]
        if start and kind.defers(population.size, state.project.size):
            return [Part(population=population, phase=Phase.DEFERRED, idle=True, labels_needed=0)]
        return [Part(population=population, phase=Phase.WAITING, reason=UNREAD * bool(start), advice=STARTS)]

    def is_counted(study: Study, part: Part) -> bool:
        """Whether the project's counts and estimates include this cohort. A pass stores them after its outcome."""
        if kind.pools:
            return summary is not None and part.certificate_id in summary.combined.get("certificates", ())
        return str(study.pk) in accepted or not (kind.accepts and kind.certifies)

    for study in (each for each in studies if each.stop <= items):
        parts += unreached(end, study.start) if end < study.start else []
        concluded = study.phase in (Phase.FINISHED, Phase.VIOLATED, Phase.INCONCLUSIVE)
        still_counted = concluded and not (kind.accepts or kind.allows_for_withdrawn)
        since, end = study.report.get("withdrawn_since", 0) * still_counted, study.stop
        gone = study.report.get("withdrawn", 0) - since
        population = Population(start=study.start, stop=study.stop, items=items, withdrawn=gone, since=since)
        kept = accepted.get(str(study.pk), 0) if study.phase == Phase.FINISHED else 0
        part = Part(**study.report, population=population, phase=study.phase, accepted=kept)
        unread = (
            not part.tested
            or state.exclusions < state.project.exclusions
            or part.meaning != scheme.prompt_meaning
            or not kind.implies(part.tested.terms, wanted)
        )
        if (part.phase.passed and unread) or (part.phase == Phase.FINISHED and not is_counted(study, part)):
            part = Part(population=population, phase=Phase.WAITING, reason=UNREAD, advice=STARTS)
        parts.append(part)
    parts += unreached(end, items) if end < items else []
    pooled = [part.certificate_id for part in parts if part.phase == Phase.FINISHED]
    combined = summary.combined if summary and summary.combined.get("certificates") == pooled else {}
    return Figure(
        kind=kind.name,
        terms=wanted,
        population=Population.project(items, [part.population for part in parts]),
        parts=parts,
        combined=combined,
        displaced=kind.accepts and not kind.certifies and _has_certifying_contract(scheme),
    )


def _has_certifying_contract(scheme: Scheme) -> bool:
    certifying = [name for name, kind in KINDS.items() if kind.accepts and kind.certifies]
    return scheme.contracts.filter(kind__in=certifying, closed=False).exists()


def claims(said: Sentences) -> replies.Claims:
    """What a contract says of its project, as the API, the commands and the certificate give it."""
    figure, kind, lead = said.figure, said.kind, said.lead
    audits = [part.audit for part in figure.parts if part.audit]
    needed = [part.labels_needed for part in figure.parts]
    from_lead = lead.model_dump(include=FROM_LEAD) if lead else dict.fromkeys(FROM_LEAD) | {"cascade": []}
    stored = cast(replies.Claims, EMPTY | kind.whole(figure) | from_lead)
    found: replies.Claims = {
        **stored,
        "kind": kind.name,
        "status": said.status.value,
        "certified": said.status == Status.MET and kind.certifies,
        "population": figure.population.model_dump(),
        "headline": said.headline,
        "statement": said.headline,
        "notes": said.notes,
        "accepted": figure.accepted,
        "n_cert": sum(part.n_cert for part in figure.parts),
        "labels_needed": sum(filter(None, needed))
        if any(needed) or (needed and None not in needed)
        else None,
        "audit": audits[0].model_dump() if len(audits) == 1 else None,
        "audits_breached": any(audit.result and audit.result["breached"] for audit in audits),
        "certificate_id": figure.certificate_id,
        "contract_version_id": figure.certificate_id,
        "cohorts": [
            part.model_dump(mode="json") | {"status": part.status.value, "statement": said.of_part(part)}
            for part in figure.parts
        ],
    }
    if kind.accepts and any(part.tested for part in figure.parts):
        found["coverage"] = figure.accepted / (figure.population.size or 1)
    return found


def of_contract(
    contract: Contract, state: EngineState, figure: Figure | None = None
) -> replies.ContractStatus:
    """The contract's claims, with what a manager can do next."""
    said = Sentences(figure or figure_of(contract, state), contract.scheme.question)
    found, tally, parts = claims(said), scheme_tally(state, contract.scheme), said.figure.parts
    headline, next_step = found["headline"], _next_step(said, state, tally)
    # Routing changes without a pass, so this is read now, and stays out of the `statement` that a certificate has.
    if stranded := _stranded(contract.project, parts):
        items = count(sum(each.items for each in stranded), "sampled item")
        headline += f" Nobody may take {items}, so the sample cannot end."
        reasons = "; ".join(each.reason for each in stranded[: routing.MOST_NOTICES])
        next_step = f"Let somebody take the {items}, under Items › Subsets: {reasons}. {next_step}"
    return {
        **found,
        "headline": headline,
        "schema": contract.scheme.name,
        "options": terms.options_of(contract).model_dump(mode="json"),
        "promise": terms.promise_of(contract),
        "notes": [*found["notes"], *_notes(contract, said.kind, tally)],
        "next_step": next_step,
        "can_retest": any(part.can_retest and not part.phase.passed for part in parts)
        or falls_short(said.figure),
        "can_test_anew": any(may_renew(said.figure, part) for part in parts),
    }


def _stranded(project: Project, parts: Sequence[Part]) -> list[routing.Stranded]:
    """The items of these parts' open samples that routing keeps from everyone."""
    if not routing.is_on(project):
        return []
    samples = Draw.objects.filter(pk__in=[part.sample.id for part in parts if part.sample])
    items = {item for draw in samples for item in draw.arrays["items"].tolist()}
    return routing.stranded(project, among=items) if items else []


def falls_short(figure: Figure) -> bool:
    """Whether every sample is in, and only a new one could meet the contract."""
    done = all(part.status == Status.MET for part in figure.parts)
    return done and KINDS[figure.kind].needs_new_sample(figure)


def may_renew(figure: Figure, part: Part) -> bool:
    """Whether a new look could do better than a passed one: the promise is looser now, or cannot be completed."""
    tested = part.tested if part.phase == Phase.FINISHED else None
    looser = tested and KINDS[figure.kind].may_gain(tested.terms, figure.terms)
    return bool(looser or (part.phase == Phase.COMPLETING and part.can_retest))


def _notes(contract: Contract, kind: ContractKind, tally: dict[str, Any]) -> list[str]:
    if not kind.accepts:
        return []
    notes = []
    if tied := tally["tied"]:
        notes.append(
            f"People are tied on {count(tied, 'item')}. A tie has no label until a reviewer decides."
        )
    if earlier := tally["earlier_meaning"]:
        notes.append(
            f"People labelled {count(earlier, 'item')} before the meaning last changed. Those labels are exported "
            "with their codebook version, and are no evidence."
        )
    if len(together := tested_with(contract)) > 1:
        notes.append(
            f"These contracts are tested as one, at the strictest of their terms: {', '.join(map(str, together))}."
        )
    if Assignment.of(contract.project).order != "engine":
        notes.append(
            "Once the engine's requests run out, people are also handed the other items, accepted ones included. "
            "To spare them that, set the order of assignment to “engine”."
        )
    return notes


def _next_step(said: Sentences, state: EngineState, tally: dict[str, Any]) -> str:
    kind, lead = said.kind, said.lead
    if lead is None:
        return STARTS
    if not kind.accepts:
        if lead.status != Status.MET:
            return lead.advice
        report = "Report it. The certificate has a paragraph for a paper."
        choose = "Choose a target, and make a contract that keeps machine labels."
        return kind.shortfall(said.figure) or (report if kind.certifies else choose)
    if lead.phase not in (Phase.FINISHED, Phase.COMPLETING, Phase.INFEASIBLE):
        return lead.advice
    rest = _about_pending(state, tally)
    if lead.phase == Phase.FINISHED:
        audit = " People also label a few accepted items blind, as an audit." * any(
            part.sample for part in said.figure.parts
        )
        which = f" for “{said.question.name}”" * (len(state.tally.get("schemes", ())) > 1)
        return (
            f"Export the labels. {rest}{audit}"
            if rest
            else f"Every item has a label{which}. Export them.{audit}"
        )
    return f"{rest or 'People have labelled every item.'} {lead.advice}".strip()


def _about_pending(state: EngineState, tally: dict[str, Any]) -> str:
    """A sentence on what is happening to the items that have no label, if there are any."""
    if not (pending := tally["delivered"].get(f"none:{delivered.PENDING}", 0)):
        return ""
    ties = "Decide the ties under Label › Review." * bool(tally["tied"])
    if pending <= tally["tied"]:
        return ties
    spent, items = budgets(state.project, state), count(pending - tally["tied"], "item has", "items have")
    if spent["human_labels_waiting"]:
        rest = f"{items} no label yet, and people are asked for them on the Label tab."
    elif spent["human_labels"] is not None and spent["human_labels_given"] >= spent["human_labels"]:
        rest = f"The budget of labels is spent, so {items} no label. Raise it to have people label them."
    else:
        rest = f"{items} no label, and nobody is being asked for them now."
    return f"{rest} {ties}".strip()


def labels_to_finish_samples(project: Project) -> int:
    """The countdown for annotators. It is rounded up and omits audits, so as not to tell why an item was drawn."""
    sampling = project.studies.filter(active=True, phase__in=[Phase.PILOT, Phase.LOOK])
    missing = Counter[tuple[Any, ...]]()  # estimates of the same items share their sample
    for *items, sample in sampling.values_list("scheme", "kind", "start", "report__sample"):
        missing |= Counter({tuple(items): sample["labels"] - sample["done"] if sample else 0})
    labels = missing.total() + ledger.waiting_in_unsealed_samples(project).count()
    return ceil(labels / COUNTDOWN_STEP) * COUNTDOWN_STEP


def sources(project: Project, scheme: Scheme) -> dict[str, replies.SourceStatus]:
    """How far each of the scheme's labellers has got, and what its calls have cost."""
    able = [each for each in project.labellers.all() if scheme in labellers.schemes_of(each)]
    return {each.name: found for each in able if (found := _source(each, scheme))}


def _source(labeller: Labeller, scheme: Scheme) -> replies.SourceStatus | None:
    version = labellers.last_chosen(labeller, scheme)
    if version is None:
        return None
    run = runs.latest(version)
    spent = labeller.project.spending.filter(account=labeller.name, version_digest=version.digest).first()
    counts = version.of_corpus()
    return {
        **pins.describe(version),
        "items": sum(counts.values()),
        "ok": counts["answered"],
        "abstain": counts["abstained"],
        "error": counts["failed"],
        "calls": spent.calls if spent else 0,
        "cost_usd": spent.cost_usd if spent else 0.0,
        "run": {"status": run.job.status, "message": run.job.message} if run else None,
    }


def budgets(project: Project, state: EngineState) -> replies.Budgets:
    requests = state.tally.get("requests", {}).values()
    given, waiting = (
        sum(each.get(name, 0) for each in requests) for name in (Request.Status.DONE, Request.Status.OPEN)
    )
    return {
        "human_labels": LabelBudget.of(project).labels,
        "human_labels_given": given,
        "human_labels_waiting": waiting,
        "model_usd": ModelBudget.of(project).model_usd,
        "model_usd_spent": spending.spent_usd(project),
    }


def of_project(project: Project) -> replies.ProjectStatus:
    state, schemes = state_of(project), dict[str, replies.SchemeStatus]()
    for scheme in project.schemes.all():
        tally = scheme_tally(state, scheme)
        schemes[scheme.name] = {
            "annotation_type": scheme.type,
            "cascade": [each.name for each in terms.default_cascade(project, scheme)],
            "sources": sources(project, scheme),
            "contracts": {contract.name: of_contract(contract, state) for contract in scheme.contracts.all()},
            "delivered": tally["delivered"],
            "accepted_by_source_version": tally["accepted_by_source_version"],
        }
    return {
        "project": project.slug,
        "enabled": Engine.of(project).enabled,
        "items": project.item_count,
        "last_tick": state.last_pass,
        "budgets": budgets(project, state),
        "human_requests": state.tally.get("requests", {}),
        "schemes": schemes,
    }
