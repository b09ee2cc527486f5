from django.urls import path

from annotation.agreement import api as api_views
from annotation.agreement import views
from projects.pages import TABS, Tab

TABS.append(Tab("Agreement", "agreement", 50))

pages = [
    path("agreement", views.overview, name="agreement"),
    path("agreement/people", views.people, name="agreement-people"),
    path("agreement/pairs", views.pairs, name="agreement-pairs"),
    path("agreement/disputed", views.disputed, name="agreement-disputed"),
    path("agreement/overlap", views.set_overlap, name="agreement-overlap"),
]
api = [
    path("agreement", api_views.Agreement.as_view(), name="api-agreement"),
    path("agreement/disputed", api_views.DisputedItems.as_view(), name="api-agreement-disputed"),
]
root = [path("admin/iaa", api_views.PotatoAgreement.as_view(), name="potato-iaa")]
