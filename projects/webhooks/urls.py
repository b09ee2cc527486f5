from django.urls import path

from projects.webhooks import api as endpoints

api = [
    path("webhooks", endpoints.Webhooks.as_view(), name="api-webhooks"),
    path("webhooks/<int:webhook_id>", endpoints.OneWebhook.as_view(), name="api-webhook"),
]
