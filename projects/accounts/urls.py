from django.urls import include, path

from projects.accounts import views

root = [
    path("invite/<str:token>", views.invitation, name="invitation"),
    path("join/<str:slug>", views.join, name="join"),
    path("accounts/", include("allauth.urls")),
]
