"""One study as a pass sees it. Whatever is as long as the batch is read only when something asks for it."""

import hmac
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from annotation import ledger
from annotation.models import Answer, Purpose, Request, Seat
from annotation.queue import MAX_SKIPS
from certification import truth
from certification.engine import budget
from certification.kinds.base import Kind, Terms
from certification.models import Contract, Draw, Look, Study
from certification.models.evidence import TESTS
from certification.options import Humans
from judging import predictions
from judging.asking.prompts import field_text
from judging.models import Version
from projects import bulk
from projects.digests import digest
from projects.jobs import Run
from projects.layout import Layout
from projects.models import Batch, Item, Project, Scheme
from projects.schemes import Question, Value

MOST_UNDRAWN_DEV = 2000  # a cascade calls every tier on every dev item


@dataclass(eq=False)
class Case:
    """Positions here count from the start of the batch."""

    run: Run
    study: Study
    kind: Kind
    contracts: Sequence[Contract]
    options: Sequence[Any]
    names: list[str]  # its labellers
    versions: list[Version]  # their current versions; none if one of them is missing
    answers_after: int  # answers up to this id were given when the scheme meant something else
    others: list["Case"] = field(default_factory=list)  # the project's other studies
    may_draw: bool = False  # it may yet need unlabelled items, and labels from the budget

    @property
    def project(self) -> Project:
        return self.run.project

    @property
    def scheme(self) -> Scheme:
        return self.study.scheme

    @property
    def question(self) -> Question:
        return self.scheme.question

    @property
    def batch(self) -> Batch:
        return self.study.batch

    @property
    def size(self) -> int:
        return self.batch.stop - self.batch.start

    @cached_property
    def terms(self) -> Terms:
        return self.kind.terms(self.question, self.options)

    @property
    def counts_on_people(self) -> bool:
        """Whether the promise is about all delivered labels, and so takes people's as given and as right."""
        return self.terms.get("scope") == "dataset" or self.terms.get("dataset_error") is not None

    @cached_property
    def humans(self) -> Humans:
        return Humans.of(self.project)

    @cached_property
    def team(self) -> list[Seat]:
        return ledger.team(self.project)

    @property
    def team_stamp(self) -> str:
        return digest(sorted((seat.pk, seat.seen_items) for seat in self.team))[:16]

    @property
    def siblings(self) -> list["Case"]:
        """The other studies of this scheme and batch."""
        return [other for other in self.others if (other.scheme, other.batch) == (self.scheme, self.batch)]

    def sibling_is_sampling(self) -> bool:
        """Whether another contract's sample is out, and needs no more people than there are."""
        others = [other.study for other in self.siblings]
        return Draw.objects.filter(study__in=others, ended_at=None, certificate=None, team=1).exists()

    def seed(self, *use: Any) -> int:
        return secret_seed(self.project, self.scheme.name, self.batch.start, *use)

    @property
    def looks(self) -> QuerySet[Look]:
        """All on this scheme and batch, under any contract."""
        return Look.objects.filter(scheme=self.scheme, batch=self.batch)

    def tests_taken(self) -> int:
        """No new contract, kind of contract, target or labeller starts the count again."""
        return self.looks.filter(series=TESTS).count()

    def labels_left(self) -> int | None:
        """Its share of the budget. Other schemes and batches that have yet to draw get as much."""
        left = budget.left_for_evidence(self.project)
        waiting = {
            (other.scheme, other.batch)
            for other in self.others
            if other.may_draw and not other.study.draws.filter(ended_at=None).exists()
        }
        return None if left is None else left // len(waiting | {(self.scheme, self.batch)})

    def items_left(self) -> int | None:
        labels = self.labels_left()
        return None if labels is None else int(labels / self.humans.labels_an_item)

    def predictions(self, version: Version) -> predictions.Predictions:
        whole, part = predictions.load(version), slice(self.batch.start, self.batch.stop)
        return predictions.Predictions(**{name: array[part] for name, array in vars(whole).items()})

    def machine(self, version: Version, positions: Iterable[int]) -> list[Value | None]:
        wanted = [self.batch.start + int(position) for position in positions]
        found = predictions.values_at(version, wanted)
        return [found.get(position) for position in wanted]

    @property
    def items(self) -> QuerySet[Item]:
        return self.project.items.filter(position__gte=self.batch.start, position__lt=self.batch.stop)

    def texts(self) -> Iterator[str]:
        """What people read of each item, in order. Nothing is fetched until the first is wanted."""
        keys = Layout.of(self.project).text_keys
        for fields in self.items.order_by("position").values_list("fields", flat=True).iterator():
            yield " ".join(field_text(fields.get(key, "")) for key in keys)

    def item_ids(self, positions: np.ndarray) -> np.ndarray:
        wanted, found = (positions + self.batch.start).tolist(), dict[int, int]()
        for some in bulk.batched(wanted):
            found |= dict(self.project.items.filter(position__in=some).values_list("position", "pk"))
        return np.array([found[position] for position in wanted], dtype=np.int64)

    def _here(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Rows about this batch's items. Naming no project makes the database start from the rows."""
        return rows.filter(item__position__gte=self.batch.start, item__position__lt=self.batch.stop)

    def _mask(self, positions: Iterable[int]) -> np.ndarray:
        mask = np.zeros(self.size, dtype=bool)
        mask[np.fromiter(positions, np.int64) - self.batch.start] = True
        return mask

    def _marked(self, rows: QuerySet[Any]) -> np.ndarray:
        return self._mask(self._here(rows).values_list("item__position", flat=True))

    def among(self, item_ids: Sequence[int]) -> np.ndarray:
        found = (self.items.filter(pk__in=some) for some in bulk.batched(item_ids))
        return self._mask(at for items in found for at in items.values_list("position", flat=True))

    def evidence(self) -> QuerySet[Answer]:
        return self._here(Answer.objects.evidence().filter(scheme=self.scheme, id__gt=self.answers_after))

    def paid_for(self) -> np.ndarray:
        """For each item, the blind answers that a sample could use: those given, and those asked for."""
        asked = self._here(budget.asked(self.project, budget.EVIDENCE, Request.Status.OPEN))
        both = (self.evidence().exclude(purpose=Purpose.IMPORTED), asked)
        positions = [at for rows in both for at in rows.values_list("item__position", flat=True)]
        return np.bincount(np.array(positions, np.int64) - self.batch.start, minlength=self.size)

    def out_of_reach(self) -> np.ndarray:
        """Items that nobody on the team can still label blind, or that three people have skipped."""
        unreachable = ledger.out_of_reach(self.project, self.items).values_list("position", flat=True)
        skipped = self._here(self.project.requests.filter(status=Request.Status.SKIPPED))
        given_up = skipped.values("item__position").annotate(skips=Count("id")).filter(skips__gte=MAX_SKIPS)
        return self._mask(unreachable) | self._mask(row["item__position"] for row in given_up)

    def labelled(self) -> np.ndarray:
        return self._marked(Answer.objects.standing().filter(scheme=self.scheme))

    def taken(self) -> np.ndarray:
        """Items that have a person's label, or are about to get one."""
        coming = self.project.requests.filter(
            ~Q(purpose=Purpose.VERIFY) | Q(free_at__gt=timezone.now()), status=Request.Status.OPEN
        )
        return self.labelled() | self._marked(coming) | self._marked(self.project.seals.all())

    def frame(self) -> np.ndarray:
        """Items whose blind label is known or can be had. Imported answers are no part of any test."""
        return ~self.out_of_reach() | self._marked(self.evidence().exclude(purpose=Purpose.IMPORTED))

    def ended_draws(self) -> QuerySet[Draw]:
        return Draw.objects.filter(study__scheme=self.scheme, study__batch=self.batch).exclude(ended_at=None)

    def open_panels(self) -> Mapping[int, truth.Panel]:
        """The blind answers that plans and reports may use. A drawn item that got none has an empty panel.

        Where a manager stopped waiting, that says nothing of the item or the machine, so it is left out.
        """
        panels: dict[int, dict[int, Value]] = {}
        for draw in self.ended_draws().filter(abandoned=False, answers_after=self.answers_after):
            drawn = zip(draw.arrays["positions"].tolist(), draw.answers or (), strict=True)
            panels |= {position: {} for position, answers in drawn if answers or not draw.closing}
        most, sealed = len(panels) + MOST_UNDRAWN_DEV, self._marked(self.project.seals.all())
        rows = self.evidence().order_by("id").values_list("item__position", "member", "stored")
        for position, member, stored in rows.iterator():
            position -= self.batch.start
            if position in panels or (len(panels) < most and not sealed[position]):
                panels.setdefault(position, {})[member] = self.question.read(stored)
        return panels

    def dev(self) -> dict[int, Value | None]:
        """The truth of each item in `open_panels`, and None where it is unsettled."""
        panels = self.open_panels()
        return dict(
            zip(panels, truth.truths(self.question, list(panels.values()), self.humans.truth), strict=True)
        )


def secret_seed(project: Project, *use: Any) -> int:
    """A seed for one use. Knowing it tells nothing of the project's secret, or of the seed for another use."""
    return int.from_bytes(hmac.digest(project.seed.encode(), digest(use).encode(), "sha256")[:15])
