from django.urls import path

from projects.models import Role
from projects.pages import TABS, Tab
from projects.preferences import api as endpoints
from projects.preferences import views

TABS.append(Tab("Settings", "settings", 90, Role.ANNOTATOR))

pages = [path("settings", views.settings_page, name="settings")]
api = [path("settings", endpoints.Settings.as_view(), name="api-settings")]
