"""Links within the Judge tab: `{% load judges %}`."""

from django import template

register = template.Library()


@register.simple_tag(takes_context=True)
def judge_url(context: template.Context, name: str, **query: object) -> str:
    return str(context["judge"].url(name, **query))
