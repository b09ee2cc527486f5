"""A `Cohort`, the items of one study during a pass, and the steps that a kind can plan for it.

Arrays as long as the cohort are read only when something asks for them.
"""

import hmac
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import orjson
from django.db.models import Max, Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, ConfigDict

from annotation import exclusion, ledger, turns
from annotation.export import walk
from annotation.models import Answer, MemberState, Purpose, Request
from annotation.queue import MAX_SKIPS
from certification import truth
from certification.cohorts import budget, development, people
from certification.cohorts.look_count import looks_on
from certification.figures import Terms
from certification.models import TESTS, Draw, Look, Phase, Study
from certification.options import Humans
from judging import predictions
from judging.models import Version
from labelstats.sampling import draw
from projects import raw_sql
from projects.digests import digest
from projects.jobs import Run
from projects.models import Item, Project, Scheme
from projects.options import Layout
from projects.reports import basis_of
from projects.schemes import Question, Value
from projects.schemes.question import field_text

NO_TIER = -1
GO_AND_LABEL = "Label items on the Label tab. The engine goes on by itself."
BORROWED_AT_ONCE = 100


@dataclass(frozen=True, eq=False)
class Sample:
    """Items for people to label blind, as positions in the cohort. `frame` masks those that could be drawn."""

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
class PlannedLook:
    """A look, ready to be frozen. `arrays["tier"]` says whose answer stands for each item of the cohort."""

    plan: dict[str, Any]
    arrays: dict[str, np.ndarray]
    sample: Sample | None = None
    alpha: float | None = None
    terms: Terms = field(default_factory=dict)  # what the look adds to its contract's
    reserved: np.ndarray | None = None  # the positions that later stages may add to its sample


class Wait(Exception):
    """Raised when nothing can be planned now. With `final`, that lasts until a setting, labeller or the team changes.

    `facts` are fields of `figures.Report`.
    """

    def __init__(
        self, reason: str, advice: str, *, final: bool = False, infeasible: bool = False, **facts: Any
    ) -> None:
        self.reason, self.advice, self.facts = reason, advice, facts
        self.final, self.infeasible = final or infeasible, infeasible


def out_of_budget(needed: int, left: int) -> Wait:
    return Wait(
        f"This needs {needed:,} labels, and the budget has {left:,} left.",
        "Raise the budget of human labels.",
        infeasible=True,
        budget_needed=needed - left,
    )


class Memory(BaseModel):
    """A study's state between passes, which saves working it out again."""

    model_config = ConfigDict(defer_build=True)

    basis: str = ""  # a digest of the settings and versions that the last visit saw
    retests: int = 0  # how many of `Study.retests` have been acted on
    set_aside: int = 0  # lapsed certificates up to this id no longer stop a new look
    stuck: str = ""  # a digest of the planner's inputs when it last found no plan
    run: int | None = None  # the model run that it waits for
    lesson: list[int] | None = None  # `tiers.training_basis` when its classifiers were last trained
    audited_out: str = ""  # the certificate and team for which no item is left to audit
    same_predictions: dict[str, bool] = {}  # by pair of version ids


@dataclass(eq=False)
class Pass:
    """The state that all of a project's studies share during one pass."""

    run: Run
    drawing: bool  # otherwise it only reads the answers that have come, and calls no model
    cohorts: list["Cohort"] = field(default_factory=list)

    @cached_property
    def humans(self) -> Humans:
        return Humans.of(self.run.project)

    @cached_property
    def team(self) -> list[MemberState]:
        return ledger.team(self.run.project)

    @cached_property
    def team_basis(self) -> str:
        return basis_of(sorted((state.pk, state.seen_items) for state in self.team))


