from django.urls import path

from certification.pages.views import potato_address
from certification.solo import api as endpoints
from certification.solo import views
from projects.pages import TABS, Tab

TABS.append(Tab("Solo", "solo", 75))

POTATO_PAGES = {
    **dict.fromkeys(("setup", "status", "validation"), "solo"),
    **dict.fromkeys(("prompt", "rules"), "solo-rubric"),
    **dict.fromkeys(("disagreements", "review"), "solo-disagreements"),
    **dict.fromkeys(("annotate", "edge-cases"), "annotate"),
}

pages = [
    path("solo", views.overview, name="solo"),
    path("solo/rubric", views.rubric_page, name="solo-rubric"),
    path("solo/rubric/draft", views.draft, name="solo-draft"),
    path("solo/rubric/propose", views.propose, name="solo-propose"),
    path("solo/rubric/back", views.go_back, name="solo-go-back"),
    path("solo/disagreements", views.disagreement_list, name="solo-disagreements"),
    path("solo/hand-over", views.hand_over, name="solo-hand-over"),
    path("solo/take-back", views.take_back, name="solo-take-back"),
    path("solo/stop", views.stop, name="solo-stop"),
]
api = [
    path("solo", endpoints.StudyView.as_view(), name="api-solo"),
    path("solo/rubric", endpoints.RubricView.as_view(), name="api-solo-rubric"),
    path("solo/proposals", endpoints.ProposalView.as_view(), name="api-solo-proposals"),
    path("solo/disagreements", endpoints.DisagreementsView.as_view(), name="api-solo-disagreements"),
    path("solo/handoff", endpoints.HandoffView.as_view(), name="api-solo-handoff"),
]
root = [
    path("solo/api/status", endpoints.PotatoStatusView.as_view(), name="solo-status"),
    path("solo/api/export", endpoints.PotatoExportView.as_view(), name="solo-export"),
    *(path(f"solo/{page}", potato_address, {"name": name}) for page, name in POTATO_PAGES.items()),
]
