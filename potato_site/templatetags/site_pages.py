"""What the frame of every page asks about the page inside it: `{% load site_pages %}`."""

from django import template

from potato_site.following import FOLLOWED
from potato_site.help import help_url

register = template.Library()


@register.simple_tag(takes_context=True)
def follows_changes(context: template.Context) -> bool:
    """Never the reply to a form, which may show a secret once, or what was typed with its faults."""
    request = context.get("request")
    match = request and request.method == "GET" and request.resolver_match
    return bool(match and match.view_name in FOLLOWED)


@register.simple_tag(takes_context=True)
def help_link(context: template.Context) -> str:
    return help_url(context["request"].path)
