"""Improving a rubric in rounds, within a budget of calls.

In each round a model revises the best rubric so far from some of its mistakes, and the revision is kept if it scores
higher. All of that uses the tuning part alone. The held-out part is read once, at the end, for the one that won.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from annotation import gate
from judging import labellers, runs
from judging.alignment import judges, reference, reports, rubrics, running, scoring
from judging.alignment.cases import Comparisons
from judging.alignment.measures import measure_for
from judging.alignment.rubrics import Mistake
from judging.alignment.store import JudgeScores
from judging.kinds import asker_for
from judging.models import Connection, Version
from judging.models.alignment import Judge
from judging.runs.jobs import failures_to_retry
from judging.runs.selection import CostEstimate, Selection, estimate_anew
from projects import jobs
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job
from projects.models import Job

DEFAULT_ROUNDS, MAX_ROUNDS = 5, 20
MAX_CALLS = 1_000_000
TUNING_ITEMS = 200
CASES_A_ROUND = 8
APPROACHES = (
    rubrics.LEAST_CHANGE,
    "Say exactly where the line runs between the answers that the model confuses.",
    "Set it out as a few steps to follow in order.",
)
OUTCOMES = {
    "kept": "Kept: it scored higher",
    "no_better": "It scored no higher",
    "fixed_none": "It fixed none of its own cases, so it was not tried on the rest",
    "failed": "It failed on too many items",
    "repeated": "The model wrote a rubric that had been tried",
}
STOPS = {
    "rounds": "All rounds were made.",
    "budget": "The budget left no room for another round.",
    "no_mistakes": "No disagreement was left to learn from.",
    "writer": "The model that writes failed.",
}


@dataclass(frozen=True)
class RoundsPlan:
    """The items of an improvement, by position, and the most that each of its steps can cost."""

    version: Version
    tuning: list[int]
    final: list[int]  # the rest of the labelled items, on which only the first rubric and the winner are run

    @classmethod
    def of(cls, all_scores: Sequence[JudgeScores], version: Version) -> "RoundsPlan":
        rows = np.concatenate([reference.with_reference(each.labelled) for each in all_scores])
        held_out = rows["reserved"] & any(each.split for each in all_scores)
        free = list(dict.fromkeys(rows["position"].tolist()))
        barred = set(rows["position"][held_out].tolist())
        tuning = [each for each in free if each not in barred][
            : min(TUNING_ITEMS, all_scores[0].judge.sample_size)
        ]
        final = set(running.sample(all_scores[0]).tolist()).intersection(free).difference(tuning)
        return cls(version, tuning, sorted(final))

    @cached_property
    def calls_an_item(self) -> int:
        return asker_for(self.version).calls_an_item

    def to_ask(self, version: Version, positions: Sequence[int]) -> int:
        """The calls that a run on these items would make."""
        selection = Selection.at(version, positions, version.labeller.project.item_count)
        return self.calls_an_item * (
            selection.count_unanswered() + len(failures_to_retry(selection, "retryable"))
        )

    @property
    def a_round(self) -> int:
        """A call to write, one for each case that is too long to be shown whole, and the tuning items."""
        return 1 + CASES_A_ROUND + self.calls_an_item * len(self.tuning)

    @property
    def at_the_end(self) -> int:
        return self.to_ask(self.version, self.final) + self.calls_an_item * len(self.final)

    def calls_for(self, rounds: int) -> int:
        return self.to_ask(self.version, self.tuning) + rounds * self.a_round + self.at_the_end

    def cost(self, rounds: int) -> CostEstimate:
        """Of the judge's calls. Those of the model that writes come on top."""
        judged = self.calls_for(rounds) - rounds * (1 + CASES_A_ROUND)
        return estimate_anew(self.version, judged // self.calls_an_item)


def plan_for(judge: Judge, version: Version) -> RoundsPlan | None:
    """What improving would take now, or None while there is nothing to learn from."""
    all_scores = [JudgeScores(each).latest() for each in judge.together()]
    if not (version.connection and all(each.computed_at for each in all_scores)):
        return None
    plan = RoundsPlan.of(all_scores, version)
    return plan if plan.tuning else None


def start(
    actor: Actor,
    judge: Judge,
    writer: Connection | None = None,
    rounds: int = DEFAULT_ROUNDS,
    max_calls: int | None = None,
) -> Job:
    """Queue `improve`. `writer` is the model that proposes, by default the judge's own."""
    version = running.version_to_run(actor, JudgeScores(judge).latest())
    if max_calls and (plan := plan_for(judge, version)):
        _require_a_round(plan, max_calls)
    writers = [writer.pk] if writer else []
    return rubrics.start_proposal(
        actor, judge, improve, version=version.pk, writers=writers, rounds=rounds, max_calls=max_calls
    )


def _require_a_round(plan: RoundsPlan, max_calls: int) -> None:
    if (least := plan.calls_for(1)) > max_calls:
        raise Invalid(
            f"One round and the final check can take {least:,} calls, and the budget is {max_calls:,}."
        )


@job("Improve a rubric")
def improve(
    run: Run,
    judge: int,
    version: int,
    writers: list[int],
    rounds: int = DEFAULT_ROUNDS,
    max_calls: int | None = None,
) -> dict[str, Any]:
    """Nothing becomes current: a manager takes up the `best` version of the result."""
    found = rubrics.judge_in(run, judge)
    return Improvement(run, found, found.labeller.versions.get(pk=version), writers, rounds, max_calls).work()


class Improvement:
    """One job's work. Each step is saved in the job's state, so that a restart pays for none of them again."""

    def __init__(
        self, run: Run, judge: Judge, base: Version, writers: list[int], rounds: int, max_calls: int | None
    ) -> None:
        self.run, self.state, self.judge, self.base = run, run.state, judge, base
        self.writers, self.rounds = writers, rounds
        if "tuning" not in self.state:
            self._begin(max_calls)
        self.plan = RoundsPlan(base, self.state["tuning"], self.state["final"])

    def _begin(self, max_calls: int | None) -> None:
        """Fix the items and the budget before anything is read."""
        if not any(each.split for each in self._scores()):
            for each in self._scores():
                each.open_tuning_part()
        plan = RoundsPlan.of(self._scores(), self.base)
        if not plan.tuning:
            raise Conflict("No item of the tuning part has a blind label to learn from.")
        budget = max_calls or plan.calls_for(self.rounds)
        _require_a_round(plan, budget)
        self._save(
            tuning=plan.tuning, final=plan.final, budget=budget, calls=0, asked={}, rounds=[], shown=[]
        )

    def _save(self, **changes: Any) -> None:
        with self.run.step():
            self.state.update(changes)

    def _scores(self) -> list[JudgeScores]:
        return [JudgeScores(each).up_to_date() for each in self.judge.together()]

    @property
    def best(self) -> Version:
        kept = [each["version"] for each in self.state["rounds"] if each["outcome"] == "kept"]
        return judges.version_named(self.judge, kept[-1]) if kept else self.base

    def work(self) -> dict[str, Any]:
        self._ask("first", self.base, self.plan.tuning)
        while not self.state.get("stopped"):
            if len(self.state["rounds"]) >= self.rounds:
                self._save(stopped="rounds")
            elif self.state.get("trying") or self._write():
                self._try()
        best, comparisons = self.best, {}
        if best != self.base:
            for name, each in (("first at the end", self.base), ("best at the end", best)):
                self._ask(name, each, self.plan.final)
            pairs = zip(self._scores(), *(self._on_each(each) for each in (self.base, best)), strict=True)
            comparisons = {
                each.judge.scheme.name: reports.compare(each, old, new) for each, old, new in pairs
            }
        first, self.run.remark = self._tuning_scores(self.base), self.state.get("fault", "")
        tried = {each["version"]: each["scores"] for each in self.state["rounds"]} | {self.base.digest: first}
        return {
            "base": self.base.digest,
            "best": None if best == self.base else best.digest,
            "rubric": best.rubric,
            "tuning": {digest: scores and scores[self.judge.scheme.name] for digest, scores in tried.items()},
            "first": first,
            "comparisons": comparisons,
            **{name: self.state[name] for name in ("rounds", "stopped", "budget", "calls")},
        }

    def _write(self) -> bool:
        """Have the next revision written, or else note why the rounds stop."""
        if self.state["calls"] + self.plan.a_round + self.plan.at_the_end > self.state["budget"]:
            self._save(stopped="budget")
            return False
        best, number = self.best, len(self.state["rounds"])
        cases = rubrics.cases_for(best, self.writers, self._mistakes(best))
        if not cases.mistakes:
            if not number:
                raise Conflict("There is no disagreement in the tuning part to learn from.")
            self._save(stopped="no_mistakes")
            return False
        self._report("Writing a revision.")
        try:
            rubric = rubrics.revise_rubric(
                best, self.writers, cases.mistakes, APPROACHES[number % len(APPROACHES)]
            )
        except Conflict as fault:
            if not number:
                raise
            self._save(stopped="writer", fault=str(fault), calls=self.state["calls"] + cases.calls)
            return False
        items = list(dict.fromkeys(each.item_id for each in cases.mistakes))
        trying = {"rubric": rubric, "items": items}
        self._save(trying=trying, calls=self.state["calls"] + cases.calls, shown=self.state["shown"] + items)
        return True

    def _try(self) -> None:
        best, trying, rounds = self.best, self.state["trying"], self.state["rounds"]
        kept: dict[str, Any] = {name: getattr(best, name) for name in ("examples", "settings", "connection")}
        proposal = labellers.revise(
            self.judge.labeller,
            self.judge.scheme,
            rubric=trying["rubric"],
            make_current=False,
            like=best,
            **kept,
        )
        scores = None
        if proposal.digest in {self.base.digest, *(each["version"] for each in rounds)}:
            outcome = "repeated"
        elif not self._fixes_a_case(proposal, best, trying["items"]):
            outcome = "fixed_none"
        else:
            self._ask(f"round {len(rounds)}", proposal, self.plan.tuning)
            outcome, scores = self._against(proposal, best), self._tuning_scores(proposal)
        entry = {"version": proposal.digest, "number": proposal.number, "outcome": outcome, "scores": scores}
        self._save(trying=None, rounds=[*rounds, entry | {"cases": len(trying["items"])}])

    def _ask(self, step: str, version: Version, positions: Sequence[int]) -> None:
        """Run the version on these items. A step is charged to the budget once, however often the job restarts."""
        if self.state["asked"].get(step):
            return
        if step not in self.state["asked"]:
            calls = self.state["calls"] + self.plan.to_ask(version, positions)
            self._save(calls=calls, asked=self.state["asked"] | {step: False})
        started = runs.start(version, positions=positions)
        ended = started and jobs.run_now(started.job, lambda _: self._report(f"Trying {version}."))
        if ended and ended.status == Job.Status.PAUSED:
            self.run.pause(ended.message)
        if ended and ended.status != Job.Status.DONE:
            raise Conflict(f"The run of {version} {ended.status}. {ended.message}".strip())
        self._save(asked=self.state["asked"] | {step: True})

    def _report(self, doing: str) -> None:
        done = len(self.state["rounds"])
        place = "The final check." if self.state.get("stopped") else f"Round {done + 1} of {self.rounds}."
        self.run.progress(done, self.rounds + 1, f"{place} {doing}")

    def _on_each(self, version: Version) -> list[Version]:
        """The version on each criterion, in the order of `_scores`."""
        found = judges.criteria_of(self.judge, version)
        if len(found) != self.judge.together().count():
            raise Conflict("The judge's criteria have changed. Start again.")
        return [own for _, own in found]

    def _rows(self, version: Version) -> list[reference.Table]:
        """For each criterion, the tuning items that the version answered."""
        found = []
        for scores, own in zip(self._scores(), self._on_each(version), strict=True):
            items = scores.labelled["item"][np.isin(scores.labelled["position"], self.plan.tuning)]
            rows = scoring.answered(scores.outcomes(own))
            found.append(rows[np.isin(rows["item"], items)])
        return found

    def _mistakes(self, version: Version) -> list[Mistake]:
        """Those on the next few cases: unused ones first, and of those the marked ones.

        A reference that is disputed, overturned or sealed is left out.
        """
        project, criteria = self.judge.project, judges.criteria_of(self.judge, version)
        wrong = []
        for (judge, _), rows in zip(criteria, self._rows(version), strict=True):
            barred = gate.sealed(project) | {
                *judge.scheme.disputes.filter(sent=True).values_list("item", flat=True)
            }
            wrong.append([item for item in rows["item"][~rows["agrees"]].tolist() if item not in barred])
        marked = {item for judge, _ in criteria for item in judge.marks.values_list("item", flat=True)}
        items = dict.fromkeys(item for each in wrong for item in each)
        order = sorted(items, key=lambda item: (self.state["shown"].count(item), item not in marked))
        found: list[Mistake] = []
        for (judge, own), ids in zip(criteria, wrong, strict=True):
            compared = Comparisons(judge, own, [item for item in order[: 2 * CASES_A_ROUND] if item in ids])
            found += rubrics.mistakes_on(compared, {row.item_id: row.to_teach for row in compared.rows})
        chosen = [item for item in order if any(each.item_id == item for each in found)][:CASES_A_ROUND]
        return [each for item in chosen for each in found if each.item_id == item]

    def _fixes_a_case(self, proposal: Version, best: Version, items: list[int]) -> bool:
        """A cheap first test, on the very cases that the proposal was written from."""
        positions = self.judge.project.items_among(items).values_list("position", flat=True)
        self._ask(f"cases {len(self.state['rounds'])}", proposal, list(positions))
        pairs = (
            reports.paired(old, new) for old, new in zip(self._rows(best), self._rows(proposal), strict=True)
        )
        return any((new["agrees"] & ~old["agrees"]).any() for old, new in pairs)

    def _against(self, proposal: Version, best: Version) -> str:
        """Compare the mean score over the criteria, on the items that both answered. Then raw agreement decides."""
        new, old = self._rows(proposal), self._rows(best)
        if any(
            len(rows) < reports.LEAST_COVERAGE * len(first)
            for rows, first in zip(new, self._rows(self.base), strict=True)
        ):
            return "failed"
        before, after = zip(*map(reports.paired, old, new), strict=True)
        return "kept" if self._rank(after) > self._rank(before) else "no_better"

    def _rank(self, tables: Sequence[reference.Table]) -> tuple[float, int]:
        values = []
        for judge, rows in zip(self.judge.together(), tables, strict=True):
            score = measure_for(judge.scheme.question).score(rows).value
            # Kappa is undefined where the judge and people give every item one and the same label.
            values.append(float(rows["agrees"].all()) if score is None else score)
        return fmean(values), sum(int(rows["agrees"].sum()) for rows in tables)

    def _tuning_scores(self, version: Version) -> dict[str, Any]:
        return {
            judge.scheme.name: measure_for(judge.scheme.question).score(rows).as_dict()
            for judge, rows in zip(self.judge.together(), self._rows(version), strict=True)
        }


def last_result(judge: Judge) -> dict[str, Any]:
    """For the page: what the last improvement found, while the version that it started from is current."""
    last, base = judge.writing, judges.current(judge)
    result = last.result if last and last.status == Job.Status.DONE else None
    if not (last and result and "rounds" in result):
        return {}
    if result["base"] != base.digest:
        best = result["best"] and judges.version_named(judge, result["best"])
        return {"overtaken": best} if best and best.chosen_at is None else {}
    compared = result["comparisons"]
    # By name, since PostgreSQL does not keep the order of a stored mapping.
    parts = {name: "held_out" if "held_out" in each["parts"] else "all" for name, each in compared.items()}
    names = [each.scheme.name for each in judge.together() if each.scheme.name in compared]
    return {
        "result": result,
        "measure": measure_for(judge.scheme.question).title,
        "stopped": f"{STOPS[result['stopped']]} {last.message}".strip(),
        "rounds": [(each, OUTCOMES[each["outcome"]]) for each in result["rounds"]],
        "best": result["best"] and judges.version_named(judge, result["best"]),
        "checked": [(name, parts[name], compared[name]["parts"][parts[name]]) for name in names],
        "reads": judge.scores.filter(held_out_read=True).count(),
    }
