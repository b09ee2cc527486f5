from django.urls import path

from annotation.quality import api as endpoints
from annotation.quality import views

pages = [
    path("items/gold", views.questions, name="gold"),
    path("items/gold/scores", views.people, name="gold-scores"),
    path("items/gold/scores/<int:member_id>/waive", views.waive, name="gold-waive"),
    path("items/<int:position>/gold", views.set_item, name="item-gold"),
]
api = [
    path("gold", endpoints.Questions.as_view(), name="api-gold"),
    path("gold/column", endpoints.FromColumn.as_view(), name="api-gold-column"),
    path("gold/scores", endpoints.Scores.as_view(), name="api-gold-scores"),
    path("gold/scores/<int:member_id>/waive", endpoints.Waiver.as_view(), name="api-gold-waive"),
]
