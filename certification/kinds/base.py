"""What every kind of contract does. The engine keeps the records and asks the people; a kind only decides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from certification import truth
from certification.models import Status
from certification.words import Table
from labelstats.selective.study import draw
from projects.charts import Figure
from projects.schemes import Question, Value

if TYPE_CHECKING:
    from certification.engine.case import Case

Terms = dict[str, Any]
Result = dict[str, Any]
Chart = dict[str, Any]
NO_TIER = -1


class Names(Enum):
    """Annotates an option that names something of the project's. Forms then offer the choices, and it is checked."""

    LABELLER = auto()
    COLUMN = auto()

    def among(self, options: BaseModel) -> dict[str, str]:
        """The names that are given, by option."""
        marked = (key for key, info in type(options).model_fields.items() if self in info.metadata)
        return {key: name for key in marked if (name := getattr(options, key))}


class CommonOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    confidence: float = Field(0.9, ge=0.5, le=0.9999, description="How sure the promise is, such as 0.9.")


class OneTierOptions(CommonOptions):
    tier: Annotated[str, Names.LABELLER] = Field(
        "", title="Labeller", description="The labeller that it is about, if not the project’s first."
    )


@dataclass(frozen=True, eq=False)
class Sample:
    """Items for people to label blind, as positions in the batch. `frame` marks those that could be drawn."""

    positions: np.ndarray
    probabilities: np.ndarray
    frame: np.ndarray
    seed: int
    description: str
    raters: int | None = None  # None follows the project's overlap
    team: int = 1

    @classmethod
    def uniform(cls, frame: np.ndarray, size: int, seed: int, description: str, **more: Any) -> "Sample":
        members = np.flatnonzero(frame)
        chosen = members[draw(len(members), size, seed)]
        return cls(chosen, np.full(size, size / len(members)), frame, seed, description, **more)


@dataclass(frozen=True, eq=False)
class Rule:
    """A look, ready to be frozen. `arrays["tier"]` says whose answer stands for each item of the batch."""

    plan: dict[str, Any]
    arrays: dict[str, np.ndarray]
    sample: Sample | None = None
    alpha: float | None = None


class Wait(Exception):
    """Nothing can be planned now. With `final`, nothing will be until a setting, a labeller or the team changes."""

    def __init__(
        self, headline: str, next_step: str, *, final: bool = False, infeasible: bool = False, **facts: Any
    ) -> None:
        self.headline, self.next_step, self.facts = headline, next_step, facts
        self.final, self.infeasible = final or infeasible, infeasible


@dataclass(frozen=True, eq=False)
class Record:
    """All that a look's result follows from. A reviewer rebuilds it from the bundle."""

    question: Question
    terms: Terms
    number: int
    alpha: float | None
    plan: dict[str, Any]
    arrays: Mapping[str, np.ndarray]
    sources: list[str]
    truth_method: str
    draw: Mapping[str, np.ndarray]
    seed: int
    stored_machine: Sequence[Any]
    answers: Sequence[truth.Recorded]
    groups: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def machine(self) -> list[Value | None]:
        return truth.machine_values(self.question, self.stored_machine)

    @cached_property
    def panels(self) -> list[truth.Panel]:
        return truth.panels_of(self.question, self.answers)

    @property
    def people(self) -> set[int]:
        return {answer[1] for answers in self.answers for answer in answers}

    @cached_property
    def truths(self) -> list[Value | None]:
        return truth.truths(self.question, self.panels, self.truth_method)


@dataclass(frozen=True, eq=False)
class Finding:
    """`tiers` holds the tier of each accepted item and `NO_TIER` elsewhere, for kinds that accept labels."""

    status: Status
    statement: str
    result: Result
    tiers: np.ndarray | None = None
    audit_target: float | None = None  # the error of the accepted labels that would break the promise


