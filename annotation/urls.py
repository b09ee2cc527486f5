from django.urls import path

from annotation import api as views

api = [
    path("next", views.Next.as_view(), name="api-next"),
    path("answers", views.Answers.as_view(), name="api-answers"),
    path("skips", views.Skips.as_view(), name="api-skips"),
    path("flags", views.Flags.as_view(), name="api-flags"),
    path("history", views.History.as_view(), name="api-history"),
    path("requests/<int:request_id>", views.OwnRequest.as_view(), name="api-request"),
]
