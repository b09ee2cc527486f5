import secrets
from typing import TYPE_CHECKING

from django.db import models
from django.urls import reverse

if TYPE_CHECKING:
    from projects.models.corpus import Item


def new_seed() -> str:
    return secrets.token_hex(16)


class Project(models.Model):
    slug = models.SlugField(max_length=100, unique=True, allow_unicode=True)
    name = models.CharField(max_length=200)
    instructions = models.TextField(blank=True)
    settings = models.JSONField(default=dict, editable=False)  # read and written through `Section`
    # Secret: every draw follows from it.
    seed = models.CharField(max_length=32, default=new_seed, editable=False)
    item_count = models.PositiveIntegerField(default=0, editable=False)
    archived = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.slug])

    def lock(self) -> None:
        """Hold this row until the transaction ends, and read what others have changed in it."""
        locked = Project.objects.select_for_update(no_key=True)
        self.settings, self.item_count = locked.values_list("settings", "item_count").get(pk=self.pk)

    def corpus(self) -> "models.QuerySet[Item]":
        """The project's items. Rows past `item_count` belong to an import that has not finished."""
        return self.items.filter(position__lt=self.item_count)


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
