"""Subsets, and the listings that hold their items in order."""

from django.db import models
from django.utils import timezone

from projects.models import Item, Member, Project


class Listing(models.Model):
    """The items that one search found, in its order. Once it has a `size`, it only grows at its end."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="listings")
    search = models.JSONField()  # see `Search.stored`
    key = models.CharField(max_length=64)  # the search's digest, or "" where it is made for a subset
    upto = models.PositiveIntegerField()  # the position before which the items have been searched
    size = models.PositiveIntegerField(null=True)  # null until its rows are written
    created_at = models.DateTimeField(default=timezone.now)


class ListingRow(models.Model):
    listing = models.ForeignKey(Listing, models.CASCADE, related_name="rows", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="+", db_index=False)
    place = models.PositiveIntegerField()

    class Meta:
        indexes = [models.Index(fields=["listing", "place"], name="listing_order")]
        constraints = [models.UniqueConstraint(fields=["item", "listing"], name="one_row_an_item")]


class Subset(models.Model):
    """A saved search, with the items that it last found and what is done with them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="subsets", db_index=False)
    name = models.CharField(max_length=100)
    search = models.JSONField()
    listing = models.OneToOneField(Listing, models.SET_NULL, null=True, related_name="subset")
    first = models.BooleanField(default=False)
    paused = models.BooleanField(default=False)
    people = models.ManyToManyField(Member, related_name="+")  # those to whom it is sent, if any
    changed_at = models.DateTimeField(default=timezone.now)  # where subsets overlap, the latest change wins

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_subset_a_name")]

    def __str__(self) -> str:
        return self.name
