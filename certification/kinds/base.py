"""`ContractKind`, the values that it takes and returns, and the sample for kinds with several raters an item.

The engine keeps the records and asks the people; a kind only decides.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from certification import truth
from certification.cohorts import tiers
from certification.cohorts.cohort import NO_TIER, Cohort, PlannedLook, Sample, Wait, out_of_budget
from certification.figures import Figure, Keeping, Result, Terms, Tested, plain
from certification.models import Phase, Status
from certification.words import Table, count
from judging.kinds import kind_named
from judging.models import Version
from labelstats.selective import look_level
from projects import charts
from projects.errors import Invalid
from projects.schemes import Question, Value

Chart = dict[str, Any]
Issued = Mapping[str, Any]  # the document of one look

MOST_DEFERRED = 0.01  # as a share of the project's items
TEAM = 3  # the fewest people for a `panel_look`


class Names(Enum):
    """Annotates an option that names a labeller, a column or a label, so that forms offer the choices."""

    LABELLER = auto()
    COLUMN = auto()
    LABEL = auto()

    def among(self, options: BaseModel) -> dict[str, str]:
        """The names that are given, by option. Those in a list are under `option[0]` and so on."""
        found: dict[str, str] = {}
        for key in (key for key, info in type(options).model_fields.items() if self in info.metadata):
            given = getattr(options, key)
            if isinstance(given, list):
                found |= {f"{key}[{index}]": name for index, name in enumerate(given)}
            elif given:
                found[key] = given
        return found


class CommonOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    confidence: float = Field(0.9, ge=0.5, le=0.9999, description="How sure the promise is, such as 0.9.")


class OneTierOptions(CommonOptions):
    tier: Annotated[str, Names.LABELLER] = Field(
        "", title="Labeller", description="The labeller that it is about, if not the project’s first."
    )


@dataclass(frozen=True, eq=False)
class Record:
    """All the inputs of a look's result. Verification rebuilds it from the bundle."""

    question: Question
    terms: Terms
    start: int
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
    gone_now: Collection[int] = ()  # the positions of the project's withdrawn items, for `combine`

    @cached_property
    def machine(self) -> list[Value | None]:
        return truth.machine_values(self.question, self.stored_machine)

    @cached_property
    def panels(self) -> list[truth.Panel]:
        return truth.panels_of(self.question, self.answers)

    @property
    def withdrawn(self) -> np.ndarray:
        """A mask of the cohort's items that had been withdrawn when the look was frozen."""
        return self.arrays.get("withdrawn", np.zeros(len(self.arrays["tier"]), dtype=bool))

    @property
    def withdrawn_since(self) -> np.ndarray:
        """A mask of the cohort's items that were withdrawn after that."""
        return np.isin(self.start + np.arange(len(self.withdrawn)), list(self.gone_now)) & ~self.withdrawn

    @property
    def people(self) -> set[int]:
        return {answer[1] for answers in self.answers for answer in answers}

    @cached_property
    def truths(self) -> list[Value | None]:
        return truth.truths(self.question, self.panels, self.truth_method)


@dataclass(frozen=True, eq=False)
class Finding:
    """A look's result. For kinds that accept labels, `tiers` holds each accepted item's tier, else `NO_TIER`."""

    status: Status
    result: Result
    tiers: np.ndarray | None = None
    audit_target: float | None = None  # the error of the accepted labels that would break the promise
    next_stage: Sample | None = None  # if the look can go on: a larger sample that begins with this one

    def tested(self, record: Record) -> Tested:
        return Tested(
            terms=record.terms,
            look=record.number,
            alpha=record.alpha,
            n=len(record.answers),
            passed=self.status == Status.MET,
            result=plain(self.result),
        )


@dataclass(frozen=True, eq=False)
class Delivery:
    """What has become of a look's accepted labels. The masks cover its cohort."""

    kept: np.ndarray  # still delivered
    drawn: np.ndarray  # replaced by people's labels in the scheme's random samples
    found: np.ndarray  # replaced by a label that shows them to be wrong
    labelled: int  # items of the cohort that have a person's label


@dataclass(frozen=True, eq=False)
class Column:
    """The items' values in one column: each item's place among the `names`, or one past them.

    A withdrawn item's code is inverted, and so is negative.
    """

    names: list[str]
    codes: np.ndarray


@dataclass(frozen=True)
class Checked:
    """The one figure of a kind's result that a release check holds to a limit."""

    words: str  # such as "the share of polite"
    find: Callable[[Result], Result]  # takes the figure, with `estimate`, `lo` and `hi`, out of `whole`
    is_mean: bool
    is_difference: bool = False
    about_process: bool = False  # otherwise about the items themselves
    higher_is_better: bool | None = None
    margin: float = 0


