"""Advice for the pages that are empty until two people label one item: `{% load overlap %}`."""

from typing import Any

from django import template

from annotation.options import Assignment
from projects.access import Actor
from projects.models import Role

register = template.Library()


@register.inclusion_tag("annotation/parts/overlap_advice.html")
def overlap_advice(actor: Actor) -> dict[str, Any]:
    project, assignment = actor.project, Assignment.of(actor.project)
    by_engine = assignment.order == "engine"
    return {
        "project": project,
        "manages": actor.can(Role.MANAGER),
        "by_engine": by_engine,
        "shared": not by_engine and assignment.labels_per_item != 1 and assignment.overlap_share > 0,
    }
