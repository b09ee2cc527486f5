"""The part of the manual that each page's Help link opens.

A key is how an address begins, with N for a number. The longest one that fits is used.
"""

import re

from django.conf import settings
from django.urls import reverse

# After /p/SLUG/.
OF_A_PROJECT = {
    "": "managing",
    "overview": "managing#overview",
    "overview/aim": "first-project",
    "overview/steps": "first-project",
    "annotate": "annotating",
    "annotate/codebook": "codebook",
    "annotate/rounds": "rounds#discuss-disputed-items",
    "preview": "annotating",
    "step": "crowd#steps",
    "review": "review",
    "solo": "solo",
    "items": "managing#items",
    "items/subsets": "subsets",
    "items/gold": "gold",
    "items/removed": "accidents",
    "items/withdraw": "accidents#withdrawing-items",
    "items/bring-back": "accidents#withdrawing-items",
    "items/imports": "accidents#withdrawing-items",
    "items/erase": "accidents#erasing-an-item",
    "items/N/correct": "accidents#correcting-an-item",
    "members": "accidents",
    "import": "import-export#importing-items",
    "export": "import-export#exporting",
    "traces": "traces#receiving-traces-over-opentelemetry",
    "models": "models",
    "models/connections": "models#connections",
    "models/runs": "models#runs",
    "models/costs": "costs",
    "judge": "judges",
    "judge/scorecard": "rubrics",
    "judge/items": "judges#disagreements",
    "judge/versions": "judges#versions",
    "judge/settings": "judges#using-a-judge",
    "judge/contract": "judges#under-a-contract",
    "judge/notes": "error-analysis#notes",
    "judge/categories": "error-analysis#categories",
    "contracts": "certification",
    "contracts/certificate": "certificates#the-certificate",
    "contracts/ledger": "certification#what-counts-as-evidence",
    "contracts/bundle": "certificates#the-bundle",
    "agreement": "agreement",
    "agreement/rounds": "rounds",
    "agreement/anchoring": "anchoring",
    "agreement/pace": "anchoring#rubber-stamping",
    "monitor": "streams",
    "settings/keys": "api#keys",
    "settings/workers": "crowd",
}
# A project's settings, by the name of their panel.
OF_A_PANEL = {
    "layout": "annotating#how-items-are-shown",
    "suggestions": "anchoring#choose-when-people-see-suggestions",
    "pre_annotation": "annotating#suggestions",
    "agreement": "agreement",
    "gold": "gold",
    "traces": "traces#receiving-traces-over-opentelemetry",
    "solo": "solo",
    "embeddings": "correction#embeddings",
    "crowd": "crowd",
    "attention_checks": "crowd#checking-the-work",
    **dict.fromkeys(("consent", "instructions", "survey", "practice", "closing_survey"), "crowd#steps"),
    **dict.fromkeys(("engine", "humans", "label_budget"), "certification#settings"),
}
HELP = {
    "/new": "first-project",
    "/new-from-file": "project-file",
    "/api/": "api",
    "/admin/projects/": "managing",
    "/admin/projects/project/add": "managing#start-a-project",
    "/admin/projects/scheme": "managing#schemes-and-labels",
    "/admin/projects/member": "managing#roles",
    "/admin/projects/invitation": "managing#roles",
    "/admin/projects/apikey": "api#keys",
    "/admin/projects/webhook": "api#webhooks",
    "/admin/judging/connection": "models#connections",
    "/admin/certification/contract": "certification#contracts",
    **{f"/p/{start}": part for start, part in OF_A_PROJECT.items()},
    **{f"/admin/projects/project/N/settings/{name}/": part for name, part in OF_A_PANEL.items()},
}


def url_of(part: str) -> str:
    name, _, anchor = part.partition("#")
    return reverse("manual-page", args=[name], fragment=anchor or None)


def help_url(path: str) -> str:
    """The link for the page at this address. One with no part of its own opens the manual's contents."""
    address = re.sub(r"^/p/[^/]+/", "/p/", path.removeprefix(settings.SITE_PATH))
    address = re.sub(r"/\d+(?=/|$)", "/N", address)
    start = max(filter(address.startswith, HELP), key=len, default=None)
    return url_of(HELP[start]) if start else reverse("manual")