class ContractKind(ABC):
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
    looks_again: ClassVar[bool] = False  # a look that fails is followed by another, unasked
    pools: ClassVar[bool] = False  # its cohorts' samples make one figure
    # Its figure widens to hold for the items that are left. Otherwise it goes on counting the withdrawn ones.
    allows_for_withdrawn: ClassVar[bool] = False
    limits: ClassVar[tuple[str, ...]] = ()  # what its certificate does not promise

    def check(self, question: Question, options: Any) -> None:  # noqa: B027
        """Raise `Invalid` if the contract makes no sense for this scheme."""

    def terms(self, question: Question, options: Sequence[Any]) -> Terms:
        """What is tested, as plain data. A change to it calls for a new look."""
        return options[0].model_dump(mode="json")

    def implies(self, tested: Terms, wanted: Terms) -> bool:
        """Whether a look at the `tested` terms serves a contract that now has the `wanted` ones."""
        return tested == wanted

    def stricter(self, tested: Terms, wanted: Terms) -> bool:
        """Whether a look that serves the `wanted` terms tested more than they ask."""
        return tested != wanted

    def may_gain(self, tested: Terms, wanted: Terms) -> bool:
        """Whether a new look at the `wanted` terms could do better than one that serves them."""
        return self.stricter(tested, wanted)

    def defers(self, size: int, items: int) -> bool:
        """Whether a cohort of this size is too small for a sample of its own, and waits for more items."""
        return self.certifies and not self.accepts and size <= MOST_DEFERRED * items

    def tiers(self, cascade: Sequence[str], options: Any) -> list[str]:
        """The names of the labellers that the contract is about."""
        return list(Names.LABELLER.among(options).values() or cascade[: None if self.cascades else 1])

    @abstractmethod
    def promise(self, question: Question, terms: Terms) -> str: ...

    @abstractmethod
    def plan(self, cohort: Cohort) -> Sample | PlannedLook:
        """A pilot to draw, or a look to freeze. Raises `Wait` if there is neither."""

    @abstractmethod
    def conclude(self, record: Record) -> Finding: ...

    def faults(self, record: Record) -> list[str]:
        """Each way in which a bundle's recorded draw or plan is not what it should have been."""
        if not len(record.answers):
            return []
        again = Sample.uniform(record.draw["frame"], len(record.answers), record.seed, "")
        return draw_faults(record, again.positions)

    def frozen_labels(self, record: Record) -> dict[int, Value]:
        """The machine's label by position, as far as the look recorded it, for verifying a bundle."""
        return {}

    def groups(self, cohort: Cohort) -> dict[str, str]:
        """Each member's group, by id, where results are given by group."""
        return {}

    def keeping(self, record: Record, terms: Terms, now: Delivery, margin: float) -> Keeping:
        """Whether `terms` hold for the labels delivered `now`. It may add `margin` to the look's level."""
        return Keeping()

    def audit_target(self, tested: Terms, target: float, terms: Terms) -> float:
        """A look's `Finding.audit_target`, for a contract that has since come to have these `terms`."""
        return target

    def column(self, terms: Terms) -> str:
        """The column of the items that `combine` reads, if any."""
        return ""

    def published_columns(self, options: BaseModel) -> list[str]:
        """The columns whose values a bundle holds, as evidence or in a message."""
        return list(Names.COLUMN.among(options).values())

    def combine(self, records: Sequence[Record], terms: Terms, column: Column | None) -> Result:
        """One result from the looks of all finished cohorts, for a kind that `pools`."""
        return {}

    def whole(self, figure: Figure) -> Result:
        """The result for the whole project. It is empty where there are only results for parts of it."""
        tested = [part for part in figure.parts if part.tested]
        others = sum(part.population.size for part in figure.parts if not part.tested)
        alone = len(tested) == 1 and (not others or self.defers(others, figure.population.size))
        return tested[0].result if alone else {}

    def status(self, figure: Figure) -> Status:
        """The status of the part that most needs attention. A verdict must cover every item to be met."""
        judged = [part for part in figure.parts if part.phase != Phase.DEFERRED]  # these meet nothing
        found = {part.status for part in judged} or {Status.INSUFFICIENT}
        if Status.INFEASIBLE in found and not self.accepts:
            found.discard(Status.MET)
        return min(found, key=Status.values.index)

    @abstractmethod
    def statement(self, question: Question, tested: Tested) -> str:
        """One look's result, as a sentence."""

    def overall(self, question: Question, figure: Figure) -> str:
        """The finished parts' results, as sentences. Each verdict names its items."""
        found = [
            f"On {part.population}: {self.statement(question, part.tested)}"
            for part in figure.finished
            if part.tested
        ]
        return " ".join([*found, *["Each of these holds on its own."] * (len(found) > 1)])

    def checked(self, question: Question, terms: Terms, label: str, group: str) -> Checked:
        """The figure that a release check means by this label and group, either of which may be empty."""
        raise Invalid(f"A {self.name} contract has no one figure to hold to a limit.")

    def subject(self, question: Question, terms: Terms) -> Any:
        """What a look is about. A release check counts the looks that have one subject."""
        return None

    def needs_new_sample(self, figure: Figure) -> bool:
        """Whether a new sample is the cure for its `shortfall`."""
        return False

    def shortfall(self, figure: Figure) -> str:
        """Advice for when every part is finished and the contract is still not met."""
        return ""

    def method(self, question: Question, tested: Tested, issued: Issued) -> str:
        """Sentences for a paper on how one look's sample was drawn, labelled and tested."""
        return ""

    def analysis(self, question: Question, figure: Figure) -> str:
        """Sentences for a paper on how the samples were analysed, and what the confidence means."""
        return ""

    def forecast(self, cohort: Cohort) -> Result:
        """A forecast of the result, from labels that are not sealed."""
        return {}

    def outlook(self, terms: Terms, forecast: Result) -> str:
        """What an open look's sample is likely to give, as a sentence, from the `forecast` in its plan."""
        return ""

    def tables(self, result: Result) -> list[Table]:
        return []

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        """Charts of `result`, which holds the forecast and, once there is one, the finding."""
        return []


