"""`solo_mode`: one expert, the models that label beside them, and when the handoff is offered."""

from typing import Any, Literal

from pydantic import Field

from annotation.options import Suggestions
from certification.solo import study
from certification.solo.jobs import queue_catch_up
from certification.solo.options import MAX_MODELS, Model, Solo
from judging.alignment import judges
from judging.asking.asker import ASKING_DEFAULTS
from judging.labellers import MAX_RUBRIC
from judging.models import Connection
from judging.providers import provider_named
from potato_site.project_file.block import Block, Keys, Load, ProjectFile, SchemeName, keys_under
from potato_site.project_file.blocks.assignment import ORDERS, AssignmentBlock
from potato_site.project_file.blocks.judge_alignment import JudgeAlignment
from potato_site.project_file.blocks.suggestions import SuggestionKeys, SuggestionsBlock
from potato_site.project_file.model_keys import ModelKeys, dump_connection
from projects.models import Project
from projects.schemes import Question

AT = "solo_mode"
METHODS = {
    "direct_confidence": "auto",
    "direct_uncertainty": "auto",
    "token_entropy": "logprob",
    "sampling_diversity": "k_sample",
}
BY_THE_TEST = "The handoff's test decides which of the model's labels are kept."
ON_REQUEST = "The rubric changes only when you save it. The Solo and Judge pages have a model propose one."
UNUSED = {
    "thresholds.confidence_low": BY_THE_TEST,
    "thresholds.confidence_high": BY_THE_TEST,
    "thresholds.periodic_review_interval": "After the handoff, `labeling_engine.humans.audit_rate` sets the checks.",
    "thresholds.textbox_embedding_threshold": "Free text cannot be handed over.",
    "thresholds.span_overlap_threshold": "Two answers agree when their spans are the same.",
    "instance_selection": "Items come in a random order, so that the blind ones are a random sample.",
    "batches.llm_labeling_batch": "The model takes a few items at a time, up to `max_parallel_labels` ahead.",
    "cache": "Answers are always stored, and never asked for twice.",
    "embedding": "No embeddings are made.",
    "gold": "Import the labels as answers, or make gold questions.",
    "jury": "Make a source of the kind `jury` under `labeling_engine`.",
    "confidence_routing": "List the models as a `cascade` under `labeling_engine`.",
    "labeling_functions": "Make a source of the kind `trained` under `labeling_engine`.",
    "confusion_analysis": "Use a model › Judge always shows the confusion matrix.",
    **dict.fromkeys(("prompt_optimization", "edge_case_rules", "refinement_loop"), ON_REQUEST),
}


class Thresholds(keys_under(f"{AT}.thresholds", Solo)):  # type: ignore[misc]
    likert_tolerance: int | None = Field(None, ge=0)
    multiselect_jaccard_threshold: float | None = Field(None, ge=0, le=1)

    def distance(self, question: Question) -> float | None:
        if question.level == "ordinal" and self.likert_tolerance:
            return min(1, self.likert_tolerance / _steps(question))
        if question.level == "set" and self.multiselect_jaccard_threshold is not None:
            return round(1 - self.multiselect_jaccard_threshold, 12)
        return None


def _steps(question: Question) -> int:
    return max(len(question.categories or ()) - 1, 1)


class Sampling(Keys):
    num_samples: int = Field(5, ge=2, le=50)
    temperature: float = Field(1.0, gt=0, le=2)


class Uncertainty(Keys):
    strategy: Literal["direct_confidence", "direct_uncertainty", "token_entropy", "sampling_diversity"] = (
        "direct_confidence"
    )
    sampling_diversity: Sampling = Sampling()

    def settings(self) -> dict[str, Any]:
        sampling, method = self.sampling_diversity, METHODS[self.strategy]
        samples = {"samples": sampling.num_samples, "sample_temperature": sampling.temperature}
        return {"confidence": method, **(samples if method == "k_sample" else {})}


Batches: Any = keys_under(f"{AT}.batches", Solo)


class SoloKeys(keys_under(AT, Solo)):  # type: ignore[misc]
    enabled: bool = False
    scheme: SchemeName | None = Field(None, alias="schema")
    rubric: str = Field("", max_length=MAX_RUBRIC)
    labeling_models: list[ModelKeys] = Field([], max_length=MAX_MODELS)
    revision_models: list[ModelKeys] = Field([], max_length=MAX_MODELS)
    state_dir: str = ""  # where `saved_work` finds a study that began in Potato
    suggestions: SuggestionKeys = SuggestionKeys()
    thresholds: Thresholds = Thresholds()
    uncertainty: Uncertainty = Uncertainty()
    batches: Batches = Batches()

    def scheme_name(self, file: ProjectFile) -> str:
        return self.scheme or next(iter(file.scheme_names), "")

    def display(self) -> dict[str, Any]:
        """The `suggestions` settings. Potato's guide gives them alone, so only `enabled: false` turns them off."""
        off = "enabled" in self.model_fields_set and not self.enabled
        return {} if off else self.suggestions.model_dump(exclude_unset=True)


