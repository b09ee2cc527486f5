"""Keep the machine's labels where few enough are wrong. `labelstats.selective` makes every decision."""

from collections.abc import Sequence
from dataclasses import asdict
from math import ceil
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from certification import truth
from certification.kinds import selective_words as words
from certification.kinds.base import (
    NO_TIER,
    Chart,
    CommonOptions,
    Finding,
    Kind,
    Record,
    Result,
    Rule,
    Sample,
    Terms,
    Wait,
    await_siblings,
    draw_faults,
    require_people,
)
from certification.models import Status
from certification.words import Table
from labelstats import selective
from labelstats.proportions import wilson
from projects.errors import Invalid
from projects.schemes import Question, Value

if TYPE_CHECKING:
    from certification.engine.case import Case

PROMISED = ("error", "confidence", "scope", "per_class", "dataset_error")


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


class SelectiveRisk(Kind):
    name = "selective_risk"
    title = "Keep machine labels"
    summary = "Keeps the machine's labels where few enough are wrong, and sends the other items to people."
    Options = RiskOptions
    words = {"accepted": "The accepted machine labels", "dataset": "All delivered labels"}
    order = 20
    accepts = cascades = retries = True
    limits = (
        "It bounds a share of all the accepted labels. It says nothing of any one label, or of a subset of them.",
        "It says nothing of items added later, or of the machine's answers to the items that were not accepted.",
        "A promise about all delivered labels holds once people have labelled the rest, as far as the budget allowed.",
        "Where people later relabel accepted items of their own choosing, the number of wrong machine labels can only "
        "fall, but their share of those that remain can rise.",
    )

    def check(self, question: Question, options: RiskOptions) -> None:
        if options.per_class and question.categories is None:
            raise Invalid(f"per_class needs a scheme with one label an item, and {question.name} is not one.")

    def terms(self, question: Question, options: Sequence[RiskOptions]) -> Terms:
        joint = selective.jointly(
            [selective.Contract(each.error, each.confidence, each.scope, each.per_class) for each in options]
        )
        distance = min(truth.allowed_distance(question, each.tolerance) for each in options)
        return {name: getattr(joint, name) for name in PROMISED} | {"distance": distance}

    def promise(self, question: Question, terms: Terms) -> str:
        return words.promise(question, terms)

    def plan(self, case: "Case") -> Sample | Rule:
        from certification.engine import tiers

        await_siblings(case)
        study = study_of(case, case.terms["distance"])
        require_people(case, study.unlabelled)
        match selective.next_step(study, _contract(case)):
            case selective.Call(tier, items):
                raise tiers.call(case, tier, items)
            case selective.Draw() as pilot:
                frame = np.zeros(case.size, dtype=bool)
                frame[pilot.population] = True
                chances = np.full(len(pilot.items), pilot.probability)
                return Sample(pilot.items, chances, frame, 0, pilot.description)
            case selective.Plan() as plan:
                return _rule(case, study, plan)
            case stop:
                advice = "People label the items meanwhile. A new labeller, target or budget opens the contract again."
                raise Wait(stop.reason, advice, infeasible=True, budget_needed=stop.needed)

    def conclude(self, record: Record) -> Finding:
        plan = _plan_of(record)
        wrong = truth.wrong_flags(record.question, record.machine, record.truths, record.terms["distance"])
        verdict = selective.judge(plan, wrong)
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
            "sample_errors": int(wrong.sum()),
            "unsettled": sum(each is None for each in record.truths),
            "error_where_accepted": wilson(seen, sampled, record.terms["confidence"]).as_dict(),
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
        status = Status.MET if verdict.passed else Status.INSUFFICIENT
        statement = words.statement(record, result, verdict.passed)
        return Finding(status, statement, result, tiers, _audit_target(plan, verdict))

    def faults(self, record: Record) -> list[str]:
        plan = _plan_of(record)
        contract = selective.Contract(**{name: record.terms[name] for name in PROMISED})
        faults = selective.plan_faults(plan, contract, len(record.arrays["tier"]))
        if contract.per_class:
            tested = [part.label for part in plan.parts for _ in part.pool]
            if tested != record.arrays["classes"].tolist():
                faults.append("A part of the plan holds items of another class.")
        if (plan.look, plan.level) != (record.number, record.alpha):
            faults.append("The plan is for another look or level than the certificate states.")
        return faults + draw_faults(record, plan.sample)

    def frozen_labels(self, record: Record) -> dict[int, Value]:
        names, pool = _class_names(record), record.arrays["pool"].tolist()
        return (
            dict(zip(pool, map(names.get, record.arrays["classes"].tolist()), strict=True)) if names else {}
        )

    def methods(self, record: Record, finding: Finding) -> str:
        return words.methods(record, finding.result)

    def forecast(self, case: "Case") -> Result:
        study, contract = study_of(case, case.terms["distance"]), _contract(case)
        curve = selective.risk_curve(study, contract)
        piloting = case.study.draws.filter(ended_at=None, look=None, certificate=None).exists()
        return {
            "risk_coverage": curve and asdict(curve),
            "unlabelled": int(study.unlabelled.sum()),
            "items_to_go": selective.labels_to_go(study, contract) if piloting else None,
        }

    def tables(self, result: Result) -> list[Table]:
        return words.tables(result)

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        return words.charts(terms, result)


