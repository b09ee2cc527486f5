"""Requests that wait at a provider's batch API, and the replies kept from those that came back in part."""

from django.db import models

from judging.models.connections import Connection
from judging.models.labellers import ModelRun, Version
from projects.models import Item, Project


class ProviderBatch(models.Model):
    """One batch. It is stored before it is sent, and outlives its run, since the provider bills it either way."""

    class Outcome(models.TextChoices):
        """What its end means for the run."""

        OPEN = "open"
        DONE = "done"
        UNSENT = "unsent"  # the provider never got it
        TOO_LARGE = "too_large"  # for the account's queue
        REFUSED = "refused"  # as a whole
        UNFIT = "unfit"  # the model does not take the requests' settings
        BILLING = "billing"
        FAILING = "failing"  # every item failed
        CANCELLED = "cancelled"
        LOST = "lost"

    project = models.ForeignKey(Project, models.CASCADE, related_name="provider_batches")
    run = models.ForeignKey(ModelRun, models.SET_NULL, null=True, related_name="batches")
    version = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="batches")
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="batches")
    account = models.CharField(max_length=100)
    token = models.CharField(max_length=16)  # random, and in each request's id, so that it can be found again
    provider_id = models.CharField(max_length=200, blank=True)  # empty until the provider is known to have it
    sent_at = models.DateTimeField()
    asked = models.JSONField()  # how it was asked, for reading its replies; see `sending.Asked`
    inputs = models.JSONField()  # [hash, [[item id, position], ...]] for each distinct input
    requests = models.PositiveIntegerField()
    finished = models.PositiveIntegerField(default=0)  # requests, as the provider last said
    reserved_usd = models.FloatField(default=0)  # held back from the budget while it is open
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.OPEN)
    trouble = models.TextField(blank=True)
    unanswered = models.JSONField(default=list)  # [hash, position] of each input that got no verdict
    # Of its shortest answered prompt: 0 if the server did not count them, and null if none was answered.
    prompt_tokens = models.PositiveIntegerField(null=True)
    saved_usd = models.FloatField(default=0)  # against direct calls; cache misses can make it negative
    cleared = models.BooleanField(default=False, db_default=False)  # the provider keeps nothing of it

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["project"], condition=models.Q(outcome="open"), name="open_batches")]


class SpareReply(models.Model):
    """A paid reply to one of an item's several requests, kept until a later batch brings the rest."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="spare_replies")
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    number = models.PositiveSmallIntegerField()  # among the item's requests
    wording = models.CharField(max_length=16)  # a digest of `ProviderBatch.asked`
    body = models.TextField()
