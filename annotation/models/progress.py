from django.db import models

from projects.models import Project


class Tally(models.Model):
    """A large project's progress as last counted. It names people by id."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="tally")
    counted_at = models.DateTimeField()
    seconds = models.FloatField()  # how long the count took
    body = models.JSONField()
