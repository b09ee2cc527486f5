"""`JudgeScores`: a judge's reference and each version's scores, stored so that pages only read them."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from annotation.agreement.reports import scheme_facts
from annotation.models import Purpose, Request
from judging import labellers
from judging.alignment import judges, reference, scoring
from judging.alignment.measures import OUTCOME, Figures, Measure
from judging.alignment.scoring import NO_VERDICT, Assessor, Trust
from judging.models import Version
from judging.models.alignment import Judge, ReferenceTable, Score
from judging.options import Inline
from projects.errors import Conflict
from projects.jobs import Run, job
from projects.reports import SUMMARY, Parts, StoredReport, basis_of, count_and_last
from projects.templatetags.ui import estimate

NOT_READY = "People's answers are still being gathered. Try again in a moment."
FEWEST_TO_TELL = 10  # a score on fewer items is too often perfect by chance to show beside an answer


class JudgeScores(StoredReport[Judge]):
    """A judge's stored report. Its summary holds the counts; the binary tables have rows of their own."""

    kind = "judge"
    instant_size = 2000

    @property
    def judge(self) -> Judge:
        return self.subject

    def facts(self) -> tuple[Any, int]:
        judge = self.judge
        judge.refresh_from_db(fields=["opened", "split", "reference_size", "verdicts_seen"])
        facts, answers = scheme_facts(judge.scheme)
        of_reference = basis_of([facts, judge.opened, self._sample_facts()])
        versions = judge.labeller.versions.filter(scheme=judge.scheme).values_list(
            "id", "change_count", "answered"
        )
        revised = sorted(pk for pk, _, answered in versions if answered)[:2]
        self._score_bases = {
            pk: basis_of([of_reference, changes, revised]) for pk, changes, _ in versions if changes
        }
        return [of_reference, self._score_bases], answers

    def _sample_facts(self) -> list[Any]:
        """Facts on the sample that answers do not show: a skip or a withdrawn request adds no answer."""
        judge, project = self.judge, self.judge.project
        asked = project.requests.filter(status=Request.Status.OPEN, purpose=Purpose.REFERENCE)
        return [
            project.item_count,
            judge.scheme.meaning,
            judge.samples.values_list("pk", flat=True).last(),
            [judge.reference_size, len(judge.verdicts_seen)],
            count_and_last(asked),
        ]

    def build(self) -> Parts:
        """Only the versions whose own basis has changed are scored again."""
        judge, found = self.judge, reference.read(self.judge)
        if found.split and not judge.split:
            judge.split = True
            Judge.objects.filter(pk=judge.pk).update(split=True)
        known = dict(judge.scores.values_list("version", "basis"))
        outdated = [pk for pk, basis in self._score_bases.items() if known.get(pk) != basis]
        assessor = Assessor(judge)
        for version in judge.labeller.versions.filter(pk__in=outdated):
            version.scheme = judge.scheme
            _save_score(
                judge, version, scoring.score(version, found), assessor, self._score_bases[version.pk]
            )
        ReferenceTable.objects.update_or_create(judge=judge, defaults={"table": found.table.tobytes()})
        sample = {"trust": asdict(assessor.assess()[0]), "positions": assessor.labelled_positions}
        return {SUMMARY: found.counts, scoring.SAMPLE: sample}

    @cached_property
    def counts(self) -> dict[str, int]:
        return self.part() or {}

    @property
    def split(self) -> bool:
        return bool(self.counts.get("split"))

    @cached_property
    def labelled(self) -> reference.Table:
        table = ReferenceTable.objects.filter(pk=self.judge.pk).values_list("table", flat=True).first()
        if table is None:
            raise Conflict(NOT_READY)
        return np.frombuffer(table, reference.LABELLED)

    def held_back(self, item_ids: Sequence[int] | reference.Table) -> set[int]:
        """Those of these items that are held out, or will be if they get a reference. Their verdicts stay hidden."""
        rows = self.labelled[np.isin(self.labelled["item"], item_ids)]
        hidden = rows["reserved"] & (self.split | (rows["basis"] != reference.Basis.REFERENCE))
        return set(rows["item"][hidden].tolist())

    def figures(self, version: Version) -> dict[str, Figures]:
        return self._of(version, "figures") or {}

    @cached_property
    def sample(self) -> dict[str, Any]:
        """The `trust` of a version that has not run, and the `positions` of the sample's labelled items."""
        return self.part(scoring.SAMPLE) or {
            "trust": {"population": self.project.item_count},
            "positions": [],
        }

    def trust(self, version: Version) -> Trust:
        return Trust.restored(self._of(version, "trust") or self.sample["trust"], self.project.item_count)

    def outcomes(self, version: Version) -> reference.Table:
        return np.frombuffer(self._of(version, "table") or b"", OUTCOME)

    def _of(self, version: Version, column: str) -> Any:
        return self.judge.scores.filter(pk=version.pk).values_list(column, flat=True).first()

    def open_tuning_part(self) -> None:
        """Call before the tuning part is looked at item by item."""
        if not self.split:
            reference.keep_for_tuning(self.judge, self.labelled)

    def open_all(self) -> None:
        """Call when every disagreement is read, as in solo mode. Only labels that are given later may be held out."""
        if self.latest().current:
            reference.keep_for_tuning(self.judge, self.labelled)
        else:
            open_for_tuning.ensure_queued(self.project, key=str(self.judge.pk), judge=self.judge.pk)


