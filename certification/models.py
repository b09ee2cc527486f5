"""Contracts, their studies, and the evidence: looks, draws and certificates.

Evidence rows are only added, and a field of theirs that starts empty is filled in once.
"""

import io
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import models
from django.urls import reverse

from annotation.models import IN_A_ROUND, Purpose
from judging.models import Version
from projects.models import Project, Scheme
from projects.reports import parts_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

Arrays = Mapping[str, "NDArray[Any]"]
TESTS = "tests"  # the looks that have a level, of whatever kind, share one count


class Status(models.TextChoices):
    """A contract's status, from the most in need of attention to the least."""

    VIOLATED = "violated", "Violated"
    STALE = "stale", "Stale"
    INSUFFICIENT = "insufficient", "Needs labels"
    MET = "met", "Met"
    INFEASIBLE = "infeasible", "Infeasible"


class Phase(models.TextChoices):
    """The stage that a study has reached."""

    WAITING = "waiting"  # for a labeller, for people, or for another sample
    PILOT = "pilot"  # people label a sample that plans the look
    LOOK = "look"  # people label the sample that is tested
    COMPLETING = "completing"  # the look passed, but the promise needs more labels from people
    FINISHED = "finished"  # its certificate is in force
    DEFERRED = "deferred"  # too few items to matter yet; they join the next ones
    INCONCLUSIVE = "inconclusive"  # the look ended with too few answers to say anything
    INFEASIBLE = "infeasible"
    STALE = "stale"
    VIOLATED = "violated"

    @property
    def status(self) -> Status:
        if self in (Phase.FINISHED, Phase.DEFERRED):
            return Status.MET
        return Status(self.value) if self.value in Status.values else Status.INSUFFICIENT

    @property
    def passed(self) -> bool:
        return self in (Phase.FINISHED, Phase.COMPLETING)


class Contract(models.Model):
    """A promise about one scheme's machine labels. Deleting it leaves its looks and certificates behind."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="contracts")
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="contracts")
    name = models.CharField(max_length=150)
    title = models.CharField(max_length=200)  # its name for people
    kind = models.CharField(max_length=30)
    options = models.JSONField(default=dict)
    cascade = models.JSONField(default=list, blank=True)  # labellers' names; none means the project's
    closed = models.BooleanField(default=False)  # keeps its certificates in force, and tests no more items
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_contract_a_name")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("contract", args=[self.project.slug, self.pk])


class Study(models.Model):
    """The work on one cohort for a contract, or for those that are tested together.

    The cohort is the items from position `start` up to, but without, `stop`. It grows until a look covers it.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="studies")
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="studies")
    kind = models.CharField(max_length=30)
    key = models.CharField(max_length=190)
    start = models.PositiveIntegerField()
    stop = models.PositiveIntegerField()
    covered = models.BooleanField(default=False)  # a look has fixed the cohort's range
    active = models.BooleanField(default=True)  # some contract still asks for it
    phase = models.CharField(max_length=12, choices=Phase, default=Phase.WAITING)
    # The latest certificate. It is in force only in the phase `finished`.
    certificate = models.ForeignKey("Certificate", models.SET_NULL, null=True, related_name="+")
    report = models.JSONField(default=dict)  # a `figures.Report`
    diagnostics = models.JSONField(default=dict)  # forecasts, tables and charts, which certify nothing
    memory = models.JSONField(default=dict)  # a `cohorts.cohort.Memory`
    # Managers write these two, and the engine only reads them.
    retests = models.PositiveIntegerField(default=0)
    given_up = models.BigIntegerField(default=0)  # certificates up to this id are no longer wanted

    class Meta:
        ordering = ["start", "id"]
        constraints = [models.UniqueConstraint(fields=["scheme", "key", "start"], name="one_study_a_cohort")]

    @property
    def size(self) -> int:
        return self.stop - self.start


class Summary(models.Model):
    """The project-wide status and combined result of the studies that share a key."""

    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="summaries")
    key = models.CharField(max_length=190)
    status = models.CharField(max_length=12, choices=Status)  # as last announced
    basis = models.CharField(max_length=16, blank=True)  # a digest of what `combined` was worked out from
    combined = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scheme", "key"], name="one_summary_a_key")]