class SoloMode(Block):
    unused = {f"{AT}.{key}": reason for key, reason in UNUSED.items()}

    solo_mode: SoloKeys = SoloKeys()

    def check(self, file: ProjectFile) -> None:
        given, general = self.solo_mode, file.block(SuggestionsBlock)
        elsewhere = general.suggestions.model_dump(exclude_unset=True) if general else {}
        for key, value in given.display().items():
            if elsewhere.get(key, value) != value:
                file.error(f"{AT}.suggestions.{key}", f"`suggestions.{key}` says otherwise. Keep one.")
        if given.enabled:
            self._check_models(file)
            self._check_scheme(file)
        elif (
            given.model_fields_set - {"suggestions", "state_dir"} and "enabled" not in given.model_fields_set
        ):
            file.warn(AT, "Apart from `suggestions`, this block has no effect without `enabled: true`.")

    def _check_models(self, file: ProjectFile) -> None:
        if not self.solo_mode.labeling_models:
            file.error(f"{AT}.labeling_models", "Solo mode needs at least one model.")
        for key in ("labeling_models", "revision_models"):
            for place, model in enumerate(getattr(self.solo_mode, key)):
                at = f"{AT}.{key}[{place}]"
                model.check(file, at)
                if not provider_named(model.endpoint_type).chats:
                    file.error(at, "Solo mode needs a language model, and this is a decision model.")
                if key == "revision_models":
                    for name in model.settings():
                        file.warn(f"{at}.{name}", "This key has no effect on a model that writes rubrics.")

    def _check_scheme(self, file: ProjectFile) -> None:
        name, assigning = self.solo_mode.scheme_name(file), file.block(AssignmentBlock)
        if name in file.questions and file.questions[name].free_text:
            file.error(
                f"{AT}.schema", f"{name!r} takes free text, which cannot be scored. Name another scheme."
            )
        strategy = assigning and assigning.assignment_strategy
        if strategy and ORDERS.get(strategy.name) == "fixed":
            file.warn(
                "assignment_strategy", "Solo mode hands items out at random, to get a random blind sample."
            )

    def apply(self, load: Load) -> None:
        given = self.solo_mode
        load.save(
            Suggestions(**load.block(SuggestionsBlock).suggestions.model_dump() | given.display()), by=AT
        )
        if load.removed(AT, ["enabled"] * given.enabled):
            study.stop(load.actor)
            load.changed(f"{AT}.start", None)
        if not given.enabled:
            return
        scheme = load.project.schemes.get(name=given.scheme_name(load.file))
        models, writers = (
            [model.save(load, f"Solo {role} {number}") for number, model in enumerate(listed, 1)]
            for role, listed in (("labeller", given.labeling_models), ("writer", given.revision_models))
        )
        load.save(
            Solo(
                models=tuple(
                    Model(connection=connection.pk, asking=keys.settings())
                    for connection, keys in zip(models, given.labeling_models, strict=True)
                ),
                writers=tuple(each.pk for each in writers),
                distance=given.thresholds.distance(scheme.question),
                **given.settings_for(Solo),
            )
        )
        settings = ASKING_DEFAULTS | given.labeling_models[0].settings() | given.uncertainty.settings()
        # The judge's own block may have just given it another model. Solo mode's comes first.
        shared = load.block(JudgeAlignment).judge_alignment
        asked = [scheme.pk, [each.pk for each in models], settings, shared.enabled, shared.ai_support]
        if load.changed(f"{AT}.start", asked):
            study.start(load.actor, scheme, models[0], settings)
        self._apply_rubric(load)

    def _apply_rubric(self, load: Load) -> None:
        found, text = study.find(load.project), self.solo_mode.rubric
        if found and load.changed(f"{AT}.rubric", [found.scheme.pk, text]) and text:
            judges.revise(load.actor, found.judge, rubric=text)

    def finish(self, load: Load) -> None:
        if self.solo_mode.enabled:
            queue_catch_up(load.project)

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        """The `solo_mode` keys, without `suggestions`, which go at the top of the file."""
        found = study.find(project)
        if found is None or found.version.connection is None:
            return {}
        options, settings = found.options, found.version.settings
        asking = {each.connection: each.asking for each in options.models}
        known = Connection.objects.in_bulk([*asking, *options.writers])
        own = {key: settings[key] for key, default in ASKING_DEFAULTS.items() if settings[key] != default}
        first = _model(found.version.connection) | own
        others = (_model(known[pk]) | keys for pk, keys in asking.items() if pk in known)
        keys = {
            "enabled": True,
            "schema": found.scheme.name,
            **SoloKeys.keys_for(options),
            "rubric": found.version.rubric,
            "labeling_models": [first, *(each for each in others if not _same_model(each, first))],
            "revision_models": [_model(known[pk]) for pk in options.writers if pk in known],
            "thresholds": _thresholds(options, found.scheme.question),
            "uncertainty": _uncertainty(settings),
            "batches": Batches.keys_for(options, changed_only=False),
        }
        return {AT: {key: value for key, value in keys.items() if value}}


def _model(connection: Connection) -> dict[str, Any]:
    return {"endpoint_type": connection.provider, **dump_connection(connection)}


def _same_model(a: dict[str, Any], b: dict[str, Any]) -> bool:
    return all(a.get(key) == b.get(key) for key in ("endpoint_type", "model", "base_url"))


def _thresholds(options: Solo, question: Question) -> dict[str, Any]:
    keys = Thresholds.keys_for(options, changed_only=False)
    if options.distance is not None and question.level == "ordinal":
        keys["likert_tolerance"] = round(options.distance * _steps(question))
    elif options.distance is not None:
        keys["multiselect_jaccard_threshold"] = round(1 - options.distance, 12)
    return keys


def _uncertainty(settings: dict[str, Any]) -> dict[str, Any]:
    if settings["confidence"] == "k_sample":
        sampling = {"num_samples": settings["samples"], "temperature": settings["sample_temperature"]}
        return {"strategy": "sampling_diversity", "sampling_diversity": sampling}
    return {"strategy": "token_entropy"} if settings["confidence"] == "logprob" else {}
