"""A solo study's progress, which holds no item's answer, and the reply types behind the OpenAPI document."""

from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal, cast

from django.db.models import Exists, OuterRef
from typing_extensions import TypedDict

from annotation.agreement.anchoring import anchoring_card
from annotation.models import Request
from annotation.options import Suggestions
from certification import delivered
from certification import status as engine_status
from certification.kinds import KINDS
from certification.replies import ContractStatus, Dumped, dumped_from
from certification.solo import handoff
from certification.solo.handoff import FailedTest, Offer
from certification.solo.study import SoloStudy
from labelstats.anchoring import MIN_FOR_GAP
from labelstats.estimate import Estimate
from projects.schemes import Value

SoloPhase = Literal["rubric", "labelling", "testing", "certified", "not_certified", "uncertified"]
HandoffBasis = Literal["none", "waiting", "blind", "blind_short"]
COUNTED_EXACTLY = 5000  # items; in a larger corpus the blind ones left are worked out from the rate


class SoloVersion(TypedDict):
    id: str
    number: int
    model: str


class AgreementMetrics(TypedDict):
    total_compared: int
    awaiting_model: int
    model_failed: int
    blind: Annotated[Dumped, dumped_from(Estimate)]
    agreement_rate: float | None


class HandoffContract(ContractStatus):
    id: int
    name: str


class Handoff(TypedDict):
    target: float
    offered: bool
    obstacle: str | None
    unpassed_tests: list[Annotated[Dumped, dumped_from(FailedTest)]]
    in_tests: dict[str, int]
    contract: HandoffContract | None
    labels: dict[str, int] | None


class Interval(TypedDict):
    lo: float | None
    hi: float | None
    level: float | None
    n: int | None
    reason: str | None


class AnchoringSide(TypedDict):
    compared: int
    agreements: int
    agreement_rate: float | None
    interval: Interval


class SoloAnchoring(TypedDict):
    display: str
    blind_rate_configured: float
    minimum_blind_sample: int
    blind: AnchoringSide
    shown: AnchoringSide
    gap: float | None
    gap_interval: Interval
    min_for_gap: int
    accepted_with_button: int
    accept_rate: float | None
    accept_rate_interval: Interval
    handoff_basis: HandoffBasis
    blind_items_left: int
    warnings: list[str]
    current: bool


class SoloStatus(TypedDict):
    phase: SoloPhase
    schema: str
    task_description: str
    version: SoloVersion
    trouble: str | None
    items: int
    labelled: int
    open_disagreements: int
    agreement_metrics: AgreementMetrics
    handoff: Handoff
    anchoring: SoloAnchoring


class RubricVersion(TypedDict):
    version: int
    id: str
    prompt_text: str
    model: str
    created_at: datetime
    current: bool


class Rubrics(TypedDict):
    rubric: str
    proposal: str | None
    history: list[RubricVersion]


class Disagreement(TypedDict):
    id: str
    fields: dict[str, Any]
    label: Value
    gold: Value
    decision: Value
    answers: list[dict[str, Any]]
    reasons: list[dict[str, str]]
    verdict: dict[str, Any] | None
    wrong: bool
    note: str
    in_review: bool
    example: bool


class Disagreements(TypedDict):
    count: int
    results: list[Disagreement]


class Settled(TypedDict):
    id: str
    decision: Value


class ExportedAnswer(TypedDict):
    value: Value
    evidence: bool
    visibility: str
    purpose: str
    current: bool


class ExportedLabel(TypedDict):
    label: Value
    status: str
    corrected: bool


class ExportedVerdict(TypedDict):
    predicted_label: Value
    confidence_score: float | None
    reasoning: str
    model_name: str
    prompt_version: str
    human_label: Value
    visibility: str | None
    agrees: bool | None
    resolution_label: Value
    status: str


class ExportedDisagreement(ExportedVerdict):
    instance_id: str
    schema_name: str


class ExportedLabels(TypedDict):
    """Answers and labels are by item id, and then by scheme."""

    human_labels: list[str]
    human_answers: dict[str, dict[str, list[ExportedAnswer]]]
    llm_labels: dict[str, dict[str, ExportedLabel]]


class SoloExport(TypedDict):
    phase: SoloPhase
    annotations: ExportedLabels
    llm_predictions: dict[str, dict[str, ExportedVerdict]]
    disagreements: list[ExportedDisagreement]
    agreement_metrics: AgreementMetrics
    prompt_history: list[RubricVersion]
    next: int | None


