from django.urls import path

from potato_site.operations import health

root = [path("healthz", health.healthy, name="healthz"), path("readyz", health.ready, name="readyz")]