class Kind(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    Options: ClassVar[Any]  # its form comes from their types, titles and descriptions
    words: ClassVar[Mapping[str, str]] = {}  # for the choices of its options
    order: ClassVar[int]  # studies advance in this order, so that one's sample can be the next one's pilot
    # It delivers machine labels. A scheme's contracts of such a kind are judged as one, with one accepted set.
    accepts: ClassVar[bool] = False
    cascades: ClassVar[bool] = False  # otherwise it is about one labeller
    reads_all: ClassVar[bool] = True  # its first labeller answers every item, not only a sample
    certifies: ClassVar[bool] = True  # otherwise it promises nothing, and so follows every change by itself
    retries: ClassVar[bool] = False  # a look that fails is followed by another, unasked
    limits: ClassVar[tuple[str, ...]] = ()  # what its certificate does not promise

    def check(self, question: Question, options: Any) -> None:  # noqa: B027
        """Raise `Invalid` if the contract makes no sense for this scheme."""

    def terms(self, question: Question, options: Sequence[Any]) -> Terms:
        """What is tested, as plain data. A change to it calls for a new look."""
        return options[0].model_dump(mode="json")

    def tiers(self, cascade: Sequence[str], options: Any) -> list[str]:
        """The labellers that it is about."""
        return list(Names.LABELLER.among(options).values() or cascade[: None if self.cascades else 1])

    @abstractmethod
    def promise(self, question: Question, terms: Terms) -> str: ...

    @abstractmethod
    def plan(self, case: "Case") -> Sample | Rule:
        """A pilot to draw, or a look to freeze. Raises `Wait` if there is neither."""

    @abstractmethod
    def conclude(self, record: Record) -> Finding: ...

    def faults(self, record: Record) -> list[str]:
        """For a reviewer: each way in which the recorded draw or plan is not what it should have been."""
        if not len(record.answers):
            return []
        again = Sample.uniform(record.draw["frame"], len(record.answers), record.seed, "")
        return draw_faults(record, again.positions)

    def frozen_labels(self, record: Record) -> dict[int, Value]:
        """For a reviewer: the machine's label by position, as far as the look recorded it."""
        return {}

    def groups(self, case: "Case") -> dict[str, str]:
        """Each member's group, by id, where results are given by group."""
        return {}

    def methods(self, record: Record, finding: Finding) -> str:
        """The sentences of a paper's methods section that follow those about the model."""
        return finding.statement

    def forecast(self, case: "Case") -> Result:
        """What can be said before a result, from labels that are not sealed."""
        return {}

    def tables(self, result: Result) -> list[Table]:
        return []

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        """`result` holds the forecast and, once there is one, the finding."""
        return []


def draw_faults(record: Record, positions: np.ndarray) -> list[str]:
    same = np.array_equal(positions, record.draw["positions"])
    return [] if same else ["The sample is not the one that its seed and frame give."]


def chart(title: str, note: str, figure: Figure) -> Chart:
    return {"title": title, "note": note, "figure": figure}


def await_siblings(case: "Case") -> None:
    """Raises `Wait` while another contract's sample is out."""
    if case.sibling_is_sampling():
        raise Wait(
            "Waiting for another contract's sample, which also serves as this one's pilot.",
            "Label items on the Label tab. The engine goes on by itself.",
        )


def require_people(case: "Case", frame: np.ndarray) -> None:
    """Raises `Wait` if no item can be drawn for the sole reason that the whole team has seen the answers."""
    if not frame.any() and case.team and all(seat.seen_items >= case.batch.stop for seat in case.team):
        raise Wait(
            "Everybody on the team has seen the machine's answers, so nobody can label blind.",
            "Invite an annotator who has not.",
            final=True,
        )


def out_of_budget(needed: int, left: int) -> Wait:
    return Wait(
        f"This needs {needed:,} labels, and the budget has {left:,} left.",
        "Raise the budget of human labels.",
        infeasible=True,
        budget_needed=needed - left,
    )
