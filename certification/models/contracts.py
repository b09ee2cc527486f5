"""What managers promise, and where each promise stands."""

from django.db import models
from django.urls import reverse

from projects.models import Batch, Project, Scheme


class Status(models.TextChoices):
    """From the most in need of attention to the least."""

    VIOLATED = "violated", "Violated"
    STALE = "stale", "Stale"
    INSUFFICIENT = "insufficient", "Needs labels"
    MET = "met", "Met"
    INFEASIBLE = "infeasible", "Infeasible"


class Contract(models.Model):
    """A promise about one scheme's machine labels. Deleting it leaves its looks and certificates behind."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="contracts")
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="contracts")
    name = models.CharField(max_length=150)
    kind = models.CharField(max_length=30)
    options = models.JSONField(default=dict)
    cascade = models.JSONField(default=list, blank=True)  # labellers' names; none means the project's
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_contract_a_name")]

    def __str__(self) -> str:
        from certification.kinds import title_of

        return title_of(self.name, self.kind)

    def get_absolute_url(self) -> str:
        return reverse("contract", args=[self.project.slug, self.pk])


class Study(models.Model):
    """The work on one batch for a contract, or for those that are tested together. Pages read only this."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="studies")
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="studies")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="studies")
    kind = models.CharField(max_length=30)
    key = models.CharField(max_length=190)
    active = models.BooleanField(default=True)  # some contract still asks for it
    status = models.CharField(max_length=12, choices=Status, default=Status.INSUFFICIENT)
    # The latest one. It is in force only while the status is `met`.
    certificate = models.ForeignKey("Certificate", models.SET_NULL, null=True, related_name="+")
    report = models.JSONField(default=dict)
    figures = models.JSONField(default=dict)
    memory = models.JSONField(default=dict)  # what spares the next pass its work
    retests = models.PositiveIntegerField(default=0)  # asked for by managers; the engine never writes it

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["scheme", "batch", "key"], name="one_study_a_key")]


class BatchState(models.Model):
    """How far verify requests have gone through a batch, for the outcomes that `stamp` stands for."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="engine_state")
    stamp = models.CharField(max_length=64, blank=True)
    cursor = models.PositiveIntegerField(default=0)
    items_hash = models.CharField(max_length=64, blank=True)


class EngineState(models.Model):
    """The last pass, and the counts that are too slow to take in a web request."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="engine_state")
    last_pass = models.JSONField(null=True)
    # By scheme id: [the digest of what it asks, the last answer given before it asked that].
    meanings = models.JSONField(default=dict)
    tally = models.JSONField(default=dict)
