from django.db import models

from projects.models import Item


class StoredSuggestion(models.Model):
    """Pre-annotations that came in a file of their own: {scheme name: value}, as the file gave them."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="+")
    values = models.JSONField()
