from django.urls import path

from annotation.overview import api as endpoints
from annotation.overview import views
from projects.pages import TABS, Tab

TABS.append(Tab("Overview", "overview", 10))

pages = [path("overview", views.overview, name="overview")]
api = [path("progress", endpoints.ProgressView.as_view(), name="api-progress")]
