"""The `selective_risk` contract: keep the machine's labels where few enough are wrong.

`labelstats.selective` makes every decision.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil
from typing import Any, Literal

import numpy as np
from pydantic import Field

from certification import truth
from certification.cohorts import tiers
from certification.cohorts.cohort import NO_TIER, Cohort, PlannedLook, Sample, Wait
from certification.figures import Figure, Keeping, Result, Terms, Tested
from certification.kinds import selective_correction as corrector
from certification.kinds import selective_words as words
from certification.kinds.base import (
    Chart,
    CommonOptions,
    ContractKind,
    Delivery,
    Finding,
    Issued,
    Record,
    draw_faults,
)
from certification.kinds.selective_study import PlannerRows, class_order
from certification.models import Status
from certification.words import Table
from labelstats import selective
from labelstats.estimate import Estimate, wilson
from projects.errors import Invalid
from projects.schemes import Question, Value

PROMISED = ("error", "confidence", "scope", "per_class", "dataset_error")
HANDFUL = 20  # items. A test of so few would take a label for nearly each


@dataclass(frozen=True)
class _Group:
    """Accepted labels with one bound: those of a predicted class, or all."""

    bound: int
    accepted: np.ndarray
    delivered: int  # at least this many labels, people's included


def _groups(
    plan: selective.Plan,
    verdict: selective.Verdict,
    contract: selective.ErrorContract,
    now: Delivery,
    level: float,
) -> Iterator[_Group]:
    accepted = np.zeros(len(now.kept), dtype=bool)
    accepted[verdict.accepted] = True
    delivered = int(now.kept.sum()) + now.labelled
    parts = [each for each in plan.parts if each.label in verdict.trials]
    bounds = [
        selective.least_bound(part, verdict.trials[part.label], part.level * level / plan.level)
        for part in parts
    ]
    if not contract.per_class:
        yield _Group(sum(bounds), accepted, delivered)
        return
    for part, bound in zip(parts, bounds, strict=True):
        own = np.zeros_like(accepted)
        own[part.pool] = accepted[part.pool]
        # Any item that has no label yet may be of this class.
        yield _Group(
            bound, own, max(int((own & now.kept).sum()), part.allowance.total - (len(own) - delivered))
        )


def _keeping(groups: Iterable[_Group], contract: selective.ErrorContract, now: Delivery) -> Keeping:
    """Whether a passed test's promise holds for the labels that are delivered now.

    The test bounds the number of wrong labels among those it accepted. The number allowed falls when people replace
    some, and for a promise about all delivered labels it rises as they label the rest.
    """
    lacking = replaced = 0
    for group in groups:
        kept, chosen = int((group.accepted & now.kept).sum()), group.accepted & ~now.kept & ~now.drawn
        if contract.of_accepted and kept and chosen.any():
            # A random sample leaves the rest like the whole, so only the other labels are taken off.
            left = int(group.accepted.sum() - chosen.sum())
            if _least_labels(group.bound - int((chosen & now.found).sum()), contract.of_accepted) > left:
                replaced += int(chosen.sum())
        if contract.of_delivered:
            errors = min(kept, group.bound - int((group.accepted & now.found).sum()))
            lacking = max(lacking, _least_labels(errors, contract.of_delivered) - group.delivered)
    return Keeping(lacking=lacking, replaced=replaced)


def _least_labels(errors: int, share: float) -> int:
    return ceil(round(errors / share, 6))


class RiskOptions(CommonOptions):
    error: float = Field(
        gt=0, lt=1, title="Error allowed", description="The largest share of wrong labels, such as 0.1."
    )
    scope: Literal["accepted", "dataset"] = Field(
        "accepted",
        title="As a share of",
        description="Whether that is a share of the accepted machine labels, or of all delivered labels.",
    )
    per_class: bool = Field(
        False, title="For each label", description="Keep the promise within each predicted label."
    )
    tolerance: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The distance, from 0 to 1, that still counts as right. For spans, the least F1.",
    )
    own_labels: bool = Field(
        False,
        title="Only the model's own labels",
        description="Otherwise the engine corrects them from people's labels, where that does better.",
    )


class SelectiveRisk(ContractKind):
    name = "selective_risk"
    title = "Keep machine labels"
    summary = "Keeps the machine's labels where few enough are wrong, and sends the other items to people."
    Options = RiskOptions
    words = {"accepted": "The accepted machine labels", "dataset": "All delivered labels"}
    order = 20
    accepts = cascades = looks_again = True
    limits = (
        "It bounds a share of all the accepted labels. It says nothing of any one label, or of a subset of them.",
        "It says nothing of the machine's answers to the items that were not accepted.",
    )

    def check(self, question: Question, options: RiskOptions) -> None:
        if options.per_class and question.categories is None:
            raise Invalid(f"per_class needs a scheme with one label an item, and {question.name} is not one.")

    def terms(self, question: Question, options: Sequence[RiskOptions]) -> Terms:
        joint = selective.jointly(
            [
                selective.ErrorContract(each.error, each.confidence, each.scope, each.per_class)
                for each in options
            ]
        )
        distance = min(question.allowed_distance(each.tolerance) for each in options)
        own = {"own_labels": True} if any(each.own_labels for each in options) else {}
        return {name: getattr(joint, name) for name in PROMISED} | {"distance": distance} | own

    def implies(self, tested: Terms, wanted: Terms) -> bool:
        had, asked = _promised(tested), _promised(wanted)
        # A share of the accepted labels is at least that share of all delivered ones.
        of_delivered = min(filter(None, (had.of_accepted, had.of_delivered)))
        return bool(
            (not asked.of_accepted or (had.of_accepted or 1) <= asked.of_accepted)
            and (not asked.of_delivered or of_delivered <= asked.of_delivered)
            and had.confidence >= asked.confidence
            and had.per_class >= asked.per_class
            and tested["distance"] <= wanted["distance"]
            and not (tested.get("corrected") and wanted.get("own_labels"))
        )

    def stricter(self, tested: Terms, wanted: Terms) -> bool:
        return any(tested[name] != wanted[name] for name in (*PROMISED, "distance"))

    def may_gain(self, tested: Terms, wanted: Terms) -> bool:
        return self.stricter(tested, wanted) or ("own_labels" in tested and "own_labels" not in wanted)

    def audit_target(self, tested: Terms, target: float, terms: Terms) -> float:
        return min(1.0, round(target * max(1, terms["error"] / tested["error"]), 9))

    def defers(self, size: int, items: int) -> bool:
        return size <= HANDFUL and 2 * size < items

    def promise(self, question: Question, terms: Terms) -> str:
        return words.promise(question, terms)

    def plan(self, cohort: Cohort) -> Sample | PlannedLook:
        rows = PlannerRows(cohort)
        study = rows.tested()
        cohort.require_people(study.unlabelled)
        step = selective.next_step(study, _contract(cohort))
        if isinstance(step, selective.Call):
            rows.call(step)
        tiers.require_file(cohort)
        match step:
            case selective.DevDraw() as pilot:
                chances = np.full(len(pilot.items), pilot.probability)
                return Sample(
                    pilot.items, chances, cohort.mask(pilot.population + cohort.start), 0, pilot.description
                )
            case selective.Plan() as plan:
                return _rule(cohort, study, plan)
            case stop:
                rows.require_conditions()
                if cohort.labelled().all():
                    raise Wait(
                        "People have labelled every item, so there is no machine label to keep.",
                        "",
                        infeasible=True,
                    )
                advice = "A new labeller, target or budget opens the contract again."
                raise Wait(stop.reason, advice, infeasible=True, budget_needed=stop.needed)

    def conclude(self, record: Record) -> Finding:
        plan, wrong, verdict = _judged(record)
        tiers = np.full(len(record.arrays["tier"]), NO_TIER, dtype=np.int8)
        tiers[verdict.accepted] = verdict.tiers
        names = _class_names(record)
        trials = verdict.trials.values()
        seen, sampled = sum(each.x for each in trials), sum(each.n for each in trials)
        result = {
            "accepted": len(verdict.accepted),
            "coverage": len(verdict.accepted) / len(tiers),
            "pool": len(record.arrays["pool"]),
            "n_dev": record.plan["n_dev"],
            "borrowed": record.plan.get("borrowed", 0),
            "sample_errors": int(wrong.sum()),
            "unsettled": sum(each is None for each in record.truths),
            "not_asked": sum(each is truth.NOT_ASKED for each in record.truths),
            "unsettled_where_accepted": _in_prefixes(plan, verdict, truth.unknown_flags(record.truths)),
            "error_where_accepted": _error_rate(plan, seen, sampled, record.terms["confidence"]).as_dict(),
            "tests": [{"label": names.get(code)} | asdict(trial) for code, trial in verdict.trials.items()],
            "counts_on": _counts_on(plan, verdict),
            "accepted_by_source": dict(
                zip(
                    record.sources,
                    np.bincount(verdict.tiers, minlength=len(record.sources)).tolist(),
                    strict=True,
                )
            ),
            "acceptance": _thresholds(record, tiers, names),
        }
        if plan.stages:
            result["stages"] = {"taken": plan.stages.sizes.index(plan.size) + 1, "of": len(plan.stages.sizes)}
        if "corrector" in record.plan:
            kept = tiers[record.arrays["pool"]] != NO_TIER
            changed = kept & (record.arrays["classes"] != record.arrays["own_classes"])
            result["corrector"] = corrector.result_of(record.plan, record.sources, int(changed.sum()))
        status = Status.MET if verdict.passed else Status.INSUFFICIENT
        following = _sample(verdict.next_stage, record.arrays["tier"]) if verdict.next_stage else None
        return Finding(status, result, tiers, _audit_target(plan, verdict), following)

    def keeping(self, record: Record, terms: Terms, now: Delivery, margin: float) -> Keeping:
        plan, _, verdict = _judged(record)
        contract = _promised(terms)
        plain = _keeping(_groups(plan, verdict, contract, now, plan.level), contract, now)
        if plain.holds or not margin:
            return plain
        wider = _keeping(_groups(plan, verdict, contract, now, plan.level + margin), contract, now)
        return Keeping(margin=True) if wider.holds else plain

    def faults(self, record: Record) -> list[str]:
        plan = _plan_of(record)
        contract = _promised(record.terms)
        faults = selective.plan_faults(plan, contract, len(record.arrays["tier"]))
        if contract.per_class:
            tested = [part.label for part in plan.parts for _ in part.pool]
            if tested != record.arrays["classes"].tolist():
                faults.append("A part of the plan holds items of another class.")
        if (plan.look, plan.level) != (record.number, record.alpha):
            faults.append("The plan is for another look or level than the certificate states.")
        if record.terms.get("corrected") or "corrector" in record.plan:
            faults += self._corrector_faults(record)
        return faults + draw_faults(record, plan.sample)

    def _corrector_faults(self, record: Record) -> list[str]:
        named = record.terms.get("corrected") and record.plan.get("corrector", {}).get("id")
        if named != corrector.id_of(record.arrays["pool"], record.arrays["classes"]):
            return ["The pool's labels are not those of the corrected labeller that the certificate names."]
        frozen = self.frozen_labels(record)
        if [frozen.get(position) for position in record.draw["positions"].tolist()] != record.machine:
            return ["The sample tested other labels than the corrected ones."]
        return []

    def frozen_labels(self, record: Record) -> dict[int, Value]:
        names, pool = _class_names(record), record.arrays["pool"].tolist()
        return (
            dict(zip(pool, map(names.get, record.arrays["classes"].tolist()), strict=True)) if names else {}
        )

    def statement(self, question: Question, tested: Tested) -> str:
        return words.statement(tested)

    def overall(self, question: Question, figure: Figure) -> str:
        return words.overall(question, figure)

    def method(self, question: Question, tested: Tested, issued: Issued) -> str:
        return words.method(tested, issued)

    def analysis(self, question: Question, figure: Figure) -> str:
        return words.meaning_of_confidence(figure)

    def forecast(self, cohort: Cohort) -> Result:
        study = PlannerRows(cohort).tested(calling=False)
        contract = _contract(cohort)
        curve = selective.risk_curve(study, contract)
        piloting = cohort.study.draws.filter(ended_at=None, look=None, certificate=None).exists()
        return {
            "risk_coverage": curve and asdict(curve),
            "unlabelled": int(study.unlabelled.sum()),
            "items_to_go": selective.labels_to_go(study, contract) if piloting else None,
        }

    def tables(self, result: Result) -> list[Table]:
        return words.tables(result)

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        return words.charts(terms, result)


def _promised(terms: Terms, **sizes: Any) -> selective.ErrorContract:
    return selective.ErrorContract(**{name: terms[name] for name in PROMISED}, **sizes)


def _contract(cohort: Cohort) -> selective.ErrorContract:
    humans = cohort.humans
    return _promised(cohort.terms, calibration_rate=humans.calibration_rate, dev_fraction=humans.dev_fraction)


def _judged(record: Record) -> tuple[selective.Plan, np.ndarray, selective.Verdict]:
    plan = _plan_of(record)
    wrong = truth.wrong_flags(record.question, record.machine, record.truths, record.terms["distance"])
    return plan, wrong, selective.judge(plan, wrong)


def _error_rate(plan: selective.Plan, wrong: int, sampled: int, level: float) -> Estimate:
    """The sample's share of errors. One in stages stops when it looks good, so the interval allows for each."""
    stages = len(plan.stages.sizes) if plan.stages else 1
    return replace(wilson(wrong, sampled, level + (1 - level) * (1 - 1 / stages)), level=level)


