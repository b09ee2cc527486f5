"""The line that leads from any page of a project back to its next step."""

from typing import Any
from urllib.parse import unquote

from django import template

from projects.aims.guide import Guide, has_aim
from projects.models import Role

register = template.Library()


@register.inclusion_tag("projects/aims/next_step.html", takes_context=True)
def next_step(context: template.Context) -> dict[str, Any]:
    """Only while a chosen aim is being set up, which is cheap to read. The Label page asks for the rest by itself."""
    actor = context.get("actor")
    if not (actor and has_aim(actor.project) and actor.can(Role.MANAGER)) or actor.project.archived:
        return {}
    guide, path = Guide(actor), context["request"].path
    if path == unquote(guide.url("annotate")):
        return {"follow": guide.url("aim-after-labelling")}
    if path.startswith(unquote(guide.url("overview"))):
        return {}
    found = guide.first_undone([step for step in guide.aim.steps if step.setup])
    if not found or any(path.startswith(unquote(each.url)) for each in found[1].buttons[:1]):
        return {}
    return {"step": found[0], "page": guide.page_of(*found)}
