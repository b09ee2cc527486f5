"""Stored agreement and anchoring reports."""

from django.db import models

from projects.models import Scheme


class Report(models.Model):
    """One part of the figures on one topic. It can always be worked out again, and names people by id."""

    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="reports", db_index=False)
    topic = models.CharField(max_length=20)
    part = models.CharField(max_length=40)
    stamp = models.CharField(max_length=64)  # a digest of all that the figures rest on
    seconds = models.FloatField()  # how long the topic took
    computed_at = models.DateTimeField()
    body = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scheme", "topic", "part"], name="one_report_a_part")]
