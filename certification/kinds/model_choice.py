"""The `model_choice` contract: a pilot that compares the labellers before the long run. It certifies nothing."""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from pydantic import Field

from certification.cohorts import tiers
from certification.cohorts.cohort import Cohort, PlannedLook, Sample, Wait
from certification.figures import Result, Terms, Tested
from certification.kinds.base import Chart, CommonOptions, ContractKind, Finding, Record, chart
from certification.kinds.budget_first import PILOT, pilot_sample
from certification.kinds.selective_risk import RiskOptions, SelectiveRisk
from certification.kinds.selective_study import PlannerRows
from certification.models import Status
from certification.words import Table, count, estimate, number, percent, table, with_and
from judging.models import Version
from judging.options import Runtime
from judging.runs.selection import estimate as estimate_run
from judging.templatetags.judges import dollars
from labelstats import model_choice, selective
from labelstats.estimate import wilson
from labelstats.selective.planner import pilot_to_go
from projects import charts as plots
from projects.schemes import Question

SAMPLED, MOST_DEV = 200, 500  # unlabelled and dev items that every labeller is asked about


class ChoiceOptions(CommonOptions):
    error: float = Field(
        0.1, gt=0, lt=1, title="Error allowed", description="The error that you have in mind."
    )
    scope: Literal["accepted", "dataset"] = RiskOptions.model_fields["scope"]  # type: ignore[assignment]
    reward_per_label_usd: float = Field(
        0.1, gt=0, le=1e6, title="Dollars a label", description="What one person's label costs you."
    )


class ModelChoice(ContractKind):
    name = "model_choice"
    title = "Which model is the best buy?"
    summary = (
        "Tries each labeller on a few hundred items, and forecasts the total cost in people and dollars."
    )
    Options = ChoiceOptions
    words = SelectiveRisk.words
    order = 15  # its sample is the pilot of a contract that keeps labels
    cascades = True
    certifies = reads_all = False
    limits = ("This is a forecast from a small pilot. It certifies nothing, and no label is accepted on it.",)

    def promise(self, question: Question, terms: Terms) -> str:
        return (
            f"A forecast of which labeller costs least, people included, at {percent(terms['error'])} error."
        )

    def plan(self, cohort: Cohort) -> Sample | PlannedLook:
        rows, terms = PlannerRows(cohort), cohort.terms
        study = rows.tested(calling=False)
        contract = selective.ErrorContract(terms["error"], terms["confidence"], terms["scope"])
        if (lacking := max(pilot_to_go(study, contract), PILOT - int(study.dev.sum()))) > 0:
            return pilot_sample(cohort, study, lacking)
        if not study.unlabelled.any():
            raise Wait("No unlabelled item is left to choose a labeller for.", "Add items.", infeasible=True)
        order = np.random.default_rng(cohort.seed("comparison")).permutation(study.size)
        chosen = np.concatenate(
            [order[study.dev[order]][:MOST_DEV], order[study.unlabelled[order]][:SAMPLED]]
        )
        for version in cohort.versions:
            tiers.require(cohort, version, np.sort(rows.positions[chosen]))
        sample, items = _among(study, chosen), int(study.unlabelled.sum())
        prices = [_usd_an_item(version, items) for version in cohort.versions]
        found = model_choice.compare(sample, contract, items, prices, terms["reward_per_label_usd"])
        known, wrong = int(sample.dev.sum()), sample.wrong[:, sample.dev].sum(axis=1).tolist()
        result = {
            "choices": [
                asdict(each) | {"tiers": [cohort.names[tier] for tier in each.tiers]} for each in found
            ],
            "pilot_errors": {
                name: wilson(errors, known).as_dict()
                for name, errors in zip(cohort.names, wrong, strict=True)
            },
            "n_dev": known,
            "unlabelled": items,
        }
        return PlannedLook(result, {"tier": np.zeros(0, np.int8)})

    def conclude(self, record: Record) -> Finding:
        return Finding(Status.MET, dict(record.plan))

    def statement(self, question: Question, tested: Tested) -> str:
        result = tested.result
        best, choices = result["choices"][0], result["choices"]
        said = (
            f"For the {count(result['unlabelled'], 'unlabelled item')}, the least cost is expected from "
            f"{_name(best)}: {count(best['accepted'], 'machine label')} certified at {percent(tested.terms['error'])} "
            f"error, and {dollars(best['total_usd'])} in all, with people at "
            f"{dollars(tested.terms['reward_per_label_usd'])} a label. This is a forecast from "
            f"{result['n_dev']:,} blind labels."
        )
        if unpriced := [_name(each) for each in choices if each["total_usd"] is None]:
            said += f" It leaves out {with_and(unpriced)}, with no known price."
        return said

    def tables(self, result: Result) -> list[Table]:
        rows = [
            {
                "Choice": _name(each),
                "Wrong in the pilot, with a 95% interval": estimate(
                    result["pilot_errors"][each["tiers"][0]], "percent"
                )
                if len(each["tiers"]) == 1
                else "–",
                "Machine labels expected": number(each["accepted"]),
                "Chance of passing": percent(each["chance"], 0) if each["tiers"] else "–",
                "Labels from people": number(each["human_labels"]),
                "Models cost": dollars(each["model_usd"]),
                "Total cost": dollars(each["total_usd"]),
            }
            for each in result.get("choices", ())
        ]
        note = (
            "One look for each, the best first. A look that fails counts as none, and people label every "
            "item that is not accepted. To use a choice, name its labellers in a contract that keeps machine labels."
        )
        return table("What each choice would cost", note, rows)

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        if not (priced := [each for each in result.get("choices", ()) if each["total_usd"] is not None]):
            return []
        figure = plots.figure(
            [plots.bars("Expected", [*map(_name, priced)], [each["total_usd"] for each in priced])],
            xaxis=plots.axis("Choice", type="category"),
            yaxis=plots.axis("US dollars"),
        )
        return [chart("Total cost", "Models and people together, as forecast.", figure)]


def _name(choice: dict[str, Any]) -> str:
    return (", then ".join(choice["tiers"]) or "people alone") + " (corrected)" * choice.get(
        "corrected", False
    )


def _among(study: selective.StudyData, rows: np.ndarray) -> selective.StudyData:
    by_tier = {name: getattr(study, name)[:, rows] for name in ("classes", "confidence", "called", "wrong")}
    return selective.StudyData(
        **by_tier,
        dev=study.dev[rows],
        eligible=study.eligible[rows],
        seed=study.seed,
        looks=study.looks,
        clues=study.clues,
        truth=None if study.truth is None else study.truth[rows],
    )


def _usd_an_item(version: Version, items: int) -> float | None:
    """What is left to pay, as the pilot's calls show it. Answers that are there already cost nothing more."""
    version.refresh_from_db(fields=["answered", "abstained", "failed"])
    left = estimate_run(version)
    in_batches = Runtime.of(version.labeller.project).use_batches and left.batch_cost_usd
    usd = in_batches or left.cost_usd
    return usd and usd / max(left.items, items)
