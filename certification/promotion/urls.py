from django.urls import path

from certification.promotion import views

pages = [path("judge/contract", views.promote, name="judge-promote")]
