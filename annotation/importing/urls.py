from django.urls import path, re_path

from annotation.importing import api as endpoints
from annotation.importing import views

pages = [
    path("import", views.upload, name="import"),
    path("import/blind", views.declare, name="import-blind"),
    re_path(r"^import/file/(?P<token>[0-9a-f]{32})$", views.preview, name="import-preview"),
    path("import/<int:job_id>", views.report, name="import-report"),
]
api = [
    path("imports", endpoints.ImportFile.as_view(), name="api-import"),
    path("imports/items", endpoints.ImportItems.as_view(), name="api-import-items"),
    path("imports/blind", endpoints.DeclareBlind.as_view(), name="api-import-blind"),
]
