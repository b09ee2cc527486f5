from django.urls import path

from projects.lifecycle import api as endpoints

root = [
    path("api/v1/projects", endpoints.Projects.as_view(), name="api-projects"),
    path("api/v1/projects/<str:slug>", endpoints.OneProject.as_view(), name="api-project"),
]
