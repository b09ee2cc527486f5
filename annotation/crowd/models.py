"""One annotator's way through a project's steps, with their crowd platform's id if they came by link."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from projects.models import Member, Project

FAILED_ROUND = "Did not pass the qualifying round"


class Ending(models.TextChoices):
    COMPLETED = "completed", "Completed"
    SCREENED_OUT = "screened_out", "Screened out"
    NO_CONSENT = "no_consent", "No consent"
    TIMED_OUT = "timed_out", "Timed out"


class Participant(models.Model):
    """An annotator in a project with steps. Only this row holds a platform's id, so no export has it."""

    member = models.OneToOneField(Member, models.CASCADE, primary_key=True, related_name="participant")
    project = models.ForeignKey(Project, models.CASCADE, related_name="participants")
    arrived_at = models.DateTimeField(default=timezone.now)

    platform_id = models.CharField(max_length=100, blank=True)
    # A keyed hash of the id. It outlives the id's erasure, so that nobody takes part twice.
    id_digest = models.CharField(max_length=64, blank=True)
    parameters = models.JSONField(default=dict)  # the others that their link carried
    return_code = models.CharField(max_length=20, blank=True)

    consent = models.JSONField(null=True)  # the wording that they last agreed to
    consent_version = models.CharField(max_length=16, blank=True)
    consented_at = models.DateTimeField(null=True)
    done = models.JSONField(default=list)  # the names of their finished steps
    answers = models.JSONField(default=dict)  # by step, and then by question
    practice = models.JSONField(default=list)  # whether each first answer was right
    checks = models.JSONField(default=list)  # whether each attention check was passed

    ending = models.CharField(max_length=12, choices=Ending, blank=True)
    reason = models.CharField(
        max_length=200, blank=True
    )  # why they were screened out, or counted as completed
    ended_at = models.DateTimeField(null=True)
    readmitted_at = models.DateTimeField(null=True)  # their time to finish starts again

    # The number of the payment that they are in, and its amounts in hundredths.
    payment = models.PositiveIntegerField(null=True)
    reward = models.BigIntegerField(default=0)
    bonus = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "id_digest"], condition=~Q(id_digest=""), name="one_place_an_id"
            )
        ]

    @property
    def by_link(self) -> bool:
        return bool(self.id_digest)

    @property
    def may_be_completed(self) -> bool:
        """Whether a manager may count them as completed."""
        unfinished = self.ending not in (Ending.COMPLETED, Ending.NO_CONSENT)
        return self.by_link and unfinished and self.member.active and not self.payment