class EngineState(models.Model):
    """What the engine's last pass over a project saw."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="engine_state")
    last_pass = models.JSONField(null=True)
    # By scheme: how many answers and non-answers the last pass saw, and the last one's id.
    answers = models.JSONField(default=dict)
    exclusions = models.PositiveIntegerField(default=0)  # the project's, when the last pass began
    # The position that verify requests have reached, and a digest of the outcomes for which that holds.
    verify_basis = models.CharField(max_length=16, blank=True)
    verify_cursor = models.PositiveIntegerField(default=0)

    @cached_property
    def tally(self) -> dict[str, Any]:
        """The figures of its `engine.reporting.Tally` report, as last stored."""
        return parts_of(self.project, "tally", self.pk).values_list("body", flat=True).first() or {}


def pack(arrays: Arrays) -> bytes:
    import numpy as np  # every command loads the models, and few need arrays

    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


class DeferPacked(models.Manager):
    """Loads the packed arrays only when they are read, since they can be as long as the corpus."""

    def get_queryset(self) -> models.QuerySet:
        return super().get_queryset().defer("packed")


class WithArrays(models.Model):
    """A row with packed numpy arrays. Positions in them count from the start of the cohort."""

    packed = models.BinaryField()
    created_at = models.DateTimeField(auto_now_add=True)

    objects = DeferPacked()

    class Meta:
        abstract = True
        ordering = ["id"]
        base_manager_name = "objects"

    @cached_property
    def arrays(self) -> Arrays:
        import numpy as np

        with np.load(io.BytesIO(self.packed)) as stored:
            return dict(stored)


class Look(WithArrays):
    """One test of a contract, frozen before its sample is drawn. `arrays["tier"]` says who answers each item."""

    class Outcome(models.TextChoices):
        OPEN = "", "Open"
        PASSED = "passed"
        FAILED = "failed"
        ABANDONED = "abandoned"
        MARGIN = "margin"  # it drew nothing: its level went to the look before it

    study = models.ForeignKey(Study, models.CASCADE, related_name="looks")
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="looks")
    start = models.PositiveIntegerField()  # its study's cohort, as that was at the time
    stop = models.PositiveIntegerField()
    kind = models.CharField(max_length=30)
    series = models.CharField(max_length=30)  # what it is numbered among: `TESTS`, or its kind
    number = models.PositiveIntegerField()
    alpha = models.FloatField(null=True)  # its level: the largest chance of a false pass
    terms = models.JSONField()
    pins = models.JSONField()  # the labellers' versions, the scheme, and how the truth is settled
    plan = models.JSONField()
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)
    machine = models.JSONField(default=list)  # the stored machine answer to each sampled item
    result = models.JSONField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta(WithArrays.Meta):
        constraints = [
            models.UniqueConstraint(fields=["scheme", "start", "series", "number"], name="one_number_a_look"),
            models.UniqueConstraint(fields=["study"], condition=models.Q(outcome=""), name="one_open_look"),
        ]

    @cached_property
    def versions(self) -> list[Version]:
        return [tier.version for tier in self.tiers.select_related("version__labeller", "version__scheme")]


class Tier(models.Model):
    """One version in a look's cascade. The row keeps that version and its predictions from being deleted."""

    look = models.ForeignKey(Look, models.CASCADE, related_name="tiers")
    version = models.ForeignKey(Version, models.RESTRICT, related_name="+")

    class Meta:
        ordering = ["id"]


class Certificate(WithArrays):
    """A look's result. Where it accepts labels, `arrays["tier"]` holds each one's tier, and -1 elsewhere."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="certificates")
    look = models.ForeignKey(Look, models.CASCADE, related_name="certificates")
    status = models.CharField(max_length=12, choices=Status)
    accepted = models.PositiveIntegerField(default=0)
    answers = models.JSONField()  # those that it rests on, as in `Draw.answers`
    groups = models.JSONField(default=dict)  # by member id, where results are given by group
    document = models.JSONField()
    digest = models.CharField(max_length=64)

    @property
    def short_id(self) -> str:
        return self.digest[:16]


class Draw(WithArrays):
    """A random sample. Its arrays are the `frame`, and by drawn item: positions, items, probabilities, raters."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="draws")
    look = models.OneToOneField(Look, models.CASCADE, null=True, related_name="draw")
    certificate = models.ForeignKey(Certificate, models.CASCADE, null=True, related_name="audits")
    start = models.PositiveIntegerField()
    purpose = models.CharField(
        max_length=10, choices=[each for each in Purpose.choices if each[0] not in IN_A_ROUND]
    )
    seed = models.CharField(max_length=32)  # derived one-way from the project's secret seed
    frame_size = models.PositiveIntegerField()
    size = models.PositiveIntegerField()
    labels = models.PositiveIntegerField()  # the sum of its raters
    description = models.CharField(max_length=200)  # the frame, in words
    team = models.PositiveSmallIntegerField(default=1)  # it waits for a team of this size
    meaning = models.CharField(max_length=16)  # of the scheme, when it was drawn
    closing = models.BooleanField(default=False)  # a manager has stopped waiting for the rest
    grown_at = models.DateTimeField(null=True)  # when a first stage was tested, and the sample went on
    machine = models.JSONField(null=True)  # for an audit: like `Look.machine`
    # By drawn item, once it has ended: [[answer id, member id, stored value], ...].
    answers = models.JSONField(null=True)
    ended_at = models.DateTimeField(null=True)
    abandoned = models.BooleanField(default=False)

    class Meta(WithArrays.Meta):
        constraints = [
            models.UniqueConstraint(fields=["study"], condition=models.Q(ended_at=None), name="one_open_draw")
        ]

    @property
    def holder(self) -> str:
        return f"draw {self.pk}"


class Fingerprint(models.Model):
    """Hashes of a range of items, which take a scan to work out. Items never change."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="fingerprints")
    start = models.PositiveIntegerField()
    stop = models.PositiveIntegerField()
    columns = models.JSONField()  # those that were displayed
    items_sha256 = models.CharField(max_length=64)
    texts_sha256 = models.CharField(max_length=64)
    sketch = models.JSONField()  # its lowest text hashes, to recognise the same corpus in another project
