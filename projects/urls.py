"""Every address of this app. `potato_site/urls.py` says what each list is under."""

from django.urls import include, path

from projects import views
from projects.accounts import login
from projects.aims import views as aims
from projects.api import views as api_views
from projects.pages import first_tab
from projects.team import api as team_api
from projects.team import views as team

pages = [
    path("", first_tab, name="project"),
    # The aim and its steps
    path("overview/aim", aims.change_aim, name="aim"),
    path("overview/next", aims.after_labelling, name="aim-after-labelling"),
    path("overview/steps/<slug:name>", aims.step, name="aim-step"),
    # Settings
    path("settings", views.settings_page, name="settings"),
    # Team
    path("settings/keys", team.own_keys, name="own-keys"),
    path("settings/keys/<int:key_id>/revoke", team.revoke, name="own-key-revoke"),
    # Jobs
    path("jobs", views.job_list, name="jobs"),
    path("jobs/<int:job_id>", views.job_page, name="job"),
    path("jobs/<int:job_id>/<slug:action>", views.job_action, name="job-action"),
]

api = [
    # Settings
    path("settings", api_views.Settings.as_view(), name="api-settings"),
    # Team
    path("members", team_api.Members.as_view(), name="api-members"),
    path("members/<int:member_id>", team_api.OneMember.as_view(), name="api-member"),
    path("invitations", team_api.Invitations.as_view(), name="api-invitations"),
    path("invitations/<int:invitation_id>", team_api.OneInvitation.as_view(), name="api-invitation"),
    path("keys", team_api.Keys.as_view(), name="api-keys"),
    path("keys/<int:key_id>", team_api.OneKey.as_view(), name="api-key"),
    path("events", team_api.Events.as_view(), name="api-events"),
    # Jobs
    path("jobs", api_views.JobList.as_view(), name="api-jobs"),
    path("jobs/<int:job_id>", api_views.JobDetail.as_view(), name="api-job"),
    path("jobs/<int:job_id>/<slug:action>", api_views.JobAction.as_view(), name="api-job-action"),
    # Webhooks
    path("webhooks", api_views.Webhooks.as_view(), name="api-webhooks"),
    path("webhooks/<int:webhook_id>", api_views.OneWebhook.as_view(), name="api-webhook"),
]

root = [
    path("api/v1/projects", api_views.Projects.as_view(), name="api-projects"),
    path("api/v1/projects/<str:slug>", api_views.OneProject.as_view(), name="api-project"),
    path("new", aims.new_project, name="new-project"),
    path("invite/<str:token>", team.invitation, name="invitation"),
    path("join/<str:slug>", team.join, name="join"),
    path("accounts/password/set/", login.set_password),
    path("accounts/", include("allauth.urls")),
]