def _in_prefixes(plan: selective.Plan, verdict: selective.Verdict, flagged: np.ndarray) -> int:
    """How many of the sample's flagged items lie in the prefixes that passed."""
    lengths = {label: trial.k for label, trial in verdict.trials.items()}
    inside = np.concatenate([part.places < lengths.get(part.label, 0) for part in plan.parts])
    return int((inside & flagged).sum())


def _rule(cohort: Cohort, study: selective.StudyData, plan: selective.Plan) -> PlannedLook:
    pool = np.concatenate([part.pool for part in plan.parts])
    tier = np.full(cohort.size, NO_TIER, dtype=np.int8)
    tier[pool] = np.concatenate([part.tiers for part in plan.parts])
    tested = plan.correction.study if plan.correction else study
    arrays = {
        "tier": tier,
        "pool": pool.astype(np.int32),
        "confidence": tested.confidence[tier[pool], pool].astype(np.float32),
        "classes": tested.classes[tier[pool], pool].astype(np.int32),
    }
    stored = plan.as_dict()
    for part in stored["parts"]:  # the long lists are kept as arrays
        part["pool"], part["tiers"] = len(part["pool"]), None
    facts: dict[str, Any] = {
        "n_dev": int(study.dev.sum()),
        "borrowed": study.borrowed,
        "class_order": class_order(cohort.question),
        "chance": plan.chance,
        "expected": round(plan.expected),
    }
    if plan.correction:
        arrays["own_classes"] = study.classes[tier[pool], pool].astype(np.int32)
        arrays["suggested"] = plan.correction.last_labels[: cohort.size].astype(np.int8)
        facts["corrector"] = corrector.described(plan.correction, pool, tier[pool])
    reserved = None
    if plan.stages:
        facts["most_items"] = plan.stages.sizes[-1]
        reserved = plan.at(plan.stages.sizes[-1]).sample[plan.size :]
    terms = {"corrected": True} if plan.correction else {}
    return PlannedLook({"test": stored, **facts}, arrays, _sample(plan, tier), plan.level, terms, reserved)


