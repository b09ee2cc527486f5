"""Where a project's contracts stand, from what the last pass stored. Reading it changes nothing."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from annotation.models import Purpose, Request
from certification import contracts, delivered, pins
from certification.kinds import KINDS
from certification.models import Contract, EngineState, Status, Study
from certification.options import Engine, LabelBudget
from certification.words import count
from judging import labellers, runs, spending
from judging.models import Labeller
from judging.options import ModelBudget
from projects.models import Project, Scheme

COUNTDOWN_STEP = 10
NOT_STARTED = {
    "headline": "The engine has not started on this contract.",
    "next_step": "It starts by itself once the project has items, the engine is on and a worker is running.",
    "notes": [],
}
# Every contract has these keys, whatever its kind and state.
EMPTY = dict.fromkeys(
    (
        *("look", "alpha", "n_cert", "n_dev", "labels_needed", "chance", "coverage"),
        *("acceptance", "estimates", "alt_test", "projection", "audit", "certificate_id"),
    )
)


def state_of(project: Project) -> EngineState:
    return EngineState.objects.filter(project=project).first() or EngineState(project=project)


def scheme_tally(state: EngineState, scheme: Scheme) -> dict[str, Any]:
    nothing = {"accepted_by_study": {}, "accepted_by_source_version": {}, "multi_rater_items": 0, "tied": 0}
    pending = {"delivered": {f"none:{delivered.PENDING}": state.project.item_count}}
    return dict(state.tally.get("schemes", {}).get(str(scheme.pk), nothing | pending))


def studies_begun(contract: Contract) -> list[Study]:
    """One for each batch that the engine has reached, in the order of the batches."""
    found = contracts.studies_of([contract]).filter(active=True).select_related("batch").defer("memory")
    return [study for study in found.order_by("batch__start") if study.report]


def most_pressing(studies: Sequence[Study]) -> Study | None:
    return min(studies, key=lambda study: Status.values.index(study.status), default=None)


def of_study(study: Study, tally: dict[str, Any]) -> dict[str, Any]:
    report, audit = study.report, (study.report["audit"] or {}).get("result") or {}
    return {
        **EMPTY,
        **study.figures.get("result", {}),
        **{key: value for key, value in report.items() if key != "idle"},
        "status": study.status,
        "statement": report["headline"],
        "batch": {"name": study.batch.name, "start": study.batch.start, "stop": study.batch.stop},
        "accepted": tally["accepted_by_study"].get(str(study.pk), 0),
        "audits_breached": bool(audit.get("breached")),
        "contract_version_id": report["certificate_id"],
        **_since_then(study, tally),
    }


def _since_then(study: Study, tally: dict[str, Any]) -> dict[str, Any]:
    """What people have done to a finished contract's labels, which only the tally knows."""
    found: dict[str, Any] = {}
    if not KINDS[study.kind].accepts or study.status not in (Status.MET, Status.INFEASIBLE):
        return found
    key, result, notes = str(study.pk), study.figures.get("result", {}), []
    if tied := tally["tied"]:
        notes.append(
            f"People are tied on {count(tied, 'item')}. A tie has no label until a reviewer decides."
        )
    if tally["delivered"].get(f"none:{delivered.PENDING}", 0) == tied and not study.report["sample"]:
        found["next_step"] = (
            "Decide the ties on the Review tab, then export."
            if tied
            else "Every item has a label. Export them."
        )
    if result and key in tally["accepted_by_study"]:
        if (least := result.get("counts_on")) and (given := tally["delivered_by_study"][key]) < least:
            notes.append(f"Only {given:,} items have a label so far, so the promise does not hold yet.")
            found["next_step"] = (
                f"Label at least {count(least - given, 'more item')} on the Label tab, then export."
            )
        if (replaced := result["accepted"] - tally["accepted_by_study"][key]) > 0:
            notes.append(
                f"People have since labelled {replaced:,} of the accepted items, in audits or otherwise, and their "
                "labels are used."
            )
    return found | {"notes": [*notes, *study.report["notes"]]}


def of_contract(contract: Contract, state: EngineState) -> dict[str, Any]:
    """The batch that most needs attention speaks for the contract. `accepted` and `labels_needed` are sums."""
    studies, tally = studies_begun(contract), scheme_tally(state, contract.scheme)
    batches = [of_study(study, tally) for study in studies]
    leading = most_pressing(studies)
    unstarted = (
        EMPTY | NOT_STARTED | {"status": Status.INSUFFICIENT.value, "statement": NOT_STARTED["headline"]}
    )
    needed = [each["labels_needed"] for each in batches]
    shown: dict[str, Any] = batches[studies.index(leading)] if leading else unstarted
    return {
        **shown,
        "notes": [*(_left_out(study) for study in studies if _hidden_by(leading, study)), *shown["notes"]],
        "kind": contract.kind,
        "schema": contract.scheme.name,
        "options": contracts.options_of(contract).model_dump(mode="json"),
        "promise": contracts.promise_of(contract),
        "accepted": sum(each["accepted"] for each in batches),
        "labels_needed": sum(needed) if needed and None not in needed else None,
        "batches": batches,
    }


def _hidden_by(leading: Study | None, study: Study) -> bool:
    return leading is not None and (leading.status, study.status) == (Status.MET, Status.INFEASIBLE)


def _left_out(study: Study) -> str:
    return f"Items {study.batch.start + 1:,} to {study.batch.stop:,} have no certificate: their batch is infeasible."


def labels_to_finish_samples(project: Project) -> int:
    """For annotators. Rounded up, and without audits, so that its fall does not tell why an item was drawn."""
    samples = project.studies.filter(active=True).values_list("report__sample", flat=True)
    missing = sum(
        each["labels"] - each["done"]
        for each in samples
        if each and each["purpose"] in (Purpose.CALIBRATE, Purpose.CERTIFY)
    )
    return ceil(missing / COUNTDOWN_STEP) * COUNTDOWN_STEP


def sources(project: Project, scheme: Scheme) -> dict[str, Any]:
    """How far each of the scheme's labellers has got, and what its calls have cost."""
    able = [each for each in project.labellers.all() if scheme in labellers.schemes_of(each)]
    return {each.name: found for each in able if (found := _source(each, scheme))}


def _source(labeller: Labeller, scheme: Scheme) -> dict[str, Any] | None:
    version = labellers.last_chosen(labeller, scheme)
    if version is None:
        return None
    run = runs.latest(version)
    spent = labeller.project.spending.filter(account=labeller.name, version_digest=version.digest).first()
    return {
        **pins.describe(version),
        "items": version.covered,
        "ok": version.answered,
        "abstain": version.abstained,
        "error": version.failed,
        "calls": spent.calls if spent else 0,
        "cost_usd": spent.cost_usd if spent else 0.0,
        "run": run and {"status": run.job.status, "message": run.job.message},
    }


def budgets(project: Project, state: EngineState) -> dict[str, Any]:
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


def of_project(project: Project) -> dict[str, Any]:
    state, schemes = state_of(project), {}
    for scheme in project.schemes.all():
        tally = scheme_tally(state, scheme)
        schemes[scheme.name] = {
            "annotation_type": scheme.type,
            "cascade": [each.name for each in contracts.default_cascade(project, scheme)],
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
