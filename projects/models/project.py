"""The project, with its log, its API receipts and its stored reports."""

import secrets
from collections.abc import Iterable
from typing import Any

from django.db import models
from django.urls import reverse

from projects import raw_sql
from projects.models.corpus import Item

CHANGED_UNDER_LOCK = (
    *("settings", "item_count", "has_gold", "being_deleted", "blind_declarations"),
    *("queue_rule", "queue_upto", "queue_round", "withdrawn_count", "exclusions"),
    *("subset_rules", "open_round", "crowd_links_replaced"),
)


def new_seed() -> str:
    return secrets.token_hex(16)


class Project(models.Model):
    slug = models.SlugField(max_length=100, unique=True, allow_unicode=True)
    name = models.CharField(max_length=200)
    instructions = models.TextField(blank=True)
    settings = models.JSONField(default=dict, editable=False)  # read and written through `Section`
    # The seed of every draw, which must stay secret.
    seed = models.CharField(max_length=32, default=new_seed, editable=False)
    archived = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    # State that the program keeps for itself. It is on this row so that reading it costs no query.
    item_count = models.PositiveIntegerField(default=0, editable=False)
    has_gold = models.BooleanField(default=False, editable=False)
    being_deleted = models.BooleanField(default=False, editable=False)
    # Declaring imported answers blind adds no row, so reports notice it by this count.
    blind_declarations = models.PositiveIntegerField(default=0, editable=False)
    # Withdrawn items keep their positions, so `item_count` includes them.
    withdrawn_count = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    # Rises whenever answers or items are taken out or put back, which reports could miss by counting rows.
    exclusions = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    # The queue is ready below the position `queue_upto`, for the assignment settings that `queue_rule` spells.
    # `queue_round` rises each time that it is begun again.
    queue_rule = models.CharField(max_length=100, default="", editable=False)
    queue_upto = models.PositiveIntegerField(default=0, editable=False)
    queue_round = models.PositiveIntegerField(default=0, editable=False)
    # What is done with subsets (`annotation.routing.SubsetRule`), the latest change first. Null for nothing.
    subset_rules = models.JSONField(null=True, editable=False)
    open_round = models.BigIntegerField(null=True, editable=False)  # the id of the round that has not ended
    crowd_links_replaced = models.PositiveIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.slug])

    def lock(self) -> None:
        """Lock this row until the transaction ends, and read what others have changed in it."""
        locked = Project.objects.select_for_update(no_key=True)
        vars(self).update(locked.values(*CHANGED_UNDER_LOCK).get(pk=self.pk))

    def store(self, **values: Any) -> None:
        """Set these columns, and save no others."""
        vars(self).update(values)
        self.save(update_fields=list(values))

    def corpus(self) -> models.QuerySet[Item]:
        """The project's items, less the withdrawn. Rows past `item_count` belong to an unfinished import."""
        return self.items.filter(position__lt=self.item_count, withdrawal=None)

    def items_among(self, ids: Iterable[Any]) -> models.QuerySet[Item]:
        """Its items with these ids, or a subquery's. Without "+ 0", SQLite would read the project's whole index."""
        return Item.objects.alias(owner=models.F("project") + 0).filter(pk__in=ids, owner=self.pk)

    def withdrawn(self) -> models.QuerySet[Item]:
        return self.items.filter(withdrawal__isnull=False) if self.withdrawn_count else self.items.none()

    def withdrawn_among(self, item_ids: Iterable[int]) -> set[int]:
        found = (self.withdrawn().filter(pk__in=some) for some in raw_sql.batched(item_ids))
        return {pk for items in found for pk in items.values_list("pk", flat=True)}

    @property
    def size(self) -> int:
        """The number of items in its corpus."""
        return self.item_count - self.withdrawn_count


class Event(models.Model):
    """One line in the log of who changed what."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="events")
    member = models.ForeignKey("Member", models.RESTRICT, null=True, related_name="+")
    via = models.CharField(max_length=120, blank=True)  # the key or command, where no person acted
    action = models.CharField(max_length=60)
    summary = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def who(self) -> str:
        return self.member.name if self.member else self.via


class Receipt(models.Model):
    """An API call that came with an `Idempotency-Key`, and its reply."""

    id = models.CharField(primary_key=True, max_length=64)  # a keyed hash of the caller and their key
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    call = models.CharField(max_length=64)  # a keyed hash of the address and the body
    reply = models.TextField(blank=True)  # encrypted; empty while the call is under way
    ends_at = models.DateTimeField(db_index=True)


class ReportPart(models.Model):
    """One part of a stored report. It can always be worked out again, and names people by id."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="report_parts", db_index=False)
    report = models.CharField(max_length=60)  # its kind and its subject's id
    name = models.CharField(max_length=60)
    basis = models.CharField(max_length=64)  # see `projects.reports.basis_of`
    seconds = models.FloatField()  # for the whole report
    computed_at = models.DateTimeField()
    body = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "report", "name"], name="one_part_a_name")]
