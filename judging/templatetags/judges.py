"""Parts of the pages for judges and labellers: `{% load judges %}`."""

from django import template

from judging import signals
from judging.models import Labeller

register = template.Library()
METHODS = {
    "logprob": "log-probabilities",
    "k_sample": "agreement among samples",
    "verbalized": "the model’s own statement",
    "native": "the model’s probabilities",
    "given": "the stored predictions",
    "vote_share": "the members’ votes",
    "classifier": "the classifier’s probabilities",
    "simulated": "the simulation",
}


@register.simple_tag(takes_context=True)
def judge_url(context: template.Context, name: str, **query: object) -> str:
    return str(context["judge"].url(name, **query))


@register.inclusion_tag("judging/console/at_stake.html")
def at_stake(labeller: Labeller | None) -> dict[str, list[str]]:
    """A warning for a page that can change the labeller's version, if anything rests on the present one."""
    return {"sentences": signals.at_stake(labeller) if labeller else []}


@register.filter
def dollars(amount: float | None) -> str:
    """An amount with enough digits to show the price of one call."""
    if not isinstance(amount, int | float):
        return "unknown"
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


@register.filter
def cost(cost_usd: float, unpriced_calls: int) -> str:
    """The cost of some calls. Those with no known price are not in the sum, and are not free."""
    if not unpriced_calls:
        return dollars(cost_usd)
    return f"over {dollars(cost_usd)}" if cost_usd else "unknown"


@register.filter
def method_in_words(method: str) -> str:
    return METHODS.get(method, method)