def _sample(plan: selective.Plan, tier: np.ndarray) -> Sample:
    chances = np.concatenate([np.full(part.size, part.sampling.rate) for part in plan.parts])
    return Sample(plan.sample, chances, tier != NO_TIER, plan.parts[0].seed, "the items that may be accepted")


def _plan_of(record: Record) -> selective.Plan:
    stored, parts, start = record.plan["test"], [], 0
    for part in stored["parts"]:
        pool = record.arrays["pool"][start : start + part["pool"]]
        parts.append(part | {"pool": pool, "tiers": record.arrays["tier"][pool]})
        start += len(pool)
    return selective.Plan.from_dict(stored | {"parts": parts}).at(len(record.answers))


def _class_names(record: Record) -> dict[Any, str]:
    names = record.question.categories or []
    return {code: names[place] for code, place in enumerate(record.plan["class_order"])}


def _thresholds(record: Record, tiers: np.ndarray, names: dict[Any, str]) -> dict[str, dict[str, float]]:
    """The lowest confidence accepted, by tier and predicted label."""
    kept, classes = tiers[record.arrays["pool"]], record.arrays["classes"]
    return {
        source: {
            names.get(code, "*"): round(
                float(record.arrays["confidence"][(kept == tier) & (classes == code)].min()), 6
            )
            for code in np.unique(classes[kept == tier]).tolist()
        }
        for tier, source in enumerate(record.sources)
    }


def _counts_on(plan: selective.Plan, verdict: selective.Verdict) -> int | None:
    """For a promise about all delivered labels, how many there must be for the bound on errors to keep it."""
    share = plan.parts[0].allowance.of_delivered
    return sum(ceil(round(trial.bound / share, 6)) for trial in verdict.trials.values()) if share else None


def _audit_target(plan: selective.Plan, verdict: selective.Verdict) -> float | None:
    """The share of the accepted labels that may be wrong. With scope `dataset`, people's labels dilute them."""
    if not verdict.passed:
        return None
    shares = []
    for part in plan.parts:
        kept, allowance = int(np.isin(part.pool, verdict.accepted).sum()), part.allowance
        exact = allowance.of_accepted and not allowance.of_delivered
        shares.append(kept * allowance.of_accepted if exact else float(allowance.errors(kept)))  # type: ignore[operator]
    return min(1.0, round(sum(shares) / len(verdict.accepted), 9))