@job("Note the labels that the expert has read", routine=True)
def open_for_tuning(run: Run, judge: int) -> None:
    if found := run.project.judges.filter(pk=judge).first():
        reference.keep_for_tuning(found, JudgeScores(found).up_to_date().labelled)


def was_revised(version: Version) -> bool:
    """Whether this version may have been shaped or picked by another's results, or by people's notes."""
    return scoring.with_results(version).exists() or scoring.came_from_notes(version)


def held_out_among(version: Version, item_ids: Sequence[int]) -> set[int]:
    """Those of these items that a judge holds out, if this is a judge's version."""
    judge = judges.owning(version)
    scores = judge and JudgeScores(judge).latest()
    return scores.held_back(item_ids) if scores and scores.computed_at and scores.split else set()


def tuned_on(version: Version) -> set[int]:
    """For jobs: the ids of the labelled items from which a judge's rubric may have been revised."""
    judge = judges.owning(version)
    if judge is None or not was_revised(version):
        return set()
    earlier = list(
        judge.scheme.answers.filter(created_at__lt=version.created_at).values_list("item", flat=True)
    )
    return set(earlier) - JudgeScores(judge).up_to_date().held_back(earlier)


def _save_score(
    judge: Judge, version: Version, scored: scoring.Scored, assessor: Assessor, basis: str
) -> None:
    trust, sampled = assessor.assess(version)
    parts = scored.figures | ({scoring.SAMPLE: sampled} if sampled else {})
    part = scoring.leading_part(parts, revised=was_revised(version))
    fields = {
        "judge": judge,
        "basis": basis,
        "note": _note(assessor.measure, trust, part, parts[part]["score"]),
        "headlines": {name: figures["score"] for name, figures in parts.items()},
        "figures": parts,
        "trust": asdict(trust),
        "table": scored.table.tobytes(),
    }
    inline = judge.scheme_id in Inline.of(judge.project).schemes
    if (
        inline
        and (part == "held_out" or trust.held_out)
        and version == labellers.last_chosen(judge.labeller, judge.scheme)
    ):
        fields["held_out_read"] = True
    Score.objects.update_or_create(version=version, defaults=fields)


def _note(measure: Measure, trust: Trust, part: str, score: dict[str, Any]) -> str:
    """The sentence on the judge's quality that annotators read beside its answer."""
    if score["value"] is None or (part != scoring.SAMPLE and score["n"] < FEWEST_TO_TELL):
        return ""
    if part == scoring.SAMPLE:
        said = f"{measure.title} on a random sample: {estimate(score)}."
        return f"{said} {measure.meaning if trust.verdict == NO_VERDICT else trust.statement}"
    items = "kept aside to test it" if part == "held_out" else "labelled without seeing its answer"
    said = f"The model’s score so far, on items {items}, which are no random sample: {estimate(score)}."
    return f"{said} {measure.meaning}"
