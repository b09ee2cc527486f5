"""A project's certificate: every contract as it stands, each with the document of its look."""

from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from annotation.export.walk import Progress
from certification import contracts, status
from certification.engine.waking import pass_now
from certification.models import BatchState, Certificate, Contract, EngineState
from certification.options import Humans
from certification.plain import plain
from judging import spending
from projects.digests import digest
from projects.models import Project, Scheme

SEAL = ("content_sha256", "certificate_id", "renderings")
SUMMARY = (
    *("kind", "status", "statement", "promise", "options"),
    *("look", "alpha", "n_cert", "n_dev", "accepted", "coverage"),
    *("acceptance", "estimates", "alt_test", "projection", "notes", "audits_breached", "contract_version_id"),
)


def software() -> str:
    try:
        return f"Potato Site {version('potato-site')}"
    except PackageNotFoundError:  # run from a checkout
        return "Potato Site"


def document(project: Project) -> dict[str, Any]:
    """It reads only what passes have stored, and names no item."""
    state, calls = status.state_of(project), spending.by_account(project)
    schemes = {scheme.name: _scheme(scheme, state) for scheme in project.schemes.all()}
    issued = Certificate.objects.filter(study__project=project).values_list("created_at", flat=True).last()
    hashes = dict(BatchState.objects.filter(batch__project=project).values_list("batch", "items_hash"))
    by_batch = [hashes.get(batch.pk) for batch in project.batches.all() if batch.start < batch.stop]
    settings = [[each.name, each.kind, each.options, each.cascade] for each in project.contracts.all()]
    return sealed(
        {
            "study": project.name,
            "software": software(),
            "created_at": (issued or project.created_at).isoformat(),
            "items": project.item_count,
            "schemes": schemes,
            "model_calls": {
                "n": sum(each["calls"] for each in calls.values()),
                "cost_usd": sum(each["cost_usd"] for each in calls.values()),
                "by_source": calls,
            },
            "budgets": status.budgets(project, state),
            "call_log_digest": state.tally.get("call_log_digest"),
            "dataset_hash": digest(by_batch) if all(by_batch) else None,
            "config_hash": digest([settings, Humans.of(project).model_dump()]),
        }
    )


def up_to_date(project: Project, progress: Progress | None = None) -> dict[str, Any]:
    """The document with the latest answers read. For commands and jobs: the first time, it hashes the corpus."""
    from certification.documents.issuing import items_hash

    pass_now(project, drawing=False)
    for batch in project.batches.filter(stop__lte=project.item_count):
        items_hash(batch, progress)
    return document(project)


def content_digest(whole: Mapping[str, Any]) -> str:
    return digest({key: value for key, value in whole.items() if key not in SEAL})


def sealed(whole: Mapping[str, Any]) -> dict[str, Any]:
    content = plain(dict(whole))
    hashed = content_digest(content)
    return content | {"content_sha256": hashed, "certificate_id": hashed[:16]}


def _scheme(scheme: Scheme, state: EngineState) -> dict[str, Any]:
    tally = status.scheme_tally(state, scheme)
    found = {contract.name: _contract(contract, state) for contract in scheme.contracts.all()}
    batches = [batch for contract in found.values() for batch in contract["batches"]]
    cascade: list[Any] = max((batch["cascade"] for batch in batches), key=len, default=[])
    issued = {batch["certificate_id"]: batch["certificate"] for batch in batches if batch["certificate"]}
    return {
        "annotation_type": scheme.type,
        "family": scheme.question.shape,
        "labels": [label.name for label in scheme.question.labels],
        "cascade": cascade,
        "cascade_hash": digest([tier["version"] for tier in cascade])[:16],
        "contracts": found,
        "delivered": tally["delivered"],
        "accepted_by_source_version": tally["accepted_by_source_version"],
        "human_requests": state.tally.get("requests", {}),
        "sampling_designs": [design for each in issued.values() for design in each["sampling_designs"]],
        "truth": Humans.of(scheme.project).truth,
        "multi_rater_items": tally["multi_rater_items"],
        "drift": [batch["statement"] for batch in batches if batch["status"] == "stale"],
    }


def _contract(contract: Contract, state: EngineState) -> dict[str, Any]:
    now = status.of_contract(contract, state)
    own = Certificate.objects.filter(study__in=contracts.studies_of([contract]))
    issued = {row[0][:16]: row[1:] for row in own.values_list("digest", "document", "created_at")}
    batches = []
    for batch in now["batches"]:
        written, at = issued.get(batch["certificate_id"], (None, None))
        kept = {
            key: batch[key]
            for key in ("batch", "status", "statement", "cascade", "accepted", "certificate_id")
        }
        audit = (batch["audit"] or {}).get("result")
        batches.append(kept | {"audit": audit, "issued_at": at and at.isoformat(), "certificate": written})
    return {key: now.get(key) for key in SUMMARY} | {"batches": batches}