def draw_faults(record: Record, positions: np.ndarray) -> list[str]:
    same = np.array_equal(positions, record.draw["positions"])
    return [] if same else ["The sample is not the one that its seed and frame give."]


def chart(title: str, note: str, figure: charts.Figure) -> Chart:
    return {"title": title, "note": note, "figure": figure}


def labelled_by(issued: Issued) -> str:
    """How a look's sample was labelled, as in "labelled blind, each by one of 3 people"."""
    design, people = issued["sampling_designs"][-1], issued["annotators"]
    items, labels = design["items"], design["labels_asked"]
    if people <= 1:
        return f"labelled blind by {count(people, 'person', 'people')}"
    if labels == items:
        return f"labelled blind, each by one of {people:,} people"
    each = f"{labels // items}" if labels % items == 0 else f"an average of {labels / items:.1f}"
    return f"labelled blind by {people:,} people, with {each} asked for each item"


def panel_look(cohort: Cohort, *, wanted: int, least: int, raters: int) -> PlannedLook:
    """A look on a uniform sample that several people label. The model is asked about those items alone."""
    frame, left = cohort.frame(), cohort.labels_left()
    cohort.require_people(frame)
    frame &= tiers.expected_asked(cohort, np.arange(cohort.start, cohort.stop))
    shaping = _shaping_items(cohort, cohort.versions[0])
    frame &= ~shaping
    if frame.sum() < least:
        which = "can be labelled blind" + " and have not shaped this version" * bool(shaping.any())
        headline = f"This needs {least:,} items that {which}, and there are {frame.sum():,}."
        raise Wait(headline, "Add items.", infeasible=True)
    if left is not None and left < least * raters:
        raise out_of_budget(least * raters, left)
    size = min(max(wanted, least), int(frame.sum()), cohort.size if left is None else left // raters)
    # The version is in the seed, since a run over the sample tells a manager which items are in it. Looks
    # without a level count here too: a limit that is chosen from their result needs a new sample.
    seed = cohort.seed(
        cohort.study.kind, cohort.looks.filter(kind=cohort.study.kind).count() + 1, cohort.versions[0].digest
    )
    sample = Sample.uniform(
        frame, size, seed, _described(frame | cohort.withdrawn, shaping), raters=raters, team=TEAM
    )
    answered = tiers.answered(cohort, 0, sample.positions).ok
    tier = np.where(answered, 0, NO_TIER).astype(np.int8)
    return PlannedLook(
        {}, {"tier": tier}, sample, look_level(cohort.terms["confidence"], cohort.looks_taken() + 1)
    )


def _described(frame: np.ndarray, shaping: np.ndarray) -> str:
    reasons = ["whose labels may have shaped this version"] * bool(shaping.any())
    reasons += ["that could not be asked blind"] * bool((~frame & ~shaping).any())
    return f"all items but those {' or '.join(reasons)}" if reasons else "all items"


def left_out(tested: Tested) -> str:
    """A sentence on the items that a panel's sample could not reach, if there are any."""
    items = tested.result["left_out"]
    return (
        f" This leaves out {count(items, 'item')} that shaped the labeller or could not be asked blind."
        if items
        else ""
    )


def _shaping_items(cohort: Cohort, version: Version) -> np.ndarray:
    """A mask of the items that shaped this version, and so may never test it.

    Those are its examples, the samples that tested its other versions, the labels on which its rubric was revised,
    and whatever shaped the labellers that it rests on.
    """
    from judging.alignment.store import tuned_on

    shaping = cohort.mask_of_ids([*(example["item"] for example in version.examples), *tuned_on(version)])
    earlier = cohort.ended_draws().filter(abandoned=False, look__tiers__version__labeller=version.labeller_id)
    shaping |= cohort.drawn(earlier.exclude(look__tiers__version=version))
    for member in kind_named(version.kind).needs(version):
        shaping |= _shaping_items(cohort, member)
    return shaping