@dataclass(frozen=True)
class SoloProgress:
    study: SoloStudy

    @cached_property
    def offer(self) -> Offer:
        return handoff.offer_for(self.study)

    @cached_property
    def unpassed_tests(self) -> list[handoff.FailedTest]:
        return handoff.unpassed_trials(self.study)

    @cached_property
    def closing_test(self) -> bool:
        return handoff.trial_being_closed(self.study)

    @cached_property
    def in_tests(self) -> dict[str, int]:
        """How the current version does on the labels that were given in tests."""
        hits = [each.agrees for each in self.study.blind_results if each.tested]
        return {"compared": len(hits), "agreed": sum(hits)}

    @cached_property
    def display(self) -> Suggestions:
        return Suggestions.of(self.study.project)

    @cached_property
    def card(self) -> dict[str, Any]:
        return anchoring_card(self.study.scheme)

    @cached_property
    def labelled(self) -> int:
        return self.study.scheme.answers.standing().values("item").distinct().count()

    @property
    def open_disagreements(self) -> int:
        return len(self.study.comparisons.disagreements(settled=False))

    @cached_property
    def contract(self) -> HandoffContract | None:
        if not self.study.handed_over:
            return None
        contract = self.study.contracts[0]
        found = engine_status.of_contract(contract, engine_status.state_of(self.study.project))
        return {"id": contract.pk, "name": contract.name, **found}

    @cached_property
    def phase(self) -> SoloPhase:
        if self.contract is None:
            return "labelling" if self.study.version.rubric or self.labelled else "rubric"
        if not KINDS[self.contract["kind"]].certifies:
            return "uncertified"
        status = self.contract["status"]
        return "certified" if status == "met" else "testing" if status == "insufficient" else "not_certified"

    @cached_property
    def labels(self) -> dict[str, int]:
        """The counts of delivered labels by origin, as of the engine's last pass."""
        state = engine_status.state_of(self.study.project)
        counts = engine_status.scheme_tally(state, self.study.scheme)["delivered"]
        kept = {
            "human": sum(
                counts.get(f"{origin}:{delivered.ACCEPTED}", 0) for origin in ("human", "adjudicated")
            ),
            "certified": counts.get(f"auto:{delivered.ACCEPTED}", 0),
            "uncertified": counts.get(f"auto:{delivered.UNCERTIFIED}", 0),
        }
        if not state.tally:  # the engine begins with the handoff, and has yet to count
            kept["human"] = self.labelled
        return kept | {"none": self.study.project.size - sum(kept.values())}

    @cached_property
    def blind_items_left(self) -> int:
        project, display = self.study.project, self.display
        if project.item_count > COUNTED_EXACTLY:
            share = {"blind_sample": display.blind_rate, "after_label": 1}.get(display.display, 0)
            return round(share * max(project.size - self.labelled, 0))
        closed = Request.objects.filter(
            item=OuterRef("pk"), status__in=[Request.Status.DONE, Request.Status.SKIPPED]
        )
        left = project.corpus().filter(~Exists(closed)).only("project", "external_id")
        return sum(display.hides(project, item) for item in left)

    @property
    def basis(self) -> HandoffBasis:
        """What the offer rests on. It is only ever made on `blind`."""
        missing = self.display.minimum_blind_sample - self.offer.agreement.n
        if self.display.display == "before_label":
            return "none"
        if missing <= 0:
            return "blind"
        return (
            "waiting" if self.blind_items_left + self.study.comparisons.waiting >= missing else "blind_short"
        )

    def as_dict(self) -> SoloStatus:
        study, found = self.study, self.study.comparisons
        return {
            "phase": self.phase,
            "schema": study.scheme.name,
            "task_description": study.options.description,
            "version": {
                "id": study.version.digest,
                "number": study.version.number,
                "model": study.version.model,
            },
            "trouble": study.judge.trouble or None,
            "items": study.project.size,
            "labelled": self.labelled,
            "open_disagreements": self.open_disagreements,
            "agreement_metrics": {
                "total_compared": len(found.rows),
                "awaiting_model": found.waiting,
                "model_failed": found.failed,
                "blind": self.offer.agreement.as_dict(),
                "agreement_rate": self.offer.agreement.value,
            },
            "handoff": {
                "target": study.options.target,
                "offered": self.offer.made,
                "obstacle": self.offer.obstacle,
                "unpassed_tests": [asdict(each) for each in self.unpassed_tests],
                "in_tests": self.in_tests,
                "contract": self.contract,
                "labels": self.labels if self.contract else None,
            },
            "anchoring": self._anchoring(),
        }

    def _anchoring(self) -> SoloAnchoring:
        """The anchoring figures under Potato's names, with the intervals that it lacks."""
        blind, shown, gap, accepts = (
            self.card.get(name) or {} for name in ("blind", "shown", "gap", "accept_rate")
        )
        return {
            "display": self.display.display,
            "blind_rate_configured": self.display.blind_rate,
            "minimum_blind_sample": self.display.minimum_blind_sample,
            "blind": _side(blind),
            "shown": _side(shown),
            "gap": gap.get("value"),
            "gap_interval": _interval(gap),
            "min_for_gap": MIN_FOR_GAP,
            "accepted_with_button": _hits(accepts),
            "accept_rate": accepts.get("value"),
            "accept_rate_interval": _interval(accepts),
            "handoff_basis": self.basis,
            "blind_items_left": self.blind_items_left,
            "warnings": self.card.get("warnings", []),
            "current": self.card["current"],
        }


def _side(share: dict[str, Any]) -> AnchoringSide:
    return {
        "compared": share.get("n", 0),
        "agreements": _hits(share),
        "agreement_rate": share.get("value"),
        "interval": _interval(share),
    }


def _hits(share: dict[str, Any]) -> int:
    return round((share.get("value") or 0) * share.get("n", 0))


def _interval(found: dict[str, Any]) -> Interval:
    return cast(Interval, {name: found.get(name) for name in Interval.__annotations__})
