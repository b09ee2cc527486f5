"""Disagreements that wait for a reviewer."""

from django.db import models

from projects.models import Item, Project, Scheme


class Dispute(models.Model):
    """One item's answers to one scheme need a decision. The row goes when they get it, so the table is the queue."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="disputes", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="disputes", db_index=False)
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="disputes", db_index=False)
    sent = models.BooleanField(default=False)  # somebody asked for the review, whether or not people differ
    note = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "id"], name="dispute_order"),
            models.Index(fields=["scheme", "id"], name="dispute_order_in_scheme"),
        ]
        constraints = [models.UniqueConstraint(fields=["item", "scheme"], name="one_dispute_a_scheme")]
