from django.urls import path

from annotation.codebook import api as endpoints

api = [
    path("schemes", endpoints.Schemes.as_view(), name="api-schemes"),
    path("schemes/<path:name>/labels", endpoints.LabelChanges.as_view(), name="api-labels"),
    path("schemes/<path:name>", endpoints.OneScheme.as_view(), name="api-scheme"),
]
