"""`steps`, and Potato's keys for them: `phases`, `surveyflow`, `training` and `attention_checks`."""

from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr

from annotation.crowd import known
from annotation.crowd.options import STEPS, AttentionChecks, Practice, Questionnaire
from potato_site.project_file import phases
from potato_site.project_file.block import Block, InputFile, Keys, Load, ProjectFile
from potato_site.project_file.blocks.assignment import AssignmentBlock
from potato_site.project_file.blocks.layout import ItemLayout
from potato_site.project_file.phases import SurveyFlow
from projects.errors import Invalid
from projects.models import Project
from projects.options import Layout, Section

ONCE = "Each practice item is asked once, and then its right answer is shown."
Settings = dict[str, Any]


class PassingCriteria(Keys):
    min_correct: int | None = Field(None, ge=0)
    require_all_correct: bool = False
    max_mistakes: int = -1  # reaching it fails


class TrainingFeedback(Keys):
    show_explanations: bool = True


class Training(Keys):
    enabled: bool = True
    data_file: InputFile
    passing_criteria: PassingCriteria = PassingCriteria()
    feedback: TrainingFeedback = TrainingFeedback()


class FailureHandling(Keys):
    block_threshold: int = Field(5, ge=1)


class CheckKeys(Keys):
    enabled: bool = True
    items_file: InputFile
    frequency: int | None = Field(None, ge=1, le=100_000)
    probability: float | None = Field(None, ge=0.00001, le=1)
    failure_handling: FailureHandling = FailureHandling()


class StepsBlock(Block):
    unused = {
        **{
            f"training.{key}": ONCE
            for key in (
                "allow_retry",
                "feedback.allow_retry",
                "failure_action",
                "passing_criteria.max_attempts",
            )
        },
        "training.annotation_schemes": "Practice asks every scheme, and marks those with a right answer.",
        "attention_checks.min_response_time": "The Crowd workers page shows each person's seconds an item.",
        "prestudy": "Potato does not use it either. Screen people with a prestudy phase.",
    }

    steps: dict[str, dict[str, Any]] = {}
    phases: dict[str, Any] | list[Any] = {}
    surveyflow: SurveyFlow = SurveyFlow(on=False)
    training: dict[str, Any] = {}
    attention_checks: dict[str, Any] = {}

    _sections: list[Section] = PrivateAttr(default_factory=list)

    def check(self, file: ProjectFile) -> None:
        for key, keys in (("training", self.training), ("attention_checks", self.attention_checks)):
            if keys and "enabled" not in keys:
                file.warn(key, "It has no effect without `enabled: true`.")
        pages = list(phases.of_phases(file, self.phases))
        if (
            self.phases
            and self.surveyflow.on
            and (self.surveyflow.pre_annotation or self.surveyflow.post_annotation)
        ):
            file.error("surveyflow", "Give the steps in phases or in surveyflow, and not in both.")
        else:
            pages += phases.of_surveyflow(file, self.surveyflow)
        given = phases.as_settings(file, pages)
        shown = file.block(ItemLayout)
        layout = shown.layout if shown else Layout()
        given[Practice.section] = self._practice(file, layout)
        given[AttentionChecks.section] = self._checks(file, layout)
        if "enabled" not in self.training and Practice.section not in self.steps:
            for page in (page for page in pages if page.step == Practice.section):
                file.error(page.at, "This step has no items. Give training.enabled and training.data_file.")
        names = [kind.section for kind in STEPS]
        for name in self.steps.keys() - names:
            file.error(("steps", name), f"There is no such step. The steps are: {', '.join(names)}.")
        for kind in STEPS:
            name, warnings = kind.section, len(file.warnings)
            section = file.validate(kind, given.get(name, {}) | self.steps.get(name, {}), ("steps", name))
            # A misspelt key must not leave a step out.
            file.errors += file.warnings[warnings:]
            del file.warnings[warnings:]
            if section is not None:
                self._check_section(file, section, layout)
                self._sections.append(section)

    def _check_section(self, file: ProjectFile, section: Section, layout: Layout) -> None:
        try:
            if isinstance(section, Questionnaire):
                section.check()
                if section.model_fields_set & {"text", "questions"} and not section.on:
                    raise Invalid("It has no text and no questions.")
            elif isinstance(section, Practice | AttentionChecks) and not file.errors:
                known.check(section.items, layout, file.questions)
        except Invalid as error:
            file.error(("steps", section.section), str(error))

    def _practice(self, file: ProjectFile, layout: Layout) -> Settings:
        keys = self.training.get("enabled") and file.validate(Training, self.training, "training")
        if not keys:
            return {}
        items = _known_items(file, "training.data_file", keys.data_file, "correct_answers", layout)
        if not keys.feedback.show_explanations:
            items = [each | {"explanation": ""} for each in items]
        criteria = keys.passing_criteria
        needed = len(items) if criteria.require_all_correct else criteria.min_correct
        if items and needed and needed > len(items):
            file.error("training.passing_criteria.min_correct", f"The file has only {len(items)} items.")
        limits = [max(len(items) - needed, 0)] if needed else []
        limits += [criteria.max_mistakes - 1] * (criteria.max_mistakes > 0)
        return {"items": items, "mistakes_allowed": min(limits, default=None)}

    def _checks(self, file: ProjectFile, layout: Layout) -> Settings:
        given = self.attention_checks
        if not (keys := given.get("enabled") and file.validate(CheckKeys, given, "attention_checks")):
            return {}
        items = _known_items(file, "attention_checks.items_file", keys.items_file, "expected_answer", layout)
        settings = {"items": items, "mistakes_allowed": keys.failure_handling.block_threshold - 1}
        if every := keys.frequency or (keys.probability and round(1 / keys.probability)):
            assignment = file.block(AssignmentBlock)
            quota = next(iter(assignment.per_person().values()), 0) if assignment else 0
            settings |= {
                "every": every,
                "count": max(min(quota // every, len(items)), 1) if quota > 0 else None,
            }
        return settings

    def apply(self, load: Load) -> None:
        for section in self._sections:
            load.save(section)

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        given = {
            kind.section: kind.of(project).model_dump(mode="json", exclude_defaults=True) for kind in STEPS
        }
        return {"steps": steps} if (steps := {name: keys for name, keys in given.items() if keys}) else {}


def _known_items(file: ProjectFile, key: str, path: Path, answers: str, layout: Layout) -> list[Settings]:
    try:
        records = phases.records_in(path)
    except Invalid as error:
        file.error(key, str(error))
        return []
    records = records.get("training_instances") if isinstance(records, dict) else records
    if not (
        records
        and isinstance(records, list)
        and all(isinstance(each, dict) and answers in each for each in records)
    ):
        file.error(key, f"It must hold a list of items, each with its {answers}.")
        return []
    return [
        {
            "fields": {name: fields[name] for name in layout.displayed_keys if name in fields},
            "answers": _by_question(file, record[answers]),
            "explanation": record.get("explanation") or "",
        }
        for record in records
        for fields in [{layout.displayed_keys[0]: record.get("text", ""), **record}]
    ]


def _by_question(file: ProjectFile, answers: Any) -> Any:
    """The answers under their questions' names. A text scheme with one labelled box is the question SCHEME.LABEL."""

    def question_for(scheme: str) -> str:
        parts = [name for name in file.questions if name.startswith(f"{scheme}.")]
        return parts[0] if len(parts) == 1 and scheme not in file.questions else scheme

    return {question_for(name): answers[name] for name in answers} if isinstance(answers, dict) else answers
