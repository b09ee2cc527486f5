from django.urls import path

from annotation.anchoring import views

pages = [
    path("agreement/anchoring", views.anchoring, name="anchoring"),
    path("agreement/pace", views.pace, name="pace"),
]
api = [
    path("anchoring", views.Anchoring.as_view(), name="api-anchoring"),
    path("pace", views.Pace.as_view(), name="api-pace"),
]
