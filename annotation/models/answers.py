from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.ledger import Purpose, Request
from projects.models import Item, Member, Scheme


class Visibility(models.TextChoices):
    BLIND = "blind"  # the person had seen no machine's or colleague's answer to the item
    SHOWN = "shown"
    UNKNOWN = "unknown"  # imported


class Answers(models.QuerySet["Answer"]):
    def labels(self) -> Self:
        """Each person's latest answer, without gold questions and review decisions."""
        return self.filter(current=True).exclude(purpose__in=[Purpose.GOLD, Purpose.REVIEW])

    def standing(self) -> Self:
        """Whatever gives an item a label now: each person's latest answer, and a reviewer's decision."""
        return self.filter(current=True).exclude(purpose=Purpose.GOLD)

    def evidence(self) -> Self:
        """Each person's last blind answer: all that may be held against a model."""
        return self.filter(evidence=True)

    def decisions(self) -> Self:
        return self.filter(current=True, purpose=Purpose.REVIEW)


class Answer(models.Model):
    """One person's answer to one scheme. A revision is a new row.

    Only `current` and `evidence` ever change. `machine` and `blind_rate` are filled in late if the model was,
    and an unknown `visibility` when a manager declares it.
    """

    item = models.ForeignKey(Item, models.CASCADE, related_name="answers", db_index=False)
    scheme = models.ForeignKey(Scheme, models.RESTRICT, related_name="answers")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="answers")
    request = models.ForeignKey(Request, models.RESTRICT, null=True, related_name="answers")
    purpose = models.CharField(max_length=10, choices=Purpose)
    stored = models.JSONField()
    note = models.TextField(blank=True)
    visibility = models.CharField(max_length=7, choices=Visibility)
    current = models.BooleanField(default=True)
    evidence = models.BooleanField(default=False)
    machine = models.JSONField(null=True)  # the stored suggestion on offer; for a blind answer it was hidden
    randomised = models.BooleanField(default=False)  # the blind sample's coin alone set `visibility`
    blind_rate = models.FloatField(null=True)  # that coin's chance of blind, which a manager may change
    accepted = models.BooleanField(default=False)  # taken with the Accept key
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = Answers.as_manager()

    class Meta:
        indexes = [models.Index(fields=["item", "scheme"], name="answer_to_item")]
        constraints = [
            models.UniqueConstraint(
                fields=["request", "scheme"], condition=Q(current=True), name="one_answer_now"
            ),
            models.UniqueConstraint(
                fields=["item", "scheme"], condition=Q(current=True, request=None), name="one_decision_now"
            ),
            models.CheckConstraint(
                condition=Q(evidence=False) | Q(visibility="blind"), name="evidence_is_blind"
            ),
        ]

    @property
    def value(self) -> Any:
        return self.scheme.question.read(self.stored)
