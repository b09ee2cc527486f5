from django.urls import path

from projects.team import api as endpoints
from projects.team import views

pages = [
    path("settings/keys", views.own_keys, name="own-keys"),
    path("settings/keys/<int:key_id>/revoke", views.revoke, name="own-key-revoke"),
]
api = [
    path("members", endpoints.Members.as_view(), name="api-members"),
    path("members/<int:member_id>", endpoints.OneMember.as_view(), name="api-member"),
    path("invitations", endpoints.Invitations.as_view(), name="api-invitations"),
    path("invitations/<int:invitation_id>", endpoints.OneInvitation.as_view(), name="api-invitation"),
    path("keys", endpoints.Keys.as_view(), name="api-keys"),
    path("keys/<int:key_id>", endpoints.OneKey.as_view(), name="api-key"),
    path("events", endpoints.Events.as_view(), name="api-events"),
]