def _contract(case: "Case") -> selective.Contract:
    sizes = {"calibration_rate": case.humans.calibration_rate, "dev_fraction": case.humans.dev_fraction}
    return selective.Contract(**{name: case.terms[name] for name in PROMISED}, **sizes)  # type: ignore[arg-type]


def _class_order(question: Question) -> list[int]:
    """The place in the scheme of each class. Classes are numbered in order of name, as `potato replay` does."""
    names = question.categories or []
    return sorted(range(len(names)), key=names.__getitem__)


def study_of(case: "Case", distance: float | None) -> selective.Study:
    found, dev = [case.predictions(version) for version in case.versions], case.dev()
    known, at = np.zeros(case.size, dtype=bool), list(dev)
    wrong = np.zeros((len(found), case.size), dtype=bool)
    known[at] = True
    for tier, version in enumerate(case.versions):
        wrong[tier, at] = truth.wrong_flags(
            case.question, case.machine(version, at), list(dev.values()), distance
        )
    codes = np.append(np.argsort(_class_order(case.question)), -1).astype(int)  # no label, -1, stays -1
    classes = np.array([codes[each.label] for each in found])
    spoken_for, out_of_reach = known | case.taken(), case.out_of_reach()
    return selective.Study(
        classes=classes,
        confidence=np.array([np.where(each.ok, each.confidence, np.nan) for each in found]),
        called=np.array([each.status > 0 for each in found]),
        wrong=wrong,
        dev=known,
        eligible=~(spoken_for | out_of_reach),
        seed=case.seed("selective"),
        looks=case.tests_taken(),
        budget=case.items_left(),
        left_out=int((out_of_reach & ~spoken_for).sum()),
        oddness=selective.oddness(case.texts(), classes[0]) if dev else None,  # a pilot needs no order
    )


def _rule(case: "Case", study: selective.Study, plan: selective.Plan) -> Rule:
    pool = np.concatenate([part.pool for part in plan.parts])
    tier = np.full(case.size, NO_TIER, dtype=np.int8)
    tier[pool] = np.concatenate([part.tiers for part in plan.parts])
    arrays = {
        "tier": tier,
        "pool": pool.astype(np.int32),
        "confidence": study.confidence[tier[pool], pool].astype(np.float32),
        "classes": study.classes[tier[pool], pool].astype(np.int32),
    }
    stored = plan.as_dict()
    for part in stored["parts"]:  # the long lists are kept as arrays
        part["pool"], part["tiers"] = len(part["pool"]), None
    facts = {
        "n_dev": int(study.dev.sum()),
        "class_order": _class_order(case.question),
        "chance": plan.chance,
        "expected": round(plan.expected),
    }
    chances = np.concatenate([np.full(part.size, part.sampling.rate) for part in plan.parts])
    sample = Sample(
        plan.sample, chances, tier != NO_TIER, plan.parts[0].seed, "the items that may be accepted"
    )
    return Rule({"test": stored, **facts}, arrays, sample, plan.level)


def _plan_of(record: Record) -> selective.Plan:
    stored, parts, start = record.plan["test"], [], 0
    for part in stored["parts"]:
        pool = record.arrays["pool"][start : start + part["pool"]]
        parts.append(part | {"pool": pool, "tiers": record.arrays["tier"][pool]})
        start += len(pool)
    return selective.Plan.from_dict(stored | {"parts": parts})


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
