from django.urls import path

from annotation.export import api as endpoints
from annotation.export import views

pages = [
    path("export", views.export, name="export"),
    path("export/<int:job_id>", views.download, name="export-download"),
]
api = [
    path("exports", endpoints.Exports.as_view(), name="api-exports"),
    path("exports/<int:job_id>/file", endpoints.ExportFile.as_view(), name="api-export-file"),
]