@dataclass(eq=False)
class Cohort:
    """One study's items, answers and predictions during a pass.

    Positions count from the start of the cohort, unless they are said to be the project's.
    """

    this_pass: Pass
    study: Study
    terms: Terms
    names: list[str]  # its labellers
    versions: list[Version]  # their current versions; none if one of them is missing
    has_pilot: bool  # its kind plans from other samples' labels
    accepts: bool  # its kind keeps machine labels, and sends the other items to people
    may_draw: bool  # it may yet need unlabelled items, and labels from the budget

    def __post_init__(self) -> None:
        self.run, self.humans = self.this_pass.run, self.this_pass.humans
        self.project = self.run.project
        self.scheme: Scheme = self.study.scheme
        self.start, self.stop, self.size = self.study.start, self.study.stop, self.study.size
        self.memory = Memory.model_validate(self.study.memory)

    @property
    def question(self) -> Question:
        return self.scheme.question

    @property
    def counts_on_people(self) -> bool:
        """Whether the promise is about all delivered labels, and so takes people's as given and as right."""
        return self.terms.get("scope") == "dataset" or self.terms.get("dataset_error") is not None

    @cached_property
    def withdrawn(self) -> np.ndarray:
        return people.withdrawn(self.project, self.start, self.stop)

    @property
    def remaining(self) -> int:
        """How many of its items have not been withdrawn."""
        return self.size - int(self.withdrawn.sum()) if self.project.withdrawn_count else self.size

    @cached_property
    def disowned(self) -> set[int]:
        return exclusion.disowned(self.scheme)

    def overlaps(self, other: "Cohort") -> bool:
        return self.start < other.stop and other.start < self.stop

    @property
    def siblings(self) -> list["Cohort"]:
        """The other studies of this scheme that share items with it."""
        own = (other for other in self.this_pass.cohorts if other.scheme == self.scheme)
        return [other for other in own if other is not self and self.overlaps(other)]

    @cached_property
    def parents(self) -> list[Scheme]:
        return people.parents_of(self.scheme)

    @property
    def dependents(self) -> list["Cohort"]:
        """The studies whose requests ask this scheme of its items too, since their question depends on it."""
        return [
            other for other in self.this_pass.cohorts if self.scheme in other.parents and self.overlaps(other)
        ]

    def left_to_people(self) -> np.ndarray:
        """A mask of the items not accepted. Those of a stale or withdrawn certificate wait for the next look."""
        certificate = self.study.certificate
        if certificate is None or self.study.phase in (Phase.WAITING, Phase.INFEASIBLE, Phase.DEFERRED):
            return np.ones(self.size, dtype=bool)
        return certificate.arrays["tier"] == NO_TIER

    def await_siblings(self) -> None:
        """Raises `Wait` while another contract has an open sample that does not wait for a team."""
        others = [other.study for other in self.siblings]
        if Draw.objects.filter(study__in=others, ended_at=None, certificate=None, team=1).exists():
            raise Wait(
                "Waiting for another contract's sample, which also serves as this one's pilot.",
                GO_AND_LABEL,
            )

    def require_people(self, frame: np.ndarray) -> None:
        """Raises `Wait` if no item can be drawn for the sole reason that the whole team has seen the answers."""
        team = self.this_pass.team
        if not frame.any() and team and all(state.has_seen_all(self.stop) for state in team):
            raise Wait(
                "Everybody on the team has seen the machine's answers, so nobody can label blind.",
                "Invite an annotator who has not.",
                final=True,
            )

    def seed(self, *use: Any) -> int:
        return secret_seed(self.project, self.scheme.name, self.start, *use)

    @property
    def looks(self) -> QuerySet[Look]:
        """All looks on this scheme that covered any of these items, under any contract."""
        return looks_on(self.scheme, self.start, self.stop)

    def looks_taken(self, series: str = TESTS) -> int:
        """The last look's number. No new contract, kind, target, labeller or import restarts the count."""
        return int(self.looks.filter(series=series).aggregate(last=Max("number", default=0))["last"])

    def labels_left(self) -> int | None:
        """This cohort's share of the label budget, split evenly with the schemes and cohorts yet to draw."""
        if (left := budget.left_for_evidence(self.project)) is None:
            return None
        sampling = set(
            Draw.objects.filter(study__project=self.project, ended_at=None).values_list("study", flat=True)
        )
        waiting = (
            other for other in self.this_pass.cohorts if other.may_draw and other.study.pk not in sampling
        )
        return left // len({(each.scheme.pk, each.stop) for each in (self, *waiting)})

    def items_left(self) -> int | None:
        labels = self.labels_left()
        return None if labels is None else int(labels / self.humans.labels_an_item)

    def raters(self, sample: Sample) -> np.ndarray:
        """How many people label each item of the sample."""
        size = len(sample.positions)
        raters = np.full(size, sample.raters or 1)
        if sample.raters is None and (shared := int(self.humans.overlap * size + 1e-9)):
            raters[draw(size, shared, self.seed("overlap", sample.seed))] = self.humans.overlap_k
        return raters

    def cost(self, sample: Sample) -> int:
        """The labels that this sample would take from the budget, beyond those given or asked for already."""
        asked = self._asking(ledger.requests_for(self.project, budget.EVIDENCE, Request.Status.OPEN))
        given = people.positions_of(self.evidence().exclude(purpose=Purpose.IMPORTED))
        paid = np.bincount(np.concatenate([given, asked]) - self.start, minlength=self.size)
        return int(np.maximum(self.raters(sample) - paid[sample.positions], 0).sum())

    def predictions(self, version: Version, positions: np.ndarray | None = None) -> predictions.Predictions:
        """The version's predictions for the cohort, or for these positions of the project."""
        whole = predictions.load(version)
        part = slice(self.start, self.stop) if positions is None else positions
        return predictions.Predictions(**{name: array[part] for name, array in vars(whole).items()})

    def machine(self, version: Version, positions: Iterable[int]) -> list[Value | None]:
        wanted = [self.start + int(position) for position in positions]
        found = predictions.values_at(version, wanted)
        return [found.get(position) for position in wanted]

    @property
    def items(self) -> QuerySet[Item]:
        return self.project.items.filter(position__gte=self.start, position__lt=self.stop)

    def texts(self, borrowed: Sequence[int] = ()) -> Iterator[str]:
        """The text of each item, then of the `borrowed`. Nothing is fetched until the first is wanted."""
        keys = Layout.of(self.project).text_keys
        elsewhere = ([self.start + at for at in some] for some in raw_sql.batched(borrowed, BORROWED_AT_ONCE))
        lent = (self.project.items.filter(position__in=some).order_by("position") for some in elsewhere)
        others = (fields for items in lent for fields in items.values_list("fields", flat=True))
        for fields in chain(fields_of(self.project, self.start, self.stop), others):
            yield " ".join(field_text(fields.get(key, "")) for key in keys)

    def item_ids(self, positions: np.ndarray) -> np.ndarray:
        return ids_at(self.project, positions + self.start)

    def here(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return people.within(rows, self.start, self.stop)

    def mask(self, positions: Iterable[int]) -> np.ndarray:
        """A mask over the cohort, true at these positions of the project."""
        mask, at = np.zeros(self.size, dtype=bool), np.fromiter(positions, np.int64) - self.start
        mask[at[(at >= 0) & (at < self.size)]] = True
        return mask

    def mask_of_rows(self, rows: QuerySet[Any]) -> np.ndarray:
        return self.mask(people.positions_of(self.here(rows)))

    def _asking(self, requests: QuerySet[Request]) -> np.ndarray:
        """The project's position for each of these requests that asks this scheme of the cohort."""
        return people.positions_of(self.here(requests).filter(turns.asks(self.scheme)))

    def mask_of_ids(self, item_ids: Sequence[int]) -> np.ndarray:
        found = (self.items.filter(pk__in=some) for some in raw_sql.batched(item_ids))
        return self.mask(at for items in found for at in items.values_list("position", flat=True))

    def evidence(self) -> QuerySet[Answer]:
        return self.here(Answer.objects.evidence().filter(scheme=self.scheme))

    def out_of_reach(self) -> np.ndarray:
        """Items that nobody on the team can still label blind, that three people have skipped, or withdrawn ones."""
        unreachable = ledger.out_of_reach(self.project, self.items, self.scheme).values_list(
            "position", flat=True
        )
        skipped = self.scheme.non_answers.filter(skipped=True, meaning=self.scheme.meaning)
        skips = Counter(people.positions_of(self.here(skipped)).tolist())
        given_up = self.mask(at for at, times in skips.items() if times >= MAX_SKIPS)
        return self.mask(unreachable) | given_up | self.withdrawn

    def labelled(self) -> np.ndarray:
        return self.mask_of_rows(Answer.objects.standing().filter(scheme=self.scheme))

    def taken(self) -> np.ndarray:
        """Items that have a person's label, or are about to get one."""
        coming = self.project.requests.filter(
            ~Q(purpose__in=budget.REST) | Q(free_at__gt=timezone.now()), status=Request.Status.OPEN
        )
        return self.labelled() | self.mask(self._asking(coming))

    def frame(self) -> np.ndarray:
        """Items whose blind outcome is known or can be had. Imported answers are no part of any test."""
        frame = ~self.out_of_reach() | self.mask_of_rows(self.evidence().exclude(purpose=Purpose.IMPORTED))
        if self.question.options.display_logic:
            frame |= self.mask_of_ids(
                list(people.outcomes(self.scheme, self.item_ids(np.flatnonzero(~frame)).tolist()))
            )
        return frame

    def ended_draws(self) -> QuerySet[Draw]:
        """This scheme's ended draws, in any cohort."""
        return Draw.objects.filter(study__scheme=self.scheme).exclude(ended_at=None)

    def drawn(self, draws: Iterable[Draw]) -> np.ndarray:
        return self.mask(at for each in draws for at in (each.arrays["positions"] + each.start).tolist())

    def dev(self) -> dict[int, Value | None]:
        """The development set: the truth of each item in `open_panels`, and None where it is unsettled."""
        panels = development.open_panels(
            self.scheme, range(self.start, self.stop), self.ended_draws(), self.disowned
        )
        return dict(
            zip(panels, truth.truths(self.question, list(panels.values()), self.humans.truth), strict=True)
        )


def fields_of(project: Project, start: int, stop: int) -> Iterator[dict[str, Any]]:
    return (orjson.loads(row[-1]) for _, _, rows in walk.stretches(project, start, stop) for row in rows)


def ids_at(project: Project, positions: np.ndarray) -> np.ndarray:
    wanted, found = positions.tolist(), dict[int, int]()
    for some in raw_sql.batched(wanted):
        found |= dict(project.items.filter(position__in=some).values_list("position", "pk"))
    return np.array([found[position] for position in wanted], dtype=np.int64)


def secret_seed(project: Project, *use: Any) -> int:
    """A seed for one use. Knowing it tells nothing of the project's secret, or of the seed for another use."""
    return int.from_bytes(hmac.digest(project.seed.encode(), digest(use).encode(), "sha256")[:15])
