from django.db import models
from django.utils import timezone

from projects.models import Item, Member, Project, Scheme


class Exposure(models.Model):
    """Somebody was shown answers: to one item, or with no item, in bulk. With no member, `via` names the reader."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="exposures")
    member = models.ForeignKey(Member, models.RESTRICT, null=True, related_name="exposures")
    via = models.CharField(max_length=120, blank=True)
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="exposures", db_index=False)
    machine = models.BooleanField(default=True)  # False: only colleagues' answers
    channel = models.CharField(max_length=60)  # where, in words: "annotation page", "export"
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["item", "member"], name="exposure_of_item")]


class TotalsRead(models.Model):
    """How far a report's totals had counted when this person last saw them."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="+", db_index=False)
    scheme = models.ForeignKey(Scheme, models.CASCADE, related_name="+")
    report = models.CharField(max_length=60)  # its kind
    last_answer = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "totals that people have read"
        constraints = [
            models.UniqueConstraint(fields=["member", "scheme", "report"], name="one_last_reading")
        ]


class Seal(models.Model):
    """The item is in a sample that is still being labelled or tested, so no report shows answers to it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="seals", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="seals", db_index=False)
    holder = models.CharField(max_length=60)

    class Meta:
        indexes = [models.Index(fields=["project", "holder"], name="seal_holder")]
        constraints = [models.UniqueConstraint(fields=["item", "holder"], name="one_seal_a_holder")]
