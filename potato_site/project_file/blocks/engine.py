"""`labeling_engine`: labellers, contracts, and how people are asked for evidence."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, PrivateAttr, field_validator

from annotation.options import Assignment
from certification import contracts
from certification.contracts import LONGEST_NAME, MOST_CONTRACTS, MOST_TIERS
from certification.engine.jobs import queue_pass
from certification.kinds import KINDS
from certification.kinds.base import Names
from certification.options import Engine, Humans, LabelBudget
from certification.streams.status import displaced_by_contract
from judging import runs
from judging.kinds import KINDS as SOURCE_KINDS
from judging.models import ModelRun
from judging.options import Embeddings, ModelBudget, Runtime
from potato_site.project_file.block import Block, Keys, Load, ProjectFile, SchemeName, keys_under, shorthand
from potato_site.project_file.blocks.assignment import AssignmentBlock
from potato_site.project_file.blocks.sources import (
    SourceKeys,
    apply_sources,
    check_sources_data,
    dump_sources,
    read_sources,
)
from potato_site.project_file.model_keys import ModelKeys, dump_connection
from projects.errors import Invalid
from projects.models import Project

AT = "labeling_engine"
NO_CROWD = "Paid workers are set up under the key `crowd`, at the top of the file."
NO_DISTILLING = "Use a source of `kind: trained`, which learns from the project's labels."
NO_REDACTION = (
    "Item text is sent to the model as it is. Remove personal data before importing, or use a local model."
)
UNUSED_FEATURES = {
    "distill": NO_DISTILLING,
    "optimize": "Improve the prompt under Use a model › Judge.",
    "crowd_recruit": NO_CROWD,
    "crowd_live_spend": NO_CROWD,
    "pii_redaction": NO_REDACTION,
    "payload_capture": "The call log holds hashes, never text.",
}


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"{name!r} is not supported. Use one of: {', '.join(KINDS)}.")
    return name


class TierKeys(Keys):
    source: str


class ContractKeys(Keys):
    """One entry of `contracts`. Keys that are not listed here are the options of its kind."""

    model_config = ConfigDict(extra="allow")

    id: str = Field("", max_length=LONGEST_NAME)
    kind: Annotated[str, AfterValidator(_known_kind)]
    scheme: SchemeName = Field(alias="schema")
    cascade: list[Annotated[TierKeys, shorthand("source")]] = []

    @property
    def name(self) -> str:
        return self.id.strip() or f"{self.kind}:{self.scheme}"

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for key, value in (self.model_extra or {}).items() if value is not None}


class HumanKeys(Humans):
    pools: list[Literal["team", "crowd", "solo"]] = ["team"]

    @field_validator("calibration_rate", mode="before")
    @classmethod
    def _planned(cls, rate: Any) -> Any:
        return None if rate == "auto" else rate


Crowd: Any = keys_under("labeling_engine.crowd", LabelBudget)


class Budgets(LabelBudget, ModelBudget):
    pass


class EngineRuntime(keys_under("labeling_engine.runtime", Engine, Assignment), Runtime):  # type: ignore[misc]
    cache: bool = True  # Potato's switch. Answers are always kept here, since certificates rest on them.


class Features(Keys):
    drift: bool = True
    distill: bool = False
    optimize: bool = False
    crowd_recruit: bool = False
    crowd_live_spend: bool = False
    pii_redaction: bool = False
    payload_capture: bool = False


class EmbeddingKeys(ModelKeys):
    endpoint_type: Literal["embeddings", "openai_embeddings"] = "embeddings"


class EngineKeys(Keys):
    enabled: bool = False
    schemas: list[SchemeName] = []
    sources: list[Any] = []
    cascade: list[Annotated[TierKeys, shorthand("source")]] = Field([], max_length=MOST_TIERS)
    contracts: list[Any] = Field([], max_length=MOST_CONTRACTS)
    embeddings: EmbeddingKeys | None = None
    # These are checked apart, so that a fault in one hides none in the sources and contracts.
    humans: Any = {}
    crowd: Any = {}
    budgets: Any = {}
    runtime: Any = {}
    features: Any = {}


class LabelingEngine(Block):
    strict = True
    unused = {
        f"{AT}.distill": NO_DISTILLING,
        f"{AT}.redaction": NO_REDACTION,
        f"{AT}.humans.min_calibration_per_class": "With per_class, the planner sizes each label's sample.",
        **{f"{AT}.crowd.{key}": NO_CROWD for key in ("provider", "study_id", "per_worker_quota")},
    }

    labeling_engine: EngineKeys = EngineKeys()

    _sources: list[SourceKeys] = PrivateAttr(default_factory=list)
    _contracts: list[ContractKeys] = PrivateAttr(default_factory=list)
    _parts: dict[str, Any] = PrivateAttr(default_factory=dict)

    def check(self, file: ProjectFile) -> None:
        keys = self.labeling_engine
        parts = {
            "humans": HumanKeys,
            "crowd": Crowd,
            "budgets": Budgets,
            "runtime": EngineRuntime,
            "features": Features,
        }
        for name, model in parts.items():
            self._parts[name] = file.validate(model, getattr(keys, name) or {}, f"{AT}.{name}") or model()
        sources = read_sources(file, keys.sources, f"{AT}.sources")
        self._sources = [
            each.model_copy(update={"schemas": each.schemas or self._own(file, each)}) for each in sources
        ]
        if keys.embeddings:
            keys.embeddings.check(file, f"{AT}.embeddings")
        elif any(each.options.get("embeddings") in (True, "true", "True") for each in sources):
            file.error(f"{AT}.embeddings", "A source reads embeddings, so name their model here.")
        if keys.enabled and not keys.sources:
            file.error(f"{AT}.sources", "The engine needs at least one source of machine labels.")
        self._check_cascade(file, keys.cascade, f"{AT}.cascade")
        for index, entry in enumerate(keys.contracts):
            if contract := file.validate(ContractKeys, entry, f"{AT}.contracts[{index}]"):
                self._check_contract(file, contract, f"{AT}.contracts[{index}]")
                self._contracts.append(contract)
        self._warn(file)
        keys.sources[:] = self._sources  # with their variables filled in, so that a load notices a new key

    def _own(self, file: ProjectFile, source: SourceKeys) -> list[str]:
        kind, asked = SOURCE_KINDS[source.kind], self.labeling_engine.schemas
        return [name for name in asked if name in file.questions and kind.can_label(file.questions[name])]

    def _check_cascade(self, file: ProjectFile, tiers: list[TierKeys], at: str) -> None:
        ids = [str(entry.get("id")) for entry in self.labeling_engine.sources if isinstance(entry, dict)]
        for index, tier in enumerate(tiers):
            if tier.source not in ids:
                file.error(
                    f"{at}[{index}]", f"There is no source {tier.source!r}. The sources: {', '.join(ids)}."
                )
            elif tier in tiers[:index]:
                file.error(f"{at}[{index}]", f"{tier.source!r} is in the cascade twice.")

    def _check_contract(self, file: ProjectFile, contract: ContractKeys, at: str) -> None:
        kind, keys = KINDS[contract.kind], self.labeling_engine
        if any(other.name == contract.name for other in self._contracts):
            file.error(f"{at}.id", f"Two contracts are called {contract.name!r}. Give each its own id.")
        if keys.schemas and contract.scheme not in keys.schemas:
            file.error(f"{at}.schema", f"{contract.scheme!r} is not among {AT}.schemas.")
        self._check_cascade(file, contract.cascade, f"{at}.cascade")
        options = file.validate(kind.Options, contract.options, at)
        question = file.questions.get(contract.scheme)
        if options is None or question is None:
            return
        for key, name in Names.LABELLER.among(options).items():
            self._check_cascade(file, [TierKeys(source=name)], f"{at}.{key}")
        file.columns.update(Names.COLUMN.among(options).values())
        able = (
            SOURCE_KINDS[each.kind].can_label(question)
            and contract.scheme in (each.schemas or [contract.scheme])
            for each in self._sources
        )
        if len(self._sources) == len(keys.sources) and not any(able):
            file.error(f"{at}.schema", f"No source labels {contract.scheme!r}.")
        try:
            kind.check(question, options)
        except Invalid as error:
            file.error(at, str(error))

    def _warn(self, file: ProjectFile) -> None:
        features, budgets = self._parts["features"], self._parts["budgets"]
        for name, reason in UNUSED_FEATURES.items():
            if getattr(features, name):
                file.warn(f"{AT}.features.{name}", f"This key has no effect. {reason}")
        if not features.drift:
            file.warn(
                f"{AT}.features.drift", "This key has no effect. Items added later always get their own look."
            )
        if set(self._parts["humans"].pools) - {"team"}:
            file.warn(
                f"{AT}.humans.pools", "Requests go to the project's members, whichever pools are named."
            )
        if budgets.human_usd is not None and self._price is None:
            file.warn(
                f"{AT}.budgets.human_usd",
                "This limits nothing until reward_per_label_usd gives a label's price.",
            )

    @property
    def _price(self) -> float | None:
        return self._parts["budgets"].reward_per_label_usd or self._parts["crowd"].reward_usd

    def check_data(self, file: ProjectFile) -> None:
        check_sources_data(file, self._sources, f"{AT}.sources")

    def apply(self, load: Load) -> None:
        keys = self.labeling_engine
        humans, budgets, runtime = (self._parts[name] for name in ("humans", "budgets", "runtime"))
        embedder = keys.embeddings and keys.embeddings.save(load, "embeddings")
        load.save(Embeddings(connection=embedder.name) if embedder else Embeddings())
        apply_sources(load, self._sources)
        if load.save(ModelBudget(model_usd=budgets.model_usd)):
            runs.resume_held(load.project, ModelRun.Hold.BUDGET)
        load.save(Runtime(**runtime.model_dump(include=set(Runtime.model_fields))))
        self._apply_contracts(load)
        self._apply_assignment(load)
        price = {"reward_per_label_usd": self._price} if self._price else {}
        load.save(Humans(**humans.model_dump(exclude={"pools"}, exclude_unset=True)))
        load.save(LabelBudget(**budgets.model_dump(exclude={"model_usd"}, exclude_unset=True) | price))
        cascade = [tier.source for tier in keys.cascade] or [source.id for source in self._sources[:1]]
        engine = Engine(enabled=keys.enabled, cascade=tuple(cascade), **runtime.settings_for(Engine))
        load.save(engine if AT in self.model_fields_set else Engine())
        queue_pass(load.project)

    def _apply_assignment(self, load: Load) -> None:
        """Unless the file names a strategy, people get what the engine asks for and nothing else."""
        unnamed, now = load.block(AssignmentBlock).assignment_strategy is None, Assignment.of(load.project)
        ours = self.labeling_engine.enabled and unnamed
        minutes = self._parts["runtime"].settings_for(Assignment, given_only=True).get("hold_minutes")
        changes: dict[str, Any] = {}
        if load.changed("engine.assigns", ours) and (ours or (unnamed and now.order == "engine")):
            changes["order"] = "engine" if ours else Assignment().order
        if load.changed("engine.hold_minutes", minutes) and minutes:
            changes["hold_minutes"] = minutes
        now.model_copy(update=changes).save(load.project)

    def _apply_contracts(self, load: Load) -> None:
        project = load.project
        for name in load.removed("contracts", [contract.name for contract in self._contracts]):
            load.changed(f"contract.{name}", None)
            for contract in project.contracts.filter(name=name):
                contracts.remove(load.actor, contract)
        for keys in self._contracts:
            scheme, cascade = project.schemes.get(name=keys.scheme), [tier.source for tier in keys.cascade]
            if load.changed(f"contract.{keys.name}", [scheme.pk, keys.kind, keys.options, cascade]):
                if KINDS[keys.kind].accepts and (lost := displaced_by_contract(scheme)):
                    load.tell(f"Warning: {lost}")
                contracts.save(
                    load.actor,
                    scheme,
                    keys.kind,
                    keys.options,
                    name=keys.name,
                    cascade=cascade,
                    turn_on=False,
                    confirmed=True,
                )

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        engine, names = Engine.of(project), list(project.labellers.values_list("name", flat=True))
        in_use = engine.enabled or engine.cascade or project.contracts.exists()
        needed = in_use or project.labellers.exclude(pk__in=project.judges.values("labeller")).exists()
        cascade = [name for name in engine.cascade if name in names]
        changed: dict[str, Any] = {"mode": "json", "exclude_defaults": True}
        embedder = Embeddings.chosen(project)
        keys = {
            "embeddings": embedder and {"endpoint_type": embedder.provider, **dump_connection(embedder)},
            "enabled": engine.enabled and bool(names),
            "sources": dump_sources(project) if needed else [],  # judges have a block of their own
            "cascade": cascade if cascade != names[:1] else [],
            "contracts": [
                {
                    "id": each.name,
                    "kind": each.kind,
                    "schema": each.scheme.name,
                    **dict(sorted(each.options.items())),
                }
                | ({"cascade": each.cascade} if each.cascade else {})
                for each in project.contracts.select_related("scheme")
            ],
            "humans": Humans.of(project).model_dump(**changed),
            "budgets": LabelBudget.of(project).model_dump(**changed)
            | ModelBudget.of(project).model_dump(**changed),
            "runtime": Runtime.of(project).model_dump(**changed) | EngineRuntime.keys_for(engine),
        }
        given = {key: value for key, value in keys.items() if value}
        return {AT: given} if given else {}
