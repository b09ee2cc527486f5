from django.urls import path

from annotation.browsing import api as endpoints
from annotation.browsing import views
from projects.pages import TABS, Tab

TABS.append(Tab("Items", "items", 40))

pages = [
    path("items", views.item_list, name="items"),
    path("items/<int:position>", views.item_page, name="item"),
    path("items/<int:position>/ask", views.ask_again, name="item-ask"),
]
api = [
    path("items", endpoints.Items.as_view(), name="api-items"),
    path("items/<path:item_id>", endpoints.OneItem.as_view(), name="api-item"),
    path("answers/all", endpoints.AllAnswers.as_view(), name="api-all-answers"),
    path("requests", endpoints.Ledger.as_view(), name="api-requests"),
]
